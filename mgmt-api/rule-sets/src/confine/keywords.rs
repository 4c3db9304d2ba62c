//! A second check, on the bare text, for libmodsecurity's own scanner.
//!
//! That scanner and our parser can disagree about where a quote or a comment ends, so the library
//! might act on what the syntax tree holds as mere text. But it acts only on a keyword that is
//! spelled out. So text in which none is, whatever its quoting, is safe with either.

use super::{Lists, are_own};

/// The first place that libmodsecurity could take for an order to reach outside.
pub struct Found {
    pub offset: usize,
    pub complaint: String,
}

/// What must follow a keyword for it to do harm.
#[derive(Clone, Copy)]
enum Followed {
    Anyhow,
    /// By no letter, which would make it another directive.
    ByValue,
    ByOn,
    /// By a word with a folder, an extension or a wildcard. "Include" is also plain English.
    ByPath,
    ByForeignList,
}

const KEYWORDS: [(Followed, &str); 5] = [
    (
        Followed::Anyhow,
        "secrulescript secauditlogstoragedir secgeolookupdb secunicodemapfile \
         secuploaddir @inspectfile @fuzzyhash @validatedtd @validateschema exec: setenv: %{env",
    ),
    (Followed::ByValue, "secauditlog secdebuglog secremoterules @rbl"),
    (Followed::ByOn, "secxmlexternalentity secuploadkeepfiles sectmpsaveuploadedfiles"),
    (Followed::ByPath, "include"),
    (Followed::ByForeignList, "@pmf @ipmatchf"),
];

pub fn find_keyword(text: &[u8], lists: &Lists<'_>) -> Option<Found> {
    let lower = text.to_ascii_lowercase();
    let all = KEYWORDS.iter().flat_map(|&(how, words)| words.split(' ').map(move |it| (how, it)));
    let first = |(followed, keyword): (Followed, &str)| {
        (memchr::memmem::find_iter(&lower, keyword))
            .map(|start| (start, start + keyword.len()))
            .find(|&(_, end)| does_harm(followed, &text[end..], lists))
    };
    let (offset, end) = all.filter_map(first).min()?;
    let complaint = format!(
        "libmodsecurity could take `{}` here for an order to reach outside the rules; reword it, \
         or in a pattern write one of its letters as \\xHH",
        text[offset..end].escape_ascii()
    );
    Some(Found { offset, complaint })
}

fn does_harm(followed: Followed, rest: &[u8], lists: &Lists<'_>) -> bool {
    let word = || {
        let start = rest.iter().position(|byte| !b" \t\r\n\\\"'".contains(byte));
        let word = &rest[start.unwrap_or(rest.len())..];
        word.split(|byte| b" \t\r\n\"',".contains(byte)).next().unwrap_or_default()
    };
    match followed {
        Followed::Anyhow => true,
        Followed::ByValue => !rest.first().is_some_and(u8::is_ascii_alphabetic),
        Followed::ByOn => !word().eq_ignore_ascii_case(b"off"),
        Followed::ByPath => {
            let is_path = |word: &[u8]| {
                let inner = word.strip_suffix(b".").unwrap_or(word);
                inner.iter().any(|byte| b"./*$~".contains(byte))
            };
            rest.first().is_some_and(|next| b" \t".contains(next)) && is_path(word())
        }
        Followed::ByForeignList => {
            let long = b"romfile";
            let is_long = rest.get(..long.len()).is_some_and(|it| it.eq_ignore_ascii_case(long));
            let rest = &rest[if is_long { long.len() } else { 0 }..];
            let end = rest.iter().position(|&byte| byte == b'"');
            !end.is_some_and(|end| are_own(&rest[..end], lists))
        }
    }
}
