//! The configurations that have been in force.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::{Config, Diff, diff};
use weir_store::Revision;

use super::document::respond;
use crate::access::Viewer;
use crate::extract::{Json, Path, Query};
use crate::{App, Problem, Shared};

const PAGE: u32 = 50;
const LARGEST_PAGE: u32 = 1000;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_revisions))
        .routes(routes!(get_revision))
        .routes(routes!(get_revision_config))
}

/// It blocks.
pub fn find(app: &App, number: u32) -> Result<(Revision, Config), Problem> {
    let found = app.store.revision(number)?;
    found.ok_or_else(|| Problem::not_found(format!("there is no revision {number}")))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// Only those with a lower number: the `next` of the page before.
    before: Option<u32>,
    /// The most on a page; 50 without it.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
}

/// A page of revisions.
#[derive(Serialize, ToSchema)]
struct RevisionPage {
    /// Newest first.
    revisions: Vec<Revision>,
    /// The `before` of the next page, if there is one.
    next: Option<u32>,
}

/// List the revisions
#[utoipa::path(get, path = "/revisions", tag = "config", params(Paging),
    responses((status = OK, description = "A page", body = RevisionPage)))]
async fn list_revisions(
    State(app): State<Shared>,
    _: Viewer,
    Query(paging): Query<Paging>,
) -> Result<Json<RevisionPage>, Problem> {
    let limit = paging.limit.unwrap_or(PAGE).clamp(1, LARGEST_PAGE);
    let revisions = app.blocking(move |app| Ok(app.store.revisions(paging.before, limit)?)).await?;
    let next = revisions.last().map(|it| it.number).filter(|&number| number > 1);
    Ok(Json(RevisionPage { revisions, next }))
}

/// A revision, and what it changed.
#[derive(Serialize, ToSchema)]
struct RevisionDetail {
    /// Who, when and why.
    revision: Revision,
    /// From the revision before.
    diff: Diff,
}

/// Show what a revision changed
#[utoipa::path(get, path = "/revisions/{number}", tag = "config", params(("number" = u32, Path)),
    responses((status = OK, description = "The revision", body = RevisionDetail)))]
async fn get_revision(
    State(app): State<Shared>,
    _: Viewer,
    Path(number): Path<u32>,
) -> Result<Json<RevisionDetail>, Problem> {
    app.blocking(move |app| {
        let (revision, config) = find(app, number)?;
        let before = app.store.revision(number - 1)?.map(|(_, config)| config).unwrap_or_default();
        Ok(Json(RevisionDetail { revision, diff: diff(&before, &config) }))
    })
    .await
}

/// Read the configuration of a revision
#[utoipa::path(get, path = "/revisions/{number}/config", tag = "config", params(("number" = u32, Path)),
    responses((status = OK, description = "As `Accept` asks", content((Config = "application/json"), (String = "application/toml")))))]
async fn get_revision_config(
    State(app): State<Shared>,
    _: Viewer,
    Path(number): Path<u32>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    app.blocking(move |app| Ok(respond(&headers, number, &find(app, number)?.1))).await
}
