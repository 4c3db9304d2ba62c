//! Keeps rules from the machine's files, programs, environment and network.
//!
//! No file is opened, so no error tells what the machine has. The matches over the syntax tree name
//! every variant: a new one does not compile until it is decided here.

mod keywords;

use std::collections::BTreeSet;
use std::path::Path;

use weir_engine::scoring::score_variable;
use weir_seclang::{
    Action, Assignment, AuditType, Diagnostic, Directive, Disruption, Document, Key, Located,
    Operator, OperatorKind, Piece, Position, Selection, Setting, SwitchSetting, Target, Template,
    Variable, physical_lines, print,
};

pub(crate) use self::keywords::find_keyword;

/// What a part of a rule would do that it may not.
type Verdict = Result<(), String>;

/// The names of the lists of phrases or addresses that lie beside the rules.
pub(crate) type Lists<'a> = BTreeSet<&'a [u8]>;

/// What parses the text itself when the rules are loaded.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Reader {
    /// Weir. libmodsecurity gets only what is printed from the syntax tree.
    Weir,
    /// libmodsecurity, as with the engine `modsecurity`.
    Library,
}

/// Parses `text`, which has no files of its own, and refuses whatever reaches outside the
/// transaction. It is named `file` in diagnostics.
pub fn confine(text: &[u8], file: &Path, reader: Reader) -> Result<Document, Diagnostic> {
    confine_to(&Lists::new(), text, file, reader)
}

pub(crate) fn confine_to(
    lists: &Lists<'_>,
    text: &[u8],
    file: &Path,
    reader: Reader,
) -> Result<Document, Diagnostic> {
    let document = weir_seclang::parse(text, file)?;
    for Located { value, at } in &document.directives {
        directive(value, at, lists)?;
        if let Some(found) = find_keyword(&print(value), lists) {
            return Err(at.report(found.complaint));
        }
    }
    if reader == Reader::Library
        && let Some(found) = find_keyword(text, lists)
    {
        let (line, before) = physical_lines(&text[..=found.offset]).last().unwrap_or((1, b" "));
        let column = String::from_utf8_lossy(before).chars().count();
        return Err(Position { file: file.into(), line, column }.report(found.complaint));
    }
    Ok(document)
}

fn refuse(at: &Position, verdict: Verdict) -> Result<(), Diagnostic> {
    verdict.map_err(|what| {
        at.report(format!(
            "{what}, which rules from the API may do only if Weir runs with --trust-rules"
        ))
    })
}

fn directive(directive: &Directive, at: &Position, lists: &Lists<'_>) -> Result<(), Diagnostic> {
    let each_action = |actions: &[Located<Action>]| {
        actions.iter().try_for_each(|it| refuse(&it.at, action(&it.value)))
    };
    let each_target = |targets: &[Located<Target>]| {
        targets.iter().try_for_each(|it| refuse(&it.at, selection(&it.value.selection)))
    };
    match directive {
        Directive::Rule { targets, operator: test, actions } => {
            each_target(targets)?;
            refuse(&test.at, operator(&test.value, lists))?;
            each_action(actions)
        }
        Directive::Action(actions)
        | Directive::DefaultAction(actions)
        | Directive::UpdateActions(_, actions) => each_action(actions),
        Directive::UpdateTargets(_, targets) => each_target(targets),
        Directive::Marker(_) | Directive::RemoveRules(_) => Ok(()),
        Directive::Setting(value) => refuse(at, setting(value)),
        Directive::Script(..) => refuse(at, Err("SecRuleScript runs a script".into())),
        Directive::RemoteRules { .. } => refuse(at, Err("SecRemoteRules calls a server".into())),
        Directive::Include { .. } => refuse(at, Err("Include reads a file".into())),
    }
}

fn setting(setting: &Setting) -> Verdict {
    use SwitchSetting::*;
    match setting {
        Setting::Path(name, _) => Err(format!("Sec{name} names a place on the machine")),
        Setting::UnicodeMapFile(..) => Err("SecUnicodeMapFile reads a file".into()),
        Setting::AuditLogType(kind @ (AuditType::Concurrent | AuditType::Https)) => {
            Err(format!("SecAuditLogType {kind} sends records elsewhere"))
        }
        Setting::Switch(name, true) => match name {
            XmlExternalEntity => Err(format!("Sec{name} lets requests read files")),
            TmpSaveUploadedFiles | UploadKeepFiles => Err(format!("Sec{name} writes files")),
            StatusEngine => Err(format!("Sec{name} calls a server")),
            RequestBodyAccess | ResponseBodyAccess | ConnEngine | ContentInjection => Ok(()),
            DisableBackendCompression | HashEngine | InterceptOnError | RuleInheritance => Ok(()),
        },
        Setting::Switch(_, false) | Setting::Number(..) | Setting::Text(..) => Ok(()),
        Setting::RuleEngine(_) | Setting::ArgumentSeparator(_) => Ok(()),
        Setting::RequestBodyLimitAction(_) | Setting::ResponseBodyLimitAction(_) => Ok(()),
        Setting::ResponseBodyMimeType(_) | Setting::ResponseBodyMimeTypesClear => Ok(()),
        Setting::AuditEngine(_) | Setting::AuditLogType(AuditType::Serial) => Ok(()),
        Setting::AuditLogFormat(_) | Setting::RemoteRulesFailAction(_) => Ok(()),
    }
}

fn operator(Operator { kind, parameter, .. }: &Operator, lists: &Lists<'_>) -> Verdict {
    use OperatorKind::*;
    match kind {
        PmFromFile | IpMatchFromFile => match parameter.as_text() {
            Some(names) if are_own(names, lists) => Ok(()),
            _ => Err(format!("@{kind} reads a list that did not come with these rules")),
        },
        FuzzyHash | ValidateDtd | ValidateSchema => Err(format!("@{kind} reads files")),
        InspectFile => Err(format!("@{kind} runs a program")),
        Rbl => Err(format!("@{kind} calls a server")),
        BeginsWith | Contains | ContainsWord | EndsWith | Streq | Strmatch | Within | Pm | Rx
        | RxGlobal | Eq | Ge | Gt | Le | Lt | DetectSqli | DetectXss | GeoLookup | IpMatch
        | NoMatch | UnconditionalMatch | ValidateByteRange | ValidateUrlEncoding
        | ValidateUtf8Encoding | VerifyCc | VerifyCpf | VerifySsn | VerifySvnr => {
            template(parameter)
        }
    }
}

/// Whether `names` is one or more of `lists`, with blanks between.
fn are_own(names: &[u8], lists: &Lists<'_>) -> bool {
    let mut each = names.split(u8::is_ascii_whitespace).filter(|name| !name.is_empty()).peekable();
    each.peek().is_some() && each.all(|name| lists.contains(name))
}

fn action(action: &Action) -> Verdict {
    use Action::*;
    match action {
        Exec(_) => Err("exec runs a script".into()),
        SetEnv(_) => Err("setenv changes the environment".into()),
        Message(text) | LogData(text) | Tag(text) | OpenCollection(_, text) => template(text),
        Disrupt(Disruption::Redirect(url)) => template(url),
        ExpireVar(_, name, seconds) => template(name).and(template(seconds)),
        SetVar(change) => template(&change.name).and(match &change.assignment {
            Assignment::Set(it) | Assignment::Add(it) | Assignment::Subtract(it) => template(it),
            Assignment::Remove => Ok(()),
        }),
        Id(_) | Phase(_) | Chain | Severity(_) | Revision(_) | Version(_) | Maturity(_)
        | Accuracy(_) | Transform(_) | ClearTransformations | Capture | MultiMatch
        | Namespace(..) | Log(_) | AuditLog(_) | Disrupt(_) | Block | Status(_) | Skip(_)
        | SkipAfter(_) | Control(_) => Ok(()),
    }
}

fn template(template: &Template) -> Verdict {
    template.0.iter().try_for_each(|piece| match piece {
        Piece::Text(_) => Ok(()),
        Piece::Macro(selected) => selection(selected),
    })
}

fn selection(Selection { variable, key }: &Selection) -> Verdict {
    // libmodsecurity may end a key at a bar or a comma, and take what follows for a target.
    let written = key.as_ref().map(Key::to_string).unwrap_or_default();
    let mut rest = written.split(['|', ',']).skip(1).filter_map(|it| it.split([':', '.']).next());
    let is_score = score_variable(written.as_bytes()).is_some();
    if *variable == Variable::Env && !is_score
        || rest.any(|it| it.trim().eq_ignore_ascii_case("env"))
    {
        return Err("ENV reads the environment".into());
    }
    match key {
        Some(Key::Name(name)) => template(name),
        Some(Key::Pattern(_) | Key::XPath(_)) | None => Ok(()),
    }
}

#[cfg(test)]
mod tests;
