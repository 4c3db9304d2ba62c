//! Tries policies on recent traffic. The requests themselves never reach this process: it writes
//! questions for the one that can see them.

mod exclusions;
mod learner;
mod levels;
mod marks;
mod preview;
mod seclang;

use axum::extract::State;
use serde::de::DeserializeOwned;
use serde_json::Value;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::Config;
use weir_tuning::{Question, Subject, TestResult};

pub use self::learner::{heed_verifier, scrape};
use crate::access::Viewer;
use crate::extract::{Json, Path};
use crate::{App, Problem, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(test_request))
        .merge(exclusions::routes())
        .merge(learner::routes())
        .merge(levels::routes())
        .merge(marks::routes())
        .merge(preview::routes())
        .merge(seclang::routes())
}

/// It blocks. The files that `subject` names must last until it returns.
fn ask<T: DeserializeOwned>(app: &App, subject: Subject) -> Result<T, Problem> {
    let secret_names = app.deployer.current().config.events.masked_names.clone();
    let question = serde_json::to_string(&Question { secret_names, subject });
    let answer =
        app.host.preview(question.map_err(Problem::internal)?).map_err(Problem::unusable)?;
    serde_json::from_str(&answer).map_err(Problem::internal)
}

fn sites_of<'a>(config: &'a Config, policy: &'a str) -> impl Iterator<Item = &'a String> {
    config.sites.iter().filter(move |(_, site)| site.policy == policy).map(|(name, _)| name)
}

/// Test a request against a policy
///
/// It goes nowhere, and makes no event.
#[utoipa::path(post, path = "/policies/{name}/test", tag = "tuning", params(("name" = String, Path)),
    request_body(description = "As a line of a traffic file", content = Object,
        example = json!({"method": "GET", "uri": "/?q=1", "headers": [["Host", "shop.example"]]})),
    responses((status = OK, description = "The verdict", body = TestResult)))]
async fn test_request(
    State(app): State<Shared>,
    _: Viewer,
    Path(name): Path<String>,
    Json(request): Json<Value>,
) -> Result<Json<TestResult>, Problem> {
    app.blocking(move |app| {
        let current = app.deployer.current();
        ask(app, Subject::Request(Box::new(current.regime(&name)?), request.to_string())).map(Json)
    })
    .await
}
