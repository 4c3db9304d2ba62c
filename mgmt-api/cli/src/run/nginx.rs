//! Starts, watches and stops nginx.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use anyhow::{Context, ensure};
use rustix::io::Errno;
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, getppid, kill_process, kill_process_group,
    set_child_subreaper, set_parent_process_death_signal, waitpgid,
};

/// Where packages put nginx. An ordinary user's `PATH` has neither.
const SYSTEM_DIRS: [&str; 2] = ["/usr/sbin", "/usr/local/sbin"];
/// How long nginx gets to stop before it is killed.
const GRACE: Duration = Duration::from_secs(3);
const STOP_POLL: Duration = Duration::from_millis(10);

/// An nginx that has been started on a rendered configuration, by whatever means.
pub trait Nginx {
    /// What it is doing now. Never waits.
    fn state(&mut self) -> anyhow::Result<State>;

    /// Has it read its files again, and replace its workers without dropping a connection.
    fn reload(&mut self) -> anyhow::Result<()>;

    /// Returns once none of its processes is left.
    fn stop(self);
}

pub enum State {
    /// It is reading its configuration.
    Starting,
    /// Connections to its ports will be served.
    Listening,
    /// With how, in words for the operator.
    Ended(String),
}

/// The nginx that `WEIR_NGINX` names, or else the system's, for which the module is built.
pub fn find() -> anyhow::Result<PathBuf> {
    if let Some(named) = env::var_os("WEIR_NGINX").map(PathBuf::from) {
        ensure!(named.is_file(), "nginx is not at {}, as WEIR_NGINX says", named.display());
        return Ok(named);
    }
    let path = env::var_os("PATH").unwrap_or_default();
    (SYSTEM_DIRS.into_iter().map(PathBuf::from).chain(env::split_paths(&path)))
        .map(|dir| dir.join("nginx"))
        .find(|program| program.is_file())
        .context("nginx is not installed: install the package nginx, or set WEIR_NGINX to its path")
}

/// How many workers nginx starts unless told: one per processor online, whatever share of them
/// this process may use.
#[allow(unsafe_code)]
pub fn default_workers() -> usize {
    // SAFETY: no memory is passed.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize
}

/// nginx as a child of this process, in a process group of its own.
pub struct ChildProcess {
    master: Child,
    pid_file: PathBuf,
}

impl ChildProcess {
    /// Call it on the main thread: nginx stops when the thread that started it ends.
    pub fn start(program: &Path, conf: &Path, pid_file: &Path) -> anyhow::Result<Self> {
        // If the master dies, its workers become our children, and `stop` can wait for them.
        set_child_subreaper(Some(getpid())).context("cannot adopt nginx's workers")?;
        let mut command = Command::new(program);
        command.args(["-e", "stderr", "-g", "daemon off;", "-c"]).arg(conf);
        // nginx takes NGINX for a list of sockets to inherit.
        command.env_remove("NGINX").stdin(Stdio::null()).process_group(0);
        end_with_this_process(&mut command);
        let master =
            command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
        Ok(Self { master, pid_file: pid_file.to_owned() })
    }
}

impl Nginx for ChildProcess {
    fn state(&mut self) -> anyhow::Result<State> {
        Ok(match self.master.try_wait().context("cannot watch nginx")? {
            Some(status) => State::Ended(status.to_string()),
            // The master writes the file once it has opened its ports.
            None if self.pid_file.exists() => State::Listening,
            None => State::Starting,
        })
    }

    fn reload(&mut self) -> anyhow::Result<()> {
        kill_process(Pid::from_child(&self.master), Signal::HUP).context("cannot signal nginx")
    }

    fn stop(self) {
        let (group, asked) = (Pid::from_child(&self.master), Instant::now());
        loop {
            match waitpgid(group, WaitOptions::NOHANG) {
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => {
                    // Sent again and again, because a master that is still starting can miss it.
                    let signal = if asked.elapsed() < GRACE { Signal::TERM } else { Signal::KILL };
                    // It fails only if the group has just ended.
                    let _ = kill_process_group(group, signal);
                    thread::sleep(STOP_POLL);
                }
                Err(_) => return,
            }
        }
    }
}

/// Has the kernel stop the command's process when this one ends, even by SIGKILL.
#[allow(unsafe_code)]
pub fn end_with_this_process(command: &mut Command) {
    let parent = getpid();
    let bind = move || {
        set_parent_process_death_signal(Some(Signal::TERM))?;
        if getppid() == Some(parent) { Ok(()) } else { Err(io::Error::from(Errno::SRCH)) }
    };
    // SAFETY: between fork and exec, the closure makes two system calls and allocates nothing.
    unsafe { command.pre_exec(bind) };
}
