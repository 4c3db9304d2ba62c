//! A traffic file, read one record at a time.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::{fmt, vec};

use crate::lines::Lines;
use crate::{Record, access_log, har};

/// The records of a traffic file, in whichever format its start shows. It ends after its first error.
pub struct Traffic {
    name: String,
    lines: Lines,
    line: Vec<u8>,
    format: Format,
    place: Place,
    skipped: u64,
}

enum Format {
    Unknown,
    JsonLines,
    AccessLog,
    Har(vec::IntoIter<har::Entry>),
    Ended,
}

/// Where in its file a record is, counted from 1.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// Blank lines count too.
    Line(u64),
    /// Of a HAR file.
    Entry(u64),
}

impl Place {
    fn advance(&mut self) {
        let (Self::Line(number) | Self::Entry(number)) = self;
        *number += 1;
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(number) => write!(out, "line {number}"),
            Self::Entry(number) => write!(out, "entry {number}"),
        }
    }
}

/// Why traffic could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// Nothing of it could.
    #[error("{name}: {cause}")]
    Open {
        /// The file.
        name: String,
        /// What the system said.
        cause: io::Error,
    },
    /// A part of it is not a record.
    #[error("{name}: {place}: {cause}")]
    Record {
        /// The file.
        name: String,
        /// The part.
        place: Place,
        /// What is wrong with it.
        cause: String,
    },
}

impl Traffic {
    /// Opens a file, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        if path == Path::new("-") {
            return Self::new("standard input", io::stdin());
        }
        let name = path.display().to_string();
        match File::open(path) {
            Ok(file) => Self::new(&name, file),
            Err(cause) => Err(ReadError::Open { name, cause }),
        }
    }

    /// Reads from `source`, which errors will call `name`.
    pub fn new(name: &str, source: impl Read + 'static) -> Result<Self, ReadError> {
        let name = name.to_owned();
        match Lines::new(source) {
            Ok(lines) => {
                let (format, place) = (Format::Unknown, Place::Line(0));
                Ok(Self { name, lines, line: Vec::new(), format, place, skipped: 0 })
            }
            Err(cause) => Err(ReadError::Open { name, cause }),
        }
    }

    /// Where the latest record came from.
    pub fn place(&self) -> Place {
        self.place
    }

    /// How many lines of an access log, or entries of a HAR file, have held no HTTP request.
    pub fn skipped(&self) -> u64 {
        self.skipped
    }

    fn next_record(&mut self) -> Result<Option<Record>, String> {
        loop {
            let record = match &mut self.format {
                Format::Ended => return Ok(None),
                Format::Har(entries) => {
                    self.place.advance();
                    let Some(entry) = entries.next() else { return Ok(None) };
                    entry.record()?
                }
                _ => {
                    if !self.next_line()? {
                        return Ok(None);
                    }
                    match self.format {
                        Format::AccessLog => access_log::parse(&self.line)?,
                        Format::JsonLines => Some(json_record(&self.line)?),
                        _ => return self.first_record(),
                    }
                }
            };
            if record.is_some() {
                return Ok(record);
            }
            self.skipped += 1;
        }
    }

    /// Settles the format by the line that has been read.
    fn first_record(&mut self) -> Result<Option<Record>, String> {
        let error = match json_record(&self.line) {
            Ok(record) => {
                self.format = Format::JsonLines;
                return Ok(Some(record));
            }
            Err(error) => error,
        };
        if self.line.trim_ascii_start().starts_with(b"{") {
            self.format = Format::Har(self.archive()?.ok_or(error)?.into_iter());
            self.place = Place::Entry(0);
        } else if access_log::is_entry(&self.line) {
            self.format = Format::AccessLog;
            if let Some(record) = access_log::parse(&self.line)? {
                return Ok(Some(record));
            }
            self.skipped += 1;
        } else {
            return Err(format!("{error}; or a HAR file, or a combined access log"));
        }
        self.next_record()
    }

    /// The entries of the HAR file that starts with the line that has been read, if one does.
    fn archive(&mut self) -> Result<Option<Vec<har::Entry>>, String> {
        let (start, mut text) = (self.place, self.line.clone());
        while (text.trim_ascii() == b"{" || har::is_archive(&text)) && self.next_line()? {
            text.push(b'\n');
            text.extend(&self.line);
        }
        self.place = start;
        let entries = har::is_archive(&text).then(|| har::parse(&text)).transpose();
        entries.map_err(|error| format!("the HAR file that starts here is not valid: {error}"))
    }

    /// Reads the next line that is not blank. False at the end of the file.
    fn next_line(&mut self) -> Result<bool, String> {
        const MARK: &[u8] = "\u{feff}".as_bytes();
        loop {
            self.place.advance();
            if !self
                .lines
                .read(&mut self.line)
                .map_err(|error| format!("cannot read it: {error}"))?
            {
                return Ok(false);
            }
            // Joining files leaves byte order marks at the start of later lines too.
            while self.line.starts_with(MARK) {
                self.line.drain(..MARK.len());
            }
            if !self.line.trim_ascii().is_empty() {
                return Ok(true);
            }
        }
    }
}

fn json_record(line: &[u8]) -> Result<Record, String> {
    Record::parse(str::from_utf8(line).map_err(|error| {
        format!("byte {} is not UTF-8; save the file as UTF-8", error.valid_up_to() + 1)
    })?)
}

impl Iterator for Traffic {
    type Item = Result<Record, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.next_record();
        if !matches!(next, Ok(Some(_))) {
            self.format = Format::Ended;
        }
        let place = self.place;
        next.map_err(|cause| ReadError::Record { name: self.name.clone(), place, cause })
            .transpose()
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Cursor, Write};

    use flate2::Compression;
    use flate2::write::GzEncoder;
    use serde_json::json;

    use super::*;

    const FIRST: &str = r#"{"method": "GET", "uri": "/é😀", "headers": []}"#;
    const SECOND: &str = r#"{"method": "GET", "uri": "/2", "headers": []}"#;

    /// Delivers one byte a call, as a slow pipe may.
    struct Trickle(Cursor<Vec<u8>>);

    impl Read for Trickle {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            (&mut self.0).take(1).read(out)
        }
    }

    fn uris(file: impl Into<Vec<u8>>) -> Result<Vec<String>, String> {
        let traffic = Traffic::new("t", Trickle(Cursor::new(file.into()))).unwrap();
        traffic.map(|record| record.map(|it| it.uri).map_err(|error| error.to_string())).collect()
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    fn encodings(text: &str) -> [Vec<u8>; 3] {
        let utf16 = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
        [text.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
    }

    #[test]
    fn every_way_to_save_a_file_reads_the_same() {
        for end in ["\n", "\r\n", "\r"] {
            for mark in ["", "\u{feff}"] {
                let text = format!("{mark}{FIRST}{end}{end} \t{end}{mark}{SECOND}");
                for file in encodings(&text) {
                    assert_eq!(uris(gzip(&file)).unwrap(), ["/é😀", "/2"]);
                    assert_eq!(uris(file).unwrap(), ["/é😀", "/2"]);
                }
                for file in encodings(&format!("{text}{end}oops{end}")) {
                    assert!(uris(file).unwrap_err().starts_with("t: line 5: "));
                }
            }
        }
    }

    #[test]
    fn the_start_of_a_file_tells_its_format() {
        let entries =
            ["data:,", "http://a/é"].map(|url| json!({"request": {"method": "GET", "url": url}}));
        let har = json!({"log": {"entries": entries}});
        let log = ["-", "GET /é HTTP/1.1"].map(|it| format!("::1 - - [time] \"{it}\" 200 0\r\n"));
        let json = r#"{"log": 1, "method": "GET", "uri": "/é", "headers": []}"#;
        for text in [format!("{har}"), format!("{har:#}"), log.concat(), json.to_owned()] {
            for file in encodings(&format!("\u{feff}\n{text}")) {
                assert_eq!(uris(file).unwrap(), ["/é"], "{text}");
            }
        }
        assert!(uris("{\n\"log\": {}}").unwrap_err().contains("missing field `entries` at line 2"));
        assert!(uris("{\n\"uri\": 1}").unwrap_err().starts_with("t: line 1: the line ends"));
    }

    #[test]
    fn joined_gzip_files_are_read_whole() {
        let file = [FIRST, "\n", SECOND].map(|part| gzip(part.as_bytes())).concat();
        assert_eq!(uris(file).unwrap().len(), 2);
    }

    #[test]
    fn an_empty_file_has_no_records() {
        assert_eq!(uris(""), Ok(vec![]));
    }

    #[test]
    fn damage_is_reported_with_its_line() {
        let whole = gzip(format!("{FIRST}\n{SECOND}").as_bytes());
        let cut = uris(&whole[..whole.len() - 4]).unwrap_err();
        assert!(cut.starts_with("t: line 2: ") && cut.contains("cannot read"), "{cut}");

        let latin1 = uris(b"\n{\"uri\": \"\xe9\"}").unwrap_err();
        assert!(
            latin1.starts_with("t: line 2: ") && latin1.contains("byte 10 is not UTF-8"),
            "{latin1}"
        );

        let lone_surrogate = uris(b"\xff\xfe\n\0\x00\xdc").unwrap_err();
        assert!(lone_surrogate.starts_with("t: line 2: ") && lone_surrogate.contains("UTF-16"));
    }
}
