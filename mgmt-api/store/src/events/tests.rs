use std::fs;

use jiff::Timestamp;
use serde_json::json;
use tempfile::{TempDir, tempdir};
use weir_events::{Action, Event, EventId, Facet, Filter};
use weir_exchange::report::{OriginTraffic, Traffic};

use super::*;

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// One a second.
fn event(number: u64) -> Event {
    let mut event = Event::example(EventId::new(number * 1000, number));
    event.headers.clear();
    event.matches.truncate(1);
    event.matches[0].rule = Some(100 + (number % 3) as u32);
    Event {
        site: format!("site{}", number % 2),
        action: [Action::Blocked, Action::Detected][usize::from(number.is_multiple_of(5))],
        client: [10, 0, (number % 7) as u8, (number % 251) as u8].into(),
        path: format!("/{}/{number}", number % 11),
        ..event
    }
}

fn filled(events: &[Event]) -> (TempDir, EventStore) {
    let state = tempdir().unwrap();
    let store = EventStore::open(state.path()).unwrap();
    events.chunks(1500).for_each(|batch| store.append(batch).unwrap());
    (state, store)
}

fn filter(value: serde_json::Value) -> Filter {
    serde_json::from_value(value).unwrap()
}

fn all_pages(store: &EventStore, filter: &Filter) -> Vec<Event> {
    let (mut events, mut before) = (Vec::new(), None);
    loop {
        let page = store.search(filter, before, 40).unwrap();
        assert!(before.is_none() || !page.events.is_empty());
        events.extend(page.events);
        before = page.next;
        if before.is_none() {
            return events;
        }
    }
}

#[test]
fn the_index_finds_what_the_filter_accepts_through_restarts_and_retention() {
    let mut events: Vec<_> = (0..SEGMENT as u64 + 300).map(event).collect();
    let (state, store) = filled(&events);
    let check = |store: &EventStore, events: &[Event]| {
        for filter in [
            json!({"site": "site1", "rule": 101, "client": "10.0.3.0/24"}),
            json!({"path": "/10/*", "action": "detected"}),
            json!({"since": time(4050), "until": time(4150)}),
            json!({"id": event(4096).id.to_string()}),
        ]
        .map(filter)
        {
            let wanted = events.iter().rev().filter(|it| filter.accepts(it));
            let wanted: Vec<_> = wanted.cloned().collect();
            assert!(!wanted.is_empty() && all_pages(store, &filter) == wanted, "{filter:?}");
        }
        let sites = store.top(&Filter::default(), Facet::Site, 9).unwrap();
        assert_eq!(sites.iter().map(|it| it.events).sum::<u64>(), events.len() as u64);
    };
    check(&store, &events);

    drop(store);
    let store = EventStore::open(state.path()).unwrap();
    events.push(event(4100));
    store.append(events.last()).unwrap();
    while store.expire(time(4000), time(5000)).unwrap() {}
    check(&store, &events[4000..]);
    assert_eq!(store.event(events[3999].id).unwrap(), None);

    while store.expire(time(9000), time(9000)).unwrap() {}
    store.append([&event(9001)]).unwrap();
    assert_eq!(
        all_pages(&EventStore::open(state.path()).unwrap(), &Filter::default()),
        [event(9001)]
    );
}

#[test]
fn the_oldest_go_until_the_files_are_small_enough() {
    let (state, store) = filled(&(0..1500).map(event).collect::<Vec<_>>());
    let on_disk = || {
        let files = fs::read_dir(state.path()).unwrap();
        files.map(|it| it.unwrap().metadata().unwrap().len()).sum::<u64>()
    };
    assert!(on_disk() > 700_000);
    while store.shrink(400_000).unwrap() {}
    assert!((250_000..450_000).contains(&on_disk()), "{}", on_disk());
    assert!(store.event(event(1499).id).unwrap().is_some());
    assert!(store.event(event(0).id).unwrap().is_none());

    while store.shrink(0).unwrap() {}
    assert_eq!(all_pages(&store, &Filter::default()).len(), 100);
}

#[test]
fn totals_and_top_lists() {
    let (_state, store) = filled(&(0..25).map(event).collect::<Vec<_>>());
    let even = filter(json!({"site": "site0"}));
    let totals = store.totals(&even, Period::new(time(12), time(35), Some(10), 1)).unwrap();
    let totals: Vec<_> = totals.iter().map(|it| (it.time, it.blocked, it.detected)).collect();
    assert_eq!(totals, [(time(10), 4, 1), (time(20), 2, 1), (time(30), 0, 0)]);

    let rules = store.top(&even, Facet::FindingRule, 1).unwrap();
    let label = Some(event(0).matches.remove(0).message);
    assert_eq!(rules, [TopEntry { value: "100".to_owned(), label, events: 5, blocked: 4 }]);
    assert_eq!(store.top(&even, Facet::Client, 1).unwrap()[0].value, "10.0.3.24");

    let all_time = Period::new(Timestamp::MIN, Timestamp::MAX, Some(0), 1);
    assert!(store.totals(&even, all_time).unwrap().len() <= 2001);
}

#[test]
fn a_rule_that_hits_clean_clients_ranks_above_a_busy_attack() {
    let mut events = Vec::new();
    let mut add = |client: u8, rule, path: &str| {
        let mut event = event(events.len() as u64);
        event.matches[0].rule = Some(rule);
        let (site, client) = ("shop".to_owned(), [10, 0, 0, client].into());
        events.push(Event { site, client, path: path.to_owned(), ..event });
    };
    [1, 1, 2, 11].into_iter().for_each(|client| add(client, 1, "/profile"));
    add(2, 1, "/other");
    (10..20).for_each(|client| (2..5).for_each(|rule| add(client, rule, "/admin")));
    let (_state, store) = filled(&events);

    let first = store.suspects(&Filter::default(), 9).unwrap().groups.remove(0);
    assert_eq!((first.rule, &*first.path, &*first.target), (1, "/profile", "ARGS:q"));
    assert_eq!((first.events, first.clients, first.clean_clients), (4, 3, 2));
    assert_eq!(first.example, events[2].id.to_string());
    // A filter does not make an attacker look clean.
    let groups = store.suspects(&filter(json!({"rule": 3})), 9).unwrap().groups;
    assert_eq!(
        groups.iter().map(|it| (it.clients, it.clean_clients)).collect::<Vec<_>>(),
        [(10, 0)]
    );
}

#[test]
fn traffic_adds_up_and_outlives_its_short_steps() {
    let (_state, store) = filled(&[]);
    let mut traffic = Traffic { requests: [0, 0, 9, 0, 1, 0], blocked: 1, ..Traffic::default() };
    (traffic.inspection[1], traffic.inspection_micros) = (10, 200);
    traffic.origins.push(OriginTraffic { address: String::new(), requests: 9, failures: 2 });
    for (second, site) in [(3600, "a"), (3601, "a"), (3625, "a"), (3625, "b")] {
        store.add_traffic(time(second), &[(site.to_owned(), traffic.clone())]).unwrap();
    }
    let period = |now| {
        Period::new(time(3600), time(3630), None, Period::traffic_unit(time(3600), time(now)))
    };
    let (whole, points) = store.traffic(Some("a"), period(3630)).unwrap();
    assert_eq!(points.iter().map(|it| it.requests).collect::<Vec<_>>(), [20, 0, 10]);
    assert_eq!((whole.blocked, whole.origin_failures), (3, 6));
    assert_eq!((whole.mean_micros, whole.median_micros), (Some(20.0), Some(17.5)));

    store.expire(time(0), time(999_999)).unwrap();
    assert_eq!(store.traffic(None, period(3630)).unwrap().0.requests, 0);
    assert_eq!(store.traffic(None, period(999_999)).unwrap().0.requests, 40);
}
