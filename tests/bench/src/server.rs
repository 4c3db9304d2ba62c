//! A server on loopback with one nginx worker, whose CPU time is what gets measured.

use std::fs::{self, File, Permissions};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use weir_replay::Record;

use crate::client::{self, Client};
use crate::race::{Run, Subject};

/// Long enough to compile a matcher that is not in the cache.
const START_TIMEOUT: Duration = Duration::from_secs(300);
/// Where the server's standard output and error go, in its folder.
const LOG: &str = "server.log";

pub struct Server {
    pub address: SocketAddr,
    worker: u32,
    // Fields are dropped in order, so the process has ended before its folder goes.
    process: Process,
    pub folder: TempDir,
}

/// Stops its child when dropped.
struct Process(Child);

impl Drop for Process {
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
    /// Starts what `command` makes of an address to listen on and an empty folder, and waits for it.
    pub fn start(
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
            Process(command.spawn().with_context(|| format!("cannot run {program}"))?);

        let started = Instant::now();
        loop {
            if let Some(status) = process.0.try_wait()? {
                bail!("{program} ended ({status}): {}", fs::read_to_string(log_path)?.trim());
            }
            if let [worker] = workers_under(process.0.id())?[..]
                && TcpStream::connect(address).is_ok()
            {
                return Ok(Self { address, worker, process, folder });
            }
            ensure!(started.elapsed() < START_TIMEOUT, "{program} did not start its one worker");
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// The one that was started.
    pub fn process(&self) -> weir_e2e::Process {
        weir_e2e::Process::of(&self.process.0)
    }

    /// User and kernel time together, to the nanosecond while the worker sleeps.
    fn worker_cpu(&self) -> anyhow::Result<Duration> {
        let path = format!("/proc/{}/schedstat", self.worker);
        let text =
            fs::read_to_string(&path).with_context(|| format!("has the worker died? {path}"))?;
        Ok(Duration::from_nanos(text.split(' ').next().unwrap_or_default().parse()?))
    }
}

impl Subject for Server {
    fn run(&mut self, records: &[Record]) -> anyhow::Result<Run> {
        let requests: Vec<_> = records.iter().map(client::encode).collect();
        // New connections, because the last ones may have timed out during the others' turns.
        let mut client = Client::connect(self.address)?;
        let (cpu_before, started) = (self.worker_cpu()?, Instant::now());
        let statuses = client.send(&requests)?;
        let (elapsed, cpu) = (started.elapsed(), self.worker_cpu()? - cpu_before);

        // A server that fails quickly must not pass for a quick one.
        if let Some(index) = statuses.iter().position(|status| ![200, 403].contains(status)) {
            bail!("status {} for {}", statuses[index], records[index].uri);
        }
        Ok(Run { cpu, elapsed, blocked: statuses.iter().map(|&status| status == 403).collect() })
    }
}

/// The nginx workers that descend from the process `ancestor`.
fn workers_under(ancestor: u32) -> anyhow::Result<Vec<u32>> {
    let parent = |pid: &u32| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
    };
    let is_worker = |pid: &u32| {
        fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|it| it.starts_with(b"nginx: worker"))
    };
    let pids = fs::read_dir("/proc")?.filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
    let descends = |pid: &u32| std::iter::successors(Some(*pid), parent).any(|it| it == ancestor);
    Ok(pids.filter(is_worker).filter(descends).collect())
}
