//! The limits that hold where no directive sets one, and the bound on what parsing may produce.

use crate::{Deviation, Refusal, Settings};

const MIB: u64 = 1 << 20;

/// The default of `SecRequestBodyLimit`.
pub const REQUEST_BODY: u64 = 128 * MIB;
/// The most that a body may decompress to, whatever that directive says, for it costs its sender a thousandth of that.
pub const DECOMPRESSED_BODY: u64 = 16 * MIB;
/// The default of `SecRequestBodyNoFilesLimit`.
pub const NO_FILES: u64 = 16 * MIB;
/// The default of `SecResponseBodyLimit`.
pub const RESPONSE_BODY: u64 = 16 * MIB;
/// The default of `SecArgumentsLimit`: more than a mebibyte of JSON can hold.
pub const ARGUMENTS: u64 = 1_000_000;
/// The default of `SecRequestBodyJsonDepthLimit`, as in libmodsecurity.
pub const JSON_DEPTH: u64 = 10_000;
/// How much `REQUEST_BODY` holds of a multipart body: the usual `SecRequestBodyLimit`.
pub const KEPT_BODY: u64 = 25 * MIB / 2;

/// The capacity that a buffer keeps from one exchange to the next.
const KEPT_CAPACITY: usize = 64 * 1024;

/// Empties a buffer, and frees most of it if it has grown unusually large.
pub fn recycle<T>(buffer: &mut Vec<T>) {
    buffer.clear();
    buffer.shrink_to(KEPT_CAPACITY / size_of::<T>());
}

/// As much of the start of `bytes` as fits in `room`.
pub fn fitting(bytes: &[u8], room: u64) -> &[u8] {
    &bytes[..room.min(bytes.len() as u64) as usize]
}

/// A bound on the bytes that a parser derives from a body.
///
/// A JSON key is repeated in the name of every value below it, a part's name beside each of its
/// headers, and an XML entity at each reference. Unbounded, each lets a small body cost the
/// square of its size.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    allowed: u64,
    spent: u64,
}

/// A [`Budget`] has run out.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Overspent;

impl Budget {
    const BASE: u64 = MIB / 4;
    const PER_BYTE: u64 = 32;

    /// The budget for a body of which nothing has been read.
    pub fn new(settings: &Settings) -> Self {
        let unbounded = settings.undone.contains(Deviation::ParsingCost);
        Self { allowed: if unbounded { u64::MAX } else { Self::BASE }, spent: 0 }
    }

    /// Raises the budget for `bytes` more of the body.
    pub fn earn(&mut self, bytes: usize) {
        self.allowed = self.allowed.saturating_add(bytes as u64 * Self::PER_BYTE);
    }

    /// Accounts for `bytes` that are about to be produced.
    pub fn spend(&mut self, bytes: usize) -> Result<(), Overspent> {
        self.spent += bytes as u64;
        if self.spent <= self.allowed { Ok(()) } else { Err(Overspent) }
    }
}

impl Overspent {
    /// The refusal of a body in which `what` grew too large.
    pub fn refusal(self, what: &str) -> Refusal {
        let cause = format!("{what} expand to over {} times the body's size", Budget::PER_BYTE);
        Refusal { status: 400, cause }
    }
}
