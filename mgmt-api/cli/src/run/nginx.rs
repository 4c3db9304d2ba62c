//! Starts, watches and stops nginx.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use anyhow::{Context, ensure};
use rustix::io::Errno;
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, getppid, kill_process_group, set_child_subreaper,
    set_parent_process_death_signal, waitpgid,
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

    /// Its master's process id.
    fn id(&self) -> u32;

    /// Has it read its files again, and replace its workers without dropping a connection. Returns
    /// once it has, or has refused to.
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

/// nginx's executable.
#[derive(Clone)]
pub struct Program(PathBuf);

impl Program {
    /// The one that `WEIR_NGINX` names, or else the system's, for which the module is built.
    pub fn find() -> anyhow::Result<Self> {
        if let Some(named) = env::var_os("WEIR_NGINX").map(PathBuf::from) {
            ensure!(named.is_file(), "nginx is not at {}, as WEIR_NGINX says", named.display());
            return Ok(Self(named));
        }
        let path = env::var_os("PATH").unwrap_or_default();
        (SYSTEM_DIRS.into_iter().map(PathBuf::from).chain(env::split_paths(&path)))
            .map(|dir| dir.join("nginx"))
            .find(|program| program.is_file())
            .map(Self)
            .context(
                "nginx is not installed: install the package nginx, or set WEIR_NGINX to its path",
            )
    }

    /// Such as `[1, 22, 1]`.
    pub fn version(&self) -> anyhow::Result<[u16; 3]> {
        let (status, said) = self.output(self.command().arg("-v"))?;
        ensure!(status.success(), "nginx did not start ({status})");
        let words =
            said.split_once('/').into_iter().flat_map(|(_, rest)| rest.split(['.', ' ', '\n']));
        let numbers: Vec<_> = words.take(3).map_while(|word| word.parse().ok()).collect();
        numbers.try_into().ok().with_context(|| format!("{} is not nginx", self.0.display()))
    }

    /// Has it check a configuration, which loads the rules too.
    pub fn test(&self, conf: &Path) -> anyhow::Result<()> {
        let (status, said) = self.output(self.command().args(["-t", "-q", "-c"]).arg(conf))?;
        let cause = said.lines().find_map(|line| Some(line.split_once("[emerg] ")?.1));
        // Such a line goes on with the ids of the process and the thread.
        let cause = cause
            .map(|it| it.trim_start_matches(|c: char| c.is_ascii_digit() || "#: ".contains(c)));
        ensure!(status.success(), "nginx refuses it: {}", cause.unwrap_or(&status.to_string()));
        Ok(())
    }

    /// Call it on the main thread: nginx stops when the thread that started it ends.
    pub fn start(&self, conf: &Path, pid_file: &Path) -> anyhow::Result<ChildProcess> {
        // If the master dies, its workers become our children, and `stop` can wait for them.
        set_child_subreaper(Some(getpid())).context("cannot adopt nginx's workers")?;
        let master = self.command().args(["-g", "daemon off;", "-c"]).arg(conf).spawn();
        let master = master.with_context(|| format!("cannot run {}", self.0.display()))?;
        Ok(ChildProcess { master, pid_file: pid_file.to_owned() })
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.0);
        // nginx takes NGINX for a list of sockets to inherit.
        command.args(["-e", "stderr"]).env_remove("NGINX").stdin(Stdio::null()).process_group(0);
        end_with_this_process(&mut command);
        command
    }

    fn output(&self, command: &mut Command) -> anyhow::Result<(ExitStatus, String)> {
        let output =
            command.output().with_context(|| format!("cannot run {}", self.0.display()))?;
        Ok((output.status, String::from_utf8_lossy(&output.stderr).into_owned()))
    }
}

/// How many workers nginx starts unless told: one per processor online, whatever share of them
/// this process may use.
#[allow(unsafe_code)]
pub fn default_workers() -> u16 {
    // SAFETY: no memory is passed.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.clamp(1, u16::MAX.into()) as u16
}

/// nginx as a child of this process, in a process group of its own.
pub struct ChildProcess {
    master: Child,
    pid_file: PathBuf,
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

    fn id(&self) -> u32 {
        self.master.id()
    }

    fn reload(&mut self) -> anyhow::Result<()> {
        super::reload::reload(Pid::from_child(&self.master))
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
