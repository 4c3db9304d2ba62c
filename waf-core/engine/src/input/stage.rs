//! Which variables come from the exchange, and when each takes its last value.

use weir_seclang::Variable;

/// A step in the reading of an exchange.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Stage {
    /// The request line and headers, before phase 1.
    RequestHead,
    /// The request body, before phase 2.
    RequestBody,
    /// The status and response headers, before phase 3.
    ResponseHead,
    /// The response body, before phase 4.
    ResponseBody,
}

/// Whether `variable` lives in [`Inputs`](super::Inputs).
pub fn provides(variable: Variable) -> bool {
    matches!(variable, Variable::ReqbodyProcessor | Variable::ResponseStatus)
        || settled_at(variable).is_some()
}

/// The stage after which `variable` never changes; none if it can change at any time or is not
/// provided. Until then, a collection only grows at its end.
pub fn settled_at(variable: Variable) -> Option<Stage> {
    use Variable::*;
    Some(match variable.names_of().unwrap_or(variable) {
        ArgsGet | AuthType | PathInfo | QueryString | RemoteAddr | RemoteHost | RemotePort
        | RemoteUser | RequestBasename | RequestCookies | RequestFilename | RequestHeaders
        | RequestLine | RequestMethod | RequestProtocol | RequestUri | RequestUriRaw
        | ServerAddr | ServerName | ServerPort | UniqueId => Stage::RequestHead,

        Args
        | ArgsCombinedSize
        | ArgsPost
        | Files
        | FilesCombinedSize
        | FilesSizes
        | FullRequest
        | FullRequestLength
        | InboundDataError
        | MultipartBoundaryQuoted
        | MultipartBoundaryWhitespace
        | MultipartCrlfLfLines
        | MultipartDataAfter
        | MultipartDataBefore
        | MultipartFileLimitExceeded
        | MultipartFilename
        | MultipartHeaderFolding
        | MultipartInvalidHeaderFolding
        | MultipartInvalidPart
        | MultipartInvalidQuoting
        | MultipartLfLine
        | MultipartMissingSemicolon
        | MultipartName
        | MultipartPartHeaders
        | MultipartStrictError
        | MultipartUnmatchedBoundary
        | ReqbodyError
        | ReqbodyErrorMsg
        | ReqbodyProcessorError
        | ReqbodyProcessorErrorMsg
        | RequestBody
        | RequestBodyLength
        | UrlencodedError
        | Xml => Stage::RequestBody,

        ResponseContentType | ResponseHeaders | ResponseProtocol => Stage::ResponseHead,
        OutboundDataError | ResponseBody | ResponseContentLength => Stage::ResponseBody,
        _ => return None,
    })
}
