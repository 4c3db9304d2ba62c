//! `@detectSQLi` and `@detectXSS`, through the libinjection inside the distribution's
//! libmodsecurity, so that both engines agree whichever version that is.

#![allow(unsafe_code)]

mod keywords;
mod sql_gate;

use std::cell::RefCell;
use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;

pub use self::sql_gate::may_be_sqli;
use crate::byte_mask::ByteMask;
use crate::c_string::until_nul;

type LookUp = unsafe extern "C" fn(*mut c_void, c_int, *const c_char, usize) -> c_char;

#[link(name = "modsecurity")]
unsafe extern "C" {
    fn libinjection_sqli(text: *const c_char, len: usize, fingerprint: *mut c_char) -> c_int;
    fn libinjection_xss(text: *const c_char, len: usize) -> c_int;
    fn libinjection_sqli_init(state: *mut c_void, text: *const c_char, len: usize, flags: c_int);
    fn libinjection_sqli_callback(state: *mut c_void, look_up: LookUp, context: *mut c_void);
    fn libinjection_is_sqli(state: *mut c_void) -> c_int;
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

/// Whether [`sqli`] finds anything, by the same steps but with quicker look-ups.
pub fn is_sqli(value: &[u8]) -> bool {
    // The library's state takes under 600 bytes in every release.
    let mut state = MaybeUninit::<[u64; 256]>::uninit();
    let state = state.as_mut_ptr().cast();
    // SAFETY: as in `sqli`. The first call fills the state, which lives until the last returns.
    with_padding(value, |text| unsafe {
        libinjection_sqli_init(state, text, value.len(), 0);
        libinjection_sqli_callback(state, keywords::answer, ptr::null_mut());
        libinjection_is_sqli(state) != 0
    })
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn an_injection_has_a_fingerprint() {
        assert_eq!(sqli(b"1' or '1'='1").unwrap().as_bytes(), b"s&sos");
        assert_eq!(sqli(b"O'Reilly"), None);
        assert_eq!(sqli(b""), None);
    }

    #[test]
    fn bytes_after_the_value_are_not_seen() {
        let text = b"<a href=jav&#x41;";
        assert!(xss(text));
        // libinjection reads the digit after `&#x` without checking the length.
        assert!(!xss(&text[..text.len() - 3]));
    }

    #[test]
    fn a_long_run_of_slashes_does_not_overflow_the_stack() {
        assert!(xss(&[&b"<a "[..], &vec![b'/'; 1 << 20], b" onclick=x"].concat()));
    }

    #[rustfmt::skip]
    const MARKUP: &[&str] = &[
        "<", "=", ">", "/", " ", "\0", "'", "\"", "`", "!", "--", "?", "%", "&#61;", "&lt;", "a",
        "script", "onclick", "style", "href", "javascript:", "xmlns", "doctype", "[if", "import",
    ];

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 30_000,
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_xss_gate_loses_nothing(pieces in prop::collection::vec(select(MARKUP), 0..8)) {
            let value = pieces.concat().into_bytes();
            prop_assert!(may_be_xss(ByteMask::of(&value)) || !xss(&value));
        }
    }
}
