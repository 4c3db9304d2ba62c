//! Finding the boundary in a `Content-Type` header.

use memchr::{memchr, memmem, memrchr};

use super::flags::Flags;
use crate::c_string::{is_space, until_nul};
use crate::input::text::{cut, starts_with_ignore_case};

const MEDIA_TYPE: &[u8] = b"multipart/form-data";
const PARAMETER: &[u8] = b"boundary";

/// The complaint about a boundary of no length.
pub const EMPTY: &str = "Invalid boundary in C-T (empty).";

/// The boundary, or what is wrong with the header. It is empty for `boundary=` and `boundary=""`.
pub fn find<'a>(header: &'a [u8], flags: &mut Flags) -> Result<&'a [u8], &'static str> {
    if header.is_empty() {
        return Err("Content-Type header not available.");
    }
    if header.len() > 1024 {
        return Err("Invalid boundary in C-T (length).");
    }
    if !starts_with_ignore_case(header, MEDIA_TYPE) {
        return Err("Invalid MIME type.");
    }
    let parameters = until_nul(&header[MEDIA_TYPE.len()..]);
    let mentions = mentions(parameters);
    if mentions > 1 {
        return Err("Multiple boundary parameters in C-T.");
    }
    let Some(at) = memmem::find(parameters, PARAMETER) else {
        return Err(match mentions {
            0 => "Boundary not found in C-T.",
            _ => "Invalid boundary in C-T (case sensitivity).",
        });
    };

    let malformed = "Invalid boundary in C-T (malformed).";
    let mut before = parameters[..at].iter().filter(|&&byte| !is_space(byte));
    match (before.next(), before.next()) {
        (None, _) => flags.missing_semicolon = true,
        (Some(b';'), None) => {}
        _ => return Err(malformed),
    }
    let rest = &parameters[at + PARAMETER.len()..];
    let equals = memchr(b'=', rest).ok_or(malformed)?;
    flags.boundary_whitespace = is_space(rest[0]);
    if !rest[..equals].iter().copied().all(is_space) {
        return Err("Invalid boundary in C-T (parameter name).");
    }
    value(&rest[equals + 1..], flags)
}

fn value<'a>(value: &'a [u8], flags: &mut Flags) -> Result<&'a [u8], &'static str> {
    flags.boundary_whitespace |= value.first().copied().is_some_and(is_space);
    let value = match value {
        [] | [b'"', b'"'] => return Ok(&[]),
        [b'"', inner @ .., b'"'] => {
            flags.boundary_quoted = true;
            inner
        }
        [b'"', ..] | [.., b'"'] => return Err("Invalid boundary in C-T (quote)."),
        _ => value,
    };
    let boundary = cut(value, b';').0;
    let allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b" '()+_,-./:=?".contains(byte);
    if !boundary.iter().all(allowed) || boundary.ends_with(b" ") {
        return Err("Invalid boundary in C-T (characters).");
    }
    if boundary.is_empty() { Err(EMPTY) } else { Ok(boundary) }
}

/// How often the word "boundary", in any letter case, has an `=` somewhere after it.
fn mentions(text: &[u8]) -> usize {
    let text = &text[..memrchr(b'=', text).unwrap_or(0)];
    text.windows(PARAMETER.len()).filter(|word| word.eq_ignore_ascii_case(PARAMETER)).count()
}
