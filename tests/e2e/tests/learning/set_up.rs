//! The learner's process, its status, and where cached values can and cannot be found.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Signal, geteuid};
use weir_e2e::Protocol::Http1;
use weir_e2e::{LOAD_RULES, Launch, Load, Origin, wait_for};

use crate::launch;

const NOBODY: u32 = 65534;

#[test]
fn the_status_tells_what_was_learned_and_where_it_is() {
    let weir = launch().start();
    let load = Load::on(&weir);
    let status = weir.await_hits();
    assert_eq!(load.finish(), 0);

    let (site, snapshot) = (status.site(), &status.site()["snapshot"]);
    assert_eq!(status.0["process"], weir.learner().id());
    assert_eq!(status.0["window_seconds"], 1);
    assert_eq!(status.0["malformed_samples"], 0);
    assert_eq!(site["has_workers_matcher"], true);
    assert!(site["table_bytes"].as_u64().unwrap() > 0);
    assert!(site["snapshot_hit_rate"].as_f64().unwrap() > 0.0);
    assert!(site["report"]["order"]["sampled_requests"].as_u64().unwrap() > 0);
    assert_eq!(snapshot["huge_pages"] == false, snapshot["why_no_huge_pages"].is_string());
    assert_eq!(snapshot["locked"] == false, snapshot["why_not_locked"].is_string());
    if snapshot["locked"] == true && snapshot["huge_pages"] == false {
        let locked: u64 = weir.learner().status("VmLck").unwrap().parse().unwrap();
        assert!(locked * 1024 >= snapshot["bytes"].as_u64().unwrap());
    }
}

#[test]
fn cached_values_stay_in_private_memory() {
    let weir = launch().start();
    let load = Load::on(&weir);
    let folder = weir.await_hits().folder();
    assert_eq!(load.finish(), 0);

    let holds_values = |folder| {
        let mut grep = Command::new("grep");
        grep.args(["--dereference-recursive", "--quiet", "--no-messages", "session-[0-9]"]);
        grep.arg(folder).status().unwrap().success()
    };
    assert!(holds_values(folder.clone()));
    assert!(!holds_values(weir.dir().join("state")));
    let files = fs::read_dir(&folder).unwrap().flatten().map(|entry| entry.path());
    for metadata in files.chain([folder]).flat_map(fs::metadata) {
        assert_eq!(metadata.mode() & 0o077, 0);
    }

    let (worker, learner) = (weir.worker(), weir.learner());
    for mappings in [worker.snapshot_buffers(), worker.mappings("weir-rings")] {
        assert!(!mappings.is_empty());
        assert!(mappings.iter().all(|it| it.field("VmFlags").contains("dd")), "{mappings:?}");
    }
    assert_eq!(learner.status("Uid"), worker.status("Uid"));
    let capabilities = u64::from_str_radix(&learner.status("CapPrm").unwrap(), 16).unwrap();
    assert_eq!(capabilities & !(1 << 14), 0, "more than CAP_IPC_LOCK");
    // The kernel gives root the files of a process that cannot be dumped.
    assert_eq!(fs::metadata(format!("/proc/{}/mem", learner.id())).unwrap().uid(), 0);
}

#[test]
fn it_learns_without_root() {
    let origin = Origin::forgetful();
    let mut launch = Launch::with_module(Some("libweir_nginx.so"), &origin.url).rules(LOAD_RULES);
    if geteuid().is_root() {
        chown(launch.dir(), Some(NOBODY), Some(NOBODY)).unwrap();
        launch = launch.with(|it| it.uid(NOBODY).gid(NOBODY));
    }
    let weir = launch.learning().start();
    let load = Load::on(&weir);
    weir.await_hits();
    assert_eq!(load.finish(), 0);
}

#[test]
fn nothing_is_left_of_an_instance_that_stops_or_is_killed() {
    let [mut stopped, mut killed, living] = [(); 3].map(|()| launch().start());
    let [stopped_folder, killed_folder, living_folder] =
        [&stopped, &killed, &living].map(|it| wait_for("a status", || it.status()).folder());
    let learners = [stopped.learner(), killed.learner()];

    stopped.process().signal(Signal::TERM);
    assert!(stopped.wait().success());
    assert!(!stopped_folder.exists() && !learners[0].is_alive());

    killed.process().signal(Signal::KILL);
    killed.wait();
    wait_for("the learner to end", || (!learners[1].is_alive()).then_some(()));
    let _next = launch().start();
    // Another test's instance may have got to it first, and still be at work.
    wait_for("the folder to go", || (!killed_folder.exists()).then_some(()));
    assert!(living_folder.exists());
}

#[test]
fn the_stock_engine_has_no_learner() {
    let weir = launch().flag("--engine", "modsecurity").start();
    assert_eq!(weir.curl(Http1, "/?q=attack", &[]).status(), 403);
    assert_eq!(weir.process().children(), [weir.master(), weir.service("api")]);
}

#[test]
fn stack_pruning_reaches_the_workers_and_the_learner() {
    let php = r#"SecRule ARGS|REQUEST_URI "@rx phpinfo" "id:7,phase:2,deny,tag:language-php""#;
    let rules = format!("{LOAD_RULES}{php}\nSecRule REQUEST_URI \"@rx secret\" \"id:8,deny\"\n");
    let stack = ["--without", "language-php", "--static-path", "/static/"];
    for (level, flags, pruned) in [("off", &[][..], 403), ("stack", &stack, 200)] {
        let launch = Launch::new(&Origin::forgetful().url).rules(&rules).learning();
        let weir = launch.flag("--pruning", level).with(|it| it.args(flags)).start();
        let statuses = ["/?q=phpinfo", "/static/secret.css", "/secret.css"]
            .map(|uri| weir.curl(Http1, uri, &[]).status());
        assert_eq!(statuses, [pruned, pruned, 403]);
        weir.next_window("one matcher", |status| status.site()["has_workers_matcher"] == true);
    }
}
