//! Hexadecimal: `hexDecode`, `hexEncode` and `sqlHexDecode`.

use super::rewrite::{find_pair, rewrite};

/// The byte that the first two of `digits` spell, if both are hexadecimal.
pub(super) fn leading_byte(digits: &[u8]) -> Option<u8> {
    let pair = digits.first_chunk()?;
    pair.iter().all(u8::is_ascii_hexdigit).then(|| byte(*pair))
}

/// The two lower-case digits of `byte`.
pub(super) fn digits(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 0xf].map(|digit| b"0123456789abcdef"[usize::from(digit)])
}

/// Bytes that are not digits go through the same arithmetic as those that are.
fn byte(pair: [u8; 2]) -> u8 {
    let [high, low] = pair.map(|digit| match digit {
        b'A'.. => (digit & !0x20).wrapping_sub(b'A' - 10),
        _ => digit.wrapping_sub(b'0'),
    });
    (high << 4).wrapping_add(low)
}

/// An odd last byte is dropped.
pub(super) fn decode(input: &[u8], out: &mut Vec<u8>) -> bool {
    out.extend(input.as_chunks().0.iter().copied().map(byte));
    !input.is_empty()
}

pub(super) fn encode(input: &[u8], out: &mut Vec<u8>) -> bool {
    out.extend(input.iter().copied().flat_map(digits));
    !input.is_empty()
}

/// Decodes the whole pairs of each `0x` literal.
pub(super) fn decode_sql(input: &[u8], out: &mut Vec<u8>) -> bool {
    let find = |rest: &[u8]| find_pair(rest, |zero, x| (zero == b'0') & (x | 0x20 == b'x'));
    rewrite(input, out, find, |literal| {
        let bytes = literal[2..].chunks(2).map_while(leading_byte);
        let count = bytes.clone().count();
        (count > 0).then_some((2 + 2 * count, bytes))
    })
}
