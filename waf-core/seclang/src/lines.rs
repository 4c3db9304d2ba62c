//! From the bytes of a file to logical lines: encodings, line ends, comments and continuations.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use crate::Position;

const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";

/// Turns UTF-16, which Windows tools save, into UTF-8. Anything else is bytes and stays so.
pub fn decode(bytes: &[u8]) -> Cow<'_, [u8]> {
    let (units, unit): (_, fn([u8; 2]) -> u16) = match bytes {
        [0xff, 0xfe, rest @ ..] => (rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => (rest, u16::from_be_bytes),
        [1..=0x7f, 0, 1..=0x7f, 0, ..] => (bytes, u16::from_le_bytes),
        [0, 1..=0x7f, 0, 1..=0x7f, ..] => (bytes, u16::from_be_bytes),
        _ => return Cow::Borrowed(bytes),
    };
    let units: Vec<u16> = units.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect();
    Cow::Owned(String::from_utf16_lossy(&units).into_bytes())
}

/// The lines of `text` with their numbers, whichever of LF, CRLF and CR ends them. A byte-order
/// mark is dropped from any line, since joining files puts one in the middle.
pub fn physical_lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let text = text.strip_suffix(b"\x1a").unwrap_or(text);
    let lines = text.split(|&byte| byte == b'\n').flat_map(|mut line| {
        while let [rest @ .., b'\r'] = line {
            line = rest;
        }
        line.split(|&byte| byte == b'\r')
    });
    (1..).zip(lines.map(|line| line.strip_prefix(UTF8_BOM).unwrap_or(line)))
}

/// One directive's text, joined from its physical lines.
#[derive(Debug)]
pub struct Line {
    pub bytes: Vec<u8>,
    file: Arc<Path>,
    /// For each physical line, where it starts in `bytes`, and its number.
    origins: Vec<(usize, usize)>,
}

impl Line {
    /// Where the byte at `offset` stands in the file.
    pub fn position(&self, offset: usize) -> Position {
        let index = self.origins.partition_point(|&(start, _)| start <= offset) - 1;
        let (start, line) = self.origins[index];
        let characters = self.bytes[start..offset].iter().filter(|&&byte| byte & 0xc0 != 0x80);
        Position { file: self.file.clone(), line, column: characters.count() + 1 }
    }

    fn has_open_quote(&self) -> bool {
        let (mut open, mut escaped, mut after_blank) = (false, false, true);
        for &byte in &self.bytes {
            match byte {
                b'"' if !escaped => open = !open,
                b'#' if !open && after_blank => break,
                _ => {}
            }
            escaped = byte == b'\\' && !escaped;
            after_blank = byte.is_ascii_whitespace();
        }
        open
    }
}

/// Joins `text` into one line per directive, and drops blank lines and comments.
///
/// A line that begins a directive is never taken for the rest of a comment or of an open quote:
/// a slip in one rule must not make the next one vanish.
pub fn logical_lines(text: &[u8], file: &Path) -> Vec<Line> {
    let file: Arc<Path> = file.into();
    let mut lines: Vec<Line> = Vec::new();
    let mut previous = Ending::Complete;
    for (number, physical) in physical_lines(text) {
        let content = physical.trim_ascii();
        let continued = physical.trim_ascii_end().strip_suffix(b"\\");
        if content.is_empty() {
            previous = Ending::Complete;
            continue;
        }
        let is_comment = content.starts_with(b"#");
        if is_comment || previous == Ending::InComment && !begins_directive(content) {
            previous = match previous {
                Ending::Continued | Ending::Interrupted => Ending::Interrupted,
                _ if continued.is_some() => Ending::InComment,
                _ => Ending::Complete,
            };
            continue;
        }

        let joins = match previous {
            Ending::Continued => true,
            Ending::Interrupted => !begins_directive(content),
            Ending::InComment => false,
            Ending::Complete => {
                !begins_directive(content)
                    && (content.starts_with(b"\"")
                        || lines.last().is_some_and(Line::has_open_quote))
            }
        };
        if !joins || lines.is_empty() {
            lines.push(Line { bytes: Vec::new(), file: file.clone(), origins: Vec::new() });
        }
        let line = lines.last_mut().expect("one was pushed if there was none");
        if previous == Ending::Complete && !line.bytes.is_empty() {
            line.bytes.push(b'\n');
        }
        line.origins.push((line.bytes.len(), number));
        line.bytes.extend_from_slice(continued.unwrap_or(physical));
        previous = if continued.is_some() { Ending::Continued } else { Ending::Complete };
    }
    lines
}

/// How the last physical line left things.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Complete,
    /// A directive ended in a backslash.
    Continued,
    /// A directive ended in a backslash, and comments followed.
    Interrupted,
    /// A comment ended in a backslash.
    InComment,
}

fn begins_directive(content: &[u8]) -> bool {
    let word = content.split(u8::is_ascii_whitespace).next().unwrap_or_default();
    let word = word.to_ascii_lowercase();
    (word.starts_with(b"sec") || word.starts_with(b"include"))
        && word.iter().all(u8::is_ascii_alphanumeric)
}
