//! What exclusions need to know of a rule set. It costs little beside compiling one.

use std::collections::HashMap;

use weir_seclang::{
    Action, Diagnostic, Directive, Disruption, Document, Key, Selection, TargetMode, Variable,
};

use super::compile::{Chain, actions_of, in_running_order};

/// Each rule's id and tags, by the index that it has once compiled.
pub struct Catalog {
    pub(crate) rules: Vec<Listing>,
    pub(crate) indices: HashMap<u32, usize>,
}

pub(crate) struct Listing {
    pub id: u32,
    pub tags: Vec<String>,
    /// Whether it neither logs nor blocks, as the rules that choose a body parser, set defaults,
    /// steer paranoia levels and add up scores.
    pub is_silent: bool,
    /// The keys of values that no collection lists: counts, and those of an XPath.
    pub unlisted: Vec<(Variable, Vec<u8>)>,
}

impl Catalog {
    /// Lists the rules of `document`.
    pub fn of(document: &Document) -> Result<Self, Diagnostic> {
        let chains = in_running_order(document, &mut Vec::new())?;
        let indices = chains.iter().enumerate().map(|(index, chain)| (chain.id, index)).collect();
        Ok(Self { rules: chains.iter().map(listing).collect(), indices })
    }
}

fn listing(chain: &Chain<'_>) -> Listing {
    let actions = || actions_of(chain.links[0]).iter().map(|action| &action.value);
    let tags = actions().filter_map(|action| match action {
        Action::Tag(tag) => Some(tag.to_string()),
        _ => None,
    });
    let shows = |action: &Action| match action {
        Action::Disrupt(disruption) => {
            !matches!(disruption, Disruption::Pass | Disruption::Allow(_))
        }
        _ => matches!(action, Action::Block | Action::Log(true) | Action::AuditLog(true)),
    };
    let targets = chain.links.iter().flat_map(|link| match &link.value {
        Directive::Rule { targets, .. } => &targets[..],
        _ => &[],
    });
    let unlisted = targets.filter_map(|target| {
        let Selection { variable, key } = &target.value.selection;
        let key = match (target.value.mode, key.as_ref()?) {
            (_, Key::XPath(expression)) => expression.clone(),
            (TargetMode::Count, Key::Name(name)) => name.as_text()?.to_vec(),
            (TargetMode::Count, Key::Pattern(pattern)) => [b"regex(", &pattern[..], b")"].concat(),
            _ => return None,
        };
        Some((*variable, key))
    });
    Listing {
        id: chain.id,
        tags: tags.collect(),
        is_silent: actions().any(|action| *action == Action::Log(false)) && !actions().any(shows),
        unlisted: unlisted.collect(),
    }
}
