//! Backslash escapes: `cssDecode`, `escapeSeqDecode` and `jsDecode`.

use memchr::memchr;

use super::hex::leading_byte;
use super::rewrite::rewrite;
use super::unicode::{leading_code_unit, narrow};
use crate::c_string::{is_space, leading_digits};

fn find(bytes: &[u8]) -> Option<usize> {
    memchr(b'\\', bytes)
}

/// The value and number of the at most `limit` digits that `bytes` starts with.
fn number(bytes: &[u8], radix: u32, limit: usize) -> (i64, usize) {
    leading_digits(&bytes[..bytes.len().min(limit)], radix)
}

/// What a backslash makes of `letter` in C and JavaScript alike.
fn control(letter: u8) -> u8 {
    match letter {
        b'a' => 0x07,
        b'b' => 0x08,
        b'f' => 0x0c,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 0x0b,
        other => other,
    }
}

pub(super) fn decode_c(input: &[u8], out: &mut Vec<u8>) -> bool {
    rewrite(input, out, find, |escape| {
        let (length, byte) = match *escape.get(1)? {
            x @ (b'x' | b'X') => leading_byte(&escape[2..]).map_or((2, x), |byte| (4, byte)),
            b'0'..=b'7' => {
                let (value, digits) = number(&escape[1..], 8, 3);
                (1 + digits, value as u8)
            }
            letter => (2, control(letter)),
        };
        Some((length, [byte]))
    })
}

pub(super) fn decode_javascript(input: &[u8], out: &mut Vec<u8>) -> bool {
    rewrite(input, out, find, |escape| {
        let (length, byte) = match *escape.get(1)? {
            b'u' => leading_code_unit(&escape[2..]).map_or((2, b'u'), |unit| (6, narrow(unit))),
            b'x' => leading_byte(&escape[2..]).map_or((2, b'x'), |byte| (4, byte)),
            first @ b'0'..=b'7' => {
                let (value, digits) = number(&escape[1..], 8, if first > b'3' { 2 } else { 3 });
                (1 + digits, value as u8)
            }
            letter => (2, control(letter)),
        };
        Some((length, [byte]))
    })
}

pub(super) fn decode_css(input: &[u8], out: &mut Vec<u8>) -> bool {
    rewrite(input, out, find, |escape| {
        Some(match (escape.get(1), number(&escape[1..], 16, 6)) {
            (None, _) => (1, None),
            (Some(b'\n'), _) => (2, None),
            (Some(&literal), (_, 0)) => (2, Some(literal)),
            (_, (code, digits)) => {
                let space = escape.get(1 + digits).is_some_and(|&byte| is_space(byte));
                let byte = u16::try_from(code).map_or(code as u8, narrow);
                (1 + digits + usize::from(space), Some(byte))
            }
        })
    })
}

/// libmodsecurity does not count dropping the backslash before an ordinary byte as a change.
pub(super) fn library_notices_css(mut rest: &[u8]) -> bool {
    while let Some(at) = find(rest) {
        match rest.get(at + 1) {
            Some(byte) if !byte.is_ascii_hexdigit() && *byte != b'\n' => rest = &rest[at + 2..],
            _ => return true,
        }
    }
    false
}
