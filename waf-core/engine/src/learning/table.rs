//! The learner's table of results, in one flat array of bytes.
//!
//! It holds the hash's seed, the number of slots, the slots, and the entries. A slot is the top
//! half of a hash and an entry's offset, or zero. Every read is checked, so that damaged bytes
//! cannot hurt the reader.

use super::entry::{self, Entry};
use crate::matcher::Matches;

const WORD: usize = 8;
const HEADER_WORDS: usize = 2;
const SLOTS_PER_ENTRY: usize = 2;
/// A look-up gives up after this many slots, whatever the values.
const MOST_PROBES: usize = 8;
const TAG: u64 = u64::MAX << 32;

/// The bytes that an entry with a value of this length adds to a table.
pub fn entry_size(value_length: usize) -> usize {
    entry::size(value_length) + SLOTS_PER_ENTRY * WORD
}

/// Lays out `entries`, of which the earlier get the better slots. The rare one that finds no slot
/// is left out. `seed` must be unknown to clients.
pub fn build_table(entries: &[Entry<'_>], seed: u64) -> Vec<u8> {
    let slots = entries.len() * SLOTS_PER_ENTRY;
    let mut words = vec![0; HEADER_WORDS + slots];
    words[..HEADER_WORDS].copy_from_slice(&[seed, slots as u64]);
    let mut stored = Vec::new();
    for entry in entries {
        let hash = entry::hash(seed, entry.bank, entry.value);
        let Ok(offset) = u32::try_from(words.len() * WORD + stored.len()) else { break };
        if let Some(free) = probes(hash, slots).find(|&word| words[word] == 0) {
            words[free] = hash & TAG | u64::from(offset);
            let start = stored.len();
            stored.resize(start + entry::size(entry.value.len()), 0);
            entry.write(&mut stored[start..]);
        }
    }
    words.into_iter().flat_map(u64::to_le_bytes).chain(stored).collect()
}

/// The indices of the words that may hold a hash's slot.
fn probes(hash: u64, slots: usize) -> impl Iterator<Item = usize> {
    let first = ((hash & !TAG) * u64::from(slots as u32)) >> 32;
    let all = (first as usize..slots).chain(0..first as usize);
    all.take(MOST_PROBES).map(|slot| HEADER_WORDS + slot)
}

/// What `table` has for this value.
pub fn find(table: &[u8], bank: usize, value: &[u8]) -> Option<Matches> {
    let word = |index: usize| table.as_chunks().0.get(index).copied().map(u64::from_le_bytes);
    let hash = entry::hash(word(0)?, bank, value);
    (probes(hash, word(1)? as usize).map_while(word))
        .take_while(|&slot| slot != 0)
        .filter(|slot| (slot ^ hash) & TAG == 0)
        .find_map(|slot| entry::read(table.get((slot & !TAG) as usize..)?, bank, value))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn matches(number: usize) -> Matches {
        Matches { known: [number % 256, 7].into_iter().collect(), hits: [7].into_iter().collect() }
    }

    fn table_of(values: &[String]) -> Vec<u8> {
        let entries = values.iter().enumerate().map(|(number, value)| Entry {
            bank: 1,
            value: value.as_bytes(),
            matches: matches(number),
        });
        build_table(&entries.collect::<Vec<_>>(), 42)
    }

    #[test]
    fn finds_a_value_only_whole_and_in_its_bank() {
        let values: Vec<String> = (0..1000).map(|number| format!("value {number}")).collect();
        let table = table_of(&values);
        let found = values.iter().enumerate().filter(|(number, value)| {
            find(&table, 1, value.as_bytes())
                .inspect(|it| assert_eq!(*it, matches(*number)))
                .is_some()
        });
        assert!(found.count() > 980);
        assert_eq!(find(&table, 0, b"value 1"), None);
        assert_eq!(find(&table, 1, b"value "), None);
        assert_eq!(find(&table_of(&[]), 1, b""), None);
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn a_damaged_table_holds_no_other_value(at in 0..200usize, byte: u8, length in 0..200usize) {
            let mut table = table_of(&["abc".into(), "defgh".into()]);
            table[at] = byte;
            table.truncate(length);
            prop_assert_eq!(find(&table, 1, b"xyz"), None);
        }
    }
}
