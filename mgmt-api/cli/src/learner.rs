//! `weir learner`: the service that drains the workers' rings and publishes a lesson each window.
//!
//! It gives up root's access to the rule files once it has read them. So it takes new rules by
//! ending, and `weir run` starts it again.

mod site;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{self, ExitCode};
use std::time::{Duration, Instant, UNIX_EPOCH};
use std::{mem, thread};

use anyhow::Context;
use serde::Serialize;
use weir_exchange::{Generation, Message, Rings, SiteId};
use weir_loader::Options;

use self::site::{Site, SiteStatus};
use crate::job::{self, Args, Job};
use crate::verifier::Feed;

/// Several times as often as a worker can fill its ring.
const DRAIN_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Serialize)]
struct Status<'a> {
    process: u32,
    /// In seconds since 1970.
    time: u64,
    window_seconds: u64,
    window: u64,
    dropped_samples: u64,
    malformed_samples: u64,
    snapshot_folder: &'a Path,
    rings_locked: bool,
    sites: BTreeMap<String, SiteStatus>,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let job = Job::begin(&args.job)?;
    let rings = Rings::open(&job.rings).context("the learner cannot open the rings")?;
    let mut consumer = rings.consumer()?.context("another learner reads the rings")?;
    let mut sites = load(&job).context("the learner cannot load the rules")?;
    job::confine(job.workers).context("the learner cannot give up its privileges")?;

    let verifier = Feed::inherited();
    let window = job.settings.window();
    let mut status = Status {
        process: process::id(),
        time: 0,
        window_seconds: window.as_secs(),
        window: 0,
        dropped_samples: 0,
        malformed_samples: 0,
        snapshot_folder: &job.folders.shared,
        rings_locked: false,
        sites: BTreeMap::new(),
    };
    let mut opened = Instant::now();
    // Nothing that is learned for another matcher is of any use.
    while !sites.values().any(|site| site.is_outdated() && !site.has_workers_matcher()) {
        thread::sleep(DRAIN_INTERVAL);
        let dropped = consumer.drain(|record| {
            let message = Message::decode(record).inspect(|it| verifier.offer(record, it));
            let taken = message.and_then(|it| sites.get_mut(&it.site)?.take(it));
            status.malformed_samples += u64::from(taken.is_none());
        });
        status.dropped_samples = status.dropped_samples.saturating_add(dropped);
        if opened.elapsed() < window {
            continue;
        }

        status.sites = sites.values_mut().map(Site::close_window).collect();
        status.window += 1;
        status.time = UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs());
        // After the snapshots, which have first call on the limit.
        status.rings_locked = status.rings_locked || rings.lock_in_memory().is_ok();
        job::report(&status)?;
        opened = Instant::now();
        // With the same matcher, new rules may still block other requests, and so want another
        // order. That can wait for the window's end, so that frequent reloads do not stop learning.
        if sites.values().any(Site::is_outdated) {
            break;
        }
    }
    // The workers go on using the last lessons, whose files would be removed with their publishers.
    mem::forget(sites);
    Ok(ExitCode::SUCCESS)
}

fn load(job: &Job) -> anyhow::Result<BTreeMap<SiteId, Site>> {
    let mut sites = BTreeMap::new();
    for (name, source) in &job.sites {
        // The workers' persistent collections are none of the learner's business.
        let options = Options { state_dir: None, ..source.options.clone() };
        let began = Generation::now();
        let loaded = weir_loader::load(source.kind, &source.file, &options)?;
        let id = SiteId::of(name.as_bytes());
        sites.extend(Site::new(name, &*loaded.engine, began, &job.folders).map(|site| (id, site)));
    }
    Ok(sites)
}
