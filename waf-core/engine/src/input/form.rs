//! Query strings and `application/x-www-form-urlencoded` bodies.

use memchr::{memchr, memchr2};
use weir_seclang::Variable;

use super::text::{cut, pieces};
use super::variables::Variables;

/// Adds the arguments in `form` to `ARGS` and to `collection`.
pub fn parse(form: &[u8], separator: u8, collection: Variable, variables: &mut Variables) {
    add(pieces(form, separator), collection, variables);
}

/// Adds those arguments of a compressed form that an origin would find if it did not decompress.
///
/// A stream can be crafted to read `&q=attack&` as it stands and to decompress to something
/// harmless. By chance, a printable name between a separator and `=` turns up about once in
/// 100 kB, so the noise of an honest stream is left out.
pub fn parse_compressed(sent: &[u8], separator: u8, variables: &mut Variables) {
    let legible = pieces(sent, separator).filter(|argument| {
        let name = memchr(b'=', argument).map_or(&[][..], |at| &argument[..at]);
        // PHP ends a name at a NUL.
        let name = cut(name, 0).0;
        !name.is_empty() && name.iter().all(|byte| (b' '..=b'~').contains(byte))
    });
    add(legible, Variable::ArgsPost, variables);
}

fn add<'a>(arguments: impl Iterator<Item = &'a [u8]>, to: Variable, variables: &mut Variables) {
    let mut valid = true;
    for argument in arguments {
        let (name, value) = cut(argument, b'=');
        // A bad escape in a name does not count for `URLENCODED_ERROR`; one in a dropped value does.
        let added = variables.push_argument(
            Some(to),
            |out| _ = decode(name, out),
            |out| valid &= decode(value, out),
        );
        if added.is_err() {
            valid &= memchr::memchr_iter(b'%', value).all(|at| escape(&value[at..]).is_some());
        }
    }
    if !valid {
        variables.set_flag(Variable::UrlencodedError, true);
    }
    variables.set_arguments_size();
}

/// Appends `text` with `%XX` and `+` decoded, and tells whether every `%` began an escape.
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
