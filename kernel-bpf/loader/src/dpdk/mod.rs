//! The DPDK back end: keeps the forwarder running, and writes the files that it maps.

mod process;

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut, cast_slice};
use nix::ifaddrs::getifaddrs;
use tempfile::NamedTempFile;
use weir_filter::layout::LAYOUT;
use weir_filter::protocol::Attachment;
use weir_filter::{BanTable, Counters, KERNEL_PORT, Rules, Tables};

use self::process::Process;
pub use self::process::stop_forwarder;
use crate::{Backend, Dpdk, Error, Ports};

const RULES: &str = "rules";
/// A forwarder whose first worker stands still for so long has stalled.
const STALL: Duration = Duration::from_secs(5);

/// `struct weir_board` in `dpdk/forwarder.h`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Board {
    generation: u64,
    link: u64,
    unused: [u64; 6],
    workers: [Worker; 64],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Worker {
    counters: Counters,
    turns: u64,
    unused: [u64; 5],
}

pub(crate) struct Forwarder {
    port: String,
    /// Of the files that it maps.
    shared: PathBuf,
    bans: BanTable,
    board: File,
    process: Process,
    /// The first worker's turns, and since when they have been so many.
    pulse: (u64, Instant),
}

impl Forwarder {
    pub fn open(folder: &Path, outside: &[String], dpdk: &Dpdk) -> Result<Self, Error> {
        let [port] = outside else { return Err(Error::Ports(outside.len())) };
        let shared = shared_folder(folder);
        fs::create_dir_all(&shared).map_err(Error::at(&shared))?;
        let open = |name, bytes: usize| {
            let (path, mut options) = (shared.join(name), File::options());
            let file = options.read(true).write(true).create(true).mode(0o600).open(&path);
            file.and_then(|it| it.set_len(bytes as u64).map(|()| it)).map_err(Error::at(path))
        };
        let mut forwarder = Self {
            port: port.clone(),
            bans: BanTable::writable(&open("bans", BanTable::BYTES)?)
                .map_err(Error::at(&shared))?,
            board: open("board", size_of::<Board>())?,
            process: Process::new(folder, &dpdk.program, arguments(port, &dpdk.cores, &shared)),
            pulse: (0, Instant::now()),
            shared,
        };
        // No packet reaches the machine but through the forwarder, so it cannot wait for rules.
        if !forwarder.shared.join(RULES).exists() {
            let harmless = Rules { detect: true, ..Rules::default() };
            forwarder.follow(&harmless.tables().expect("they are empty"))?;
        }
        Ok(forwarder)
    }

    fn check_pulse(&mut self) -> Result<(), String> {
        let turns = self.read_board().workers[0].turns;
        if turns != self.pulse.0 {
            self.pulse = (turns, Instant::now());
        }
        if self.pulse.1.elapsed() > STALL {
            return Err("the forwarder has stalled".to_owned());
        }
        Ok(())
    }

    /// The kernel would answer on the port itself, and hear no reply there.
    fn check_addresses(&self) -> Result<(), String> {
        let own = getifaddrs().into_iter().flatten().filter(|it| it.interface_name == self.port);
        let is_global = |it: &nix::sys::socket::SockaddrStorage| {
            it.as_sockaddr_in().is_some()
                || it.as_sockaddr_in6().is_some_and(|it| !it.ip().is_unicast_link_local())
        };
        match own.filter_map(|it| it.address).any(|it| is_global(&it)) {
            true => Err(format!("its addresses must move to {KERNEL_PORT}")),
            false => Ok(()),
        }
    }

    fn read_board(&self) -> Board {
        let mut board = Board::zeroed();
        // It has its length, and is in memory.
        _ = self.board.read_exact_at(bytes_of_mut(&mut board), 0);
        board
    }
}

fn shared_folder(folder: &Path) -> PathBuf {
    folder.join(format!("dpdk-v{LAYOUT}"))
}

/// Ends any forwarder of this folder for good, and returns whether there was one. Its interface goes
/// too, whose routes would lead nowhere.
pub(crate) fn dismantle(folder: &Path) -> bool {
    stop_forwarder(folder);
    let was_there = fs::remove_dir_all(shared_folder(folder)).is_ok();
    if was_there {
        // It fails if the forwarder never came so far.
        _ = Command::new("ip").args(["link", "delete", KERNEL_PORT]).stderr(Stdio::null()).status();
    }
    was_there
}

/// A port that the kernel keeps is reached through AF_XDP, and needs no huge pages.
fn arguments(port: &str, cores: &[usize], shared: &Path) -> Vec<String> {
    let cores: Vec<_> = cores.iter().enumerate().map(|(id, core)| format!("{id}@{core}")).collect();
    let mut words = vec![format!("--lcores={}", cores.join(",")), "--no-telemetry".to_owned()];
    if port.contains(':') {
        words.extend(["--in-memory".to_owned(), format!("--allow={port}")]);
    } else {
        words.extend(["--no-shconf", "--no-pci", "--no-huge", "-m512"].map(String::from));
        let queues = fs::read_dir(format!("/sys/class/net/{port}/queues")).into_iter().flatten();
        let queues =
            queues.flatten().filter(|it| it.file_name().to_string_lossy().starts_with("rx"));
        words.push(format!("--vdev=net_af_xdp,iface={port},queue_count={}", queues.count().max(1)));
    }
    words.extend(["--".to_owned(), shared.display().to_string(), KERNEL_PORT.to_owned()]);
    words
}

impl Backend for Forwarder {
    fn bans(&self) -> &BanTable {
        &self.bans
    }

    fn follow(&mut self, Tables { settings, spans, stretches }: &Tables) -> Result<(), Error> {
        let write = || {
            let mut file = NamedTempFile::new_in(&self.shared)?;
            let parts = [bytes_of(settings), cast_slice(spans), cast_slice(stretches)];
            parts.iter().try_for_each(|part| file.write_all(part))?;
            file.persist(self.shared.join(RULES))?;
            self.board.write_all_at(bytes_of(&(self.read_board().generation + 1)), 0)
        };
        write().map_err(Error::at(&self.shared))
    }

    fn tend(&mut self) -> Ports {
        let forget_link =
            || _ = self.board.write_all_at(&[0; 8], std::mem::offset_of!(Board, link) as u64);
        let state = self.process.tend(forget_link).and_then(|()| match self.read_board().link {
            1 => Ok(Attachment::VirtioUser),
            2 => Ok(Attachment::Tap),
            _ => Err(self.process.last_failure().unwrap_or("the forwarder is starting").to_owned()),
        });
        let state =
            state.and_then(|how| self.check_pulse().and(self.check_addresses()).map(|()| how));
        let state = state.map_err(|cause| format!("{cause}; the port carries no traffic"));
        Ports::from([(self.port.clone(), state)])
    }

    fn packets(&self) -> Counters {
        self.read_board().workers.iter().map(|worker| worker.counters).sum()
    }
}
