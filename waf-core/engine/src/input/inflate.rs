//! Streaming decompression of gzip and deflate request bodies.
//!
//! flate2 does the inflating. The gzip framing is read here, because flate2's own reader
//! allocates for each stream and cannot be reused.

use std::ops::ControlFlow;

use flate2::{Crc, Decompress, FlushDecompress, Status};

use super::text::pieces;

/// What the `Content-Encoding` headers say.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Coding {
    #[default]
    Identity,
    Gzip,
    Deflate,
    /// One that is not decoded, such as `br`. The body is inspected as sent.
    Unknown,
    /// Several, gzip or deflate among them. They count as a body that does not decompress.
    Stacked,
}

impl Coding {
    /// The coding after one more header.
    pub fn and(self, header: &[u8]) -> Self {
        pieces(header, b',').map(<[u8]>::trim_ascii).fold(self, |so_far, name| {
            let is = |known: &[u8]| name.eq_ignore_ascii_case(known);
            let next = match () {
                () if name.is_empty() || is(b"identity") => return so_far,
                () if is(b"gzip") || is(b"x-gzip") => Self::Gzip,
                () if is(b"deflate") => Self::Deflate,
                () => Self::Unknown,
            };
            match (so_far, next) {
                (Self::Identity, _) | (Self::Unknown, Self::Unknown) => next,
                _ => Self::Stacked,
            }
        })
    }

    /// Whether a body in this coding goes through an [`Inflater`].
    pub fn is_inflated(self) -> bool {
        !matches!(self, Self::Identity | Self::Unknown)
    }
}

/// The stream is not valid in its coding.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Corrupt;

/// The part of the stream that comes next.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Next {
    /// The two bytes that tell zlib from raw deflate.
    DeflateStart,
    GzipHeader,
    ExtraLength,
    /// So many bytes of a header field.
    Skipped(usize),
    /// A header field that ends with NUL.
    Text,
    Blocks,
    GzipTrailer,
    Nothing,
}

// The flags of a gzip header that announce optional fields, in the order of those fields.
const EXTRA: u8 = 1 << 2;
const NAME: u8 = 1 << 3;
const COMMENT: u8 = 1 << 4;
const HEADER_CRC: u8 = 1 << 1;

/// A decompressor that takes a stream in pieces split anywhere.
pub struct Inflater {
    blocks: Decompress,
    output: Box<[u8]>,
    gzip: bool,
    next: Next,
    /// The start of a fixed-size field that is split between pieces.
    field: Vec<u8>,
    /// The optional header fields that are yet to come.
    flags: u8,
    crc: Crc,
}

impl Inflater {
    pub fn new() -> Self {
        Self {
            blocks: Decompress::new(false),
            output: vec![0; 32 * 1024].into(),
            gzip: false,
            next: Next::Nothing,
            field: Vec::new(),
            flags: 0,
            crc: Crc::new(),
        }
    }

    pub fn begin(&mut self, coding: Coding) {
        self.gzip = coding == Coding::Gzip;
        self.field.clear();
        self.next = match coding {
            Coding::Gzip => Next::GzipHeader,
            Coding::Deflate => Next::DeflateStart,
            _ => Next::Nothing,
        };
    }

    /// Whether a stream that is not empty may end here.
    pub fn is_complete(&self) -> bool {
        matches!(self.next, Next::GzipHeader | Next::Nothing) && self.field.is_empty()
    }

    /// Hands `sink` what `input` decompresses to, until it breaks.
    pub fn push(
        &mut self,
        mut input: &[u8],
        sink: &mut impl FnMut(&[u8]) -> ControlFlow<()>,
    ) -> Result<(), Corrupt> {
        while !input.is_empty() {
            match self.next {
                Next::DeflateStart => {
                    let Some(start) = self.gather::<2>(&mut input) else { break };
                    let zlib = start[0] & 0x8f == 8 && u16::from_be_bytes(start).is_multiple_of(31);
                    self.blocks.reset(zlib);
                    self.next = Next::Blocks;
                    self.push(&start, sink)?;
                }
                Next::GzipHeader => {
                    let Some(header) = self.gather::<10>(&mut input) else { break };
                    let [0x1f, 0x8b, 8, flags @ 0..0x20, ..] = header else { return Err(Corrupt) };
                    self.flags = flags;
                    self.blocks.reset(false);
                    self.crc.reset();
                    self.next = self.next_header_field();
                }
                Next::ExtraLength => {
                    let Some(length) = self.gather(&mut input) else { break };
                    self.next = Next::Skipped(u16::from_le_bytes(length).into());
                }
                Next::Skipped(length) => {
                    let here = length.min(input.len());
                    input = &input[here..];
                    let left = length - here;
                    self.next =
                        if left > 0 { Next::Skipped(left) } else { self.next_header_field() };
                }
                Next::Text => {
                    let Some(end) = memchr::memchr(0, input) else { break };
                    input = &input[end + 1..];
                    self.next = self.next_header_field();
                }
                Next::Blocks => {
                    if self.inflate(&mut input, sink)?.is_break() {
                        break;
                    }
                }
                Next::GzipTrailer => {
                    let Some(trailer) = self.gather(&mut input) else { break };
                    let expected = u64::from(self.crc.amount()) << 32 | u64::from(self.crc.sum());
                    if u64::from_le_bytes(trailer) != expected {
                        return Err(Corrupt);
                    }
                    self.next = Next::GzipHeader;
                }
                Next::Nothing => return Err(Corrupt),
            }
        }
        Ok(())
    }

    /// Takes a field of `N` bytes from `input`, once they have all come.
    fn gather<const N: usize>(&mut self, input: &mut &[u8]) -> Option<[u8; N]> {
        let (more, rest) = input.split_at(input.len().min(N - self.field.len()));
        self.field.extend_from_slice(more);
        *input = rest;
        let field = self.field.as_slice().try_into().ok()?;
        self.field.clear();
        Some(field)
    }

    fn next_header_field(&mut self) -> Next {
        let fields = [
            (EXTRA, Next::ExtraLength),
            (NAME, Next::Text),
            (COMMENT, Next::Text),
            (HEADER_CRC, Next::Skipped(2)),
        ];
        let announced = fields.into_iter().find(|(flag, _)| self.flags & flag != 0);
        let (flag, next) = announced.unwrap_or((0, Next::Blocks));
        self.flags &= !flag;
        next
    }

    /// Inflates until `input` or the blocks end.
    fn inflate(
        &mut self,
        input: &mut &[u8],
        sink: &mut impl FnMut(&[u8]) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>, Corrupt> {
        loop {
            let (read, written) = (self.blocks.total_in(), self.blocks.total_out());
            let status = self.blocks.decompress(input, &mut self.output, FlushDecompress::None);
            let read = (self.blocks.total_in() - read) as usize;
            let output = &self.output[..(self.blocks.total_out() - written) as usize];
            *input = &input[read..];
            self.crc.update(output);
            if sink(output).is_break() {
                return Ok(ControlFlow::Break(()));
            }
            if status.map_err(|_| Corrupt)? == Status::StreamEnd {
                self.next = if self.gzip { Next::GzipTrailer } else { Next::Nothing };
                return Ok(ControlFlow::Continue(()));
            }
            if read == 0 && output.is_empty() {
                return if input.is_empty() { Ok(ControlFlow::Continue(())) } else { Err(Corrupt) };
            }
        }
    }
}
