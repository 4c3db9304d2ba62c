//! The chains among a document's directives.

use weir_seclang::{Action, Directive, Document, Located, RuleSelector, Template};

/// The first directive of a chain that has an id.
pub(crate) struct Head<'a> {
    pub id: u32,
    pub directive: &'a Directive,
}

impl Head<'_> {
    /// Whether `selector` picks it, as the core sees that.
    pub(crate) fn is_among(&self, selector: &RuleSelector) -> bool {
        match selector {
            RuleSelector::Ids(ranges) => ranges.iter().any(|range| range.contains(&self.id)),
            RuleSelector::Tag(tag) => has(self.actions(), &Action::Tag(Template::text(tag))),
            RuleSelector::Message(text) => {
                has(self.actions(), &Action::Message(Template::text(text)))
            }
        }
    }

    /// Whether the library may pick it, which expands the macros in tags.
    pub(crate) fn may_be_among(&self, selector: &RuleSelector) -> bool {
        let has_macros =
            |it: &Located<Action>| matches!(&it.value, Action::Tag(tag) if tag.as_text().is_none());
        self.is_among(selector)
            || matches!(selector, RuleSelector::Tag(_)) && self.actions().iter().any(has_macros)
    }

    fn actions(&self) -> &[Located<Action>] {
        actions_of(self.directive).unwrap_or_default()
    }
}

pub(crate) fn heads(document: &Document) -> impl Iterator<Item = Head<'_>> {
    with_chaining(document).filter(|(_, is_chained)| !is_chained).filter_map(|(directive, _)| {
        let mut actions = actions_of(&directive.value)?.iter().rev();
        let id =
            actions.find_map(|it| if let Action::Id(id) = it.value { Some(id) } else { None })?;
        Some(Head { id, directive: &directive.value })
    })
}

fn has(actions: &[Located<Action>], wanted: &Action) -> bool {
    actions.iter().any(|action| action.value == *wanted)
}

pub fn chains(actions: &[Located<Action>]) -> bool {
    has(actions, &Action::Chain)
}

fn actions_of(directive: &Directive) -> Option<&[Located<Action>]> {
    match directive {
        Directive::Rule { actions, .. } | Directive::Action(actions) => Some(actions),
        Directive::Script(_, actions) => Some(actions),
        _ => None,
    }
}

/// Each directive, and whether it goes on with a chain.
pub fn with_chaining(document: &Document) -> impl Iterator<Item = (&Located<Directive>, bool)> {
    document.directives.iter().scan(false, |is_open, directive| {
        let actions = actions_of(&directive.value);
        Some((directive, actions.is_some_and(|it| std::mem::replace(is_open, chains(it)))))
    })
}
