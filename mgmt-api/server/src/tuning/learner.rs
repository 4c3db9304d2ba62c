//! What the learner and the verifier say about themselves.

use std::fs;
use std::time::Duration;

use axum::extract::State;
use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::Learner;
use weir_learner::status::LearnerStatus;
use weir_verifier::status::VerifierStatus;

use crate::access::Viewer;
use crate::extract::Json;
use crate::metrics::Scrape;
use crate::{App, Problem, Shared};

const POLL: Duration = Duration::from_secs(5);

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(get_learner))
}

/// None unless the service is wanted: its file may be an earlier instance's. It blocks.
fn status_of<T: DeserializeOwned>(app: &App, service: &str) -> Option<T> {
    app.host.status().ok()?.processes.get(service)?;
    serde_json::from_slice(&fs::read(app.setup.state.join(format!("{service}.json"))).ok()?).ok()
}

/// What is learned from traffic, and how verdicts compare with libmodsecurity's.
#[derive(Serialize, ToSchema)]
struct Learning {
    /// As in the configuration.
    settings: Learner,
    /// None while no site learns.
    learner: Option<LearnerStatus>,
    /// None while there is no verifier.
    verifier: Option<VerifierStatus>,
}

/// Show the learner's and the verifier's state
#[utoipa::path(get, path = "/learner", tag = "status",
    responses((status = OK, description = "As of their latest reports", body = Learning)))]
async fn get_learner(State(app): State<Shared>, _: Viewer) -> Result<Json<Learning>, Problem> {
    app.blocking(|app| {
        let settings = app.deployer.current().config.learner.clone();
        let (learner, verifier) = (status_of(app, "learner"), status_of(app, "verifier"));
        Ok(Json(Learning { settings, learner, verifier }))
    })
    .await
}

/// Keeps an alarm raised once the verifier has found an unexplained difference.
pub async fn heed_verifier(app: Shared) {
    loop {
        let status = app.blocking(|app| Ok(status_of::<VerifierStatus>(app, "verifier"))).await;
        let alarms = status.ok().flatten().into_iter().flat_map(|status| status.alarms);
        let messages =
            alarms.map(|it| (it.site, it.message.trim_start_matches("ALARM: ").to_owned()));
        app.alarms.replace("verifier", messages.collect());
        tokio::time::sleep(POLL).await;
    }
}

pub fn scrape(app: &App, scrape: &mut Scrape) {
    for (site, it) in status_of::<LearnerStatus>(app, "learner").into_iter().flat_map(|it| it.sites)
    {
        let labels = &[("site", &site as _)];
        let hit_rate = it.history.last().and_then(|window| window.hit_rate);
        for (name, help, value) in [
            ("cache_hit_ratio", "The share of values that the caches settled", hit_rate),
            ("cache_bytes", "The size of the learned table", Some(it.table_bytes as f64)),
            ("order_gain_ratio", "The share of matching that the order saves", it.order_gain),
        ] {
            value.into_iter().for_each(|value| scrape.gauge(name, help, labels, value));
        }
    }
    for (site, it) in
        status_of::<VerifierStatus>(app, "verifier").into_iter().flat_map(|it| it.sites)
    {
        for (result, count) in it.counts.totals() {
            let labels = &[("site", &site as _), ("result", &result as _)];
            scrape.counter("verified", "Samples given to the verifier", labels, count);
        }
    }
}
