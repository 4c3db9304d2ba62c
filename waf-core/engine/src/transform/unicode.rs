//! Code points: narrowing them to bytes, `SecUnicodeMapFile`, and `utf8toUnicode`.

use std::fmt;
use std::sync::Arc;

use super::hex::{digits, leading_byte};
use super::rewrite::find_pair;
use crate::c_string::{leading_digits, leading_integer, until_nul};

/// The code unit that the first four of `digits` spell, if all are hexadecimal.
pub(super) fn leading_code_unit(digits: &[u8]) -> Option<u16> {
    Some(u16::from_be_bytes([leading_byte(digits)?, leading_byte(&digits[2..])?]))
}

/// The ASCII twin of a full-width form, or else the low byte.
pub(super) fn narrow(unit: u16) -> u8 {
    match unit {
        0xff01..=0xff5e => unit as u8 + 0x20,
        _ => unit as u8,
    }
}

/// One code page of a `SecUnicodeMapFile`: the bytes that stand in for some code units.
#[derive(Clone, Eq, PartialEq)]
pub struct UnicodeMap(Arc<[Option<u8>]>);

impl UnicodeMap {
    /// Reads the `unit:byte` words that follow the number `code_page` in `text`.
    ///
    /// As in libmodsecurity, the ideographic full stops map to `.` unless the file says otherwise,
    /// also when it lacks the page, and page 0 maps nothing.
    pub fn parse(text: &[u8], code_page: u32) -> Result<Self, String> {
        if text.is_empty() {
            return Err("the Unicode map file is empty".into());
        }
        let mut bytes = vec![None; 1 << 16];
        if code_page == 0 {
            return Ok(Self(bytes.into()));
        }
        for full_stop in [0x3002, 0xff0e, 0xff61] {
            bytes[full_stop] = Some(b'.');
        }
        let mappings = until_nul(text)
            .split(|byte| b" \t\r\n".contains(byte))
            .filter(|word| !word.is_empty())
            .skip_while(|word| leading_integer(word).is_none_or(|(n, _)| n != code_page.into()))
            .map(|word| Some(word.split_at(memchr::memchr(b':', word)?)))
            .skip_while(Option::is_none)
            .map_while(|mapping| mapping);
        for (unit, byte) in mappings {
            if let Ok(unit) = u16::try_from(hexadecimal(unit)) {
                bytes[usize::from(unit)] = Some(hexadecimal(&byte[1..]) as u8);
            }
        }
        Ok(Self(bytes.into()))
    }

    pub(super) fn get(&self, unit: u16) -> Option<u8> {
        self.0[usize::from(unit)]
    }
}

impl fmt::Debug for UnicodeMap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mapped = self.0.iter().enumerate().filter_map(|(unit, byte)| Some((unit, (*byte)?)));
        formatter.debug_map().entries(mapped).finish()
    }
}

fn hexadecimal(word: &[u8]) -> i64 {
    let ([b'0', b'x' | b'X', digits @ ..] | digits) = word;
    leading_digits(digits, 16).0
}

/// The length and code point of the multi-byte sequence that `bytes` starts with. Overlong
/// forms, surrogates and points beyond Unicode all count.
fn sequence(bytes: &[u8]) -> Option<(usize, u32)> {
    let length = bytes.first()?.leading_ones() as usize;
    if !(2..=4).contains(&length) {
        return None;
    }
    let lead = u32::from(bytes[0] & 0x7f >> length);
    let point = bytes.get(1..length)?.iter().try_fold(lead, |point, &byte| {
        (byte & 0xc0 == 0x80).then_some(point << 6 | u32::from(byte & 0x3f))
    })?;
    Some((length, point))
}

/// Whether [`escape_utf8`] writes a `%u`, the only edit that libmodsecurity counts as a change.
pub(super) fn has_sequence(input: &[u8]) -> bool {
    (0..input.len()).any(|at| sequence(&input[at..]).is_some())
}

/// Writes multi-byte sequences as `%uXXXX`. The rest is libmodsecurity's own: a NUL is dropped
/// unless it is last, and so is the lead byte of a broken sequence; a lead byte beyond Unicode is
/// kept; one is appended to an overlong form, and to a surrogate.
pub(super) fn escape_utf8(input: &[u8], out: &mut Vec<u8>) -> bool {
    let find = |rest: &[u8]| find_pair(rest, |a, _| (a == 0) | (0xc0..0xf8).contains(&a));
    let mut rest = input;
    while let Some(at) = find(rest) {
        out.extend_from_slice(&rest[..at]);
        rest = &rest[at..];
        let lead = rest[0];
        if lead >= 0xf5 || rest == [0] {
            out.push(lead);
        }
        let Some((length, point)) = sequence(rest) else {
            rest = &rest[1..];
            continue;
        };
        let [_, plane, high, low] = point.to_be_bytes().map(digits);
        out.extend_from_slice(b"%u");
        out.extend(plane.into_iter().skip_while(|&digit| digit == b'0'));
        out.extend_from_slice([high, low].as_flattened());
        if (0xd800..=0xdfff).contains(&point) {
            out.push(lead);
        }
        if point < [0x80, 0x800, 0x1_0000][length - 2] {
            out.push(lead);
        }
        rest = &rest[length..];
    }
    rest.len() < input.len() && {
        out.extend_from_slice(rest);
        input != out
    }
}
