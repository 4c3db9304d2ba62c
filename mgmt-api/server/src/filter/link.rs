//! Brings nginx's table of bans, and the packet filter, in line with the book and the plan.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use weir_filter::protocol::{Reply, Request, ask};
use weir_filter::{BanTable, Rules, Source};
use weir_store::Ban;

use super::book::Book;
use super::lock;
use super::plan::Plan;
use crate::{Problem, Setup};

type Entries = Vec<(Source, Option<Ban>)>;

pub struct Link {
    nginx: BanTable,
    /// The plan that the book and nginx's table are in line with.
    plan: Option<Arc<Plan>>,
    socket: Option<PathBuf>,
    /// The loader that has had all bans.
    instance: Option<u64>,
    /// The rules that it has had, and why it has refused them, if it has.
    rules: Option<(Arc<Rules>, Option<String>)>,
}

impl Link {
    pub fn open(setup: &Setup) -> Result<Self, Problem> {
        let (nginx, socket) = (BanTable::open(&setup.machine.bans)?, setup.filter.clone());
        Ok(Self { nginx, plan: None, socket, instance: None, rules: None })
    }

    /// Returns the loader's answer, if there is a packet filter.
    pub fn enforce(&mut self, book: &Mutex<Book>, plan: &Arc<Plan>) -> Option<Reply> {
        let now = Timestamp::now();
        let is_new = self.plan.replace(plan.clone()).is_none_or(|last| !Arc::ptr_eq(&last, plan));
        if is_new {
            let mut book = lock(book);
            let sources = book.lasting(now).map(|(source, _)| source);
            for source in Vec::from_iter(sources.filter(|&it| plan.exemption(it).is_some())) {
                book.lift(source, now);
            }
        }
        let changes = lock(book).take_unsent();
        let all =
            || lock(book).lasting(now).map(|(source, ban)| (source, Some(ban.clone()))).collect();
        let in_nginx = |entries: &Entries| spans(entries, now, |_| !plan.rules.detect);
        // The book has no more bans than there is room for.
        _ = match is_new {
            true => self.nginx.replace_all(&in_nginx(&all())),
            false => self.nginx.set_all(&in_nginx(&changes)),
        };

        let (socket, in_filter) =
            (self.socket.clone()?, |it: &Entries| spans(it, now, |ban| !ban.proxied));
        let mut tell = || {
            let known = self.instance.take();
            let mut status = ask(&socket, &Request::Bans(in_filter(&changes)))?;
            if known != Some(status.instance) {
                // The bans come first: a loader keeps its predecessor's until it has rules.
                (status, self.rules) = (ask(&socket, &Request::AllBans(in_filter(&all())))?, None);
            }
            self.instance = Some(status.instance);
            if self.rules.as_ref().is_none_or(|(sent, _)| !Arc::ptr_eq(sent, &plan.rules)) {
                let reply = ask(&socket, &Request::Rules(Rules::clone(&plan.rules)));
                self.rules = Some((plan.rules.clone(), reply.map(|new| status = new).err()));
            }
            Ok(status)
        };
        Some(tell())
    }

    /// Why the filter goes by older rules than the plan's.
    pub fn refusal(&self) -> Option<&String> {
        self.rules.as_ref()?.1.as_ref()
    }

    /// Has refused rules offered again.
    pub fn retry(&mut self) {
        self.rules.take_if(|(_, refusal)| refusal.is_some());
    }

    pub fn sweep(&self) {
        self.nginx.sweep();
    }
}

/// How much longer each source is to be in a table that holds the bans that it `takes`.
fn spans(
    entries: &Entries,
    now: Timestamp,
    takes: impl Fn(&Ban) -> bool,
) -> Vec<(Source, Duration)> {
    let left = |ban: &Ban| now.duration_until(ban.until).try_into().ok().filter(|_| takes(ban));
    entries
        .iter()
        .map(|(source, ban)| (*source, ban.as_ref().and_then(left).unwrap_or_default()))
        .collect()
}
