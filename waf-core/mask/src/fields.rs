//! Finds the values of secret fields in a query, a form, JSON, XML or a multipart body.
//!
//! It is one hand-written scanner for them all, because the texts are pieces cut out of malformed
//! requests, and one format often lies within another. A value with no clear end runs to the end.

use std::ops::Range;

use memchr::memmem;

use crate::decoded::Decoded;

/// Where the secrets are in `text`. The ranges may overlap.
pub fn secrets(text: &[u8], is_secret: impl Fn(&[u8]) -> bool) -> Vec<Range<usize>> {
    let decoded = Decoded::new(text);
    let (bytes, mut at, mut found) = (&decoded.bytes, 0, Vec::new());
    while at < bytes.len() {
        let name = at..run_end(bytes, at, is_in_name);
        let secret = match value_of(&decoded, &name) {
            Some(value) if is_secret(&bytes[name.clone()]) => Some(value.range(&decoded)),
            _ => web_token(bytes, &name).or_else(|| user_and_password(bytes, name.end)),
        };
        at = secret.as_ref().map_or(name.end, |it| it.end).max(at + 1);
        found.extend(secret.filter(|it| !it.is_empty()).map(|it| decoded.original(it)));
    }
    found
}

/// How much of the start of `text` may be the end of a value whose name was cut off.
pub fn nameless_start(text: &[u8]) -> usize {
    let name_end = run_end(text, 0, |byte| is_in_name(byte) || byte == b'%');
    let is_field = matches!(text[name_end..], [b'=', next, ..] if !b"=&".contains(&next));
    if is_field || [&b"{\""[..], b"[{", b"<?xml", b"--"].iter().any(|it| text.starts_with(it)) {
        return 0;
    }
    let ends = [&b"&"[..], b"\",", b"\"}", b"</", b"\r\n--"];
    ends.iter().filter_map(|end| memmem::find(text, end)).min().unwrap_or(text.len())
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_-.[]$".contains(&byte)
}

fn run_end(bytes: &[u8], start: usize, is_in_run: impl Fn(u8) -> bool) -> usize {
    start + bytes[start..].iter().take_while(|&&byte| is_in_run(byte)).count()
}

fn find(bytes: &[u8], start: usize, needle: &[u8]) -> usize {
    memmem::find(&bytes[start..], needle).map_or(bytes.len(), |at| start + at)
}

/// The syntax of a value, and where it starts.
enum Value {
    /// After `name=`.
    Form(usize),
    /// After `"name":`.
    Member(usize),
    /// After `<name>`.
    Element(usize, Range<usize>),
    /// After `name="name"`, in a part's head or in a tag.
    Named(usize),
}

fn value_of(text: &Decoded, name: &Range<usize>) -> Option<Value> {
    if name.is_empty() {
        return None;
    }
    let (before, bytes) = (&text.bytes[..name.start], &text.bytes);
    let unquoted = run_end(bytes, name.end, |byte| b"\\\"'".contains(&byte));
    let next = run_end(bytes, unquoted, |byte| byte.is_ascii_whitespace());
    let tag_start = before.iter().rposition(|&byte| !is_in_name(byte) && byte != b':');
    let is_tag = tag_start.is_some_and(|at| before[at] == b'<');
    match bytes.get(next)? {
        _ if is_tag => Some(Value::Element(find(bytes, name.end, b">"), name.clone())),
        _ if before.ends_with(b"name=\"") => Some(Value::Named(unquoted)),
        b'=' => Some(Value::Form(next + 1)),
        b':' => Some(Value::Member(next + 1)),
        _ => None,
    }
}

impl Value {
    fn range(self, text: &Decoded) -> Range<usize> {
        let bytes = &text.bytes;
        match self {
            Self::Form(start) => {
                // An `&` that is encoded more deeply than the `=` belongs to the value.
                let depth = text.depths[start - 1];
                let ends = |&at: &usize| bytes[at] == b'&' && text.depths[at] <= depth;
                start..(start..bytes.len()).find(ends).unwrap_or(bytes.len())
            }
            Self::Member(start) => member(bytes, run_end(bytes, start, |it| it == b' ')),
            Self::Element(tag_end, name) => {
                let start = bytes.len().min(tag_end + 1);
                let end_tag = find(bytes, start, &[&bytes[name.clone()], b">"].concat());
                let end = memmem::rfind(&bytes[start..end_tag], b"</");
                let end = end.filter(|_| end_tag < bytes.len()).map_or(end_tag, |it| start + it);
                // Attributes may hold the secret, too.
                if tag_end == name.end { start..end } else { name.end..end }
            }
            Self::Named(start) => start..find(bytes, start, b"\r\n--"),
        }
    }
}

/// A JSON value: what is between its quotes, or all that is nested in it.
fn member(bytes: &[u8], start: usize) -> Range<usize> {
    let string_end = |mut at: usize| {
        while at < bytes.len() && bytes[at] != b'"' {
            at += if bytes[at] == b'\\' { 2 } else { 1 };
        }
        at.min(bytes.len())
    };
    if bytes.get(start) == Some(&b'"') {
        return start + 1..string_end(start + 1);
    }
    let is_number = bytes.get(start).is_some_and(u8::is_ascii_digit);
    let (mut at, mut depth) = (start, 0_usize);
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => at = string_end(at + 1),
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return start..at + 1,
            b'}' | b']' if depth > 1 => depth -= 1,
            b',' | b'}' if depth == 0 && is_number => return start..at,
            _ => {}
        }
        at += 1;
    }
    start..bytes.len()
}

/// A JSON Web Token is a secret under any name.
fn web_token(bytes: &[u8], word: &Range<usize>) -> Option<Range<usize>> {
    let token = &bytes[word.clone()];
    let starts_so = token.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(b"eyJ"));
    (starts_so && token.contains(&b'.')).then(|| word.clone())
}

/// What stands before the host, in an address whose scheme ends here.
fn user_and_password(bytes: &[u8], scheme_end: usize) -> Option<Range<usize>> {
    let rest = bytes[scheme_end..].strip_prefix(b"://")?;
    let authority = &rest[..run_end(rest, 0, |byte| !b"/? ".contains(&byte))];
    let start = scheme_end + 3;
    Some(start..start + memchr::memrchr(b'@', authority)?)
}
