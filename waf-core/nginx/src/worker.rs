//! A worker's periodic work, and the bounds on what all its sites together may say.

use std::io::{self, Write};
use std::mem;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::allowance::Allowance;
use crate::learning::{self, Link};
use crate::ledger::Ledger;
use crate::reports::Reports;
use crate::site::Site;

pub const EVENTS_PER_SECOND: u32 = 1000;
const LINES_PER_SECOND: u32 = 250;
/// A second's worth.
const TICKS_PER_REPORT: u64 = 4;

struct Worker {
    events: Allowance,
    lines: Allowance,
    omitted_lines: u64,
    ticks: u64,
    is_retired: bool,
}

/// The master never touches it. A worker has one thread, so the lock is never waited for.
fn worker() -> MutexGuard<'static, Worker> {
    static WORKER: Mutex<Worker> = Mutex::new(Worker {
        events: Allowance::new(EVENTS_PER_SECOND),
        lines: Allowance::new(LINES_PER_SECOND),
        omitted_lines: 0,
        ticks: 0,
        is_retired: false,
    });
    WORKER.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn may_send_event(now: Instant) -> bool {
    worker().events.take(now)
}

pub fn may_log(now: Instant) -> bool {
    let mut worker = worker();
    let may = worker.lines.take(now);
    worker.omitted_lines += u64::from(!may);
    may
}

pub fn tick(mut sites: Vec<&mut Site>) {
    let mut worker = worker();
    if worker.is_retired {
        return;
    }
    learning::tick(links(&mut sites));
    if worker.ticks.is_multiple_of(TICKS_PER_REPORT) {
        worker.report(sites);
    }
    worker.ticks += 1;
}

/// Sends what is left to report, and lets go of the rings. A worker that still serves calls it
/// again at each tick, and so holds a ring only for a moment.
pub fn retire(mut sites: Vec<&mut Site>) {
    let mut worker = worker();
    if !mem::replace(&mut worker.is_retired, true) {
        learning::retire(links(&mut sites));
    }
    worker.report(sites);
    Reports::lock().disconnect();
}

fn links<'a>(sites: &'a mut [&mut Site]) -> Vec<&'a mut Link> {
    sites.iter_mut().filter_map(|site| site.link.as_mut()).collect()
}

impl Worker {
    fn report(&mut self, sites: Vec<&mut Site>) {
        let mut ledgers = sites.into_iter().filter_map(|site| site.ledger.as_mut()).peekable();
        if let Some(first) = ledgers.peek() {
            Reports::lock().connect(&first.rings);
        }
        ledgers.for_each(Ledger::report);
        match mem::take(&mut self.omitted_lines) {
            0 => {}
            count => warn(&format!("{count} more requests were blocked or detected")),
        }
    }
}

/// Writes a line to standard error, which in nginx is the error log.
pub fn warn(message: &str) {
    // In one piece, so that the lines of workers do not mix.
    _ = io::stderr().write_all(format!("weir: {message}\n").as_bytes());
}
