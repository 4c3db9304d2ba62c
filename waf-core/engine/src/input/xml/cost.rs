//! Telling beforehand whether libxml2 will parse a document in linear time.
//!
//! It compares each attribute with all others of its tag, looks each name up in all namespaces in
//! scope, and repeats a DTD's default attributes in every element. 40 kB can so keep it busy for
//! seconds, and it cannot be interrupted inside a tag. The estimate here errs on the high side,
//! and needs no agreement with libxml2 on where a comment or a CDATA section ends.

use std::borrow::Cow;

use memchr::{memchr_iter, memmem};

use crate::c_string::{leading_digits, trim_start};
use crate::input::text::{span, starts_with_ignore_case};

/// A document up to this size is cheap enough whatever it holds.
const SMALL: usize = 8 * 1024;
/// The comparisons allowed: so many, and so many more for each byte.
const STEPS: u64 = 1 << 24;
const STEPS_PER_BYTE: u64 = 128;
/// How deep libxml2 lets elements nest.
const DEPTH: usize = 257;

/// The starts of the names of encodings in which every byte that looks like markup is markup, and
/// no other byte is.
#[rustfmt::skip]
const LIKE_ASCII: [&str; 15] = [
    "utf-8", "utf8", "us-ascii", "ascii", "iso-8859-", "iso8859-", "latin", "windows-125", "cp125",
    "koi8", "euc", "gb", "big5", "shift_jis", "windows-31j",
];

/// Says what makes `document` too costly to parse.
pub fn check(document: &[u8]) -> Result<(), &'static str> {
    if document.len() <= SMALL {
        return Ok(());
    }
    let text = as_ascii(document).ok_or("is over 8 KiB and in an unusual encoding")?;
    if dtd_may_add_markup(&text) {
        return Err("is over 8 KiB and its DTD may add attributes or markup");
    }
    if steps(&text) > STEPS + STEPS_PER_BYTE * text.len() as u64 {
        return Err("has too many attributes in a tag, or namespaces in scope");
    }
    Ok(())
}

/// The document without its byte order mark, and with its markup readable as ASCII.
fn as_ascii(document: &[u8]) -> Option<Cow<'_, [u8]>> {
    let narrow = |unit: fn([u8; 2]) -> u16| {
        let units = document.as_chunks().0.iter().map(|&pair| unit(pair));
        Cow::from_iter(units.skip_while(|&unit| unit == 0xfeff).map(|unit| unit.min(0x80) as u8))
    };
    let (text, wide) = match document {
        // UCS-4 and EBCDIC.
        [0, 0, ..] | [_, _, 0, 0, ..] | [0x4c, 0x6f, ..] => return None,
        [0xff, 0xfe, ..] | [b'<', 0, ..] => (narrow(u16::from_le_bytes), Some("utf-16le")),
        [0xfe, 0xff, ..] | [0, b'<', ..] => (narrow(u16::from_be_bytes), Some("utf-16be")),
        [0xef, 0xbb, 0xbf, text @ ..] | text => (text.into(), None),
    };
    // libxml2 switches to the declared encoding, except for a bare UTF-8 or UTF-16.
    let is_readable = declared_encoding(&text).is_none_or(|name| {
        let is = |known: &str| name.eq_ignore_ascii_case(known.as_bytes());
        let starts = |known: &&str| starts_with_ignore_case(name, known.as_bytes());
        is("utf-8") || is("utf-16") || wide.map_or(LIKE_ASCII.iter().any(starts), is)
    });
    is_readable.then_some(text)
}

fn declared_encoding(text: &[u8]) -> Option<&[u8]> {
    let declaration = span(text.strip_prefix(b"<?xml")?, |byte| byte != b'>').0;
    let rest = &declaration[memmem::find(declaration, b"encoding")?..];
    rest.split(|&byte| byte == b'"' || byte == b'\'').nth(1)
}

/// Whether there may be a DTD with default attributes, or with entities whose markup cannot be
/// read as it stands: parameter entities, or references to ASCII characters.
fn dtd_may_add_markup(text: &[u8]) -> bool {
    let declaration_end = text.strip_prefix(b"<?xml ").and_then(|_| memmem::find(text, b"?>"));
    let first = trim_start(&text[declaration_end.map_or(0, |end| end + 2)..]);
    // A DTD cannot follow the root's tag.
    if matches!(first, [b'<', b'A'..=0xff, ..]) {
        return false;
    }
    let after =
        |word: &'static str| memmem::find_iter(text, word).map(|at| &text[at + word.len()..]);
    let is_ascii = |number: &[u8]| match number {
        [b'x', digits @ ..] => leading_digits(digits, 16).0 < 0x80,
        digits => leading_digits(digits, 10).0 < 0x80,
    };
    after("<!ATTLIST").next().is_some()
        || after("<!ENTITY").any(|rest| trim_start(rest).starts_with(b"%"))
        || (after("<!ENTITY").next().is_some() && after("&#").any(is_ascii))
}

/// A bound on the comparisons of attributes and namespace prefixes.
fn steps(text: &[u8]) -> u64 {
    let (mut squares, mut names) = (0, 0);
    let mut declarations = Vec::new();
    for start in memchr_iter(b'<', text) {
        let (attributes, namespaces) = count_attributes(&text[start + 1..]);
        squares += attributes * attributes;
        names += 1 + attributes;
        declarations.extend((namespaces > 0).then_some(namespaces));
    }
    declarations.sort_unstable();
    squares + names * declarations.iter().rev().take(DEPTH).sum::<u64>()
}

/// How many attributes the tag that starts `text` has, and how many of them may be namespaces.
/// No tag holds a `<`, even in quotes, so each byte is looked at for one tag only.
fn count_attributes(text: &[u8]) -> (u64, u64) {
    let (mut attributes, mut namespaces, mut quote) = (0, 0, None);
    if matches!(text, [b'!' | b'?' | b'/', ..]) {
        return (0, 0);
    }
    for (at, &byte) in text.iter().enumerate() {
        match (quote, byte) {
            (_, b'<') | (None, b'>') => break,
            (None, b'"' | b'\'') => (quote, attributes) = (Some(byte), attributes + 1),
            (None, b'x') => namespaces += u64::from(text[at..].starts_with(b"xmlns")),
            (Some(open), _) if open == byte => quote = None,
            _ => {}
        }
    }
    (attributes, namespaces)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeat(times: usize, piece: impl Fn(usize) -> String) -> String {
        (0..times).map(piece).collect()
    }

    fn utf16(text: &str) -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
    }

    #[test]
    fn ordinary_large_documents_pass() {
        let items =
            repeat(20_000, |id| format!("<p:i xmlns:p='u' xmlns:q='v' q:id='{id}'>x</p:i>"));
        for prologue in [
            "",
            "<?xml version='1.0' encoding='utf-16'?>",
            "<!DOCTYPE a SYSTEM 'a.dtd' [<!ENTITY nbsp '&#160;'><!ELEMENT a ANY>]>",
        ] {
            let document = format!("{prologue}<a>{items}</a>");
            assert_eq!(check(document.as_bytes()), Ok(()), "{prologue}");
            assert_eq!(check(&utf16(&document)), Ok(()), "{prologue}");
        }
        let escaped = "&lt;a href=\"x\"&gt;".repeat(20_000);
        let article = format!(
            "<?xml version='1.0' encoding='Shift_JIS'?>\n<a><![CDATA[<!ATTLIST ]]>{escaped}</a>"
        );
        assert_eq!(check(article.as_bytes()), Ok(()));
    }

    #[test]
    fn costly_documents_are_told_in_either_width() {
        let elements = "<b/>".repeat(20_000);
        let namespaces = format!("<a {}>", repeat(100, |n| format!("xmlns:p{n}='u' ")));
        for (document, cause) in [
            (format!("<a {}/>", repeat(10_000, |n| format!("ļ{n}='>' "))), "too many"),
            (namespaces.repeat(200) + &elements, "too many"),
            (format!("<!DOCTYPE a [<!ATTLIST b x CDATA ''>]><a>{elements}</a>"), "DTD"),
            (format!("<!DOCTYPE a [<!ENTITY % p ''>]><a>{elements}</a>"), "DTD"),
            (format!("<!-- --><!DOCTYPE a [<!ENTITY e '&#x3c;b/>'>]><a>{elements}</a>"), "DTD"),
            (format!("<?xml version='1.0' encoding='UTF-7'?><a>{elements}</a>"), "encoding"),
            (format!("<?xml version='1.0' encoding='UTF-16BE'?><a>{elements}</a>"), "encoding"),
        ] {
            for bytes in [document.as_bytes(), &utf16(&document)] {
                assert!(check(bytes).is_err_and(|error| error.contains(cause)), "{document:.60}");
            }
        }
    }
}
