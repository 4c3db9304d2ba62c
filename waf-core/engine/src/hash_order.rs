//! The order of libmodsecurity's collections, for undoing
//! [`Deviation::CollectionOrder`](crate::Deviation::CollectionOrder).
//!
//! A collection there is a libstdc++ `unordered_multimap`: one list of all entries, in which those
//! of a bucket are adjacent, and a bucket goes to the front when it gets its first.

use std::collections::VecDeque;

use crate::Pairs;

/// The bucket counts that follow `reserve(10)`. The table grows when it has as many entries as
/// buckets and gets another. Beyond the last, the order is no longer the library's.
const BUCKET_COUNTS: [usize; 19] = [
    11, 23, 47, 97, 199, 409, 823, 1_741, 3_739, 7_517, 15_173, 30_727, 62_233, 126_271, 256_279,
    520_241, 1_056_323, 2_144_977, 4_355_707,
];

/// The indices of `pairs` in the order in which the library's table iterates over them.
///
/// A rule sees this order for `ARGS:key`, and its reverse for `ARGS` and `ARGS:/regex/`.
pub fn hash_order(pairs: &Pairs) -> Vec<usize> {
    let hashes: Vec<usize> = pairs.iter().map(|(key, _)| hash(key)).collect();
    let mut larger = BUCKET_COUNTS[1..].iter();
    let mut table = Table::new(BUCKET_COUNTS[0]);
    for (index, (key, _)) in pairs.iter().enumerate() {
        if index == table.buckets.len()
            && let Some(&count) = larger.next()
        {
            table = table.rehash(count, &hashes);
        }
        // An entry goes before the first with the same key, or else before the whole bucket.
        let bucket = table.bucket(hashes[index]);
        let twin = bucket.iter().position(|&other| {
            hashes[other] == hashes[index] && pairs.get(other).0.eq_ignore_ascii_case(key)
        });
        bucket.insert(twin.unwrap_or(0), index);
    }
    table.entries().collect()
}

/// The sum of `tolower` over signed chars. glibc maps each negative one to its unsigned value,
/// except -1, which is EOF.
fn hash(key: &[u8]) -> usize {
    key.iter().fold(0, |sum: usize, &byte| match byte {
        0xff => sum.wrapping_sub(1),
        _ => sum.wrapping_add(byte.to_ascii_lowercase().into()),
    })
}

struct Table {
    buckets: Vec<VecDeque<usize>>,
    /// The buckets in use, oldest first.
    used: Vec<usize>,
}

impl Table {
    fn new(buckets: usize) -> Self {
        Self { buckets: vec![VecDeque::new(); buckets], used: Vec::new() }
    }

    /// The bucket for an entry that is about to be added.
    fn bucket(&mut self, hash: usize) -> &mut VecDeque<usize> {
        let number = hash % self.buckets.len();
        if self.buckets[number].is_empty() {
            self.used.push(number);
        }
        &mut self.buckets[number]
    }

    fn entries(&self) -> impl Iterator<Item = usize> {
        self.used.iter().rev().flat_map(|&number| self.buckets[number].iter().copied())
    }

    /// Each entry goes to the front of its new bucket, or right after its predecessor if that
    /// went to the same one.
    fn rehash(&self, buckets: usize, hashes: &[usize]) -> Self {
        let mut table = Self::new(buckets);
        let entries: Vec<usize> = self.entries().collect();
        for run in entries.chunk_by(|&a, &b| hashes[a] % buckets == hashes[b] % buckets) {
            let bucket = table.bucket(hashes[run[0]]);
            run.iter().rev().for_each(|&index| bucket.push_front(index));
        }
        table
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(keys: &[u8]) -> Vec<usize> {
        let mut pairs = Pairs::default();
        keys.split(|&byte| byte == b' ').for_each(|key| pairs.push(key, b""));
        hash_order(&pairs)
    }

    // The expected orders were printed by GCC 12's table, with libmodsecurity's hash and equality.

    #[test]
    fn equal_and_colliding_keys_are_placed_as_by_libstdcxx() {
        assert_eq!(order(b"a b c"), [2, 1, 0]);
        assert_eq!(order(b"id q ID page id"), [3, 1, 4, 2, 0]);
        assert_eq!(order(b"ab ba l ab a"), [4, 2, 1, 3, 0]);
        assert_eq!(order(b"\xff \xc3\xa9 \xfe a\xff z"), [3, 4, 2, 1, 0]);
    }

    #[test]
    fn growth_reorders_as_in_libstdcxx() {
        let keys = b"k0 k1 k2 k3 k4 k5 k6 k7 k8 k9 k10 k11 k1 k12 k13 k14 k15 k16 k17 k18 k19 \
                     k20 k21 k22 K1";
        let expected = [
            8, 17, 7, 16, 6, 15, 23, 14, 5, 4, 22, 13, 3, 21, 11, 10, 2, 24, 12, 1, 0, 9, 18, 19,
            20,
        ];
        assert_eq!(order(keys), expected);
    }
}
