//! `@pm` and `@pmFromFile`: whether a value contains one of a list of phrases.

mod library_trie;

use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;

use self::library_trie::LibraryTrie;
use crate::c_string::is_space;
use crate::{Deviation, Deviations};

/// Phrases to look for, ignoring ASCII case.
#[derive(Clone, Debug)]
pub struct Phrases {
    phrases: Vec<Vec<u8>>,
    automaton: AhoCorasick,
    library_trie: OnceLock<LibraryTrie>,
}

impl Phrases {
    /// Compiles `phrases`. Empty ones match nothing and are dropped.
    pub fn new(mut phrases: Vec<Vec<u8>>) -> Result<Self, String> {
        phrases.retain(|phrase| !phrase.is_empty());
        let automaton = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .build(&phrases)
            .map_err(|error| format!("the phrase list is too large: {error}"))?;
        Ok(Self { phrases, automaton, library_trie: OnceLock::new() })
    }

    /// The phrases, as they were written.
    pub fn phrases(&self) -> &[Vec<u8>] {
        &self.phrases
    }

    /// The phrase that ends first in `value`, as it was written; of several, the longest.
    ///
    /// With [`Deviation::PhraseAfterPartialPhrase`] undone, what libmodsecurity captures instead.
    pub fn find(&self, value: &[u8], undone: Deviations) -> Option<&[u8]> {
        if undone.contains(Deviation::PhraseAfterPartialPhrase) {
            let trie = self.library_trie.get_or_init(|| LibraryTrie::new(&self.phrases));
            return trie.find(value, &self.phrases);
        }
        self.automaton.find(value).map(|found| &*self.phrases[found.pattern()])
    }

    /// Where that phrase lies.
    pub(super) fn span_in(&self, value: &[u8]) -> Option<Range<usize>> {
        self.automaton.find(value).map(|found| found.range())
    }
}

/// The phrases in the parameter of `@pm`.
///
/// Bytes may be written as `|0a1b|`, and `\` may precede `:`, `;`, `\` or `"`. If any of that is
/// malformed, the whole parameter is literal. White space separates phrases even when encoded.
pub fn split_inline(parameter: &[u8]) -> Vec<Vec<u8>> {
    let decoded = decode(parameter);
    let words = decoded.as_deref().unwrap_or(parameter).split(|&byte| is_space(byte));
    words.filter(|word| !word.is_empty()).map(Vec::from).collect()
}

fn decode(parameter: &[u8]) -> Option<Vec<u8>> {
    let indent = parameter.iter().position(|byte| !b" \t".contains(byte))?;
    let ([b'"', text @ .., b'"'] | text) = &parameter[indent..];
    let mut decoded = Vec::new();
    let (mut in_hex, mut escaped, mut high_digit) = (false, false, None);
    for &byte in text {
        match byte {
            b'|' => in_hex = !in_hex,
            b'\\' if !escaped => escaped = true,
            _ if in_hex => {
                let digit = char::from(byte).to_digit(16)? as u8;
                match high_digit.take() {
                    Some(high) => decoded.push(high << 4 | digit),
                    None => high_digit = Some(digit),
                }
            }
            _ if escaped && !b":;\\\"".contains(&byte) => return None,
            _ => {
                decoded.push(byte);
                escaped = false;
            }
        }
    }
    (!text.is_empty()).then_some(decoded)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn phrases(parameter: &str) -> Phrases {
        Phrases::new(split_inline(parameter.as_bytes())).unwrap()
    }

    fn faulty() -> Deviations {
        Deviations::from_iter([Deviation::PhraseAfterPartialPhrase])
    }

    #[test]
    fn a_phrase_after_a_partial_one_is_found_unless_that_is_undone() {
        let phrases = phrases("abcx bd ce");
        assert_eq!(phrases.find(b"abce", Deviations::NONE).unwrap(), b"ce");
        assert_eq!(phrases.find(b"abce", faulty()), None);
        assert_eq!(phrases.find(b"ABD", faulty()).unwrap(), b"bd");
    }

    #[test]
    fn the_library_captures_the_start_of_an_enclosing_phrase() {
        let phrases = phrases("Abcd bc");
        assert_eq!(phrases.find(b"abc", Deviations::NONE).unwrap(), b"bc");
        assert_eq!(phrases.find(b"abc", faulty()).unwrap(), b"Abc");
    }

    #[test]
    fn an_empty_phrase_matches_nothing() {
        assert_eq!(Phrases::new(vec![vec![]]).unwrap().find(b"a", Deviations::NONE), None);
    }

    #[test]
    fn the_inline_syntax_is_decoded_or_else_literal() {
        let split = |parameter: &str| split_inline(parameter.as_bytes()).join(&b',');
        assert_eq!(split(" a\tb  c"), b"a,b,c");
        assert_eq!(split(r#""a|4142|c \;\\""#), br"aABc,;\");
        assert_eq!(split("a|20|b"), b"a,b");
        assert_eq!(split("a|41 42|"), b"a|41,42|");
        assert_eq!(split(r"|41| c:\windows"), br"|41|,c:\windows");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 1000,
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_longest_phrase_that_ends_first_is_found(
            list in "([abcA]{1,4} ){1,6}",
            value in "[abcB]{0,12}",
        ) {
            let lowered = value.to_lowercase();
            let expected = (0..=value.len()).find_map(|end| {
                let ends_here = |phrase: &&str| lowered[..end].ends_with(&phrase.to_lowercase());
                list.split_whitespace().filter(ends_here).rev().max_by_key(|phrase| phrase.len())
            });
            let phrases = phrases(&list);
            let found = phrases.find(value.as_bytes(), Deviations::NONE);
            prop_assert_eq!(found, expected.map(str::as_bytes));
        }
    }
}
