//! What a rule set's directives say about reading requests and responses.

pub use weir_seclang::LimitAction;

use crate::Deviations;

/// The settings that shape a transaction's inputs. `None` means that no directive set it.
#[derive(Clone, Debug)]
pub struct Settings {
    /// `SecRequestBodyLimit` and `SecRequestBodyLimitAction`.
    pub request_body: BodyLimit,
    /// `SecRequestBodyNoFilesLimit`.
    pub request_body_no_files_limit: Option<u64>,
    /// `SecRequestBodyJsonDepthLimit`.
    pub json_depth_limit: Option<u64>,
    /// `SecArgumentsLimit`.
    pub arguments_limit: Option<u64>,
    /// `SecArgumentSeparator`.
    pub argument_separator: u8,
    /// `SecResponseBodyLimit` and `SecResponseBodyLimitAction`.
    pub response_body: BodyLimit,
    /// `SecResponseBodyMimeType`. Without it, every type is inspected.
    pub response_body_types: Option<Vec<Vec<u8>>>,
    /// The deviations to undo. Empty, except while a comparison looks for a cause.
    pub undone: Deviations,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            request_body: BodyLimit::default(),
            request_body_no_files_limit: None,
            json_depth_limit: None,
            arguments_limit: None,
            argument_separator: b'&',
            response_body: BodyLimit::default(),
            response_body_types: None,
            undone: Deviations::NONE,
        }
    }
}

/// How much of a body is inspected, and what becomes of a longer one.
#[derive(Clone, Copy, Debug, Default)]
pub struct BodyLimit {
    /// The most bytes.
    pub size: Option<u64>,
    /// What to do beyond them.
    pub action: Option<LimitAction>,
}
