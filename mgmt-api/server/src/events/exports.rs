//! Gives each destination of events a queue and a thread, so that none holds up another.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use weir_config::Syslog;
use weir_events::Event;
use weir_events::export::{AuditFile, Collector, Sink};

use crate::Shared;
use crate::metrics::Scrape;

/// The folder of audit logs, in the state folder.
const LOG_FOLDER: &str = "logs";
const QUEUE: usize = 4096;
const PAUSE: Duration = Duration::from_secs(1);
/// For so long after the last drop its alarm stays.
const AFTERMATH: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Exports(Mutex<Vec<Export>>);

struct Export {
    destination: Destination,
    queue: SyncSender<Arc<Event>>,
    progress: Arc<Progress>,
}

#[derive(PartialEq)]
enum Destination {
    AuditLog(String),
    Syslog(Syslog),
}

#[derive(Default)]
struct Progress {
    sent: AtomicU64,
    dropped: AtomicU64,
    is_failing: AtomicBool,
}

impl Destination {
    fn name(&self) -> String {
        match self {
            Self::AuditLog(file) => format!("{LOG_FOLDER}/{file}"),
            Self::Syslog(it) => {
                format!("{:?}://{}/{:?}", it.transport, it.address, it.format).to_lowercase()
            }
        }
    }

    fn sink(&self, app: &Shared) -> Box<dyn Sink> {
        let mut host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        host.retain(|it| it.is_ascii_graphic());
        let host = if host.is_empty() { "-" } else { &host };
        match self {
            Self::AuditLog(_) => Box::new(AuditFile::new(app.setup.state.join(self.name()), host)),
            Self::Syslog(settings) => Box::new(Collector::new(settings.clone(), host)),
        }
    }
}

impl Exports {
    /// Starts and ends exports. One whose settings are the same keeps its queue and connection.
    pub fn follow(&self, app: &Shared, settings: &weir_config::Events) {
        let audit_log = settings.audit_log.clone().map(Destination::AuditLog);
        let syslog = settings.syslog.iter().cloned().map(Destination::Syslog);
        let mut wanted: Vec<_> = syslog.chain(audit_log).collect();
        let mut exports = self.lock();
        exports.retain(|export| wanted.contains(&export.destination));
        wanted.retain(|wanted| exports.iter().all(|export| export.destination != *wanted));
        for destination in wanted {
            let ((queue, events), progress) = (sync_channel(QUEUE), Arc::<Progress>::default());
            let courier = Courier {
                app: app.clone(),
                alarm: format!("export:{}", destination.name()),
                sink: destination.sink(app),
                events,
                held: None,
                progress: progress.clone(),
                drops: (0, Instant::now()),
            };
            app.spawn("events:export", move |_| courier.run());
            exports.push(Export { destination, queue, progress });
        }
    }

    /// Never waits.
    pub fn offer(&self, event: &Arc<Event>) {
        for export in self.lock().iter() {
            if export.queue.try_send(event.clone()).is_err() {
                export.progress.dropped.fetch_add(1, Relaxed);
            }
        }
    }

    pub fn scrape(&self, scrape: &mut Scrape) {
        for Export { destination, progress, .. } in self.lock().iter() {
            let labels = &[("destination", &destination.name() as _)];
            let (sent, dropped) = (progress.sent.load(Relaxed), progress.dropped.load(Relaxed));
            scrape.counter("export_sent", "Events that were exported", labels, sent);
            scrape.counter("export_dropped", "Events that met a full queue", labels, dropped);
            let is_up = !progress.is_failing.load(Relaxed);
            scrape.gauge("export_up", "Whether the destination takes events", labels, is_up);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Export>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Courier {
    app: Shared,
    alarm: String,
    sink: Box<dyn Sink>,
    events: Receiver<Arc<Event>>,
    /// The event to try again.
    held: Option<Arc<Event>>,
    progress: Arc<Progress>,
    /// The count of dropped events, and when it last grew.
    drops: (u64, Instant),
}

impl Courier {
    /// Once its export has ended, it still sends what is queued, until the first failure.
    fn run(mut self) {
        let mut patience = Duration::ZERO;
        loop {
            if self.held.is_none() {
                match self.events.recv_timeout(patience) {
                    Err(RecvTimeoutError::Disconnected) => break,
                    received => self.held = received.ok(),
                }
            }
            patience = PAUSE;
            match self.deliver() {
                Ok(true) => self.tell_of_drops(),
                Ok(false) => {}
                Err(_) if Arc::strong_count(&self.progress) == 1 => break,
                Err(error) => {
                    self.progress.is_failing.store(true, Relaxed);
                    self.app.alarms.raise(&self.alarm, format!("cannot export events: {error}"));
                    thread::sleep(PAUSE);
                }
            }
        }
        self.app.alarms.clear(&self.alarm);
    }

    /// Returns whether the sink is known to work.
    fn deliver(&mut self) -> io::Result<bool> {
        let works = self.sink.prepare()?;
        if let Some(event) = &self.held {
            self.sink.send(event)?;
            self.held = None;
            self.progress.sent.fetch_add(1, Relaxed);
        }
        Ok(works)
    }

    fn tell_of_drops(&mut self) {
        self.progress.is_failing.store(false, Relaxed);
        let dropped = self.progress.dropped.load(Relaxed);
        if dropped != self.drops.0 {
            self.drops = (dropped, Instant::now());
        }
        if dropped > 0 && self.drops.1.elapsed() < AFTERMATH {
            let message = format!("the export fell behind: {dropped} events were dropped in all");
            self.app.alarms.raise(&self.alarm, message);
        } else {
            self.app.alarms.clear(&self.alarm);
        }
    }
}
