//! The variables that rules can read.

use strum::{Display, EnumCount, EnumIter, EnumString, IntoStaticStr};

/// A SecLang variable: a collection of keyed values, or a single value.
#[derive(
    Clone,
    Copy,
    Debug,
    Display,
    EnumCount,
    EnumIter,
    EnumString,
    IntoStaticStr,
    Eq,
    Hash,
    Ord,
    PartialEq,
    PartialOrd,
)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", ascii_case_insensitive)]
#[expect(missing_docs, reason = "each variant is SecLang's own name")]
pub enum Variable {
    // Collections come first, and `Xml` is the last of them: `is_collection` relies on it.
    Args,
    ArgsGet,
    ArgsGetNames,
    ArgsNames,
    ArgsPost,
    ArgsPostNames,
    Env,
    Files,
    FilesNames,
    FilesSizes,
    FilesTmpContent,
    #[strum(to_string = "FILES_TMPNAMES")]
    FilesTmpNames,
    Geo,
    Global,
    Ip,
    MatchedVars,
    MatchedVarsNames,
    MultipartFilename,
    MultipartName,
    MultipartPartHeaders,
    RequestCookies,
    RequestCookiesNames,
    RequestHeaders,
    RequestHeadersNames,
    Resource,
    ResponseHeaders,
    ResponseHeadersNames,
    Rule,
    Session,
    Tx,
    User,
    Xml,

    ArgsCombinedSize,
    AuthType,
    Duration,
    FilesCombinedSize,
    FullRequest,
    FullRequestLength,
    HighestSeverity,
    InboundDataError,
    MatchedVar,
    MatchedVarName,
    ModsecBuild,
    MscPcreError,
    MscPcreLimitsExceeded,
    MultipartBoundaryQuoted,
    MultipartBoundaryWhitespace,
    MultipartCrlfLfLines,
    MultipartDataAfter,
    MultipartDataBefore,
    MultipartFileLimitExceeded,
    MultipartHeaderFolding,
    MultipartInvalidHeaderFolding,
    MultipartInvalidPart,
    MultipartInvalidQuoting,
    MultipartLfLine,
    #[strum(to_string = "MULTIPART_MISSING_SEMICOLON", serialize = "MULTIPART_SEMICOLON_MISSING")]
    MultipartMissingSemicolon,
    MultipartStrictError,
    MultipartUnmatchedBoundary,
    OutboundDataError,
    PathInfo,
    QueryString,
    RemoteAddr,
    RemoteHost,
    RemotePort,
    RemoteUser,
    ReqbodyError,
    ReqbodyErrorMsg,
    ReqbodyProcessor,
    ReqbodyProcessorError,
    ReqbodyProcessorErrorMsg,
    RequestBasename,
    RequestBody,
    RequestBodyLength,
    RequestFilename,
    RequestLine,
    RequestMethod,
    RequestProtocol,
    RequestUri,
    RequestUriRaw,
    ResponseBody,
    ResponseContentLength,
    ResponseContentType,
    ResponseProtocol,
    #[strum(to_string = "RESPONSE_STATUS", serialize = "STATUS", serialize = "STATUS_LINE")]
    ResponseStatus,
    ServerAddr,
    ServerName,
    ServerPort,
    #[strum(to_string = "SESSIONID")]
    SessionId,
    Time,
    TimeDay,
    TimeEpoch,
    TimeHour,
    TimeMin,
    TimeMon,
    TimeSec,
    TimeWday,
    TimeYear,
    UniqueId,
    UrlencodedError,
    #[strum(to_string = "USERID")]
    UserId,
    #[strum(to_string = "WEBAPPID")]
    WebAppId,
}

impl Variable {
    /// The name in upper case, as it appears in logs.
    #[inline]
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the variable holds any number of keyed values, rather than exactly one.
    pub fn is_collection(self) -> bool {
        self <= Self::Xml
    }

    /// Whether the collection outlives the transaction.
    pub fn is_persistent(self) -> bool {
        matches!(self, Self::Global | Self::Ip | Self::Resource | Self::Session | Self::User)
    }

    /// For a collection whose values are the keys of another, that other collection.
    #[inline]
    pub fn names_of(self) -> Option<Self> {
        Some(match self {
            Self::ArgsNames => Self::Args,
            Self::ArgsGetNames => Self::ArgsGet,
            Self::ArgsPostNames => Self::ArgsPost,
            Self::FilesNames => Self::Files,
            Self::MatchedVarsNames => Self::MatchedVars,
            Self::RequestCookiesNames => Self::RequestCookies,
            Self::RequestHeadersNames => Self::RequestHeaders,
            Self::ResponseHeadersNames => Self::ResponseHeaders,
            _ => return None,
        })
    }
}
