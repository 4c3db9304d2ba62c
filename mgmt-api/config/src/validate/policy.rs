//! Checks a policy.

use weir_engine::ExclusionMember;
use weir_engine::scoring::ScoreMode;
use weir_loader::{EngineKind, Pruning};

use super::{Field, forms};
use crate::{AttackScore, Invalid, Limits, Mode, Policy, RateLimit};

/// libmodsecurity keeps scores and reads sizes as 32-bit numbers with a sign.
const MAX_NUMBER: u32 = i32::MAX as u32;

impl Policy {
    pub(super) fn validate(&self, at: &Field) -> Result<(), Invalid> {
        self.validate_rule_file(at)?;
        self.validate_rule_settings(at)?;
        self.validate_pruning(at)?;
        self.validate_guards(at)?;
        self.validate_attack_score(&at.key("attack_score"))?;
        at.key("exclusions").items(&self.exclusions).try_for_each(|(at, exclusion)| {
            weir_engine::Exclusion::from(exclusion).check().map_err(|fault| match fault.member {
                ExclusionMember::Ids => at.key("rules").invalid(fault),
                member => at.key(&member.to_string()).invalid(fault),
            })
        })
    }

    fn validate_rule_file(&self, at: &Field) -> Result<(), Invalid> {
        let Some(file) = &self.rule_file else { return Ok(()) };
        let field = at.key("rule_file");
        let text = file.to_str().ok_or_else(|| field.invalid("the path is not UTF-8"))?;
        field.require(file.is_absolute(), "the path must be absolute")?;
        field.require(text.len() < 2048 && !text.contains('\0'), "no file can have that path")?;

        let usual = Self::default();
        let changes = [
            ("preset", self.preset != usual.preset),
            ("rule_set", self.rule_set != usual.rule_set),
            ("plugins", self.plugins != usual.plugins),
            ("blocking_paranoia", self.blocking_paranoia != usual.blocking_paranoia),
            ("detection_paranoia", self.detection_paranoia.is_some()),
            ("inbound_threshold", self.inbound_threshold != usual.inbound_threshold),
            ("outbound_threshold", self.outbound_threshold != usual.outbound_threshold),
            ("inspect_responses", self.inspect_responses),
            ("allowed_methods", self.allowed_methods.is_some()),
            ("allowed_content_types", self.allowed_content_types.is_some()),
            ("rules_before", !self.rules_before.trim().is_empty()),
            ("rules_after", !self.rules_after.trim().is_empty()),
            ("limits", self.limits != usual.limits),
        ];
        refuse_any(at, &changes, "it would have no effect: `rule_file` holds all the SecLang")
    }

    fn validate_rule_settings(&self, at: &Field) -> Result<(), Invalid> {
        at.key("rule_set").text(Some(&self.rule_set), forms::reference)?;
        at.key("plugins").texts(&self.plugins, forms::reference)?;
        at.key("blocking_paranoia").within(self.blocking_paranoia, 1..=4)?;
        if let Some(level) = self.detection_paranoia {
            let at = at.key("detection_paranoia");
            at.within(level, 1..=4)?;
            at.require(level >= self.blocking_paranoia, "it cannot be below `blocking_paranoia`")?;
        }
        at.key("inbound_threshold").within(self.inbound_threshold, 1..=MAX_NUMBER)?;
        at.key("outbound_threshold").within(self.outbound_threshold, 1..=MAX_NUMBER)?;
        if let Some(methods) = &self.allowed_methods {
            let at = at.key("allowed_methods");
            at.require(!methods.is_empty(), "with none, every request would be blocked")?;
            at.texts(methods, forms::method)?;
        }
        if let Some(types) = &self.allowed_content_types {
            at.key("allowed_content_types").texts(types, forms::content_type)?;
        }
        self.limits.validate(&at.key("limits"))
    }

    fn validate_pruning(&self, at: &Field) -> Result<(), Invalid> {
        let (pruning, is_stack) = (at.key("pruning"), self.pruning == Pruning::Stack);
        pruning.require(
            !(is_stack && self.engine == EngineKind::Modsecurity),
            "the modsecurity engine takes the rules as they are, so it cannot be `stack`",
        )?;
        pruning.require(
            is_stack || self.without.is_empty() && self.static_paths.is_empty(),
            "leaving out tags or static paths changes verdicts, so it must be `stack`",
        )?;
        at.key("without").texts(&self.without, forms::stack_tag)?;
        at.key("static_paths")
            .items(&self.static_paths)
            .try_for_each(|(at, path)| at.text(Some(path), forms::static_path))
    }

    fn validate_attack_score(&self, at: &Field) -> Result<(), Invalid> {
        let AttackScore { mode, threshold, lift, lift_threshold, model, shadow_model } =
            &self.attack_score;
        at.key("threshold").within(*threshold, 1..=98)?;
        at.key("lift_threshold").within(*lift_threshold, 2..=99)?;
        at.key("model").text(Some(model), forms::reference)?;
        at.key("shadow_model").text(shadow_model.as_deref(), forms::reference)?;
        if self.engine != EngineKind::Core {
            let keys = [("mode", *mode == ScoreMode::Block), ("lift", *lift)];
            refuse_any(at, &keys, "only the engine `core` has the attack score")?;
        }
        at.key("lift")
            .require(!lift || *mode != ScoreMode::Off, "the mode `off` scores nothing")?;
        at.key("lift_threshold")
            .require(!lift || lift_threshold > threshold, "it must be above `threshold`")
    }

    fn validate_guards(&self, at: &Field) -> Result<(), Invalid> {
        at.allowed_and_denied(
            "countries",
            &self.allow_countries,
            &self.deny_countries,
            forms::country,
        )?;
        self.ban.validate(&at.key("ban"))?;
        for (index, (at, limit)) in at.key("rate_limits").items(&self.rate_limits).enumerate() {
            limit.validate(&at)?;
            at.require(!self.rate_limits[..index].contains(limit), "the limit is there twice")?;
        }
        if self.mode != Mode::Off {
            return Ok(());
        }
        // The tuning of the rules may wait for their return. A client that is meant to be kept out
        // must not get in unnoticed.
        let guards = [
            ("deny_addresses", !self.deny_addresses.is_empty()),
            ("allow_countries", !self.allow_countries.is_empty()),
            ("deny_countries", !self.deny_countries.is_empty()),
            ("rate_limits", !self.rate_limits.is_empty()),
        ];
        let problem = "the mode `off` would ignore it: remove it, or use `detect` to block nothing";
        refuse_any(at, &guards, problem)
    }
}

/// Blames the first of the keys that is set.
fn refuse_any(at: &Field, keys: &[(&str, bool)], problem: &str) -> Result<(), Invalid> {
    keys.iter().try_for_each(|(key, is_set)| at.key(key).require(!is_set, problem))
}

impl Limits {
    fn validate(&self, at: &Field) -> Result<(), Invalid> {
        let sizes = || 1..=MAX_NUMBER.into();
        at.key("request_body_bytes").within(self.request_body_bytes, sizes())?;
        at.key("request_fields_bytes").within(self.request_fields_bytes, sizes())?;
        at.key("arguments").within(self.arguments, 1..=1_000_000)?;
        at.key("json_depth").within(self.json_depth, 1..=10_000)?;
        at.key("response_body_bytes").within(self.response_body_bytes, sizes())
    }
}

impl RateLimit {
    fn validate(&self, at: &Field) -> Result<(), Invalid> {
        at.key("requests").within(self.requests, 1..=u32::MAX)?;
        at.key("seconds").within(self.seconds, 1..=u32::MAX)?;
        at.key("path").text(self.path.as_deref(), forms::path_pattern)?;
        at.key("methods").texts(&self.methods, forms::method)
    }
}
