//! A stretch of a logical line that knows where it came from.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::str::FromStr;

use strum::VariantNames;

use super::Result;
use crate::lines::Line;
use crate::{Diagnostic, Located};

#[derive(Clone, Copy)]
pub struct Text<'a> {
    line: &'a Line,
    start: usize,
    end: usize,
}

impl<'a> Text<'a> {
    pub fn whole(line: &'a Line) -> Self {
        Self { line, start: 0, end: line.bytes.len() }
    }

    pub fn bytes(self) -> &'a [u8] {
        &self.line.bytes[self.start..self.end]
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        self.line.position(self.start).report(message)
    }

    pub fn locate<T>(self, value: T) -> Located<T> {
        Located { value, at: self.line.position(self.start) }
    }

    pub fn split_at(self, offset: usize) -> (Self, Self) {
        let middle = self.start + offset;
        (Self { end: middle, ..self }, Self { start: middle, ..self })
    }

    pub fn after(self, offset: usize) -> Self {
        self.split_at(offset).1
    }

    /// From the start of this text to the end of a later one.
    pub fn through(self, last: Self) -> Self {
        Self { end: last.end, ..self }
    }

    /// Splits before the first byte that is not `wanted`.
    pub fn take_while(self, wanted: impl Fn(u8) -> bool) -> (Self, Self) {
        self.split_at(self.bytes().iter().take_while(|&&byte| wanted(byte)).count())
    }

    /// The texts on either side of the first `separator`.
    pub fn split_once(self, separator: u8) -> Option<(Self, Self)> {
        let (before, rest) = self.take_while(|byte| byte != separator);
        (!rest.is_empty()).then(|| (before, rest.after(1)))
    }

    pub fn strip(self, first: u8) -> Option<Self> {
        self.bytes().starts_with(&[first]).then(|| self.after(1))
    }

    pub fn trim_start(self) -> Self {
        self.take_while(|byte| byte.is_ascii_whitespace()).1
    }

    pub fn trim(self) -> Self {
        let rest = self.trim_start();
        rest.split_at(rest.bytes().trim_ascii_end().len()).0
    }

    /// For a text that opens with `quote`: what is inside the quotes, and what follows them.
    pub fn quoted(self, quote: u8) -> Option<Result<(Self, Self)>> {
        let inside = self.strip(quote)?;
        let mut escaped = false;
        let length = inside.bytes().iter().position(|&byte| {
            let closes = byte == quote && !escaped;
            escaped = byte == b'\\' && !escaped;
            closes
        });
        let unclosed = || self.error(format!("this {} is never closed", quote as char));
        Some(length.map(|n| (inside.split_at(n).0, inside.after(n + 1))).ok_or_else(unclosed))
    }

    /// Like [`quoted`](Self::quoted), but passes over an action's value in double quotes of its
    /// own, as in `"id:1,msg:"Red",deny"`.
    fn double_quoted(self) -> Option<Result<(Self, Self)>> {
        let reopened = |before: Self| Self { start: before.end, ..self }.quoted(b'"');
        let mut found = self.quoted(b'"')?;
        while let Ok((inside, after)) = found
            && inside.bytes().ends_with(b":")
            && after
                .bytes()
                .first()
                .is_some_and(|&next| next != b'"' && !next.is_ascii_whitespace())
            && let Some(Ok((value, _))) = reopened(inside)
            && let Some(Ok((rest, after))) = reopened(value)
        {
            found = Ok((inside.through(rest), after));
        }
        Some(found)
    }

    /// The directive's name and arguments, without their quotes and up to any comment. A quote
    /// that is never closed runs to the end, and its error comes beside the words.
    pub fn words(self) -> Result<(Vec<Self>, Option<Diagnostic>)> {
        let mut words = Vec::new();
        let mut rest = self.trim_start();
        while !rest.is_empty() && rest.strip(b'#').is_none() {
            if ["“", "”", "‘"].iter().any(|quote| rest.bytes().starts_with(quote.as_bytes()))
            {
                return Err(rest.error("a typographic quote: write \" instead"));
            }
            let single_quoted = rest
                .quoted(b'\'')
                .and_then(Result::ok)
                .filter(|(_, after)| after.bytes().first().is_none_or(u8::is_ascii_whitespace));
            let (word, after) = match rest.double_quoted().or(single_quoted.map(Ok)) {
                Some(Ok(quoted)) => quoted,
                Some(Err(unclosed)) => {
                    words.push(rest.after(1));
                    return Ok((words, Some(unclosed)));
                }
                None => rest.take_while(|byte| !byte.is_ascii_whitespace() && byte != b'"'),
            };
            words.push(word);
            rest = after.trim_start();
        }
        Ok((words, None))
    }

    /// The bytes, with the backslash taken from before each of `quotes`. All other backslashes
    /// stay, as in libmodsecurity.
    pub fn unescape(self, quotes: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut escaped = false;
        for &byte in self.bytes() {
            if escaped && quotes.contains(&byte) {
                bytes.pop();
            }
            bytes.push(byte);
            escaped = byte == b'\\' && !escaped;
        }
        bytes
    }

    pub fn path(self) -> PathBuf {
        OsString::from_vec(self.unescape(b"\"")).into()
    }

    pub fn lowercase(self) -> String {
        self.to_string().to_ascii_lowercase()
    }

    pub fn parse<T: FromStr>(self) -> Option<T> {
        str::from_utf8(self.trim().bytes()).ok()?.parse().ok()
    }

    pub fn number<T: FromStr>(self) -> Result<T> {
        self.parse().ok_or_else(|| match self.bytes() {
            digits @ [_, ..] if digits.iter().all(u8::is_ascii_digit) => {
                self.error(format!("{self} is too large"))
            }
            _ => self.error(format!("expected a whole number, found `{self}`")),
        })
    }

    pub fn choice<T: FromStr + VariantNames>(self) -> Result<T> {
        let choices = || T::VARIANTS.join(", ");
        self.parse()
            .ok_or_else(|| self.error(format!("expected one of {}, found `{self}`", choices())))
    }

    pub fn switch(self) -> Result<bool> {
        match self.trim().lowercase().as_str() {
            "on" | "true" => Ok(true),
            "off" | "false" => Ok(false),
            _ => Err(self.error(format!("expected On or Off, found `{self}`"))),
        }
    }

    /// The error for a name that is none of `known`, with the nearest one if any is near.
    pub fn unknown(self, what: &str, known: impl IntoIterator<Item: ToString>) -> Diagnostic {
        let written = self.lowercase();
        let nearest = (known.into_iter().map(|name| name.to_string()))
            .map(|name| (strsim::osa_distance(&written, &name.to_ascii_lowercase()), name))
            .min()
            .filter(|(distance, _)| *distance <= 2 && distance * 3 <= written.len());
        let hint = nearest.map(|(_, name)| format!("; did you mean `{name}`?")).unwrap_or_default();
        self.error(format!("unknown {what} `{self}`{hint}"))
    }

    /// The error for a name that only ModSecurity 2 knows.
    pub fn obsolete(self) -> Diagnostic {
        self.error(format!("`{self}` belongs to ModSecurity 2, and version 3 does not have it"))
    }
}

/// For messages: shortened, and with invisible characters spelled out.
impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST: usize = 60;
        let text = String::from_utf8_lossy(self.bytes());
        for character in text.chars().take(MOST) {
            match character {
                ' '..='~' => write!(f, "{character}")?,
                _ => write!(f, "{}", character.escape_debug())?,
            }
        }
        if text.chars().nth(MOST).is_some() { f.write_str("...") } else { Ok(()) }
    }
}
