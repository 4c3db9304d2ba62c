//! A server's plan and rules, and the inspections that a worker keeps ready for it.

use std::borrow::Cow;
use std::error::Error;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use weir_engine::{Engine, Request};
use weir_exchange::report::{Action, Cause};
use weir_guard::{Guard, Offence, Plan, Visit};

use crate::answer::{Answer, BUILT_IN_PAGE};
use crate::finding::Finding;
use crate::grpc::Services;
use crate::inspection::{Inspection, Rules, Step, shield};
use crate::learning::Link;
use crate::ledger::Ledger;
use crate::objection::Objection;
use crate::parameters::{Parameters, path};
use crate::{log_line, shared, worker};

/// The most inspections kept for later requests, which bounds what a burst leaves behind.
const MAX_IDLE: usize = 512;

/// Made in the master process. Each worker gets its own copy by `fork`, and with it shares the
/// memory of the compiled rules.
pub struct Site {
    /// None with `weir_rules off`.
    engine: Option<Arc<dyn Engine>>,
    guard: Guard,
    detect: bool,
    block_page: Cow<'static, str>,
    #[expect(clippy::vec_box, reason = "nginx holds an inspection by its address")]
    idle: Vec<Box<Inspection>>,
    /// The last of each, which nginx reads after the call that made it.
    answer: Answer,
    line: String,
    pub grpc: Services,
    /// None for a site that does not learn.
    pub link: Option<Link>,
    /// None for a site that does not report.
    pub ledger: Option<Ledger>,
}

impl Site {
    /// Loads `weir_rules FILE|off [NAME=VALUE]...`.
    pub fn open(file: &[u8], words: &[&[u8]]) -> Result<Self, Box<dyn Error>> {
        let Parameters {
            kind,
            mut options,
            name,
            plan: plan_file,
            bans,
            reports,
            rings,
            snapshots,
        } = Parameters::parse(words)?;
        let plan = plan_file.as_deref().map(Plan::read).transpose()?.unwrap_or_default();
        // Each configuration may have its plans in new files, so a name is the better identity.
        let guard = Guard::new(&plan, name.ok_or(plan_file))?;
        (options.exclusions, options.scoring) = (plan.exclusions, plan.attack_score);
        let load = || crate::load(kind, &path(file), &options);
        let loaded = (file != b"off").then(load).transpose()?;

        // A site must be served even if it cannot learn or report.
        let link = || {
            let (loaded, rings, snapshots) = (loaded.as_ref()?, rings?, snapshots?);
            let link = Link::open(loaded.engine.pupil()?, name?, loaded.digest, &rings, &snapshots);
            link.inspect_err(|error| worker::warn(&format!("no learning: {error}"))).ok()
        };
        let ledger = name.zip(reports).and_then(|(name, reports)| {
            let ledger = Ledger::open(name, &reports);
            ledger.inspect_err(|error| worker::warn(&format!("no events: {error}"))).ok()
        });
        let bans = bans.and_then(|file| {
            shared::bans(&file).inspect_err(|error| worker::warn(&format!("no bans: {error}"))).ok()
        });
        Ok(Self {
            link: link(),
            ledger,
            engine: loaded.map(|loaded| loaded.engine),
            guard: guard.with_bans(bans),
            detect: plan.detect,
            block_page: plan.block_page.map_or(BUILT_IN_PAGE.into(), Cow::from),
            idle: Vec::new(),
            answer: Answer::default(),
            line: String::new(),
            grpc: Services::default(),
        })
    }

    /// An inspection for a new request.
    pub fn begin(&mut self) -> Box<Inspection> {
        self.idle.pop().unwrap_or_else(|| Box::new(Inspection::new(self.rules(), self.detect)))
    }

    fn rules(&self) -> Rules {
        let Some(engine) = &self.engine else { return Rules::Off };
        let transaction = || match &self.link {
            Some(link) => link.record(engine.transaction()),
            None => engine.transaction(),
        };
        shield(transaction).map_or(Rules::Broken, Rules::On)
    }

    /// Shows a request's head to the guard, and then to the rules.
    pub fn admit(&self, inspection: &mut Inspection, request: &Request<'_>, path: &[u8]) -> Step {
        let Request { client, method, uri, .. } = *request;
        let visit = Visit { client: client.ip(), method, uri, path };
        let check = shield(|| self.guard.check(&visit).map_err(Objection::of_guard));
        if let Err(objection) = check.unwrap_or_else(|| Err(Objection::panic()))
            && inspection.object(objection) == Step::Block
        {
            return Step::Block;
        }
        inspection.request_headers(request)
    }

    /// Counts a request toward its client's ban. Returns whether that makes an offence.
    pub fn tally(&self, inspection: &Inspection, client: IpAddr, is_blocked: bool) -> bool {
        let cause = inspection.objection().map(|(objection, _)| objection.cause);
        match (is_blocked, cause) {
            (true, Some(Cause::Rules)) => self.guard.tally(Offence::Blocked, client),
            (true, _) | (_, Some(Cause::Ban)) => false,
            (false, _) => self.guard.tally(Offence::Rate, client),
        }
    }

    /// What to send after a [`Step::Block`].
    pub fn answer(&mut self, inspection: &Inspection) -> &Answer {
        self.answer = match inspection.objection() {
            Some((objection, _)) => Answer::new(objection, &self.block_page),
            None => Answer { status: 500, ..Answer::default() },
        };
        &self.answer
    }

    /// Ends an inspection. Returns whether there is anything to [`report`](Self::report).
    pub fn finish(&mut self, inspection: &mut Inspection, status: Option<u16>) -> bool {
        let has_finding = inspection.finish(status);
        if let (Some(ledger), Some((transaction, spent))) =
            (&mut self.ledger, inspection.transaction())
        {
            ledger.inspection(spent, transaction.assessment());
        }
        has_finding
    }

    /// Tells the API and the learner. Returns the line for the error log, empty in a flood.
    pub fn report(
        &mut self,
        inspection: &Inspection,
        request: &Request<'_>,
        status: Option<u16>,
    ) -> &str {
        let (finding, now) = (Finding::of(inspection, request, status), Instant::now());
        if let Some(ledger) = &mut self.ledger {
            ledger.finding(&finding, now);
        }
        if let Some(link) = self.link.as_ref().filter(|_| finding.action != Action::Logged) {
            let calls = &mut Vec::new();
            link.incident(finding.id, || inspection.sample(request, status, calls));
        }
        self.line = if worker::may_log(now) { log_line::compose(&finding) } else { String::new() };
        &self.line
    }

    /// Takes back an inspection, at whatever stage.
    pub fn release(&mut self, mut inspection: Box<Inspection>) {
        if self.idle.len() < MAX_IDLE && inspection.recycle() {
            self.idle.push(inspection);
        }
    }
}
