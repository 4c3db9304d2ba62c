//! Takes in an unpacked backup.
//!
//! Its configuration is first tried where it lies. The files that it needs are then added, which
//! the configuration in force survives. One transaction of the store makes the change.

use std::fs::{self, Permissions};
use std::mem;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use weir_config::{Config, diff};
use weir_rule_sets::{BUILT_IN, Library};
use weir_store::events::EVENTS_FILE;
use weir_store::{NewRevision, STORE_FILE, Store};

use super::archive::damaged;
use super::{FORMAT, MANIFEST, Manifest};
use crate::access::{Actor, setup_code};
use crate::config::Outcome;
use crate::deploy::Stage;
use crate::resources::{COUNTRIES_FILE, users_of_rule_set};
use crate::{App, Problem, Setup};

/// It blocks.
pub fn restore(app: &App, actor: &Actor, folder: &Path) -> Result<Outcome, Problem> {
    let manifest = fs::read(folder.join(MANIFEST)).map_err(damaged)?;
    let Manifest { format, version, time } = serde_json::from_slice(&manifest).map_err(damaged)?;
    if format > FORMAT {
        return Err(Problem::unusable(format!(
            "the backup is of Weir {version}: upgrade this one first"
        )));
    }
    let (store, theirs) = (Store::open(folder).map_err(damaged)?, Library::new(folder));
    let latest = store.latest_revision().map_err(damaged)?;
    let (_, mut config) = latest.ok_or_else(|| damaged("it has no configuration"))?;
    theirs.check(app.setup.trusts_rules)?;

    let (turn, _users) = (app.deployer.turn(), app.access.turn());
    let (before, own) = (app.deployer.current(), Library::new(&app.setup.state));
    let setup = Setup { state: folder.to_owned(), ..app.setup.clone() };
    // Another machine's ports and addresses would cut this one off.
    let their_system = mem::replace(&mut config.system, before.config.system.clone());
    open_to_nginx(folder, &setup)?;
    let mut warnings = app.deployer.check_in(Stage { setup: &setup, store: &store }, &config)?;
    if their_system.is_some_and(|it| config.system.as_ref() != Some(&it)) {
        warnings.push("`system` stays as it is here; the backup's is in its revisions".to_owned());
    }
    drop(store);

    for name in missing_rule_sets(&own, &theirs, &before.config)? {
        own.take_from(&theirs, &name)?;
    }
    if folder.join(COUNTRIES_FILE).exists() {
        fs::rename(folder.join(COUNTRIES_FILE), app.setup.state.join(COUNTRIES_FILE))?;
    }
    let comment =
        format!("the backup of {time:.0}, in place of revision {}", before.revision.number);
    let new =
        NewRevision { config: &config, author: &actor.name, comment: &comment, unconfirmed: None };
    let revision = app.store.restore(folder, &new)?;
    app.audit(actor, "backup.restore", format!("revision {}: {comment}", revision.number));

    app.filter.adopt_bans(&app.store)?;

    let diff = diff(&before.config, &config);
    turn.adopt(revision.clone(), config)?;
    setup_code(&app.setup.state, &app.store)?;
    let events = folder.join(EVENTS_FILE);
    if events.exists() && !app.events.restore(&events)? {
        warnings.push("the backup's events are left out, for this instance has its own".to_owned());
    }
    Ok(Outcome { changed: true, revision, diff, warnings })
}

/// On the appliance, nginx's user tests the backup's rules. Its databases stay closed.
fn open_to_nginx(folder: &Path, setup: &Setup) -> std::io::Result<()> {
    if setup.helper.is_some() {
        for file in
            [STORE_FILE, EVENTS_FILE].map(|it| folder.join(it)).iter().filter(|it| it.exists())
        {
            fs::set_permissions(file, Permissions::from_mode(0o600))?;
        }
        fs::set_permissions(folder, Permissions::from_mode(0o750))?;
    }
    Ok(())
}

/// The names of those that `own` lacks, or has with other files.
fn missing_rule_sets(
    own: &Library,
    theirs: &Library,
    in_force: &Config,
) -> Result<Vec<String>, Problem> {
    let mut missing = Vec::new();
    for name in theirs.names()?.into_iter().filter(|name| name != BUILT_IN) {
        let digest = |library: &Library| library.get(&name).ok().flatten().and_then(|it| it.digest);
        if digest(own) == digest(theirs) {
            continue;
        }
        if digest(own).is_some() && !users_of_rule_set(in_force, &name).is_empty() {
            return Err(Problem::conflict(format!(
                "the rule set {name} is in use, and the backup has another of that name: switch away from it first"
            )));
        }
        missing.push(name);
    }
    Ok(missing)
}
