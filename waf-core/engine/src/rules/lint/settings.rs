//! Settings, and their absence, that leave traffic uninspected.

use weir_seclang::{Directive, EngineMode, Phase, Position, Setting, SwitchSetting, Variable};

use super::Lint;
use crate::rules::model::Rule;

impl Lint<'_> {
    pub fn settings(&mut self) {
        let document = self.document;
        let last = |wanted: fn(&Setting) -> bool| {
            document.directives.iter().rev().find(
                |directive| matches!(&directive.value, Directive::Setting(found) if wanted(found)),
            )
        };
        let top = Position::start_of(&document.file);
        if last(|setting| matches!(setting, Setting::RuleEngine(_))).is_none() {
            self.warnings.push(top.report("nothing is blocked without `SecRuleEngine On`"));
        }

        let responses =
            last(|s| matches!(s, Setting::Switch(SwitchSetting::ResponseBodyAccess, _)));
        let first = self.chains.iter().find(|chain| chain.phase == Phase::ResponseBody);
        if let Some(first) = first.filter(|_| responses.is_none()) {
            let message = "no phase 4 rule runs without `SecResponseBodyAccess On`";
            self.warnings.push(first.at().report(message));
        }

        let access = last(|s| matches!(s, Setting::Switch(SwitchSetting::RequestBodyAccess, _)));
        if let Some(access) = access.filter(|_| !self.rules.config.request_body_access) {
            return self.warnings.push(access.at.report(
                "with SecRequestBodyAccess Off no phase 2 rule runs, not even on the query",
            ));
        }
        let unchecked = [Variable::ReqbodyError, Variable::MultipartStrictError]
            .into_iter()
            .filter(|&flag| !self.rules.rules.iter().any(|rule| reads_flag(rule, flag)));
        for flag in unchecked.filter(|_| self.rules.config.mode != EngineMode::Off) {
            self.warnings.push(top.report(format!(
                "no rule refuses a request with {flag} set, so a body that does not parse passes \
                 uninspected; add one like: SecRule {flag} \"!@eq 0\" \
                 \"id:{},phase:2,deny,status:400,log\"",
                if flag == Variable::ReqbodyError { 200_002 } else { 200_003 }
            )));
        }
    }
}

/// Whether the rule tests `flag`, or for `REQBODY_ERROR` its twin.
fn reads_flag(rule: &Rule, flag: Variable) -> bool {
    let conditions = rule.links.iter().filter_map(|link| link.condition.as_ref());
    let mut read = conditions.flat_map(|c| &c.targets).map(|target| target.selection.variable);
    let twin = if flag == Variable::ReqbodyError { Variable::ReqbodyProcessorError } else { flag };
    !rule.removed && read.any(|variable| variable == flag || variable == twin)
}
