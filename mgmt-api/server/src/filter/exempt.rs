//! The addresses that Weir itself depends on, which are neither banned nor filtered.

use std::collections::BTreeSet;
use std::fs;
use std::net::IpAddr;

use weir_config::Config;
use weir_filter::{Range, Ranges};

use super::names::Names;

const RESOLVERS: [&str; 2] = ["/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"];

/// Sets of addresses, each with what it is in words that follow "it is".
pub type Groups = Vec<(String, Ranges)>;

/// Each `HOST:PORT` that [`peers`] needs the addresses of.
pub fn authorities(config: &Config) -> BTreeSet<String> {
    let origins = config.sites.values().flat_map(|site| &site.origins).map(|it| it.url.authority());
    origins.chain(config.events.syslog.iter().map(|it| it.address.clone())).collect()
}

pub fn peers(config: &Config, names: &Names) -> Groups {
    let look_up =
        |authority: &str| names.get(authority).into_iter().flatten().copied().map(Range::from);
    let mut groups = Groups::new();
    for (name, site) in &config.sites {
        let proxies = site.trusted_proxies.iter().map(|it| it.0.into());
        groups.push((format!("a trusted proxy of the site {name}"), proxies.collect()));
        let origins = site.origins.iter().flat_map(|it| look_up(&it.url.authority()));
        groups.push((format!("an origin of the site {name}"), origins.collect()));
    }
    let collectors = config.events.syslog.iter().flat_map(|it| look_up(&it.address));
    groups.push(("a syslog collector".to_owned(), collectors.collect()));
    let files = RESOLVERS.into_iter().flat_map(fs::read_to_string);
    groups.push((
        "a name server of this machine".to_owned(),
        files.flat_map(|it| name_servers(&it)).collect(),
    ));
    groups
}

fn name_servers(file: &str) -> Vec<Range> {
    let values =
        file.lines().filter_map(|line| line.strip_prefix("nameserver")?.split_whitespace().next());
    values.filter_map(|it| it.split('%').next()?.parse::<IpAddr>().ok()).map(Range::from).collect()
}
