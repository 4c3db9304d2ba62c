//! `@validateUrlEncoding`, `@validateUtf8Encoding` and `@validateByteRange`.

use crate::c_string::leading_integer;

/// Whether some `%` is not followed by two hexadecimal digits.
pub fn has_invalid_url_encoding(value: &[u8]) -> bool {
    memchr::memchr_iter(b'%', value).any(|at| {
        !value.get(at + 1..at + 3).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
    })
}

/// Whether `value` is not UTF-8. Like libmodsecurity, this lets U+110000 to U+13FFFF pass.
pub fn has_invalid_utf8(mut value: &[u8]) -> bool {
    while let Err(error) = str::from_utf8(value) {
        match &value[error.valid_up_to()..] {
            [0xf4, 0x90..=0xbf, 0x80..=0xbf, 0x80..=0xbf, rest @ ..] => value = rest,
            _ => return true,
        }
    }
    false
}

/// The bytes that a value may hold.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct ByteRanges(Box<[bool; 256]>);

impl ByteRanges {
    /// Reads a list such as `9,10,32-126`. As in libmodsecurity, text after a number is ignored.
    pub fn parse(list: &str) -> Result<Self, String> {
        let byte = |text: &str| {
            leading_integer(text.as_bytes())
                .and_then(|(number, _)| u8::try_from(number).ok())
                .ok_or_else(|| format!("`{}` is not a byte value from 0 to 255", text.trim()))
        };
        let mut allowed = Box::new([false; 256]);
        for range in list.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (first, last) = (byte(first)?, byte(last)?);
            if first > last {
                return Err(format!("the byte range {first}-{last} ends before it starts"));
            }
            allowed[first.into()..=last.into()].fill(true);
        }
        Ok(Self(allowed))
    }

    /// Whether `byte` is in one of the ranges.
    pub fn allows(&self, byte: u8) -> bool {
        self.0[usize::from(byte)]
    }

    /// Whether `value` holds a byte outside the ranges.
    pub fn is_violated_by(&self, value: &[u8]) -> bool {
        // One branch per block, not per byte.
        value.chunks(64).any(|block| !block.iter().fold(true, |all, &byte| all & self.allows(byte)))
    }
}
