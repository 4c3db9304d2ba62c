//! `@pm` and `@pmFromFile`: whether a value contains one of a list of phrases.

mod library_trie;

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
