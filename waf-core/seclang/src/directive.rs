//! The statements of a rule file.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use crate::{Action, Located, Operator, Setting, Target};

/// One statement.
#[derive(Clone, Debug, PartialEq)]
pub enum Directive {
    /// `SecRule`.
    Rule {
        /// What it looks at.
        targets: Vec<Located<Target>>,
        /// What it looks for.
        operator: Located<Operator>,
        /// What it then does.
        actions: Vec<Located<Action>>,
    },
    /// `SecAction`.
    Action(Vec<Located<Action>>),
    /// `SecRuleScript`.
    Script(PathBuf, Vec<Located<Action>>),
    /// `SecDefaultAction`.
    DefaultAction(Vec<Located<Action>>),
    /// `SecMarker`.
    Marker(Vec<u8>),
    /// `SecRuleRemoveById`, `SecRuleRemoveByTag` or `SecRuleRemoveByMsg`.
    RemoveRules(RuleSelector),
    /// `SecRuleUpdateTargetById`, `SecRuleUpdateTargetByTag` or `SecRuleUpdateTargetByMsg`.
    UpdateTargets(RuleSelector, Vec<Located<Target>>),
    /// `SecRuleUpdateActionById`.
    UpdateActions(RuleSelector, Vec<Located<Action>>),
    /// `SecRemoteRules`.
    RemoteRules {
        /// Sent as the `ModSec-key` header.
        key: Vec<u8>,
        /// Where the rules are.
        url: Vec<u8>,
    },
    /// `Include` or `IncludeOptional`. [`load`](crate::load) replaces it by what it includes.
    Include {
        /// A path, perhaps with wildcards.
        pattern: PathBuf,
        /// Whether it may match no file.
        optional: bool,
    },
    /// Any other directive.
    Setting(Setting),
}

/// The rules that an exclusion aims at.
#[derive(Clone, Debug, PartialEq)]
pub enum RuleSelector {
    /// Those with an id in one of the ranges.
    Ids(Vec<RangeInclusive<u32>>),
    /// Those with exactly this tag.
    Tag(Vec<u8>),
    /// Those with exactly this message.
    Message(Vec<u8>),
}
