//! How the console's user reaches the helper and the API.

use std::net::IpAddr;

use anyhow::anyhow;
use serde::de::DeserializeOwned;
use weir_config::{Config, InterfaceRole, System};
use weir_system::{Call, Credentials, LocalCall, Status, paths, rpc};

use crate::client::Api;

pub fn ask<T: DeserializeOwned>(call: LocalCall) -> anyhow::Result<T> {
    rpc::call(paths::CONSOLE_SOCKET, &call).map_err(|problem| anyhow!(problem))
}

pub fn ask_usual<T: DeserializeOwned>(call: Call) -> anyhow::Result<T> {
    ask(LocalCall::Usual(Box::new(call)))
}

/// As an admin.
pub fn api() -> anyhow::Result<Api> {
    let Credentials { token, certificate, .. } = ask(LocalCall::Credentials)?;
    Ok(super::local_api(&token, &certificate))
}

/// The settings in force.
pub fn system(api: &Api) -> anyhow::Result<System> {
    Ok(serde_json::from_value::<Config>(api.get("/config")?)?.system.unwrap_or_default())
}

/// Those that the management interfaces have now.
pub fn management_addresses(system: &System, status: &Status) -> Vec<IpAddr> {
    let is_own = |name| system.with_role(InterfaceRole::Management).any(|it| it.name == name);
    let own =
        status.links.iter().filter(|link| is_own(&*link.name)).flat_map(|link| &link.addresses);
    own.filter_map(|it| it.split('/').next()?.parse().ok()).collect()
}
