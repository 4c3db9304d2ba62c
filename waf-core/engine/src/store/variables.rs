//! The bytes of a record: its variables one after another, least recently written first.
//!
//! Each is a time of expiry (8 bytes), the lengths of name and value (2 each), and those two.

use super::Time;

pub(super) const LONGEST_NAME: usize = 255;
pub(super) const LONGEST_VALUE: usize = 4096;
pub(super) const LONGEST_RECORD: usize = 16 * 1024;

const NEVER: Time = Time::MAX;
const NO_VALUE: u16 = u16::MAX;

/// A variable.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub name: &'a [u8],
    /// `None` if `expirevar` came before any `setvar`.
    pub value: Option<&'a [u8]>,
    pub expires: Option<Time>,
}

impl<'a> Entry<'a> {
    pub(super) fn is_named(&self, name: &[u8]) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.extend(self.expires.unwrap_or(NEVER).to_le_bytes());
        out.extend((self.name.len() as u16).to_le_bytes());
        out.extend(self.value.map_or(NO_VALUE, |value| value.len() as u16).to_le_bytes());
        out.extend_from_slice(self.name);
        out.extend_from_slice(self.value.unwrap_or_default());
    }

    /// The first variable and the bytes after it. `None` at the end, or where a file is damaged.
    fn decode(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (expires, rest) = bytes.split_first_chunk()?;
        let (name_len, rest) = rest.split_first_chunk()?;
        let (value_len, rest) = rest.split_first_chunk()?;
        let (name, rest) = rest.split_at_checked(u16::from_le_bytes(*name_len).into())?;
        let (value, rest) = match u16::from_le_bytes(*value_len) {
            NO_VALUE => (None, rest),
            len => rest.split_at_checked(len.into()).map(|(value, rest)| (Some(value), rest))?,
        };
        let expires = Some(Time::from_le_bytes(*expires)).filter(|&time| time != NEVER);
        Some((Self { name, value, expires }, rest))
    }
}

/// The variables of `record` that have not expired.
pub(super) fn live(record: &[u8], now: Time) -> impl Iterator<Item = Entry<'_>> {
    std::iter::successors(Entry::decode(record), |(_, rest)| Entry::decode(rest))
        .map(|(entry, _)| entry)
        .filter(move |entry| entry.expires.is_none_or(|time| now < time))
}

/// `record` without as many of its first variables as keep it above [`LONGEST_RECORD`].
pub(super) fn newest_that_fit(mut record: &[u8]) -> &[u8] {
    while record.len() > LONGEST_RECORD {
        record = Entry::decode(record).map_or(&[], |(_, rest)| rest);
    }
    record
}
