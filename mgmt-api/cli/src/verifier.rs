//! `weir verifier`: the service that checks sampled requests against libmodsecurity.
//!
//! The learner passes the samples on to its standard input, a datagram socket. It can open no file
//! once it has read the rules, so it takes new ones by ending, and `weir run` starts it again.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::net::UnixDatagram;
use std::process::{self, ExitCode};
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::Context;
use serde::Serialize;
use weir_exchange::{Content, Generation, LARGEST_SAMPLE, Message, Owner, Sample, SiteId};
use weir_verifier::{Alarm, Budget, Counts, Finding, Reference, Sandbox, Skip};

use crate::job::{self, Args, Job};
use crate::run::say;

/// Debian gives this id to nobody. The workers' user will not do, for it owns the snapshots.
const STRANGER: Owner = Owner { user: 65533, group: 65533 };
const REPORT_INTERVAL: Duration = Duration::from_secs(1);
const REPRODUCERS: &str = "differences.jsonl";

/// The learner's end of the socket.
pub struct Feed(Option<UnixDatagram>);

impl Feed {
    /// From the learner's standard input, which is no socket if there is no verifier.
    pub fn inherited() -> Self {
        Self(input().ok().filter(|socket| socket.set_nonblocking(true).is_ok()))
    }

    /// Passes `record` on if its message is a sampled request, and the socket has room for it.
    pub fn offer(&self, record: &[u8], message: &Message<'_>) {
        if let (Some(socket), Content::Request(_)) = (&self.0, &message.content) {
            let _ = socket.send(record);
        }
    }
}

fn input() -> io::Result<UnixDatagram> {
    let socket = UnixDatagram::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.peer_addr().map(|_| socket)
}

#[derive(Serialize)]
struct Status<'a> {
    process: u32,
    /// When the counts began, in seconds since 1970.
    since: u64,
    libmodsecurity: String,
    processor_percent: u8,
    sandbox: Sandbox,
    sites: BTreeMap<&'a str, Site>,
}

#[derive(Serialize)]
struct Site {
    #[serde(skip)]
    digest: u64,
    #[serde(skip)]
    reference: Option<Reference>,
    why_not_verified: Option<String>,
    #[serde(flatten)]
    counts: Counts,
}

impl Site {
    fn judge(&self, rules: u64, sample: &Sample<'_>, budget: &mut Budget) -> Finding {
        match &self.reference {
            _ if rules != self.digest => Finding::Skipped(Skip::OtherRules),
            None => Finding::Skipped(Skip::UnverifiableRules),
            Some(reference) if budget.has_credit() => reference.verify(sample),
            Some(_) => Finding::Skipped(Skip::OverBudget),
        }
    }
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let job = Job::begin(&args.job)?;
    let samples = input().context("the verifier's standard input is no socket")?;
    samples.set_read_timeout(Some(REPORT_INTERVAL))?;
    let began = Generation::now();
    let sites = load(&job).context("the verifier cannot load the rules")?;
    let names: BTreeMap<_, _> = sites.keys().map(|&it| (SiteId::of(it.as_bytes()), it)).collect();
    let file = job.state_dir.join(REPRODUCERS);
    let mut alarm =
        Alarm::open(&file).with_context(|| format!("cannot open {}", file.display()))?;
    let mut status = Status {
        process: process::id(),
        since: UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs()),
        libmodsecurity: weir_loader::modsecurity_version(),
        processor_percent: job.settings.verifier_percent,
        sandbox: shut_in(&job).context("the verifier cannot give up its privileges")?,
        sites,
    };
    job::report(&status)?;

    let mut budget = Budget::new(f64::from(status.processor_percent) / 100.0);
    let (mut record, mut reported, mut has_news) =
        (vec![0; 2 * LARGEST_SAMPLE], Instant::now(), false);
    while !alarm.is_deleted() {
        if has_news && reported.elapsed() >= REPORT_INTERVAL {
            job::report(&status)?;
            (reported, has_news) = (Instant::now(), false);
        }
        let message = match samples.recv(&mut record) {
            Ok(length) => Message::decode(&record[..length]),
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                None
            }
            Err(error) => return Err(error).context("the verifier cannot read its samples"),
        };
        if let Some(Message { site, generation, rules, content: Content::Request(sample) }) =
            message
            && let Some(name) = names.get(&site)
            && let Some(site) = status.sites.get_mut(name)
        {
            // Workers that are older than this process have rules that the files no longer hold.
            if rules != site.digest && (began..Generation::now()).contains(&generation) {
                break;
            }
            let finding = site.judge(rules, &sample, &mut budget);
            site.counts.add(&finding);
            has_news = true;
            if let Finding::Unexplained(difference) = &finding
                && let Some(line) = alarm.raise(name, &sample, difference)
            {
                say(format_args!("{line}"));
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn load(job: &Job) -> anyhow::Result<BTreeMap<&str, Site>> {
    let mut sites = BTreeMap::new();
    for (name, source) in &job.sites {
        let (document, _) = source.options.read(&source.file)?;
        let (digest, reference) = (weir_loader::digest(&document), Reference::new(document));
        let why_not_verified = reference.as_ref().err().map(ToString::to_string);
        let (reference, counts) = (reference.ok(), Counts::default());
        sites.insert(&**name, Site { digest, reference, why_not_verified, counts });
    }
    Ok(sites)
}

fn shut_in(job: &Job) -> io::Result<Sandbox> {
    job::confine(job.workers.map(|_| STRANGER))?;
    let sandbox = Sandbox::enter(&[&job.rings, &job.folders.shared])?;
    if !sandbox.is_isolated {
        say(format_args!(
            "warning: without Landlock or root, nothing keeps the verifier from the snapshot"
        ));
    }
    Ok(sandbox)
}
