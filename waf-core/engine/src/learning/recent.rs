//! A worker's own cache, for repeats that are younger than the learner's window.

use std::hash::{BuildHasher, RandomState};

use super::entry::{self, Entry};
use crate::matcher::Matches;

const BYTES: usize = 512 << 10;
const BUCKETS: usize = 4096;
const POSITION_BITS: u32 = 48;
const POSITION: u64 = (1 << POSITION_BITS) - 1;

/// The newest results, written round and round one buffer so that the oldest give way.
pub struct Recent {
    bytes: Vec<u8>,
    /// How many bytes have been written or stepped over, plus one lap so that no position is zero.
    end: u64,
    /// The top of a hash and the position of an entry, the newer first.
    buckets: Vec<[u64; 2]>,
    seed: u64,
}

impl Recent {
    pub fn new() -> Self {
        let seed = RandomState::new().hash_one(0);
        Self { bytes: vec![0; BYTES], end: BYTES as u64, buckets: vec![[0; 2]; BUCKETS], seed }
    }

    pub fn find(&self, bank: usize, value: &[u8]) -> Option<Matches> {
        let hash = entry::hash(self.seed, bank, value);
        self.buckets[hash as usize % BUCKETS].iter().find_map(|&slot| {
            // An entry that has been lapped must not be read: a client's bytes lie there now.
            let position = slot & POSITION;
            let is_whole = position != 0 && self.end - position <= BYTES as u64;
            (is_whole && (slot ^ hash) & !POSITION == 0)
                .then(|| entry::read(&self.bytes[position as usize % BYTES..], bank, value))?
        })
    }

    pub fn insert(&mut self, entry: Entry<'_>) {
        if self.end > POSITION - 2 * BYTES as u64 {
            *self = Self::new();
        }
        let size = entry::size(entry.value.len());
        if self.end as usize % BYTES + size > BYTES {
            self.end = self.end.next_multiple_of(BYTES as u64);
        }
        entry.write(&mut self.bytes[self.end as usize % BYTES..][..size]);
        let hash = entry::hash(self.seed, entry.bank, entry.value);
        let bucket = &mut self.buckets[hash as usize % BUCKETS];
        *bucket = [hash & !POSITION | self.end, bucket[0]];
        self.end += size as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matcher::TestSet;

    #[test]
    fn keeps_the_newest_and_never_reads_what_was_lapped() {
        let matches = |number| Matches { known: TestSet([number; 4]), hits: TestSet::EMPTY };
        let value = |number: u64| format!("{number:0width$}", width = number as usize % 300);
        let mut recent = Recent::new();
        for number in 0..20_000 {
            recent.insert(Entry {
                bank: 0,
                value: value(number).as_bytes(),
                matches: matches(number),
            });
            assert_eq!(recent.find(0, value(number).as_bytes()), Some(matches(number)));
        }
        let kept = (0..20_000).filter(|&number| {
            let found = recent.find(0, value(number).as_bytes());
            found.inspect(|&found| assert_eq!(found, matches(number))).is_some()
        });
        assert!(kept.min() > Some(15_000));
    }
}
