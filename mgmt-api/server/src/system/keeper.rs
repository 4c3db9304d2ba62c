//! Has the system follow the configuration, and turns what is wrong with it into alarms.

use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use weir_system::{Call, Settings, Status};

use super::{SNMP_SECRETS, ask};
use crate::{App, Problem, Shared};

const ALARM: &str = "system";
/// It also lets the answer to a change leave before the network changes under it.
const POLL: Duration = Duration::from_secs(1);
const HEALTH_INTERVAL: Duration = Duration::from_secs(20);

/// What the helper has had.
static FOLLOWED: Mutex<Option<Settings>> = Mutex::new(None);

pub fn start(app: &Shared) {
    if app.setup.helper.is_some() {
        app.spawn(ALARM, |app| keep(&app));
    }
}

fn keep(app: &App) {
    let mut next_look = Instant::now();
    loop {
        let handed = hand_over(app);
        app.alarms.set(
            ALARM,
            handed.as_ref().err().map(|it| format!("its settings are not in force: {it}")),
        );
        if Instant::now() >= next_look || matches!(handed, Ok(true)) {
            next_look = Instant::now() + HEALTH_INTERVAL;
            look_at_health(app);
        }
        thread::sleep(POLL);
    }
}

/// Returns whether there was anything new.
pub fn hand_over(app: &App) -> Result<bool, Problem> {
    let mut followed = FOLLOWED.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(settings) = wanted(app)?.filter(|it| followed.as_ref() != Some(it)) else {
        return Ok(false);
    };
    *followed = None;
    ask::<()>(&app.setup, &Call::Configure(settings.clone()))?;
    *followed = Some(settings);
    Ok(true)
}

fn wanted(app: &App) -> Result<Option<Settings>, Problem> {
    let current = app.deployer.current();
    // The network returns first: without it, the sites of the old revision may not be servable.
    let system = match current.missed_confirmation() {
        Some(missed) => app.store.revision(missed.fallback)?.and_then(|(_, config)| config.system),
        None => current.config.system.clone(),
    };
    let snmp = app.store.setting(SNMP_SECRETS)?.and_then(|it| serde_json::from_str(&it).ok());
    Ok(system.map(|system| Settings { system, snmp }))
}

fn look_at_health(app: &App) {
    let mut problems = match ask::<Status>(&app.setup, &Call::Status) {
        Ok(status) => status.problems,
        Err(problem) => [("helper".to_owned(), problem.detail)].into(),
    };
    if let Ok(Some(Settings { system, snmp: None })) = wanted(app)
        && system.snmp.is_some()
    {
        problems.insert(
            "snmp".to_owned(),
            "the agent is off until its user has passphrases".to_owned(),
        );
    }
    app.alarms.replace(ALARM, problems);
}
