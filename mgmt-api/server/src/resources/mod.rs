//! The stored things that a configuration names. Each is changed under the deployer's turn.

mod address_lists;
mod certificates;
mod countries;
mod models;
mod rule_sets;

use std::path::Path;

use utoipa_axum::router::OpenApiRouter;
use weir_config::{Config, Invalid, Resources};
use weir_store::Store;

pub use self::certificates::{keep_valid, scrape};
pub use self::countries::{COUNTRIES_FILE, open_countries};
pub use self::rule_sets::users as users_of_rule_set;
use crate::{Problem, Shared};

pub fn routes() -> OpenApiRouter<Shared> {
    address_lists::routes()
        .merge(certificates::routes())
        .merge(countries::routes())
        .merge(models::routes())
        .merge(rule_sets::routes())
}

/// Those that `config` names. Rendering tells of any that is missing.
pub fn gather(store: &Store, state: &Path, config: &Config) -> Result<Resources, Problem> {
    Ok(Resources {
        rule_sets: rule_sets::gather(state, config)?,
        certificates: certificates::gather(store, config)?,
        countries: Some(state.join(COUNTRIES_FILE)).filter(|file| file.is_file()),
        models: models::gather(store, config)?,
    })
}

fn check_name(name: &str) -> Result<(), Invalid> {
    weir_rule_sets::check_name(name).map_err(|problem| Invalid::new("name", problem))
}

/// Refuses to take away what `users`, which are sites or policies, still need.
fn check_unused(what: &str, users: &[String]) -> Result<(), Problem> {
    match users {
        [] => Ok(()),
        _ => Err(Problem::conflict(format!("{what} is in use by {}", users.join(", ")))),
    }
}

/// The one file of an archive that is `wanted`, which `kind` says in words.
fn only_file(
    archive: &[u8],
    most: usize,
    kind: &str,
    wanted: fn(&str) -> bool,
) -> Result<Vec<u8>, Problem> {
    let files = weir_rule_sets::unpack(archive, most, wanted)?.into_values().flatten();
    let only = <[_; 1]>::try_from(Vec::from_iter(files)).map(|[only]| only);
    only.map_err(|all| Problem::unusable(format!("the archive has {} {kind}, not 1", all.len())))
}
