//! `htmlEntityDecode`.

use super::rewrite::rewrite;
use crate::c_string::leading_digits;

const NAMED: [(&[u8], u8); 5] =
    [(b"quot", b'"'), (b"amp", b'&'), (b"lt", b'<'), (b"gt", b'>'), (b"nbsp", 0xa0)];

/// A number gives its low byte, and the semicolon is optional. With `by_prefix`, a name counts if
/// it starts like a known one, and all of it is replaced.
pub(super) fn decode(input: &[u8], out: &mut Vec<u8>, by_prefix: bool) -> bool {
    let find = |rest: &[u8]| memchr::memchr(b'&', rest);
    rewrite(input, out, find, |entity| {
        let (length, byte) = match &entity[1..] {
            [b'#', b'x' | b'X', digits @ ..] => numbered(digits, 16).map(|(n, byte)| (3 + n, byte)),
            [b'#', digits @ ..] => numbered(digits, 10).map(|(n, byte)| (2 + n, byte)),
            name => named(name, by_prefix).map(|(n, byte)| (1 + n, byte)),
        }?;
        Some((length + usize::from(entity.get(length) == Some(&b';')), [byte]))
    })
}

fn numbered(text: &[u8], radix: u32) -> Option<(usize, u8)> {
    let (value, length) = leading_digits(text, radix);
    (length > 0).then_some((length, value as u8))
}

fn named(text: &[u8], by_prefix: bool) -> Option<(usize, u8)> {
    let (name, byte) = NAMED.into_iter().find(|(name, _)| {
        text.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name))
    })?;
    let length = text.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    (by_prefix || length == name.len()).then_some((length, byte))
}
