//! The files that serve a configuration.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use weir_loader::{Options, Source, Stack};

use crate::{Config, Invalid, Machine, Resources, nginx_conf};

/// The name of the file that nginx starts from.
pub const NGINX_CONF: &str = "nginx.conf";

/// What [`render`] makes.
pub struct Rendered {
    /// The content of each file, by its name in the folder. Some hold private keys.
    pub files: BTreeMap<String, String>,
    /// For each policy that is not off, what loads its rules just as nginx will.
    pub policies: BTreeMap<String, Source>,
    /// Each file that holds a field's SecLang, line for line, and the path of that field.
    pub fields: BTreeMap<PathBuf, String>,
}

/// Validates `config`, and returns the files that serve it from `folder`.
pub fn render(
    config: &Config,
    machine: &Machine,
    _resources: &Resources,
    folder: &Path,
) -> Result<Rendered, Invalid> {
    config.validate()?;
    let mut policies = BTreeMap::new();
    for (name, policy) in &config.policies {
        let options = Options {
            cache_dir: Some(machine.cache_dir.clone()),
            state_dir: Some(machine.state_dir.clone()),
            blocking: policy.blocking,
            pruning: policy.pruning,
            stack: Stack {
                without: policy.without.clone(),
                static_paths: policy.static_paths.clone(),
            },
            ..Options::default()
        };
        let file = policy.rule_file.clone().unwrap_or_else(|| folder.join("rules.conf"));
        policies.insert(name.clone(), Source { kind: policy.engine, file, options });
    }
    let files = BTreeMap::from([
        (NGINX_CONF.to_owned(), nginx_conf::render(config, machine, &policies)?),
        ("rules.conf".to_owned(), include_str!("default-rules.conf").to_owned()),
    ]);
    Ok(Rendered { files, policies, fields: BTreeMap::new() })
}
