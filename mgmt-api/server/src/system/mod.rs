//! The appliance. All that takes root is asked of its helper.

mod keeper;
mod support;

use std::path::Path;

use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use weir_config::{Config, Invalid};
use weir_system::{Call, SnmpSecrets, Status, rpc};

pub use self::keeper::start;
use crate::access::{Actor, Admin, Role, Viewer};
use crate::extract::{Binary, Json, spool};
use crate::{App, Problem, Setup, Shared};

/// The store's name for the SNMP user's passphrases.
const SNMP_SECRETS: &str = "snmp";

pub fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(get_system))
        .routes(routes!(reboot))
        .routes(routes!(power_off))
        .routes(routes!(install_update))
        .routes(routes!(put_snmp_passphrases))
        .merge(support::routes())
}

fn helper(setup: &Setup) -> Result<&Path, Problem> {
    setup.helper.as_deref().ok_or_else(|| Problem::conflict("this instance is no appliance"))
}

/// It blocks.
fn ask<T: DeserializeOwned>(setup: &Setup, call: &Call) -> Result<T, Problem> {
    rpc::call(helper(setup)?, call).map_err(Problem::internal)
}

/// Whether this machine can follow the `system` of `config`, if that is new. It blocks.
pub fn check(config: &Config, in_force: &Config, setup: &Setup) -> Result<(), Problem> {
    let is_new = setup.helper.is_some() && config.system != in_force.system;
    let Some(system) = config.system.clone().filter(|_| is_new) else { return Ok(()) };
    ask::<Option<Invalid>>(setup, &Call::Check(system))?.map_or(Ok(()), |it| Err(it.into()))
}

/// Gives a configuration for the appliance that has no `system` the one in force.
pub fn complete(config: &mut Config, in_force: &Config, setup: &Setup) {
    if config.system.is_none() && setup.helper.is_some() {
        config.system.clone_from(&in_force.system);
    }
}

/// An SSH key opens the console's menu, which has an admin's rights.
pub fn authorise(actor: &Actor, config: &Config, in_force: &Config) -> Result<(), Problem> {
    if config.system == in_force.system || actor.role == Role::Admin {
        return Ok(());
    }
    Err(Problem::new(StatusCode::FORBIDDEN, "a change of `system` takes the role admin"))
}

/// Show how the appliance is
#[utoipa::path(get, path = "/system", tag = "system",
    responses((status = OK, description = "Its health, its images and its hardware", body = Status)))]
async fn get_system(State(app): State<Shared>, _: Viewer) -> Result<Json<Status>, Problem> {
    app.blocking(|app| ask(&app.setup, &Call::Status).map(Json)).await
}

/// Reboot the appliance
#[utoipa::path(post, path = "/system/reboot", tag = "system",
    responses((status = ACCEPTED, description = "It is about to")))]
async fn reboot(State(app): State<Shared>, Admin(actor): Admin) -> Result<StatusCode, Problem> {
    app.blocking(move |app| shut_down(app, &actor, &Call::Reboot, "system.reboot")).await
}

/// Turn the appliance off
#[utoipa::path(post, path = "/system/power-off", tag = "system",
    responses((status = ACCEPTED, description = "It is about to")))]
async fn power_off(State(app): State<Shared>, Admin(actor): Admin) -> Result<StatusCode, Problem> {
    app.blocking(move |app| shut_down(app, &actor, &Call::PowerOff, "system.power_off")).await
}

fn shut_down(app: &App, actor: &Actor, call: &Call, action: &str) -> Result<StatusCode, Problem> {
    // A profile that has only just been applied is meant for the next boot. A fault has its alarm.
    _ = keeper::hand_over(app);
    rpc::call::<()>(helper(&app.setup)?, call).map_err(Problem::conflict)?;
    app.audit(actor, action, "");
    Ok(StatusCode::ACCEPTED)
}

/// An update that the next boot tries.
#[derive(Serialize, ToSchema)]
struct Installed {
    /// Its version.
    version: String,
}

/// Write an update to the other slot
///
/// The next boot tries it. Unless it passes its health check, the machine returns to this slot.
#[utoipa::path(post, path = "/system/update", tag = "system",
    request_body(description = "A signed bundle", content = Binary, content_type = "application/octet-stream"),
    responses((status = OK, description = "It awaits a reboot", body = Installed)))]
async fn install_update(
    State(app): State<Shared>,
    Admin(actor): Admin,
    body: Body,
) -> Result<Json<Installed>, Problem> {
    helper(&app.setup)?;
    let bundle = spool(body, &app.setup.run_dir).await?;
    app.blocking(move |app| {
        let written = rpc::call_with(helper(&app.setup)?, &Call::Update, bundle);
        let version: String = written.map_err(Problem::unusable)?;
        app.audit(&actor, "system.update", format!("version {version}"));
        Ok(Json(Installed { version }))
    })
    .await
}

/// Set the passphrases of the SNMP user
///
/// They cannot be read back.
#[utoipa::path(put, path = "/system/snmp-passphrases", tag = "system", request_body = SnmpSecrets,
    responses((status = NO_CONTENT, description = "They are stored")))]
async fn put_snmp_passphrases(
    State(app): State<Shared>,
    Admin(actor): Admin,
    Json(secrets): Json<SnmpSecrets>,
) -> Result<StatusCode, Problem> {
    helper(&app.setup)?;
    secrets.validate()?;
    app.blocking(move |app| {
        let text = serde_json::to_string(&secrets).map_err(Problem::internal)?;
        app.store.set_setting(SNMP_SECRETS, &text)?;
        app.audit(&actor, "system.snmp_passphrases", "");
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}
