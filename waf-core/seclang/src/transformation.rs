//! The names that may follow `t:`.

use strum::{Display, EnumCount, EnumIter, EnumString};

/// A function from bytes to bytes that a rule applies to a value before its operator sees it.
///
/// `t:none` is not one: it is [`Action::ClearTransformations`](crate::Action).
#[derive(
    Clone,
    Copy,
    Debug,
    Display,
    EnumCount,
    EnumIter,
    EnumString,
    Eq,
    Hash,
    Ord,
    PartialEq,
    PartialOrd,
)]
#[strum(serialize_all = "camelCase", ascii_case_insensitive)]
#[expect(missing_docs, reason = "each variant is SecLang's own name")]
pub enum Transformation {
    Base64Decode,
    Base64DecodeExt,
    Base64Encode,
    CmdLine,
    CompressWhitespace,
    CssDecode,
    EscapeSeqDecode,
    HexDecode,
    HexEncode,
    HtmlEntityDecode,
    JsDecode,
    Length,
    Lowercase,
    Md5,
    #[strum(to_string = "normalizePath", serialize = "normalisePath")]
    NormalizePath,
    #[strum(to_string = "normalizePathWin", serialize = "normalisePathWin")]
    NormalizePathWin,
    ParityEven7bit,
    ParityOdd7bit,
    ParityZero7bit,
    RemoveComments,
    RemoveCommentsChar,
    RemoveNulls,
    RemoveWhitespace,
    ReplaceComments,
    ReplaceNulls,
    Sha1,
    SqlHexDecode,
    Trim,
    TrimLeft,
    TrimRight,
    Uppercase,
    UrlDecode,
    UrlDecodeUni,
    UrlEncode,
    #[strum(to_string = "utf8toUnicode")]
    Utf8ToUnicode,
}
