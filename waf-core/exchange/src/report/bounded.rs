//! Makes an event of a request. The client chooses how large that is, and these bounds keep its
//! event a small part of a ring.

use weir_engine::{LogEntry, Request};

use super::{Action, Cause, Entry, Event, EventId, Hit};
use crate::SiteId;

const MAX_URI: usize = 4096;
const MAX_HEADERS: usize = 64;
const MAX_NAME: usize = 256;
const MAX_TEXT: usize = 1024;
const MAX_ENTRIES: usize = 200;

impl<'a> Event<'a> {
    /// For a request of which no more is known than that the rules logged this.
    pub fn new(id: EventId, site: SiteId, request: &Request<'a>, log: &'a [LogEntry]) -> Self {
        let Request { client, server, method, uri, version, headers } = *request;
        // The last entry is usually the rule that blocked.
        let (earlier, last) = log.split_at(log.len().saturating_sub(1));
        Self {
            id,
            site,
            client,
            server,
            method: cut(method, MAX_NAME).into(),
            uri: cut(uri, MAX_URI).into(),
            version: version.into(),
            headers: (headers.iter().take(MAX_HEADERS))
                .map(|&(name, value)| (cut(name, MAX_NAME).into(), cut(value, MAX_TEXT).into()))
                .collect(),
            action: Action::Logged,
            cause: Cause::Rules,
            status: None,
            partial: log.len() > MAX_ENTRIES,
            micros: 0,
            assessment: None,
            entries: earlier.iter().take(MAX_ENTRIES - 1).chain(last).map(entry).collect(),
        }
    }
}

fn entry(logged: &LogEntry) -> Entry<'_> {
    let mut hits: Vec<_> =
        logged.hits.iter().map(|it| hit(&it.target, &it.excerpt, it.span)).collect();
    // Some engines know no more than the last target.
    if hits.is_empty() && !logged.target.is_empty() {
        hits.push(hit(&logged.target, b"", None));
    }
    let message = cut(&logged.message, MAX_TEXT).into();
    Entry { rule: logged.rule, message, severity: logged.severity, hits }
}

fn hit<'a>(target: &'a [u8], excerpt: &'a [u8], span: Option<(u16, u16)>) -> Hit<'a> {
    // Whether a value is a secret shows in its target, which may say so in the part that is cut.
    let (excerpt, span) = if target.len() > MAX_TEXT { (&b""[..], None) } else { (excerpt, span) };
    Hit { target: cut(target, MAX_TEXT).into(), excerpt: excerpt.into(), span }
}

fn cut(bytes: &[u8], limit: usize) -> &[u8] {
    &bytes[..bytes.len().min(limit)]
}
