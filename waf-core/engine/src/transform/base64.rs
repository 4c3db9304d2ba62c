//! `base64Decode`, `base64DecodeExt` and `base64Encode`. Each changes the length of any value
//! but the empty one.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

const NOT_A_DIGIT: u8 = 0xff;

const VALUES: [u8; 256] = {
    let alphabet = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut values = [NOT_A_DIGIT; 256];
    let mut value = 0;
    while value < alphabet.len() {
        values[alphabet[value] as usize] = value as u8;
        value += 1;
    }
    values
};

/// Up to four digits on their way to becoming three bytes.
#[derive(Default)]
struct Group {
    values: [u8; 4],
    len: usize,
}

impl Group {
    /// Adds a digit, and gives the bytes if that completes the group.
    fn push(&mut self, value: u8) -> Option<[u8; 3]> {
        self.values[self.len] = value;
        self.len = (self.len + 1) % 4;
        (self.len == 0).then(|| pack(self.values))
    }
}

fn pack([a, b, c, d]: [u8; 4]) -> [u8; 3] {
    [a << 2 | b >> 4, b << 4 | c >> 2, c << 6 | d]
}

/// Decodes groups for as long as they hold only digits, and returns the rest.
fn decode_groups<'a>(mut input: &'a [u8], out: &mut Vec<u8>) -> &'a [u8] {
    while let Some((digits, rest)) = input.split_first_chunk() {
        let values @ [a, b, c, d] = digits.map(|digit| VALUES[usize::from(digit)]);
        if a | b | c | d == NOT_A_DIGIT {
            break;
        }
        out.extend_from_slice(&pack(values));
        input = rest;
    }
    input
}

/// Text that is not base64 becomes empty, which is known at its first foreign byte.
pub(super) fn decode(input: &[u8], out: &mut Vec<u8>) -> bool {
    if decode_strictly(input, out).is_none() {
        out.clear();
    }
    !input.is_empty()
}

/// Mbed TLS's dialect: line ends are skipped, as are spaces before one or at the end; an
/// incomplete last group is dropped; NUL ends the text.
fn decode_strictly(mut rest: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let mut group = Group::default();
    let mut padding = 0;
    loop {
        if group.len == 0 && padding == 0 {
            rest = decode_groups(rest, out);
        }
        let spaces = rest.iter().take_while(|&&byte| byte == b' ').count();
        let value = match &rest[spaces..] {
            [] | [0, ..] => return Some(()),
            [b'\n', after @ ..] | [b'\r', b'\n', after @ ..] => {
                rest = after;
                continue;
            }
            _ if spaces > 0 => return None,
            [b'=', ..] if padding < 2 => {
                padding += 1;
                0
            }
            [byte, ..] => match VALUES[usize::from(*byte)] {
                value if value != NOT_A_DIGIT && padding == 0 => value,
                _ => return None,
            },
        };
        if let Some(bytes) = group.push(value) {
            out.extend_from_slice(&bytes[..3 - padding]);
        }
        rest = &rest[1..];
    }
}

/// Skips foreign bytes. The result is empty if padding follows the first digit of a group, or if
/// the text ends with such a digit and it is `9`, whose value libmodsecurity mistakes for `=`.
pub(super) fn decode_forgiving(input: &[u8], out: &mut Vec<u8>) -> bool {
    let mut group = Group::default();
    let mut rest = decode_groups(input, out);
    while let [byte, after @ ..] = rest {
        let value = VALUES[usize::from(*byte)];
        if value != NOT_A_DIGIT
            && let Some(bytes) = group.push(value)
        {
            out.extend_from_slice(&bytes);
        }
        let is_last_padding = *byte == b'=' && !after.starts_with(b"=");
        if group.len == 1 && (is_last_padding || rest == b"9") {
            out.clear();
            return true;
        }
        rest = if group.len == 0 { decode_groups(after, out) } else { after };
    }
    out.extend_from_slice(&pack(group.values)[..group.len.saturating_sub(1)]);
    !input.is_empty()
}

pub(super) fn encode(input: &[u8], out: &mut Vec<u8>) -> bool {
    out.resize(input.len().div_ceil(3) * 4, 0);
    STANDARD.encode_slice(input, out).is_ok_and(|written| written > 0)
}
