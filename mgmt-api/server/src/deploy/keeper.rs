//! Reverts what is not confirmed, and has nginx serve the revision in force where it does not.

use std::time::Duration;

use super::Change;
use crate::access::Actor;
use crate::{App, Problem, Shared};

const ALARM: &str = "configuration";
const POLL: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(5);

pub async fn keep_in_force(app: Shared) {
    loop {
        let current = app.deployer.current();
        let is_due = !current.is_served() || current.missed_confirmation().is_some();
        drop(current);
        match if is_due { app.blocking(|app| mend(app)).await } else { Ok(()) } {
            Ok(()) => app.alarms.clear(ALARM),
            Err(problem) => {
                app.alarms.raise(ALARM, format!("what should be in force is not: {problem}"));
                tokio::time::sleep(RETRY).await;
            }
        }
        tokio::time::sleep(POLL).await;
    }
}

fn mend(app: &App) -> Result<(), Problem> {
    let turn = app.deployer.turn();
    let current = app.deployer.current();
    let Some(missed) = current.missed_confirmation() else {
        return if current.is_served() { Ok(()) } else { turn.refresh() };
    };
    let (number, fallback) = (current.revision.number, missed.fallback);
    let found = app.store.revision(fallback)?;
    let (_, config) =
        found.ok_or_else(|| Problem::internal(format!("revision {fallback} is lost")))?;

    let actor = Actor::weir();
    let comment = format!("revision {number} was not confirmed; back to {fallback}");
    let change =
        Change { author: actor.name.clone(), comment: comment.clone(), ..Change::default() };
    if current.differs_only_in_system(&config) {
        turn.commit_system(&change, config)?;
    } else {
        let staged = app.deployer.render(&config)?;
        staged.compile()?;
        turn.commit(&change, config, staged)?;
    }
    app.audit(&actor, "config.revert", comment);
    Ok(())
}
