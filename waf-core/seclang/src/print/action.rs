//! Action lists.

use std::os::unix::ffi::OsStrExt;

use super::quoting::{escaped, is_printed_bare, selection, template};
use super::{selector, switch, text};
use crate::{
    Action, Allow, Assignment, Control, Disruption, Key, Located, Selection, SetVar, Template,
    Variable,
};

const QUOTES: &[u8] = b"\"'";

pub fn list(actions: &[Located<Action>]) -> Vec<u8> {
    let actions: Vec<_> = actions.iter().map(|located| action(&located.value)).collect();
    [b"\"", &actions.join(&b',')[..], b"\""].concat()
}

fn action(action: &Action) -> Vec<u8> {
    let literal = |bytes: &[u8]| in_quotes(&escaped(bytes, QUOTES));
    let (name, value) = match action {
        Action::Chain => return text("chain"),
        Action::Capture => return text("capture"),
        Action::MultiMatch => return text("multiMatch"),
        Action::Block => return text("block"),
        Action::Log(on) => return text(if *on { "log" } else { "nolog" }),
        Action::AuditLog(on) => return text(if *on { "auditlog" } else { "noauditlog" }),
        Action::Disrupt(Disruption::Pass) => return text("pass"),
        Action::Disrupt(Disruption::Deny) => return text("deny"),
        Action::Disrupt(Disruption::Drop) => return text("drop"),
        Action::Disrupt(Disruption::Allow(Allow::Transaction)) => return text("allow"),
        Action::Disrupt(Disruption::Allow(Allow::Request)) => ("allow", text("request")),
        Action::Disrupt(Disruption::Allow(Allow::Phase)) => ("allow", text("phase")),
        Action::Disrupt(Disruption::Redirect(url)) => ("redirect", expanded(url)),
        Action::Id(id) => ("id", text(id)),
        Action::Phase(phase) => ("phase", text(*phase as u8)),
        Action::Message(message) => ("msg", expanded(message)),
        Action::LogData(data) => ("logdata", expanded(data)),
        Action::Tag(tag) => ("tag", expanded(tag)),
        Action::Severity(severity) => ("severity", text(severity)),
        Action::Revision(revision) => ("rev", literal(revision)),
        Action::Version(version) => ("ver", literal(version)),
        Action::Maturity(level) => ("maturity", in_quotes(&text(level))),
        Action::Accuracy(level) => ("accuracy", in_quotes(&text(level))),
        Action::Transform(transformation) => ("t", text(transformation)),
        Action::ClearTransformations => ("t", text("none")),
        Action::Namespace(prefix, uri) => ("xmlns", bare(&[&prefix[..], b"=", uri].concat())),
        Action::Status(status) => ("status", text(status)),
        Action::Skip(count) => ("skip", text(count)),
        Action::SkipAfter(marker) => ("skipAfter", bare(&escaped(marker, QUOTES))),
        Action::SetVar(change) => ("setvar", setvar(change)),
        Action::ExpireVar(collection, name, seconds) => {
            let equation = [member(*collection, name), template(seconds, QUOTES)].join(&b'=');
            ("expirevar", in_quotes(&equation))
        }
        Action::OpenCollection(Variable::Session, key) => ("setsid", expanded(key)),
        Action::OpenCollection(Variable::User, key) => ("setuid", expanded(key)),
        Action::OpenCollection(collection, key) => {
            ("initcol", bare(&[lowercase(*collection), template(key, QUOTES)].join(&b'=')))
        }
        Action::SetEnv(equation) => ("setenv", expanded(equation)),
        Action::Exec(script) => ("exec", in_quotes(&escaped(script.as_os_str().as_bytes(), b"\""))),
        // A comma in a pattern does not end the action.
        Action::Control(
            change @ Control::RemoveTarget(_, Selection { key: Some(Key::Pattern(_)), .. }),
        ) => ("ctl", control(change)),
        Action::Control(change) => ("ctl", bare(&control(change))),
    };
    [name.as_bytes(), b":", &value].concat()
}

fn in_quotes(value: &[u8]) -> Vec<u8> {
    [b"'", value, b"'"].concat()
}

/// A value that is in quotes only if it needs them.
fn bare(value: &[u8]) -> Vec<u8> {
    let needs_quotes = value.is_empty() || value.contains(&b',') || value.trim_ascii() != value;
    if needs_quotes { in_quotes(value) } else { value.to_vec() }
}

fn expanded(value: &Template) -> Vec<u8> {
    if is_printed_bare(value) { template(value, b"") } else { in_quotes(&template(value, QUOTES)) }
}

fn lowercase(collection: Variable) -> Vec<u8> {
    collection.name().to_ascii_lowercase().into()
}

fn member(collection: Variable, name: &Template) -> Vec<u8> {
    [lowercase(collection), template(name, QUOTES)].join(&b'.')
}

fn setvar(SetVar { collection, name, assignment }: &SetVar) -> Vec<u8> {
    let member = member(*collection, name);
    let (sign, operand) = match assignment {
        Assignment::Set(operand) => ("=", operand),
        Assignment::Add(operand) => ("=+", operand),
        Assignment::Subtract(operand) => ("=-", operand),
        Assignment::Remove => return bare(&[b"!", &member[..]].concat()),
    };
    in_quotes(&[&member[..], sign.as_bytes(), &template(operand, QUOTES)].concat())
}

fn control(control: &Control) -> Vec<u8> {
    let (name, by, value) = match control {
        Control::AuditEngine(engine) => ("auditEngine", "", text(engine)),
        Control::AuditLogParts(adds, parts) => {
            ("auditLogParts", "", [if *adds { b"+" } else { b"-" }, &parts[..]].concat())
        }
        Control::ForceRequestBodyVariable(on) => ("forceRequestBodyVariable", "", switch(*on)),
        Control::RequestBodyAccess(on) => ("requestBodyAccess", "", switch(*on)),
        Control::RequestBodyProcessor(processor) => ("requestBodyProcessor", "", text(processor)),
        Control::RuleEngine(mode) => ("ruleEngine", "", text(mode)),
        Control::RemoveRules(rules) => {
            let (by, aim) = selector(rules);
            ("ruleRemove", by, escaped(&aim, QUOTES))
        }
        Control::RemoveTarget(rules, target) => {
            let (by, aim) = selector(rules);
            let target = match &target.key {
                Some(Key::Pattern(pattern)) => {
                    [target.variable.name().as_bytes(), b":/", pattern, b"/"].concat()
                }
                _ => selection(target, b':'),
            };
            ("ruleRemoveTarget", by, [escaped(&aim, QUOTES), target].join(&b';'))
        }
    };
    [name.as_bytes(), by.as_bytes(), b"=", &value].concat()
}
