//! A site's own exclusions, which lie over a rule set that many sites can share.

mod overlay;
mod target;

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

pub use self::overlay::{Exemptions, Overlay};
pub use self::target::TargetPattern;
pub(crate) use self::target::split_name;
use crate::{PathPattern, RequestPath};

/// Takes rules, by id or tag, off some requests or off some of their fields.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq, Deserialize, Serialize)]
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

/// Why an [`Exclusion`] cannot be used.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{cause}")]
pub struct BadExclusion {
    /// Where the fault is.
    pub member: ExclusionMember,
    /// In words for the operator.
    pub cause: String,
}

/// A member of an [`Exclusion`], with the index of an item in it. It is shown as `targets[0]`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[expect(missing_docs, reason = "each is named after its member")]
pub enum ExclusionMember {
    Ids,
    Tags(usize),
    Path,
    Methods(usize),
    Targets(usize),
}

impl fmt::Display for ExclusionMember {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ids => write!(out, "ids"),
            Self::Tags(index) => write!(out, "tags[{index}]"),
            Self::Path => write!(out, "path"),
            Self::Methods(index) => write!(out, "methods[{index}]"),
            Self::Targets(index) => write!(out, "targets[{index}]"),
        }
    }
}

impl Exclusion {
    /// Finds the first fault that shows without the rules.
    pub fn check(&self) -> Result<(), BadExclusion> {
        self.scope().map(drop)
    }

    /// Whether it would have kept a rule that logged, with this id and these tags, from seeing
    /// `target` in a request. `uri` is as it was sent, and `target` as in a [`Hit`](crate::Hit).
    /// With an empty target, it says whether the whole rule is excluded.
    pub fn covers(
        &self,
        id: u32,
        tags: &[impl AsRef<str>],
        method: &[u8],
        uri: &[u8],
        target: &[u8],
    ) -> bool {
        let is_named = self.ids.iter().any(|ids| ids.contains(&id))
            || tags.iter().any(|tag| self.tags.iter().any(|own| own == tag.as_ref()));
        is_named
            && self.scope().is_ok_and(|scope| {
                let mut targets = scope.targets.iter();
                scope.includes(method, &RequestPath::of(uri))
                    && (targets.len() == 0 || targets.any(|own| own.takes_name(target)))
            })
    }

    fn scope(&self) -> Result<Scope, BadExclusion> {
        use ExclusionMember::*;
        let bad = |member, cause: &str| BadExclusion { member, cause: cause.into() };
        if self.ids.is_empty() && self.tags.is_empty() {
            return Err(bad(Ids, "an exclusion needs a rule's id or a tag"));
        } else if self.ids.iter().any(|ids| ids.is_empty() || *ids.end() == 0) {
            return Err(bad(
                Ids,
                "ids start at 1, and a range goes from the lowest to the highest",
            ));
        } else if let Some(index) = self.tags.iter().position(|tag| tag.trim().is_empty()) {
            return Err(bad(Tags(index), "a tag cannot be empty"));
        } else if let Some(index) = self.methods.iter().position(|method| !is_method(method)) {
            return Err(bad(Methods(index), "expected one method, such as POST"));
        }
        let path = self.path.as_deref().map(str::parse::<PathPattern>).transpose();
        let targets = self.targets.iter().enumerate().map(|(index, target)| {
            target.parse().map_err(|cause: String| bad(Targets(index), &cause))
        });
        Ok(Scope {
            path: path.map_err(|cause| bad(Path, &cause))?,
            methods: self.methods.iter().map(|method| method.to_ascii_uppercase()).collect(),
            targets: targets.collect::<Result<_, _>>()?,
        })
    }
}

fn is_method(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
}

/// What narrows an exclusion. An empty member does not.
struct Scope {
    path: Option<PathPattern>,
    methods: Vec<String>,
    targets: Vec<TargetPattern>,
}

impl Scope {
    fn includes(&self, method: &[u8], path: &RequestPath) -> bool {
        self.path.as_ref().is_none_or(|own| own.surely_matches(path))
            && (self.methods.is_empty() || self.methods.iter().any(|own| own.as_bytes() == method))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn comments() -> Exclusion {
        Exclusion {
            ids: vec![10..=19],
            tags: vec!["sqli".into()],
            path: Some("/blog/*".into()),
            methods: vec!["post".into()],
            targets: vec!["ARGS:comment".into()],
        }
    }

    #[test]
    fn it_covers_only_what_every_member_names() {
        let covers = |id, tag, method: &str, uri: &str, target: &str| {
            comments().covers(id, &[tag], method.as_bytes(), uri.as_bytes(), target.as_bytes())
        };
        assert!(covers(19, "xss", "POST", "/blog/1?a", "ARGS:comment"));
        assert!(covers(20, "sqli", "POST", "/blog/", "ARGS:comment"));
        assert!(!covers(20, "xss", "POST", "/blog/", "ARGS:comment"));
        assert!(!covers(19, "xss", "PUT", "/blog/", "ARGS:comment"));
        assert!(!covers(19, "xss", "POST", "/blog/../admin", "ARGS:comment"));
        assert!(!covers(19, "xss", "POST", "/blog/", "ARGS:title"));
        assert!(!covers(19, "xss", "POST", "/blog/", ""));
    }

    #[test]
    fn a_fault_names_its_member() {
        let member = |exclusion: Exclusion| exclusion.check().unwrap_err().member.to_string();
        assert_eq!(member(Exclusion::default()), "ids");
        assert_eq!(member(Exclusion { tags: vec![" ".into()], ..comments() }), "tags[0]");
        assert_eq!(member(Exclusion { path: Some("blog".into()), ..comments() }), "path");
        assert_eq!(member(Exclusion { methods: vec!["A,B".into()], ..comments() }), "methods[0]");
        let targets = vec!["ARGS".into(), "REQUEST_BODY:a".into()];
        assert_eq!(member(Exclusion { targets, ..comments() }), "targets[1]");
    }
}
