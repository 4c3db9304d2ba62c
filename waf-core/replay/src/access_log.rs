//! One line of an access log in the combined or the common format, as nginx and Apache write them.

use std::fmt::Write;
use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use crate::record::DEFAULT_CLIENT;
use crate::{Message, Record};

/// The log does not tell the host, and rules object to a request without one.
const DEFAULT_HOST: &str = "localhost";

/// Apache's `vhost_combined` has the host in front. Formats often have more fields behind.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = |name| format!(r#""(?<{name}>(?:[^"\\]|\\.)*)""#);
    let [request, referer, agent] = ["request", "referer", "agent"].map(quoted);
    let start = r"(?-u)^\s*(?:(?<host>\S+) )?(?<client>[^\s-]\S*) \S+ .*? \[[^\]]+\]";
    Regex::new(&format!(r"{start} {request} \d{{3}} \S+(?: {referer} {agent})?"))
        .expect("it is valid")
});
static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\\(?:x([[:xdigit:]]{2})|(.))").expect("it is valid"));

/// Whether `line` is in one of these formats.
pub(crate) fn is_entry(line: &[u8]) -> bool {
    LINE.is_match(line)
}

/// None for a connection on which no HTTP request came, such as a TLS handshake on a plain port.
pub(crate) fn parse(line: &[u8]) -> Result<Option<Record>, String> {
    let entry =
        LINE.captures(line).ok_or("expected a line of a combined access log, as the first is")?;
    let field = |name| entry.name(name).map(|it| unescape(it.as_bytes())).filter(|it| it != "-");
    let request = field("request").unwrap_or_default();
    let Some((method, (uri, version))) = (request.split_once(' '))
        .filter(|(method, _)| method.bytes().all(|it| it.is_ascii_graphic() && it != b'%'))
        .and_then(|(method, rest)| Some((method, rest.rsplit_once(" HTTP/")?)))
    else {
        return Ok(None);
    };

    let mut headers = vec![("Host".to_owned(), field("host").unwrap_or(DEFAULT_HOST.to_owned()))];
    for (name, value) in [("Referer", field("referer")), ("User-Agent", field("agent"))] {
        headers.extend(value.map(|value| (name.to_owned(), value)));
    }
    if matches!(method, "POST" | "PUT" | "PATCH") {
        headers.push(("Content-Length".to_owned(), "0".to_owned()));
    }
    // Apache can log a name in place of the address.
    let address = field("client").and_then(|it| it.parse::<IpAddr>().ok());
    Ok(Some(Record {
        client: SocketAddr::new(address.unwrap_or(DEFAULT_CLIENT.ip()), DEFAULT_CLIENT.port()),
        method: method.to_owned(),
        uri: uri.to_owned(),
        version: version.to_owned(),
        request: Message { headers, body: Vec::new() },
        response: None,
    }))
}

/// What the client sent, with any byte that is not UTF-8 percent-encoded.
fn unescape(logged: &[u8]) -> String {
    let sent = ESCAPE.replace_all(logged, |escape: &Captures<'_>| {
        let hex = escape.get(1).and_then(|it| str::from_utf8(it.as_bytes()).ok());
        [hex.and_then(|it| u8::from_str_radix(it, 16).ok()).unwrap_or(match escape[0][1] {
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            other => other,
        })]
    });
    sent.utf8_chunks().fold(String::new(), |mut text, chunk| {
        text += chunk.valid();
        chunk.invalid().iter().for_each(|byte| _ = write!(text, "%{byte:02X}"));
        text
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIME: &str = "[25/Dec/2026:10:00:00 +0000]";

    fn read(line: &str) -> Option<Record> {
        parse(line.replace("TIME", TIME).as_bytes()).unwrap()
    }

    fn header<'a>(record: &'a Record, name: &str) -> Option<&'a str> {
        record.request.headers.iter().find(|it| it.0 == name).map(|it| &*it.1)
    }

    #[test]
    fn the_escapes_of_both_servers_are_undone() {
        let line = r#"::1 - - TIME "GET /a b?q=\x22\xC3\xA9\xFF HTTP/2.0" 200 5 "-" "say \"hi\" \\" "more""#;
        let record = read(line).unwrap();
        assert_eq!((&*record.uri, &*record.version), ("/a b?q=\"é%FF", "2.0"));
        assert_eq!(record.client.ip().to_string(), "::1");
        assert_eq!(header(&record, "User-Agent"), Some(r#"say "hi" \"#));
        assert_eq!(header(&record, "Referer"), None);
    }

    #[test]
    fn a_host_in_front_is_told_from_a_user_with_a_space() {
        for (start, host) in [
            ("shop.example:443 192.0.2.1 - -", "shop.example:443"),
            ("192.0.2.1 - a b", DEFAULT_HOST),
        ] {
            let record = read(&format!(r#"{start} TIME "POST / HTTP/1.1" 204 -"#)).unwrap();
            assert_eq!(
                (header(&record, "Host"), &*record.client.ip().to_string()),
                (Some(host), "192.0.2.1")
            );
            assert_eq!(header(&record, "Content-Length"), Some("0"));
        }
    }

    #[test]
    fn a_connection_without_a_request_is_no_error() {
        for request in ["", "-", r"\x16\x03\x01 \xFC HTTP/1.1"] {
            assert_eq!(read(&format!(r#"192.0.2.1 - - TIME "{request}" 400 0 "-" "-""#)), None);
        }
        assert!(parse(b"192.0.2.1 GET /").is_err());
    }
}
