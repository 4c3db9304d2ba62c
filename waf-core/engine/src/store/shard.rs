//! One lock's share of the records, and which of them goes when it is full.

use std::ops::Range;

use super::Time;
use super::variables::LONGEST_RECORD;

/// What identifies a record.
pub(super) type Digest = [u8; 16];

const SLOTS: usize = 128;
const BYTES: usize = 2 * LONGEST_RECORD;

/// Records, packed in the order of their slots, so that free space is always in one piece.
///
/// Any bytes are a valid `Shard`, and zeroes are an empty one. The fields are parallel arrays so
/// that a search reads only digests.
#[repr(C)]
pub(super) struct Shard {
    count: u64,
    lengths: [u16; SLOTS],
    digests: [Digest; SLOTS],
    used: [Time; SLOTS],
    expires: [Time; SLOTS],
    bytes: [u8; BYTES],
}

impl Shard {
    pub(super) fn clear(&mut self) {
        self.count = 0;
    }

    /// Whether the records lie within the shard, on which the methods below rely. A file that was
    /// only partly written out when the power failed may hold anything.
    pub(super) fn is_sound(&self) -> bool {
        self.count <= SLOTS as u64 && self.start(self.count()) <= BYTES
    }

    /// A record's bytes, which are none if it is absent or has expired. Otherwise this counts as
    /// a use, and keeps it until `expires` at least.
    pub(super) fn touch(&mut self, digest: Digest, now: Time, expires: Time) -> &[u8] {
        let Some(slot) = self.find(digest).filter(|&slot| now < self.expires[slot]) else {
            return &[];
        };
        self.used[slot] = now;
        self.expires[slot] = self.expires[slot].max(expires);
        &self.bytes[self.span(slot)]
    }

    /// Gives a record new bytes, at most [`LONGEST_RECORD`]. With none, removes it.
    pub(super) fn put(&mut self, digest: Digest, record: &[u8], now: Time, expires: Time) {
        let slot = match self.find(digest) {
            Some(slot) if usize::from(self.lengths[slot]) == record.len() => slot,
            old => {
                if let Some(slot) = old {
                    self.remove(slot);
                }
                if record.is_empty() {
                    return;
                }
                self.allocate(record.len(), now)
            }
        };
        let span = self.span(slot);
        self.bytes[span].copy_from_slice(record);
        (self.digests[slot], self.used[slot], self.expires[slot]) = (digest, now, expires);
    }

    fn allocate(&mut self, length: usize, now: Time) -> usize {
        while self.count() == SLOTS || self.start(self.count()) + length > BYTES {
            let victim = (0..self.count()).min_by_key(|&s| (now < self.expires[s], self.used[s]));
            self.remove(victim.expect("an empty shard has room for any record"));
        }
        let slot = self.count();
        self.lengths[slot] = length as u16;
        self.count += 1;
        slot
    }

    fn remove(&mut self, slot: usize) {
        let (span, end) = (self.span(slot), self.start(self.count()));
        self.bytes.copy_within(span.end..end, span.start);
        let later = slot + 1..self.count();
        self.lengths.copy_within(later.clone(), slot);
        self.digests.copy_within(later.clone(), slot);
        self.used.copy_within(later.clone(), slot);
        self.expires.copy_within(later, slot);
        self.count -= 1;
    }

    fn count(&self) -> usize {
        self.count as usize
    }

    fn find(&self, digest: Digest) -> Option<usize> {
        self.digests[..self.count()].iter().position(|other| *other == digest)
    }

    fn start(&self, slot: usize) -> usize {
        self.lengths[..slot].iter().map(|&length| u32::from(length)).sum::<u32>() as usize
    }

    fn span(&self, slot: usize) -> Range<usize> {
        let start = self.start(slot);
        start..start + usize::from(self.lengths[slot])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn empty() -> Shard {
        Shard {
            count: 0,
            lengths: [0; SLOTS],
            digests: [[0; 16]; SLOTS],
            used: [0; SLOTS],
            expires: [0; SLOTS],
            bytes: [0; BYTES],
        }
    }

    #[test]
    fn use_keeps_a_record_from_expiring() {
        let mut shard = empty();
        shard.put([1; 16], b"a", 0, 10);
        assert_eq!(shard.touch([1; 16], 9, 19), b"a");
        assert_eq!(shard.touch([1; 16], 18, 18), b"a");
        assert_eq!(shard.touch([1; 16], 19, 29), b"");
    }

    #[test]
    fn expired_records_go_first_and_then_the_least_recently_used() {
        let mut shard = empty();
        for id in 0..SLOTS as u8 {
            shard.put([id; 16], &[id], id.into(), if id == 50 { 200 } else { 1000 });
        }
        shard.touch([0; 16], 300, 1000);
        let gone = |shard: &Shard| -> Vec<u8> {
            (0..SLOTS as u8).filter(|&id| shard.find([id; 16]).is_none()).collect()
        };
        shard.put([200; 16], b"new", 301, 1000);
        assert_eq!(gone(&shard), [50]);
        shard.put([201; 16], b"new", 302, 1000);
        assert_eq!(gone(&shard), [1, 50]);
        assert_eq!(shard.touch([51; 16], 303, 1000), [51]);
    }

    #[test]
    fn a_record_that_grows_makes_room_for_itself() {
        let mut shard = empty();
        shard.put([1; 16], b"small", 1, 100);
        shard.put([2; 16], &[2; LONGEST_RECORD], 2, 100);
        shard.put([3; 16], b"kept", 3, 100);
        shard.put([1; 16], &[1; LONGEST_RECORD], 4, 100);
        assert_eq!(shard.touch([1; 16], 5, 100), [1; LONGEST_RECORD]);
        assert_eq!(shard.touch([2; 16], 5, 100), b"");
        assert_eq!(shard.touch([3; 16], 5, 100), b"kept");
    }
}
