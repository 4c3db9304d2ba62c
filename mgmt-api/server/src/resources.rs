//! The stored things that a configuration names.

use std::fs;
use std::path::Path;

use weir_config::{BUILT_IN_RULE_SET, Config, Resources, RuleFiles};
use weir_store::Store;

use crate::Problem;

pub fn gather(_store: &Store, _state: &Path, _config: &Config) -> Result<Resources, Problem> {
    let files = fs::read_dir("/usr/share/modsecurity-crs/rules")?.flatten().map(|it| it.path());
    let mut rules: Vec<_> = files.filter(|it| it.extension() == Some("conf".as_ref())).collect();
    rules.sort();
    let release =
        RuleFiles::Release { major: 3, setup: "/etc/modsecurity/crs/crs-setup.conf".into(), rules };
    Ok(Resources {
        rule_sets: [(BUILT_IN_RULE_SET.to_owned(), release)].into(),
        ..Resources::default()
    })
}
