//! A traffic file, read one record at a time.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::Record;
use crate::lines::Lines;

/// The records of a traffic file. It ends after its first error.
pub struct Traffic {
    name: String,
    lines: Option<Lines>,
    line: Vec<u8>,
    line_number: u64,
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
    /// A line is not a record.
    #[error("{name}: line {line}: {cause}")]
    Line {
        /// The file.
        name: String,
        /// Counted from 1, blank lines included.
        line: u64,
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
            Ok(lines) => Ok(Self { name, lines: Some(lines), line: Vec::new(), line_number: 0 }),
            Err(cause) => Err(ReadError::Open { name, cause }),
        }
    }

    /// The line that the latest record came from, counted from 1.
    pub fn line_number(&self) -> u64 {
        self.line_number
    }

    fn next_record(&mut self) -> Result<Option<Record>, String> {
        while let Some(lines) = &mut self.lines {
            self.line_number += 1;
            if !lines.read(&mut self.line).map_err(|error| format!("cannot read it: {error}"))? {
                break;
            }
            let line = str::from_utf8(&self.line).map_err(|error| {
                format!("byte {} is not UTF-8; save the file as UTF-8", error.valid_up_to() + 1)
            })?;
            // Joining files leaves byte order marks at the start of later lines too.
            let line = line.trim_start_matches('\u{feff}');
            if !line.trim().is_empty() {
                return Record::parse(line).map(Some);
            }
        }
        Ok(None)
    }
}

impl Iterator for Traffic {
    type Item = Result<Record, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.next_record();
        if !matches!(next, Ok(Some(_))) {
            self.lines = None;
        }
        let line = self.line_number;
        next.map_err(|cause| ReadError::Line { name: self.name.clone(), line, cause }).transpose()
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Cursor, Write};

    use flate2::Compression;
    use flate2::write::GzEncoder;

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
