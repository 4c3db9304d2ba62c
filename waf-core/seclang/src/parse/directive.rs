//! The directives about rules.

use super::text::Text;
use super::{Result, action, operator, setting, target};
use crate::{Diagnostic, Directive, RuleSelector};

pub const NAMES: &str = "Include IncludeOptional SecAction SecDefaultAction SecMarker \
    SecRemoteRules SecRule SecRuleRemoveById SecRuleRemoveByMsg SecRuleRemoveByTag SecRuleScript \
    SecRuleUpdateActionById SecRuleUpdateTargetById SecRuleUpdateTargetByMsg \
    SecRuleUpdateTargetByTag";

pub fn parse(
    name: Text<'_>,
    arguments: &[Text<'_>],
    warnings: &mut Vec<Diagnostic>,
) -> Result<Directive> {
    let lower = name.lowercase();
    Ok(match lower.as_str() {
        "secrule" => rule(name, arguments, warnings)?,
        "secaction" | "secdefaultaction" => {
            let [actions] = expect(name, arguments, "a quoted list of actions")?;
            let directive =
                if lower == "secaction" { Directive::Action } else { Directive::DefaultAction };
            directive(action::list(actions, warnings)?)
        }
        "secrulescript" => {
            let [script, actions] = expect(name, arguments, "a script and its actions")?;
            Directive::Script(script.path(), action::list(actions, warnings)?)
        }
        "secmarker" => {
            let [marker] = expect(name, arguments, "a name")?;
            Directive::Marker(marker.unescape(b"\""))
        }
        "include" | "includeoptional" => {
            let [pattern] = expect(name, arguments, "a path")?;
            Directive::Include { pattern: pattern.path(), optional: lower != "include" }
        }
        "secremoterules" => {
            let [key, url] = expect(name, arguments, "a key and a URL")?;
            Directive::RemoteRules { key: key.unescape(b"\""), url: url.unescape(b"\"") }
        }
        "secruleremovebyid" => Directive::RemoveRules(ids(name, arguments)?),
        "secruleremovebytag" | "secruleremovebymsg" => {
            let rules = match unquoted_run(arguments).filter(|_| lower.ends_with("msg")) {
                Some(words) => words,
                None => expect::<1>(name, arguments, "one tag or message")?[0],
            };
            Directive::RemoveRules(action::selector(selected_by(&lower), rules)?)
        }
        "secruleupdatetargetbyid" | "secruleupdatetargetbytag" | "secruleupdatetargetbymsg" => {
            let (rules, rest) = arguments.split_at(arguments.len().min(1));
            let arguments = [rules, &rejoin_targets(rest)].concat();
            let [rules, targets] = expect(name, &arguments, "the rules to change, and targets")?;
            let rules = action::selector(selected_by(&lower), rules)?;
            Directive::UpdateTargets(rules, target::list(targets)?)
        }
        "secruleupdateactionbyid" => {
            let [rules, actions] = expect(name, arguments, "an id and a quoted list of actions")?;
            Directive::UpdateActions(
                action::selector("id", rules)?,
                action::list(actions, warnings)?,
            )
        }
        _ => Directive::Setting(setting::parse(name, arguments)?),
    })
}

/// Exactly `N` arguments, or an error that says what the directive `takes`.
pub fn expect<'a, const N: usize>(
    name: Text<'a>,
    arguments: &[Text<'a>],
    takes: &str,
) -> Result<[Text<'a>; N]> {
    arguments.try_into().map_err(|_| match arguments.get(N) {
        Some(extra) => extra.error(format!("unexpected `{extra}`: {name} takes {takes}")),
        None => name.error(format!("{name} needs {takes}")),
    })
}

fn selected_by(directive: &str) -> &str {
    directive.rsplit("by").next().unwrap_or_default()
}

fn rule(
    name: Text<'_>,
    arguments: &[Text<'_>],
    warnings: &mut Vec<Diagnostic>,
) -> Result<Directive> {
    const TAKES: &str = "targets, a quoted operator and a quoted list of actions";
    let arguments = rejoin_targets(arguments);
    let (targets, written, actions) = match arguments[..] {
        [targets, written] => (targets, written, None),
        _ => {
            let [targets, written, actions] = expect(name, &arguments, TAKES)?;
            (targets, written, Some(actions))
        }
    };
    Ok(Directive::Rule {
        targets: target::list(targets)?,
        operator: written.locate(operator::parse(written, warnings)?),
        actions: actions.map(|it| action::list(it, warnings)).transpose()?.unwrap_or_default(),
    })
}

/// Mends an unquoted target list at the front of `words` that has white space around a `|`, as
/// it does when it is continued on an indented line.
fn rejoin_targets<'a>(words: &[Text<'a>]) -> Vec<Text<'a>> {
    let mut words = words.to_vec();
    while let [first, second, ..] = words[..]
        && (first.bytes().ends_with(b"|") || second.bytes().starts_with(b"|"))
        && !first.through(second).bytes().contains(&b'"')
    {
        words.splice(..2, [first.through(second)]);
    }
    words
}

/// Several words as one text, if none of them is quoted.
fn unquoted_run<'a>(words: &[Text<'a>]) -> Option<Text<'a>> {
    let [first, .., last] = *words else { return None };
    Some(first.through(last)).filter(|all| !all.bytes().iter().any(|byte| b"\"'".contains(byte)))
}

fn ids(name: Text<'_>, arguments: &[Text<'_>]) -> Result<RuleSelector> {
    if arguments.is_empty() {
        return Err(name.error(format!("{name} needs ids or ranges of ids")));
    } else if let Some(all) = unquoted_run(arguments) {
        return action::selector("id", all);
    }
    let ranges = arguments.iter().map(|&word| action::id_ranges(word));
    Ok(RuleSelector::Ids(ranges.collect::<Result<Vec<_>>>()?.concat()))
}
