//! Keeps looking up the names in a configuration, so that no one waits for a slow name server.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::lock;

const REFRESH: Duration = Duration::from_secs(30);
/// How long the first answer about a name is waited for.
const PATIENCE: Duration = Duration::from_secs(2);
/// Of one name. nginx goes on with those that it found at its last reload, so earlier ones are kept.
const MOST_ADDRESSES: usize = 256;

/// Addresses by `HOST:PORT`.
pub type Names = BTreeMap<String, Vec<IpAddr>>;

#[derive(Default)]
pub struct Directory {
    entries: Mutex<BTreeMap<String, Entry>>,
    answered: Condvar,
}

struct Entry {
    asked: Instant,
    /// None until the first answer.
    addresses: Option<Vec<IpAddr>>,
}

impl Directory {
    /// What is known of these now. All others are forgotten.
    pub fn names(self: &Arc<Self>, wanted: BTreeSet<String>) -> Names {
        let mut entries = lock(&self.entries);
        entries.retain(|name, _| wanted.contains(name));
        for name in wanted {
            let (asked, is_new) = (Instant::now(), !entries.contains_key(&name));
            let literal = name.parse::<SocketAddr>().ok().map(|it| vec![it.ip()]);
            let is_name = literal.is_none();
            let entry = entries.entry(name.clone()).or_insert(Entry { asked, addresses: literal });
            if is_name && (is_new || entry.asked.elapsed() > REFRESH) {
                entry.asked = asked;
                let directory = self.clone();
                // Without a thread, it is asked at the next refresh.
                _ = thread::Builder::new().spawn(move || directory.look_up(&name));
            }
        }
        let is_awaited = |it: &Entry| it.addresses.is_none() && it.asked.elapsed() < PATIENCE;
        let waited =
            self.answered.wait_timeout_while(entries, PATIENCE, |all| all.values().any(is_awaited));
        let (entries, _) = waited.unwrap_or_else(PoisonError::into_inner);
        entries
            .iter()
            .map(|(name, it)| (name.clone(), it.addresses.clone().unwrap_or_default()))
            .collect()
    }

    fn look_up(&self, name: &str) {
        let found = name.to_socket_addrs().into_iter().flatten().map(|it| it.ip());
        if let Some(entry) = lock(&self.entries).get_mut(name) {
            let known = entry.addresses.get_or_insert_default();
            for address in found {
                if !known.contains(&address) {
                    known.push(address);
                }
            }
            known.drain(..known.len().saturating_sub(MOST_ADDRESSES));
        }
        self.answered.notify_all();
    }
}
