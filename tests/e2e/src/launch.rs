//! How a `weir run` under test is started.

use std::ffi::OsStr;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::{env, fs};

use tempfile::TempDir;

use crate::{Weir, wait_for};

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
        cargo.args(["--profile", &profile()]);
        // Build scripts watch some of the variables that cargo sets for a test.
        for (name, _) in env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_")) {
            cargo.env_remove(name);
        }
        assert!(cargo.env_remove("CARGO_MANIFEST_DIR").status().unwrap().success());
        products()
    });
    PRODUCTS.join(path)
}

/// Cargo's profile for this test.
pub fn profile() -> String {
    let folder = products().file_name().unwrap().to_str().unwrap().to_owned();
    if folder == "debug" { "dev".to_owned() } else { folder }
}

fn products() -> PathBuf {
    env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned()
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
    has_site: bool,
}

impl Launch {
    /// For the built program in front of `upstream`.
    pub fn new(upstream: &str) -> Self {
        Self::in_dir(Command::new(built("weir")), private_dir(), upstream)
    }

    /// For a [`managed`](Self::managed) instance with no site. Its address is free for one.
    pub fn empty() -> Self {
        Self::new("").managed()
    }

    /// As [`new`](Self::new), by way of `wrapper`, which must `exec` its further arguments.
    pub fn through(mut wrapper: Command, upstream: &str) -> Self {
        wrapper.arg(built("weir"));
        Self::in_dir(wrapper, private_dir(), upstream)
    }

    /// For an installed program.
    pub fn installed(program: &Path, upstream: &str) -> Self {
        Self::in_dir(Command::new(program), private_dir(), upstream)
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
        command.arg("run").current_dir(&dir);
        let has_site = !upstream.is_empty();
        command.args(["--upstream", upstream].iter().filter(|_| has_site));
        command.env("XDG_CACHE_HOME", dir.path());
        Self { dir, command, address: free_address(), workers: 1, has_site }
    }

    /// Has it keep its state in `state` in its folder. It starts with the matchers that other tests
    /// have compiled.
    pub fn managed(self) -> Self {
        let cache = built("../tmp/matchers");
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&cache).unwrap();
        fs::create_dir_all(self.dir().join("state")).unwrap();
        symlink(cache, self.dir().join("state/cache")).unwrap();
        self.flag("--state", "state")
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
        weir.await_ready();
        weir
    }

    /// Starts it, expects it to fail with one line, and returns that line.
    pub fn failure(self) -> String {
        let mut weir = self.spawn();
        wait_for("weir to fail", || {
            assert_eq!(weir.output(), "", "weir started");
            (!weir.process().is_alive()).then_some(())
        });
        assert_eq!(weir.wait().code(), Some(1));
        let log = weir.log();
        assert_eq!(log.lines().count(), 1, "{log}");
        log
    }

    fn spawn(self) -> Weir {
        let Self { dir, mut command, address, workers, has_site } = self;
        command.args(["--listen", &address.to_string()].iter().filter(|_| has_site));
        command.args(["--workers", &workers.to_string()]);
        Weir::spawn(dir, command, address)
    }
}

fn private_dir() -> TempDir {
    tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir().unwrap()
}
