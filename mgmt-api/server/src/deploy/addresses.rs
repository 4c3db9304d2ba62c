//! Whether the addresses in a configuration can be used on this machine.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};

use weir_config::{Config, Invalid};

pub type Addresses = BTreeSet<SocketAddr>;

/// nginx would find the same faults, but late, and without naming the field. `held` are the
/// listeners that it has already.
pub fn check_addresses(config: &Config, held: &Addresses) -> Result<(), Invalid> {
    let own = listeners(config);
    let mut found = BTreeSet::new();
    for (name, site) in &config.sites {
        for (index, address) in site.listeners.iter().map(|it| it.address).enumerate() {
            if let Some(problem) = obstacle(address, &own, held) {
                let field = format!("sites.{name}.listeners[{index}].address");
                return Err(Invalid::new(field, format!("cannot listen on {address}: {problem}")));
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

/// Why nginx could not take `address`, one of `own`, while it has `held`.
fn obstacle(address: SocketAddr, own: &Addresses, held: &Addresses) -> Option<String> {
    let socket = socket_for(address, own);
    if held.iter().any(|&it| socket_for(it, held) == socket) {
        return None;
    }
    let error = TcpListener::bind(socket).err()?;
    let is_ours = |it: &&SocketAddr| {
        it.port() == socket.port() && (it.ip().is_unspecified() || socket.ip().is_unspecified())
    };
    Some(match held.iter().find(is_ours).filter(|_| error.kind() == ErrorKind::AddrInUse) {
        Some(old) => {
            format!("it overlaps {old}, which is served now; remove that in a change of its own")
        }
        None => error.to_string(),
    })
}

/// Where a port has a listener for all addresses, nginx opens only that one.
fn socket_for(address: SocketAddr, all: &Addresses) -> SocketAddr {
    let covers = |it: &SocketAddr| {
        it.ip().is_unspecified() && (it.port(), it.is_ipv4()) == (address.port(), address.is_ipv4())
    };
    all.iter().copied().find(covers).unwrap_or(address)
}

pub fn listeners(config: &Config) -> Addresses {
    config.sites.values().flat_map(|site| &site.listeners).map(|it| it.address).collect()
}

fn reaches(origin: SocketAddr, listener: SocketAddr) -> bool {
    origin == listener
        || origin.port() == listener.port()
            && origin.ip().is_loopback()
            && listener.ip().is_unspecified()
}
