//! A site's `server` blocks.

use std::collections::{BTreeMap, BTreeSet};

use super::listeners::Listeners;
use super::text::{Text, quote, quote_constant};
use super::{Inspection, Server};
use crate::{Exchange, Invalid, Listener, Machine};

impl Server<'_> {
    pub(super) fn write(
        &self,
        all: &Listeners,
        machine: &Machine,
        out: &mut Text,
    ) -> Result<(), Invalid> {
        out.heading(format_args!("The site {}", self.name));
        self.write_upstreams(out);
        self.write_variables(out);

        // To nginx these two are settings of a server, so listeners that differ need one each.
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for listener in &self.site.listeners {
            kinds.entry((listener.proxy_protocol, listener.http2)).or_default().push(listener);
        }
        kinds.values().try_for_each(|listeners| {
            out.block("server", |out| {
                all.write(listeners, self.site.hosts.is_empty(), out);
                self.write_server(listeners[0], machine, out)
            })
        })
    }

    fn write_variables(&self, out: &mut Text) {
        let Self { id, site, .. } = self;
        if site.hosts.is_empty() {
            // An HTTP/1.0 client may send no Host, and the origin is owed one.
            out.block(format_args!("map $origin_host ${id}_host"), |out| {
                out.put(format_args!("\"\" {}", site.origins[0].url.authority()));
                out.put("default $origin_host");
            });
        }
        if !site.trusted_proxies.is_empty() {
            out.block(format_args!("geo $realip_remote_addr ${id}_peer"), |out| {
                self.trusted_proxies().for_each(|it| out.put(format_args!("{it} trusted")));
            });
            let head = format!("map ${id}_peer:$http_x_forwarded_proto ${id}_scheme");
            out.block(head, |out| {
                out.put("trusted:http http");
                out.put("trusted:https https");
                out.put("default $scheme");
            });
        }
    }

    fn trusted_proxies(&self) -> impl Iterator<Item = ipnet::IpNet> {
        self.site.trusted_proxies.iter().map(|it| it.0.trunc()).collect::<BTreeSet<_>>().into_iter()
    }

    /// All but the ports of a server whose listeners are of the same kind as `kind`.
    fn write_server(
        &self,
        kind: &Listener,
        machine: &Machine,
        out: &mut Text,
    ) -> Result<(), Invalid> {
        let Self { id, site, .. } = self;
        site.hosts.iter().for_each(|host| out.put(format_args!("server_name {host}")));
        if let Some(file) = &self.key_pair {
            let file = quote_constant(file)?;
            out.put(format_args!("ssl_certificate {file}"));
            out.put(format_args!("ssl_certificate_key {file}"));
        }

        let has_proxies = !site.trusted_proxies.is_empty();
        self.trusted_proxies().for_each(|it| out.put(format_args!("set_real_ip_from {it}")));
        // A proxy that speaks the PROXY protocol passes the client's headers on unread.
        let mut scheme = "$scheme".to_owned();
        if kind.proxy_protocol {
            out.put("real_ip_header proxy_protocol");
        } else if has_proxies {
            out.put("real_ip_header X-Forwarded-For");
            out.put("real_ip_recursive on");
            scheme = format!("${id}_scheme");
        }

        out.put(format_args!("weir_rules {}", self.rule_parameters(machine)?.join(" ")));
        out.put("weir_grpc @grpc");

        let host = format!("${}_host", if site.hosts.is_empty() { id } else { "origin" });
        let client = if has_proxies { "$remote_addr" } else { "$proxy_add_x_forwarded_for" };
        let headers = [
            ("Host", host),
            ("X-Forwarded-For", client.to_owned()),
            ("X-Forwarded-Proto", scheme.clone()),
        ];
        self.write_forwarding(&headers, out)?;
        self.write_locations(&scheme, machine, out)
    }

    fn rule_parameters(&self, machine: &Machine) -> Result<Vec<String>, Invalid> {
        let reporting = [
            quote("site=", self.name)?,
            quote("reports=", &machine.reports)?,
            quote("bans=", &machine.bans)?,
        ];
        let Some(Inspection { source, plan }) = &self.inspection else {
            return Ok(["off".to_owned()].into_iter().chain(reporting).collect());
        };
        let mut words = vec![
            quote("", &source.file)?,
            format!("engine={}", source.kind),
            format!("blocking={}", source.options.blocking),
            format!("pruning={}", source.options.pruning),
            quote("cache=", &machine.cache_dir)?,
            quote("state=", &machine.state_dir)?,
            quote("plan=", plan)?,
        ];
        let stack = &source.options.stack;
        words.extend(stack.without.iter().map(|tag| format!("without={tag}")));
        words.extend(stack.static_paths.iter().map(|path| format!("static_path={path}")));
        words.extend(reporting);
        if let Some(Exchange { rings, snapshots }) = &machine.exchange {
            words.extend([quote("rings=", rings)?, quote("snapshots=", snapshots)?]);
        }
        Ok(words)
    }

    /// `scheme` is the variable with the one that the client used.
    fn write_locations(
        &self,
        scheme: &str,
        machine: &Machine,
        out: &mut Text,
    ) -> Result<(), Invalid> {
        let Self { id, site, .. } = self;
        let redirect = |out: &mut Text| {
            let target = site.listeners.iter().find(|it| it.tls && site.redirect_to_tls);
            let Some(port) = target.map(|it| it.address.port()) else { return };
            let port = if port == 443 { String::new() } else { format!(":{port}") };
            out.block(format_args!("if ({scheme} = http)"), |out| {
                out.put(format_args!("return 308 https://$host{port}$request_uri"));
            });
        };
        let secure = if site.origins[0].url.is_tls() { "s" } else { "" };
        out.block("location /", |out| {
            redirect(out);
            out.put(format_args!("proxy_pass http{secure}://{id}_proxy"));
        });
        out.block("location @grpc", |out| {
            redirect(out);
            out.put(format_args!("grpc_pass grpc{secure}://{id}_grpc"));
            out.put("client_body_timeout 1h");
        });
        if site.acme {
            let answers = quote_constant(&machine.challenge_dir.join(""))?;
            out.block("location /.well-known/acme-challenge/", |out| {
                out.put(format_args!("alias {answers}"));
                out.put("log_not_found off");
            });
        }
        Ok(())
    }
}
