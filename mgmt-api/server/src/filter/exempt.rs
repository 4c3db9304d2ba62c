//! The addresses that Weir itself depends on, which are neither banned nor filtered.

use std::collections::BTreeMap;
use std::fs;
use std::net::{IpAddr, ToSocketAddrs};

use weir_config::Config;
use weir_filter::{Range, Ranges};

const RESOLVERS: [&str; 2] = ["/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"];

/// Sets of addresses, each with what it is in words that follow "it is".
pub type Groups = Vec<(String, Ranges)>;

/// The addresses of the names in a configuration, by `HOST:PORT`.
#[derive(Clone, Default)]
pub struct Names {
    found: BTreeMap<String, Vec<IpAddr>>,
    /// Whether any could not be looked up.
    pub has_gaps: bool,
}

impl Names {
    /// A name that cannot be looked up keeps its `earlier` addresses, as it does in nginx.
    fn look_up(&mut self, authority: String, earlier: &Self) -> Vec<Range> {
        let addresses = self.found.entry(authority).or_insert_with_key(|authority| {
            let found = authority.to_socket_addrs().map(|all| all.map(|it| it.ip()).collect());
            self.has_gaps |= found.is_err();
            found.unwrap_or_else(|_| earlier.found.get(authority).cloned().unwrap_or_default())
        });
        addresses.iter().copied().map(Range::from).collect()
    }
}

/// It blocks, for as long as names take.
pub fn peers(config: &Config, earlier: &Names) -> (Groups, Names) {
    let (mut groups, mut names) = (Groups::new(), Names::default());
    for (name, site) in &config.sites {
        let proxies = site.trusted_proxies.iter().map(|it| it.0.into());
        groups.push((format!("a trusted proxy of the site {name}"), proxies.collect()));
        let origins = site.origins.iter().flat_map(|it| names.look_up(it.url.authority(), earlier));
        groups.push((format!("an origin of the site {name}"), origins.collect()));
    }
    let collectors =
        config.events.syslog.iter().flat_map(|it| names.look_up(it.address.clone(), earlier));
    groups.push(("a syslog collector".to_owned(), collectors.collect()));
    let files = RESOLVERS.into_iter().flat_map(fs::read_to_string);
    groups.push((
        "a name server of this machine".to_owned(),
        files.flat_map(|it| name_servers(&it)).collect(),
    ));
    (groups, names)
}

fn name_servers(file: &str) -> Vec<Range> {
    let values =
        file.lines().filter_map(|line| line.strip_prefix("nameserver")?.split_whitespace().next());
    values.filter_map(|it| it.split('%').next()?.parse::<IpAddr>().ok()).map(Range::from).collect()
}
