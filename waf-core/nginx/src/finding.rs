//! What became of a request that was blocked or matched a rule, and its event.

use std::time::Duration;

use weir_engine::scoring::Assessment;
use weir_engine::{LogEntry, Request};
use weir_exchange::SiteId;
use weir_exchange::report::{Action, Cause, Entry, Event, EventId};

use crate::inspection::Inspection;
use crate::objection::new_event_id;

pub struct Finding<'a> {
    pub id: EventId,
    pub request: &'a Request<'a>,
    pub action: Action,
    pub cause: Cause,
    /// What the client got, if anything.
    pub status: Option<u16>,
    pub partial: bool,
    pub spent: Duration,
    /// A reason to stop that `log` does not hold.
    pub reason: Option<&'a str>,
    pub log: &'a [LogEntry],
    pub assessment: Option<Assessment>,
}

impl<'a> Finding<'a> {
    pub fn of(inspection: &'a Inspection, request: &'a Request<'a>, status: Option<u16>) -> Self {
        let (id, action, cause, reason) = match inspection.objection() {
            Some((it, action)) => (it.event, action, it.cause, it.reason.as_deref()),
            None => (new_event_id(), Action::Logged, Cause::Rules, None),
        };
        let seen = inspection.transaction().map(|(it, spent)| (it.log(), it.is_partial(), spent));
        let (log, partial, spent) = seen.unwrap_or_default();
        let assessment = inspection.transaction().and_then(|(it, _)| it.assessment());
        Self { id, request, action, cause, status, partial, spent, reason, log, assessment }
    }

    pub fn event(&self, site: SiteId) -> Event<'a> {
        let Self { action, cause, status, assessment, .. } = *self;
        let micros = self.spent.as_micros().try_into().unwrap_or(u32::MAX);
        let mut event = Event {
            action,
            cause,
            status,
            micros,
            assessment,
            ..Event::new(self.id, site, self.request, self.log)
        };
        event.partial |= self.partial;
        if let Some(reason) = self.reason {
            let message = reason.as_bytes().into();
            event
                .entries
                .insert(0, Entry { rule: None, message, severity: None, hits: Vec::new() });
        }
        event
    }
}
