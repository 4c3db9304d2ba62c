//! A rule's operator.

use strum::IntoEnumIterator;

use super::text::Text;
use super::{Result, target};
use crate::{Diagnostic, Operator, OperatorKind, Template};

const OBSOLETE: [&str; 3] = ["gsblookup", "rsub", "validatehash"];

pub fn parse(text: Text<'_>, warnings: &mut Vec<Diagnostic>) -> Result<Operator> {
    let negation = text.trim_start().strip(b'!');
    let named = negation
        .unwrap_or(text)
        .trim_start()
        .strip(b'@')
        .map(|named| named.take_while(|byte| byte.is_ascii_alphanumeric()));
    // Without a name set off by white space, all is a regular expression, like `@example\.org`.
    let named = named.filter(|(name, rest)| {
        !name.is_empty() && rest.bytes().first().is_none_or(u8::is_ascii_whitespace)
    });
    let Some((name, rest)) = named else {
        let negation = text.strip(b'!');
        let pattern = negation.unwrap_or(text);
        warnings.extend(mistyped_operator(pattern));
        let parameter = target::template(pattern, b"\"")?;
        return Ok(Operator { negated: negation.is_some(), kind: OperatorKind::Rx, parameter });
    };

    let kind: OperatorKind = name.parse().ok_or_else(|| match name.lowercase() {
        lower if OBSOLETE.contains(&lower.as_str()) => name.obsolete(),
        _ => name.unknown("operator", OperatorKind::iter()),
    })?;
    let mut written = rest.after(rest.bytes().len().min(1));
    if !written.trim().is_empty() && written.bytes()[0].is_ascii_whitespace() {
        if kind.expands_macros() {
            warnings.push(written.error(format!(
                "the extra space after @{kind} is ignored, but libmodsecurity takes it for part \
                 of the parameter; remove it"
            )));
        }
        written = written.trim_start();
    }

    let parameter = if kind.expands_macros() {
        target::template(written, b"\"")?
    } else if !kind.takes_parameter() && !written.trim().is_empty() {
        return Err(written.error(format!("@{kind} takes no parameter")));
    } else if target::template(written, b"").is_ok_and(|template| template.as_text().is_none()) {
        return Err(written.error(format!("@{kind} does not expand macros")));
    } else if kind.takes_parameter() && written.trim().is_empty() {
        return Err(name.error(format!("@{kind} needs a parameter")));
    } else {
        Template::text(&written.trim().unescape(b"\""))
    };
    Ok(Operator { negated: negation.is_some(), kind, parameter })
}

/// Warns of a bare pattern that starts like an operator without its `@`, or the space after it.
fn mistyped_operator(pattern: Text<'_>) -> Option<Diagnostic> {
    let marked = pattern.strip(b'@');
    let (name, rest) = marked.unwrap_or(pattern).take_while(|byte| byte.is_ascii_alphanumeric());
    let kind: OperatorKind = name.parse()?;
    let stands_alone = rest.bytes().first().map_or(!kind.takes_parameter(), |&next| next == b' ');
    (marked.is_some() || stands_alone).then(|| {
        pattern.error(format!(
            "all of this is a regular expression; write `@{kind}` and a space for the operator, \
             or put `@rx` before the expression"
        ))
    })
}
