//! The checks of `@verifyCC`, `@verifyCPF`, `@verifySSN` and `@verifySVNR`. Each is given one
//! match of the rule's regular expression, and ignores everything in it but digits.

use crate::c_string::until_nul;

fn digits(text: &[u8]) -> impl DoubleEndedIterator<Item = u32> {
    text.iter().filter_map(|&byte| char::from(byte).to_digit(10))
}

fn first_digits<const N: usize>(text: &[u8]) -> Option<[u32; N]> {
    let mut found = digits(text);
    let mut first = [0; N];
    for digit in &mut first {
        *digit = found.next()?;
    }
    Some(first)
}

fn is_one_digit_repeated(digits: &[u32]) -> bool {
    digits.iter().all(|&digit| digit == digits[0])
}

fn weighted_sum(digits: &[u32], weights: impl IntoIterator<Item = u32>) -> u32 {
    digits.iter().zip(weights).map(|(digit, weight)| digit * weight).sum()
}

/// Whether there are digits, and they pass Luhn's check.
pub fn is_credit_card(text: &[u8]) -> bool {
    let terms = digits(text).rev().zip([1, 2].into_iter().cycle()).map(|(digit, weight)| {
        let product = digit * weight;
        product / 10 + product % 10
    });
    terms.reduce(|sum, term| (sum + term) % 10) == Some(0)
}

/// Whether the first eleven digits are a Brazilian taxpayer number.
pub fn is_cpf(text: &[u8]) -> bool {
    let Some(digits) = first_digits::<11>(until_nul(text)) else { return false };
    let checks = |at: usize| {
        let sum = weighted_sum(&digits[..at], (2..=at as u32 + 1).rev());
        digits[at] == sum * 10 % 11 % 10
    };
    checks(9)
        && checks(10)
        && !is_one_digit_repeated(&digits)
        && digits != [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0]
}

/// Whether there are exactly nine digits, and they can be a US social security number.
pub fn is_ssn(text: &[u8]) -> bool {
    let Some(number) = first_digits::<9>(text) else { return false };
    let [area, group, serial] = [&number[..3], &number[3..5], &number[5..]]
        .map(|part| part.iter().fold(0, |value, digit| value * 10 + digit));
    digits(text).nth(9).is_none()
        && !matches!(area, 0 | 666 | 740..)
        && group != 0
        && serial != 0
        && !is_one_digit_repeated(&number)
        && !number.is_sorted_by(|a, b| a + 1 == *b)
}

/// Whether the first ten digits are an Austrian social security number.
pub fn is_svnr(text: &[u8]) -> bool {
    let Some(digits) = first_digits::<10>(until_nul(text)) else { return false };
    digits[3] == weighted_sum(&digits, [3, 7, 9, 0, 5, 8, 4, 2, 1, 6]) % 11 % 10
        && !is_one_digit_repeated(&digits)
        && !matches!(digits, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9] | [1, 2, 3, 4, 5, 6, 7, 8, 9, 0])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(is_valid: fn(&[u8]) -> bool, valid: &[&str], invalid: &[&str]) {
        valid.iter().for_each(|text| assert!(is_valid(text.as_bytes()), "{text}"));
        invalid.iter().for_each(|text| assert!(!is_valid(text.as_bytes()), "{text}"));
    }

    #[test]
    fn credit_cards() {
        let valid = ["4111-1111-1111-1111", "378282246310005", "0"];
        check(is_credit_card, &valid, &["4111111111111112", "5", "none"]);
    }

    #[test]
    fn cpfs() {
        let invalid = ["529.982.247-24", "529.982.247-2", "11111111111", "012.345.678-90"];
        check(is_cpf, &["529.982.247-25", "529982247259"], &invalid);
    }

    #[test]
    fn ssns() {
        let invalid =
            ["666-05-1120", "740-05-1120", "078-00-1120", "123456789", "111111111", "0780511201"];
        check(is_ssn, &["078-05-1120", "739 05 1120"], &invalid);
    }

    #[test]
    fn svnrs() {
        check(is_svnr, &["1237 010180"], &["1238 010180", "0000000000", "1237 01018"]);
    }
}
