//! The one line that the error log gets for a request that was blocked or matched a rule.

use std::fmt::{self, Display, Write};

use weir_engine::LogEntry;

/// nginx cuts a line at 2,048 bytes, its own prefix included.
const MAX_LINE: usize = 1900;
const MAX_URI: usize = 400;
const MAX_MESSAGE: usize = 160;
const MAX_NAME: usize = 80;

/// The request as the client sent it, and how it ended.
pub struct Summary<'a> {
    pub client: &'a [u8],
    pub method: &'a [u8],
    pub uri: &'a [u8],
    /// What the client got, if anything.
    pub status: Option<u16>,
}

/// The line is printable ASCII, whatever bytes go in.
pub fn compose(
    summary: &Summary<'_>,
    blocked: bool,
    partial: bool,
    failure: Option<&str>,
    log: &[LogEntry],
) -> String {
    let mut line = format!(
        "{} client={} method={} uri=\"{}\" status={}",
        if blocked { "blocked" } else { "detected" },
        Escaped(summary.client, MAX_NAME),
        Escaped(summary.method, MAX_NAME),
        Escaped(summary.uri, MAX_URI),
        summary.status.as_ref().map_or(&"none" as &dyn Display, |status| status),
    );
    if partial {
        line.push_str(" partial");
    }
    if let Some(failure) = failure {
        append(&mut line, format_args!(" [refused \"{failure}\"]"));
    }
    // Room is kept for the last entry, since that is usually the rule that blocked.
    let Some((last, earlier)) = log.split_last() else { return line };
    let last = Entry(last).to_string();
    for (index, entry) in earlier.iter().enumerate() {
        let before = line.len();
        append(&mut line, Entry(entry));
        if line.len() + last.len() > MAX_LINE {
            line.truncate(before);
            append(&mut line, format_args!(" [{} more]", earlier.len() - index));
            break;
        }
    }
    line + &last
}

fn append(line: &mut String, text: impl Display) {
    // Writing to a string cannot fail.
    let _ = write!(line, "{text}");
}

struct Entry<'a>(&'a LogEntry);

impl Display for Entry<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LogEntry { rule, message, target, .. } = self.0;
        let rule = rule.as_ref().map_or(&"refused" as &dyn Display, |id| id);
        write!(out, " [{rule} \"{}\"", Escaped(message, MAX_MESSAGE))?;
        if !target.is_empty() {
            write!(out, " in \"{}\"", Escaped(target, MAX_NAME))?;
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
    use super::*;

    fn entry(rule: u32, message: &[u8], target: &[u8]) -> LogEntry {
        let (message, target) = (message.to_vec(), target.to_vec());
        LogEntry { rule: Some(rule), message, target, ..LogEntry::default() }
    }

    #[test]
    fn escapes_what_the_client_chose() {
        let summary = Summary { client: b"::1", method: b"GET", uri: b"/\"\xff", status: None };
        assert_eq!(
            compose(&summary, false, false, None, &[entry(7, b"a\nb\\", b"ARGS:\x1b")]),
            r#"detected client=::1 method=GET uri="/\x22\xff" status=none [7 "a\x0ab\x5c" in "ARGS:\x1b"]"#
        );
    }

    #[test]
    fn a_long_line_fits_and_keeps_the_last_rule() {
        let long = [0; 5000];
        let summary = Summary { client: b"::1", method: &long, uri: &long, status: Some(403) };
        let log: Vec<_> = (1..=100).map(|id| entry(id, &long, &long)).collect();
        let line = compose(&summary, true, true, None, &log);
        assert!(line.len() < MAX_LINE + 20, "{line}");
        assert!(line.contains(" [1 \"") && line.contains(" more] [100 \""), "{line}");
    }
}
