//! The DPDK back end: keeps the forwarder running, and writes the files that it maps.

mod process;

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut, cast_slice};
use tempfile::NamedTempFile;
use weir_filter::layout::LAYOUT;
use weir_filter::protocol::Attachment;
use weir_filter::{BanTable, Counters, Rules, Tables};

use self::process::Process;
pub use self::process::stop_forwarder;
use crate::{Backend, Dpdk, Error, Ports};

/// The interface on which the kernel meets the outside port's traffic.
pub const KERNEL_PORT: &str = "weir0";
const RULES: &str = "rules";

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
    unused: [u64; 6],
}

pub(crate) struct Forwarder {
    port: String,
    /// Of the files that it maps.
    shared: PathBuf,
    bans: BanTable,
    board: File,
    process: Process,
}

impl Forwarder {
    pub fn open(folder: &Path, outside: &[String], dpdk: &Dpdk) -> Result<Self, Error> {
        let [port] = outside else { return Err(Error::Ports(outside.len())) };
        let shared = folder.join(format!("dpdk-v{LAYOUT}"));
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
            shared,
        };
        // No packet reaches the machine but through the forwarder, so it cannot wait for rules.
        if !forwarder.shared.join(RULES).exists() {
            let harmless = Rules { detect: true, ..Rules::default() };
            forwarder.follow(&harmless.tables().expect("they are empty"))?;
        }
        Ok(forwarder)
    }

    fn read_board(&self) -> Board {
        let mut board = Board::zeroed();
        // It has its length, and is in memory.
        _ = self.board.read_exact_at(bytes_of_mut(&mut board), 0);
        board
    }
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
        Ports::from([(self.port.clone(), state)])
    }

    fn packets(&self) -> Counters {
        self.read_board().workers.iter().map(|worker| worker.counters).sum()
    }
}
