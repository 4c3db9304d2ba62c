//! Limits how fast passwords can be guessed.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::secret::Hash;

const MOST_KEYS: usize = 20_000;

/// What attempts are counted under.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub enum Key {
    /// Whether or not a user has it.
    Name(Hash),
    Network(IpAddr),
    /// Something that only a user can have: a device's cookie, or a credential.
    Proof(Hash),
}

impl Key {
    pub fn name(name: &str) -> Self {
        Self::Name(Hash::of(&name.to_ascii_lowercase()))
    }

    /// One IPv6 client has a whole /64.
    pub fn network(address: IpAddr) -> Self {
        Self::Network(match address {
            IpAddr::V4(_) => address,
            IpAddr::V6(it) => Ipv6Addr::from_bits(it.to_bits() >> 64 << 64).into(),
        })
    }

    /// How many failures it may have at once, and how long each takes to be forgotten.
    fn allowance(self) -> (u32, Duration) {
        match self {
            Self::Name(_) | Self::Proof(_) => (5, Duration::from_secs(60)),
            Self::Network(_) => (20, Duration::from_secs(30)),
        }
    }
}

/// For each key, when all its failures will have been forgotten.
#[derive(Default)]
pub struct Throttle(Mutex<HashMap<Key, Instant>>);

impl Throttle {
    /// Counts an attempt as a failure before it is made, so that many at once gain nothing. If a
    /// key allows none, counts nothing and returns how long to wait.
    pub fn admit(&self, keys: &[Key], now: Instant) -> Result<(), Duration> {
        let mut all = self.lock();
        if all.len() >= MOST_KEYS {
            all.retain(|_, clear| *clear > now);
        }
        let wait = |key: &Key| {
            let (burst, each) = key.allowance();
            match all.get(key) {
                Some(&clear) => (clear - now).saturating_sub(each * (burst - 1)),
                // To make room would be to forget failures.
                None if all.len() >= MOST_KEYS && !matches!(key, Key::Proof(_)) => each,
                None => Duration::ZERO,
            }
        };
        if let Some(longest) = keys.iter().map(wait).max().filter(|it| !it.is_zero()) {
            return Err(longest);
        }
        for &key in keys {
            let clear = all.entry(key).or_insert(now);
            *clear = now.max(*clear) + key.allowance().1;
        }
        Ok(())
    }

    /// Takes back the count of an attempt that succeeded.
    pub fn forgive(&self, keys: &[Key]) {
        let mut all = self.lock();
        for &key in keys {
            all.entry(key).and_modify(|clear| *clear -= key.allowance().1);
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Key, Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gets_five_failures_and_then_one_a_minute() {
        let (throttle, start) = (Throttle::default(), Instant::now());
        let admitted = (0..150).filter(|&second| {
            let name = Key::name(if second % 2 == 0 { "root" } else { "ROOT" });
            throttle.admit(&[name], start + Duration::from_secs(second)).is_ok()
        });
        assert_eq!(admitted.collect::<Vec<_>>(), [0, 1, 2, 3, 4, 60, 120]);
    }

    #[test]
    fn a_network_gets_twenty_whatever_the_names_and_successes_are_free() {
        let (throttle, now) = (Throttle::default(), Instant::now());
        let keys = |n: u32| {
            [Key::name(&n.to_string()), Key::network(format!("2001:db8::{n}").parse().unwrap())]
        };
        for _ in 0..50 {
            assert_eq!(throttle.admit(&keys(0), now), Ok(()));
            throttle.forgive(&keys(0));
        }
        assert_eq!((0..50).filter(|&n| throttle.admit(&keys(n), now).is_ok()).count(), 20);
    }

    #[test]
    fn a_full_table_still_admits_a_known_device() {
        let (throttle, now) = (Throttle::default(), Instant::now());
        (0..MOST_KEYS).for_each(|n| throttle.admit(&[Key::name(&n.to_string())], now).unwrap());
        assert!(throttle.admit(&[Key::name("new")], now).is_err());
        assert_eq!(throttle.admit(&[Key::Proof(Hash::of("device"))], now), Ok(()));
        assert_eq!(throttle.admit(&[Key::name("new")], now + Duration::from_secs(60)), Ok(()));
    }
}
