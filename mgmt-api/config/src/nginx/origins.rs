//! The way from a site to its origins.

use super::Server;
use super::text::{Text, quote};
use crate::{Backend, Balancing, Invalid};

/// nginx's modules for the two protocols that origins speak. Their directives are alike.
const MODULES: [&str; 2] = ["proxy", "grpc"];

impl Server<'_> {
    /// gRPC's connections speak HTTP/2, so they need a pool of their own.
    pub(super) fn write_upstreams(&self, out: &mut Text) {
        for module in MODULES {
            let name = format!("{}_{module}", self.id);
            out.block(format_args!("upstream {name}"), |out| self.write_upstream(&name, out));
        }
    }

    fn write_upstream(&self, name: &str, out: &mut Text) {
        let site = self.site;
        match site.balancing {
            Balancing::RoundRobin => {}
            Balancing::LeastConnections => {
                // Without shared memory, each worker would count only its own requests.
                out.put(format_args!("zone {name} {}k", 128 + 8 * site.origins.len()));
                out.put("least_conn");
            }
            Balancing::ClientHash => out.put("hash $remote_addr consistent"),
        }
        // To give up on the only origin would make a short fault a long one.
        let failures = if self.can_fail_over() { "3 fail_timeout=5s" } else { "0" };
        for Backend { url, weight, backup } in &site.origins {
            let (address, backup) = (url.authority(), if *backup { " backup" } else { "" });
            out.put(format_args!("server {address} weight={weight} max_fails={failures}{backup}"));
        }
        if site.keep_alive > 0 {
            out.put(format_args!("keepalive {}", site.keep_alive));
            out.put("keepalive_requests 100000");
            // Common servers drop an idle connection after 5 s.
            out.put("keepalive_timeout 4s");
        }
    }

    fn can_fail_over(&self) -> bool {
        self.site.origins.len() > 1
    }

    /// How a server connects, and the `headers` that it sets.
    pub(super) fn write_forwarding(
        &self,
        headers: &[(&str, String)],
        out: &mut Text,
    ) -> Result<(), Invalid> {
        let first = &self.site.origins[0].url;
        for module in MODULES {
            for (name, value) in headers {
                out.put(format_args!("{module}_set_header {name} {value}"));
            }
            if self.can_fail_over() {
                out.put(format_args!("{module}_connect_timeout 5s"));
            }
            if first.is_tls() {
                let name = self.site.origin_tls.name.as_deref().unwrap_or(first.host());
                out.put(format_args!("{module}_ssl_name {name}"));
            }
            if let Some(file) = &self.authorities {
                out.put(format_args!("{module}_ssl_trusted_certificate {}", quote("", file)?));
            }
        }
        out.put("proxy_set_header Upgrade $origin_upgrade");
        out.put("proxy_set_header Connection $origin_connection");
        out.put("grpc_set_header TE trailers");
        Ok(())
    }
}
