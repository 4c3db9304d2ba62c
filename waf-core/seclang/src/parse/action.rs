//! Action lists.

use std::ops::RangeInclusive;

use strum::IntoEnumIterator;

use super::text::Text;
use super::{Result, target};
use crate::{
    Action, Allow, Assignment, BodyProcessor, Control, Diagnostic, Disruption, Key, Located, Phase,
    RuleSelector, Selection, SetVar, Template, Transformation, Variable,
};

const QUOTES: &[u8] = b"\"'";
const NAMES: &str = "accuracy allow auditlog block capture chain ctl deny drop exec expirevar id \
    initcol log logdata maturity msg multiMatch noauditlog nolog pass phase redirect rev setenv \
    setrsc setsid setuid setvar severity skip skipAfter status t tag ver xmlns";
const CONTROLS: &str = "auditEngine auditLogParts forceRequestBodyVariable requestBodyAccess \
    requestBodyProcessor ruleEngine ruleRemoveById ruleRemoveByMsg ruleRemoveByTag \
    ruleRemoveTargetById ruleRemoveTargetByMsg ruleRemoveTargetByTag";
const ONE_TARGET: &str = "one ctl removes one target; add another ctl for the next";
const SEVERITIES: [&str; 8] =
    ["emergency", "alert", "critical", "error", "warning", "notice", "info", "debug"];

/// Parses actions separated by commas.
pub fn list(text: Text<'_>, warnings: &mut Vec<Diagnostic>) -> Result<Vec<Located<Action>>> {
    let skip_separators =
        |text| Text::take_while(text, |byte| byte == b',' || byte.is_ascii_whitespace()).1;
    let mut actions = Vec::new();
    let mut rest = skip_separators(text);
    while !rest.is_empty() {
        let (name, after) = rest.take_while(|byte| byte.is_ascii_alphanumeric());
        if name.is_empty() {
            return Err(rest.error(format!("expected an action, found `{rest}`")));
        }
        let (value, after) = match after.trim_start().strip(b':') {
            Some(value) => split_value(value.trim_start()).map(|(v, after)| (Some(v), after))?,
            None => (None, after),
        };
        match value.filter(|it| {
            name.lowercase() == "ctl" && it.lowercase().starts_with("ruleremovetarget")
        }) {
            Some(exclusion) => {
                if let Some(usable) = usable_part(exclusion, warnings) {
                    actions.push(name.locate(Action::Control(control(usable)?)));
                }
            }
            None => actions.push(name.locate(action(name, value)?)),
        }
        let after = after.trim_start();
        if after.bytes().first().is_some_and(|&next| next != b',') {
            return Err(after.error(format!("expected a comma before `{after}`")));
        }
        rest = skip_separators(after);
    }
    Ok(actions)
}

/// As much of a `ctl:ruleRemoveTarget...` as can take effect. libmodsecurity loads any text as
/// its target, and reads it up to the next semicolon.
fn usable_part<'a>(exclusion: Text<'a>, warnings: &mut Vec<Diagnostic>) -> Option<Text<'a>> {
    let Some((_, removed)) = exclusion.split_once(b';') else { return Some(exclusion) };
    let removed = removed.trim();
    let removed = removed.strip(b'!').unwrap_or(removed);
    let is_pattern = |it: Selection| matches!(it.key, Some(Key::Pattern(_)));
    let (first, rest) = match target::selection(removed).is_ok_and(|(it, _)| is_pattern(it)) {
        true => removed.split_at(removed.bytes().len()),
        false => removed.take_while(|byte| byte != b';'),
    };
    if let Err(mut dead) = target::selection(first) {
        dead.message = format!("this exclusion has no effect: {}", dead.message);
        warnings.push(dead);
        return None;
    }
    if rest.bytes().len() > 1 {
        warnings.push(rest.after(1).error(ONE_TARGET));
    }
    Some(exclusion.through(first))
}

/// Splits off an action's value: quoted, or up to a comma that is not inside a `:/pattern/` key.
fn split_value(text: Text<'_>) -> Result<(Text<'_>, Text<'_>)> {
    if let Some(quoted) = text.quoted(b'\'').or_else(|| text.quoted(b'"')) {
        return quoted;
    }
    let bytes = text.bytes();
    let comma = text.take_while(|byte| byte != b',').0.bytes().len();
    let pattern_end = text.split_once(b';').and_then(|(_, removed)| {
        let (variable, key) = removed.split_once(b':')?;
        let start = bytes.len() - key.bytes().len();
        (start < comma && variable.parse::<Variable>()? != Variable::Xml).then_some(())?;
        Some(start + target::pattern_length(key.bytes())?)
    });
    let (value, rest) = text.split_at(pattern_end.map_or(comma, |end| end.max(comma)));
    Ok((value.trim(), rest))
}

fn action(name: Text<'_>, value: Option<Text<'_>>) -> Result<Action> {
    let lower = name.lowercase();
    let flag = match lower.as_str() {
        "allow" if value.is_none() => Action::Disrupt(Disruption::Allow(Allow::Transaction)),
        "auditlog" => Action::AuditLog(true),
        "block" => Action::Block,
        "capture" => Action::Capture,
        "chain" => Action::Chain,
        "deny" => Action::Disrupt(Disruption::Deny),
        "drop" => Action::Disrupt(Disruption::Drop),
        "log" => Action::Log(true),
        "multimatch" => Action::MultiMatch,
        "noauditlog" => Action::AuditLog(false),
        "nolog" => Action::Log(false),
        "pass" => Action::Disrupt(Disruption::Pass),
        _ => return valued_action(name, &lower, value),
    };
    value.map_or(Ok(flag), |value| Err(value.error(format!("`{name}` takes no value"))))
}

fn valued_action(name: Text<'_>, lower: &str, value: Option<Text<'_>>) -> Result<Action> {
    let value = || value.ok_or_else(|| name.error(format!("`{name}` needs a value after a colon")));
    let template = || target::template(value()?, QUOTES);
    Ok(match lower {
        "accuracy" => Action::Accuracy(value()?.number()?),
        "allow" => Action::Disrupt(Disruption::Allow(allow(value()?)?)),
        "ctl" => Action::Control(control(value()?)?),
        "exec" => Action::Exec(value()?.path()),
        "expirevar" => expirevar(value()?)?,
        "id" => Action::Id(id(value()?)?),
        "initcol" => initcol(value()?)?,
        "logdata" => Action::LogData(template()?),
        "maturity" => Action::Maturity(value()?.number()?),
        "msg" => Action::Message(template()?),
        "phase" => Action::Phase(phase(value()?)?),
        "redirect" => Action::Disrupt(Disruption::Redirect(template()?)),
        "rev" => Action::Revision(value()?.unescape(QUOTES)),
        "setenv" => Action::SetEnv(template()?),
        "setrsc" => Action::OpenCollection(Variable::Resource, template()?),
        "setsid" => Action::OpenCollection(Variable::Session, template()?),
        "setuid" => Action::OpenCollection(Variable::User, template()?),
        "setvar" => Action::SetVar(setvar(value()?)?),
        "severity" => Action::Severity(severity(value()?)?),
        "skip" => Action::Skip(value()?.number()?),
        "skipafter" => Action::SkipAfter(value()?.unescape(QUOTES)),
        "status" => Action::Status(status(value()?)?),
        "t" => transformation(value()?)?,
        "tag" => Action::Tag(template()?),
        "ver" => Action::Version(value()?.unescape(QUOTES)),
        "xmlns" => namespace(value()?)?,
        "append" | "deprecatevar" | "pause" | "prepend" | "proxy" => return Err(name.obsolete()),
        _ if lower.starts_with("saniti") => return Err(name.obsolete()),
        _ => return Err(name.unknown("action", NAMES.split(' '))),
    })
}

fn id(text: Text<'_>) -> Result<u32> {
    match text.number()? {
        0 => Err(text.error("rule ids start at 1")),
        id => Ok(id),
    }
}

/// Parses ids and ranges of ids, separated by white space or commas.
pub fn id_ranges(text: Text<'_>) -> Result<Vec<RangeInclusive<u32>>> {
    let is_separator = |byte: u8| byte == b',' || byte.is_ascii_whitespace();
    let number = |text| {
        let (digits, rest) = Text::take_while(text, |byte| !is_separator(byte) && byte != b'-');
        digits.number::<u32>().map(|number| (number, rest))
    };
    let mut ranges = Vec::new();
    let mut rest = text.take_while(is_separator).1;
    while !rest.is_empty() || ranges.is_empty() {
        let (first, after) = number(rest)?;
        let (last, after) = match after.trim_start().strip(b'-') {
            Some(upper) => number(upper.trim_start())?,
            None => (first, after),
        };
        if first > last {
            return Err(rest.error(format!("the range {first}-{last} ends before it starts")));
        }
        ranges.push(first..=last);
        rest = after.take_while(is_separator).1;
    }
    Ok(ranges)
}

fn phase(text: Text<'_>) -> Result<Phase> {
    match text.trim().lowercase().as_str() {
        "request" => Some(Phase::RequestBody),
        "response" => Some(Phase::ResponseBody),
        "logging" => Some(Phase::Logging),
        _ => text.parse().and_then(Phase::from_repr),
    }
    .ok_or_else(|| text.error(format!("expected a phase from 1 to 5, found `{text}`")))
}

fn allow(text: Text<'_>) -> Result<Allow> {
    match text.lowercase().as_str() {
        "phase" => Ok(Allow::Phase),
        "request" => Ok(Allow::Request),
        _ => Err(text.error(format!("expected phase or request, found `{text}`"))),
    }
}

fn severity(text: Text<'_>) -> Result<u8> {
    let name = text.trim().lowercase();
    let named = (0..).zip(SEVERITIES).find_map(|(level, known)| (known == name).then_some(level));
    named.or(text.parse()).ok_or_else(|| text.unknown("severity", SEVERITIES))
}

fn status(text: Text<'_>) -> Result<u16> {
    match text.number()? {
        status @ 100..=999 => Ok(status),
        _ => Err(text.error(format!("{text} is not an HTTP status"))),
    }
}

fn transformation(text: Text<'_>) -> Result<Action> {
    if text.lowercase() == "none" {
        return Ok(Action::ClearTransformations);
    }
    let known = text.parse().map(Action::Transform);
    known.ok_or_else(|| text.unknown("transformation", Transformation::iter()))
}

fn equation<'a>(text: Text<'a>, form: &str) -> Result<(Text<'a>, Text<'a>)> {
    let (left, right) = (text.split_once(b'='))
        .ok_or_else(|| text.error(format!("expected {form}, found `{text}`")))?;
    Ok((left.trim(), right))
}

fn namespace(text: Text<'_>) -> Result<Action> {
    let (prefix, uri) = equation(text, "prefix=uri")?;
    let mut uri = uri.unescape(QUOTES);
    uri.retain(|byte| !QUOTES.contains(byte));
    if prefix.is_empty() || !uri.contains(&b':') {
        return Err(text.error(format!("expected a prefix and an absolute URI, found `{text}`")));
    }
    Ok(Action::Namespace(prefix.bytes().to_vec(), uri))
}

/// Parses `collection.name` for a collection that rules may write.
fn member(text: Text<'_>) -> Result<(Variable, Template)> {
    let (collection, rest) = target::variable(text.trim())?;
    if collection != Variable::Tx && !collection.is_persistent() {
        return Err(text.error(format!("{collection} cannot be set; use TX or IP, for instance")));
    }
    match rest.strip(b'.').or_else(|| rest.strip(b':')).filter(|name| !name.is_empty()) {
        Some(name) => Ok((collection, target::template(name, QUOTES)?)),
        None => Err(text.error(format!("expected {collection}.name, found `{text}`"))),
    }
}

fn setvar(text: Text<'_>) -> Result<SetVar> {
    let operand = |text| target::template(text, QUOTES);
    let (written, assignment) = match (text.strip(b'!'), text.split_once(b'=')) {
        (Some(removed), _) => (removed, Assignment::Remove),
        (None, None) => (text, Assignment::Set(Template::text(b"1"))),
        (None, Some((written, value))) => match value.bytes().first() {
            Some(b'+') => (written, Assignment::Add(operand(value.after(1))?)),
            Some(b'-') => (written, Assignment::Subtract(operand(value.after(1))?)),
            _ => (written, Assignment::Set(operand(value)?)),
        },
    };
    let (collection, name) = member(written)?;
    Ok(SetVar { collection, name, assignment })
}

fn expirevar(text: Text<'_>) -> Result<Action> {
    let (written, seconds) = equation(text, "collection.name=seconds")?;
    let (collection, name) = member(written)?;
    Ok(Action::ExpireVar(collection, name, target::template(seconds.trim(), QUOTES)?))
}

fn initcol(text: Text<'_>) -> Result<Action> {
    let (name, key) = equation(text, "collection=key")?;
    let key = key.quoted(b'\'').transpose()?.map_or(key, |(inside, _)| inside);
    match name.parse::<Variable>().filter(|collection| collection.is_persistent()) {
        Some(collection) => Ok(Action::OpenCollection(collection, target::template(key, QUOTES)?)),
        None => Err(name.error(format!("expected ip, global or resource, found `{name}`"))),
    }
}

fn control(text: Text<'_>) -> Result<Control> {
    let (name, value) = equation(text, "option=value")?;
    let value = value.trim();
    let lower = name.lowercase();
    Ok(match lower.as_str() {
        "auditengine" => Control::AuditEngine(value.choice()?),
        "auditlogparts" => match value.bytes() {
            [sign @ (b'+' | b'-'), parts @ ..] if are_audit_parts(parts) => {
                Control::AuditLogParts(*sign == b'+', parts.to_ascii_uppercase())
            }
            _ => return Err(value.error(format!("expected + or - and parts, found `{value}`"))),
        },
        "forcerequestbodyvariable" => Control::ForceRequestBodyVariable(value.switch()?),
        "requestbodyaccess" => Control::RequestBodyAccess(value.switch()?),
        "requestbodyprocessor" => match value.parse() {
            Some(BodyProcessor::Multipart) | None => {
                let message = format!("expected URLENCODED, JSON or XML, found `{value}`");
                return Err(value.error(message));
            }
            Some(processor) => Control::RequestBodyProcessor(processor),
        },
        "ruleengine" => Control::RuleEngine(value.choice()?),
        _ => match (lower.strip_prefix("ruleremoveby"), lower.strip_prefix("ruleremovetargetby")) {
            (Some(by @ ("id" | "tag" | "msg")), _) => Control::RemoveRules(selector(by, value)?),
            (_, Some(by @ ("id" | "tag" | "msg"))) => remove_target(by, value)?,
            _ => return Err(name.unknown("ctl option", CONTROLS.split(' '))),
        },
    })
}

pub fn are_audit_parts(letters: &[u8]) -> bool {
    let is_part = |letter: &u8| matches!(letter.to_ascii_uppercase(), b'A'..=b'K' | b'Z');
    !letters.is_empty() && letters.iter().all(is_part)
}

fn remove_target(by: &str, text: Text<'_>) -> Result<Control> {
    let (rules, removed) = (text.split_once(b';'))
        .ok_or_else(|| text.error(format!("expected {by};TARGET, found `{text}`")))?;
    let removed = removed.trim();
    let (selection, extra) = target::selection(removed.strip(b'!').unwrap_or(removed))?;
    if !extra.is_empty() {
        return Err(extra.error(ONE_TARGET));
    }
    Ok(Control::RemoveTarget(selector(by, rules.trim())?, selection))
}

/// Parses what an exclusion aims at, `by` "id", "tag" or "msg".
pub fn selector(by: &str, text: Text<'_>) -> Result<RuleSelector> {
    let text = text.quoted(b'\'').and_then(Result::ok).map_or(text, |(inside, _)| inside);
    Ok(match by {
        "id" => RuleSelector::Ids(id_ranges(text)?),
        "tag" => RuleSelector::Tag(text.unescape(QUOTES)),
        _ => RuleSelector::Message(text.unescape(QUOTES)),
    })
}
