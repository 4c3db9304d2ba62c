//! A `weir run` under test.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, ExitStatus};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::{env, thread};

use rustix::process::Signal;
use tempfile::TempDir;

use crate::{Process, wait_for};

/// The values of `--engine`.
pub const ENGINES: [&str; 2] = ["core", "modsecurity"];

/// A product of the build, by its path under `target/PROFILE`.
///
/// `cargo test` builds neither another package's program nor a dynamic library, so the first call
/// does. That also keeps a test from running against stale ones.
pub fn built(path: &str) -> PathBuf {
    static PRODUCTS: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--quiet", "--workspace", "--lib", "--bins", "--examples"]);
        cargo.args((!cfg!(debug_assertions)).then_some("--release"));
        // Build scripts watch some of the variables that cargo sets for a test.
        for (name, _) in env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_")) {
            cargo.env_remove(name);
        }
        assert!(cargo.env_remove("CARGO_MANIFEST_DIR").status().unwrap().success());
        env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned()
    });
    PRODUCTS.join(path)
}

/// An address that nothing else takes before the test does: the loopback address is this
/// process's own, and the port is below those that the kernel hands out.
pub fn free_address() -> SocketAddr {
    static PORT: AtomicU16 = AtomicU16::new(20000);
    let [_, a, b, c] = process::id().to_be_bytes();
    let ip = Ipv4Addr::new(127, a | 0x80, b, c);
    SocketAddr::from((ip, PORT.fetch_add(1, Ordering::Relaxed)))
}

/// How to start `weir run`: by default with one worker, the default rules and a private state.
pub struct Launch {
    dir: TempDir,
    command: Command,
    address: SocketAddr,
    workers: u16,
}

impl Launch {
    /// For the built program in front of `upstream`.
    pub fn new(upstream: &str) -> Self {
        Self::in_dir(Command::new(built("weir")), private_dir(), upstream)
    }

    /// The same by way of `wrapper`, which must `exec` its further arguments.
    pub fn through(mut wrapper: Command, upstream: &str) -> Self {
        wrapper.arg(built("weir"));
        Self::in_dir(wrapper, private_dir(), upstream)
    }

    /// For a copy of the program, with the given product of the build as its module, if any.
    pub fn with_module(module: Option<&str>, upstream: &str) -> Self {
        let dir = private_dir();
        // `cp` writes them, so that no other thread's child inherits them open for writing.
        let copy = |from, to| {
            let mut cp = Command::new("cp");
            assert!(cp.arg(built(from)).arg(dir.path().join(to)).status().unwrap().success());
        };
        copy("weir", "weir");
        module.into_iter().for_each(|module| copy(module, "libweir_nginx.so"));
        Self::in_dir(Command::new(dir.path().join("weir")), dir, upstream)
    }

    fn in_dir(mut command: Command, dir: TempDir, upstream: &str) -> Self {
        command.args(["run", "--upstream", upstream]).current_dir(&dir);
        command.env("XDG_CACHE_HOME", dir.path());
        Self { dir, command, address: free_address(), workers: 1 }
    }

    /// Its working folder, which only its owner can enter.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Gives it a rule file with this text.
    pub fn rules(self, text: &str) -> Self {
        fs::write(self.dir().join("rules.conf"), text).unwrap();
        self.flag("--rules", "rules.conf")
    }

    /// Adds a flag.
    pub fn flag(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.arg(name).arg(value);
        self
    }

    /// Changes the command in any other way.
    pub fn with(mut self, change: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        change(&mut self.command);
        self
    }

    /// Has it listen here instead of on a free address.
    pub fn listen(self, address: SocketAddr) -> Self {
        Self { address, ..self }
    }

    /// Gives it this many workers.
    pub fn workers(self, workers: u16) -> Self {
        Self { workers, ..self }
    }

    /// Starts it, and waits until it says that it is ready.
    pub fn start(self) -> Weir {
        let mut weir = self.spawn();
        wait_for("weir to be ready", || {
            assert_eq!(weir.child.try_wait().unwrap(), None, "weir ended");
            weir.read("stdout").ends_with('\n').then_some(())
        });
        weir
    }

    /// Starts it, expects it to fail with one line, and returns that line.
    pub fn failure(self) -> String {
        let mut weir = self.spawn();
        wait_for("weir to fail", || {
            assert_eq!(weir.read("stdout"), "", "weir started");
            weir.child.try_wait().unwrap()
        });
        assert_eq!(weir.wait().code(), Some(1));
        let log = weir.log();
        assert_eq!(log.lines().count(), 1, "{log}");
        log
    }

    fn spawn(self) -> Weir {
        let Self { dir, mut command, address, workers } = self;
        let file = |name| File::create(dir.path().join(name)).unwrap();
        command.args(["--listen", &address.to_string(), "--workers", &workers.to_string()]);
        let child = command.stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap();
        Weir { dir, child, address, killed_workers: Vec::new() }
    }
}

fn private_dir() -> TempDir {
    tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir().unwrap()
}

/// A running `weir run`. It is stopped when dropped.
pub struct Weir {
    dir: TempDir,
    child: Child,
    killed_workers: Vec<Process>,
    /// Where it listens.
    pub address: SocketAddr,
}

impl Weir {
    /// Its working folder.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// The `weir` process itself.
    pub fn process(&self) -> Process {
        Process(self.child.id())
    }

    /// nginx's master.
    pub fn master(&self) -> Process {
        let is_nginx = |child: &Process| child.arguments().contains("daemon off;");
        self.process().children().into_iter().find(is_nginx).expect("nginx should be running")
    }

    /// nginx's one worker.
    pub fn worker(&self) -> Process {
        let only = |all: Vec<Process>| (all.len() == 1).then(|| all[0]);
        wait_for("one worker", || only(self.master().children()))
    }

    /// Sends SIGKILL to a worker. nginx's alert about that will not fail the test.
    pub fn kill_worker(&mut self, worker: Process) {
        self.killed_workers.push(worker);
        worker.end_with(Signal::KILL);
    }

    /// Waits for it to end.
    pub fn wait(&mut self) -> ExitStatus {
        wait_for("weir to end", || self.child.try_wait().unwrap())
    }

    /// Its standard error so far.
    pub fn log(&self) -> String {
        self.read("stderr")
    }

    /// Waits for a line of the log that contains `text`, and returns all that do.
    pub fn logged(&self, text: &str) -> Vec<String> {
        wait_for(&format!("`{text}` in the log"), || {
            let log = self.log();
            let lines: Vec<_> = log.lines().filter(|line| line.contains(text)).collect();
            (!lines.is_empty()).then(|| lines.into_iter().map(str::to_owned).collect())
        })
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.dir().join(name)).unwrap()).into_owned()
    }
}

impl Drop for Weir {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            self.process().signal(Signal::TERM);
            self.child.wait().unwrap();
        }
        let log = self.log();
        if thread::panicking() {
            eprintln!("weir's log:\n{log}");
        } else {
            // A crashed worker and a request that nginx lost track of both end up here.
            let is_expected = |line: &&str| {
                let alert = |it: &Process| format!("worker process {} exited on signal 9", it.id());
                self.killed_workers.iter().any(|worker| line.contains(&alert(worker)))
            };
            let grave = log.lines().filter(|it| it.contains("[alert]") || it.contains("[crit]"));
            assert_eq!(grave.filter(|line| !is_expected(line)).count(), 0, "{log}");
        }
    }
}
