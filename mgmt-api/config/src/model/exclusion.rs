//! Where rules do not apply.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Takes rules, by id or tag, off some requests or off some of their fields.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Exclusion {
    /// Ids such as `942100`, and ranges such as `"942000-942999"`.
    pub rules: Vec<RuleIds>,
    /// Tags such as `attack-sqli`.
    pub tags: Vec<String>,
    /// Only for this path, or with `*` at its end, for all that start so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Only for these methods.
    pub methods: Vec<String>,
    /// Only for these targets, such as `ARGS:comment`. In `ARGS:json.items.*.text`, `*` stands for
    /// any index of an array.
    pub targets: Vec<String>,
    /// Why it is there.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub comment: String,
}

/// A rule's id as a number, or a range of ids as a text such as `942000-942999`.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "Written", into = "Written")]
pub struct RuleIds {
    /// The lowest.
    pub first: u32,
    /// The highest.
    pub last: u32,
}

impl From<u32> for RuleIds {
    fn from(id: u32) -> Self {
        Self { first: id, last: id }
    }
}

impl fmt::Display for RuleIds {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first, last } = self;
        if first == last { write!(out, "{first}") } else { write!(out, "{first}-{last}") }
    }
}

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(untagged, expecting = "expected a rule's id, or a range such as \"942000-942999\"")]
enum Written {
    Id(u32),
    Range(String),
}

impl TryFrom<Written> for RuleIds {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let text = match written {
            Written::Id(id) => return Ok(id.into()),
            Written::Range(text) => text,
        };
        let (first, last) = text.split_once('-').unwrap_or((&text, &text));
        match (first.trim().parse(), last.trim().parse()) {
            (Ok(first), Ok(last)) if first <= last => Ok(Self { first, last }),
            _ => Err(format!("`{text}` is no rule id, nor a range such as 942000-942999")),
        }
    }
}

impl From<RuleIds> for Written {
    fn from(ids: RuleIds) -> Self {
        if ids.first == ids.last { Self::Id(ids.first) } else { Self::Range(ids.to_string()) }
    }
}

impl utoipa::PartialSchema for RuleIds {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        Written::schema()
    }
}

impl ToSchema for RuleIds {}
