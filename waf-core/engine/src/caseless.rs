//! Finds names, whatever their ASCII case, that are stored elsewhere.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// A hash index over numbered names. Its seed is random, for clients choose some of the names.
#[derive(Clone, Debug, Default)]
pub struct CaselessIndex {
    numbers: HashTable<usize>,
    seed: RandomState,
}

impl CaselessIndex {
    /// The number of `name`, where `name_of` gives the name of each number inserted.
    pub fn find<'a>(&self, name: &[u8], name_of: impl Fn(usize) -> &'a [u8]) -> Option<usize> {
        if self.numbers.is_empty() {
            return None;
        }
        let is_it = |&number: &usize| name_of(number).eq_ignore_ascii_case(name);
        self.numbers.find(hash(&self.seed, name), is_it).copied()
    }

    /// Adds a number whose name is not yet in the index.
    pub fn insert<'a>(&mut self, number: usize, name_of: impl Fn(usize) -> &'a [u8]) {
        let hash_of = |&number: &usize| hash(&self.seed, name_of(number));
        self.numbers.insert_unique(hash_of(&number), number, hash_of);
    }

    pub fn clear(&mut self) {
        self.numbers.clear();
    }
}

fn hash(seed: &RandomState, name: &[u8]) -> u64 {
    let mut hasher = seed.build_hasher();
    let mut lower = [0; 32];
    for chunk in name.chunks(lower.len()) {
        let lower = &mut lower[..chunk.len()];
        lower.iter_mut().zip(chunk).for_each(|(lower, byte)| *lower = byte.to_ascii_lowercase());
        hasher.write(lower);
    }
    hasher.finish()
}
