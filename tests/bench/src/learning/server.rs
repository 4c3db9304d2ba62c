//! Lets a running Weir learn before it is measured.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use serde_json::Value;
use weir_replay::Record;

use crate::proxy;
use crate::race::Subject;
use crate::server::Server;

/// The flag that makes windows short enough to wait for.
pub const SHORT_WINDOW: &str = "--window=1";
/// The windows that are learned from, after the first that gave a table.
const WINDOWS: u64 = 4;
/// A worker samples a bounded number of requests a second, so the lesson is sent slowly.
const BATCH: usize = 25;
const PAUSE: Duration = Duration::from_millis(50);

/// Sends the start of `lesson` until the learner reports that it has had a table for some
/// windows.
pub fn teach(server: &mut Server, lesson: &[Record]) -> anyhow::Result<()> {
    let file = proxy::state(server).join("learner.json");
    let (mut batches, mut first) = (lesson.chunks(BATCH), None);
    loop {
        let status = read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let mut sites = status["sites"].as_object().into_iter().flat_map(|sites| sites.values());
        if sites.any(|site| site["report"]["cache"]["entries"].as_u64() > Some(0))
            && let Some(window) = status["window"].as_u64()
            && window >= *first.get_or_insert(window) + WINDOWS
        {
            return Ok(());
        }
        server.run(batches.next().with_context(|| format!("Weir does not learn: {status}"))?)?;
        std::thread::sleep(PAUSE);
    }
}

/// Null until the learner has written it.
fn read(file: &Path) -> anyhow::Result<Value> {
    match std::fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Value::Null),
        bytes => Ok(serde_json::from_slice(&bytes?)?),
    }
}
