//! Requests made of the words that the random rules look for, and damaged copies of real attacks.

use fastrand::Rng;
use weir_replay::{Message, Record, RecordedResponse};

use crate::pick;

const NAMES: &[&str] = &["a", "a", "b", "q", "A", "ab", "red"];
const WORDS: &[&str] = &[
    "red",
    "red",
    "blue",
    "RED",
    "re",
    "1",
    "2",
    "10",
    "-3",
    "a",
    "b",
    "",
    " ",
    "%72ed",
    "/../",
    "&lt;",
    "1' or '1'='1",
    "<script>",
];
const SPLICES: &[&str] = &[
    "%00",
    "%0a",
    "%0d%0a",
    "%20",
    "+",
    "%09",
    "%25",
    "%",
    "%u0041",
    "%c0%af",
    "%ff",
    "%27",
    "%22",
    "/**/",
    "--",
    "%5c",
    "%5cx41",
    "&",
    "=",
    ";",
    "&a=",
    "../",
    "%26lt;",
    "%26%23x41;",
    "$(",
    "`",
    "<",
    ">",
    "'",
    "\"",
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    "é",
];

fn value(rng: &mut Rng) -> String {
    (0..pick(rng, &[1, 1, 1, 2, 3])).map(|_| pick(rng, WORDS)).collect()
}

fn encoded(value: &[u8]) -> String {
    let spelled = |&byte: &u8| match byte.is_ascii_alphanumeric() {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02x}"),
    };
    value.iter().map(spelled).collect()
}

fn arguments(rng: &mut Rng, separator: &str) -> String {
    let pairs = (0..rng.u8(..4))
        .map(|_| format!("{}={}", pick(rng, NAMES), encoded(value(rng).as_bytes())));
    pairs.collect::<Vec<_>>().join(separator)
}

fn get(uri: String) -> Record {
    Record {
        client: ([127, 0, 0, 1], 49152).into(),
        method: "GET".into(),
        uri,
        version: "1.1".into(),
        request: Message::default(),
        response: None,
    }
}

pub fn with_argument(value: &[u8]) -> Record {
    get(format!("/?q={}", encoded(value)))
}

pub fn request(rng: &mut Rng) -> Record {
    let mut record = get(format!("/{}?{}", pick(rng, NAMES), arguments(rng, "&")));
    let Message { headers, body } = &mut record.request;
    for name in [pick(rng, &["X-A", "x-a"]), "X-B"] {
        headers.extend(rng.bool().then(|| (name.into(), value(rng))));
    }
    headers.extend(rng.bool().then(|| ("Cookie".into(), arguments(rng, "; "))));
    if rng.bool() {
        record.method = "POST".into();
        let (media_type, text) = match rng.u8(..6) {
            0 => ("text/xml", format!("<a b=\"{}\">{}</a>", value(rng), value(rng))),
            1 => ("application/json", format!("{{\"a\": \"{}\"}}", value(rng))),
            _ => ("application/x-www-form-urlencoded", arguments(rng, "&")),
        };
        headers.push(("Content-Type".into(), media_type.into()));
        *body = text.into();
    }
    if rng.u8(..4) > 0 {
        let media_type = pick(rng, &["text/plain", "text/plain", "image/png"]);
        let headers = vec![("Content-Type".into(), media_type.into()), ("X-A".into(), value(rng))];
        let message = Message { headers, body: value(rng).into() };
        record.response = Some(RecordedResponse { status: pick(rng, &[200, 404]), message });
    }
    record
}

/// One of `originals`, with a few changes to its query, its body or its headers.
pub fn mutant(rng: &mut Rng, originals: &[Record]) -> Record {
    let mut record = originals[rng.usize(..originals.len())].clone();
    let donor = &originals[rng.usize(..originals.len())];
    let donor = [donor.uri.as_bytes(), &donor.request.body].concat();
    let Message { headers, body } = &mut record.request;
    for _ in 0..rng.u8(1..=4) {
        let text = match rng.u8(..4) {
            0 if !headers.is_empty() => {
                let index = rng.usize(..headers.len());
                &mut headers[index].1
            }
            1.. if !body.is_empty() => {
                damage(rng, body, &donor);
                continue;
            }
            _ => &mut record.uri,
        };
        let mut bytes = text.clone().into_bytes();
        damage(rng, &mut bytes, &donor);
        // nginx refuses these in a request's head.
        *text = String::from_utf8_lossy(&bytes).replace(['\0', '\r', '\n'], "");
    }
    record
}

/// Whether a part's `Content-Disposition` leaves a quote open. libmodsecurity then reads past the
/// end of the header, so that its result depends on what lies in memory there.
pub fn has_unclosed_quote(record: &Record) -> bool {
    let body = String::from_utf8_lossy(&record.request.body).to_ascii_lowercase();
    let mut headers = body.lines().filter(|line| line.starts_with("content-disposition"));
    headers.any(|line| line.replace("\\\"", "").matches('"').count() % 2 == 1)
}

fn damage(rng: &mut Rng, text: &mut Vec<u8>, donor: &[u8]) {
    let start = rng.usize(text.len().min(1)..=text.len());
    let span = start..text.len().min(start + rng.usize(..6));
    let replacement = match rng.u8(..6) {
        0 => Vec::new(),
        1 => text[span.clone()].to_ascii_uppercase(),
        2 => text[span.clone()].iter().flat_map(|it| format!("%{it:02X}").into_bytes()).collect(),
        3 => donor.iter().skip(rng.usize(..=donor.len())).take(40).copied().collect(),
        _ => [pick(rng, SPLICES).as_bytes(), &text[span.clone()]].concat(),
    };
    text.splice(span, replacement);
}

pub fn show(record: &Record) -> String {
    let show = |it: &Message| format!("{:?} `{}`", it.headers, it.body.escape_ascii());
    let response =
        record.response.as_ref().map(|it| format!("{} {}", it.status, show(&it.message)));
    let Record { method, uri, request, .. } = record;
    format!("{method} {uri} {} -> {}", show(request), response.unwrap_or_default())
}
