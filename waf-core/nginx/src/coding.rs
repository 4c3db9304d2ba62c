//! Undoes the content coding of a response that the origin compressed although asked not to.

use std::io::{self, Write};

use flate2::write::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use weir_engine::Header;

/// The codings that clients undo. They ignore any other name, such as a misplaced `UTF-8`.
const COMPRESSIONS: [&[u8]; 9] =
    [b"br", b"compress", b"dcb", b"dcz", b"deflate", b"gzip", b"x-compress", b"x-gzip", b"zstd"];

/// What the `Content-Encoding` headers say.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Coding {
    #[default]
    Identity,
    Gzip,
    Deflate,
    /// Another coding, or several on top of each other.
    Unknown,
}

impl Coding {
    pub fn of(headers: &[Header<'_>]) -> Self {
        let mut codings = headers
            .iter()
            .filter(|(name, _)| name.eq_ignore_ascii_case(b"content-encoding"))
            .flat_map(|(_, value)| value.split(|&byte| byte == b','))
            .map(<[u8]>::trim_ascii)
            .filter(|coding| COMPRESSIONS.iter().any(|known| coding.eq_ignore_ascii_case(known)));
        let Some(coding) = codings.next() else { return Self::Identity };
        match (coding.to_ascii_lowercase().as_slice(), codings.next()) {
            (b"gzip" | b"x-gzip", None) => Self::Gzip,
            (b"deflate", None) => Self::Deflate,
            _ => Self::Unknown,
        }
    }
}

/// Decompresses a body in pieces of bounded size, so that its reader can stop at any point.
pub enum Decoder {
    Gzip(MultiGzDecoder<Vec<u8>>),
    Zlib(ZlibDecoder<Vec<u8>>),
    Raw(DeflateDecoder<Vec<u8>>),
}

impl Decoder {
    /// A decoder for a body that starts with `first`, if `coding` is one that it can undo.
    pub fn new(coding: Coding, first: u8) -> Option<Self> {
        match coding {
            Coding::Gzip => Some(Self::Gzip(MultiGzDecoder::new(Vec::new()))),
            // "deflate" means zlib's format, but clients also take the stream without its header.
            Coding::Deflate if first & 0x0f == 8 => Some(Self::Zlib(ZlibDecoder::new(Vec::new()))),
            Coding::Deflate => Some(Self::Raw(DeflateDecoder::new(Vec::new()))),
            Coding::Identity | Coding::Unknown => None,
        }
    }

    /// Consumes a start of `input`, which must not be empty, and returns all that it decodes to.
    pub fn decode(&mut self, input: &mut &[u8]) -> io::Result<&[u8]> {
        self.output().clear();
        let writer: &mut dyn Write = match self {
            Self::Gzip(decoder) => decoder,
            Self::Zlib(decoder) => decoder,
            Self::Raw(decoder) => decoder,
        };
        let taken = writer.write(input)?;
        if taken == 0 {
            return Err(io::Error::other("data follows the end of the stream"));
        }
        writer.flush()?;
        *input = &input[taken..];
        Ok(self.output())
    }

    fn output(&mut self) -> &mut Vec<u8> {
        match self {
            Self::Gzip(decoder) => decoder.get_mut(),
            Self::Zlib(decoder) => decoder.get_mut(),
            Self::Raw(decoder) => decoder.get_mut(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use flate2::Compression;
    use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};

    use super::*;

    fn all(mut reader: impl Read) -> Vec<u8> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn reads_the_coding_from_all_headers() {
        let of = |values: &[&'static str]| {
            let header = |value: &&'static str| (&b"Content-Encoding"[..], value.as_bytes());
            Coding::of(&values.iter().map(header).collect::<Vec<_>>())
        };
        assert_eq!(of(&[]), Coding::Identity);
        assert_eq!(of(&["identity, GZip"]), Coding::Gzip);
        assert_eq!(of(&["gzip", "gzip"]), Coding::Unknown);
        assert_eq!(of(&["UTF-8"]), Coding::Identity);
        assert_eq!(of(&["br"]), Coding::Unknown);
    }

    #[test]
    fn decodes_everything_in_bounded_pieces_however_the_input_is_cut() {
        let plain = b"a body that compresses well ".repeat(40_000);
        let (level, (front, back)) = (Compression::best(), plain.split_at(1000));
        let members = [all(GzEncoder::new(front, level)), all(GzEncoder::new(back, level))];
        for (coding, coded) in [
            (Coding::Gzip, members.concat()),
            (Coding::Deflate, all(ZlibEncoder::new(&plain[..], level))),
            (Coding::Deflate, all(DeflateEncoder::new(&plain[..], level))),
        ] {
            for size in [1, 100, coded.len()] {
                let mut decoder = Decoder::new(coding, coded[0]).unwrap();
                let mut decoded = Vec::new();
                for mut chunk in coded.chunks(size) {
                    while !chunk.is_empty() {
                        let piece = decoder.decode(&mut chunk).unwrap();
                        assert!(piece.len() <= 128 << 10);
                        decoded.extend_from_slice(piece);
                    }
                }
                assert!(decoded == plain, "{coding:?} in chunks of {size}");
            }
        }
    }
}
