//! How the filter is, and what it has counted.

use std::collections::BTreeMap;

use axum::extract::State;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::FilterMode;
use weir_filter::Reason;
use weir_filter::protocol::Attachment;
use weir_store::BanCause;
use weir_store::events::{PacketPoint, Packets};

use super::lock;
use crate::access::Viewer;
use crate::events::counted_period;
use crate::extract::{Json, Query};
use crate::metrics::Scrape;
use crate::{App, Problem, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(get_filter)).routes(routes!(get_packets))
}

/// The packet filter at a glance.
#[derive(Serialize, ToSchema)]
struct FilterStatus {
    /// The configuration's.
    mode: FilterMode,
    /// Why its loader cannot be asked, or cannot work at all.
    problem: Option<String>,
    /// By name. With none, there is no packet filter, and only nginx keeps banned clients out.
    interfaces: BTreeMap<String, InterfaceStatus>,
    /// How many bans last.
    bans: usize,
    /// Since the filter was first loaded.
    packets: Packets,
}

/// An outside interface.
#[derive(Serialize, ToSchema)]
struct InterfaceStatus {
    /// None if it is not filtered.
    backend: Option<FilterBackend>,
    /// Why it is not.
    problem: Option<String>,
}

/// What filters an interface. `xdp_generic` is the slower fall-back for a driver without XDP. The two
/// with DPDK differ in how they pass traffic to the kernel.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum FilterBackend {
    XdpNative,
    XdpGeneric,
    DpdkVirtioUser,
    DpdkTap,
}

impl From<Result<Attachment, String>> for InterfaceStatus {
    fn from(state: Result<Attachment, String>) -> Self {
        let backend = state.as_ref().ok().map(|how| match how {
            Attachment::Native => FilterBackend::XdpNative,
            Attachment::Generic => FilterBackend::XdpGeneric,
            Attachment::VirtioUser => FilterBackend::DpdkVirtioUser,
            Attachment::Tap => FilterBackend::DpdkTap,
        });
        Self { backend, problem: state.err() }
    }
}

/// The packet filter at a glance
///
/// Once it answers, the filter has the configuration and the lists that were in force at the request.
#[utoipa::path(get, path = "/filter", tag = "filter",
    responses((status = OK, description = "The status", body = FilterStatus)))]
async fn get_filter(State(app): State<Shared>, _: Viewer) -> Result<Json<FilterStatus>, Problem> {
    app.blocking(|app| {
        // What fails here is an alarm already.
        _ = app.filter.fresh_plan(app).and_then(|_| app.filter.enforce(app));
        let bans = lock(&app.filter.book).lasting(Timestamp::now()).count();
        let reply = lock(&app.filter.reply).clone().transpose();
        let (problem, status) = (reply.as_ref().err().cloned(), reply.ok().flatten());
        Ok(Json(FilterStatus {
            mode: app.deployer.current().config.filter.mode,
            problem,
            packets: status.as_ref().map(|it| it.packets.into()).unwrap_or_default(),
            interfaces: status
                .into_iter()
                .flat_map(|it| it.ports)
                .map(|(name, it)| (name, it.into()))
                .collect(),
            bans,
        }))
    })
    .await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct PacketQuery {
    /// From this time; for 24 hours without it.
    #[param(value_type = Option<String>, format = DateTime)]
    since: Option<Timestamp>,
    /// To this time; to now without it.
    #[param(value_type = Option<String>, format = DateTime)]
    until: Option<Timestamp>,
    /// The seconds in a step, at least. Without it, what makes up to about 150 points.
    step: Option<u32>,
}

/// Packets over time.
#[derive(Serialize, ToSchema)]
struct PacketSeries {
    /// The seconds in each step.
    step: i64,
    /// Of all the steps together.
    total: Packets,
    /// Oldest first, without gaps.
    points: Vec<PacketPoint>,
}

/// Count packets over time, by what became of them and why
#[utoipa::path(get, path = "/filter/packets", tag = "filter", params(PacketQuery),
    responses((status = OK, description = "The packets", body = PacketSeries)))]
async fn get_packets(
    State(app): State<Shared>,
    _: Viewer,
    Query(query): Query<PacketQuery>,
) -> Result<Json<PacketSeries>, Problem> {
    let period = counted_period(query.since, query.until, query.step);
    let (total, points) = app.blocking(move |app| app.events.packets(period)).await?;
    Ok(Json(PacketSeries { step: period.step, total, points }))
}

pub fn scrape(app: &App, scrape: &mut Scrape) {
    let mut bans =
        BTreeMap::from([BanCause::Blocked, BanCause::Rate, BanCause::Manual].map(|it| (it, 0_u32)));
    for (_, ban) in lock(&app.filter.book).lasting(Timestamp::now()) {
        *bans.entry(ban.cause).or_default() += 1;
    }
    for (cause, count) in bans {
        scrape.gauge("bans", "The bans that last", &[("cause", &cause)], count);
    }
    let Some(Ok(status)) = lock(&app.filter.reply).clone() else { return };
    for (name, state) in &status.ports {
        scrape.gauge("filter_up", "Whether it is filtered", &[("interface", name)], state.is_ok());
    }
    for reason in Reason::all() {
        let mut count = |action: &str, counts: &[u64]| {
            let labels = &[("action", &action as _), ("reason", &reason as _)];
            scrape.counter(
                "packets",
                "Packets on the outside interfaces",
                labels,
                counts[reason as usize],
            );
        };
        count(if reason.is_bad() { "dropped" } else { "passed" }, &status.packets.handled);
        if reason.is_bad() {
            count("detected", &status.packets.detected);
        }
    }
}
