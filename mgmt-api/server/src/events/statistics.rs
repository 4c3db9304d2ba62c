//! What events and traffic add up to.

use axum::extract::State;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_events::{Facet, Filter};
use weir_store::events::{Period, Suspects, TopEntry, Total, TrafficPoint};

use super::counts::OriginHealth;
use super::query::Filtered;
use crate::access::Viewer;
use crate::extract::{Json, Path, Query};
use crate::{Problem, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(get_event_totals))
        .routes(routes!(get_top_list))
        .routes(routes!(list_false_positives))
        .routes(routes!(get_traffic))
}

/// Without its end a span ends now, and without its start it is a day long.
fn span(since: Option<Timestamp>, until: Option<Timestamp>) -> (Timestamp, Timestamp) {
    let until = until.unwrap_or_else(Timestamp::now);
    let day_before = until.checked_sub(SignedDuration::from_hours(24)).unwrap_or(until);
    (since.unwrap_or(day_before), until)
}

/// Such a span, in steps for which counters are still kept.
pub fn counted_period(
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    step: Option<u32>,
) -> Period {
    let (since, until) = span(since, until);
    Period::new(since, until, step, Period::traffic_unit(since, Timestamp::now()))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Steps {
    /// The seconds in a step, at least. Without it, what makes up to about 150 points.
    step: Option<u32>,
}

/// Events over time.
#[derive(Serialize, ToSchema)]
struct EventTotals {
    /// The seconds in each step.
    step: i64,
    /// Oldest first, without gaps.
    points: Vec<Total>,
}

/// Count events over time
///
/// Without `since`, for the last 24 hours.
#[utoipa::path(get, path = "/events/totals", tag = "events", params(Filter, Steps),
    responses((status = OK, description = "The totals", body = EventTotals)))]
async fn get_event_totals(
    State(app): State<Shared>,
    _: Viewer,
    Filtered(filter, steps): Filtered<Steps>,
) -> Result<Json<EventTotals>, Problem> {
    let (since, until) = span(filter.since, filter.until);
    let period = Period::new(since, until, steps.step, 1);
    let filter = Filter { since: Some(since), ..filter };
    let points = app.events.survey(&app, move |store| store.totals(&filter, period)).await?;
    Ok(Json(EventTotals { step: period.step, points }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Length {
    /// The most in the list; 10 without it.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
}

impl Length {
    fn get(&self) -> usize {
        self.limit.unwrap_or(10).clamp(1, 1000) as usize
    }
}

/// The name of a filter.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum TopField {
    Rule,
    Client,
    Path,
    Country,
    Class,
    Target,
    Site,
    Host,
    Method,
    Status,
    Action,
    Cause,
}

/// The commonest values of a field.
#[derive(Serialize, ToSchema)]
struct TopList {
    /// The commonest first.
    entries: Vec<TopEntry>,
}

/// List the commonest values of a field among events
#[utoipa::path(get, path = "/events/top/{field}", tag = "events",
    params(("field" = inline(TopField), Path), Filter, Length),
    responses((status = OK, description = "The list", body = TopList)))]
async fn get_top_list(
    State(app): State<Shared>,
    _: Viewer,
    Path(field): Path<TopField>,
    Filtered(filter, length): Filtered<Length>,
) -> Result<Json<TopList>, Problem> {
    let facet = match field {
        TopField::Rule => Facet::FindingRule,
        TopField::Client => Facet::Client,
        TopField::Path => Facet::Path,
        TopField::Country => Facet::Country,
        TopField::Class => Facet::Class,
        TopField::Target => Facet::Target,
        TopField::Site => Facet::Site,
        TopField::Host => Facet::Host,
        TopField::Method => Facet::Method,
        TopField::Status => Facet::Status,
        TopField::Action => Facet::Action,
        TopField::Cause => Facet::Cause,
    };
    let entries = app.events.survey(&app, move |store| store.top(&filter, facet, length.get()));
    Ok(Json(TopList { entries: entries.await? }))
}

/// List likely false positives
#[utoipa::path(get, path = "/events/false-positives", tag = "events", params(Filter, Length),
    responses((status = OK, description = "The likeliest first", body = Suspects)))]
async fn list_false_positives(
    State(app): State<Shared>,
    _: Viewer,
    Filtered(filter, length): Filtered<Length>,
) -> Result<Json<Suspects>, Problem> {
    app.events.survey(&app, move |store| store.suspects(&filter, length.get())).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct TrafficQuery {
    /// The name of a site; all without it.
    site: Option<String>,
    /// From this time; for 24 hours without it.
    #[param(value_type = Option<String>, format = DateTime)]
    since: Option<Timestamp>,
    /// To this time; to now without it.
    #[param(value_type = Option<String>, format = DateTime)]
    until: Option<Timestamp>,
    /// The seconds in a step, at least. Without it, what makes up to about 150 points.
    step: Option<u32>,
}

/// Traffic over time.
#[derive(Serialize, ToSchema)]
struct TrafficSeries {
    /// The seconds in each step.
    step: i64,
    /// Of all the steps together.
    total: TrafficPoint,
    /// Oldest first, without gaps.
    points: Vec<TrafficPoint>,
    /// As they are now. One that has not been tried is missing.
    origins: Vec<OriginHealth>,
}

/// Count requests over time, with their latency and the origins' health
#[utoipa::path(get, path = "/traffic", tag = "events", params(TrafficQuery),
    responses((status = OK, description = "The traffic", body = TrafficSeries)))]
async fn get_traffic(
    State(app): State<Shared>,
    _: Viewer,
    Query(query): Query<TrafficQuery>,
) -> Result<Json<TrafficSeries>, Problem> {
    let period = counted_period(query.since, query.until, query.step);
    app.blocking(move |app| {
        let site = query.site.as_deref();
        let (total, points) = app.events.storage.store()?.traffic(site, period)?;
        let origins = app.events.counts().origins(site);
        Ok(Json(TrafficSeries { step: period.step, total, points, origins }))
    })
    .await
}
