//! A site's own exclusions, which lie over a rule set that many sites can share.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// Takes rules, by id or tag, off some requests or off some of their fields.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
pub struct Exclusion {
    /// The rules with these ids.
    pub ids: Vec<RangeInclusive<u32>>,
    /// And those with these tags.
    pub tags: Vec<String>,
    /// Only for this path, or with `*` at its end, for all that start so.
    pub path: Option<String>,
    /// Only for these methods, if there are any.
    pub methods: Vec<String>,
    /// Only for these targets, if there are any. In `ARGS:json.items.*.text`, `*` stands for any
    /// index of an array.
    pub targets: Vec<String>,
}
