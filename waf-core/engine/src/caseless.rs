//! Finds names, whatever their ASCII case, that are stored elsewhere.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// A hash index over numbered names. Its seed is random, for clients choose some of the names.
#[derive(Clone, Debug, Default)]
pub struct CaselessIndex {
    numbers: HashTable<usize>,
    seed: RandomState,
    /// A bit for the length of each name, which rules out most others without a hash.
    lengths: u64,
}

impl CaselessIndex {
    /// The number of `name`, where `name_of` gives the name of each number inserted.
    pub fn find<'a>(&self, name: &[u8], name_of: impl Fn(usize) -> &'a [u8]) -> Option<usize> {
        if self.lengths & length_bit(name) == 0 {
            return None;
        }
        let is_it = |&number: &usize| name_of(number).eq_ignore_ascii_case(name);
        self.numbers.find(hash(&self.seed, name), is_it).copied()
    }

    /// Adds a number whose name is not yet in the index.
    pub fn insert<'a>(&mut self, number: usize, name_of: impl Fn(usize) -> &'a [u8]) {
        self.lengths |= length_bit(name_of(number));
        let hash_of = |&number: &usize| hash(&self.seed, name_of(number));
        self.numbers.insert_unique(hash_of(&number), number, hash_of);
    }

    pub fn clear(&mut self) {
        self.numbers.clear();
        self.lengths = 0;
    }
}

fn length_bit(name: &[u8]) -> u64 {
    1 << (name.len() % 64)
}

fn hash(seed: &RandomState, name: &[u8]) -> u64 {
    let (mut hasher, (words, rest)) = (seed.build_hasher(), name.as_chunks());
    words.iter().for_each(|&word| hasher.write_u64(lower_case(u64::from_le_bytes(word))));
    let last = rest.iter().fold(rest.len() as u64, |word, &byte| word << 8 | u64::from(byte));
    hasher.write_u64(lower_case(last));
    hasher.finish()
}

/// Of eight bytes at once. Each sum carries into a byte's top bit from some letter on.
fn lower_case(word: u64) -> u64 {
    const EACH: u64 = u64::from_le_bytes([1; 8]);
    let at_least = |byte: u8| (word & (0x7f * EACH)) + (0x80 - u64::from(byte)) * EACH;
    word | (at_least(b'A') & !at_least(b'Z' + 1) & !word & (0x80 * EACH)) >> 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_capitals_change() {
        for (byte, other) in (0..=0xff).flat_map(|byte| [0, b'Z', 0xff].map(|other| (byte, other)))
        {
            let bytes = [other, byte, other, other, byte, byte, other, byte];
            let expected = u64::from_le_bytes(bytes.map(|it| it.to_ascii_lowercase()));
            assert_eq!(lower_case(u64::from_le_bytes(bytes)), expected);
        }
    }
}
