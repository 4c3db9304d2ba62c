//! Checks that each connection and each host name leads to one site.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use super::Field;
use crate::{Config, Invalid, Listener};

pub fn validate_sharing(config: &Config) -> Result<(), Invalid> {
    // With the last site that has named each.
    let mut ports = BTreeMap::<u16, BTreeMap<SocketAddr, (&Listener, &str)>>::new();
    // By listener and host name. The default site has no name.
    let mut takers = BTreeMap::<(SocketAddr, Option<String>), &str>::new();

    for (name, site) in &config.sites {
        let (at, hosts) = (Field::site(name), Field::site(name).key("hosts"));
        for (at, listener) in at.key("listeners").items(&site.listeners) {
            let (address, port) = (listener.address, ports.entry(listener.address.port()));
            let port = port.or_default();
            for (other, owner) in port.values() {
                listener.validate_beside(other, owner == name, owner, &at)?;
            }
            port.insert(address, (listener, name));

            let mut take = |host: Option<&String>| {
                takers.insert((address, host.map(|it| it.to_ascii_lowercase())), name)
            };
            if site.hosts.is_empty()
                && let Some(other) = take(None)
            {
                let problem = format!("the site `{other}` takes every name on {address} already");
                return Err(hosts.invalid(problem));
            }
            for (at, host) in hosts.clone().items(&site.hosts) {
                if let Some(other) = take(Some(host)) {
                    return Err(at.invalid(format!("the site `{other}` has {host} on {address}")));
                }
            }
        }
    }
    Ok(())
}

impl Listener {
    /// `other` has the same port, and belongs to the site `owner`.
    fn validate_beside(
        &self,
        other: &Self,
        is_same_site: bool,
        owner: &str,
        at: &Field,
    ) -> Result<(), Invalid> {
        let (address, theirs) = (self.address, other.address);
        if address != theirs {
            let (wide, narrow) =
                if covers(address, theirs) { (address, theirs) } else { (theirs, address) };
            return at.key("address").require(
                !covers(wide, narrow),
                format_args!(
                    "{wide} takes the connections to {narrow} too, \
                     and the site `{owner}` listens on {theirs}: use one of the two throughout"
                ),
            );
        }
        at.key("address").require(!is_same_site, format_args!("{address} is there twice"))?;
        [
            ("tls", self.tls, other.tls),
            ("http2", self.http2, other.http2),
            ("proxy_protocol", self.proxy_protocol, other.proxy_protocol),
        ]
        .into_iter()
        .try_for_each(|(key, ours, theirs)| {
            at.key(key).require(
                ours == theirs,
                format_args!("the site `{owner}` shares {address}, and has `{key} = {theirs}`"),
            )
        })
    }
}

fn covers(wide: SocketAddr, narrow: SocketAddr) -> bool {
    wide.ip().is_unspecified() && (wide.is_ipv6() || narrow.is_ipv4())
}
