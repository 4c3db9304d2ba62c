//! A server on loopback with nginx workers, whose CPU time is what gets measured.

use std::fs::{self, File, Permissions};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use weir_e2e::{Process, wait_for};
use weir_replay::Record;

use crate::client::{self, Client};
use crate::race::{Run, Subject};

/// Long enough to compile a matcher that is not in the cache.
const START_TIMEOUT: Duration = Duration::from_secs(300);
/// Where the server's standard output and error go, in its folder.
const LOG: &str = "server.log";

pub struct Server {
    pub address: SocketAddr,
    pub workers: Vec<Process>,
    // Fields are dropped in order, so the process has ended before its folder goes.
    process: Running,
    pub folder: TempDir,
}

/// Stops its child when dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            // Not `Child::kill`: a master that is killed leaves its worker running.
            let _ = kill_process(Pid::from_child(&self.0), Signal::TERM);
            let _ = self.0.wait();
        }
    }
}

/// A loopback address that nothing listens on.
pub fn free_address() -> anyhow::Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}

impl Server {
    /// Starts what `command` makes of an address to listen on and an empty folder, and waits for it
    /// to have this many workers.
    pub fn start(
        count: usize,
        command: impl FnOnce(SocketAddr, &Path) -> anyhow::Result<Command>,
    ) -> anyhow::Result<Self> {
        let (address, folder) = (free_address()?, tempfile::tempdir()?);
        // Under root, the worker runs as another user.
        fs::set_permissions(&folder, Permissions::from_mode(0o755))?;
        let log_path = folder.path().join(LOG);
        let log = File::create(&log_path)?;
        let mut command = command(address, folder.path())?;
        let program = command.get_program().display().to_string();
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let mut process =
            Running(command.spawn().with_context(|| format!("cannot run {program}"))?);

        let started = Instant::now();
        loop {
            if let Some(status) = process.0.try_wait()? {
                bail!("{program} ended ({status}): {}", fs::read_to_string(log_path)?.trim());
            }
            let workers = workers_under(Process::of(&process.0));
            if workers.len() == count && TcpStream::connect(address).is_ok() {
                return Ok(Self { address, workers, process, folder });
            }
            ensure!(started.elapsed() < START_TIMEOUT, "{program} did not start its workers");
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// The one that was started.
    pub fn process(&self) -> Process {
        Process::of(&self.process.0)
    }

    /// Waits until a change of the configuration has replaced every worker.
    pub fn await_new_workers(&mut self) {
        self.workers = wait_for("new workers", || {
            let workers = workers_under(self.process());
            let are_new = workers.iter().all(|worker| !self.workers.contains(worker));
            (are_new && workers.len() == self.workers.len()).then_some(workers)
        });
    }

    fn workers_cpu(&self) -> anyhow::Result<Duration> {
        self.workers.iter().copied().map(cpu_time).sum()
    }
}

impl Subject for Server {
    fn run(&mut self, records: &[Record]) -> anyhow::Result<Run> {
        let requests: Vec<_> = records.iter().map(client::encode).collect();
        // New connections, because the last ones may have timed out during the others' turns.
        let mut client = Client::connect(self.address, self.workers.len())?;
        let (cpu_before, started) = (self.workers_cpu()?, Instant::now());
        let statuses = client.send(&requests)?;
        let (elapsed, cpu) = (started.elapsed(), self.workers_cpu()? - cpu_before);

        // A server that fails quickly must not pass for a quick one.
        if let Some(index) = statuses.iter().position(|status| ![200, 403].contains(status)) {
            bail!("status {} for {}", statuses[index], records[index].uri);
        }
        Ok(Run { cpu, elapsed, blocked: statuses.iter().map(|&status| status == 403).collect() })
    }
}

/// The nginx workers that descend from `ancestor`.
fn workers_under(ancestor: Process) -> Vec<Process> {
    if ancestor.arguments().starts_with("nginx: worker") {
        return vec![ancestor];
    }
    ancestor.children().into_iter().flat_map(workers_under).collect()
}

/// User and kernel time together, to the nanosecond while the worker sleeps.
pub fn cpu_time(worker: Process) -> anyhow::Result<Duration> {
    let text = worker.file("schedstat");
    let nanos = text.split(' ').next().and_then(|nanos| nanos.parse().ok());
    nanos.map(Duration::from_nanos).with_context(|| format!("has worker {} died?", worker.id()))
}

/// A total of a process's memory, such as `Pss`, in which shared pages are divided among their users.
pub fn megabytes(process: Process, total: &str) -> f64 {
    let text = process.file("smaps_rollup");
    let line = text.lines().find_map(|line| line.strip_prefix(total)?.strip_prefix(':'));
    let kilobytes = line.and_then(|line| line.strip_suffix("kB")?.trim().parse::<f64>().ok());
    kilobytes.unwrap_or_default() / 1024.0
}
