//! The loops that the transformations share. They write nothing until something changes, and
//! then copy the untouched stretches whole.

/// Replaces sequences, left to right, and says whether it replaced any.
///
/// `find` gives the offset of the next place where a sequence may start. `edit` gets the input
/// from there on, and answers with the length of the sequence, which is never zero, and a
/// replacement that differs from it.
pub(super) fn rewrite<'a, R: IntoIterator<Item = u8>>(
    input: &'a [u8],
    out: &mut Vec<u8>,
    find: impl Fn(&[u8]) -> Option<usize>,
    edit: impl Fn(&'a [u8]) -> Option<(usize, R)>,
) -> bool {
    let (mut copied, mut at) = (0, 0);
    while let Some(offset) = find(&input[at..]) {
        at += offset;
        let Some((length, replacement)) = edit(&input[at..]) else {
            at += 1;
            continue;
        };
        if copied < at {
            out.extend_from_slice(&input[copied..at]);
        }
        out.extend(replacement);
        at += length;
        copied = at;
    }
    if copied > 0 {
        out.extend_from_slice(&input[copied..]);
    }
    copied > 0
}

/// The offset of the first byte for which `test` holds, given that byte and the next (NUL after
/// the last). For sets too large for `memchr`: a `test` without branches compiles to vector code.
pub(super) fn find_pair(bytes: &[u8], test: impl Fn(u8, u8) -> bool) -> Option<usize> {
    const LANES: usize = 16;
    let mut start = 0;
    while let Some(block) = bytes[start..].first_chunk::<{ LANES + 1 }>() {
        if (0..LANES).fold(false, |found, lane| found | test(block[lane], block[lane + 1])) {
            break;
        }
        start += LANES;
    }
    (start..bytes.len()).find(|&at| test(bytes[at], bytes.get(at + 1).copied().unwrap_or(0)))
}

/// Passes each byte through `map`, and says whether any changed.
pub(super) fn map_bytes(input: &[u8], out: &mut Vec<u8>, map: impl Fn(u8) -> u8) -> bool {
    let changes = find_pair(input, |byte, _| map(byte) != byte).is_some();
    if changes {
        out.extend(input.iter().map(|&byte| map(byte)));
    }
    changes
}

/// Makes `result` the output, and says whether it differs from `input`.
pub(super) fn replace(input: &[u8], out: &mut Vec<u8>, result: &[u8]) -> bool {
    // A trim that removed nothing hands back the input itself, which needs no comparing.
    let changes = !std::ptr::eq(input, result) && input != result;
    if changes {
        out.extend_from_slice(result);
    }
    changes
}
