//! The lines of a text file, however it was saved: gzipped or not, in UTF-8 or UTF-16, with any
//! line ending.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};

use flate2::bufread::MultiGzDecoder;

type Source = Box<dyn BufRead>;

pub(crate) struct Lines {
    source: Source,
    /// The last line ended in CR, so an LF that comes next belongs to that ending.
    after_cr: bool,
}

impl Lines {
    pub(crate) fn new(source: impl Read + 'static) -> io::Result<Self> {
        let (mut start, mut source) = peek(Box::new(BufReader::new(source)))?;
        if start == [0x1f, 0x8b] {
            (start, source) = peek(Box::new(BufReader::new(MultiGzDecoder::new(source))))?;
        }
        // Without a byte order mark, the first character is ASCII, and so shows the order.
        let source = match start[..] {
            [0xff, 0xfe] | [1..=0x7f, 0] => Utf16::decode(source, u16::from_le_bytes),
            [0xfe, 0xff] | [0, 1..=0x7f] => Utf16::decode(source, u16::from_be_bytes),
            _ => source,
        };
        Ok(Self { source, after_cr: false })
    }

    /// Puts the next line, without its ending, in `line`. False at the end of the file.
    pub(crate) fn read(&mut self, line: &mut Vec<u8>) -> io::Result<bool> {
        line.clear();
        loop {
            let buffer = self.source.fill_buf()?;
            let Some(&first) = buffer.first() else { return Ok(!line.is_empty()) };
            if std::mem::take(&mut self.after_cr) && first == b'\n' {
                self.source.consume(1);
            } else if let Some(end) = memchr::memchr2(b'\n', b'\r', buffer) {
                line.extend_from_slice(&buffer[..end]);
                self.after_cr = buffer[end] == b'\r';
                self.source.consume(end + 1);
                return Ok(true);
            } else {
                line.extend_from_slice(buffer);
                let length = buffer.len();
                self.source.consume(length);
            }
        }
    }
}

/// The first two bytes, which a pipe may deliver apart, and the source with them put back.
fn peek(mut source: Source) -> io::Result<(Vec<u8>, Source)> {
    let mut start = Vec::new();
    source.by_ref().take(2).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(source))))
}

/// Reads UTF-16 as UTF-8.
struct Utf16 {
    source: Source,
    unit: fn([u8; 2]) -> u16,
}

impl Utf16 {
    fn decode(source: Source, unit: fn([u8; 2]) -> u16) -> Source {
        Box::new(BufReader::new(Self { source, unit }))
    }

    fn next_unit(&mut self) -> io::Result<u16> {
        let mut bytes = [0; 2];
        self.source.read_exact(&mut bytes).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => io::Error::other("the file ends inside a UTF-16 character"),
            _ => error,
        })?;
        Ok((self.unit)(bytes))
    }
}

impl Read for Utf16 {
    /// One character a call, so that an error comes on its own line. Only the `BufReader` of
    /// [`Self::decode`] calls this, and its buffer has room for any character.
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.source.fill_buf()?.is_empty() {
            return Ok(0);
        }
        let first = self.next_unit()?;
        let second = if (0xd800..0xdc00).contains(&first) { self.next_unit()? } else { 0 };
        match char::decode_utf16([first, second]).next() {
            Some(Ok(character)) => Ok(character.encode_utf8(out).len()),
            _ => Err(io::Error::other("invalid UTF-16")),
        }
    }
}
