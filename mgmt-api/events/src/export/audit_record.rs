//! An event in the shape of libmodsecurity 3's JSON audit log, with the parts `ABFHZ`.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::{Action, Event, Match};

pub fn of(event: &Event, host_name: &str) -> Value {
    let mut headers = BTreeMap::<&str, String>::new();
    for header in &event.headers {
        let join = |values: &mut String| values.extend([", ", &header.value]);
        headers.entry(&header.name).and_modify(join).or_insert_with(|| header.value.clone());
    }
    // A list or a rate limit has no rule to speak for it.
    let refusal = Match { message: event.summary().to_owned(), ..Match::default() };
    let matches = if event.matches.is_empty() { &[refusal][..] } else { &event.matches };
    let time =
        event.time.to_zoned_datetime(TimeZone::system()).strftime("%a %b %e %T %Y").to_string();
    let engine = if event.action == Action::Detected { "DetectionOnly" } else { "Enabled" };
    json!({ "transaction": {
        "client_ip": event.client,
        "time_stamp": time,
        "server_id": host_name,
        "client_port": event.client_port,
        "host_ip": event.server.ip(),
        "host_port": event.server.port(),
        "unique_id": event.id.to_string(),
        "request": {
            "method": event.method,
            "http_version": event.version.parse::<f64>().unwrap_or_default(),
            "uri": event.uri,
            "headers": headers,
        },
        "response": { "http_code": event.status.unwrap_or(0), "headers": {} },
        "producer": {
            "modsecurity": concat!("Weir v", env!("CARGO_PKG_VERSION")),
            "connector": "Weir",
            "secrules_engine": engine,
            "components": [],
        },
        "messages": matches.iter().map(message).collect::<Value>(),
    }})
}

/// The words are those that parsers of the library's log look for.
fn message(matched: &Match) -> Value {
    let (found, data) = matched.hits.last().map_or_else(Default::default, |hit| {
        let (target, value) = (&hit.target, &hit.excerpt);
        let units: Vec<_> = value.encode_utf16().collect();
        let part = hit.span.and_then(|it| units.get(it.start as usize..it.end as usize));
        let part = String::from_utf16_lossy(part.unwrap_or(&units));
        (
            format!("Matched \"Operator against variable `{target}' (Value: `{value}' )"),
            format!("Matched Data: {part} found within {target}: {value}"),
        )
    });
    json!({ "message": matched.message, "details": {
        "match": found,
        "reference": "",
        "ruleId": matched.rule.unwrap_or(0).to_string(),
        "file": "",
        "lineNumber": "0",
        "data": data,
        "severity": matched.severity.unwrap_or(0).to_string(),
        "ver": "",
        "rev": "",
        "tags": matched.tags,
        "maturity": "0",
        "accuracy": "0",
    }})
}
