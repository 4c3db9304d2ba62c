//! What each policy's rules say about themselves, read when its first event comes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use weir_rule_sets::{Catalogue, RuleInfo};

use crate::deploy::Deployed;

/// As much of a rule as an event needs.
#[derive(Clone, Default, Eq, Hash, PartialEq)]
pub struct Rule {
    /// With its macros as they are written.
    pub message: Option<String>,
    pub tags: Vec<String>,
    pub paranoia: Option<u8>,
    pub score: u32,
    pub is_chain: bool,
}

/// By id.
pub type Rules = HashMap<u32, Arc<Rule>>;

/// For one revision. Policies share the rules that they have in common.
#[derive(Default)]
pub struct RuleBook {
    policies: HashMap<String, Rules>,
    distinct: HashSet<Arc<Rule>>,
}

impl RuleBook {
    /// Empty if they cannot be read: an event without tags is better than none.
    pub fn rules(&mut self, deployed: &Deployed, policy: &str) -> &Rules {
        self.policies.entry(policy.to_owned()).or_insert_with(|| {
            let source = deployed.policies.get(policy);
            let catalogue = source.and_then(|it| Catalogue::load(&it.file).ok()).unwrap_or_default();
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
            catalogue.rules().iter().map(share).collect()
        })
    }
}
