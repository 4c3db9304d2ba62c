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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percent_sign_needs_two_digits() {
        assert_eq!(["", "a%2Fb%00"].map(|v| has_invalid_url_encoding(v.as_bytes())), [false; 2]);
        assert_eq!(
            ["%", "%41%4", "%u0041"].map(|v| has_invalid_url_encoding(v.as_bytes())),
            [true; 3]
        );
    }

    #[test]
    fn utf8_is_judged_as_by_the_library() {
        assert!(!has_invalid_utf8("a\0é€😀".as_bytes()));
        assert!(!has_invalid_utf8(b"\xf4\x90\x80\x80a"));
        let invalid: [&[u8]; 5] = [
            b"\xc0\xaf",
            b"\xed\xa0\x80",
            b"\xe2\x82",
            b"\xf5\x80\x80\x80",
            b"\xf4\x90\x80\x80\x80",
        ];
        assert_eq!(invalid.map(has_invalid_utf8), [true; 5]);
    }

    #[test]
    fn byte_ranges_are_inclusive() {
        let ranges = ByteRanges::parse("9, 32-34,255").unwrap();
        let allowed: Vec<u8> = (0..=255).filter(|&byte| ranges.allows(byte)).collect();
        assert_eq!(allowed, [9, 32, 33, 34, 255]);
        assert!(!ranges.is_violated_by(&allowed.repeat(20)));
        assert!(ranges.is_violated_by(&[allowed.repeat(20), vec![35]].concat()));
    }

    #[test]
    fn a_bad_range_is_named() {
        let error = |list| ByteRanges::parse(list).unwrap_err();
        assert_eq!(error("1-256"), "`256` is not a byte value from 0 to 255");
        assert_eq!(error("1,x"), "`x` is not a byte value from 0 to 255");
        assert_eq!(error("9-1"), "the byte range 9-1 ends before it starts");
    }
}
