//! The files that serve a configuration.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use weir_engine::scoring::Scoring;
use weir_guard::Plan;
use weir_loader::{Options, Source, Stack};

use crate::folder::Folder;
use crate::nginx::{self, Inspection, Server};
use crate::scoring::ModelWriter;
use crate::seclang::RuleWriter;
use crate::validate::Field;
use crate::{Config, Invalid, Machine, Mode, Policy, Resources, Site, plan};

/// The name of the file that nginx starts from.
pub const NGINX_CONF: &str = "nginx.conf";

/// What [`render`] makes.
pub struct Rendered {
    /// The content of each file, by its name in the folder. Some hold private keys.
    pub files: BTreeMap<String, String>,
    /// The same for the models, which are no text.
    pub models: BTreeMap<String, Vec<u8>>,
    /// For each policy that is not off, what loads its rules just as nginx will.
    pub policies: BTreeMap<String, Source>,
    /// Each file that holds a field's SecLang, line for line, and the path of that field. Of
    /// several fields with the same text, it is the first.
    pub fields: BTreeMap<PathBuf, String>,
}

/// Validates `config`, and returns the files that serve it from `folder`.
pub fn render(
    config: &Config,
    machine: &Machine,
    resources: &Resources,
    folder: &Path,
) -> Result<Rendered, Invalid> {
    config.validate()?;
    let mut models = ModelWriter { folder, resources, files: BTreeMap::new() };
    let mut folder = Folder::new(folder);
    let (mut policies, mut plans, mut fields) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for (name, policy) in config.policies.iter().filter(|(_, it)| it.mode != Mode::Off) {
        let file = match &policy.rule_file {
            Some(file) => file.clone(),
            None => RuleWriter { folder: &mut folder, fields: &mut fields, resources }
                .write(&Field::policy(name), policy)?,
        };
        let attack_score =
            models.write(&Field::policy(name).key("attack_score"), &policy.attack_score)?;
        policies.insert(name.clone(), source(policy, file, attack_score.clone(), machine));
        plans.insert(name, Plan { attack_score, ..plan::of_policy(name, policy, resources)? });
    }

    let mut servers = Vec::new();
    for (index, (name, site)) in config.sites.iter().enumerate() {
        let plan = plans.get(&site.policy).map(|plan| plan::write(site, plan)).transpose()?;
        let inspection = policies
            .get(&site.policy)
            .zip(plan)
            .map(|(source, plan)| Inspection { source, plan: folder.add("plan-*.json", plan) });
        let key_pair = key_pair(name, site, resources)?.map(|it| folder.add("key-pair-*.pem", it));
        let authorities = site.origin_tls.trusted_certificates.clone();
        let authorities = authorities.map(|it| folder.add("authorities-*.pem", it + "\n"));
        let id = format!("site{index}");
        servers.push(Server { id, name, site, inspection, key_pair, authorities });
    }
    folder.files.insert(NGINX_CONF.to_owned(), nginx::render(config, &servers, machine)?);
    Ok(Rendered { files: folder.files, models: models.files, policies, fields })
}

fn source(policy: &Policy, file: PathBuf, scoring: Scoring, machine: &Machine) -> Source {
    let options = Options {
        cache_dir: Some(machine.cache_dir.clone()),
        state_dir: Some(machine.state_dir.clone()),
        blocking: policy.blocking,
        pruning: policy.pruning,
        stack: Stack { without: policy.without.clone(), static_paths: policy.static_paths.clone() },
        exclusions: policy.exclusions.iter().map(Into::into).collect(),
        scoring,
        ..Options::default()
    };
    Source { kind: policy.engine, file, options }
}

/// The site's certificates and their key, in one PEM text.
fn key_pair(name: &str, site: &Site, resources: &Resources) -> Result<Option<String>, Invalid> {
    let Some(wanted) = site.certificate_name(name) else { return Ok(None) };
    let pair = resources.certificates.get(&wanted).ok_or_else(|| {
        let field = Field::site(name).key(if site.acme { "acme" } else { "certificate" });
        field.invalid(format!("no certificate is named `{wanted}`"))
    })?;
    Ok(Some(format!("{}\n{}\n", pair.chain.trim(), pair.key.trim())))
}
