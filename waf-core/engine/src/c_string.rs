//! How the C library reads text, where libmodsecurity's behaviour follows from it.

/// `isspace`, which unlike [`u8::is_ascii_whitespace`] includes the vertical tab.
pub(crate) fn is_space(byte: u8) -> bool {
    (byte == b' ') | (byte.wrapping_sub(b'\t') < 5)
}

/// What a function that takes a `char *` sees of `bytes`.
pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

/// `bytes` without leading white space.
pub(crate) fn trim_start(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.iter().take_while(|&&byte| is_space(byte)).count()..]
}

/// `bytes` without trailing white space.
pub(crate) fn trim_end(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| !is_space(byte)).map_or(0, |last| last + 1)]
}

/// The value of the digits that `bytes` starts with, saturated as by `strtol`, and their number.
pub(crate) fn leading_digits(bytes: &[u8], radix: u32) -> (i64, usize) {
    let digits = bytes.iter().map_while(|&byte| char::from(byte).to_digit(radix));
    digits.fold((0, 0), |(value, count), digit| {
        (value.saturating_mul(radix.into()).saturating_add(digit.into()), count + 1)
    })
}

/// The decimal number that `bytes` starts with, after white space and a sign, and what follows it.
pub(crate) fn leading_integer(bytes: &[u8]) -> Option<(i64, &[u8])> {
    let (sign, digits) = match trim_start(bytes) {
        [b'-', digits @ ..] => (-1, digits),
        [b'+', digits @ ..] | digits => (1, digits),
    };
    let (value, count) = leading_digits(digits, 10);
    (count > 0).then(|| (sign * value, &digits[count..]))
}
