//! `@detectSQLi` and `@detectXSS`, through the libinjection inside the distribution's
//! libmodsecurity, so that both engines agree whichever version that is.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{c_char, c_int};

use crate::byte_mask::ByteMask;
use crate::c_string::until_nul;

#[link(name = "modsecurity")]
unsafe extern "C" {
    fn libinjection_sqli(text: *const c_char, len: usize, fingerprint: *mut c_char) -> c_int;
    fn libinjection_xss(text: *const c_char, len: usize) -> c_int;
}

/// The kinds of the first SQL tokens of an injection, such as `s&1c`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Fingerprint([u8; 8]);

impl Fingerprint {
    /// The text that `capture` stores.
    pub fn as_bytes(&self) -> &[u8] {
        until_nul(&self.0)
    }
}

/// Calls `inspect` with a copy of `value` that NULs follow.
///
/// libinjection reads past the length that it is given: one byte after a trailing `&#`, and in
/// libmodsecurity 3.0.14 up to the length of an event's name (under 40 bytes) after `on`.
fn with_padding<T>(value: &[u8], inspect: impl FnOnce(*const c_char) -> T) -> T {
    const PADDING: [u8; 128] = [0; 128];
    const KEPT_BYTES: usize = 64 * 1024;
    thread_local!(static COPY: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    COPY.with_borrow_mut(|copy| {
        copy.reserve(value.len() + PADDING.len());
        copy.extend_from_slice(value);
        copy.extend_from_slice(&PADDING);
        let result = inspect(copy.as_ptr().cast());
        copy.clear();
        copy.shrink_to(KEPT_BYTES);
        result
    })
}

/// The fingerprint of `value`, if it looks like SQL injection.
pub fn sqli(value: &[u8]) -> Option<Fingerprint> {
    let mut fingerprint = [0; 8];
    // SAFETY: `text` is readable for the length and the padding. The fingerprint is at most five
    // bytes and a NUL. The function keeps no pointer and has no global state.
    let found = with_padding(value, |text| unsafe {
        libinjection_sqli(text, value.len(), fingerprint.as_mut_ptr().cast())
    });
    (found != 0).then_some(Fingerprint(fingerprint))
}

/// Whether `value` looks like cross-site scripting.
pub fn xss(value: &[u8]) -> bool {
    // SAFETY: `text` is readable for the length and the padding. The function keeps no pointer
    // and has no global state.
    with_padding(value, |text| unsafe { libinjection_xss(text, value.len()) }) != 0
}

/// False only if [`xss`] is false for every value with this mask.
///
/// Both versions of libinjection object to four kinds of token: a doctype, a tag's name, a
/// comment, and an attribute's value that directly follows its name. Their tokenizer reaches the
/// first three only through the state after `<`, and the last only through the state after `=`.
/// Starting inside a quoted value yields a value with no name before it, which passes.
pub fn may_be_xss(mask: ByteMask) -> bool {
    mask.intersects(const { ByteMask::of(b"<=") })
}

/// False only if [`sqli`] finds nothing in `value`, whose mask is `mask`.
///
/// Letters, digits and `_` that start with no digit, and digits alone, are one token. The only
/// fingerprint of one token is that of a malformed comment.
pub fn may_be_sqli(value: &[u8], mask: ByteMask) -> bool {
    const WORD: ByteMask = ByteMask::of(b"Abcdefghijklmnopqrstuvwxyz0_");
    mask.intersects(ByteMask(!WORD.0))
        || mask != ByteMask::DIGIT && value.first().is_some_and(u8::is_ascii_digit)
}
