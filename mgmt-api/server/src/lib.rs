//! The management API. Each subject has a module with its `routes`, and some have a task that runs
//! beside them.
//!
//! This crate must not know how rules are matched, or how nginx is started: see [`Host`].

mod access;
mod alarms;
mod app;
mod backup;
mod config;
mod console;
mod deploy;
mod events;
mod extract;
mod filter;
mod host;
mod listener;
mod metrics;
mod openapi;
mod problem;
mod resources;
mod status;
mod system;
mod tuning;

use std::net::TcpListener;
use std::sync::Arc;

use utoipa_axum::router::OpenApiRouter;

pub use access::{ADMIN_TOKEN, admin_token, offer_setup_code, setup_code};
pub use app::Setup;
use app::{App, Shared};
pub use deploy::{CURRENT, Manifest, Stage, Staged, check_addresses};
pub use host::{Host, HostStatus, ProcessStatus};
pub use listener::ADMIN_CERTIFICATE;
pub use problem::Problem;

/// What is served under `/api/v1`.
fn api() -> OpenApiRouter<Shared> {
    let subjects = [
        access::routes(),
        backup::routes(),
        config::routes(),
        events::routes(),
        filter::routes(),
        resources::routes(),
        status::routes(),
        system::routes(),
        tuning::routes(),
    ];
    subjects.into_iter().fold(OpenApiRouter::new(), OpenApiRouter::merge)
}

/// All that the OpenAPI document describes.
fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().nest("/api/v1", api()).merge(metrics::routes())
}

/// Starts what runs beside the routes.
fn start_tasks(app: &Shared) {
    tokio::spawn(deploy::keep_in_force(app.clone()));
    tokio::spawn(resources::keep_valid(app.clone()));
    tokio::spawn(tuning::heed_verifier(app.clone()));
    events::start(app);
    filter::start(app);
    system::start(app);
}

/// Serves the API on `listener`. Returns only if that cannot go on.
pub fn serve(setup: Setup, host: Arc<dyn Host>, listener: TcpListener) -> Result<(), Problem> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    runtime.block_on(async {
        let app = Arc::new(App::open(setup, host)?);
        start_tasks(&app);
        let router = (openapi::described(routes()))
            .fallback(console::serve)
            .method_not_allowed_fallback(problem::no_method)
            .layer(axum::extract::DefaultBodyLimit::max(extract::LARGEST_DOCUMENT));
        listener::serve(listener, router, app).await
    })
}
