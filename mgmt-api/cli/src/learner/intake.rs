//! The thread that empties the rings, so that requests are archived while the learner computes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, TrySendError, sync_channel};
use std::time::Duration;
use std::{io, thread};

use anyhow::bail;
use jiff::Timestamp;
use weir_exchange::{Archived, Archivist, Consumer, Content, Message};

use crate::verifier::Feed;

/// Several times as often as a worker can fill its ring.
const DRAIN_INTERVAL: Duration = Duration::from_millis(50);
/// Enough for the time that closing a window may take.
const WAITING_BATCHES: usize = 32;

/// The records of one round of the rings.
type Batch = Vec<Box<[u8]>>;

pub struct Intake {
    batches: Receiver<Batch>,
    dropped: Arc<AtomicU64>,
}

impl Intake {
    pub fn start(consumer: Consumer, archivist: Archivist) -> io::Result<Self> {
        let (sender, batches) = sync_channel(WAITING_BATCHES);
        let dropped = Arc::<AtomicU64>::default();
        let counter = Arc::clone(&dropped);
        thread::Builder::new().spawn(move || drain(consumer, archivist, &sender, &counter))?;
        Ok(Self { batches, dropped })
    }

    /// The next records to learn from; none if none come within `patience`.
    pub fn next(&self, patience: Duration) -> anyhow::Result<Batch> {
        match self.batches.recv_timeout(patience) {
            Err(RecvTimeoutError::Disconnected) => bail!("the learner no longer reads the rings"),
            batch => Ok(batch.unwrap_or_default()),
        }
    }

    /// The records that there was no room for, in a ring or here.
    pub fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }
}

fn drain(
    mut consumer: Consumer,
    mut archivist: Archivist,
    batches: &SyncSender<Batch>,
    dropped: &AtomicU64,
) {
    let verifier = Feed::inherited();
    loop {
        let (mut batch, time) = (Batch::new(), Timestamp::now().as_millisecond().unsigned_abs());
        let mut lost = consumer.drain(|record| {
            match Message::decode(record) {
                Some(Message { site, content: Content::Incident(event, sample), .. }) => {
                    return archivist.keep(&Archived { site, time, event: Some(event), sample });
                }
                Some(Message { site, content: Content::Request(sample), .. }) => {
                    archivist.keep(&Archived { site, time, event: None, sample });
                    verifier.offer(record);
                }
                _ => {}
            }
            batch.push(record.into());
        });
        match batches.try_send(batch) {
            Ok(()) => {}
            Err(TrySendError::Full(batch)) => lost = lost.saturating_add(batch.len() as u64),
            Err(TrySendError::Disconnected(_)) => return,
        }
        dropped.fetch_add(lost, Ordering::Relaxed);
        thread::sleep(DRAIN_INTERVAL);
    }
}
