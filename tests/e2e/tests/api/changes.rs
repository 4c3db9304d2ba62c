//! Changes are transactions.

use std::net::TcpListener;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use rustix::process::Signal;
use serde_json::{Value, json};
use weir_e2e::Protocol::Http1;
use weir_e2e::{Api, Connection, Launch, Origin, Weir, free_address, site, wait_for};

use crate::launch;
use weir_e2e::in_own_network;

/// Two origins that can be told apart: the second answers 202.
fn origins() -> [Origin; 2] {
    [200, 202].map(|status| Origin::new(move |_, out| weir_e2e::respond(out, status, "", "")))
}

fn served_by(origin: &Origin) -> impl FnOnce(&mut Value) {
    move |config| config["sites"]["default"]["origins"] = json!([{ "url": origin.url }])
}

fn status(weir: &Weir) -> u16 {
    weir.curl(Http1, "/", &[]).status()
}

fn revision(api: &Api) -> Value {
    api.get("/status").ok()["revision"].clone()
}

#[test]
fn a_change_is_shown_applied_recorded_and_rolled_back() {
    let [first, second] = origins();
    let weir = launch(&first).start();
    let api = weir.api();
    let new = api.edited(served_by(&second));
    for dry_run in ["/config/diff", "/config/check"] {
        let changes = &api.post(dry_run, &new).ok()["diff"]["changes"];
        assert_eq!(changes[0]["field"], "sites.default.origins[0].url");
    }
    assert_eq!(status(&weir), 200);

    let applied = api.with("If-Match", "\"1\"").put("/config?comment=moved", &new);
    assert_eq!(
        (applied.ok()["changed"].clone(), applied.header("etag")),
        (json!(true), Some("\"2\""))
    );
    assert_eq!(status(&weir), 202);
    let text = api.with("Accept", "application/toml").get("/config").text();
    assert!(text.starts_with("version = 1\n"), "{text}");
    assert_eq!(api.send("PUT", "/config", text).ok()["changed"], false);
    api.with("If-Match", "\"1\"").put("/config", &new).problem(412);

    api.send("POST", "/config/rollback", "").ok();
    assert_eq!(status(&weir), 200);
    let page = api.get("/revisions?limit=2").ok();
    let [newest, moved] = [0, 1].map(|index| &page["revisions"][index]);
    assert_eq!(
        (&newest["comment"], &moved["comment"]),
        (&json!("back to revision 1"), &json!("moved"))
    );
    assert_eq!((&moved["author"], &page["next"]), (&json!("local"), &json!(2)));
    assert!(api.get("/revisions/2").ok()["diff"]["text"].as_str().unwrap().contains(&second.url));
    assert_eq!(api.get("/revisions/1/config").ok(), api.get("/config").ok());
    api.send("POST", "/config/rollback?to=9", "").problem(404);
}

#[test]
fn a_refused_change_names_its_field_and_changes_nothing() {
    let origin = Origin::plain();
    let weir = launch(&origin).start();
    let (api, worker, taken) =
        (weir.api(), weir.worker(), TcpListener::bind("127.0.0.1:0").unwrap());
    let everywhere = format!("0.0.0.0:{}", weir.address.port());
    for (pointer, value, field) in [
        ("/sites/default/policy", json!("absent"), "sites.default.policy"),
        ("/sites/default/keep_alive", json!("many"), "sites.default.keep_alive"),
        (
            "/sites/default/listeners/0/address",
            json!(taken.local_addr().unwrap()),
            "sites.default.listeners[0].address",
        ),
        (
            "/sites/default/listeners/0/address",
            json!(everywhere),
            "sites.default.listeners[0].address",
        ),
        (
            "/sites/default/origins/0/url",
            json!(format!("http://{}", weir.address)),
            "sites.default.origins[0].url",
        ),
        (
            "/policies/default/rule_file",
            json!(weir.dir().join("stderr")),
            "policies.default.rule_file",
        ),
        ("/workers", json!(500), "workers"),
    ] {
        let problem =
            api.change(|config| *config.pointer_mut(pointer).unwrap() = value).problem(422);
        assert_eq!(problem["invalid"]["field"], field, "{problem}");
    }
    fs::write(weir.dir().join("rules.conf"), "SecRule ARGS\n").unwrap();
    assert!(
        api.change(|config| config["workers"] = json!(2)).detail(422).contains("rules.conf:1:")
    );
    assert_eq!((weir.worker(), revision(&api)["number"].clone()), (worker, json!(1)));
    assert_eq!(weir.curl(Http1, "/?q=attack", &[]).status(), 403);
}

#[test]
fn what_is_not_confirmed_is_reverted_even_across_a_restart() {
    let [first, second] = origins();
    let mut weir = launch(&first).start();
    let api = weir.api();
    let (old, new) = (api.get("/config").ok(), api.edited(served_by(&second)));
    api.put("/config?confirm_seconds=3600", &new).ok();
    assert!(api.put("/config", &old).detail(409).contains("awaits confirmation"));
    assert_eq!(api.send("POST", "/config/confirm", "").ok()["changed"], true);
    assert_eq!((status(&weir), revision(&api)["unconfirmed"].clone()), (202, Value::Null));

    api.put("/config?confirm_seconds=2", &old).ok();
    weir.process().signal(Signal::KILL);
    weir = weir.restart();
    let api = weir.api();
    wait_for("the revert", || (revision(&api)["number"] == 4).then_some(()));
    assert_eq!(
        (status(&weir), api.put("/config", &new).ok()["changed"].take()),
        (202, json!(false))
    );
    api.with("If-Match", "\"3\"").send("POST", "/config/confirm", "").problem(412);
}

/// Sends on one connection for as long as that is kept alive, and never sends again what was lost.
fn keep_asking(weir: &Weir, stop: &AtomicBool) -> usize {
    let (mut connection, mut answered) = (weir.connect(), 0);
    while !stop.load(Ordering::Relaxed) {
        let (word, expected) =
            if answered % 4 == 0 { ("attack", [403; 2]) } else { ("fine", [200, 202]) };
        connection
            .send(format!("POST /?q={word} HTTP/1.1\r\nHost: a\r\nContent-Length: 0\r\n\r\n"));
        let response = connection.message();
        assert!(expected.contains(&response.status()), "after {answered}: {response:?}");
        if response.header("connection") == Some("close") {
            connection = weir.connect();
        }
        answered += 1;
        thread::sleep(Duration::from_millis(2));
    }
    answered
}

/// Fails the test if any request gets no answer, or a wrong one, during `work`.
fn under_load(weir: &Weir, work: impl FnOnce() + Send) {
    let stop = AtomicBool::new(false);
    thread::scope(|scope| {
        let clients = [(); 4].map(|()| scope.spawn(|| keep_asking(weir, &stop)));
        let outcome = scope.spawn(work).join();
        stop.store(true, Ordering::Relaxed);
        assert!(clients.into_iter().all(|client| client.join().unwrap() > 0) && outcome.is_ok());
    });
}

#[test]
fn twenty_applies_under_load_lose_no_request() {
    let origins = origins();
    let weir = launch(&origins[0]).workers(2).start();
    under_load(&weir, || {
        for round in 1..=20 {
            weir.api().change(served_by(&origins[round % 2])).ok();
            assert_eq!(status(&weir), [200, 202][round % 2]);
        }
    });
}

/// Waits until nginx serves what is stored, and checks that that is one of the two.
fn assert_whole(weir: &Weir, origins: &[Origin; 2]) -> usize {
    let api = weir.api();
    wait_for("the revision to be served", || {
        (api.try_send("GET", "/status", "")?.ok()["is_served"] == true).then_some(())
    });
    let stored = api.get("/config").ok()["sites"]["default"]["origins"][0]["url"].clone();
    let index = origins.iter().position(|it| stored == it.url).unwrap();
    assert_eq!(status(weir), [200, 202][index]);
    assert_eq!(weir.curl(Http1, "/?q=attack", &[]).status(), 403);
    index
}

/// Applies a change, and calls `kill` after `delay`.
fn interrupt(weir: &Weir, origin: &Origin, delay: Duration, kill: impl FnOnce()) {
    let api = weir.api();
    let new = api.edited(served_by(origin)).to_string();
    thread::scope(|scope| {
        scope.spawn(|| api.try_send("PUT", "/config", new));
        thread::sleep(delay);
        kill();
    });
}

#[test]
fn sigkill_at_any_step_leaves_one_configuration_whole() {
    const STEPS: u32 = 6;
    let origins = origins();
    let mut weir = launch(&origins[0]).start();
    let start = Instant::now();
    weir.api().change(served_by(&origins[1])).ok();
    let (span, mut index) = (start.elapsed(), 1);
    under_load(&weir, || {
        for step in 0..=STEPS {
            let api = weir.service("api");
            interrupt(&weir, &origins[1 - index], span * step / STEPS, || {
                api.end_with(Signal::KILL)
            });
            index = assert_whole(&weir, &origins);
        }
    });
    for step in 0..=STEPS {
        interrupt(&weir, &origins[1 - index], span * step / STEPS, || {
            weir.process().signal(Signal::KILL)
        });
        weir = weir.restart();
        index = assert_whole(&weir, &origins);
    }
}

#[test]
fn traffic_is_protected_while_the_api_is_down() {
    let weir = launch(&Origin::plain()).start();
    revision(&weir.api());
    let api = weir.service("api");
    api.signal(Signal::STOP);
    under_load(&weir, || wait_for("traffic", || (weir.logged("blocked").len() > 20).then_some(())));
    api.end_with(Signal::KILL);
    assert_eq!(weir.api().get("/status").ok()["processes"]["api"]["failures"], 1);
}

#[test]
fn the_same_flags_keep_what_the_api_has_changed() {
    let [first, second] = origins();
    let weir = launch(&first).start();
    weir.api().change(served_by(&second)).ok();
    let weir = weir.restart();
    assert_eq!((status(&weir), revision(&weir.api())["number"].clone()), (202, json!(2)));
    weir.logged("not as the flags say: sites.default.origins[0].url");

    let weir = weir.restart_with(|command| command.args(["--window", "7"]));
    assert_eq!(weir.api().get("/config").ok()["learner"]["window_seconds"], 7);
    assert_eq!(status(&weir), 202);
}

#[test]
fn a_site_that_cannot_start_keeps_no_other_down() {
    let origin = Origin::plain();
    let (mut weir, other) = (launch(&origin).start(), free_address());
    weir.api().change(|config| config["sites"]["other"] = site(other, &origin.url, "default")).ok();
    weir.stop();
    let squatter = TcpListener::bind(other).unwrap();
    let weir = weir.restart();
    assert_eq!(status(&weir), 200);
    let alarms = || weir.api().get("/status").ok()["alarms"].to_string();
    wait_for("an alarm", || alarms().contains("sites.other.listeners[0].address").then_some(()));

    drop(squatter);
    wait_for("the alarm to end", || (!alarms().contains("sites.other")).then_some(()));
    let mut connection = Connection::to(other);
    connection.send("GET /?q=attack HTTP/1.1\r\nHost: a\r\n\r\n");
    assert_eq!(connection.head().status(), 403);
}

#[test]
fn a_full_disk_leaves_one_configuration_whole() {
    in_own_network(|| {
        let origins = origins();
        let launch = Launch::new(&origins[0].url).rules(crate::RULES).flag("--state", "state");
        let state = launch.dir().join("state");
        fs::create_dir(&state).unwrap();
        let mount = Command::new("mount")
            .args(["-t", "tmpfs", "-o", "size=40m,mode=0700", "none"])
            .arg(&state)
            .status();
        assert!(mount.unwrap().success());
        let mut weir = launch.start();
        weir.api().get("/status").ok();

        // With each page that is freed, a change gets one step further.
        let mut filler = fs::File::create(state.join("filler")).unwrap();
        io::copy(&mut io::repeat(0), &mut filler).unwrap_err();
        let new = weir.api().edited(served_by(&origins[1]));
        let refusals = (0..1000).position(|_| {
            let answer = weir.api().put("/config", &new);
            if answer.status != 200 {
                answer.problem(507);
                assert_eq!(assert_whole(&weir, &origins), 0);
                filler.set_len(filler.metadata().unwrap().len() - 4096).unwrap();
            }
            answer.status == 200
        });
        assert!(refusals.unwrap() > 3);
        filler.set_len(0).unwrap();
        weir = weir.restart();
        assert_eq!(assert_whole(&weir, &origins), 1);
        weir.stop();
        assert!(Command::new("umount").arg("--lazy").arg(&state).status().unwrap().success());
    });
}

#[test]
fn an_instance_that_is_no_appliance_keeps_its_settings_and_says_so() {
    let origin = Origin::plain();
    let weir = launch(&origin).start();
    let (api, worker) = (weir.api(), weir.worker());
    let system = json!({ "interfaces": [{ "name": "eno1", "role": "management", "dhcp": true }] });
    let wanted = api.edited(|config| config["system"] = system);
    let token = api.post("/tokens", &json!({ "name": "less", "role": "operator" })).ok();
    let operator = api.with_token(token["secret"].as_str().unwrap());
    assert!(operator.put("/config", &wanted).detail(403).contains("takes the role admin"));

    let outcome = api.put("/config", &wanted).ok();
    assert!(outcome["warnings"][0].as_str().unwrap().contains("no appliance"));
    assert_eq!(outcome["revision"]["unconfirmed"], Value::Null);
    assert_eq!((weir.worker(), status(&weir)), (worker, 200));
    assert!(api.get("/system").detail(409).contains("no appliance"));
}
