//! From the syntax tree to text that parses to the same tree.
//!
//! Where a part can be spelled in several ways, the spelling is one that libmodsecurity reads too.

mod action;
mod quoting;

use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub use self::quoting::is_printed_bare;
use self::quoting::{escaped, quoted, targets, template, word};
use crate::{Directive, Operator, OperatorKind, RuleSelector, Setting, TextSetting};

/// The text of one directive, without a line end.
pub fn print(directive: &Directive) -> Vec<u8> {
    let words = match directive {
        Directive::Rule { targets: inspected, operator: test, actions } => {
            let mut words = vec![text("SecRule"), targets(inspected), operator(&test.value)];
            words.extend((!actions.is_empty()).then(|| action::list(actions)));
            words
        }
        Directive::Action(actions) => vec![text("SecAction"), action::list(actions)],
        Directive::Script(script, actions) => {
            let script = quoted(script.as_os_str().as_bytes());
            vec![text("SecRuleScript"), script, action::list(actions)]
        }
        Directive::DefaultAction(actions) => vec![text("SecDefaultAction"), action::list(actions)],
        Directive::Marker(name) => vec![text("SecMarker"), word(name)],
        Directive::RemoveRules(rules @ RuleSelector::Ids(_)) => {
            vec![text("SecRuleRemoveById"), selector(rules).1]
        }
        Directive::RemoveRules(rules) => aimed("SecRuleRemove", rules),
        Directive::UpdateTargets(rules, changed) => {
            [aimed("SecRuleUpdateTarget", rules), vec![targets(changed)]].concat()
        }
        Directive::UpdateActions(rules, actions) => {
            [aimed("SecRuleUpdateAction", rules), vec![action::list(actions)]].concat()
        }
        Directive::RemoteRules { key, url } => vec![text("SecRemoteRules"), word(key), word(url)],
        Directive::Include { pattern, optional } => {
            vec![text(if *optional { "IncludeOptional" } else { "Include" }), path(pattern)]
        }
        Directive::Setting(value) => setting(value),
    };
    words.join(&b' ')
}

fn text(value: impl Display) -> Vec<u8> {
    value.to_string().into_bytes()
}

fn path(path: &Path) -> Vec<u8> {
    word(path.as_os_str().as_bytes())
}

fn switch(on: bool) -> Vec<u8> {
    text(if on { "On" } else { "Off" })
}

/// The end of an exclusion's name, and what it aims at.
fn selector(rules: &RuleSelector) -> (&'static str, Vec<u8>) {
    match rules {
        RuleSelector::Ids(ranges) => {
            let ranges = ranges.iter().map(|range| match range.clone().into_inner() {
                (first, last) if first == last => first.to_string(),
                (first, last) => format!("{first}-{last}"),
            });
            ("ById", text(ranges.collect::<Vec<_>>().join(" ")))
        }
        RuleSelector::Tag(tag) => ("ByTag", tag.clone()),
        RuleSelector::Message(message) => ("ByMsg", message.clone()),
    }
}

fn aimed(directive: &str, rules: &RuleSelector) -> Vec<Vec<u8>> {
    let (by, aim) = selector(rules);
    vec![text(format_args!("{directive}{by}")), [b"\"", &escaped(&aim, b"\"'")[..], b"\""].concat()]
}

fn operator(operator: &Operator) -> Vec<u8> {
    let parameter = template(&operator.parameter, b"\"");
    // White space after a name is dropped, so a pattern that starts with some goes without one.
    let is_indented = parameter.first().is_some_and(u8::is_ascii_whitespace);
    let name = match operator.kind {
        OperatorKind::Rx if is_indented && !parameter.trim_ascii().is_empty() => String::new(),
        kind if kind.takes_parameter() => format!("@{kind} "),
        kind => format!("@{kind}"),
    };
    let opening = if operator.negated { "\"!" } else { "\"" };
    [opening.as_bytes(), name.as_bytes(), &parameter, b"\""].concat()
}

fn setting(setting: &Setting) -> Vec<Vec<u8>> {
    let (name, values): (&dyn Display, _) = match setting {
        Setting::Switch(name, on) => (name, vec![switch(*on)]),
        Setting::Number(name, number) => (name, vec![text(number)]),
        Setting::Text(name @ TextSetting::HttpBlKey, key) => (name, vec![word(key)]),
        Setting::Text(name, value) => (name, vec![quoted(value)]),
        Setting::Path(name, value) => (name, vec![path(value)]),
        Setting::RuleEngine(mode) => (&"RuleEngine", vec![text(mode)]),
        Setting::RequestBodyLimitAction(action) => (&"RequestBodyLimitAction", vec![text(action)]),
        Setting::ResponseBodyLimitAction(action) => {
            (&"ResponseBodyLimitAction", vec![text(action)])
        }
        Setting::ResponseBodyMimeType(types) => {
            (&"ResponseBodyMimeType", types.iter().map(|name| word(name)).collect())
        }
        Setting::ResponseBodyMimeTypesClear => (&"ResponseBodyMimeTypesClear", Vec::new()),
        Setting::ArgumentSeparator(separator) => (&"ArgumentSeparator", vec![word(&[*separator])]),
        Setting::UnicodeMapFile(file, page) => (&"UnicodeMapFile", vec![path(file), text(page)]),
        Setting::AuditEngine(engine) => (&"AuditEngine", vec![text(engine)]),
        Setting::AuditLogType(kind) => (&"AuditLogType", vec![text(kind)]),
        Setting::AuditLogFormat(format) => (&"AuditLogFormat", vec![text(format)]),
        Setting::RemoteRulesFailAction(action) => (&"RemoteRulesFailAction", vec![text(action)]),
    };
    [vec![text(format_args!("Sec{name}"))], values].concat()
}
