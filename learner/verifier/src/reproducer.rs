//! Turns a sample into a record of `weir replay`'s traffic format, with its secrets masked.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use weir_engine::{Header, LogEntry, Request, Response, Transaction, Verdict};
use weir_exchange::Sample;
use weir_mask::in_place as mask;

pub fn masked(sample: &Sample<'_>) -> Value {
    let mut transcript = Transcript::default();
    sample.play(&mut transcript);
    let Transcript { mut record, content_type, mut body, response_bytes } = transcript;
    mask::body(&content_type, &mut body);
    match String::from_utf8(body) {
        Ok(text) => record["body"] = json!(text),
        Err(error) => record["body_base64"] = json!(BASE64_STANDARD.encode(error.as_bytes())),
    }
    // There is no telling which part of a page is private.
    if response_bytes > 0 {
        record["response"]["body"] = json!("x".repeat(response_bytes));
    }
    record
}

/// A transaction that takes everything and passes it.
#[derive(Default)]
struct Transcript {
    record: Value,
    /// Empty for a body that cannot be read as it is.
    content_type: Vec<u8>,
    body: Vec<u8>,
    response_bytes: usize,
}

fn text(bytes: &[u8], mask: impl FnOnce(&mut [u8])) -> String {
    let mut bytes = bytes.to_vec();
    mask(&mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}

fn headers(headers: &[Header<'_>]) -> Vec<[String; 2]> {
    let masked = |&(name, value): &Header<'_>| {
        [text(name, mask::tokens), text(value, |value| mask::header(name, value))]
    };
    headers.iter().map(masked).collect()
}

impl Transaction for Transcript {
    fn request_headers(&mut self, request: &Request<'_>) -> Verdict {
        let header = |wanted: &str| {
            request.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted.as_bytes()))
        };
        if let (Some((_, value)), None) = (header("content-type"), header("content-encoding")) {
            self.content_type = value.to_vec();
        }
        self.record = json!({
            "client": request.client,
            "method": String::from_utf8_lossy(request.method),
            "uri": text(request.uri, mask::uri),
            "version": String::from_utf8_lossy(request.version),
            "headers": headers(request.headers),
        });
        Verdict::Pass
    }

    fn wants_request_body(&self) -> bool {
        true
    }

    fn request_body(&mut self, chunk: &[u8]) -> Verdict {
        self.body.extend_from_slice(chunk);
        Verdict::Pass
    }

    fn request_end(&mut self) -> Verdict {
        Verdict::Pass
    }

    fn may_inspect_response_body(&self) -> bool {
        true
    }

    fn response_headers(&mut self, response: &Response<'_>) -> Verdict {
        self.record["response"] =
            json!({"status": response.status, "headers": headers(response.headers)});
        Verdict::Pass
    }

    fn wants_response_body(&self) -> bool {
        true
    }

    fn response_body(&mut self, chunk: &[u8]) -> Verdict {
        self.response_bytes += chunk.len();
        Verdict::Pass
    }

    fn response_end(&mut self) -> Verdict {
        Verdict::Pass
    }

    fn finish(&mut self, _: Option<u16>) {}

    fn log(&self) -> &[LogEntry] {
        &[]
    }

    fn reset(&mut self) {
        *self = Self::default();
    }
}
