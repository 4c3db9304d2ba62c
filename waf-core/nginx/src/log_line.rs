//! The one line that the error log gets for a request that was blocked or matched a rule.

use std::fmt::{self, Display, Write};

use weir_engine::LogEntry;
use weir_exchange::report::Action;
use weir_mask::{MASK, Masker};

use crate::finding::Finding;

/// nginx cuts a line at 2,048 bytes, its own prefix and the event's id included.
const MAX_LINE: usize = 1860;
const MAX_URI: usize = 400;
const MAX_MESSAGE: usize = 160;
const MAX_NAME: usize = 80;

/// The line is printable ASCII, whatever bytes go in. It leaves out the query and the path's
/// parameters, where secrets travel.
pub fn compose(finding: &Finding<'_>) -> String {
    let Finding { request, status, .. } = finding;
    let path = request.uri.split(|byte| b"?#;".contains(byte)).next().unwrap_or_default();
    let masker = Masker::default();
    let masked = masker.uri(path);
    let path = if masked.contains(MASK) { masked.as_bytes() } else { path };
    let mut line = format!(
        "{} client={} method={} uri=\"{}\" status={}",
        if finding.action == Action::Blocked { "blocked" } else { "detected" },
        request.client.ip(),
        Escaped(request.method, MAX_NAME),
        Escaped(path, MAX_URI),
        status.as_ref().map_or(&"none" as &dyn Display, |status| status),
    );
    if finding.partial {
        line.push_str(" partial");
    }
    if finding.assessment.is_some_and(|it| it.lifted.is_some()) {
        line.push_str(" lifted");
    }
    if let Some(reason) = finding.reason {
        append(&mut line, format_args!(" [refused \"{reason}\"]"));
    }
    append_entries(&mut line, finding, &masker);
    append(&mut line, format_args!(" event={}", finding.id));
    line
}

fn append_entries(line: &mut String, finding: &Finding<'_>, masker: &Masker) {
    // Room is kept for the last entry, since that is usually the rule that blocked.
    let Some((last, earlier)) = finding.log.split_last() else { return };
    let request = &masker.request(finding.request.uri, finding.request.headers);
    let last = Entry(last, request).to_string();
    for (index, entry) in earlier.iter().enumerate() {
        let before = line.len();
        append(line, Entry(entry, request));
        if line.len() + last.len() > MAX_LINE {
            line.truncate(before);
            append(line, format_args!(" [{} more]", earlier.len() - index));
            break;
        }
    }
    line.push_str(&last);
}

fn append(line: &mut String, text: impl Display) {
    // Writing to a string cannot fail.
    let _ = write!(line, "{text}");
}

struct Entry<'a>(&'a LogEntry, &'a weir_mask::Request<'a>);

impl Display for Entry<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LogEntry { rule, message, target, .. } = self.0;
        let rule = rule.as_ref().map_or(&"refused" as &dyn Display, |id| id);
        write!(out, " [{rule} \"{}\"", Escaped(message, MAX_MESSAGE))?;
        if !target.is_empty() {
            write!(out, " in \"{}\"", Escaped(&self.1.target(target), MAX_NAME))?;
        }
        out.write_char(']')
    }
}

/// Bytes of the client's choosing, with `\xNN` for quotes, backslashes and all that is not
/// printable ASCII, cut short at about the given length.
struct Escaped<'a>(&'a [u8], usize);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(bytes, limit) = *self;
        let mut written = 0;
        for &byte in bytes {
            if written >= limit {
                return out.write_str("...");
            } else if matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\') {
                out.write_char(byte.into())?;
                written += 1;
            } else {
                write!(out, "\\x{byte:02x}")?;
                written += 4;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use weir_engine::Request;
    use weir_exchange::report::{Cause, EventId};

    use super::*;

    fn entry(rule: u32, message: &[u8], target: &[u8]) -> LogEntry {
        let (message, target) = (message.to_vec(), target.to_vec());
        LogEntry { rule: Some(rule), message, target, ..LogEntry::default() }
    }

    fn line(method: &[u8], uri: &[u8], log: &[LogEntry]) -> String {
        let address = "[::1]:80".parse().unwrap();
        let (client, server) = (address, address);
        compose(&Finding {
            assessment: None,
            id: EventId::new(1, 2),
            request: &Request { client, server, method, uri, version: b"1.1", headers: &[] },
            action: Action::Logged,
            cause: Cause::Rules,
            status: None,
            partial: false,
            spent: Duration::ZERO,
            reason: None,
            log,
        })
    }

    #[test]
    fn escapes_what_the_client_chose() {
        assert_eq!(
            line(b"GET", b"/\"\xff", &[entry(7, b"a\nb\\", b"ARGS:\x1b")]),
            r#"detected client=::1 method=GET uri="/\x22\xff" status=none [7 "a\x0ab\x5c" in "ARGS:\x1b"] event=000000000001000000000002"#
        );
    }

    #[test]
    fn shows_only_the_path() {
        for uri in ["/a?token=secret", "/a#token=secret", "/a;jsessionid=secret?b"] {
            assert!(line(b"GET", uri.as_bytes(), &[]).contains(r#" uri="/a" "#), "{uri}");
        }
    }

    #[test]
    fn masks_tokens_in_the_path_and_body_text_in_targets() {
        let line = line(b"GET", b"/a/eyJh.eyJ.c", &[entry(7, b"", br#"ARGS:{"pass":"it"}"#)]);
        assert!(line.contains(r#"uri="/a/[masked]""#), "{line}");
        assert!(line.contains(r#"in "ARGS:[masked]""#), "{line}");
    }

    #[test]
    fn a_long_line_fits_and_keeps_the_last_rule() {
        let long = [0; 5000];
        let log: Vec<_> = (1..=100).map(|id| entry(id, &long, &long)).collect();
        let line = line(&long, &long, &log);
        assert!(line.len() < MAX_LINE + 60, "{line}");
        assert!(line.contains(" [1 \"") && line.contains(" more] [100 \""), "{line}");
    }
}
