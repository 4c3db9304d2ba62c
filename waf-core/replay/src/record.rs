//! One line of a traffic file.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use base64::Engine as _;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde::Deserialize;
use serde_json::{Map, Value};

pub(crate) const DEFAULT_CLIENT: SocketAddr =
    SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 49152);
pub(crate) const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// A request, and perhaps its response.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Record {
    /// Where it came from.
    pub client: SocketAddr,
    /// Such as `GET`.
    pub method: String,
    /// The request target, undecoded.
    pub uri: String,
    /// The protocol version without `HTTP/`.
    pub version: String,
    /// The request's headers and body.
    pub request: Message,
    /// What the origin answered.
    pub response: Option<RecordedResponse>,
}

/// The origin's answer.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct RecordedResponse {
    /// Its status code.
    pub status: u16,
    /// Its headers and body.
    pub message: Message,
}

/// What requests and responses have in common.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Message {
    /// Names and values, in the order sent.
    pub headers: Vec<(String, String)>,
    /// Without its transfer coding.
    pub body: Vec<u8>,
}

impl Record {
    /// Reads one line. The error is the cause, in words for whoever wrote the file.
    pub fn parse(line: &str) -> Result<Self, String> {
        if !line.trim_start().starts_with('{') {
            return Err("expected a JSON object, one request to a line".into());
        }
        let mut fields = Fields::new(serde_json::from_str(line).map_err(syntax_error)?, "");
        let version: Option<String> = fields.optional("version", "a string such as HTTP/1.1")?;
        let version = version.as_deref().unwrap_or("1.1");
        Ok(Self {
            method: fields.required("method", "a string")?,
            uri: fields.required("uri", "a string")?,
            version: version.strip_prefix("HTTP/").unwrap_or(version).to_owned(),
            client: fields.client()?,
            request: Message { headers: fields.required("headers", PAIRS)?, body: fields.body()? },
            response: fields.optional("response", "an object")?.map(response).transpose()?,
        })
    }
}

const PAIRS: &str = r#"a list of string pairs, such as [["Host", "example.test"]]"#;

fn response(object: Map<String, Value>) -> Result<RecordedResponse, String> {
    const STATUS: &str = "a number from 100 to 999";
    let mut fields = Fields::new(object, "response.");
    let status = fields.required("status", STATUS)?;
    if !(100..=999).contains(&status) {
        return Err(fields.must_be("status", STATUS));
    }
    let headers = fields.optional("headers", PAIRS)?.unwrap_or_default();
    Ok(RecordedResponse { status, message: Message { headers, body: fields.body()? } })
}

/// serde_json counts lines within what it was given, which is always line 1.
fn syntax_error(error: serde_json::Error) -> String {
    if error.is_eof() {
        return "the line ends inside the JSON object; a request must be on one line".into();
    }
    let text = error.to_string();
    let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
    format!("invalid JSON at column {}: {cause}", error.column())
}

/// An object whose keys are taken one by one, so that each error can name its key.
struct Fields {
    object: Map<String, Value>,
    prefix: &'static str,
}

impl Fields {
    fn new(object: Map<String, Value>, prefix: &'static str) -> Self {
        Self { object, prefix }
    }

    fn must_be(&self, key: &str, shape: &str) -> String {
        format!("`{}{key}` must be {shape}", self.prefix)
    }

    /// `null` counts as absent.
    fn optional<T>(&mut self, key: &str, shape: &str) -> Result<Option<T>, String>
    where
        T: for<'de> Deserialize<'de>,
    {
        let value = self.object.remove(key).unwrap_or_default();
        serde_json::from_value(value).map_err(|_| self.must_be(key, shape))
    }

    fn required<T>(&mut self, key: &str, shape: &str) -> Result<T, String>
    where
        T: for<'de> Deserialize<'de>,
    {
        self.optional(key, shape)?.ok_or_else(|| format!("`{}{key}` is missing", self.prefix))
    }

    fn client(&mut self) -> Result<SocketAddr, String> {
        const ADDRESS: &str = "an IP address, with or without a port";
        let Some(text) = self.optional::<String>("client", ADDRESS)? else {
            return Ok(DEFAULT_CLIENT);
        };
        let bare = text.parse().map(|ip| SocketAddr::new(ip, DEFAULT_CLIENT.port()));
        bare.or_else(|_| text.parse()).map_err(|_| self.must_be("client", ADDRESS))
    }

    fn body(&mut self) -> Result<Vec<u8>, String> {
        let text: String = self.optional("body", "a string")?.unwrap_or_default();
        let mut encoded: String = self.optional("body_base64", "a string")?.unwrap_or_default();
        // `base64` wraps its output unless it is told not to.
        encoded.retain(|character| !character.is_ascii_whitespace());
        let prefix = self.prefix;
        match (text.is_empty(), encoded.is_empty()) {
            (_, true) => Ok(text.into_bytes()),
            (true, false) => BASE64
                .decode(encoded)
                .map_err(|error| format!("`{prefix}body_base64` is not Base64: {error}")),
            (false, false) => {
                Err(format!("give `{prefix}body` or `{prefix}body_base64`, not both"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(keys: &str) -> Result<Record, String> {
        Record::parse(&format!(r#"{{"method": "GET", "uri": "/", "headers": [], {keys}}}"#))
    }

    #[test]
    fn null_and_unknown_keys_change_nothing() {
        let plain = with(r#""note": {"any": 1}"#).unwrap();
        assert_eq!((plain.client, &*plain.version), (DEFAULT_CLIENT, "1.1"));
        let nulls = r#""version": null, "client": null, "body": null, "body_base64": null, "response": null"#;
        assert_eq!(with(nulls).unwrap(), plain);
    }

    #[test]
    fn optional_keys_are_read() {
        assert_eq!(with(r#""version": "HTTP/2.0""#).unwrap().version, "2.0");
        assert_eq!(with(r#""client": "::1""#).unwrap().client.ip().to_string(), "::1");
        assert_eq!(with(r#""client": "192.0.2.1:81""#).unwrap().client.port(), 81);
        assert_eq!(with(r#""body": "é""#).unwrap().request.body, "é".as_bytes());
        assert_eq!(with(r#""body_base64": "AP\n8""#).unwrap().request.body, [0, 255]);
        let response = with(r#""response": {"status": 404, "body": "no"}"#).unwrap().response;
        assert_eq!(response.map(|it| (it.status, it.message.body)), Some((404, b"no".to_vec())));
    }

    #[test]
    fn errors_name_the_key() {
        for (keys, cause) in [
            (r#""uri": null"#, "`uri` is missing"),
            (r#""headers": {"Host": "a"}"#, "`headers` must be a list of string pairs"),
            (r#""client": "localhost""#, "`client` must be an IP address"),
            (r#""body": {"a": 1}"#, "`body` must be a string"),
            (r#""body_base64": "!""#, "`body_base64` is not Base64"),
            (r#""body": "a", "body_base64": "YQ==""#, "give `body` or `body_base64`, not both"),
            (r#""response": {"status": 7}"#, "`response.status` must be a number from 100"),
            (r#"'body': 1"#, "invalid JSON at column 46: key must be a string"),
            (r#""body": "a"#, "the line ends inside the JSON object"),
        ] {
            let error = with(keys).unwrap_err();
            assert!(error.starts_with(cause), "{keys}: {error}");
        }
    }
}
