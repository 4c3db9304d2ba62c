//! How often each value occurs, in bounded memory and against an attacker who picks the values.
//!
//! A value's first sighting leaves only its hash, so values that never repeat take no room from
//! those that do. When the room is used up all the same, the rarest go.

use std::hash::{BuildHasher, RandomState};

use hashbrown::HashTable;

/// Frequencies halve in each window that samples this many values. A quieter window ages them in
/// proportion, so that a pause in the traffic forgets nothing.
const FULL_WINDOW: f64 = 200_000.0;
/// A value whose frequency has fallen below this is forgotten.
const LEAST_FREQUENCY: f64 = 0.25;
/// One byte in this many goes to the hashes of first sightings.
const SIGHTINGS_SHARE: usize = 8;

/// The values that repeat, each with a `T` of the caller's.
pub struct Census<T> {
    /// SipHash under a random key: nobody can aim values at one slot.
    hasher: RandomState,
    /// The hashes of recent first sightings, each in the one slot that it may have.
    /// Empty until there is one.
    sightings: Vec<u32>,
    slots: usize,
    tracked: HashTable<Tracked<T>>,
    bytes: usize,
    most_bytes: usize,
    in_window: u64,
    total: f64,
}

/// A value that has been seen more than once.
pub struct Tracked<T> {
    pub bank: usize,
    pub value: Box<[u8]>,
    /// Its sightings, the older ones discounted: an exponential moving average, unscaled.
    pub frequency: f64,
    pub data: T,
    hash: u64,
}

impl<T> Tracked<T> {
    /// The hash table may be half empty.
    fn size(&self) -> usize {
        2 * size_of::<Self>() + self.value.len()
    }
}

impl<T: Default> Census<T> {
    pub fn new(most_bytes: usize) -> Self {
        let mut census = Self {
            hasher: RandomState::new(),
            sightings: Vec::new(),
            slots: 0,
            tracked: HashTable::new(),
            bytes: 0,
            most_bytes: 0,
            in_window: 0,
            total: 0.0,
        };
        census.resize(most_bytes);
        census
    }

    /// Gives it more room or less.
    pub fn resize(&mut self, most_bytes: usize) {
        // Other slots lose the first sightings, so only a large change gives them.
        let slots = 1 << (most_bytes / SIGHTINGS_SHARE / size_of::<u32>()).max(1).ilog2();
        if slots != self.slots {
            (self.slots, self.sightings) = (slots, Vec::new());
        }
        self.most_bytes = most_bytes - most_bytes / SIGHTINGS_SHARE;
        if self.bytes > self.most_bytes {
            self.drop_rarest();
            self.tracked.shrink_to_fit(|it| it.hash);
        }
    }

    /// Counts a sighting, and calls `update` if the value is tracked.
    pub fn count(&mut self, bank: usize, value: &[u8], update: impl FnOnce(&mut T)) {
        self.in_window += 1;
        self.total += 1.0;
        let hash = self.hasher.hash_one((bank, value));
        let is_it = |it: &Tracked<T>| it.bank == bank && *it.value == *value;
        if let Some(tracked) = self.tracked.find_mut(hash, is_it) {
            tracked.frequency += 1.0;
            update(&mut tracked.data);
        } else if self.was_sighted(hash) {
            let mut new =
                Tracked { bank, value: value.into(), frequency: 2.0, data: T::default(), hash };
            update(&mut new.data);
            self.bytes += new.size();
            self.tracked.insert_unique(hash, new, |it| it.hash);
            if self.bytes > self.most_bytes {
                self.drop_rarest();
            }
        }
    }

    /// Records a first sighting, or uses it up if this is the second.
    fn was_sighted(&mut self, hash: u64) -> bool {
        if self.sightings.is_empty() {
            self.sightings = vec![0; self.slots];
        }
        let (slot, mark) = (hash as u32 as usize % self.sightings.len(), (hash >> 32) as u32 | 1);
        let was_sighted = self.sightings[slot] == mark;
        self.sightings[slot] = if was_sighted { 0 } else { mark };
        was_sighted
    }

    /// Frees a quarter of the room at once, which spreads the cost of sorting thinly.
    fn drop_rarest(&mut self) {
        let mut all: Vec<_> = self.tracked.drain().collect();
        all.sort_unstable_by(|a, b| b.frequency.total_cmp(&a.frequency));
        self.bytes = 0;
        for tracked in all {
            if self.bytes + tracked.size() > self.most_bytes / 4 * 3 {
                break;
            }
            self.bytes += tracked.size();
            self.tracked.insert_unique(tracked.hash, tracked, |it| it.hash);
        }
    }

    /// The tracked values, in no order.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Tracked<T>> {
        self.tracked.iter_mut()
    }

    /// The sightings in this window.
    pub fn in_window(&self) -> u64 {
        self.in_window
    }

    /// All sightings, discounted as the frequencies are.
    pub fn total(&self) -> f64 {
        self.total
    }

    /// Discounts what has been counted so far.
    pub fn close_window(&mut self) {
        let fullness = std::mem::take(&mut self.in_window) as f64 / FULL_WINDOW;
        let kept = 0.5_f64.powf(fullness.min(1.0));
        self.total *= kept;
        self.tracked.retain(|tracked| {
            tracked.frequency *= kept;
            tracked.frequency >= LEAST_FREQUENCY
        });
        self.bytes = self.tracked.iter().map(Tracked::size).sum();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOM: usize = 64 << 10;

    fn count(census: &mut Census<()>, value: &str, times: usize) {
        (0..times).for_each(|_| census.count(0, value.as_bytes(), |()| ()));
    }

    fn frequency(census: &mut Census<()>, value: &str) -> Option<f64> {
        census.iter_mut().find(|it| *it.value == *value.as_bytes()).map(|it| it.frequency)
    }

    #[test]
    fn a_value_is_tracked_from_its_second_sighting_in_a_bank() {
        let mut census = Census::new(ROOM);
        census.count(1, b"a", |()| ());
        count(&mut census, "a", 1);
        assert_eq!(frequency(&mut census, "a"), None);
        count(&mut census, "a", 4);
        assert_eq!(frequency(&mut census, "a"), Some(5.0));
        assert_eq!((census.in_window(), census.total()), (6, 6.0));
    }

    #[test]
    fn one_off_values_take_no_room() {
        let mut census = Census::new(ROOM);
        count(&mut census, "rare", 2);
        (0..50_000).for_each(|n| count(&mut census, &format!("nonce {n}"), 1));
        assert_eq!(frequency(&mut census, "rare"), Some(2.0));
        // Two of them may share a slot and a mark, once in some ten thousand runs.
        assert!(census.iter_mut().count() <= 2);
    }

    #[test]
    fn a_flood_of_pairs_stays_in_bounds_and_leaves_the_frequent_values() {
        let mut census = Census::new(ROOM);
        (0..100).for_each(|n| count(&mut census, &format!("old {n}"), 3));
        for n in 0..20_000 {
            count(&mut census, &format!("{n:0100}"), 2);
            count(&mut census, "new", usize::from(n % 10 == 0));
            assert!(census.bytes <= ROOM);
        }
        assert!(census.iter_mut().map(|it| it.size()).sum::<usize>() <= ROOM);
        assert!((0..100).all(|n| frequency(&mut census, &format!("old {n}")) == Some(3.0)));
        assert!(frequency(&mut census, "new") > Some(1900.0));
    }

    #[test]
    fn traffic_ages_frequencies_and_a_pause_does_not() {
        let mut census = Census::new(ROOM);
        count(&mut census, "old", 2);
        (0..100).for_each(|_| census.close_window());
        assert!(frequency(&mut census, "old") > Some(1.99));

        let mut after_a_full_window = || {
            count(&mut census, "", FULL_WINDOW as usize);
            census.close_window();
            frequency(&mut census, "old").map(|it| (it * 100.0).round() / 100.0)
        };
        assert_eq!([(); 3].map(|()| after_a_full_window()), [Some(1.0), Some(0.5), None]);
    }
}
