//! `removeComments`, `removeCommentsChar` and `replaceComments`.

use super::rewrite::{find_pair, rewrite};

/// The offset of the first `first` that `second` follows.
fn find_marker(bytes: &[u8], [first, second]: [u8; 2]) -> Option<usize> {
    find_pair(bytes, |a, b| (a == first) & (b == second))
}

/// The offset of the first place where a comment of any kind may open or close.
fn find_any_marker(bytes: &[u8]) -> Option<usize> {
    find_pair(bytes, |a, b| {
        let is = |[first, second]: [u8; 2]| (a == first) & (b == second);
        is(*b"/*") | is(*b"<!") | is(*b"--") | (a == b'#') | is(*b"*/")
    })
}

/// What follows the first `*/` or `-->`.
fn after_closer(mut rest: &[u8]) -> Option<&[u8]> {
    loop {
        let at = find_pair(rest, |a, b| (a == b'*') & (b == b'/') | (a == b'-') & (b == b'-'))?;
        match &rest[at..] {
            [b'*', b'/', after @ ..] | [b'-', b'-', b'>', after @ ..] => return Some(after),
            _ => rest = &rest[at + 1..],
        }
    }
}

/// Either closer ends either kind of comment, and `--` or `#` ends the value. The byte after a
/// comment is kept unexamined; at the end of the value that is C's terminating NUL.
pub(super) fn remove(input: &[u8], out: &mut Vec<u8>) -> bool {
    rewrite(input, out, find_any_marker, |rest| match rest {
        [b'/', b'*', body @ ..] | [b'<', b'!', b'-', b'-', body @ ..] => {
            Some(match after_closer(body) {
                None => (rest.len(), Some(b' ')),
                Some([]) => (rest.len(), Some(0)),
                Some([next, after @ ..]) => (rest.len() - after.len(), Some(*next)),
            })
        }
        [b'-', b'-', ..] | [b'#', ..] => Some((rest.len(), None)),
        _ => None,
    })
}

pub(super) fn remove_markers(input: &[u8], out: &mut Vec<u8>) -> bool {
    rewrite(input, out, find_any_marker, |rest| match rest {
        [b'<', b'!', b'-', b'-', ..] => Some((4, [])),
        [b'-', b'-', b'>', ..] => Some((3, [])),
        [b'/', b'*', ..] | [b'*', b'/', ..] | [b'-', b'-', ..] => Some((2, [])),
        [b'#', ..] => Some((1, [])),
        _ => None,
    })
}

/// Each `/* */` comment, closed or not, becomes a space.
pub(super) fn replace(input: &[u8], out: &mut Vec<u8>) -> bool {
    let find = |rest: &[u8]| find_marker(rest, *b"/*");
    rewrite(input, out, find, |rest| {
        Some((find_marker(&rest[2..], *b"*/").map_or(rest.len(), |body| body + 4), [b' ']))
    })
}
