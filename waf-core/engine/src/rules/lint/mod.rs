//! Warnings about what loads but cannot do what it says.

mod exclusions;
mod lists;
mod rule;
mod settings;

use strum::EnumCount;
use weir_seclang::{Diagnostic, Document, Phase};

use super::Rules;
use super::compile::{Actions, Chain};

pub fn check(
    document: &Document,
    chains: &[Chain<'_>],
    defaults: &[&Actions; Phase::COUNT],
    rules: &Rules,
) -> Vec<Diagnostic> {
    let mut lint = Lint { document, chains, defaults, rules, warnings: Vec::new() };
    lint.settings();
    lint.exclusions();
    lint.lists();
    lint.unopened_collections();
    (0..chains.len()).filter(|&index| !rules.removed[index]).for_each(|index| lint.rule(index));
    lint.warnings
}

struct Lint<'a> {
    document: &'a Document,
    /// In running order, like `rules.rules`.
    chains: &'a [Chain<'a>],
    defaults: &'a [&'a Actions; Phase::COUNT],
    rules: &'a Rules,
    warnings: Vec<Diagnostic>,
}
