//! Percent-encoding: `urlDecode`, `urlDecodeUni` and `urlEncode`. Malformed escapes are kept.

use super::hex::{digits, leading_byte};
use super::rewrite::{find_pair, rewrite};
use super::unicode::{UnicodeMap, leading_code_unit, narrow};

fn find(bytes: &[u8]) -> Option<usize> {
    match bytes {
        // Escapes come in runs, where starting a search costs more than it saves.
        [b'%', ..] => Some(0),
        _ => memchr::memchr2(b'%', b'+', bytes),
    }
}

fn unescape(escape: &[u8]) -> Option<(usize, [u8; 1])> {
    match escape {
        [b'%', digits @ ..] => Some((3, [leading_byte(digits)?])),
        _ => Some((1, [b' '])),
    }
}

pub(super) fn decode(input: &[u8], out: &mut Vec<u8>) -> bool {
    rewrite(input, out, find, unescape)
}

pub(super) fn decode_unicode(input: &[u8], out: &mut Vec<u8>, map: Option<&UnicodeMap>) -> bool {
    rewrite(input, out, find, |escape| match escape {
        [b'%', b'u' | b'U', digits @ ..] => {
            let unit = leading_code_unit(digits)?;
            Some((6, [map.and_then(|map| map.get(unit)).unwrap_or(narrow(unit))]))
        }
        _ => unescape(escape),
    })
}

pub(super) fn encode(input: &[u8], out: &mut Vec<u8>) -> bool {
    let find = |rest: &[u8]| find_pair(rest, |a, _| !a.is_ascii_alphanumeric() & (a != b'*'));
    rewrite(input, out, find, |rest| {
        let [high, low] = digits(rest[0]);
        let (lead, length) = if rest[0] == b' ' { (b'+', 1) } else { (b'%', 3) };
        Some((1, [lead, high, low].into_iter().take(length)))
    })
}
