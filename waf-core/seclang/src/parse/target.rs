//! Target lists, and macros.

use strum::IntoEnumIterator;

use super::Result;
use super::text::Text;
use crate::{Key, Located, Piece, Selection, Target, TargetMode, Template, Variable};

/// How the names start that only ModSecurity 2 has.
const OBSOLETE: &str = "perf_ script_ sdbm_ stream_ useragent_ip webserver_error_log";

/// Parses targets separated by `|` or commas.
pub fn list(text: Text<'_>) -> Result<Vec<Located<Target>>> {
    let mut targets = Vec::new();
    let mut rest = text.trim();
    loop {
        let (mode, unmarked) = match rest.bytes().first() {
            Some(b'!') => (TargetMode::Exclude, rest.after(1)),
            Some(b'&') => (TargetMode::Count, rest.after(1)),
            _ => (TargetMode::Inspect, rest),
        };
        let (selection, after) = selection(unmarked.trim_start())?;
        targets.push(rest.locate(Target { mode, selection }));
        let after = after.trim_start();
        match after.bytes().first() {
            None => return Ok(targets),
            Some(b'|' | b',') => rest = after.after(1).trim_start(),
            Some(_) => {
                return Err(after.error(format!("expected | between targets, found `{after}`")));
            }
        }
    }
}

/// Parses the selection at the start of `text`, and returns what follows it.
pub fn selection(text: Text<'_>) -> Result<(Selection, Text<'_>)> {
    let (variable, rest) = variable(text)?;
    let Some(rest) = rest.strip(b':').or_else(|| rest.strip(b'.')) else {
        return Ok((Selection { variable, key: None }, rest));
    };
    if !variable.is_collection() {
        return Err(text.error(format!("{variable} is a single value, so it takes no key")));
    }
    let rest = rest.trim_start();
    let (written, rest) = match rest.quoted(b'\'') {
        Some(quoted) => quoted?,
        None => match pattern_length(rest.bytes()).filter(|_| variable != Variable::Xml) {
            Some(length) => rest.split_at(length),
            None => rest.take_while(|byte| !ends_key(byte)),
        },
    };
    let key = match written.bytes() {
        [] => return Err(written.error(format!("expected a key after `{variable}:`"))),
        _ if variable == Variable::Xml => Key::XPath(written.unescape(b"\"")),
        [b'/', pattern @ .., b'/'] if !pattern.is_empty() => Key::Pattern(pattern.to_vec()),
        _ if variable == Variable::Tx || variable.is_persistent() => {
            Key::Name(template(written, b"\"'")?)
        }
        _ => Key::Name(Template::text(&written.unescape(b"\"'"))),
    };
    Ok((Selection { variable, key: Some(key) }, rest))
}

/// Parses the variable's name at the start of `text`, and returns what follows it.
pub fn variable(text: Text<'_>) -> Result<(Variable, Text<'_>)> {
    let (name, rest) = text.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    match name.parse() {
        Some(variable) => Ok((variable, rest)),
        None if name.is_empty() => Err(text.error(format!("expected a variable, found `{text}`"))),
        None if OBSOLETE.split(' ').any(|start| name.lowercase().starts_with(start)) => {
            Err(name.obsolete())
        }
        None => Err(name.unknown("variable", Variable::iter())),
    }
}

fn ends_key(byte: u8) -> bool {
    byte == b'|' || byte == b',' || byte.is_ascii_whitespace()
}

/// The length of the `/pattern/` that `bytes` starts with. A pattern may hold `|` and commas, so
/// it ends at the first slash where a key could end.
pub fn pattern_length(bytes: &[u8]) -> Option<usize> {
    bytes.starts_with(b"/").then_some(())?;
    (3..=bytes.len()).find(|&length| {
        bytes[length - 1] == b'/'
            && bytes[length - 2] != b'\\'
            && bytes.get(length).is_none_or(|&next| ends_key(next))
    })
}

/// Parses text with macros, in which a backslash escapes each of `quotes`. `%{` opens a macro
/// unless a backslash precedes it or no letter follows, as in the regular expression `%{2}`.
/// `}%` closes one as `}` does, unless that `%` opens the next.
pub fn template(text: Text<'_>, quotes: &[u8]) -> Result<Template> {
    let mut pieces = Vec::new();
    let mut rest = text;
    loop {
        let bytes = rest.bytes();
        let opening = (0..bytes.len()).find(|&at| {
            matches!(&bytes[at..], [b'%', b'{', first, ..] if first.is_ascii_alphabetic())
                && bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0
        });
        let (literal, opened) = rest.split_at(opening.unwrap_or(bytes.len()));
        pieces.extend(Template::text(&literal.unescape(quotes)).0);
        if opened.is_empty() {
            return Ok(Template(pieces));
        }
        let (inside, after) = (opened.after(2).split_once(b'}'))
            .ok_or_else(|| opened.error("this macro has no closing }"))?;
        let (selection, extra) = selection(inside)?;
        if !extra.trim().is_empty() {
            return Err(extra.error(format!("expected }} to close the macro, found `{extra}`")));
        }
        pieces.push(Piece::Macro(selection));
        rest = after.strip(b'%').filter(|rest| rest.strip(b'{').is_none()).unwrap_or(after);
    }
}
