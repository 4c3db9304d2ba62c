//! Query strings and `application/x-www-form-urlencoded` bodies.

use memchr::{memchr, memchr_iter, memchr2};
use weir_seclang::Variable;

use super::text::{cut, pieces};
use super::variables::Variables;
use crate::c_string::until_nul;
use crate::{Deviation, Settings};

/// How a rule set has forms read.
#[derive(Clone, Copy)]
pub struct Form {
    separator: u8,
    checks_names: bool,
}

impl Form {
    pub fn new(settings: &Settings) -> Self {
        let checks_names = !settings.undone.contains(Deviation::BadEscapeInName);
        Self { separator: settings.argument_separator, checks_names }
    }

    /// Adds the arguments in `text` to `ARGS` and to `collection`.
    pub fn parse(self, text: &[u8], collection: Variable, variables: &mut Variables) {
        self.add(pieces(text, self.separator), collection, variables);
    }

    /// Adds the arguments that an origin would find in a compressed form if it did not decompress.
    ///
    /// A stream can be crafted to read `&q=attack&` as it stands and to decompress to something
    /// harmless. By chance, a printable name between a separator and `=` turns up about once in
    /// 100 kB, so the noise of an honest stream is left out.
    pub fn parse_compressed(self, sent: &[u8], variables: &mut Variables) {
        let legible = pieces(sent, self.separator).filter(|argument| {
            // PHP ends a name at a NUL.
            let name = until_nul(&argument[..memchr(b'=', argument).unwrap_or(0)]);
            !name.is_empty() && name.iter().all(|byte| (b' '..=b'~').contains(byte))
        });
        self.add(legible, Variable::ArgsPost, variables);
    }

    fn add<'a>(self, arguments: impl Iterator<Item = &'a [u8]>, to: Variable, out: &mut Variables) {
        let (mut valid_names, mut valid_values) = (true, true);
        for argument in arguments {
            let (name, value) = cut(argument, b'=');
            let added = out.push_argument(
                Some(to),
                |out| valid_names &= decode(name, out),
                |out| valid_values &= decode(value, out),
            );
            if added.is_err() {
                valid_names &= is_valid(name);
                valid_values &= is_valid(value);
            }
        }
        if !valid_values || (!valid_names && self.checks_names) {
            out.set_flag(Variable::UrlencodedError, true);
        }
        out.set_arguments_size();
    }
}

/// Whether every `%` begins an escape.
fn is_valid(text: &[u8]) -> bool {
    memchr_iter(b'%', text).all(|at| escape(&text[at..]).is_some())
}

/// Appends `text` with `%XX` and `+` decoded, and tells whether it [`is_valid`].
fn decode(text: &[u8], out: &mut Vec<u8>) -> bool {
    decode_at(text, out, |rest| memchr2(b'%', b'+', rest))
}

/// Appends `text` with `%XX` decoded. A `+` stays as it is.
pub fn decode_path(text: &[u8], out: &mut Vec<u8>) {
    decode_at(text, out, |rest| memchr(b'%', rest));
}

#[inline]
fn decode_at(mut rest: &[u8], out: &mut Vec<u8>, next: impl Fn(&[u8]) -> Option<usize>) -> bool {
    let mut valid = true;
    while let Some(at) = next(rest) {
        out.extend_from_slice(&rest[..at]);
        let (byte, length) = match (rest[at], escape(&rest[at..])) {
            (_, Some(byte)) => (byte, 3),
            (b'+', None) => (b' ', 1),
            (percent, None) => {
                valid = false;
                (percent, 1)
            }
        };
        out.push(byte);
        rest = &rest[at + length..];
    }
    out.extend_from_slice(rest);
    valid
}

/// The byte that a `%XX` at the start of `text` stands for.
fn escape(text: &[u8]) -> Option<u8> {
    let &[b'%', high, low, ..] = text else { return None };
    Some((char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?) as u8)
}
