//! Ways of cutting up byte strings that the parsers share.

use memchr::{memchr, memchr_iter};

/// A space or a tab.
pub fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// The longest start of `text` whose bytes all pass `test`, and the rest.
pub fn span(text: &[u8], test: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|&byte| !test(byte)).unwrap_or(text.len()))
}

/// What precedes and what follows the first `delimiter`; without one, all of `text` and nothing.
pub fn cut(text: &[u8], delimiter: u8) -> (&[u8], &[u8]) {
    memchr(delimiter, text).map_or((text, &[]), |at| (&text[..at], &text[at + 1..]))
}

/// The pieces between delimiters, empty ones included, except for an empty last piece.
pub fn pieces(text: &[u8], delimiter: u8) -> impl Iterator<Item = &[u8]> {
    let open_end = text.last().is_some_and(|&last| last != delimiter).then_some(text.len());
    let mut start = 0;
    memchr_iter(delimiter, text).chain(open_end).map(move |end| {
        let piece = &text[start..end];
        start = end + 1;
        piece
    })
}

/// Whether `text` starts with `prefix`, in any letter case.
pub fn starts_with_ignore_case(text: &[u8], prefix: &[u8]) -> bool {
    text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

/// Appends `number` in decimal.
pub fn push_number(out: &mut Vec<u8>, number: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}
