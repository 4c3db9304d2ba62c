//! The stored events.

use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_events::{Event, Filter, csv};
use weir_store::events::Page;

use super::query::Filtered;
use crate::access::Viewer;
use crate::extract::{Json, Path};
use crate::{Problem, Shared};

const PAGE: u32 = 50;
const LARGEST_PAGE: u32 = 1000;

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(list_events))
        .routes(routes!(export_events))
        .routes(routes!(get_event))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// The `next` of the page before.
    before: Option<i64>,
    /// The most on a page; 50 without it.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
}

/// Search the events
#[utoipa::path(get, path = "/events", tag = "events", params(Filter, Paging),
    responses((status = OK, description = "A page", body = Page)))]
async fn list_events(
    State(app): State<Shared>,
    _: Viewer,
    Filtered(filter, paging): Filtered<Paging>,
) -> Result<Json<Page>, Problem> {
    let limit = paging.limit.unwrap_or(PAGE).clamp(1, LARGEST_PAGE) as usize;
    app.blocking(move |app| app.events.search(&filter, paging.before, limit)).await.map(Json)
}

/// Show an event
#[utoipa::path(get, path = "/events/{id}", tag = "events",
    params(("id" = String, Path, description = "As on the block page")),
    responses((status = OK, description = "The event", body = Event)))]
async fn get_event(
    State(app): State<Shared>,
    _: Viewer,
    Path(id): Path<String>,
) -> Result<Json<Event>, Problem> {
    app.blocking(move |app| app.events.get(&id)).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Extent {
    /// The most events; all without it.
    limit: Option<u32>,
}

/// Export events as CSV
#[utoipa::path(get, path = "/events/csv", tag = "events", params(Filter, Extent),
    responses((status = OK, description = "The last recorded first", body = String, content_type = "text/csv")))]
async fn export_events(
    State(app): State<Shared>,
    _: Viewer,
    Filtered(filter, extent): Filtered<Extent>,
) -> Result<impl IntoResponse, Problem> {
    let rest = Rest { app, filter, before: None, most: extent.limit.unwrap_or(u32::MAX) };
    // A failure of the first page can still be told as a problem.
    let (first, rest) = rest.page().await?;
    let later = stream::try_unfold(rest, async |rest| match rest {
        Some(rest) => rest.page().await.map(Some),
        None => Ok(None),
    });
    let body = stream::iter([Ok(csv::HEADER.to_owned()), Ok(first)]).chain(later);
    let headers = [
        (CONTENT_TYPE, "text/csv; charset=utf-8"),
        (CONTENT_DISPOSITION, "attachment; filename=\"events.csv\""),
    ];
    Ok((headers, Body::from_stream(body)))
}

/// What is left of an export.
struct Rest {
    app: Shared,
    filter: Filter,
    before: Option<i64>,
    most: u32,
}

impl Rest {
    async fn page(self) -> Result<(String, Option<Self>), Problem> {
        let app = self.app.clone();
        app.blocking(move |app| {
            let limit = self.most.min(LARGEST_PAGE);
            let Page { events, next } = app.events.search(&self.filter, self.before, limit as _)?;
            let rest = Self { before: next, most: self.most - limit, ..self };
            let rest = Some(rest).filter(|it| it.before.is_some() && it.most > 0);
            Ok((events.iter().map(csv::line).collect(), rest))
        })
        .await
    }
}
