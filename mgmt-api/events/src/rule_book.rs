//! What rules say about themselves, as far as an event needs it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use weir_rule_sets::{Catalogue, RuleInfo};

#[derive(Clone, Default, Eq, Hash, PartialEq)]
pub(crate) struct Rule {
    /// With its macros as they are written.
    pub message: Option<String>,
    pub tags: Vec<String>,
    pub paranoia: Option<u8>,
    pub score: u32,
    pub is_chain: bool,
}

/// Those of one rule file.
#[derive(Clone, Default)]
pub struct Rules(pub(crate) Arc<HashMap<u32, Arc<Rule>>>);

/// Reads each rule file once. Files share the rules that they have in common.
#[derive(Default)]
pub struct RuleBook {
    files: HashMap<PathBuf, Rules>,
    distinct: HashSet<Arc<Rule>>,
}

impl RuleBook {
    /// Empty if they cannot be read: an event without tags is better than none.
    pub fn rules(&mut self, file: &Path) -> Rules {
        let share = |info: &RuleInfo| {
            let rule = Arc::new(Rule {
                message: info.message.clone(),
                tags: info.tags.clone(),
                paranoia: info.paranoia_level,
                score: info.score,
                is_chain: info.text.contains('\n'),
            });
            let rule = self.distinct.get(&rule).cloned().unwrap_or(rule);
            self.distinct.insert(rule.clone());
            (info.id, rule)
        };
        let read = || {
            let catalogue = Catalogue::load(file).unwrap_or_default();
            Rules(Arc::new(catalogue.rules().iter().map(share).collect()))
        };
        self.files.entry(file.to_owned()).or_insert_with(read).clone()
    }
}
