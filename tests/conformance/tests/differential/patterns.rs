//! Random PCRE patterns, each with a text that is likely to match it.

use fastrand::Rng;
use weir_engine::regex::Regex;

use crate::pick;

#[derive(Default)]
pub struct Pattern {
    pub text: String,
    sample: Vec<u8>,
}

/// Each with the bytes that it matches, or some of them, and a few that it narrowly misses.
#[rustfmt::skip]
const ATOMS: &[(&str, &[u8])] = &[
    ("a", b"aaA"), ("b", b"b"), ("K", b"KKk"), ("z", b"z"), ("1", b"1"), ("_", b"_"), ("-", b"-"),
    (" ", b" "), ("<", b"<"), ("=", b"="), ("]", b"]"), ("}", b"}"), ("&", b"&"), ("#", b"#"),
    (".", b"a\n\r\0\xff"), (r"\.", b"."), (r"\<", b"<"), (r"\>", b">"), (r"\/", b"/"),
    (r"\x5c", b"\\"), (r"\d", b"09"), (r"\D", b"a\xb2"), (r"\w", b"aZ_0\xe9"), (r"\W", b"-\xe9\n"),
    (r"\s", b" \t\n\x0b\x0c\r\x85\xa0"), (r"\S", b"a\x85\xa0\x0b"), (r"\h", b" \t\xa0"),
    (r"\H", b"a\n"), (r"\v", b"\n\x0b\x0c\r\x85"), (r"\V", b"a \x85"), (r"\n", b"\n"),
    (r"\r", b"\r"), (r"\t", b"\t"), (r"\e", b"\x1b"), (r"\a", b"\x07"), (r"\f", b"\x0c"),
    (r"\0", b"\0"), (r"\012", b"\n"), (r"\101", b"Aa"), (r"\x41", b"Aa"), (r"\x9", b"\t"),
    (r"\x{e9}", b"\xe9\xc9"), (r"\xff", b"\xff"), (r"\N", b"a\r"), (r"\R", b"\n\r\x85"),
    (r"\cA", b"\x01"), (r"\Q+\E", b"+"), (r"\pL", b"a\xe9"), (r"\C", b"a\n"),
    ("[ab]", b"abB"), ("[^a]", b"bA\n\xff"), ("[a-z]", b"amzK"), ("[^a-z]", b"K1\0"),
    ("[Z-a]", b"Z_azA"), ("[]a]", b"]a"), ("[^]a]", b"bA"), ("[a-]", b"a-"), ("[--/]", b"-./"),
    ("[a&&b]", b"a&b"), ("[[a]", b"[a"), ("[a~~b]", b"~"), (r"[\b]", b"\x08"), (r"[\v]", b"\r\x85"),
    (r"[\d\s]", b"1 \x0b"), (r"[^\W_]", b"a1"), (r"[\w-]", b"a-"), (r"[\x00-\x1f]", b"\0\n\x1f"),
    (r"[\x80-\xff]", b"\x80\xff"), (r"[\1]", b"\x01"), ("[a-c-e]", b"b-e"), ("[[:alpha:]]", b"aZ"),
    ("[[:upper:]]", b"Aa"), ("[^[:lower:]]", b"Aa1"), ("[[:^lower:]]", b"Aa1"),
    ("[[:space:]]", b" \x0b"), ("[[:punct:]]", b"$_~"), ("[[:cntrl:]]", b"\0\x7f"),
    ("[[:xdigit:]x]", b"fFx"), ("[^[:print:]]", b"\x7f\x80"), ("[[:word:]]", b"_a"),
];
const ASSERTIONS: &[&str] = &[
    "^", "$", r"\b", r"\B", r"\A", r"\z", r"\Z", r"\K", r"\G", "(?i)", "(?-i)", "(?-s)", "(?-m)",
    "(?i-s)", "(?x)", "(?U)", "(?#c)", "(?<=a)", "(?<!a)", "(?!b)", r"(?=\w)", "[[:<:]]", r"\1",
];
const GROUPS: &[&str] =
    &["(", "(", "(?:", "(?:", "(?i:", "(?-i:", "(?-sm:", "(?>", "(?=", "(?!", "(?<n>", "(?|"];
/// Each with a number of repetitions that it takes.
#[rustfmt::skip]
const QUANTIFIERS: &[(&str, usize)] = &[
    ("?", 0), ("?", 1), ("*", 0), ("*", 2), ("+", 1), ("+", 3), ("*?", 1), ("+?", 2), ("++", 2),
    ("?+", 1), ("{0}", 0), ("{2}", 2), ("{2,}", 3), ("{0,2}", 1), ("{1,3}?", 3), ("{,2}", 1),
    ("{17}", 17),
];

/// A pattern that compiles.
pub fn pattern(rng: &mut Rng) -> Pattern {
    loop {
        let pattern = alternation(rng, 2);
        if pattern.text.trim() == pattern.text && Regex::new(pattern.text.as_bytes()).is_ok() {
            return pattern;
        }
    }
}

fn alternation(rng: &mut Rng, depth: u8) -> Pattern {
    let mut branches: Vec<_> = (0..pick(rng, &[1, 1, 2, 3])).map(|_| branch(rng, depth)).collect();
    let text = branches.iter().map(|branch| &*branch.text).collect::<Vec<_>>().join("|");
    Pattern { text, sample: branches.swap_remove(rng.usize(..branches.len())).sample }
}

fn branch(rng: &mut Rng, depth: u8) -> Pattern {
    let mut whole = Pattern::default();
    for _ in 0..rng.u8(1..=5) {
        let atom = match rng.u8(..12) {
            0 | 1 => {
                whole.text += pick(rng, ASSERTIONS);
                continue;
            }
            2 | 3 if depth > 0 => {
                let inside = alternation(rng, depth - 1);
                Pattern { text: format!("{}{})", pick(rng, GROUPS), inside.text), ..inside }
            }
            _ => {
                let (text, bytes) = pick(rng, ATOMS);
                Pattern { text: text.into(), sample: vec![pick(rng, bytes)] }
            }
        };
        let (quantifier, times) = if rng.u8(..4) == 0 { pick(rng, QUANTIFIERS) } else { ("", 1) };
        whole.text += &(atom.text + quantifier);
        whole.sample.extend(atom.sample.repeat(times));
    }
    whole
}

/// The pattern's sample, perhaps damaged, and perhaps inside other text.
pub fn near(rng: &mut Rng, pattern: &Pattern) -> Vec<u8> {
    const AROUND: &[&str] = &["", "", "", "a", " ", "\n", "\r\n", "x\n\n", "some longer text, "];
    let mut value = pattern.sample.clone();
    let at = rng.usize(..=value.len());
    match rng.u8(..8) {
        0 => value.make_ascii_uppercase(),
        1 => value.make_ascii_lowercase(),
        2 => value.insert(at, rng.u8(..)),
        3 if at < value.len() => _ = value.remove(at),
        _ => {}
    }
    let before = pick(rng, AROUND).repeat(pick(rng, &[1, 1, 1, 9]));
    [before.as_bytes(), &value, pick(rng, AROUND).as_bytes()].concat()
}
