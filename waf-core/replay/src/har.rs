//! The requests in an HTTP Archive, as browsers and proxies export one.

use base64::Engine as _;
use serde::Deserialize;

use crate::record::{BASE64, DEFAULT_CLIENT};
use crate::{Message, Record, RecordedResponse};

#[derive(Deserialize)]
struct Archive {
    log: Log,
}

#[derive(Deserialize)]
struct Log {
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
pub(crate) struct Entry {
    request: Request,
    response: Option<Response>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    method: String,
    url: String,
    http_version: Option<String>,
    #[serde(default)]
    headers: Vec<Pair>,
    post_data: Option<Body>,
}

#[derive(Deserialize)]
struct Response {
    /// Zero or negative if none came.
    status: Option<i32>,
    #[serde(default)]
    headers: Vec<Pair>,
    content: Option<Body>,
}

#[derive(Deserialize)]
struct Pair {
    name: String,
    value: Option<String>,
}

#[derive(Deserialize)]
struct Body {
    text: Option<String>,
    encoding: Option<String>,
    params: Option<Vec<Pair>>,
}

/// Whether `text` starts as an archive does.
pub(crate) fn is_archive(text: &[u8]) -> bool {
    let inside = text.trim_ascii_start().strip_prefix(b"{");
    inside.is_some_and(|it| it.trim_ascii_start().starts_with(br#""log""#))
}

/// The entries of a whole archive.
pub(crate) fn parse(text: &[u8]) -> serde_json::Result<Vec<Entry>> {
    serde_json::from_slice(text).map(|archive: Archive| archive.log.entries)
}

impl Entry {
    /// None for what goes to no server, such as a `data:` URL.
    pub(crate) fn record(self) -> Result<Option<Record>, String> {
        let Request { method, url, http_version, headers, post_data } = self.request;
        let is_web = |(scheme, _): &(&str, &str)| ["http", "https", "ws", "wss"].contains(scheme);
        let Some((_, rest)) = url.split_once("://").filter(is_web) else { return Ok(None) };
        let rest = rest.split('#').next().unwrap_or_default();
        let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));

        let mut request = message(headers, post_data)?;
        // Under HTTP/2 the host is a pseudo-header, and a browser leaves out what it adds last.
        let length = (!request.body.is_empty()).then(|| request.body.len().to_string());
        let host = authority.rsplit('@').next().map(str::to_owned);
        for (name, value) in [("Host", host), ("Content-Length", length)] {
            if !request.headers.iter().any(|it| it.0.eq_ignore_ascii_case(name)) {
                request.headers.extend(value.map(|value| (name.to_owned(), value)));
            }
        }
        Ok(Some(Record {
            client: DEFAULT_CLIENT,
            method,
            uri: if target.starts_with('/') { target.to_owned() } else { format!("/{target}") },
            version: version(&http_version.unwrap_or_default()).to_owned(),
            request,
            response: self.response.map(Response::record).transpose()?.flatten(),
        }))
    }
}

impl Response {
    fn record(self) -> Result<Option<RecordedResponse>, String> {
        let Some(status @ 100..=999) = self.status else { return Ok(None) };
        let mut message = message(self.headers, self.content)?;
        // An archive holds the content decompressed.
        message.headers.retain(|(name, _)| !name.eq_ignore_ascii_case("Content-Encoding"));
        Ok(Some(RecordedResponse { status: status as u16, message }))
    }
}

fn message(headers: Vec<Pair>, body: Option<Body>) -> Result<Message, String> {
    let headers = pairs(headers).filter(|(name, _)| !name.starts_with(':')).collect();
    Ok(Message { headers, body: body.map(Body::bytes).transpose()?.unwrap_or_default() })
}

fn pairs(all: Vec<Pair>) -> impl Iterator<Item = (String, String)> {
    all.into_iter().map(|Pair { name, value }| (name, value.unwrap_or_default()))
}

impl Body {
    fn bytes(self) -> Result<Vec<u8>, String> {
        match self.text.filter(|text| !text.is_empty()) {
            Some(text) if self.encoding.as_deref() == Some("base64") => {
                BASE64.decode(text).map_err(|error| format!("a body is not Base64: {error}"))
            }
            Some(text) => Ok(text.into_bytes()),
            None => {
                let mut form = form_urlencoded::Serializer::new(String::new());
                Ok(form.extend_pairs(pairs(self.params.unwrap_or_default())).finish().into_bytes())
            }
        }
    }
}

/// Each exporter spells it in its own way.
fn version(written: &str) -> &'static str {
    match written.trim_start_matches(|it: char| !it.is_ascii_digit()).as_bytes() {
        b"1.0" => "1.0",
        // The origin of a site behind Weir never sees HTTP/3.
        [b'2' | b'3', ..] => "2.0",
        _ => "1.1",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(request: Value, response: Value) -> Option<Record> {
        let archive =
            json!({ "log": { "entries": [{ "request": request, "response": response }] } });
        parse(archive.to_string().as_bytes()).unwrap().remove(0).record().unwrap()
    }

    #[test]
    fn a_browsers_request_becomes_what_the_server_got() {
        let request = json!({
            "method": "POST", "url": "https://me@shop.example:8443?q=a%20b#top", "httpVersion": "h2",
            "headers": [{ "name": ":authority", "value": "shop.example:8443" }],
            "postData": { "params": [{ "name": "a", "value": "1&2" }] },
        });
        let response = json!({
            "status": 200, "headers": [{ "name": "content-encoding", "value": "br" }],
            "content": { "text": "aGk=", "encoding": "base64" },
        });
        let same = r#"{"method": "POST", "uri": "/?q=a%20b", "version": "2.0", "body": "a=1%262",
            "headers": [["Host", "shop.example:8443"], ["Content-Length", "7"]],
            "response": {"status": 200, "body": "hi"}}"#;
        assert_eq!(read(request, response), Some(Record::parse(same).unwrap()));
    }

    #[test]
    fn what_was_not_sent_or_not_answered_is_left_out() {
        let get = |url| json!({ "method": "GET", "url": url });
        assert_eq!(read(get("data:text/plain,http://a/"), Value::Null), None);
        assert_eq!(read(get("http://a/"), json!({ "status": 0 })).unwrap().response, None);
    }
}
