//! Renders a configuration as `nginx.conf`.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;

use weir_loader::Source;

use crate::{Config, Exchange, Invalid, Machine, Origin, Site};

/// The most connections of one worker. Each costs it about 500 bytes, used or not.
const MAX_CONNECTIONS: u64 = 16384;

pub fn render(
    config: &Config,
    machine: &Machine,
    policies: &BTreeMap<String, Source>,
) -> Result<String, Invalid> {
    let spool = |name| quote("", &machine.spool_dir.join(name));
    let sites = config.sites.iter().enumerate().map(|(index, (name, site))| {
        render_site(&format!("site{index}"), name, site, &policies[&site.policy], machine)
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
    policy: &Source,
    machine: &Machine,
) -> Result<String, Invalid> {
    let dual_stack = matches!(site.listeners[0].address, SocketAddr::V6(address) if address.ip().is_unspecified());
    Ok(format!(
        include_str!("templates/site.conf"),
        id = id,
        listen = site.listeners[0].address,
        listen_options = if dual_stack { " ipv6only=off" } else { "" },
        origin = site.origins[0].url.authority(),
        secure = if site.origins[0].url.is_tls() { "s" } else { "" },
        rules = quote("", &policy.file)?,
        parameters = rule_parameters(name, policy, machine)?.join("\n            "),
        proxy_tls = render_tls("proxy", &site.origins[0].url, machine)?,
        grpc_tls = render_tls("grpc", &site.origins[0].url, machine)?,
    ))
}

fn rule_parameters(site: &str, policy: &Source, machine: &Machine) -> Result<Vec<String>, Invalid> {
    let mut words = vec![
        format!("engine={}", policy.kind),
        format!("blocking={}", policy.options.blocking),
        format!("pruning={}", policy.options.pruning),
        quote("cache=", &machine.cache_dir)?,
        quote("state=", &machine.state_dir)?,
    ];
    for (prefix, values) in [
        ("without=", &policy.options.stack.without),
        ("static_path=", &policy.options.stack.static_paths),
    ] {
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
    let text = path
        .to_str()
        .ok_or_else(|| Invalid::new(path.display().to_string(), "the path is not UTF-8"))?;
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
