//! What a worker has counted for a site, and has yet to report.

use std::io;
use std::mem;
use std::path::Path;
use std::time::{Duration, Instant};

use weir_engine::scoring::Assessment;
use weir_exchange::report::{Action, INSPECTION_BOUNDS, Offence, OriginTraffic, Report, Traffic};
use weir_exchange::{Rings, SiteId};

use crate::allowance::Allowance;
use crate::finding::Finding;
use crate::reports::Reports;
use crate::shared;
use crate::worker::{self, EVENTS_PER_SECOND};

/// Where `proxy_pass` has variables, clients may choose the origin.
const MAX_ORIGINS: usize = 256;

pub struct Ledger {
    pub rings: Rings,
    site: SiteId,
    traffic: Traffic,
    /// Half of the worker's, so that a flood on one site leaves events to the others.
    events: Allowance,
}

impl Ledger {
    pub fn open(site: SiteId, rings: &Path) -> io::Result<Self> {
        let events = Allowance::new(EVENTS_PER_SECOND / 2);
        Ok(Self { rings: shared::rings(rings)?, site, traffic: Traffic::default(), events })
    }

    /// Counts a finished request. The status of one that got none is 0.
    pub fn request(&mut self, status: u16) {
        let classes = &mut self.traffic.requests;
        // An origin can send any three digits.
        classes[usize::from(status / 100).min(classes.len() - 1)] += 1;
    }

    pub fn inspection(&mut self, spent: Duration, assessment: Option<Assessment>) {
        assessment.inspect(|it| self.traffic.scores.count(it));
        let micros = spent.as_micros() as u64;
        let bucket = INSPECTION_BOUNDS.partition_point(|&bound| u64::from(bound) < micros);
        self.traffic.inspection[bucket] += 1;
        self.traffic.inspection_micros += micros;
    }

    pub fn attempt(&mut self, origin: &[u8], failed: bool) {
        let (origins, failures) = (&mut self.traffic.origins, u64::from(failed));
        if let Some(known) = origins.iter_mut().find(|it| it.address.as_bytes() == origin) {
            known.requests += 1;
            known.failures += failures;
        // When all origins are down, nginx tries none, and gives the name of their group.
        } else if origin.contains(&b':') && origins.len() < MAX_ORIGINS {
            let address = String::from_utf8_lossy(origin).into_owned();
            origins.push(OriginTraffic { address, requests: 1, failures });
        }
    }

    /// Counts it, and sends its event if there is room.
    pub fn finding(&mut self, finding: &Finding<'_>, now: Instant) {
        *match finding.action {
            Action::Blocked => &mut self.traffic.blocked,
            Action::Detected => &mut self.traffic.detected,
            Action::Logged => &mut self.traffic.logged,
        } += 1;
        let is_sent = self.events.take(now)
            && worker::may_send_event(now)
            && Reports::lock().send(&Report::Event(finding.event(self.site)));
        self.traffic.dropped_events += u64::from(!is_sent);
    }

    /// If there is no room, the client's next offence is sent instead.
    pub fn offence(&self, offence: Offence) {
        Reports::lock().send(&Report::Offence(self.site, offence));
    }

    /// Sends the counters. If there is no room, they go on growing until there is.
    pub fn report(&mut self) {
        if self.traffic == Traffic::default() {
            return;
        }
        let report = Report::Traffic(self.site, mem::take(&mut self.traffic));
        if !Reports::lock().send(&report)
            && let Report::Traffic(_, traffic) = report
        {
            self.traffic = traffic;
        }
    }
}
