//! What sets the known releases of libmodsecurity apart.

use weir_engine::{Deviation, Deviations};
use weir_seclang::Transformation;

/// The library that this process has loaded.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Release {
    /// Debian 12's.
    V3_0_9,
    /// Debian 13's.
    V3_0_14,
    /// One whose transformations have not been compared with ours.
    Unknown,
}

impl Release {
    pub(crate) fn installed() -> Self {
        match crate::version().as_str() {
            "3.0.9" => Self::V3_0_9,
            "3.0.14" => Self::V3_0_14,
            _ => Self::Unknown,
        }
    }

    /// The deviations to undo for values to be read and transformed as this release does. Those
    /// that are limits stay in force.
    pub(crate) fn faults(self) -> Deviations {
        use Deviation::*;
        let lasting = [
            EmptyBoundary,
            MultipartLineBreaks,
            RepeatedPartHeader,
            UnclosedQuote,
            UnpairedSurrogate,
        ];
        let own: &[_] = match self {
            Self::V3_0_9 => &[
                BytesAfterNul,
                EncodedQuestionMark,
                EntityPrefix,
                PartHeaderLineEnd,
                PartHeaderName,
            ],
            Self::V3_0_14 | Self::Unknown => &[BadEscapeInName],
        };
        lasting.iter().chain(own).copied().collect()
    }

    /// Whether it gives what ours gives with the [`faults`](Self::faults) undone, for every value.
    pub(crate) fn transforms_alike(self, transformation: Transformation) -> bool {
        match self {
            // It drops the last byte.
            Self::V3_0_9 => transformation != Transformation::SqlHexDecode,
            // It runs off the end of a single byte.
            Self::V3_0_14 => transformation != Transformation::HexDecode,
            Self::Unknown => false,
        }
    }

    /// Whether `expirevar` does anything.
    pub(crate) fn expires(self) -> bool {
        self != Self::V3_0_9
    }
}
