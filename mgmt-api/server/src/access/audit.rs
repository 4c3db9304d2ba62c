//! The audit trail.

use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_store::{AuditEntry, AuditFilter, Deed};

use super::actor::{Actor, Admin, Credential};
use crate::extract::{Json, Query};
use crate::{App, Problem, Shared};

const ALARM: &str = "audit";
const LONGEST_DETAIL: usize = 2000;
const PAGE: u32 = 50;
const LARGEST_PAGE: u32 = 1000;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(list_audit))
}

impl App {
    /// Records a change that has been made. It blocks.
    pub fn audit(&self, actor: &Actor, action: &str, detail: impl ToString) {
        self.record(Deed {
            actor: actor.name.clone(),
            token: match &actor.credential {
                Credential::Token(token) => Some(token.name.clone()),
                _ => None,
            },
            address: actor.address.map(|it| it.to_string()),
            action: action.to_owned(),
            detail: detail.to_string().chars().take(LONGEST_DETAIL).collect(),
        });
    }

    /// What has been done cannot be refused any more, so a failure is an alarm.
    pub(super) fn record(&self, deed: Deed) {
        match self.store.record(&deed) {
            Ok(()) => self.alarms.clear(ALARM),
            Err(error) => {
                let Deed { actor, action, .. } = deed;
                self.alarms.raise(ALARM, format!("{action} by {actor:?} is not recorded: {error}"));
            }
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Search {
    /// Only this actor's.
    actor: Option<String>,
    /// Only those whose action starts so, such as `config.`.
    action: Option<String>,
    /// Only those with a lower id: the `next` of the page before.
    before: Option<u32>,
    /// The most on a page; 50 without it.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
}

/// A page of the audit trail.
#[derive(Serialize, ToSchema)]
struct AuditPage {
    /// Newest first.
    entries: Vec<AuditEntry>,
    /// The `before` of the next page; null on the last.
    #[schema(required)]
    next: Option<u32>,
}

/// Read the audit trail
#[utoipa::path(get, path = "/audit", tag = "access", params(Search),
    responses((status = OK, description = "A page", body = AuditPage)))]
async fn list_audit(
    State(app): State<Shared>,
    _: Admin,
    Query(Search { actor, action, before, limit }): Query<Search>,
) -> Result<Json<AuditPage>, Problem> {
    let limit = limit.unwrap_or(PAGE).clamp(1, LARGEST_PAGE);
    app.blocking(move |app| {
        let filter = AuditFilter { before, actor: actor.as_deref(), action: action.as_deref() };
        let mut entries = app.store.audit(filter, limit + 1)?;
        let has_more = entries.len() > limit as usize;
        entries.truncate(limit as usize);
        let next = entries.last().filter(|_| has_more).map(|it| it.id);
        Ok(Json(AuditPage { entries, next }))
    })
    .await
}
