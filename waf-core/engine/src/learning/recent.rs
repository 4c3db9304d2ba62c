//! A worker's own cache, for repeats that are younger than the learner's window.

use std::hash::{BuildHasher, RandomState};

use memmap2::{Advice, MmapMut};

use super::entry::{self, Entry};
use crate::cpu::prefetch;
use crate::matcher::Matches;

/// What the caches of one process take together, and the bounds for each.
const BUDGET: usize = 16 << 20;
const FEWEST_BYTES: usize = 8 << 10;
const MOST_BYTES: usize = 8 << 20;
/// The buckets take one part in so many.
const BUCKET_SHARE: usize = 16;
const CACHE_LINE: usize = 64;
const POSITION_BITS: u32 = 48;
const POSITION: u64 = (1 << POSITION_BITS) - 1;

/// Two slots, the newer first. A slot is the top of a hash and a position, or zero.
type Bucket = [u8; 16];

/// The newest results, written round and round one buffer so that the oldest give way.
pub struct Recent {
    /// That buffer, and then the buckets, whose number is a power of two.
    memory: MmapMut,
    /// The length of the buffer.
    lap: usize,
    /// How many bytes have been written or stepped over, plus one lap so that no position is zero.
    end: u64,
    /// Where `end` is in the buffer.
    offset: usize,
    seed: u64,
}

impl Recent {
    /// A cache with its share of the budget, where there are so many `sites`. None without memory.
    pub fn one_of(sites: usize) -> Option<Self> {
        Self::new((BUDGET / sites.next_power_of_two()).clamp(FEWEST_BYTES, MOST_BYTES))
    }

    fn new(size: usize) -> Option<Self> {
        let memory = MmapMut::map_anon(size).ok()?;
        // Look-ups land anywhere in it, and it holds session cookies. It works without either.
        let _ = [Advice::HugePage, Advice::DontDump].map(|advice| memory.advise(advice));
        let (lap, seed) = (size - size / BUCKET_SHARE, RandomState::new().hash_one(0));
        Some(Self { memory, lap, end: lap as u64, offset: 0, seed })
    }

    /// The first step of a look-up. It and the second only start a load from memory, so that
    /// those of many look-ups can overlap.
    #[inline]
    pub fn hash(&self, bank: usize, value: &[u8]) -> u64 {
        let hash = entry::hash(self.seed, bank, value);
        prefetch(self.bucket(hash));
        hash
    }

    /// The second step.
    #[inline]
    pub fn approach(&self, hash: u64) {
        if let Some(entry) = self.candidates(hash).next() {
            entry.iter().step_by(CACHE_LINE).take(2).for_each(prefetch);
        }
    }

    #[inline]
    pub fn find(&self, hash: u64, bank: usize, value: &[u8]) -> Option<Matches> {
        self.candidates(hash).find_map(|entry| entry::read(entry, bank, value))
    }

    fn bucket(&self, hash: u64) -> &Bucket {
        let buckets: &[Bucket] = self.memory[self.lap..].as_chunks().0;
        &buckets[hash as usize & (buckets.len() - 1)]
    }

    /// The buffer from each entry on that may have this hash.
    fn candidates(&self, hash: u64) -> impl Iterator<Item = &[u8]> {
        let slots = u128::from_le_bytes(*self.bucket(hash));
        [slots as u64, (slots >> 64) as u64].into_iter().filter_map(move |slot| {
            // An entry that has been lapped must not be read: a client's bytes lie there now.
            let age = (self.end - (slot & POSITION)) as usize;
            if slot == 0 || (slot ^ hash) & !POSITION != 0 || age > self.lap {
                return None;
            }
            let start = self.offset.checked_sub(age).unwrap_or(self.offset + self.lap - age);
            Some(&self.memory[start..self.lap])
        })
    }

    pub fn insert(&mut self, entry: Entry<'_>) {
        if self.end > POSITION - 2 * self.lap as u64 {
            self.memory[self.lap..].fill(0);
            (self.end, self.offset) = (self.lap as u64, 0);
        }
        let size = entry::size(entry.value.len());
        if self.offset + size > self.lap {
            (self.end, self.offset) = (self.end + (self.lap - self.offset) as u64, 0);
        }
        let (entries, buckets) = self.memory.split_at_mut(self.lap);
        entry.write(&mut entries[self.offset..][..size]);
        let buckets: &mut [Bucket] = buckets.as_chunks_mut().0;
        let hash = entry::hash(self.seed, entry.bank, entry.value);
        let bucket = &mut buckets[hash as usize & (buckets.len() - 1)];
        *bucket = (u128::from_le_bytes(*bucket) << 64 | u128::from(hash & !POSITION | self.end))
            .to_le_bytes();
        (self.end, self.offset) = (self.end + size as u64, self.offset + size);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::learning::LONGEST_CACHED;
    use crate::matcher::TestSet;

    #[test]
    fn many_sites_divide_the_budget() {
        for sites in [1, 2, 3, 200, 2048] {
            assert!(sites * Recent::one_of(sites).unwrap().memory.len() <= BUDGET, "{sites}");
        }
        assert!(Recent::one_of(usize::MAX / 2).unwrap().lap >= entry::size(LONGEST_CACHED));
    }

    #[test]
    fn keeps_the_newest_and_never_reads_what_was_lapped() {
        let matches = |number| Matches { known: TestSet([number; 4]), hits: TestSet::EMPTY };
        let value = |number: u64| format!("{number:0width$}", width = number as usize % 300);
        let find = |recent: &Recent, number| {
            let value = value(number).into_bytes();
            recent.find(recent.hash(0, &value), 0, &value)
        };
        let mut recent = Recent::new(512 << 10).unwrap();
        for number in 0..20_000 {
            recent.insert(Entry {
                bank: 0,
                value: value(number).as_bytes(),
                matches: matches(number),
            });
            assert_eq!(find(&recent, number), Some(matches(number)));
        }
        let kept = (0..20_000).filter(|&number| {
            let found = find(&recent, number);
            found.inspect(|&found| assert_eq!(found, matches(number))).is_some()
        });
        assert!(kept.min() > Some(15_000));
    }
}
