//! Faults under load: no verdict is wrong, nothing piles up, and learning resumes by itself.

use std::fs;

use rustix::process::Signal;
use weir_e2e::Protocol::Http1;
use weir_e2e::{Connection, LOAD_RULES, Launch, Load, Origin, Process, Weir, wait_for};

use crate::launch;

/// What the processes that outlive a fault hold.
#[derive(Debug)]
struct Footprint {
    memory: u64,
    open_files: usize,
    shared_mappings: usize,
    snapshot_files: usize,
}

impl Footprint {
    /// Waits until learning works.
    fn of(weir: &Weir) -> Self {
        let folder = weir.await_hits().folder();
        let (lasting, worker) = ([weir.process(), weir.master()], weir.worker());
        let all = || lasting.into_iter().chain([worker]);
        Self {
            memory: all().map(Process::private_memory).sum(),
            // A worker's come and go with its clients.
            open_files: lasting.map(Process::open_files).iter().sum(),
            shared_mappings: all().map(|process| process.mappings("weir-").len()).sum(),
            snapshot_files: fs::read_dir(folder).unwrap().count(),
        }
    }

    fn assert_no_growth(&self, weir: &Weir) {
        let now = Self::of(weir);
        // The slack is for the allocator, a status being written, and a buffer not yet mapped.
        let is_steady = now.memory <= self.memory + (1 << 20)
            && now.open_files <= self.open_files + 1
            && now.shared_mappings <= self.shared_mappings + 1
            && now.snapshot_files == self.snapshot_files;
        assert!(is_steady, "from {self:?} to {now:?}");
    }
}

fn reload(weir: &Weir) {
    let old = weir.worker();
    weir.process().signal(Signal::HUP);
    wait_for("the old worker to end", || (!old.is_alive()).then_some(()));
}

#[test]
fn the_learner_is_killed() {
    let weir = launch().start();
    let (load, worker) = (Load::on(&weir), weir.worker());
    let before = Footprint::of(&weir);
    for _ in 0..3 {
        weir.learner().end_with(Signal::KILL);
        assert_eq!(weir.await_hits().0["process"], weir.learner().id());
    }
    before.assert_no_growth(&weir);
    assert_eq!((load.finish(), weir.worker()), (0, worker));
    assert_eq!(weir.logged("the learner ended (signal: 9").len(), 3);
}

#[test]
fn the_learner_hangs_until_the_ring_overflows() {
    let weir = launch().start();
    let load = Load::on(&weir);
    weir.await_hits();
    let (learner, mut patience) = (weir.learner(), 100);
    wait_for("dropped samples", || {
        let blocked = || weir.log().lines().count();
        let before = blocked();
        learner.signal(Signal::STOP);
        wait_for("traffic to go on", || (blocked() > before + patience).then_some(()));
        learner.signal(Signal::CONT);
        patience *= 2;
        (weir.await_hits().0["dropped_samples"] != 0).then_some(())
    });
    assert_eq!(load.finish(), 0);
}

fn status_on(connection: &mut Connection, uri: &str) -> u16 {
    connection.send(format!("GET {uri} HTTP/1.1\r\nHost: a\r\n\r\n"));
    connection.message().status()
}

#[test]
fn a_worker_is_killed() {
    let mut weir = launch().workers(2).start();
    let load = Load::on(&weir);
    weir.await_hits();
    // More rounds than there are spare rings.
    const ROUNDS: usize = 4;
    for round in 0..ROUNDS {
        let doomed = *weir.master().children().iter().min().unwrap();
        let mut connections: Vec<(Connection, bool)> = Vec::new();
        wait_for("connections to both workers", || {
            let mut connection = weir.connect();
            let path = format!("/{round}/{}/", connections.len());
            assert_eq!(status_on(&mut connection, &format!("{path}?q=attack")), 403);
            let is_doomed = weir.logged(&path)[0].contains(&format!(" {}#", doomed.id()));
            connections.push((connection, is_doomed));
            connections.iter().any(|it| it.1 != is_doomed).then_some(())
        });
        weir.kill_worker(doomed);
        for (mut connection, is_doomed) in connections {
            assert_eq!(status_on(&mut connection, "/"), if is_doomed { 0 } else { 200 });
        }
        weir.await_hits();
    }
    assert!(load.finish() <= ROUNDS * Load::CLIENTS);
}

#[test]
fn the_snapshot_is_deleted() {
    let weir = launch().start();
    let load = Load::on(&weir);
    let before = Footprint::of(&weir);
    for _ in 0..2 {
        weir.delete_snapshot();
        let folder = weir.await_hits().folder();
        wait_for("the folder to go", || fs::remove_dir_all(&folder).ok());
        weir.await_hits();
    }
    before.assert_no_growth(&weir);
    assert_eq!(load.finish(), 0);
}

#[test]
fn a_hundred_reloads() {
    let weir = launch().start();
    let load = Load::on(&weir);
    // Each round changes the matcher, and with it the meaning of every cached bit.
    let extra = r#"SecRule ARGS "@rx never[0-9]" "id:9,phase:2,t:lowercase,deny,status:410""#;
    let rules = [format!("{extra}\n{LOAD_RULES}"), LOAD_RULES.to_owned()];
    let reloads = |count| {
        for (round, rules) in rules.iter().cycle().take(count).enumerate() {
            fs::write(weir.dir().join("fresh.conf"), rules).unwrap();
            fs::rename(weir.dir().join("fresh.conf"), weir.dir().join("rules.conf")).unwrap();
            reload(&weir);
            if round % 25 == 0 {
                weir.await_hits();
            }
        }
    };
    reloads(6);
    let before = Footprint::of(&weir);
    reloads(100);
    before.assert_no_growth(&weir);
    assert_eq!(load.finish(), 0);
    assert!(!weir.log().contains("the learner"));
}

#[test]
fn the_learner_waits_for_rules_that_are_the_workers() {
    let weir = launch().start();
    let load = Load::on(&weir);
    weir.await_hits();
    let edit = |rules: &str| fs::write(weir.dir().join("rules.conf"), rules).unwrap();

    edit("SecRule ARGS\n");
    weir.learner().end_with(Signal::KILL);
    weir.logged("the learner cannot load the rules");

    edit(&LOAD_RULES.replace("{12}", "{9}"));
    let status = weir.next_window("a learner with other rules", |_| true);
    assert_eq!(status.site()["has_workers_matcher"], false);
    assert_eq!(weir.next_window("the same learner", |_| true).0["process"], status.0["process"]);
    assert_eq!(weir.curl(Http1, "/?q=123456789", &[]).status(), 200);

    reload(&weir);
    assert_eq!(weir.await_hits().site()["has_workers_matcher"], true);
    assert_eq!(weir.curl(Http1, "/?q=123456789", &[]).status(), 406);
    assert_eq!(load.finish(), 0);
}

#[test]
fn learning_follows_a_reload_to_another_engine() {
    // Only libmodsecurity has this operator, so the site starts on the assisted engine.
    let foreign = r#"SecRule FILES_TMPNAMES "@inspectFile /bin/true" "id:9,phase:2,pass""#;
    let origin = Origin::forgetful();
    let weir =
        Launch::new(&origin.url).rules(&format!("{LOAD_RULES}{foreign}\n")).learning().start();
    let load = Load::on(&weir);
    weir.logged("assisted");
    let first = weir.await_hits().0["process"].clone();

    fs::write(weir.dir().join("rules.conf"), LOAD_RULES).unwrap();
    reload(&weir);
    weir.next_window("another learner", |status| status.0["process"] != first);
    weir.await_hits();
    assert_eq!(load.finish(), 0);
}
