//! Metrics for Prometheus. A module adds its own with a function in [`SOURCES`].

mod scrape;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use self::scrape::Scrape;
use crate::access::Viewer;
use crate::{App, Problem, Shared, events, filter, resources, tuning};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Each is called for each scrape, and may block. No client may choose the value of a label.
const SOURCES: &[fn(&App, &mut Scrape)] =
    &[instance, events::scrape, filter::scrape, resources::scrape, tuning::scrape];

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(get_metrics))
}

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "status",
    responses((status = OK, description = "In the OpenMetrics format", body = String, content_type = "application/openmetrics-text")))]
async fn get_metrics(State(app): State<Shared>, _: Viewer) -> Result<impl IntoResponse, Problem> {
    let text = app.blocking(|app| {
        let mut scrape = Scrape::default();
        SOURCES.iter().for_each(|source| source(app, &mut scrape));
        scrape.into_text().map_err(Problem::internal)
    });
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text.await?))
}

fn instance(app: &App, scrape: &mut Scrape) {
    let (current, alarms) = (app.deployer.current(), app.alarms.all());
    let version = env!("CARGO_PKG_VERSION");
    scrape.gauge("build_info", "Weir's version", &[("version", &version)], 1.0);
    scrape.gauge("config_revision", "The revision in force", &[], current.revision.number);
    scrape.gauge("config_served", "Whether nginx serves it", &[], current.is_served());
    let is_on_trial = current.revision.unconfirmed.is_some();
    scrape.gauge("config_unconfirmed", "Whether it awaits confirmation", &[], is_on_trial);
    scrape.gauge("alarms", "How many alarms are raised", &[], alarms.len() as f64);
    for alarm in alarms {
        scrape.gauge("alarm", "An alarm that is raised", &[("subject", &alarm.subject)], 1.0);
    }
    for (name, process) in app.host.status().into_iter().flat_map(|it| it.processes) {
        scrape.gauge("process_up", "Whether it runs", &[("process", &name)], process.id.is_some());
        let failures = process.failures.into();
        scrape.counter("process_failures", "How often it failed", &[("process", &name)], failures);
    }
}
