//! Renders a configuration as `nginx.conf`.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use weir_loader::{Options, Stack};

use crate::{Config, Invalid, Origin, Policy, Rules, Site};

/// The most connections of one worker. Each costs it about 500 bytes, used or not.
const MAX_CONNECTIONS: u64 = 16384;

/// What the machine adds to a [`Config`]. Paths are absolute.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Machine {
    /// The dynamic module.
    pub module: PathBuf,
    /// Where nginx's master writes its process id.
    pub pid_file: PathBuf,
    /// Where nginx makes its folders for large bodies. Workers must be able to reach it.
    pub spool_dir: PathBuf,
    /// A file that holds [`DEFAULT_RULES`](crate::DEFAULT_RULES).
    pub default_rules: PathBuf,
    /// For compiled matchers.
    pub cache_dir: PathBuf,
    /// For what the workers share.
    pub state_dir: PathBuf,
    /// The certificates that an `https` origin is verified against.
    pub trusted_certificates: PathBuf,
    /// How many files a worker may have open.
    pub open_files: u64,
    /// Without it, nothing is learned.
    pub exchange: Option<Exchange>,
}

/// Where the workers find what they share with the learner.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Exchange {
    /// The file of the rings.
    pub rings: PathBuf,
    /// The folder of the snapshots.
    pub snapshots: PathBuf,
}

impl Machine {
    /// The file that holds a policy's SecLang.
    pub fn rule_file<'a>(&'a self, policy: &'a Policy) -> &'a Path {
        match &policy.rules {
            Rules::Default => &self.default_rules,
            Rules::File(path) => path,
        }
    }

    /// What loads a policy's rules just as the rendered configuration does.
    pub fn options(&self, policy: &Policy) -> Options {
        Options {
            cache_dir: Some(self.cache_dir.clone()),
            state_dir: Some(self.state_dir.clone()),
            blocking: policy.blocking,
            pruning: policy.pruning,
            stack: Stack {
                without: policy.without.clone(),
                static_paths: policy.static_paths.clone(),
            },
            ..Options::default()
        }
    }
}

/// Validates `config`, and returns the `nginx.conf` that serves it.
pub fn render(config: &Config, machine: &Machine) -> Result<String, Invalid> {
    config.validate()?;
    let spool = |name| quote("", &machine.spool_dir.join(name));
    let sites = config.sites.iter().enumerate().map(|(index, (name, site))| {
        render_site(&format!("site{index}"), name, site, &config.policies[&site.policy], machine)
    });
    Ok(format!(
        include_str!("templates/main.conf"),
        module = quote("", &machine.module)?,
        pid_file = quote("", &machine.pid_file)?,
        workers = config.workers.map_or("auto".to_owned(), |workers| workers.to_string()),
        open_files = machine.open_files.min(2 * MAX_CONNECTIONS),
        connections = machine.open_files.min(MAX_CONNECTIONS),
        request_spool = spool("requests")?,
        response_spool = spool("responses")?,
        sites = sites.collect::<Result<String, _>>()?,
    ))
}

fn render_site(
    id: &str,
    name: &str,
    site: &Site,
    policy: &Policy,
    machine: &Machine,
) -> Result<String, Invalid> {
    let dual_stack =
        matches!(site.listen, SocketAddr::V6(address) if address.ip().is_unspecified());
    Ok(format!(
        include_str!("templates/site.conf"),
        id = id,
        listen = site.listen,
        listen_options = if dual_stack { " ipv6only=off" } else { "" },
        origin = site.origin.authority(),
        secure = if site.origin.is_tls() { "s" } else { "" },
        rules = quote("", machine.rule_file(policy))?,
        parameters = rule_parameters(name, policy, machine)?.join("\n            "),
        proxy_tls = render_tls("proxy", &site.origin, machine)?,
        grpc_tls = render_tls("grpc", &site.origin, machine)?,
    ))
}

fn rule_parameters(site: &str, policy: &Policy, machine: &Machine) -> Result<Vec<String>, Invalid> {
    let mut words = vec![
        format!("engine={}", policy.engine),
        format!("blocking={}", policy.blocking),
        format!("pruning={}", policy.pruning),
        quote("cache=", &machine.cache_dir)?,
        quote("state=", &machine.state_dir)?,
    ];
    for (prefix, values) in [("without=", &policy.without), ("static_path=", &policy.static_paths)]
    {
        for value in values {
            words.push(quote(prefix, value.as_ref())?);
        }
    }
    if let Some(Exchange { rings, snapshots }) = &machine.exchange {
        words.push(quote("site=", site.as_ref())?);
        words.extend([quote("rings=", rings)?, quote("snapshots=", snapshots)?]);
    }
    Ok(words)
}

fn render_tls(module: &str, origin: &Origin, machine: &Machine) -> Result<String, Invalid> {
    if !origin.is_tls() {
        return Ok(String::new());
    }
    Ok(format!(
        include_str!("templates/origin-tls.conf"),
        module = module,
        host = origin.host(),
        certificates = quote("", &machine.trusted_certificates)?,
    ))
}

/// `prefix` and `path` as one word of `nginx.conf`. Inside quotes only the quote and the backslash
/// are special. `$` has no escape, so the word must go to a directive that takes no variables.
fn quote(prefix: &str, path: &Path) -> Result<String, Invalid> {
    let text = path.to_str().ok_or_else(|| Invalid {
        field: path.display().to_string(),
        problem: "the path is not UTF-8".to_owned(),
    })?;
    Ok(format!("\"{prefix}{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_one_word() {
        let word = quote("cache=", Path::new(r#"/a b"; include \"#)).unwrap();
        assert_eq!(word, r#""cache=/a b\"; include \\""#);
    }
}
