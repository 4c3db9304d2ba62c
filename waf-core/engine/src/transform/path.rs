//! `normalizePath` and `normalizePathWin`. `separator` is the byte that counts as `/` besides `/`.

use memchr::{memchr2, memrchr};

use super::rewrite::find_pair;

pub(super) fn normalize(input: &[u8], out: &mut Vec<u8>, separator: u8) -> bool {
    // Only another separator, a doubled one, or a segment that ends in a dot is ever edited.
    let may_change = input.ends_with(b".")
        || find_pair(input, |a, b| {
            (a == separator) & (a != b'/') | ((a == b'/') | (a == b'.')) & (b == b'/')
        })
        .is_some();
    may_change && {
        resolve(input, out, separator);
        input != out
    }
}

/// libmodsecurity does not count resolving a `..` at the very end as a change.
pub(super) fn library_notices(input: &[u8], separator: u8) -> bool {
    resolve(input, &mut Vec::new(), separator)
}

/// Writes the normal form, and says whether libmodsecurity notices an edit.
///
/// As there, a segment is judged by its end alone, so `a..` climbs like `..`, and a run of
/// separators leaves its last, of which only the first one or two have been turned into `/`.
fn resolve(input: &[u8], out: &mut Vec<u8>, separator: u8) -> bool {
    let is_separator = |byte: &u8| *byte == b'/' || *byte == separator;
    let relative = !input.first().is_some_and(is_separator);
    // Whether a relative path has climbed to its start, from where `..` is kept.
    let mut at_top = false;
    let mut noticed = false;
    let mut rest = input;
    while !rest.is_empty() {
        let (segment, after) = rest.split_at(memchr2(b'/', separator, rest).unwrap_or(rest.len()));
        let separators;
        (separators, rest) = after.split_at(after.iter().take_while(|b| is_separator(b)).count());
        let is_last = separators.is_empty();
        noticed |= !matches!(separators, [] | [b'/']);

        let mut converted = 2;
        out.extend_from_slice(segment);
        match out[..] {
            _ if segment.is_empty() => {}
            [.., b'.', b'.'] if relative && (at_top || out.len() <= 3) => at_top = true,
            [.., b'.', b'.'] => {
                let parent = memrchr(b'/', &out[..out.len().saturating_sub(3)]).unwrap_or(0);
                at_top |= parent == 0;
                out.truncate(parent.max(usize::from(is_last && !relative)));
                converted = 1;
                noticed |= !is_last;
            }
            [b'.'] | [.., b'/', b'.'] => {
                out.truncate(out.len().saturating_sub(if is_last { 1 } else { 2 }));
                converted = 1;
                noticed = true;
            }
            [_] | [.., b'.'] => {}
            _ => at_top = false,
        }
        if let Some(&last) = separators.last()
            && !(relative && out.is_empty())
        {
            out.push(if separators.len() > converted { last } else { b'/' });
        }
    }
    if !input.last().is_some_and(is_separator) {
        out.pop_if(|last| *last == b'/');
    }
    noticed
}
