//! Events as they happen.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::response::IntoResponse;
use axum::response::sse::{self, Sse};
use futures_util::stream;
use serde_json::json;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::{Instant, timeout_at};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_events::{Event, Filter};

use crate::Shared;
use crate::access::Viewer;
use crate::extract::Query;

/// So often a reader gets a sign of life, and must still have the right to read.
const PULSE: Duration = Duration::from_secs(15);

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(stream_events))
}

/// Follow events as they happen
///
/// Server-sent events. Each `message` is an `Event` in JSON. A reader that falls behind gets a
/// `missed`, such as `{"events": 12}`, which counts all that it missed, whatever its filter.
#[utoipa::path(get, path = "/events/stream", tag = "events", params(Filter),
    responses((status = OK, description = "A stream without end", body = String, content_type = "text/event-stream")))]
async fn stream_events(
    State(app): State<Shared>,
    _: Viewer,
    Query(filter): Query<Filter>,
    request: Parts,
) -> impl IntoResponse {
    let feed = Feed { events: app.events.live.subscribe(), filter, pulse: Instant::now() };
    Sse::new(stream::unfold((feed, request, app), async |(mut feed, mut request, app)| {
        let message = match feed.next().await? {
            Item::Event(event) => sse::Event::default().json_data(&*event),
            Item::Missed(count) => {
                sse::Event::default().event("missed").json_data(json!({ "events": count }))
            }
            Item::Pulse => {
                Viewer::from_request_parts(&mut request, &app).await.ok()?;
                Ok(sse::Event::default().comment(""))
            }
        };
        Some((message, (feed, request, app)))
    }))
}

struct Feed {
    events: Receiver<Arc<Event>>,
    filter: Filter,
    pulse: Instant,
}

#[derive(Debug, PartialEq)]
enum Item {
    Event(Arc<Event>),
    Missed(u64),
    Pulse,
}

impl Feed {
    async fn next(&mut self) -> Option<Item> {
        while Instant::now() < self.pulse {
            match timeout_at(self.pulse, self.events.recv()).await {
                Ok(Ok(event)) if self.filter.accepts(&event) => return Some(Item::Event(event)),
                Ok(Err(RecvError::Lagged(count))) => return Some(Item::Missed(count)),
                Ok(Err(RecvError::Closed)) => return None,
                Ok(Ok(_)) | Err(_) => {}
            }
        }
        self.pulse = Instant::now() + PULSE;
        Some(Item::Pulse)
    }
}

#[cfg(test)]
mod tests {
    use weir_events::EventId;

    use super::*;

    #[tokio::test]
    async fn a_slow_reader_is_told_what_it_missed() {
        let (live, events) = tokio::sync::broadcast::channel(2);
        let event = |number| Arc::new(Event::example(EventId::new(0, number)));
        let filter = Filter { id: Some(event(4).id), ..Filter::default() };
        let mut feed = Feed { events, filter, pulse: Instant::now() };
        (0..5).for_each(|number| drop(live.send(event(number))));
        for expected in [Item::Pulse, Item::Missed(3), Item::Event(event(4))] {
            assert_eq!(feed.next().await, Some(expected));
        }
    }
}
