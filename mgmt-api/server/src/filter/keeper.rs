//! Turns offences into bans, and keeps the bans and the filter's rules in force.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use weir_filter::{Counters, Source};
use weir_store::events::Packets;
use weir_store::{Ban, BanCause};

use super::book::{Book, Full};
use super::plan::Plan;
use super::{Charge, Filter, lock};
use crate::{App, Problem, Shared};

const PLANNING_PAUSE: Duration = Duration::from_millis(250);
const TICK: Duration = Duration::from_secs(1);
/// The ticks from one sweep of nginx's table to the next, and from one offer of refused rules.
const TICKS_PER_CHORE: u64 = 10;
/// A loader that starts beside the API gets so long before its silence is an alarm.
const GRACE: Duration = Duration::from_secs(3);

/// Plans are made on a thread of their own, so that no ban waits for a name server.
pub fn start(app: &Shared) {
    app.spawn("filter:planner", |app| {
        loop {
            let failure = app.filter.fresh_plan(&app).err();
            let message =
                |it| format!("the filter and the bans go by an older configuration: {it}");
            app.alarms.set("filter:planner", failure.map(message));
            thread::sleep(PLANNING_PAUSE);
        }
    });
    let inbox = lock(&app.filter.inbox).take().expect("it is started once");
    app.spawn("filter:keeper", move |app| keep(&app, &inbox));
}

fn keep(app: &App, inbox: &Receiver<Charge>) {
    let (filter, start) = (&app.filter, Instant::now());
    let (mut ticks, mut due, mut counted) = (0, start, None);
    loop {
        let Some(plan) = lock(&filter.plan).clone() else {
            thread::sleep(PLANNING_PAUSE / 10);
            continue;
        };
        let first =
            inbox.recv_timeout(due.saturating_duration_since(Instant::now()).min(PLANNING_PAUSE));
        let charges: Vec<_> =
            first.into_iter().chain(inbox.try_iter().take(super::BACKLOG)).collect();
        let newest = lock(&filter.plan).clone().unwrap_or_else(|| plan.clone());
        let (is_due, now) = (due <= Instant::now(), Timestamp::now());
        if charges.is_empty() && !is_due && Arc::ptr_eq(&plan, &newest) {
            continue;
        }
        charges.into_iter().for_each(|charge| judge(&mut lock(&filter.book), &newest, charge, now));
        let failure =
            filter.enforce(app).err().map(|it| format!("bans would not outlast a restart: {it}"));
        app.alarms.set("bans:store", failure);
        if is_due {
            (ticks, due) = (ticks + 1, Instant::now() + TICK);
            lock(&filter.book).prune(now);
            if ticks % TICKS_PER_CHORE == 0 {
                let mut link = lock(&filter.link);
                link.sweep();
                link.retry();
            }
            record_packets(app, &mut counted, now);
            tell(app, &newest, start.elapsed() > GRACE);
        }
    }
}

fn judge(book: &mut Book, plan: &Plan, Charge { offence, site, banning }: Charge, now: Timestamp) {
    let (cause, tolerance, what) = match offence.was_blocked {
        true => (BanCause::Blocked, banning.blocked, "blocked requests"),
        false => (BanCause::Rate, banning.rate, "requests"),
    };
    let source = Source::of(offence.client).filter(|&it| plan.exemption(it).is_none());
    let (Some(source), Some(tolerance)) = (source, tolerance) else { return };
    let ban = match book.last(source) {
        // Its requests were under way. Or the clock has been set back, and the tables need it again.
        Some(last) if last.until > now => {
            Ban { proxied: last.proxied && offence.is_proxied, ..last.clone() }
        }
        last => {
            let earlier = last.map_or(0, |it| it.count);
            Ban {
                since: now,
                until: now + SignedDuration::from_secs(banning.seconds_after(earlier).into()),
                count: earlier.saturating_add(1),
                cause,
                proxied: offence.is_proxied,
                site: Some(site),
                author: None,
                comment: format!(
                    "more than {} {what} in {} s",
                    tolerance.requests, tolerance.seconds
                ),
            }
        }
    };
    // The book remembers that it is full, and that becomes an alarm.
    _ = book.enter(vec![(source, ban)], now);
}

impl Filter {
    /// Puts the book's changes in force, and only then stores them: a full disk must not hold up a
    /// ban. An error is the store's.
    pub(super) fn enforce(&self, app: &App) -> Result<(), Problem> {
        let mut link = lock(&self.link);
        let plan = lock(&self.plan).clone();
        let reply = plan.and_then(|plan| link.enforce(&self.book, &plan));
        *lock(&self.reply) = reply;
        let changes = lock(&self.book).take_unstored();
        if !changes.is_empty() {
            app.store
                .change_bans(&changes)
                .inspect_err(|_| lock(&self.book).put_back(changes.clone()))?;
        }
        Ok(())
    }
}

/// `counted` is the last reading. What came before the first may have been recorded already.
fn record_packets(app: &App, counted: &mut Option<Counters>, now: Timestamp) {
    let Some(Ok(status)) = lock(&app.filter.reply).clone() else { return };
    let Some(before) = counted.replace(status.packets) else { return };
    let more = Packets::from(status.packets.zip(before, u64::saturating_sub));
    if more != Packets::default() {
        app.events.add_packets(now, &more);
    }
}

fn tell(app: &App, plan: &Plan, is_settled: bool) {
    let (filter, mut ports) = (&app.filter, BTreeMap::new());
    let refusal =
        lock(&filter.link).refusal().map(|it| format!("the filter goes by older rules: {it}"));
    let reply = lock(&filter.reply).clone();
    let absence = match &reply {
        None if app.deployer.current().config.filter.drops_more_than_bans() => Some(
            "no interface is filtered, so the lists and limits of `filter` have no effect: \
             start Weir with --outside or --filter-socket"
                .to_owned(),
        ),
        Some(Err(cause)) if is_settled => Some(format!(
            "{cause}; bans are made and lifted in nginx alone, and a filter that is in force keeps what it has"
        )),
        _ => None,
    };
    let status = reply.and_then(Result::ok);
    for (name, state) in status.iter().flat_map(|it| &it.ports).filter(|_| is_settled) {
        ports.extend(
            state.as_ref().err().map(|it| (name.clone(), format!("it is not filtered: {it}"))),
        );
    }
    let lacks_cookies = status.is_some_and(|it| !it.has_syn_cookies);
    let cookies =
        "a flood of SYNs from many sources can keep clients out: set net.ipv4.tcp_syncookies = 1";
    let full = format!("{Full}: no one else is banned until some end or are lifted");

    app.alarms.set("filter", absence);
    app.alarms.replace("interface", ports);
    app.alarms
        .set("filter:rules", refusal.or(plan.faults.first().map(|it| format!("left out: {it}"))));
    app.alarms.set("filter:syn-cookies", lacks_cookies.then_some(cookies));
    app.alarms.set("bans:full", lock(&filter.book).is_full().then_some(full));
}
