//! Keeps a configuration that comes through the API from the machine's files and programs.

use std::path::Path;

use weir_config::{Config, Invalid};
use weir_loader::EngineKind;
use weir_rule_sets::{Reader, confine};

/// A `rule_file` that `in_force` has was chosen on the machine, and so may be named again.
pub fn check(config: &Config, in_force: &Config) -> Result<(), Invalid> {
    for (name, policy) in &config.policies {
        let field = |key| format!("policies.{name}.{key}");
        let is_known =
            |file| in_force.policies.values().any(|it| it.rule_file.as_ref() == Some(file));
        if policy.rule_file.as_ref().is_some_and(|file| !is_known(file)) {
            let problem =
                "the API may name a file on the machine only if Weir runs with --trust-rules";
            return Err(Invalid::new(field("rule_file"), problem));
        }
        let reader =
            if policy.engine == EngineKind::Modsecurity { Reader::Library } else { Reader::Weir };
        for (key, text) in
            [("rules_before", &policy.rules_before), ("rules_after", &policy.rules_after)]
        {
            confine(text.as_bytes(), Path::new(key), reader).map_err(|fault| {
                Invalid::new(field(key), &fault.message).at((fault.at.line, fault.at.column))
            })?;
        }
    }
    Ok(())
}
