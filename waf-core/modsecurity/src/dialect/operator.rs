//! Operators: parameters that the library's scanner would misread, and the files that they name.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use weir_engine::operator::phrases::split_inline;
use weir_seclang::{Located, Operator, OperatorKind, Piece, Position, Template};

use super::files::absolute;
use super::{Result, Translation, inexpressible, located};

impl Translation<'_> {
    pub(super) fn operator(&mut self, written: &Located<Operator>) -> Result<Located<Operator>> {
        use OperatorKind::*;
        let (Operator { negated, mut kind, parameter }, at) = (written.value.clone(), &written.at);
        let text = parameter.as_text();
        let parameter = match (kind, text) {
            _ if !kind.takes_parameter() => parameter,
            (Rx | RxGlobal, Some(b"")) => Template::text(b"(?:)"),
            (Rx | RxGlobal | VerifyCc | VerifyCpf | VerifySsn | VerifySvnr, _) => {
                pattern(parameter)
            }
            (PmFromFile | IpMatchFromFile, Some(url)) if url.starts_with(b"https://") => parameter,
            (PmFromFile, Some(names)) => {
                name(&self.files.join(&weir_engine::list_files(names, at), <[u8]>::to_vec, at)?)
            }
            (IpMatchFromFile, Some(names)) => {
                let tidy = |entry: &[u8]| {
                    addresses(entry.split(|&byte| byte == b'#').next().unwrap_or_default(), b'\n')
                };
                name(&self.files.join(&weir_engine::list_files(names, at), tidy, at)?)
            }
            (IpMatch, Some(list)) => Template::text(&addresses(list, b',')),
            (InspectFile, Some(file)) => program(&absolute(path(file), at)?, at)?,
            (ValidateDtd | ValidateSchema, Some(file)) => name(&absolute(path(file), at)?),
            (FuzzyHash, Some(both)) => {
                let space = both.iter().rposition(u8::is_ascii_whitespace).unwrap_or(both.len());
                let (file, threshold) = both.split_at(space);
                let file = self.files.join(
                    &[absolute(path(file.trim_ascii()), at)?],
                    <[u8]>::to_vec,
                    at,
                )?;
                Template::text(
                    &[file.as_os_str().as_bytes(), b" ", threshold.trim_ascii()].concat(),
                )
            }
            // 3.0.9 decodes no hexadecimal digit below `a`.
            (Pm, Some(inline)) if is_misread(&parameter) || is_encoded(inline) => {
                let phrases = split_inline(inline);
                if phrases.iter().any(|phrase| phrase.starts_with(b"#")) {
                    return Err(inexpressible(
                        at,
                        "a phrase that starts with `#`, beside escapes,",
                    ));
                }
                kind = PmFromFile;
                name(&self.files.list(phrases, at)?)
            }
            (Streq | BeginsWith | EndsWith | Contains | Strmatch, Some(text))
                if is_misread(&parameter) =>
            {
                let start = if matches!(kind, Streq | BeginsWith) { r"\A" } else { "" };
                let end = if matches!(kind, Streq | EndsWith) { r"\z" } else { "" };
                kind = Rx;
                Template::text(&[start.as_bytes(), &literal_pattern(text), end.as_bytes()].concat())
            }
            _ => self.seal.filled(parameter),
        };
        if is_misread(&parameter) {
            let what = format!("a `\"`, a `%{{` or a last `%` in this parameter of @{kind}");
            return Err(inexpressible(at, &what));
        }
        Ok(located(Operator { negated, kind, parameter }, at))
    }
}

/// Whether `rest` of a text starts with what the library misreads in a parameter. It keeps the
/// backslash of an escaped quote, and takes whatever follows a `%` with it.
fn starts_misread(rest: &[u8]) -> bool {
    matches!(rest, [b'"' | 0, ..] | [b'%'] | [b'%', b'{', ..])
}

fn is_misread(parameter: &Template) -> bool {
    parameter.0.iter().any(|piece| match piece {
        Piece::Text(text) => (0..text.len()).any(|start| starts_misread(&text[start..])),
        Piece::Macro(_) => false,
    })
}

fn is_encoded(phrases: &[u8]) -> bool {
    let words = phrases.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    !words.eq(split_inline(phrases))
}

fn pattern(mut pattern: Template) -> Template {
    for (index, piece) in pattern.0.iter_mut().enumerate() {
        if let Piece::Text(text) = piece {
            let is_indent = |rest: &[u8]| {
                index == 0 && rest.len() == text.len() && rest[0].is_ascii_whitespace()
            };
            *text = with_hex(text, |rest| starts_misread(rest) || is_indent(rest));
        }
    }
    pattern
}

/// The same regular expression, with each byte written as `\xHH` at which the rest `needs_hex`.
/// That must not be one with a meaning of its own.
pub fn with_hex(pattern: &[u8], needs_hex: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let mut out = Vec::new();
    let (mut is_escaped, mut is_quoted) = (false, false);
    for (index, &byte) in pattern.iter().enumerate() {
        if !needs_hex(&pattern[index..]) {
            out.push(byte);
        } else if is_quoted {
            out.extend(format!(r"\E\x{byte:02x}\Q").bytes());
        } else {
            out.extend(format!(r"\x{byte:02x}").bytes().skip(is_escaped.into()));
        }
        is_quoted = if is_escaped && b"QE".contains(&byte) { byte == b'Q' } else { is_quoted };
        is_escaped = byte == b'\\' && (is_quoted || !is_escaped);
    }
    out
}

/// A regular expression for exactly `text`.
pub fn literal_pattern(text: &[u8]) -> Vec<u8> {
    let spell = |&byte: &u8| match byte.is_ascii_alphanumeric() {
        true => vec![byte],
        false => format!(r"\x{byte:02x}").into_bytes(),
    };
    text.iter().flat_map(spell).collect()
}

fn addresses(list: &[u8], separator: u8) -> Vec<u8> {
    let entries = list.split(|&byte| byte == b',' || byte.is_ascii_whitespace());
    entries.filter(|entry| !entry.is_empty()).collect::<Vec<_>>().join(&separator)
}

fn path(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}

fn name(file: &Path) -> Template {
    Template::text(file.as_os_str().as_bytes())
}

/// The library gives the name of a program to a shell as it is.
fn program(file: &Path, at: &Position) -> Result<Template> {
    let is_special = |byte: &u8| byte.is_ascii_whitespace() || b"\"'\\$`&|;<>()*?[#".contains(byte);
    let is_lua = file.extension().is_some_and(|extension| extension == "lua");
    if !is_lua && file.as_os_str().as_bytes().iter().any(is_special) {
        let what = format!("the program {}, whose name a shell would misread,", file.display());
        return Err(inexpressible(at, &what));
    }
    Ok(name(file))
}
