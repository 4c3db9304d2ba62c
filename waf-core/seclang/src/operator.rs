//! The test that a rule applies to each value.

use strum::{Display, EnumIter, EnumString};

use crate::Template;

/// An operator as written, such as `!@within GET POST`.
#[derive(Clone, Debug, PartialEq)]
pub struct Operator {
    /// Whether `!` precedes it.
    pub negated: bool,
    /// The name after `@`, or [`OperatorKind::Rx`] where there is none.
    pub kind: OperatorKind,
    /// The rest. It has macros only if [`OperatorKind::expands_macros`].
    pub parameter: Template,
}

/// The names that may follow `@`.
#[derive(Clone, Copy, Debug, Display, EnumIter, EnumString, Eq, Hash, PartialEq)]
#[strum(serialize_all = "camelCase", ascii_case_insensitive)]
#[expect(missing_docs, reason = "each variant is SecLang's own name")]
pub enum OperatorKind {
    BeginsWith,
    Contains,
    ContainsWord,
    #[strum(to_string = "detectSQLi")]
    DetectSqli,
    #[strum(to_string = "detectXSS")]
    DetectXss,
    EndsWith,
    Eq,
    FuzzyHash,
    Ge,
    GeoLookup,
    Gt,
    InspectFile,
    IpMatch,
    #[strum(to_string = "ipMatchFromFile", serialize = "ipMatchF")]
    IpMatchFromFile,
    Le,
    Lt,
    NoMatch,
    Pm,
    #[strum(to_string = "pmFromFile", serialize = "pmf")]
    PmFromFile,
    Rbl,
    Rx,
    RxGlobal,
    Streq,
    Strmatch,
    UnconditionalMatch,
    ValidateByteRange,
    #[strum(to_string = "validateDTD")]
    ValidateDtd,
    ValidateSchema,
    ValidateUrlEncoding,
    ValidateUtf8Encoding,
    #[strum(to_string = "verifyCC")]
    VerifyCc,
    #[strum(to_string = "verifyCPF")]
    VerifyCpf,
    #[strum(to_string = "verifySSN")]
    VerifySsn,
    #[strum(to_string = "verifySVNR")]
    VerifySvnr,
    Within,
}

impl OperatorKind {
    /// Whether anything may follow the name.
    pub fn takes_parameter(self) -> bool {
        use OperatorKind::*;
        !matches!(
            self,
            DetectSqli
                | DetectXss
                | GeoLookup
                | NoMatch
                | UnconditionalMatch
                | ValidateUrlEncoding
                | ValidateUtf8Encoding
        )
    }

    /// Whether macros in the parameter are expanded for each request.
    pub fn expands_macros(self) -> bool {
        use OperatorKind::*;
        matches!(self, Eq | Ge | Gt | Le | Lt | Rx | RxGlobal | Streq | Strmatch | Within)
            || matches!(self, BeginsWith | Contains | ContainsWord | EndsWith)
    }
}
