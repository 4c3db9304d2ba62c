//! Which engine a rule set needs, and why.

use std::path::Path;

use weir_engine::{Deviations, Rules};
use weir_modsecurity::Assisted;
use weir_seclang::{Action, Diagnostic, Directive, Document, Position};

/// Rules that compile, and what they need.
pub struct Checked {
    /// With their warnings.
    pub rules: Rules,
    /// Each place that needs the assisted engine. With none, the rules run in the core.
    pub forcing: Vec<Diagnostic>,
    /// Why the assisted engine cannot run them either, if it has to.
    pub refusal: Option<Diagnostic>,
}

/// Finds out whether and where the file `rules` can run, without the cost of a matcher.
pub fn check(rules: &Path) -> Result<Checked, Diagnostic> {
    let document = weir_seclang::load(rules)?;
    let rules = Rules::compile(&document, Deviations::NONE)?;
    let forcing = forcing_assisted(&document, &rules);
    let refusal = forcing.first().and_then(|_| Assisted::check(&document, &rules).err());
    Ok(Checked { rules, forcing, refusal })
}

/// The places that the core cannot run, each with its rule's id if it is in a rule.
pub(crate) fn forcing_assisted(document: &Document, rules: &Rules) -> Vec<Diagnostic> {
    let describe = |Diagnostic { at, message }: &Diagnostic| {
        let rule = rule_at(document, at).map(|id| format!("rule {id}: ")).unwrap_or_default();
        at.report(format!("{rule}{message}, which needs the assisted engine"))
    };
    rules.beyond_core().iter().map(describe).collect()
}

/// The id of the chain that has a directive, an operator or an action at `place`.
fn rule_at(document: &Document, place: &Position) -> Option<u32> {
    let (mut id, mut is_chained) = (None, false);
    for directive in &document.directives {
        let (operator, actions) = match &directive.value {
            Directive::Rule { operator, actions, .. } => (Some(&operator.at), actions),
            Directive::Action(actions) | Directive::Script(_, actions) => (None, actions),
            _ => continue,
        };
        if !is_chained {
            id = actions.iter().rev().find_map(|action| match action.value {
                Action::Id(id) => Some(id),
                _ => None,
            });
        }
        let mut places = actions.iter().map(|it| &it.at).chain(operator).chain([&directive.at]);
        if places.any(|at| at == place) {
            return id;
        }
        is_chained = actions.iter().any(|action| action.value == Action::Chain);
    }
    None
}
