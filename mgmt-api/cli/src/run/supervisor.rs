//! Watches nginx and the services, and heeds the operator's signals and the API's changes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;
use std::{iter, panic, thread};

use anyhow::{Context, bail};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use weir_server::{Manifest, ProcessStatus};

use super::filtering::Filtering;
use super::learning::Learning;
use super::nginx::{Nginx, State};
use super::run_dir::{RunDir, point_to};
use super::say;
use super::service::Service;
use super::switchboard::Switchboard;

const START_POLL: Duration = Duration::from_millis(5);
const TEND_INTERVAL: Duration = Duration::from_millis(250);

/// What wakes the supervisor.
pub enum Mail {
    Signal(i32),
    /// A staged folder to serve, and where to say how that went.
    Activate(PathBuf, Sender<anyhow::Result<()>>),
}

pub struct Inbox {
    sender: Sender<Mail>,
    mail: Receiver<Mail>,
}

impl Inbox {
    /// Takes over the signals.
    pub fn new() -> anyhow::Result<Self> {
        let mut source =
            Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGTERM]).context("cannot handle signals")?;
        let (sender, mail) = channel();
        let signals = sender.clone();
        thread::spawn(move || source.forever().try_for_each(|it| signals.send(Mail::Signal(it))));
        Ok(Self { sender, mail })
    }

    pub fn sender(&self) -> Sender<Mail> {
        self.sender.clone()
    }

    /// Waits for at most so long. Any other mail is dropped.
    pub fn is_stopped_within(&self, time: Duration) -> bool {
        matches!(self.mail.recv_timeout(time), Ok(Mail::Signal(SIGINT | SIGTERM)))
    }

    /// The result of `work`, which is abandoned if a signal asks for a stop first.
    pub fn unless_stopped<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let worker = thread::spawn(work);
        while !worker.is_finished() {
            if self.is_stopped_within(START_POLL) {
                return None;
            }
        }
        Some(worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
    }
}

pub struct Supervisor<'a, N> {
    pub nginx: N,
    pub api: Service,
    pub learning: Option<Learning>,
    pub filtering: Filtering,
    /// Of what is served.
    pub manifest: Manifest,
    pub run_dir: &'a RunDir,
    pub switchboard: Arc<Switchboard>,
}

impl<N: Nginx> Supervisor<'_, N> {
    /// Calls `ready` once nginx listens. Returns when a signal asks for a stop, or nginx has ended,
    /// and leaves no process behind.
    pub fn run(mut self, inbox: &Inbox, ready: impl FnOnce()) -> anyhow::Result<()> {
        let outcome = self.watch(&inbox.mail, ready);
        drop(self.api);
        self.nginx.stop();
        drop(self.filtering);
        outcome
    }

    fn watch(&mut self, mail: &Receiver<Mail>, ready: impl FnOnce()) -> anyhow::Result<()> {
        loop {
            match self.nginx.state()? {
                State::Starting => {}
                State::Listening => break,
                State::Ended(how) => bail!("nginx did not start ({how})"),
            }
            if let Ok(Mail::Signal(SIGINT | SIGTERM)) = mail.recv_timeout(START_POLL) {
                return Ok(());
            }
        }
        self.follow();
        self.tend();
        ready();
        loop {
            match mail.recv_timeout(TEND_INTERVAL) {
                Ok(Mail::Signal(SIGINT | SIGTERM)) => return Ok(()),
                Ok(Mail::Signal(SIGHUP)) => self.reload().unwrap_or_else(|error| {
                    say(format_args!("not reloaded, the old rules stay: {error:#}"));
                }),
                // A caller that has gone is replaced by one that looks at what is served.
                Ok(Mail::Activate(folder, reply)) => drop(reply.send(self.activate(&folder))),
                Ok(Mail::Signal(_)) | Err(_) => {}
            }
            if let State::Ended(how) = self.nginx.state()? {
                bail!("nginx ended unexpectedly ({how})");
            }
            self.tend();
        }
    }

    /// Serves the same configuration, whose rule files on the machine may have changed.
    fn reload(&mut self) -> anyhow::Result<()> {
        // While an engine lives, the sites that follow can share it.
        let _engines = (self.manifest.sites.values().map(|source| source.load()))
            .map(|loaded| Ok(loaded?.engine))
            .collect::<anyhow::Result<Vec<_>>>()?;
        self.nginx.reload()?;
        self.follow();
        Ok(())
    }

    fn activate(&mut self, folder: &Path) -> anyhow::Result<()> {
        let manifest = Manifest::read(folder)?;
        let before = self.run_dir.served()?;
        point_to(self.run_dir.path(), folder)?;
        if let Err(error) = self.nginx.reload() {
            point_to(self.run_dir.path(), &before)?;
            return Err(error);
        }
        self.manifest = manifest;
        self.follow();
        Ok(())
    }

    /// Traffic is protected whether or not it is learned from.
    fn follow(&mut self) {
        crate::job::trim_heap();
        let followed =
            self.learning.as_mut().map(|it| it.follow(&self.manifest, self.run_dir.path()));
        if let Some(Err(error)) = followed {
            say(format_args!("warning: the learner does not have the present rules: {error:#}"));
        }
    }

    fn tend(&mut self) {
        let loader = self.filtering.service().map(|it| {
            it.tend();
            &*it
        });
        self.api.tend();
        self.learning.iter_mut().for_each(Learning::tend);
        let services = iter::once(&self.api)
            .chain(loader)
            .chain(self.learning.iter().flat_map(Learning::services));
        let nginx = ("nginx".to_owned(), ProcessStatus { id: Some(self.nginx.id()), failures: 0 });
        self.switchboard.set_processes(services.map(Service::status).chain([nginx]).collect());
    }
}
