//! The pieces of hostile values: what the rules look for, and what transformations act on.

use std::path::Path;

use fastrand::Rng;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind};
use weir_seclang::{Directive, OperatorKind};

/// Between them, these make each decoding, normalising or removing transformation change a value.
const ESCAPES: [&str; 30] = [
    "A", "%41", "%2541", "%u0041", "+", "&lt;", "&#x41;", "\\x41", "\\u0041", "\\41 ", "\\n", "\0",
    "  ", "\t", "\r\n", "/**/", "/*", "--", "#", "<!--", "/../", "//", "\\", "^", "\"", "'", ",",
    ";", "é", "QUFB",
];

pub struct Vocabulary {
    patterns: Vec<Hir>,
    /// The phrases of each `@pm` and `@pmFromFile`.
    lists: Vec<Vec<Vec<u8>>>,
}

impl Vocabulary {
    pub fn of(rules: &Path) -> anyhow::Result<Self> {
        let (mut patterns, mut lists) = (Vec::new(), Vec::new());
        for directive in weir_seclang::load(rules)?.directives {
            let Directive::Rule { operator, .. } = directive.value else { continue };
            let Some(Ok(text)) = operator.value.parameter.as_text().map(str::from_utf8) else {
                continue;
            };
            match operator.value.kind {
                // The few patterns that only PCRE can parse are left out.
                OperatorKind::Rx => patterns.extend(parse(text)),
                OperatorKind::Pm => lists.push(text.split(' ').map(Vec::from).collect()),
                OperatorKind::PmFromFile => {
                    let file = std::fs::read(weir_seclang::locate(text.as_ref(), &operator.at))?;
                    let entries = weir_seclang::list_entries(&file);
                    lists.push(entries.into_iter().map(|(_, phrase)| phrase).collect());
                }
                _ => {}
            }
        }
        anyhow::ensure!(!patterns.is_empty(), "{} has no patterns", rules.display());
        Ok(Self { patterns, lists })
    }

    /// An escape, a character, a phrase or a match of a pattern. It is often cut short, for a near
    /// miss keeps a matcher busy for longer than a hit does.
    pub fn piece(&self, rng: &mut Rng) -> String {
        let mut bytes = Vec::new();
        match rng.u8(..8) {
            0 | 1 => return ESCAPES[rng.usize(..ESCAPES.len())].to_owned(),
            2 => return rng.char(' '..='~').to_string(),
            3 => {
                let phrase = rng.choice(&self.lists).and_then(|list| rng.choice(list));
                bytes.extend(phrase.into_iter().flatten());
            }
            _ => write_match(&self.patterns[rng.usize(..self.patterns.len())], rng, &mut bytes),
        }
        if bytes.len() > 1 && rng.bool() {
            bytes.truncate(rng.usize(1..bytes.len()));
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

fn parse(pattern: &str) -> Option<Hir> {
    ParserBuilder::new().unicode(false).utf8(false).build().parse(pattern).ok()
}

/// Appends a random text that `pattern` matches, if its assertions happen to hold.
fn write_match(pattern: &Hir, rng: &mut Rng, out: &mut Vec<u8>) {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => out.extend(&literal.0),
        HirKind::Class(Class::Bytes(class)) => {
            let members = class.iter().flat_map(|range| range.start()..=range.end());
            out.extend(rng.choice(members.filter(u8::is_ascii).collect::<Vec<_>>()));
        }
        HirKind::Class(Class::Unicode(class)) => {
            out.extend(
                rng.choice(class.ranges())
                    .iter()
                    .flat_map(|it| it.start().to_string().into_bytes()),
            );
        }
        HirKind::Repetition(repetition) => {
            let most = repetition.max.unwrap_or(u32::MAX).min(repetition.min + 2);
            (0..rng.u32(repetition.min..=most))
                .for_each(|_| write_match(&repetition.sub, rng, out));
        }
        HirKind::Capture(group) => write_match(&group.sub, rng, out),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write_match(part, rng, out)),
        HirKind::Alternation(choices) => {
            write_match(&choices[rng.usize(..choices.len())], rng, out)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_way_through_a_pattern_is_taken() {
        let (pattern, mut rng) = (parse(r"\b(?:or|and)[<=]1{1,2}").unwrap(), Rng::with_seed(1));
        let sample = |_| {
            let mut text = Vec::new();
            write_match(&pattern, &mut rng, &mut text);
            String::from_utf8(text).unwrap()
        };
        let texts = ["and<1", "and<11", "and=1", "and=11", "or<1", "or<11", "or=1", "or=11"];
        assert_eq!(Vec::from_iter((0..200).map(sample).collect::<BTreeSet<_>>()), texts);
    }
}
