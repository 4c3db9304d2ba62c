//! Makes requests, and writes them down for other programs.

use std::collections::HashSet;

use anyhow::ensure;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use weir_conformance::Set;
use weir_replay::Record;

use crate::client;
use crate::learning::LESSON;

/// `traffic.py`'s requests, a tenth of them attacks.
#[derive(Clone, Copy, PartialEq)]
pub enum Mix {
    /// Cookies, paths and search terms recur as they do in a shop.
    Default,
    /// They are new in every request.
    NoReuse,
}

impl Mix {
    pub fn name(self) -> &'static str {
        match self {
            Self::Default => "traffic.py",
            Self::NoReuse => "traffic.py --no-reuse",
        }
    }

    /// This many requests, no two of them the same.
    pub fn distinct(self, count: usize) -> anyhow::Result<Vec<Record>> {
        // Now and then, a frequent visitor asks for a popular file again.
        let with_spares = count + count.div_ceil(20);
        let set = Set::Mix { count: with_spares, attacks: 10, reuse: self == Self::Default };
        first_distinct(set.records()?, count)
    }

    /// A lesson for Weir to learn from, and `count` other requests to measure it on.
    pub fn after_lesson(self, count: usize) -> anyhow::Result<(Vec<Record>, Vec<Record>)> {
        let mut lesson = self.distinct(LESSON + count)?;
        let rest = lesson.split_off(LESSON);
        Ok((lesson, rest))
    }
}

fn first_distinct(records: Vec<Record>, count: usize) -> anyhow::Result<Vec<Record>> {
    let mut seen = HashSet::new();
    let distinct = records.into_iter().filter(|record| seen.insert(client::encode(record)));
    let distinct: Vec<_> = distinct.take(count).collect();
    ensure!(distinct.len() == count, "only {} of {count} requests are distinct", distinct.len());
    Ok(distinct)
}

/// A request without a body, and with the fewest headers that CRS accepts.
pub fn get() -> anyhow::Result<Record> {
    let headers = [("Host", "shop.example.test"), ("User-Agent", "weir-bench"), ("Accept", "*/*")];
    let line = json!({"method": "GET", "uri": "/submit", "headers": headers});
    Record::parse(&line.to_string()).map_err(anyhow::Error::msg)
}

/// The same with this body.
pub fn post(content_type: &str, body: Vec<u8>) -> anyhow::Result<Record> {
    let mut record = Record { method: "POST".into(), ..get()? };
    record.request.headers.extend([
        ("Content-Type".into(), content_type.into()),
        ("Content-Length".into(), body.len().to_string()),
    ]);
    record.request.body = body;
    Ok(record)
}

/// A record's request, as a line of a traffic file.
pub fn request_line(record: &Record) -> Value {
    let mut line = json!({
        "client": record.client,
        "method": record.method,
        "uri": record.uri,
        "version": record.version,
        "headers": record.request.headers,
    });
    match str::from_utf8(&record.request.body) {
        Ok(text) => line["body"] = text.into(),
        Err(_) => line["body_base64"] = BASE64_STANDARD.encode(&record.request.body).into(),
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_body(body: &[u8]) -> Record {
        post("text/plain", body.to_vec()).unwrap()
    }

    #[test]
    fn a_request_that_came_before_is_left_out() {
        let records = [b"a", b"a", b"b", b"c"].map(|body| with_body(body)).to_vec();
        assert_eq!(first_distinct(records.clone(), 2).unwrap(), records[1..3]);
        assert!(first_distinct(records, 4).is_err());
    }

    #[test]
    fn a_line_reads_back_as_its_request() {
        for record in [get().unwrap(), with_body("é\0".as_bytes()), with_body(b"\xff")] {
            assert_eq!(Record::parse(&request_line(&record).to_string()).unwrap(), record);
        }
    }
}
