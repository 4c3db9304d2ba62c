//! The targets that an exclusion names.

use std::str::FromStr;

use weir_seclang::Variable;

use crate::input;

/// A variable of the exchange, or the members of one that have some name.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct TargetPattern {
    /// The variable.
    pub variable: Variable,
    key: Option<String>,
}

impl TargetPattern {
    /// Whether it names the member `key` of its variable. Case is ignored, as rules ignore it.
    pub fn takes(&self, key: &[u8]) -> bool {
        let Some(pattern) = &self.key else { return true };
        let mut parts = key.split(|&byte| byte == b'.');
        let fits = |wanted: &str, part: &[u8]| {
            part.eq_ignore_ascii_case(wanted.as_bytes()) || wanted == "*" && is_array_index(part)
        };
        pattern.split('.').all(|wanted| parts.next().is_some_and(|part| fits(wanted, part)))
            && parts.next().is_none()
    }

    /// The same for a full name, such as `ARGS:q`.
    pub fn takes_name(&self, name: &[u8]) -> bool {
        split_name(name).is_some_and(|(variable, key)| variable == self.variable && self.takes(key))
    }
}

impl FromStr for TargetPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, key) =
            text.split_once(':').map_or((text, None), |(name, key)| (name, Some(key)));
        let wrong = |fault: &str| format!("the target `{}` {fault}", text.escape_debug());
        let variable = name.parse().ok().filter(|&variable| is_excludable(variable));
        let variable = variable.ok_or_else(|| {
            wrong("is no part of a request or response, such as ARGS:comment or REQUEST_COOKIES")
        })?;
        let has_stray_star =
            |key: &str| key == "*" || key.split('.').any(|part| part != "*" && part.contains('*'));
        Err(wrong(match key {
            Some(_) if !variable.is_collection() => "is a single value, so it takes no name",
            Some("") => "has no name after the colon; without the colon it means all members",
            Some(key) if variable != Variable::Xml && has_stray_star(key) => {
                "has a * that is not an array's index, as in ARGS:json.items.*.text"
            }
            Some(key) if key.len() > 2 && key.starts_with('/') && key.ends_with('/') => {
                "is a pattern, and only names are compared"
            }
            _ => return Ok(Self { variable, key: key.map(str::to_owned) }),
        }))
    }
}

/// The variable and key in a value's full name, if an exclusion can name that value.
pub fn split_name(name: &[u8]) -> Option<(Variable, &[u8])> {
    let mut parts = name.splitn(2, |&byte| byte == b':');
    let variable = str::from_utf8(parts.next()?).ok()?.parse().ok()?;
    is_excludable(variable).then(|| (variable, parts.next().unwrap_or_default()))
}

/// What rules compute, such as `TX`, is not: folding and early blocking reason about it.
fn is_excludable(variable: Variable) -> bool {
    variable == Variable::Xml || input::provides(variable)
}

fn is_array_index(part: &[u8]) -> bool {
    let digits = part.strip_prefix(b"array_").unwrap_or_default();
    !digits.is_empty() && digits.iter().all(u8::is_ascii_digit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_is_one_index_of_an_array() {
        let target: TargetPattern = "args:json.items.*.Text".parse().unwrap();
        assert!(target.takes_name(b"ARGS:json.items.array_12.text"));
        for other in [
            "ARGS_NAMES:json.items.array_1.text",
            "ARGS:json.items.other.text",
            "ARGS:json.items.array_.text",
            "ARGS:json.items.array_1.array_2.text",
            "ARGS:json.items.array_1.text.more",
            "ARGS:json.items.array_1",
            "ARGS",
        ] {
            assert!(!target.takes_name(other.as_bytes()), "{other}");
        }
    }

    #[test]
    fn only_parts_of_the_exchange_are_targets() {
        for right in ["ARGS", "ARGS:a:b|\"c", "ARGS_NAMES:x", "REQUEST_BODY", "XML:/*", "XML://@*"]
        {
            assert_eq!(right.parse::<TargetPattern>().err(), None);
        }
        for wrong in ["", "q", "!ARGS:q", "TX:a", "ARGS:", "ARGS:*", "ARGS:a*", "ARGS:/^a/"] {
            assert!(wrong.parse::<TargetPattern>().is_err(), "{wrong}");
        }
    }
}
