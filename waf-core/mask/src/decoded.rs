//! Text without its percent-encoding, which remembers where each byte came from.

use std::ops::Range;

/// An address in a parameter of an address in a parameter is as deep as applications go.
const DEEPEST: u8 = 3;

pub struct Decoded {
    pub bytes: Vec<u8>,
    /// How many times each byte was encoded.
    pub depths: Vec<u8>,
    /// Where each byte starts in the original, and then where that ends.
    starts: Vec<usize>,
}

impl Decoded {
    pub fn new(text: &[u8]) -> Self {
        let mut it = Self { bytes: Vec::new(), depths: Vec::new(), starts: Vec::new() };
        for (start, &byte) in text.iter().enumerate() {
            it.bytes.push(byte);
            it.depths.push(0);
            it.starts.push(start);
            it.fold_escape();
        }
        it.starts.push(text.len());
        it
    }

    /// If the bytes end in an escape, puts what it stands for in its place.
    fn fold_escape(&mut self) -> Option<()> {
        let [.., b'%', high, low] = self.bytes[..] else { return None };
        let byte = char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?;
        let at = self.bytes.len() - 3;
        if self.depths[at] < DEEPEST {
            self.bytes[at] = byte as u8;
            self.depths[at] += 1;
            self.bytes.truncate(at + 1);
            self.depths.truncate(at + 1);
            self.starts.truncate(at + 1);
        }
        Some(())
    }

    /// Where these decoded bytes stand in the original.
    pub fn original(&self, range: Range<usize>) -> Range<usize> {
        self.starts[range.start]..self.starts[range.end]
    }

    /// The decoded bytes that come from this part of the original.
    pub fn decoded(&self, range: &Range<usize>) -> Range<usize> {
        let index = |offset| self.starts.partition_point(|&start| start < offset);
        index(range.start)..index(range.end)
    }

    /// The bytes, without the differences that rules' commonest transformations make.
    pub fn folded(&self) -> Vec<u8> {
        let fold = |byte: &u8| if *byte == b'+' { b' ' } else { byte.to_ascii_lowercase() };
        self.bytes.iter().map(fold).collect()
    }
}
