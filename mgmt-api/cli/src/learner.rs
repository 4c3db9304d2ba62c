//! `weir learner`: the service that drains the workers' rings, archives their requests, and
//! publishes a lesson each window.
//!
//! It gives up root's access to the rule files once it has read them. So it takes new rules by
//! ending, and `weir run` starts it again. An exclusion leaves the matcher as it is, and so all
//! that has been learned.

mod intake;
mod site;

use std::collections::BTreeMap;
use std::mem;
use std::process::{self, ExitCode};
use std::time::Instant;

use anyhow::Context;
use jiff::Timestamp;
use weir_exchange::{Archivist, Generation, Message, Publisher, Rings, SiteId};
use weir_learner::status::LearnerStatus;
use weir_learner::{Settings, Shares};
use weir_loader::{EngineKind, Options};

use self::intake::Intake;
use self::site::Site;
use crate::job::{self, Args, Job};

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let job = Job::begin(&args.job)?;
    let rings = Rings::open(&job.rings).context("the learner cannot open the rings")?;
    let consumer = rings.consumer()?.context("another learner reads the rings")?;
    let archivist = Archivist::open(&job.archive).context("the learner cannot open the archive")?;
    let mut status = LearnerStatus {
        process: process::id(),
        window_seconds: job.settings.window().as_secs(),
        snapshot_folder: job.folders.shared.display().to_string(),
        ..LearnerStatus::default()
    };
    let mut sites = load(&job, &mut status).context("the learner cannot load the rules")?;
    job::confine(job.workers).context("the learner cannot give up its privileges")?;

    // A limit that has room for the whole archive has room for the snapshots too.
    status.archive_locked = archivist.lock_in_memory().is_ok();
    let intake = Intake::start(consumer, archivist)?;
    // If the folder is not usable, the first lesson reports it.
    let _ = Publisher::withdraw_all_but(&job.folders, &Vec::from_iter(sites.keys().copied()));
    let ended = learn(&job, &rings, &intake, &mut sites, status);
    // The workers go on using the last lessons, whose files would be removed with their publishers.
    mem::forget(sites);
    ended.map(|()| ExitCode::SUCCESS)
}

/// Returns once the workers have newer rules with another matcher, for which nothing learned here
/// is of any use.
fn learn(
    job: &Job,
    rings: &Rings,
    intake: &Intake,
    sites: &mut BTreeMap<SiteId, Site>,
    mut status: LearnerStatus,
) -> anyhow::Result<()> {
    let table_bytes = usize::from(job.settings.cache_megabytes) << 20;
    let (whole, mut shares) =
        (Settings { table_bytes, ..Settings::default() }, Shares::new(sites.len()));
    for (site, share) in sites.values_mut().zip(shares.iter()) {
        site.set_share(&whole, share);
        site.inherit();
    }
    let window = job.settings.window();
    loop {
        status.sites = sites.values().map(Site::status).collect();
        status.time = Timestamp::now();
        job::report(&status)?;

        let end = Instant::now() + window;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            for record in intake.next(left)? {
                let Some(message) = Message::decode(&record) else {
                    status.malformed_samples += 1;
                    continue;
                };
                // Old workers may still speak of a site that is gone.
                let Some(site) = sites.get_mut(&message.site) else { continue };
                status.malformed_samples += u64::from(site.take(message).is_none());
                if site.is_outdated() {
                    return Ok(());
                }
            }
        }

        shares.update(&Vec::from_iter(sites.values().map(Site::requests)));
        for (site, share) in sites.values_mut().zip(shares.iter()) {
            site.set_share(&whole, share);
            site.close_window(window);
        }
        job::trim_heap();
        status.window += 1;
        status.dropped_samples = intake.dropped();
        // After the snapshots, which have first call on the limit.
        status.rings_locked = status.rings_locked || rings.lock_in_memory().is_ok();
    }
}

fn load(job: &Job, status: &mut LearnerStatus) -> anyhow::Result<BTreeMap<SiteId, Site>> {
    let (mut sites, mut shared) = (BTreeMap::new(), Vec::new());
    let began = Generation::now();
    for (name, source) in job.sites.iter().filter(|(_, it)| it.kind != EngineKind::Modsecurity) {
        // The workers' persistent collections and attack scores are none of the learner's business.
        let options =
            Options { state_dir: None, scoring: Default::default(), ..source.options.clone() };
        let loaded = weir_loader::load(source.kind, &source.file, &options)?;
        let Some(site) = Site::new(name, &*loaded.engine, began, &job.folders) else { continue };
        let units = || loaded.engine.study().map(|it| it.rules_by_unit()).unwrap_or_default();
        status.matchers.entry(site.matcher_name()).or_insert_with(units);
        sites.insert(SiteId::of(name.as_bytes()), site);
        // While a core lives, the sites that follow can share it.
        shared.extend((loaded.kind == EngineKind::Core).then_some(loaded.engine));
    }
    Ok(sites)
}
