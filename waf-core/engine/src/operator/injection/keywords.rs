//! libinjection's table of SQL words, with the latest answers kept. Most of its time otherwise goes
//! into a binary search of nearly ten thousand entries, for words that keep coming back.

use std::cell::RefCell;
use std::ffi::{c_char, c_int, c_void};
use std::{ptr, slice};

const LOOKUP_WORD: c_int = 1;
const LOOKUP_FINGERPRINT: c_int = 4;
const SLOT_BITS: u32 = 10;
/// A slot holds a word, its length plus one, and its kind.
const LONGEST_KEPT: usize = size_of::<u128>() - 2;

#[link(name = "modsecurity")]
unsafe extern "C" {
    fn libinjection_sqli_lookup_word(
        state: *mut c_void,
        question: c_int,
        word: *const c_char,
        len: usize,
    ) -> c_char;
}

/// The kind of token that the table gives `word`, in either case, or NUL if it lacks it.
///
/// The table never changes, and a slot answers only for the very word that it holds.
pub fn look_up(word: &[u8]) -> u8 {
    thread_local!(static SLOTS: RefCell<Vec<u128>> = RefCell::new(vec![0; 1 << SLOT_BITS]));
    if word.len() > LONGEST_KEPT {
        return search(word);
    }
    let key = word.iter().fold(0, |key, &byte| key << 8 | u128::from(byte));
    let key = key << 8 | (word.len() as u128 + 1);
    let hash = (key as u64 ^ (key >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    SLOTS.with_borrow_mut(|slots| {
        let slot = &mut slots[(hash >> (u64::BITS - SLOT_BITS)) as usize];
        if *slot >> 8 != key {
            *slot = key << 8 | u128::from(search(word));
        }
        *slot as u8
    })
}

fn search(word: &[u8]) -> u8 {
    let (state, text) = (ptr::null_mut(), word.as_ptr().cast());
    // SAFETY: this question ignores the state, and reads `word` only up to the length.
    unsafe { libinjection_sqli_lookup_word(state, LOOKUP_WORD, text, word.len()) as u8 }
}

/// Stands in for the library's own look-up, which searches the table for every question but one.
///
/// # Safety
///
/// For libinjection to call, with its state and a word of that length.
pub unsafe extern "C" fn answer(
    state: *mut c_void,
    question: c_int,
    word: *const c_char,
    len: usize,
) -> c_char {
    // SAFETY: the arguments are the library's own.
    unsafe {
        match question {
            LOOKUP_FINGERPRINT => libinjection_sqli_lookup_word(state, question, word, len),
            _ => look_up(slice::from_raw_parts(word.cast(), len)) as c_char,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(20_000))]

        #[test]
        fn a_kept_answer_is_the_tables(word in "(\0|or|OR|in|x|select|current_user|[a-z]){0,3}") {
            prop_assert_eq!(look_up(word.as_bytes()), search(word.as_bytes()));
        }
    }
}
