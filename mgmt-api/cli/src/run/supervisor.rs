//! Watches nginx and the services, and heeds the operator's signals.

use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;
use std::{mem, thread};

use anyhow::{Context, bail};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::learning::Learning;
use super::nginx::{Nginx, State};
use super::say;

const START_POLL: Duration = Duration::from_millis(5);
const TEND_INTERVAL: Duration = Duration::from_millis(250);

pub struct Supervisor {
    signals: Receiver<i32>,
}

impl Supervisor {
    /// Takes over the signals.
    pub fn new() -> anyhow::Result<Self> {
        let mut source =
            Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGTERM]).context("cannot handle signals")?;
        let (sender, signals) = channel();
        thread::spawn(move || source.forever().try_for_each(|signal| sender.send(signal)));
        Ok(Self { signals })
    }

    /// Calls `ready` once nginx listens, and `check` before each reload. Returns when a signal
    /// asks for a stop, or nginx has ended.
    pub fn run(
        self,
        nginx: &mut impl Nginx,
        mut learning: Option<&mut Learning>,
        ready: impl FnOnce(),
        check: impl Fn() -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let (mut ready, mut reload) = (Some(ready), false);
        loop {
            let wait = if ready.is_some() { START_POLL } else { TEND_INTERVAL };
            let first = self.signals.recv_timeout(wait);
            for signal in first.into_iter().chain(self.signals.try_iter()) {
                match signal {
                    SIGINT | SIGTERM => return Ok(()),
                    SIGHUP => reload = true,
                    _ => {}
                }
            }
            match nginx.state()? {
                State::Starting if ready.is_some() => continue,
                State::Starting | State::Listening => {}
                State::Ended(how) if ready.is_some() => bail!("nginx did not start ({how})"),
                State::Ended(how) => bail!("nginx ended unexpectedly ({how})"),
            }
            if mem::take(&mut reload) {
                match check().and_then(|()| nginx.reload()) {
                    Ok(()) => learning.iter_mut().for_each(|learning| learning.hurry()),
                    Err(error) => say(format_args!("not reloaded, the old rules stay: {error:#}")),
                }
            }
            learning.iter_mut().for_each(|learning| learning.tend());
            if let Some(ready) = ready.take() {
                ready();
            }
        }
    }
}
