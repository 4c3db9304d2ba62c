//! Turns a client's bytes into text that is safe to show.

use std::fmt::Write;
use std::ops::Range;

/// What stands in place of a secret, whatever its length.
pub const MASK: &str = "[masked]";

/// A value as people get to see it.
#[derive(Debug, Default, Eq, PartialEq)]
pub struct Shown {
    /// With [`MASK`] for each secret, and otherwise as [`visible`] gives it.
    pub text: String,
    /// Where the match is in `text`, in bytes.
    pub span: Option<Range<usize>>,
    /// Whether a secret was taken out.
    pub is_masked: bool,
}

impl Shown {
    /// A span grows to whole characters and whole masks.
    pub(crate) fn new(bytes: &[u8], secrets: &[Range<usize>], span: Option<Range<usize>>) -> Self {
        let mut is_secret = vec![false; bytes.len()];
        secrets.iter().for_each(|secret| is_secret[secret.clone()].fill(true));
        let (mut shown, mut last_start, mut was_secret) = (Self::default(), 0, false);
        for (place, character) in characters(bytes) {
            let secret = is_secret[place.clone()].contains(&true);
            if !(secret && was_secret) {
                last_start = shown.text.len();
                match secret {
                    true => shown.text.push_str(MASK),
                    false => push_visible(&mut shown.text, character),
                }
            }
            was_secret = secret;
            shown.is_masked |= secret;
            if span.as_ref().is_some_and(|it| it.start < place.end && place.start < it.end) {
                shown.span.get_or_insert(last_start..0).end = shown.text.len();
            }
        }
        shown
    }
}

/// `bytes` as text. Those that are not UTF-8 and control characters become `\xNN`; characters that
/// take no room, break lines or turn the direction of writing become `\u{NNNN}`.
pub fn visible(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    characters(bytes).for_each(|(_, character)| push_visible(&mut text, character));
    text
}

/// Each character or stray byte, with its place.
fn characters(bytes: &[u8]) -> impl Iterator<Item = (Range<usize>, Result<char, u8>)> {
    let all = bytes.utf8_chunks().flat_map(|chunk| {
        chunk.valid().chars().map(Ok).chain(chunk.invalid().iter().copied().map(Err))
    });
    all.scan(0, |end, character| {
        let start = *end;
        *end += character.map_or(1, char::len_utf8);
        Some((start..*end, character))
    })
}

fn push_visible(text: &mut String, character: Result<char, u8>) {
    let _ = match character {
        Err(byte) => write!(text, "\\x{byte:02x}"),
        Ok(it) if it.is_ascii_control() => write!(text, "\\x{:02x}", u32::from(it)),
        Ok(
            it @ ('\u{80}'..='\u{9f}'
            | '\u{200b}'..='\u{200f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{2069}'
            | '\u{feff}'),
        ) => write!(text, "{}", it.escape_unicode()),
        Ok(it) => text.write_char(it),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_invisible() {
        let text = visible(b"a\r\n\x1b\xff\xc3\xa9\xe2\x80\xae\xc2\x9b");
        assert_eq!(text, r"a\x0d\x0a\x1b\xffé\u{202e}\u{9b}");
    }

    #[test]
    fn a_span_follows_its_bytes() {
        let matched = |span| {
            let shown = Shown::new(b"\0a=secret&\xc3\xa9<b>", &[3..6, 5..9], Some(span));
            assert_eq!(shown.text, r"\x00a=[masked]&é<b>");
            shown.span.map(|span| shown.text[span].to_owned())
        };
        assert_eq!(matched(12..15).unwrap(), "<b>");
        assert_eq!(matched(7..11).unwrap(), "[masked]&é");
        assert_eq!(matched(90..99), None);
    }
}
