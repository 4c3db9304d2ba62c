//! Checks SecLang as it is typed.

use std::path::Path;

use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::Invalid;
use weir_engine::{Deviations, Rules};
use weir_rule_sets::{Reader, confine};

use crate::access::Operator;
use crate::extract::Json;
use crate::{Problem, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(check_seclang))
}

/// Custom rules.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SecLang {
    /// As for `rules_before` or `rules_after`.
    text: String,
}

/// What is wrong with custom rules by themselves.
#[derive(Serialize, ToSchema)]
struct SecLangCheck {
    /// The first error, if there is one.
    error: Option<Invalid>,
}

/// Check custom rules, without any rule set around them
///
/// It builds no matcher, and so is quick. An id that a rule set has too shows only in a change.
#[utoipa::path(post, path = "/seclang/check", tag = "tuning", request_body = SecLang,
    responses((status = OK, description = "They have been checked", body = SecLangCheck)))]
async fn check_seclang(
    State(app): State<Shared>,
    _: Operator,
    Json(SecLang { text }): Json<SecLang>,
) -> Result<Json<SecLangCheck>, Problem> {
    app.blocking(move |app| {
        let (text, file) = (text.as_bytes(), Path::new("text"));
        let fault = match confine(text, file, Reader::Weir) {
            Ok(document) => Rules::compile(&document, Deviations::NONE).err(),
            // What their files hold is not looked at.
            Err(_) if app.setup.trusts_rules => weir_seclang::parse(text, file).err(),
            Err(fault) => Some(fault),
        };
        let error = fault.map(|it| Invalid::new("text", it.message).at((it.at.line, it.at.column)));
        Ok(Json(SecLangCheck { error }))
    })
    .await
}
