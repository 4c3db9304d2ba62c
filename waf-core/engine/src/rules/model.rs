//! Rules as the evaluator reads them: names resolved, defaults and exclusions applied.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use weir_seclang::{
    Allow, Assignment, BodyProcessor, EngineMode, OperatorKind, Phase, Position, Transformation,
    Variable,
};

use crate::operator::Operator;
use crate::regex::Regex;

/// A `SecRule` with the rules chained to it, or a `SecAction`.
pub struct Rule {
    /// Zero for a `SecAction` that has none.
    pub id: u32,
    pub at: Position,
    pub phase: Phase,
    /// The head first. Never empty.
    pub links: Vec<Link>,
    /// Whether a `SecRuleRemoveBy...` directive names it.
    pub removed: bool,
    /// Whether a match of the whole chain is logged.
    pub logs: bool,
    /// Whether it is left unlogged when its message expands to nothing.
    pub needs_message: bool,
    /// Where a match of the whole chain goes on.
    pub jump: Jump,
}

impl Rule {
    pub fn head(&self) -> &Link {
        &self.links[0]
    }

    pub fn effects(&self) -> impl Iterator<Item = &Effect> {
        self.links.iter().flat_map(|link| &link.effects)
    }
}

/// One member of a chain.
#[derive(Default)]
pub struct Link {
    /// None for a `SecAction`.
    pub condition: Option<Condition>,
    /// Run for each value that matches, whatever becomes of the chain.
    pub setvars: Vec<SetVar>,
    /// Run once the whole chain has matched.
    pub effects: Vec<Effect>,
    pub message: Option<Template>,
    pub data: Option<Template>,
    pub severity: Option<u8>,
    pub revision: Option<Vec<u8>>,
}

/// What a link looks at, and for.
pub struct Condition {
    pub targets: Vec<Target>,
    pub transformations: Vec<Transformation>,
    pub check: Check,
    pub negated: bool,
    pub captures: bool,
    pub multi_match: bool,
    /// The kind of values that it was written for, whatever exclusions have done since.
    pub audience: Audience,
}

/// The kinds of value that conditions are written for. Those of one kind are searched together.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Audience {
    /// Named members and single values.
    Named,
    /// Whole collections.
    Collections,
    /// The request's body, perhaps among others.
    RequestBody,
    /// The response's body.
    ResponseBody,
}

/// A condition's operator.
pub enum Check {
    /// A function of the value alone. Equal operators are the same allocation.
    Pure(Arc<Operator>),
    /// One whose parameter has macros.
    Expanded(OperatorKind, Template),
    GeoLookup,
    Blocklist(crate::operator::rbl::Blocklist),
    /// One that only libmodsecurity can run.
    Foreign,
}

#[derive(Debug)]
pub struct Target {
    pub selection: Selection,
    /// Whether the number of values is inspected, not the values.
    pub counts: bool,
    /// The members that exclusions take out.
    pub omitted: Vec<KeyFilter>,
    /// The patterns of other collections' exclusions, which libmodsecurity applies here too.
    pub omitted_by_library: Vec<KeyFilter>,
}

#[derive(Clone, Debug)]
pub struct Selection {
    pub variable: Variable,
    pub key: Key,
}

#[derive(Clone, Debug)]
pub enum Key {
    All,
    Name(Vec<u8>),
    Pattern(Arc<Regex>),
    /// A member of `TX` whose name is known at compile time, and its spelling here.
    Slot(Slot, Vec<u8>),
    /// A name with macros.
    Expanded(Template),
    /// An index into the wanted XPaths, and the expression.
    XPath(usize, Vec<u8>),
}

impl Key {
    /// Whether it selects the member called `name`. A name that exhausts the pattern's budget is
    /// selected, so that it is inspected.
    pub fn takes(&self, name: &[u8]) -> bool {
        match self {
            Self::Name(wanted) => wanted.eq_ignore_ascii_case(name),
            Self::Pattern(pattern) => pattern.is_match(name) != Ok(false),
            _ => true,
        }
    }

    pub fn slot(&self) -> Option<Slot> {
        if let Self::Slot(slot, _) = self { Some(*slot) } else { None }
    }

    /// The key as written, if it names one member.
    pub fn name(&self) -> Option<&[u8]> {
        match self {
            Self::Name(name) | Self::Slot(_, name) | Self::XPath(_, name) => Some(name),
            Self::All | Self::Pattern(_) | Self::Expanded(_) => None,
        }
    }
}

/// The index of a `TX` member whose name is known at compile time.
pub type Slot = usize;

/// A test on the keys of a collection.
#[derive(Clone, Debug)]
pub enum KeyFilter {
    IgnoringCase(Vec<u8>),
    Exactly(Vec<u8>),
    Pattern(Arc<Regex>),
}

impl KeyFilter {
    /// A key that exhausts the pattern's budget is not taken, so that it stays inspected.
    pub fn takes(&self, key: &[u8]) -> bool {
        match self {
            Self::IgnoringCase(name) => name.eq_ignore_ascii_case(key),
            Self::Exactly(name) => name == key,
            Self::Pattern(pattern) => pattern.is_match(key) == Ok(true),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Template(pub Vec<Piece>);

#[derive(Clone, Debug)]
pub enum Piece {
    Text(Vec<u8>),
    Macro(Selection),
}

impl Template {
    pub fn macros(&self) -> impl Iterator<Item = &Selection> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Text(_) => None,
            Piece::Macro(selection) => Some(selection),
        })
    }
}

#[derive(Clone, Debug)]
pub struct SetVar {
    /// Its key is a slot, a name or an expanded name.
    pub member: Selection,
    pub assignment: Assignment<Template>,
}

impl SetVar {
    pub fn operand(&self) -> Option<&Template> {
        match &self.assignment {
            Assignment::Set(text) | Assignment::Add(text) | Assignment::Subtract(text) => {
                Some(text)
            }
            Assignment::Remove => None,
        }
    }
}

/// What a chain does once all of it has matched, besides logging and jumping.
#[derive(Clone, Debug)]
pub enum Effect {
    Disrupt(Disruption),
    Status(u16),
    SetVar(SetVar),
    ExpireVar(Selection, Template),
    OpenCollection(Variable, Template),
    SetEnv(Template),
    RuleEngine(EngineMode),
    RequestBodyAccess(bool),
    RequestBodyProcessor(BodyProcessor),
    /// An index into [`Rules::removals`](super::Rules).
    Remove(usize),
    /// One that only libmodsecurity can run.
    Foreign,
}

/// The effects that take place only while the engine is on.
#[derive(Clone, Debug)]
pub enum Disruption {
    Pass,
    Deny,
    Allow(Allow),
    Redirect(Template),
}

/// What a `ctl:ruleRemove...` action takes away.
#[derive(Debug, Default)]
pub struct Removal {
    /// By rule index.
    pub rules: FixedBitSet,
    /// A target of those rules, with a filter unless it is the whole variable; or the rules.
    pub target: Option<(Variable, Option<KeyFilter>)>,
}

impl Removal {
    /// Whether it changes what one of `rules`, which read only `TX`, does.
    pub fn changes_any(&self, rules: &FixedBitSet) -> bool {
        self.target.as_ref().is_none_or(|(variable, _)| *variable == Variable::Tx)
            && !self.rules.is_disjoint(rules)
    }
}

/// Rules still to be skipped: first up to a marker, then a number of them.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Jump {
    pub marker: Option<usize>,
    pub rules: usize,
}

impl Jump {
    pub const NONE: Self = Self { marker: None, rules: 0 };
}
