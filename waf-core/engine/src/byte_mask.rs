//! A 64-bit summary of the kinds of byte in a string.
//!
//! Gates and transformation triggers are both "one of these kinds must be present". A mask may
//! lump bytes together, but never omits one, so an absent kind proves the bytes absent.

use std::ops::{BitOr, BitOrAssign};

/// A set of byte kinds: each letter (in either case), each punctuation mark, digit, space, other
/// white space, control, high byte, and upper case.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct ByteMask(pub u64);

impl ByteMask {
    /// No kind: the mask of the empty string.
    pub const EMPTY: Self = Self(0);
    /// Every kind.
    pub const ALL: Self = Self(u64::MAX);
    /// `0` to `9`.
    pub const DIGIT: Self = Self(1 << 58);
    /// The space.
    pub const SPACE: Self = Self(1 << 59);
    /// Tab, line feed, vertical tab, form feed and carriage return.
    pub const OTHER_WHITESPACE: Self = Self(1 << 60);
    /// The remaining bytes below the space, NUL among them, and DEL.
    pub const CONTROL: Self = Self(1 << 61);
    /// 0x80 and above.
    pub const HIGH: Self = Self(1 << 62);
    /// `A` to `Z`, each of which also has its letter's kind.
    pub const UPPER_CASE: Self = Self(1 << 63);

    const BY_BYTE: [u64; 256] = {
        let mut table = [0; 256];
        let mut punctuation = 26;
        let mut byte = 0;
        while byte < table.len() {
            table[byte] = match byte as u8 {
                lower @ b'a'..=b'z' => 1 << (lower - b'a'),
                upper @ b'A'..=b'Z' => 1 << (upper - b'A') | Self::UPPER_CASE.0,
                b'0'..=b'9' => Self::DIGIT.0,
                b' ' => Self::SPACE.0,
                b'\t'..=b'\r' => Self::OTHER_WHITESPACE.0,
                ..b' ' | 0x7f => Self::CONTROL.0,
                0x80.. => Self::HIGH.0,
                _ => {
                    punctuation += 1;
                    1 << (punctuation - 1)
                }
            };
            byte += 1;
        }
        table
    };

    /// The kinds of byte that occur in `bytes`.
    pub const fn of(mut bytes: &[u8]) -> Self {
        let mut mask = 0;
        while let [byte, rest @ ..] = bytes {
            mask |= Self::BY_BYTE[*byte as usize];
            bytes = rest;
        }
        Self(mask)
    }

    /// Whether the two share a kind.
    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for ByteMask {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for ByteMask {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_punctuation_mark_has_a_kind_of_its_own() {
        for mark in (0..=255u8).filter(u8::is_ascii_punctuation) {
            let others: Vec<u8> = (0..=255).filter(|&byte| byte != mark).collect();
            assert!(!ByteMask::of(&[mark]).intersects(ByteMask::of(&others)));
        }
    }
}
