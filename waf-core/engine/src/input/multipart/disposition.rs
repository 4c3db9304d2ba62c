//! The `Content-Disposition` header of a part.

use weir_seclang::Variable;

use super::flags::Flags;
use crate::input::limits;
use crate::input::text::{is_blank, span};
use crate::input::variables::Variables;
use crate::{Deviation, Deviations};

/// What is wrong with the header. The numbers are those in libmodsecurity's message.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Fault {
    NotFormData = -1,
    NoSemicolonAfterType = -2,
    EndsBeforeName = -3,
    EndsInName = -4,
    EndsAfterName = -5,
    EndsBeforeValue = -6,
    EndsAfterQuote = -7,
    EndsInEscape = -8,
    UnknownParameter = -11,
    NoSemicolonAfterValue = -12,
    NoEqualsSign = -13,
    SecondName = -14,
    SecondFilename = -15,
    BadCharset = -16,
    BadLanguage = -17,
    BadPercentEscape = -18,
    BadCharacter = -19,
    SecondEncodedFilename = -20,
    OnlyEncodedFilename = -21,
}

/// What the header says. A parameter that comes before a fault is kept.
#[derive(Default)]
pub struct Disposition {
    pub name: Vec<u8>,
    pub filename: Vec<u8>,
    /// The value being read.
    value: Vec<u8>,
}

impl Disposition {
    pub fn clear(&mut self) {
        [&mut self.name, &mut self.filename, &mut self.value].into_iter().for_each(limits::recycle);
    }

    pub fn parse(
        &mut self,
        header: &[u8],
        undone: Deviations,
        flags: &mut Flags,
        variables: &mut Variables,
    ) -> Result<(), Fault> {
        let mut rest =
            match skip_blanks(header.strip_prefix(b"form-data").ok_or(Fault::NotFormData)?) {
                [] => return Ok(()),
                [b';', rest @ ..] => rest,
                _ => return Err(Fault::NoSemicolonAfterType),
            };
        let mut has_encoded_filename = false;
        while !rest.is_empty() {
            let (parameter, value) = parameter_name(rest)?;
            if parameter == b"filename*" {
                let filename;
                (filename, rest) = encoded_value(value)?;
                if has_encoded_filename {
                    return Err(Fault::SecondEncodedFilename);
                }
                has_encoded_filename = !filename.is_empty();
            } else {
                rest = self.read_value(value, undone, flags)?;
                let (variable, slot, repeated) = match parameter {
                    b"name" => (Variable::MultipartName, &mut self.name, Fault::SecondName),
                    b"filename" => {
                        (Variable::MultipartFilename, &mut self.filename, Fault::SecondFilename)
                    }
                    _ => return Err(Fault::UnknownParameter),
                };
                flags.invalid_quoting |= value[0] != b'"' && self.value.contains(&b'\'');
                variables.push(variable, &self.value, &self.value);
                if !slot.is_empty() {
                    return Err(repeated);
                }
                slot.extend_from_slice(&self.value);
            }
            rest = match skip_blanks(rest) {
                [] => break,
                [b';', rest @ ..] => rest,
                stray => {
                    let read = &header[..header.len() - stray.len()];
                    flags.invalid_quoting |= matches!(read.last(), Some(b'"' | b'\''));
                    return Err(Fault::NoSemicolonAfterValue);
                }
            };
        }
        if has_encoded_filename && self.filename.is_empty() {
            return Err(Fault::OnlyEncodedFilename);
        }
        Ok(())
    }

    /// Reads a token or a quoted string into `self.value`, and returns what follows it.
    fn read_value<'a>(
        &mut self,
        text: &'a [u8],
        undone: Deviations,
        flags: &mut Flags,
    ) -> Result<&'a [u8], Fault> {
        self.value.clear();
        let &[quote @ (b'"' | b'\''), ref quoted @ ..] = text else {
            let is_token =
                |byte: u8| byte.is_ascii_graphic() && !b"()<>@,;:\\\"/[]?=".contains(&byte);
            let (token, rest) = span(text, is_token);
            self.value.extend_from_slice(token);
            return Ok(rest);
        };
        flags.invalid_quoting |= quote == b'\'';
        let mut rest = not_empty(quoted, Fault::EndsAfterQuote)?;
        loop {
            let byte;
            (byte, rest) = match rest {
                [] => {
                    flags.invalid_quoting |= !undone.contains(Deviation::UnclosedQuote);
                    return Ok(rest);
                }
                [b'\\'] => return Err(Fault::EndsInEscape),
                [b'\\', next, rest @ ..] if [quote, b'\\'].contains(next) => (*next, rest),
                [closing, rest @ ..] if *closing == quote => return Ok(rest),
                [byte, rest @ ..] => (*byte, rest),
            };
            self.value.push(byte);
        }
    }
}

/// Splits `name = value...` into the name and the rest from the value on, which is not empty.
fn parameter_name(text: &[u8]) -> Result<(&[u8], &[u8]), Fault> {
    let text = not_empty(skip_blanks(text), Fault::EndsBeforeName)?;
    let (name, rest) = span(text, |byte| byte != b'=' && !is_blank(byte));
    let rest = not_empty(rest, Fault::EndsInName)?;
    let rest = not_empty(skip_blanks(rest), Fault::EndsAfterName)?;
    let rest = rest.strip_prefix(b"=").ok_or(Fault::NoEqualsSign)?;
    Ok((name, not_empty(skip_blanks(rest), Fault::EndsBeforeValue)?))
}

/// Splits `charset'language'value...` (RFC 5987) into the value, undecoded, and what follows it.
fn encoded_value(text: &[u8]) -> Result<(&[u8], &[u8]), Fault> {
    let in_charset = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&+-^_`{}~".contains(&byte);
    let ([_, ..], [b'\'', rest @ ..]) = span(text, in_charset) else {
        return Err(Fault::BadCharset);
    };
    let (_, [b'\'', rest @ ..]) = span(rest, |byte| byte != b'\'') else {
        return Err(Fault::BadLanguage);
    };
    let (value, rest) = span(rest, |byte| byte != b';');
    for (at, byte) in value.iter().enumerate() {
        if *byte == b'%' {
            let digits = value.get(at + 1..at + 3);
            if !digits.is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit)) {
                return Err(Fault::BadPercentEscape);
            }
        } else if !byte.is_ascii_alphanumeric() && !b"!#$&+-.^_`~".contains(byte) {
            return Err(Fault::BadCharacter);
        }
    }
    Ok((value, rest))
}

fn skip_blanks(text: &[u8]) -> &[u8] {
    span(text, is_blank).1
}

fn not_empty(text: &[u8], fault: Fault) -> Result<&[u8], Fault> {
    if text.is_empty() { Err(fault) } else { Ok(text) }
}
