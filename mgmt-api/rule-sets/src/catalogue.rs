//! What each rule says about itself, for those who show or score it.

use std::collections::HashMap;
use std::path::Path;

use serde::Serialize;
use utoipa::ToSchema;
use weir_seclang::{
    Action, Assignment, Diagnostic, Directive, Document, Key, Located, Phase, Piece, SetVar,
    Template, Variable, print,
};

/// One rule, with the rest of its chain.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct RuleInfo {
    /// Its id.
    pub id: u32,
    /// Its `msg`, with macros as they are written.
    pub message: Option<String>,
    /// Its tags.
    pub tags: Vec<String>,
    /// From 0 (emergency) to 7 (debug).
    pub severity: Option<u8>,
    /// The lowest paranoia level at which it runs, by its tags.
    pub paranoia_level: Option<u8>,
    /// What one match adds to the anomaly score.
    pub score: u32,
    /// From 1 (the request's headers) to 5 (logging).
    pub phase: u8,
    /// The name of its file, without the folder.
    pub file: String,
    /// Where it starts there, from 1.
    pub line: usize,
    /// Its SecLang, with a line for each rule of the chain.
    pub text: String,
}

/// The rules of a rule file, including those that it removes again.
#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    rules: Vec<RuleInfo>,
    places: HashMap<u32, usize>,
}

impl Catalogue {
    /// That of `file` and all that it includes, such as a `Source`'s. Nothing is compiled.
    pub fn load(file: &Path) -> Result<Self, Diagnostic> {
        Ok(Self::of(&weir_seclang::load(file)?))
    }

    /// That of what has been parsed.
    pub fn of(document: &Document) -> Self {
        let constants = Constants::of(document);
        let statements: Vec<_> = document.directives.iter().filter(|it| is_rule(it)).collect();
        let chains = statements.split_inclusive(|it| !actions(it).any(|it| *it == Action::Chain));
        let rules: Vec<_> = chains.filter_map(|chain| describe(chain, &constants)).collect();
        let places = rules.iter().enumerate().map(|(place, rule)| (rule.id, place)).collect();
        Self { rules, places }
    }

    /// The rule with this id.
    pub fn get(&self, id: u32) -> Option<&RuleInfo> {
        self.places.get(&id).map(|&place| &self.rules[place])
    }

    /// All, in file order.
    pub fn rules(&self) -> &[RuleInfo] {
        &self.rules
    }
}

fn is_rule(directive: &Located<Directive>) -> bool {
    matches!(directive.value, Directive::Rule { .. } | Directive::Action(_) | Directive::Script(..))
}

fn actions(directive: &Located<Directive>) -> impl Iterator<Item = &Action> {
    let actions = match &directive.value {
        Directive::Rule { actions, .. }
        | Directive::Action(actions)
        | Directive::Script(_, actions) => actions.as_slice(),
        _ => &[],
    };
    actions.iter().map(|it| &it.value)
}

fn describe(chain: &[&Located<Directive>], constants: &Constants) -> Option<RuleInfo> {
    let head = chain.first()?;
    let lines: Vec<_> = chain.iter().map(|it| print(&it.value)).collect();
    let mut rule = RuleInfo {
        id: 0,
        message: None,
        tags: Vec::new(),
        severity: None,
        paranoia_level: None,
        score: 0,
        // Unlike version 2, libmodsecurity 3 does not take it from `SecDefaultAction`.
        phase: Phase::RequestHeaders as u8,
        file: head.at.file.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        line: head.at.line,
        text: String::from_utf8_lossy(&lines.join(&b"\n    "[..])).into_owned(),
    };
    for action in actions(head) {
        match action {
            Action::Id(id) => rule.id = *id,
            Action::Phase(phase) => rule.phase = *phase as u8,
            Action::Message(message) => rule.message = Some(message.to_string()),
            Action::Tag(tag) => rule.tags.push(tag.to_string()),
            Action::Severity(severity) => rule.severity = Some(*severity),
            _ => {}
        }
    }
    rule.paranoia_level =
        rule.tags.iter().find_map(|tag| tag.strip_prefix("paranoia-level/")?.parse().ok());
    // CRS 3 adds a response's score to two totals.
    let scores = chain.iter().flat_map(|it| actions(it)).filter_map(|it| constants.score(it));
    rule.score = scores.max().unwrap_or(0);
    (rule.id != 0).then_some(rule)
}

/// The members of `TX` that are set to numbers, such as `critical_anomaly_score`.
struct Constants(HashMap<String, u32>);

impl Constants {
    fn of(document: &Document) -> Self {
        let mut constants = HashMap::new();
        for directive in &document.directives {
            for (name, assignment) in actions(directive).filter_map(tx_assignment) {
                // A `SecAction` is a choice. A `SecRule` gives the default where there is none.
                if let Assignment::Set(value) = assignment
                    && let Ok(value) = value.to_string().parse()
                    && (matches!(directive.value, Directive::Action(_))
                        || !constants.contains_key(&name))
                {
                    constants.insert(name, value);
                }
            }
        }
        Self(constants)
    }

    /// What `action` adds to one of the CRS's anomaly scores.
    fn score(&self, action: &Action) -> Option<u32> {
        let (name, Assignment::Add(amount)) = tx_assignment(action)? else { return None };
        let total = name.split("_pl").next()?;
        ["anomaly_score", "inbound_anomaly_score", "outbound_anomaly_score"]
            .contains(&total)
            .then_some(())?;
        match amount.0.as_slice() {
            [Piece::Macro(member)] if member.variable == Variable::Tx => {
                let Some(Key::Name(name)) = &member.key else { return None };
                self.0.get(&name.to_string().to_ascii_lowercase()).copied()
            }
            _ => amount.to_string().parse().ok(),
        }
    }
}

fn tx_assignment(action: &Action) -> Option<(String, &Assignment<Template>)> {
    match action {
        Action::SetVar(SetVar { collection: Variable::Tx, name, assignment }) => {
            Some((name.to_string().to_ascii_lowercase(), assignment))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULES: &str = r#"
SecAction "id:1,phase:1,nolog,setvar:tx.critical_anomaly_score=7"
SecRule &TX:critical_anomaly_score "@eq 0" "id:2,phase:1,setvar:tx.critical_anomaly_score=5"
SecRule &TX:notice_anomaly_score "@eq 0" "id:3,phase:1,setvar:tx.notice_anomaly_score=2"
SecRule ARGS "@rx a" "id:10,phase:2,block,msg:'Found %{MATCHED_VAR}',severity:CRITICAL,\
    tag:attack-sqli,tag:'paranoia-level/2',chain"
    SecRule ARGS "@rx b" "setvar:tx.inbound_anomaly_score_pl2=+%{TX.Critical_Anomaly_Score}"
SecRule RESPONSE_BODY "@rx c" "id:11,phase:4,setvar:tx.sql_injection_score=+9,\
    setvar:tx.outbound_anomaly_score_pl1=+%{tx.notice_anomaly_score},\
    setvar:tx.anomaly_score_pl1=+%{tx.notice_anomaly_score}"
"#;

    #[test]
    fn a_chain_is_one_rule_with_the_score_that_the_setup_chose() {
        let document = weir_seclang::parse(RULES.as_bytes(), Path::new("/a/b.conf")).unwrap();
        let catalogue = Catalogue::of(&document);
        let scores: Vec<_> = catalogue.rules().iter().map(|it| (it.id, it.score)).collect();
        assert_eq!(scores, [(1, 0), (2, 0), (3, 0), (10, 7), (11, 2)]);

        let rule = catalogue.get(10).unwrap();
        assert_eq!(rule.message.as_deref(), Some("Found %{MATCHED_VAR}"));
        assert_eq!(rule.tags, ["attack-sqli", "paranoia-level/2"]);
        assert_eq!((rule.severity, rule.paranoia_level, rule.phase), (Some(2), Some(2), 2));
        assert_eq!((rule.file.as_str(), rule.line, rule.text.lines().count()), ("b.conf", 5, 2));
    }
}
