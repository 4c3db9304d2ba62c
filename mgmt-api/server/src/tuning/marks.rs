//! Operators' marks on false positives, for a model of the attack score to learn from.

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_events::Hit;
use weir_store::Mark;

use crate::access::{Operator, Viewer};
use crate::extract::{Json, Path};
use crate::{Problem, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    let of_event = OpenApiRouter::new().routes(routes!(get_marks, put_marks, remove_marks));
    of_event.routes(routes!(export_marks))
}

/// The values of an event that are marked as false positives.
#[derive(Serialize, ToSchema)]
struct EventMarks {
    /// None if it is not marked.
    marks: Vec<Mark>,
}

/// As it is stored.
fn spelled(id: &str) -> String {
    id.trim().to_ascii_lowercase()
}

/// Show whether an event is marked as a false positive
#[utoipa::path(get, path = "/events/{id}/marks", tag = "attack score", params(("id" = String, Path)),
    responses((status = OK, description = "Its marks", body = EventMarks)))]
async fn get_marks(
    State(app): State<Shared>,
    _: Viewer,
    Path(id): Path<String>,
) -> Result<Json<EventMarks>, Problem> {
    app.blocking(move |app| Ok(Json(EventMarks { marks: app.store.marks(Some(&spelled(&id)))? })))
        .await
}

/// Mark an event as a false positive
///
/// That keeps its matched values, but none that had a secret. It changes no verdict.
#[utoipa::path(put, path = "/events/{id}/marks", tag = "attack score", params(("id" = String, Path)),
    responses((status = OK, description = "Its marks", body = EventMarks)))]
async fn put_marks(
    State(app): State<Shared>,
    Operator(actor): Operator,
    Path(id): Path<String>,
) -> Result<Json<EventMarks>, Problem> {
    app.blocking(move |app| {
        let (event, id, time) = (app.events.get(&id)?, spelled(&id), Timestamp::now());
        let mark = |Hit { target, excerpt, .. }: &Hit| Mark {
            event: id.clone(),
            target: target.clone(),
            value: excerpt.clone(),
            time,
            author: actor.name.clone(),
        };
        let hits = event.findings().flat_map(|it| &it.hits);
        let marks: Vec<_> =
            hits.filter(|it| !it.masked && !it.excerpt.is_empty()).map(mark).collect();
        if marks.is_empty() {
            return Err(Problem::conflict("the event has no matched value that is not a secret"));
        }
        app.store.add_marks(&marks)?;
        app.audit(&actor, "event.mark", &id);
        Ok(Json(EventMarks { marks: app.store.marks(Some(&id))? }))
    })
    .await
}

/// Take an event's mark back
#[utoipa::path(delete, path = "/events/{id}/marks", tag = "attack score", params(("id" = String, Path)),
    responses((status = NO_CONTENT, description = "It is gone")))]
async fn remove_marks(
    State(app): State<Shared>,
    Operator(actor): Operator,
    Path(id): Path<String>,
) -> Result<StatusCode, Problem> {
    app.blocking(move |app| {
        if !app.store.remove_marks(&spelled(&id))? {
            return Err(Problem::not_found(format!("the event {id} is not marked")));
        }
        app.audit(&actor, "event.unmark", spelled(&id));
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}

/// Export all marked values, for the trainer
#[utoipa::path(get, path = "/marks", tag = "attack score",
    responses((status = OK, description = "A `Mark` on each line, oldest first", body = String, content_type = "application/jsonl")))]
async fn export_marks(State(app): State<Shared>, _: Viewer) -> Result<impl IntoResponse, Problem> {
    let marks = app.blocking(|app| Ok(app.store.marks(None)?)).await?;
    let lines = marks.iter().map(|mark| serde_json::to_string(mark).map(|line| line + "\n"));
    let headers = [
        (CONTENT_TYPE, "application/jsonl"),
        (CONTENT_DISPOSITION, "attachment; filename=\"marks.jsonl\""),
    ];
    Ok((headers, lines.collect::<Result<String, _>>().map_err(Problem::internal)?))
}
