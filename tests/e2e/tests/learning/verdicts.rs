//! With all that it has learned, Weir answers as nginx does with the stock library.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use weir_conformance::Crs::{Debian, Shared};
use weir_conformance::Level::{Pl1, Pl2};
use weir_conformance::{Policy, Set};
use weir_e2e::{Launch, Origin, Status, Weir, skip, wait_for};
use weir_loader::{EngineKind, Options};
use weir_replay::{Comparer, Comparison, Record, play};

/// The most requests taken from each set, evenly spread. `tests/conformance` takes them all.
const SHARE: usize = 250;

/// A request, and the status that it gets with `--engine modsecurity`.
struct Case {
    record: Record,
    stock: u16,
}

fn share_of(set: Set) -> Vec<Record> {
    let records = set.records().unwrap();
    let step = records.len().div_ceil(SHARE);
    records.into_iter().step_by(step).map(sendable).collect()
}

/// Gives a record true framing, without which nginx would wait for a body that never comes.
fn sendable(mut record: Record) -> Record {
    let (headers, length) = (&mut record.request.headers, record.request.body.len());
    let before = headers.len();
    let framing = ["content-length", "transfer-encoding", "expect"];
    headers.retain(|(name, _)| !framing.contains(&name.to_lowercase().trim()));
    if length > 0 || headers.len() < before {
        headers.push(("Content-Length".to_owned(), length.to_string()));
    }
    Record { response: None, client: ([127, 0, 0, 1], 49152).into(), ..record }
}

fn send(weir: &Weir, record: &Record) -> u16 {
    let mut head = format!("{} {} HTTP/{}\r\n", record.method, record.uri, record.version);
    for (name, value) in &record.request.headers {
        head.extend([name, ": ", value, "\r\n"]);
    }
    let mut connection = weir.connect();
    connection.send([head.as_bytes(), b"\r\n", &record.request.body].concat());
    connection.head().status()
}

fn matchers() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("matchers");
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// Whether the two engines give these statuses in replay too, for the sake of a named deviation.
fn is_deviation(rules: &Path, case: &Case, ours: u16) -> bool {
    let options = Options { cache_dir: Some(matchers()), ..Options::default() };
    let [core, stock] = [EngineKind::Core, EngineKind::Modsecurity].map(|kind| {
        let engine = weir_loader::load(kind, rules, &options).unwrap().engine;
        play(&mut *engine.transaction(), &case.record)
    });
    let rules = rules.to_owned();
    let comparer = Comparer::new(move |undone| weir_loader::interpreter(&rules, undone));
    [core.status, stock.status].map(|status| status.unwrap_or(200)) == [ours, case.stock]
        && matches!(comparer.compare(&case.record, &core, &stock), Ok(Comparison::Explained(_)))
}

/// What the statuses so far have shown to be at work.
#[derive(Debug, Default)]
struct Seen {
    hits: bool,
    new_order: bool,
    early_stops: bool,
}

impl Seen {
    fn note(&mut self, status: &Status) {
        self.hits |= status.count("snapshot_hits") > 0;
        self.new_order |= status.site()["report"]["order"]["changes"].as_u64() > Some(0);
        self.early_stops |= status.count("early_stops") > 0;
    }
}

fn agrees_while_learning(policy: Policy, sets: &[Set]) {
    let (origin, rules) = (Origin::forgetful(), policy.path().unwrap());
    let launch = || {
        let launch = Launch::new(&origin.url).flag("--rules", &rules).learning();
        fs::create_dir(launch.dir().join("state")).unwrap();
        symlink(matchers(), launch.dir().join("state/cache")).unwrap();
        launch
    };
    let stock = launch().flag("--engine", "modsecurity").start();
    let case = |record| Case { stock: send(&stock, &record), record };
    let sets: Vec<Vec<_>> =
        sets.iter().map(|&set| share_of(set).into_iter().map(case).collect()).collect();
    drop(stock);
    let with_status = |status| sets.iter().flatten().filter(move |case| case.stock == status);
    assert!(with_status(200).count() > 20 && with_status(403).count() > 20);

    for blocking in ["complete", "early", "adaptive"] {
        let weir = launch().flag("--blocking", blocking).start();
        let mut deviations: Vec<(Record, u16)> = Vec::new();
        let mut check = |case: &Case| {
            let Case { record, stock } = case;
            let ours = send(&weir, record);
            if ours != *stock && !deviations.contains(&(record.clone(), ours)) {
                let Record { method, uri, .. } = record;
                let is_excused = is_deviation(&rules, case, ours);
                assert!(is_excused, "{policy}, {blocking}: {ours}, not {stock}: {method} {uri}");
                deviations.push((record.clone(), ours));
            }
        };
        let mut seen = Seen::default();
        // A new worker has an empty cache of its own, and so must turn to the snapshot.
        let next_round = |seen: &mut Seen| {
            let last = weir.status().map(|status| status.0["window"].clone());
            let is_new = |status: &Status| Some(&status.0["window"]) != last.as_ref();
            seen.note(&wait_for("a window", || weir.status().filter(is_new)));
            weir.worker().end_with(Signal::QUIT);
        };

        // Each set meets what was learned from the one before, and then what it taught itself.
        next_round(&mut seen);
        for set in sets.iter().flat_map(|set| [set, set]) {
            set.iter().for_each(&mut check);
            next_round(&mut seen);
        }
        // A flood, until all that can act in this mode has been seen to.
        wait_for("the cache, the order and early stops", || {
            let was_in_force = seen.hits && seen.new_order;
            with_status(403).cycle().take(300).for_each(&mut check);
            with_status(200).take(100).for_each(&mut check);
            next_round(&mut seen);
            (was_in_force && (seen.early_stops || blocking == "complete")).then_some(())
        });
        let has_partial_events = weir.log().contains(" status=403 partial [");
        assert_eq!([seen.early_stops, has_partial_events], [blocking != "complete"; 2]);
    }
}

const OWN_SETS: [Set; 2] = [Set::OwnCases, Set::Synthetic(SHARE)];
const ALL_SETS: [Set; 5] =
    [Set::Browsers, Set::CrsCases, Set::AccessLog, Set::Synthetic(SHARE), Set::OwnCases];

fn on_shared_rules(policy: Policy) {
    match weir_conformance::shared() {
        Some(_) => agrees_while_learning(policy, &ALL_SETS),
        None => skip(&format!("{policy} through nginx"), "../shared"),
    }
}

#[test]
fn debian_pl1() {
    agrees_while_learning(Policy(Debian, Pl1), &OWN_SETS);
}

#[test]
fn crs4_pl1() {
    on_shared_rules(Policy(Shared, Pl1));
}

#[test]
fn crs4_pl2() {
    on_shared_rules(Policy(Shared, Pl2));
}
