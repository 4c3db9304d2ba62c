//! Bounds the connections, without letting strangers take all the room.

use std::collections::HashMap;
use std::sync::atomic::Ordering;

use tokio::task::AbortHandle;

use super::Peer;

const MOST: usize = 256;

/// The open connections, oldest first.
#[derive(Default)]
pub struct Crowd(Vec<(Peer, AbortHandle)>);

impl Crowd {
    /// Runs `connection`, unless all the room is taken by clients who have shown credentials.
    pub fn admit(&mut self, peer: Peer, connection: impl Future<Output: Send> + Send + 'static) {
        self.0.retain(|(_, task)| !task.is_finished());
        if self.0.len() >= MOST {
            let Some(index) = self.least_wanted() else { return };
            self.0.remove(index).1.abort();
        }
        self.0.push((peer, tokio::spawn(connection).abort_handle()));
    }

    /// The oldest stranger from the address with the most strangers, so that a flood displaces itself.
    fn least_wanted(&self) -> Option<usize> {
        let mut by_address = HashMap::new();
        for (index, (peer, _)) in self.0.iter().enumerate() {
            if !peer.is_known.load(Ordering::Relaxed) {
                by_address.entry(peer.address).or_insert((0, index)).0 += 1;
            }
        }
        let worst = by_address.into_values().max_by_key(|&(count, oldest)| (count, MOST - oldest));
        worst.map(|(_, oldest)| oldest)
    }
}
