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
