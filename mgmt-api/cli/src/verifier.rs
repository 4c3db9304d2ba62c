//! `weir verifier`: the service that checks sampled requests against libmodsecurity.
//!
//! The learner passes the samples on to its standard input, a datagram socket. It can open no file
//! once it has read the rules, so it takes new ones by ending, and `weir run` starts it again. Each
//! process goes on from the status that the last one left.

mod turn;

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::net::UnixDatagram;
use std::process::{self, ExitCode};
use std::time::{Duration, Instant};

use anyhow::Context;
use jiff::Timestamp;
use weir_exchange::{Content, Generation, LARGEST_SAMPLE, Message, SiteId};
use weir_verifier::status::{RaisedAlarm, VerifierStatus};
use weir_verifier::{Alarm, Budget, Finding, Sandbox, Skip};

use self::turn::Turn;
use crate::job::{self, Args, Job};
use crate::run::say;

const REPORT_INTERVAL: Duration = Duration::from_secs(1);
const REPRODUCERS: &str = "differences.jsonl";
/// Long enough that loading the rules is a small part of a turn.
const WINDOWS_PER_TURN: u32 = 5;
const KEPT_ALARMS: usize = 10;

/// The learner's end of the socket.
pub struct Feed(Option<UnixDatagram>);

impl Feed {
    /// From the learner's standard input, which is no socket if there is no verifier.
    pub fn inherited() -> Self {
        Self(input().ok().filter(|socket| socket.set_nonblocking(true).is_ok()))
    }

    /// Passes on the record of a sampled request, if the socket has room for it.
    pub fn offer(&self, record: &[u8]) {
        let _ = self.0.as_ref().map(|socket| socket.send(record));
    }
}

fn input() -> io::Result<UnixDatagram> {
    let socket = UnixDatagram::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.peer_addr().map(|_| socket)
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let job = Job::begin(&args.job)?;
    let samples = input().context("the verifier's standard input is no socket")?;
    samples.set_read_timeout(Some(REPORT_INTERVAL))?;
    let began = Generation::now();
    let mut status = resume(&job);
    let turn = Turn::take(&job, &mut status.sites).context("the verifier cannot load the rules")?;
    let names: BTreeMap<_, _> =
        job.sites.keys().map(|it| (SiteId::of(it.as_bytes()), it)).collect();
    let file = job.state_dir.join(REPRODUCERS);
    let mut alarm =
        Alarm::open(&file).with_context(|| format!("cannot open {}", file.display()))?;
    status.sandbox = shut_in(&job).context("the verifier cannot give up its privileges")?;
    job::report(&status)?;

    let mut budget = Budget::new(f64::from(status.processor_percent) / 100.0);
    let end_of_turn = Instant::now() + job.settings.window() * WINDOWS_PER_TURN;
    let (mut record, mut reported) = (vec![0; 2 * LARGEST_SAMPLE], Instant::now());
    let (mut has_news, mut is_waited_for) = (false, status.sites.values().any(|it| it.is_waiting));
    while !(alarm.is_deleted() || is_waited_for && Instant::now() > end_of_turn) {
        if has_news && reported.elapsed() >= REPORT_INTERVAL {
            job::report(&status)?;
            (reported, has_news) = (Instant::now(), false);
        }
        if let Some(Message { site, generation, rules, content: Content::Request(sample) }) =
            receive(&samples, &mut record).context("the verifier cannot read its samples")?
            && let Some(&name) = names.get(&site)
            && let Some(site) = status.sites.get_mut(name)
        {
            let finding = turn.judge(name, rules, &sample, &mut budget);
            // Workers that are older than this process have rules that the files no longer hold.
            if finding == Finding::Skipped(Skip::OtherRules)
                && (began..Generation::now()).contains(&generation)
            {
                break;
            }
            site.counts.add(&finding);
            site.is_waiting = finding == Finding::Skipped(Skip::OutOfTurn);
            (has_news, is_waited_for) = (true, is_waited_for || site.is_waiting);
            if let Finding::Unexplained(difference) = &finding
                && let Some(message) = alarm.raise(name, &sample, difference)
            {
                say(format_args!("{message}"));
                status.alarms.drain(..status.alarms.len().saturating_sub(KEPT_ALARMS - 1));
                let (time, site) = (Timestamp::now(), name.clone());
                status.alarms.push(RaisedAlarm { time, site, message });
            }
        }
    }
    job::report(&status)?;
    Ok(ExitCode::SUCCESS)
}

/// None if no message comes in time.
fn receive<'a>(samples: &UnixDatagram, record: &'a mut [u8]) -> io::Result<Option<Message<'a>>> {
    match samples.recv(record) {
        Ok(length) => Ok(Message::decode(&record[..length])),
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// With what the earlier verifiers of this instance have found.
fn resume(job: &Job) -> VerifierStatus {
    let instance = job.folders.shared.file_name().unwrap_or_default().display().to_string();
    let (since, alarms, mut sites) = (fs::read(job.state_dir.join("verifier.json")).ok())
        .and_then(|text| serde_json::from_slice::<VerifierStatus>(&text).ok())
        .filter(|earlier| earlier.instance == instance)
        .map(|earlier| (earlier.since, earlier.alarms, earlier.sites))
        .unwrap_or_else(|| (Timestamp::now(), Vec::new(), BTreeMap::new()));
    let site = |name: &String| (name.clone(), sites.remove(name).unwrap_or_default());
    VerifierStatus {
        process: process::id(),
        instance,
        since,
        libmodsecurity: weir_loader::modsecurity_version(),
        processor_percent: job.settings.verifier_percent,
        sandbox: Sandbox::default(),
        alarms,
        sites: job.sites.keys().map(site).collect(),
    }
}

fn shut_in(job: &Job) -> io::Result<Sandbox> {
    job::confine(job.stranger())?;
    let sandbox = Sandbox::enter(&[&job.rings, &job.archive, &job.folders.shared])?;
    if !sandbox.is_isolated {
        say(format_args!(
            "warning: without Landlock or root, nothing keeps the verifier from the snapshot"
        ));
    }
    Ok(sandbox)
}
