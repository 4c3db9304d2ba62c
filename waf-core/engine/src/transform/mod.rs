//! The transformations, byte for byte as in libmodsecurity 3.0.14.
//!
//! The decoders are hand-written because what they make of malformed input decides verdicts, and
//! no library makes the same of it. Each takes linear time and allocates only to grow `out`.
//! Every function here has the contract of [`Transformer::apply`], but is handed an empty `out`.

mod backslash;
mod base64;
mod comments;
mod hex;
mod html;
mod path;
mod rewrite;
mod spacing;
mod unicode;
mod url;

use md5::{Digest, Md5};
use sha1::Sha1;
use weir_seclang::Transformation;

use self::rewrite::{map_bytes, replace};
pub use self::unicode::UnicodeMap;
use crate::byte_mask::ByteMask;
use crate::c_string::{trim_end, trim_start, until_nul};
use crate::{Deviation, Deviations};

/// Applies transformations under one configuration.
#[derive(Clone, Debug, Default)]
pub struct Transformer {
    /// The table of `SecUnicodeMapFile`, which `urlDecodeUni` consults.
    pub unicode_map: Option<UnicodeMap>,
    /// The deviations to undo.
    pub undone: Deviations,
}

impl Transformer {
    /// Whether `transformation` changes `input`. If so, the result is in `out`; if not, the
    /// contents of `out` are unspecified.
    pub fn apply(&self, transformation: Transformation, input: &[u8], out: &mut Vec<u8>) -> bool {
        let changed = self.transform(transformation, input, out);
        if self.undone.contains(Deviation::BytesAfterNul)
            && matches!(transformation, Transformation::CssDecode | Transformation::Utf8ToUnicode)
        {
            *out = until_nul(if changed { out } else { input }).to_vec();
            return out != input;
        }
        changed
    }

    /// What `steps` make of `input`, in one of `buffers` if they change it.
    pub fn chain<'a>(
        &self,
        steps: &[Transformation],
        input: &'a [u8],
        [latest, next]: &'a mut [Vec<u8>; 2],
    ) -> &'a [u8] {
        let mut is_changed = false;
        for &step in steps {
            if self.apply(step, if is_changed { latest } else { input }, next) {
                std::mem::swap(latest, next);
                is_changed = true;
            }
        }
        if is_changed { latest } else { input }
    }

    fn transform(&self, transformation: Transformation, input: &[u8], out: &mut Vec<u8>) -> bool {
        use Transformation as T;
        out.clear();
        match transformation {
            T::Base64Decode => base64::decode(input, out),
            T::Base64DecodeExt => base64::decode_forgiving(input, out),
            T::Base64Encode => base64::encode(input, out),
            T::CmdLine => spacing::command_line(input, out),
            T::CompressWhitespace => spacing::compress(input, out),
            T::CssDecode => backslash::decode_css(input, out),
            T::EscapeSeqDecode => backslash::decode_c(input, out),
            T::HexDecode => hex::decode(input, out),
            T::HexEncode => hex::encode(input, out),
            T::HtmlEntityDecode => {
                html::decode(input, out, !self.undone.contains(Deviation::EntityPrefix))
            }
            T::JsDecode => backslash::decode_javascript(input, out),
            T::Length => replace(input, out, itoa::Buffer::new().format(input.len()).as_bytes()),
            T::Lowercase => map_bytes(input, out, |byte| byte.to_ascii_lowercase()),
            T::Md5 => replace(input, out, &Md5::digest(input)),
            T::NormalizePath => path::normalize(input, out, b'/'),
            T::NormalizePathWin => path::normalize(input, out, b'\\'),
            T::ParityEven7bit => map_bytes(input, out, |byte| with_parity(byte, 0)),
            T::ParityOdd7bit => map_bytes(input, out, |byte| with_parity(byte, 1)),
            T::ParityZero7bit => map_bytes(input, out, |byte| byte & 0x7f),
            T::RemoveComments => comments::remove(input, out),
            T::RemoveCommentsChar => comments::remove_markers(input, out),
            T::RemoveNulls => spacing::remove(input, out, |byte| byte == 0),
            T::RemoveWhitespace => spacing::remove(input, out, spacing::is_blank),
            T::ReplaceComments => comments::replace(input, out),
            T::ReplaceNulls => map_bytes(input, out, |byte| if byte == 0 { b' ' } else { byte }),
            T::Sha1 => replace(input, out, &Sha1::digest(input)),
            T::SqlHexDecode => hex::decode_sql(input, out),
            T::Trim => replace(input, out, trim_start(trim_end(input))),
            T::TrimLeft => replace(input, out, trim_start(input)),
            T::TrimRight => replace(input, out, trim_end(input)),
            T::Uppercase => map_bytes(input, out, |byte| byte.to_ascii_uppercase()),
            T::UrlDecode => url::decode(input, out),
            T::UrlDecodeUni => url::decode_unicode(input, out, self.unicode_map.as_ref()),
            T::UrlEncode => url::encode(input, out),
            T::Utf8ToUnicode => unicode::escape_utf8(input, out),
        }
    }
}

/// Sets the top bit to aim for `parity`. Like libmodsecurity, it counts the old top bit too.
fn with_parity(byte: u8, parity: u32) -> u8 {
    if byte.count_ones() % 2 == parity { byte & 0x7f } else { byte | 0x80 }
}

/// Kinds of byte without which `transformation` changes nothing, whatever the configuration.
/// `None` if it may change any value.
///
/// Each mask holds a byte of every sequence at which the transformation starts an edit.
pub fn trigger(transformation: Transformation) -> Option<ByteMask> {
    use Transformation as T;
    const WHITESPACE: ByteMask = ByteMask::of(b" \t");
    const LETTERS: ByteMask = ByteMask::of(b"abcdefghijklmnopqrstuvwxyz");
    Some(match transformation {
        T::Base64Decode
        | T::Base64DecodeExt
        | T::Base64Encode
        | T::HexDecode
        | T::HexEncode
        | T::Length
        | T::Md5
        | T::ParityEven7bit
        | T::ParityOdd7bit
        | T::Sha1 => return None,
        T::CmdLine => ByteMask::of(b"\"'\\^,;") | WHITESPACE | ByteMask::UPPER_CASE,
        T::CompressWhitespace | T::Trim | T::TrimLeft | T::TrimRight => WHITESPACE,
        // With `Deviation::BytesAfterNul` undone, it cuts the value at a NUL.
        T::CssDecode => ByteMask::of(b"\\") | ByteMask::CONTROL,
        T::EscapeSeqDecode | T::JsDecode => ByteMask::of(b"\\"),
        T::HtmlEntityDecode => ByteMask::of(b"&"),
        T::Lowercase => ByteMask::UPPER_CASE,
        T::NormalizePath => ByteMask::of(b"/."),
        T::NormalizePathWin => ByteMask::of(b"/.\\"),
        T::ParityZero7bit => ByteMask::HIGH,
        T::RemoveComments | T::RemoveCommentsChar => ByteMask::of(b"*-#"),
        T::RemoveNulls | T::ReplaceNulls => ByteMask::CONTROL,
        T::RemoveWhitespace => WHITESPACE | ByteMask::HIGH,
        T::ReplaceComments => ByteMask::of(b"*"),
        T::SqlHexDecode => ByteMask::of(b"x"),
        T::Uppercase => LETTERS,
        T::UrlDecode | T::UrlDecodeUni => ByteMask::of(b"%+"),
        T::UrlEncode => ByteMask(!(LETTERS | ByteMask::of(b"A0*")).0),
        T::Utf8ToUnicode => ByteMask::HIGH | ByteMask::CONTROL,
    })
}

/// Whether `transformation` never lengthens a value, and gives it no kind of byte beyond
/// [`kinds_after_thinning`]. Nor then does any chain of such steps.
pub fn only_thins(transformation: Transformation) -> bool {
    use Transformation::*;
    matches!(
        transformation,
        CmdLine
            | CompressWhitespace
            | Lowercase
            | NormalizePath
            | NormalizePathWin
            | RemoveCommentsChar
            | RemoveNulls
            | RemoveWhitespace
            | ReplaceComments
            | ReplaceNulls
            | Trim
            | TrimLeft
            | TrimRight
    )
}

/// Separators, comments and NULs may become spaces, and backslashes slashes.
pub fn kinds_after_thinning(mask: ByteMask) -> ByteMask {
    let gained = |from, to| if mask.intersects(from) { to } else { ByteMask::EMPTY };
    mask | gained(const { ByteMask::of(b",;\t*\0") }, ByteMask::SPACE)
        | gained(const { ByteMask::of(b"\\") }, const { ByteMask::of(b"/") })
}

/// Whether libmodsecurity 3.0.14 says that `transformation` changed `input`, given the true
/// `output`. Its wrong answers are what [`Deviation::MultiMatchChanges`] mends.
pub fn library_reports_change(transformation: Transformation, input: &[u8], output: &[u8]) -> bool {
    use Transformation as T;
    match transformation {
        T::Length | T::Md5 | T::Sha1 => true,
        T::ParityEven7bit | T::ParityOdd7bit | T::ParityZero7bit => !input.is_empty(),
        T::CmdLine | T::CompressWhitespace => input.len() != output.len(),
        // It compares a signed `char` with the unsigned result of `tolower`.
        T::Lowercase | T::Uppercase => {
            input != output || input.iter().any(|byte| (0x80..0xff).contains(byte))
        }
        T::CssDecode => backslash::library_notices_css(input),
        T::NormalizePath => path::library_notices(input, b'/'),
        T::NormalizePathWin => path::library_notices(input, b'\\'),
        T::Utf8ToUnicode => unicode::has_sequence(input),
        _ => input != output,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;
    use strum::IntoEnumIterator;
    use weir_seclang::Transformation as T;

    use super::*;

    fn result(transformer: &Transformer, transformation: T, input: &[u8]) -> Vec<u8> {
        let mut out = b"left over".to_vec();
        if transformer.apply(transformation, input, &mut out) { out } else { input.to_vec() }
    }

    /// Each case is as libmodsecurity 3.0.14 answers it.
    #[test]
    fn the_librarys_oddities_are_kept() {
        let cases: &[(T, &[u8], &[u8], bool)] = &[
            (T::Base64Decode, b"QUJDQQ", b"ABC", true),
            (T::Base64Decode, b"QUJD\0!", b"ABC", true),
            (T::Base64Decode, b"QUJD QUJD", b"", true),
            (T::Base64DecodeExt, b"QUJD9", b"", true),
            (T::CmdLine, b"A,b", b"a b", false),
            (T::CompressWhitespace, b"a\tb", b"a b", false),
            (T::CssDecode, b"\\s\0x", b"s\0x", false),
            (T::HtmlEntityDecode, b"&#99999999999999999999;", b"\xff", true),
            (T::Length, b"1", b"1", true),
            (T::Lowercase, b"\xe9", b"\xe9", true),
            (T::NormalizePathWin, br"a\\b\\\c", br"a/b\c", true),
            (T::NormalizePath, b"/a/b../c", b"/a/c", true),
            (T::NormalizePath, b"/a/b/..", b"/a", false),
            (T::ParityZero7bit, b"a", b"a", true),
            (T::RemoveComments, b"a/**/", b"a\0", true),
            (T::SqlHexDecode, b"0x410042", b"A\0B", true),
            (T::Utf8ToUnicode, b"a\0b\xc3c\0", b"abc\0", false),
            (T::Utf8ToUnicode, b"\xc0\xaf", b"%u002f\xc0", true),
        ];
        for &(t, input, output, reported) in cases {
            let case = format!("{t} of {}", input.escape_ascii());
            assert_eq!(result(&Transformer::default(), t, input), output, "{case}");
            assert_eq!(library_reports_change(t, input, output), reported, "{case}");
        }
    }

    #[test]
    fn an_entity_is_known_by_its_start_unless_that_is_undone() {
        let undone = Deviations::from_iter([Deviation::EntityPrefix]);
        let old = Transformer { undone, ..Transformer::default() };
        let input = b"&ltscript;&gt;";
        assert_eq!(result(&Transformer::default(), T::HtmlEntityDecode, input), b"<>");
        assert_eq!(result(&old, T::HtmlEntityDecode, input), b"&ltscript;>");
    }

    #[test]
    fn the_chosen_page_of_the_unicode_map_applies() {
        let file =
            b"1250 (Central)\n0131:41\n\n20127 (US-ASCII)\r\n0131:69 02b9:27\n\n28591\n0132:42";
        let decode = |page| {
            let unicode_map = Some(UnicodeMap::parse(file, page).unwrap());
            let transformer = Transformer { unicode_map, ..Transformer::default() };
            result(&transformer, T::UrlDecodeUni, b"%u0131%u02B9%u0132%u3002%uff1c")
        };
        assert_eq!(decode(20127), b"i'2.<");
        assert_eq!(decode(437), b"1\xb92.<");
        assert_eq!(decode(0), b"1\xb92\x02<");
        assert!(UnicodeMap::parse(b"", 20127).unwrap_err().contains("empty"));
    }

    #[rustfmt::skip]
    const PIECES: &[&[u8]] = &[
        b"%41", b"%u0041", b"+", b"\\", b"&lt", b"&#1", b"/", b".", b"/*", b"*/", b"<!--", b"--",
        b"#", b"0x41", b"0X41", b" ", b"\t", b"\0", b"\xc3\xa9", b"\xa0", b"A", b"a", b"1", b"(",
        b",", b";", b"..",
    ];

    fn values() -> impl Strategy<Value = Vec<u8>> {
        let piece =
            prop_oneof![select(PIECES).prop_map(Vec::from), any::<u8>().prop_map(|b| vec![b])];
        prop::collection::vec(piece, 0..6).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 10_000,
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn thinning_adds_no_length_and_only_the_foreseen_kinds(value in values()) {
            let foreseen = kinds_after_thinning(ByteMask::of(&value));
            prop_assert_eq!(kinds_after_thinning(foreseen), foreseen);
            for t in T::iter().filter(|&t| only_thins(t)) {
                let out = result(&Transformer::default(), t, &value);
                prop_assert!(out.len() <= value.len(), "{t}");
                prop_assert_eq!(ByteMask::of(&out) | foreseen, foreseen, "{}", t);
            }
        }

        #[test]
        fn a_change_is_real_and_has_a_trigger(value in values()) {
            let mut out = Vec::new();
            for t in T::iter() {
                if Transformer::default().apply(t, &value, &mut out) {
                    prop_assert_ne!(&out, &value, "{}", t);
                    let mask = ByteMask::of(&value);
                    prop_assert!(trigger(t).is_none_or(|kinds| kinds.intersects(mask)), "{t}");
                }
            }
        }
    }
}
