//! Transformations that drop or merge separators: `cmdLine`, `compressWhitespace`,
//! `removeNulls` and `removeWhitespace`.

use super::rewrite::{find_pair, map_bytes, rewrite};
use crate::c_string::is_space;

fn run_length(bytes: &[u8], test: impl Fn(u8) -> bool) -> usize {
    bytes.iter().take_while(|&&byte| test(byte)).count()
}

/// White space, or either byte of UTF-8's no-break space wherever it stands.
pub(super) fn is_blank(byte: u8) -> bool {
    is_space(byte) | (byte == 0xc2) | (byte == 0xa0)
}

pub(super) fn remove(input: &[u8], out: &mut Vec<u8>, unwanted: impl Fn(u8) -> bool) -> bool {
    let Some(first) = find_pair(input, |byte, _| unwanted(byte)) else { return false };
    // In prose every sixth byte goes, too often for a search or a branch to pay.
    out.extend_from_slice(input);
    let (bytes, mut kept) = (out.as_mut_slice(), first);
    for &byte in &input[first..] {
        bytes[kept] = byte;
        kept += usize::from(!unwanted(byte));
    }
    out.truncate(kept);
    true
}

pub(super) fn compress(input: &[u8], out: &mut Vec<u8>) -> bool {
    let find = |rest: &[u8]| find_pair(rest, |a, b| is_space(a) & ((a != b' ') | is_space(b)));
    rewrite(input, out, find, |run| Some((run_length(run, is_space), [b' '])))
}

fn is_any(byte: u8, set: &[u8]) -> bool {
    set.iter().fold(false, |found, &member| found | (byte == member))
}

/// Drops quoting, turns each run of separators into a space, or into nothing before `/` or `(`,
/// and lowers the case.
pub(super) fn command_line(input: &[u8], out: &mut Vec<u8>) -> bool {
    let is_separator = |byte| is_any(byte, b" ,;\t\r\n");
    let is_noise = |byte| is_separator(byte) | is_any(byte, b"\"'\\^");
    let absorbs_space = |byte| is_any(byte, b"/(");
    let find = |rest: &[u8]| {
        find_pair(rest, |a, b| is_noise(a) & ((a != b' ') | is_noise(b) | absorbs_space(b)))
    };
    let edited = rewrite(input, out, find, |rest| {
        let (run, after) = rest.split_at(run_length(rest, is_noise));
        let separates = run.iter().copied().any(is_separator)
            && !after.first().copied().is_some_and(absorbs_space);
        Some((run.len(), separates.then_some(b' ')))
    });
    out.make_ascii_lowercase();
    edited || map_bytes(input, out, |byte| byte.to_ascii_lowercase())
}
