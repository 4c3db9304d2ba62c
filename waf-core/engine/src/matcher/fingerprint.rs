//! A hash of everything that a matcher's results depend on.

use std::fmt::Write;

use super::Test;
use crate::learning::Fingerprint;
use crate::operator::Operator;
use crate::transform::Transformer;

pub fn fingerprint(tests: &[Test], transformer: &Transformer) -> Fingerprint {
    let mut text = format!("{} {transformer:?}\n", env!("CARGO_PKG_VERSION"));
    for Test { operator, negated, transformations, multi_match, audience } in tests {
        _ = write!(text, "{negated} {transformations:?} {multi_match} {audience:?} ");
        _ = match &**operator {
            Operator::Regex(regex) | Operator::RegexGlobal(regex) => writeln!(text, "{regex:?}"),
            Operator::Verified(regex, kind, _) => writeln!(text, "{kind} {regex:?}"),
            Operator::Phrases(phrases) => writeln!(text, "{:?}", phrases.phrases()),
            Operator::Addresses(addresses) => writeln!(text, "{addresses:?}"),
            Operator::Compare(comparison, parameter) => {
                writeln!(text, "{comparison:?} {parameter:?}")
            }
            Operator::OutsideRanges(ranges) => writeln!(text, "{ranges:?}"),
            Operator::InvalidUrlEncoding => writeln!(text, "url"),
            Operator::InvalidUtf8 => writeln!(text, "utf8"),
            Operator::Sqli => writeln!(text, "sqli"),
            Operator::Xss => writeln!(text, "xss"),
            Operator::Constant(result) => writeln!(text, "{result}"),
        };
    }
    blake3::hash(text.as_bytes()).into()
}
