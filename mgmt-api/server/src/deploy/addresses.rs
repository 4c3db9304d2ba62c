//! Whether the addresses in a configuration can be used on this machine.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};

use weir_config::{Config, Invalid};

/// nginx would find the same faults, but late, and without naming the field. `served` is what it
/// runs now, whose ports it has already.
pub fn check_addresses(config: &Config, served: &Config) -> Result<(), Invalid> {
    let (own, held) = (listeners(config), listeners(served));
    let mut found = BTreeSet::new();
    for (name, site) in &config.sites {
        for (index, address) in site.listeners.iter().map(|it| it.address).enumerate() {
            let is_ours = || held.iter().any(|it| it.port() == address.port());
            match TcpListener::bind(address) {
                Err(error) if !(error.kind() == ErrorKind::AddrInUse && is_ours()) => {
                    let field = format!("sites.{name}.listeners[{index}].address");
                    return Err(Invalid::new(
                        field,
                        format!("cannot listen on {address}: {error}"),
                    ));
                }
                _ => {}
            }
        }
        for (index, url) in site.origins.iter().map(|it| &it.url).enumerate() {
            if !found.insert(url.authority()) {
                continue;
            }
            let invalid =
                |problem| Invalid::new(format!("sites.{name}.origins[{index}].url"), problem);
            let mut addresses = (url.authority().to_socket_addrs()).map_err(|error| {
                invalid(format!("cannot find the upstream {}: {error}", url.host()))
            })?;
            if addresses.any(|origin| own.iter().any(|&listener| reaches(origin, listener))) {
                return Err(invalid(format!("the upstream {url} is Weir's own address")));
            }
        }
    }
    Ok(())
}

fn listeners(config: &Config) -> BTreeSet<SocketAddr> {
    config.sites.values().flat_map(|site| &site.listeners).map(|it| it.address).collect()
}

fn reaches(origin: SocketAddr, listener: SocketAddr) -> bool {
    origin == listener
        || origin.port() == listener.port()
            && origin.ip().is_loopback()
            && listener.ip().is_unspecified()
}
