//! The section that searches a million stored events, through the API.

use std::net::Ipv4Addr;
use std::path::Path;
use std::time::Instant;

use jiff::Timestamp;
use weir_e2e::Api;
use weir_events::{Action, Event, EventId};
use weir_store::events::EventStore;

use crate::race::spread;
use crate::{Setup, nginx, proxy};

const STORED: u64 = 1_000_000;
const BATCH: u64 = 1000;
/// They span a week.
const MILLISECONDS_APART: u64 = 600;

pub fn run(setup: &Setup) -> anyhow::Result<()> {
    let (origin, now) = (nginx::origin()?, Timestamp::now().as_millisecond() as u64);
    let (first, mut bytes) = (now - STORED * MILLISECONDS_APART, 0);
    let server = proxy::weir(origin.address, 1, |state, _| {
        bytes = fill(state, first)?;
        Ok(())
    })?;
    let api = Api::of(&proxy::state(&server));
    let day_one = Timestamp::from_millisecond(first as i64 + 86_400_000)?;
    let oldest = event(first, 0);

    println!("\nEvents: {STORED} stored, in {} MB; ms for a request to the API", bytes >> 20);
    println!("  {:<44}{:>8}{:>10}{:>10}", "", "events", "median", "slowest");
    for (name, route) in [
        ("no filter", "/events".to_owned()),
        ("a site and an action", "/events?site=site7&action=detected".to_owned()),
        ("a rule, on the first day", format!("/events?rule=942107&until={day_one}")),
        ("a client that came once", format!("/events?client={}", oldest.client)),
        ("the start of a path, and a target", "/events?path=/shop/12*&target=ARGS:f3".to_owned()),
        (
            "common values that never meet",
            "/events?action=detected&status=403&path=/shop/*".to_owned(),
        ),
        ("the oldest, by its id", format!("/events?id={}", oldest.id)),
        ("totals over a day", "/events/totals".to_owned()),
        ("the commonest clients of all", "/events/top/client".to_owned()),
    ] {
        let mut found = None;
        let time = |_| {
            let start = Instant::now();
            found = api.get(&route).ok()["events"].as_array().map(Vec::len);
            start.elapsed().as_secs_f64() * 1e3
        };
        let [_, median, slowest] = spread(&Vec::from_iter((0..setup.rounds).map(time)));
        let found = found.map(|count| count.to_string()).unwrap_or_default();
        println!("  {name:<44}{found:>8}{median:>10.1}{slowest:>10.1}");
    }
    Ok(())
}

/// Returns the size of the store.
fn fill(state: &Path, first: u64) -> anyhow::Result<u64> {
    std::fs::create_dir(state)?;
    let store = EventStore::open(state)?;
    for start in (0..STORED).step_by(BATCH as usize) {
        store.append(&Vec::from_iter((start..start + BATCH).map(|number| event(first, number))))?;
    }
    Ok(store.bytes()?)
}

/// Nearly each has a client of its own, and there are 100,000 paths.
fn event(first: u64, number: u64) -> Event {
    let mut random = fastrand::Rng::with_seed(number);
    let mut event =
        Event::example(EventId::new(first + number * MILLISECONDS_APART, random.u64(..)));
    event.site = format!("site{}", random.u8(..20));
    event.client = Ipv4Addr::from_bits(random.u32(..)).into();
    event.path = format!("/shop/{}", random.u32(..100_000));
    event.uri = format!("{}?q={}", event.path, random.u64(..));
    event.matches[0].rule = Some(942_100 + random.u32(..100));
    event.matches[0].hits[0].target = format!("ARGS:f{}", random.u8(..50));
    if random.u8(..4) == 0 {
        (event.action, event.status) = (Action::Detected, Some(200));
    }
    event
}
