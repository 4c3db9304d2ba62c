//! A cheap proof that a value is not SQL injection.
//!
//! libinjection cuts a value into tokens, folds them, and looks the kinds of the first five up in
//! a list of fingerprints. Its SQL code and tables are the same in libmodsecurity 3.0.9 and 3.0.14.
//! Call a token *plain* if it is a bare word, a number, an operator or one of `. , : ?`.
//!
//! 1. No fingerprint has only plain kinds. A test asks the installed library about each.
//! 2. A token that is not plain needs a byte of [`SPECIAL`], one of `--` `/*` `&&` `||`, or a word
//!    that the table lists as more than a bare word. Without quotes, the passes that begin inside
//!    a string do not run.
//! 3. Folding plain tokens drops some and changes none, except that it joins two words that the
//!    table lists together. Where both are bare, the first is one of [`PHRASE_STARTS`].
//!
//! So the gate finds the words as libinjection would, and looks them up in libinjection's table.

use super::keywords::look_up;
use crate::byte_mask::ByteMask;
use crate::c_string::is_space;

const WORD: ByteMask = ByteMask::of(b"Abcdefghijklmnopqrstuvwxyz0_");

/// Bytes that open a string, variable or comment, or are tokens that are not plain. Control bytes
/// are here because they separate some tokens and not others.
const SPECIAL: ByteMask = ByteMask::of(b"'\"`$@#()[{};\\\0");

const PHRASE_STARTS: [&[u8]; 11] = [
    b"current",
    b"full",
    b"group",
    b"lock",
    b"natural",
    b"next",
    b"order",
    b"previous",
    b"right",
    b"waitfor",
    b"with",
];

/// libinjection looks up no longer word, and its table has no shorter one.
const KEYWORD_LENGTHS: std::ops::RangeInclusive<usize> = 2..=31;

/// Beyond this many words, libinjection may be the cheaper: it stops at five that do not fold.
const MOST_WORDS: usize = 12;

/// False only if [`sqli`](super::sqli) finds nothing in `value`, whose mask is `mask`.
pub fn may_be_sqli(value: &[u8], mask: ByteMask) -> bool {
    // One word or number is one token, and the only fingerprint of one is a malformed comment.
    let is_one_token = !mask.intersects(ByteMask(!WORD.0))
        && (mask == ByteMask::DIGIT || !value.first().is_some_and(u8::is_ascii_digit));
    !is_one_token && (mask.intersects(SPECIAL) || !is_plain(value))
}

fn is_plain(mut rest: &[u8]) -> bool {
    let mut words = 0;
    loop {
        rest = match rest {
            [] => return true,
            [b'-', b'-', ..] | [b'/', b'*', ..] | [b'&', b'&', ..] | [b'|', b'|', ..] => {
                return false;
            }
            [b'0'..=b'9' | b'.', ..] => after_number(rest),
            [first, ..] if is_in_word(*first) => {
                // This ends a word at `]`, as libinjection does, and at every other mark but `.`.
                let after = skip(rest, |byte| is_in_word(byte) || byte == b'.');
                words += 1;
                if words > MOST_WORDS || !is_bare(&rest[..rest.len() - after.len()]) {
                    return false;
                }
                after
            }
            [_, after @ ..] => after,
        };
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte > 0x7f && byte != 0xa0
}

fn skip(bytes: &[u8], test: impl Fn(u8) -> bool) -> &[u8] {
    &bytes[bytes.iter().take_while(|&&byte| test(byte)).count()..]
}

/// A word is also cut before a dot if what precedes that is a keyword.
fn is_bare(word: &[u8]) -> bool {
    let start = &word[..word.len().min(*KEYWORD_LENGTHS.end())];
    let mut ends = (0..start.len()).filter(|&at| start[at] == b'.').chain([word.len()]);
    ends.all(|end| !KEYWORD_LENGTHS.contains(&end) || matches!(look_up(&word[..end]), 0 | b'n'))
        && !PHRASE_STARTS.iter().any(|start| start.eq_ignore_ascii_case(word))
}

/// What follows the number or lone dot that `text` starts with: a word may begin right there.
/// A malformed number, such as `0x` or `1e`, is a bare word that starts no phrase.
fn after_number(text: &[u8]) -> &[u8] {
    let digits = |text| skip(text, |byte| byte.is_ascii_digit());
    let mut rest = match text {
        [b'0', b'x' | b'X', rest @ ..] => return skip(rest, |byte| byte.is_ascii_hexdigit()),
        [b'0', b'b' | b'B', rest @ ..] => return skip(rest, |byte| matches!(byte, b'0' | b'1')),
        [b'.', rest @ ..] if !rest.first().is_some_and(u8::is_ascii_digit) => return rest,
        _ => digits(text),
    };
    if let [b'.', fraction @ ..] = rest {
        rest = digits(fraction);
    }
    if let [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] = rest {
        rest = digits(exponent);
    }
    // Oracle's suffix for a float counts before white space, and before `u` as in `1funion`.
    match rest {
        [b'd' | b'D' | b'f' | b'F', after @ ..]
            if after.first().is_none_or(|&next| is_space(next) || b"uU\xa0".contains(&next)) =>
        {
            after
        }
        _ => rest,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::super::{is_sqli, sqli};
    use super::*;

    fn passes_gate(value: &[u8]) -> bool {
        may_be_sqli(value, ByteMask::of(value))
    }

    #[test]
    fn no_fingerprint_is_plain() {
        // The table holds a fingerprint behind a `0`.
        assert_eq!(look_up(b"0s&sos"), b'F');
        let mut fingerprints = vec![b"0".to_vec()];
        for _ in 0..5 {
            let extend = |start: &Vec<u8>| b"n1o.,:?".map(|kind| [&start[..], &[kind]].concat());
            fingerprints = fingerprints.iter().flat_map(extend).collect();
            assert!(fingerprints.iter().all(|fingerprint| look_up(fingerprint) == 0));
        }
    }

    #[test]
    fn ordinary_values_are_spared_the_call() {
        for value in [
            "",
            "select",
            "42",
            "-3.5e10",
            "9f86d081884c7d659a2feaa0c55ad015",
            "550e8400-e29b-41d4-a716-446655440000",
            "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.dBjftJeZ4CVP-mB92K27uhb_UJU1p1r",
            "blue-running-shoes",
            "2024-05-01T10:00:00+02:00",
            "https://example.com/shop/shoes?colour=blue&size=42",
            "Grüße aus Köln",
        ] {
            assert!(!passes_gate(value.as_bytes()), "{value}");
        }
    }

    #[test]
    fn injections_without_special_bytes_get_through() {
        for value in [
            "1 order by 1",
            "order-1by 1 or 1",
            "1funion-select-1",
            "1.e5union select 1",
            "0b1union select.a",
            "1--",
            "1/*",
            "1&&1=1&&1",
        ] {
            assert!(passes_gate(value.as_bytes()), "{value}");
        }
    }

    #[rustfmt::skip]
    const PIECES: &[&[u8]] = &[
        b"1", b"1", b"0", b"0x", b"0b", b"e", b"f", b"d", b"a", b"x", b"_", b"\xc3\xa9", b"\xa0",
        b" ", b" ", b" ", b" ", b"\n", b".", b"-", b"+", b"/", b"*", b"&", b"|", b"=", b",", b":",
        b"?", b"]", b"<", b"!", b"'", b"(", b")", b";", b"#", b"@", b"\x01", b"union", b"SELECT",
        b"or", b"and", b" order ", b" group ", b"by ", b" having ", b"into outfile", b"int4",
        b" waitfor receive ", b" current path", b" lock table ", b"sleep", b"sys.stragg",
    ];

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 100_000,
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn neither_the_gate_nor_kept_look_ups_lose_anything(pieces in prop::collection::vec(select(PIECES), 0..9)) {
            let value = pieces.concat();
            prop_assert!(passes_gate(&value) || sqli(&value).is_none(), "{}", value.escape_ascii());
            prop_assert_eq!(is_sqli(&value), sqli(&value).is_some());
        }
    }
}
