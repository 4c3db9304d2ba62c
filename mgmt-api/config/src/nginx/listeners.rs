//! The ports, and what becomes of a request for a name that no site has.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use super::text::Text;
use crate::{Config, Listener, Machine};

/// From this version, HTTP/2 is a setting of the server, which `weir_http2` makes.
const HTTP2_BY_SERVER: [u16; 3] = [1, 25, 1];

pub struct Listeners<'a> {
    /// Those on which every site names its hosts.
    without_default: BTreeMap<SocketAddr, &'a Listener>,
    http2_by_port: bool,
}

impl<'a> Listeners<'a> {
    pub fn new(config: &'a Config, machine: &Machine) -> Self {
        let all = config.sites.values().flat_map(|site| &site.listeners);
        let mut without_default: BTreeMap<_, _> = all.map(|it| (it.address, it)).collect();
        let defaults = config.sites.values().filter(|site| site.hosts.is_empty());
        for listener in defaults.flat_map(|site| &site.listeners) {
            without_default.remove(&listener.address);
        }
        Self { without_default, http2_by_port: machine.nginx_version < HTTP2_BY_SERVER }
    }

    /// Has a server listen on `listeners`, which agree about HTTP/2. A socket's options may be
    /// given only once, so they go with its default server.
    pub fn write(&self, listeners: &[&Listener], is_default: bool, out: &mut Text) {
        for &&Listener { address, tls, http2, proxy_protocol } in listeners {
            let is_dual_stack = address.is_ipv6() && address.ip().is_unspecified();
            let options = [
                (tls, " ssl"),
                (tls && http2 && self.http2_by_port, " http2"),
                (proxy_protocol, " proxy_protocol"),
                (is_default, " default_server backlog=4096"),
                (is_default && is_dual_stack, " ipv6only=off"),
            ];
            let options: String = options.iter().filter(|it| it.0).map(|it| it.1).collect();
            out.put(format_args!("listen {address}{options}"));
        }
        if listeners.iter().any(|it| it.http2) {
            out.put("weir_http2 on");
        }
    }

    pub fn write_refusals(&self, out: &mut Text) {
        for (address, listener) in &self.without_default {
            out.heading(format_args!("The names on {address} that no site has"));
            out.block("server", |out| {
                self.write(&[listener], true, out);
                if listener.tls {
                    out.put("ssl_reject_handshake on");
                }
                out.put("return 421");
            });
        }
    }
}
