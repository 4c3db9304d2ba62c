//! The `stack` pruning level: leaves out what a site says that it has no use for.
//!
//! Unlike folding, this changes verdicts. It is done on the rules as written, before they are
//! compiled, so that it holds for every engine that reads them through our parser.

use std::fmt::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};
use weir_seclang::{Action, Diagnostic, Directive, Document, Located, Position, RuleSelector};

/// What a site does not run, and where it serves only files.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
pub struct Stack {
    /// Tags such as `language-php` or `platform-windows`.
    pub without: Vec<String>,
    /// Paths such as `/static/` or `/favicon.ico`.
    pub static_paths: Vec<String>,
}

/// A rule that pruning has removed.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Pruned {
    /// Its id.
    pub id: u32,
    /// Where it is written.
    pub at: Position,
    /// The tags for which it went.
    pub tags: Vec<String>,
}

impl Stack {
    /// Removes rules from `document`, and adds one that exempts the static paths.
    pub fn prune(&self, document: &mut Document) -> Result<Vec<Pruned>, Diagnostic> {
        let top = Position::start_of(&document.file);
        let rules: Vec<_> = document.directives.iter().filter_map(id_and_tags).collect();
        for tag in &self.without {
            if !is_about_stack(tag) {
                return Err(top.report(format!("`{tag}` is not a language- or platform- tag")));
            } else if !rules.iter().any(|rule| rule.tags.contains(tag)) {
                document.warnings.push(top.report(format!("no rule has the tag `{tag}` to prune")));
            }
        }

        let unused_id =
            (1..).find(|&id| rules.iter().all(|rule| rule.id != id)).unwrap_or(u32::MAX);
        let pruned: Vec<Pruned> =
            rules.into_iter().filter_map(|rule| self.needless(rule)).collect();
        if !pruned.is_empty() {
            let ids = RuleSelector::Ids(pruned.iter().map(|rule| rule.id..=rule.id).collect());
            document
                .directives
                .push(Located { value: Directive::RemoveRules(ids), at: top.clone() });
        }
        if !self.static_paths.is_empty() {
            let text = self.exemption(unused_id).map_err(|cause| top.report(cause))?;
            let rule = weir_seclang::parse(text.as_bytes(), Path::new("(static paths)"))?;
            document.directives.splice(..0, rule.directives);
        }
        Ok(pruned)
    }

    /// A rule is needless if the site runs none of its languages, or none of its platforms. One
    /// that is also for `platform-multi`, say, therefore stays.
    fn needless(&self, rule: Pruned) -> Option<Pruned> {
        ["language-", "platform-"].into_iter().find_map(|kind| {
            let tags: Vec<String> =
                rule.tags.iter().filter(|tag| tag.starts_with(kind)).cloned().collect();
            let are_all_absent =
                !tags.is_empty() && tags.iter().all(|tag| self.without.contains(tag));
            are_all_absent.then(|| Pruned { tags, ..rule.clone() })
        })
    }

    /// A rule that ends the inspection of a plain GET. What follows a static path may hold no
    /// query, escape, `..` or path parameter, for those could lead elsewhere.
    fn exemption(&self, id: u32) -> Result<String, String> {
        let mut paths = String::new();
        for path in &self.static_paths {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/._~@-".contains(&byte);
            if !path.starts_with('/') || !path.bytes().all(is_plain) {
                return Err(format!("`{path}` is not a plain path, such as /static/"));
            }
            _ = write!(paths, "|{}", path.trim_end_matches('/').replace('.', r"\."));
        }
        let paths = &paths[1..];
        Ok(format!(
            r#"SecRule REQUEST_LINE "@rx \AGET (?:{paths})(?:/[\w~@-]++(?:\.[\w~@-]++)*+)*+ HTTP/[\d.]+\z" \
                "id:{id},phase:1,t:none,allow,nolog,chain"
            SecRule &REQUEST_HEADERS:Content-Length "@eq 0" "t:none,chain"
            SecRule &REQUEST_HEADERS:Transfer-Encoding "@eq 0" "t:none"
            "#
        ))
    }
}

fn is_about_stack(tag: &str) -> bool {
    tag.starts_with("language-") || tag.starts_with("platform-")
}

fn id_and_tags(directive: &Located<Directive>) -> Option<Pruned> {
    let (Directive::Rule { actions, .. }
    | Directive::Action(actions)
    | Directive::Script(_, actions)) = &directive.value
    else {
        return None;
    };
    let (mut id, mut tags) = (None, Vec::new());
    for action in actions {
        match &action.value {
            Action::Id(number) => id = Some(*number),
            Action::Tag(tag) => tags.push(tag.to_string()),
            _ => {}
        }
    }
    Some(Pruned { id: id?, at: directive.at.clone(), tags })
}
