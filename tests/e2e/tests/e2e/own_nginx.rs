//! The module in an nginx of the test's own, for what `weir run` does not set up or does not show.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::process::{Child, Command};
use std::thread;

use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;
use weir_e2e::{
    Connection, Message, Origin, Process, Protocol, built, curl, free_address, wait_for,
};
use weir_exchange::Rings;

use crate::RULES;

/// It is stopped when dropped.
pub struct OwnNginx {
    dir: TempDir,
    child: Child,
}

impl OwnNginx {
    /// Starts one process, with `http` as the content of its `http` block.
    pub fn start(http: &str) -> Self {
        Self::start_with("master_process off;", http)
    }

    fn start_with(main: &str, http: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let spools = ["client_body", "proxy", "fastcgi", "scgi", "uwsgi"];
        let conf = format!(
            "load_module {module}; daemon off; {main} pid pid; error_log stderr;
             events {{}} http {{ access_log off; {spools} {http} }}",
            module = built("libweir_nginx.so").display(),
            spools = spools.map(|name| format!("{name}_temp_path spool;")).concat(),
        );
        fs::write(dir.path().join("nginx.conf"), conf).unwrap();
        let mut command = Command::new("/usr/sbin/nginx");
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(dir.path());
        let child = command.stderr(File::create(dir.path().join("log")).unwrap()).spawn().unwrap();
        let mut nginx = Self { dir, child };
        wait_for("nginx to listen", || {
            assert_eq!(nginx.child.try_wait().unwrap(), None, "{}", nginx.log());
            nginx.dir.path().join("pid").exists().then_some(())
        });
        nginx
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.dir.path().join("log")).unwrap()
    }

    /// The workers that accept connections.
    pub fn workers(&self) -> Vec<Process> {
        let is_serving = |it: &Process| it.arguments().trim_end() == "nginx: worker process";
        Process::of(&self.child).children().into_iter().filter(is_serving).collect()
    }

    /// Returns the old workers, once all of them show that they are shutting down.
    pub fn reload(&self) -> Vec<Process> {
        let old = wait_for("a worker", || Some(self.workers()).filter(|all| !all.is_empty()));
        Process::of(&self.child).signal(Signal::HUP);
        let is_replaced = |it: &Process| it.arguments().contains("shutting down") || !it.is_alive();
        wait_for("the old workers to give way", || old.iter().all(is_replaced).then_some(()));
        old
    }
}

impl Drop for OwnNginx {
    fn drop(&mut self) {
        // A single process can miss the signal while it starts.
        wait_for("nginx to end", || {
            let ended = self.child.try_wait().unwrap();
            if ended.is_none() {
                Process::of(&self.child).signal(Signal::TERM);
            }
            ended
        });
        let log = self.log();
        if thread::panicking() {
            eprintln!("nginx's log:\n{log}");
        } else {
            assert!(!log.contains("[alert]") && !log.contains("[crit]"), "{log}");
        }
    }
}

/// A master and its workers, with the site `shop`. They believe `X-Forwarded-For` from loopback.
pub struct Planned {
    pub nginx: OwnNginx,
    pub address: SocketAddr,
    pub reports: Rings,
    /// Those that a learner would read.
    pub samples: Rings,
    _files: TempDir,
}

impl Planned {
    /// With one worker and [`RULES`].
    pub fn start(origin: &Origin, plan: Value) -> Self {
        Self::start_with(origin, plan, Some(RULES), 1)
    }

    pub fn start_with(origin: &Origin, plan: Value, rules: Option<&str>, workers: usize) -> Self {
        let (files, address) = (tempfile::tempdir().unwrap(), free_address());
        let [reports, samples] = [(); 2].map(|()| Rings::create(2 * workers).unwrap());
        let dir = files.path().display();
        fs::write(files.path().join("plan.json"), plan.to_string()).unwrap();
        fs::write(files.path().join("rules.conf"), rules.unwrap_or_default()).unwrap();
        let server = format!(
            "server {{
                listen {address} reuseport; weir_http2 on; keepalive_requests 100000;
                set_real_ip_from 127.0.0.0/8; real_ip_header X-Forwarded-For;
                weir_rules {rules} site=shop plan={dir}/plan.json blocking=complete
                    reports={reports} rings={samples} snapshots={dir};
                location / {{ proxy_pass {origin}; }}
            }}",
            rules = rules.map_or("off".to_owned(), |_| format!("{dir}/rules.conf")),
            reports = reports.path().unwrap().display(),
            samples = samples.path().unwrap().display(),
            origin = origin.url,
        );
        let nginx = OwnNginx::start_with(&format!("worker_processes {workers};"), &server);
        wait_for("the workers", || (nginx.workers().len() == workers).then_some(()));
        Self { nginx, address, reports, samples, _files: files }
    }

    pub fn curl(&self, protocol: Protocol, uri: &str, flags: &[&str]) -> Message {
        curl(self.address, protocol, uri, flags)
    }

    /// A GET from `client`, on a new connection.
    pub fn get(&self, client: &str, uri: &str) -> Message {
        let mut connection = Connection::to(self.address);
        connection
            .send(format!("GET {uri} HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: {client}\r\n\r\n"));
        connection.message()
    }
}
