//! The instance at a glance.

use std::collections::BTreeMap;

use axum::extract::State;
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::{Listener, Mode};
use weir_store::Revision;

use crate::access::Viewer;
use crate::alarms::Alarm;
use crate::extract::Json;
use crate::{HostStatus, Problem, ProcessStatus, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(get_status))
}

/// The instance at a glance.
#[derive(Serialize, ToSchema)]
struct Status {
    /// Weir's.
    version: &'static str,
    /// Whether it is the appliance, which has the routes under `/system`.
    is_appliance: bool,
    /// nginx's version.
    nginx: String,
    /// The library's version.
    libmodsecurity: String,
    /// The machine's clock.
    #[schema(value_type = String, format = DateTime)]
    time: Timestamp,
    /// When the instance started.
    #[schema(value_type = String, format = DateTime)]
    since: Timestamp,
    /// The one in force.
    revision: Revision,
    /// Whether nginx serves it. If not, an alarm says why.
    is_served: bool,
    /// By name.
    sites: BTreeMap<String, SiteStatus>,
    /// By name: `nginx`, `api`, and those of `learner`, `verifier` and `filter` that are wanted.
    processes: BTreeMap<String, ProcessStatus>,
    /// What needs attention.
    alarms: Vec<Alarm>,
}

/// A site at a glance.
#[derive(Serialize, ToSchema)]
struct SiteStatus {
    /// Its host names.
    hosts: Vec<String>,
    /// A URL for each listener.
    listeners: Vec<String>,
    /// Its origins' URLs.
    origins: Vec<String>,
    /// The name of its policy.
    policy: String,
    /// That policy's.
    mode: Mode,
}

/// The instance at a glance
#[utoipa::path(get, path = "/status", tag = "status", responses((status = OK, description = "The status", body = Status)))]
async fn get_status(State(app): State<Shared>, _: Viewer) -> Result<Json<Status>, Problem> {
    let host = app.blocking(|app| app.host.status().map_err(Problem::internal));
    let HostStatus { since, processes } = host.await?;
    let current = app.deployer.current();
    let sites = current.config.sites.iter().map(|(name, site)| {
        let status = SiteStatus {
            hosts: site.hosts.clone(),
            listeners: site.listeners.iter().map(Listener::url).collect(),
            origins: site.origins.iter().map(|it| it.url.to_string()).collect(),
            policy: site.policy.clone(),
            mode: current.config.policies.get(&site.policy).map(|it| it.mode).unwrap_or_default(),
        };
        (name.clone(), status)
    });
    Ok(Json(Status {
        version: env!("CARGO_PKG_VERSION"),
        is_appliance: app.setup.helper.is_some(),
        nginx: app.setup.machine.nginx_version.map(|it| it.to_string()).join("."),
        libmodsecurity: weir_loader::modsecurity_version(),
        time: Timestamp::now(),
        since,
        revision: current.revision.clone(),
        is_served: current.is_served(),
        sites: sites.collect(),
        processes,
        alarms: app.alarms.all(),
    }))
}
