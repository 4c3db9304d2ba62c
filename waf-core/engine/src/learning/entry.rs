//! A cached result as both caches store it: the bank and the value's length, the value, and then
//! the two sets of its [`Matches`].

use std::hash::{BuildHasher, Hasher};

use foldhash::quality::FixedState;

use crate::matcher::{Matches, TestSet};

const HEAD: usize = 8;
const SET: usize = size_of::<TestSet>();

/// A value, and what is known of it in one bank.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    /// The bank.
    pub bank: usize,
    /// The whole value.
    pub value: &'a [u8],
    /// The results.
    pub matches: Matches,
}

pub fn size(value_length: usize) -> usize {
    HEAD + value_length + 2 * SET
}

/// Only finds the slot, for clients choose the values: [`read`] compares them in full.
pub fn hash(seed: u64, bank: usize, value: &[u8]) -> u64 {
    let mut hasher = FixedState::with_seed(seed).build_hasher();
    hasher.write_usize(bank);
    hasher.write(value);
    hasher.finish()
}

fn head(bank: usize, value: &[u8]) -> [u8; HEAD] {
    ((bank as u64) << 32 | value.len() as u64).to_le_bytes()
}

impl Entry<'_> {
    /// Fills `out`, which has the entry's [`size`].
    pub(super) fn write(&self, out: &mut [u8]) {
        let (key, sets) = out.split_at_mut(HEAD + self.value.len());
        key[..HEAD].copy_from_slice(&head(self.bank, self.value));
        key[HEAD..].copy_from_slice(self.value);
        let words = self.matches.known.0.into_iter().chain(self.matches.hits.0);
        sets.as_chunks_mut()
            .0
            .iter_mut()
            .zip(words)
            .for_each(|(out, word)| *out = word.to_le_bytes());
    }
}

/// The results in the entry that `bytes` starts with, if it is for this very value.
pub fn read(bytes: &[u8], bank: usize, value: &[u8]) -> Option<Matches> {
    let sets = bytes.strip_prefix(&head(bank, value))?.strip_prefix(value)?.get(..2 * SET)?;
    let (words, _) = sets.as_chunks();
    let set = |first: usize| TestSet(std::array::from_fn(|i| u64::from_le_bytes(words[first + i])));
    let known = set(0);
    Some(Matches { known, hits: set(SET / 8) & known })
}
