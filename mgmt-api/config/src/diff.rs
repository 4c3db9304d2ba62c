//! What a change does to a configuration.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use similar::{Algorithm, DiffTag, TextDiff, capture_diff_slices_deadline};
use utoipa::ToSchema;

use crate::{Config, Format};

/// After this long, a comparison settles for a correct result that may not be the shortest.
const PATIENCE: Duration = Duration::from_secs(1);

/// How two configurations differ.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, ToSchema)]
pub struct Diff {
    /// Each field that differs. What is added or removed as a whole is one change.
    pub changes: Vec<Change>,
    /// A unified diff of the two as TOML; empty if they are equal.
    pub text: String,
}

/// One field that differs.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
#[schema(as = FieldChange)]
pub struct Change {
    /// Its path, such as `policies.web.exclusions[2]`. A removed item has its old index.
    pub field: String,
    /// Its old value; null if it is added.
    pub before: Value,
    /// Its new value; null if it is removed.
    pub after: Value,
}

impl Diff {
    /// Whether the two are equal.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }
}

/// Compares two configurations.
pub fn diff(old: &Config, new: &Config) -> Diff {
    let tree = |config| serde_json::to_value(config).expect("the model has only what JSON holds");
    let mut walk = Walk { changes: Vec::new(), deadline: Instant::now() + PATIENCE };
    walk.compare("", &tree(old), &tree(new));
    let (old, new) = (old.write(Format::Toml), new.write(Format::Toml));
    let lines = TextDiff::configure().timeout(PATIENCE).diff_lines(&old, &new);
    Diff { changes: walk.changes, text: lines.unified_diff().header("old", "new").to_string() }
}

struct Walk {
    changes: Vec<Change>,
    deadline: Instant,
}

impl Walk {
    fn compare(&mut self, field: &str, before: &Value, after: &Value) {
        match (before, after) {
            _ if before == after => {}
            (Value::Object(old), Value::Object(new)) => {
                let dot = if field.is_empty() { "" } else { "." };
                for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                    self.compare(&format!("{field}{dot}{key}"), &before[key], &after[key]);
                }
            }
            (Value::Array(old), Value::Array(new)) => self.compare_lists(field, old, new),
            _ => {
                let (before, after) = (before.clone(), after.clone());
                self.changes.push(Change { field: field.to_owned(), before, after });
            }
        }
    }

    /// Aligns equal items first, so that removing one does not show all after it as changed.
    fn compare_lists(&mut self, field: &str, old: &[Value], new: &[Value]) {
        let texts = |items: &[Value]| items.iter().map(Value::to_string).collect::<Vec<_>>();
        let deadline = Some(self.deadline);
        for step in
            capture_diff_slices_deadline(Algorithm::Myers, &texts(old), &texts(new), deadline)
        {
            let (tag, mut gone, mut come) = step.as_tag_tuple();
            if tag == DiffTag::Equal {
                continue;
            }
            loop {
                let (from, to) = (gone.next(), come.next());
                let Some(index) = to.or(from) else { break };
                let before = from.map_or(&Value::Null, |at| &old[at]);
                let after = to.map_or(&Value::Null, |at| &new[at]);
                self.compare(&format!("{field}[{index}]"), before, after);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with_policies(policies: Value) -> Config {
        serde_json::from_value(json!({"version": 1, "policies": policies})).unwrap()
    }

    #[test]
    fn equal_configurations_have_no_diff() {
        let config = with_policies(json!({"web": {}}));
        assert_eq!(
            diff(&config, &with_policies(json!({"web": {"mode": "block"}}))),
            Diff::default()
        );
    }

    #[test]
    fn names_the_narrowest_fields() {
        let old = with_policies(json!({"gone": {}, "web": {
            "deny_addresses": ["192.0.2.1", "192.0.2.2", "192.0.2.3"],
            "exclusions": [{"rules": [1]}, {"rules": [2]}],
        }}));
        let new = with_policies(json!({"web": {
            "mode": "detect",
            "deny_addresses": ["192.0.2.2", "192.0.2.3"],
            "exclusions": [{"rules": [1]}, {"rules": [2], "path": "/a"}],
        }}));
        let Diff { changes, text } = diff(&old, &new);
        let changes: Vec<_> =
            changes.iter().map(|it| json!([it.field, it.before, it.after])).collect();
        let expected = [
            json!(["policies.gone", old.policies["gone"], null]),
            json!(["policies.web.deny_addresses[0]", "192.0.2.1", null]),
            json!(["policies.web.exclusions[1].path", null, "/a"]),
            json!(["policies.web.mode", "block", "detect"]),
        ];
        assert_eq!(changes, expected);
        assert!(text.starts_with("--- old\n+++ new\n@@") && text.contains("\n+path = \"/a\"\n"));
    }
}
