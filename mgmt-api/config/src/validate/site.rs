//! Checks a site by itself.

use std::net::SocketAddr;

use super::{Field, forms};
use crate::{Balancing, Config, Invalid, Listener, OriginTls, Site};

const MAX_ORIGINS: usize = 256;
/// A consistent hash takes 160 points of memory for each.
const MAX_WEIGHT: u16 = 1000;
/// It is sent whole to each blocked client, also in a flood.
const MAX_BLOCK_PAGE: usize = 256 << 10;

impl Site {
    pub(super) fn validate(&self, at: &Field, config: &Config) -> Result<(), Invalid> {
        at.key("hosts").texts(&self.hosts, forms::host_pattern)?;
        at.key("listeners").require(!self.listeners.is_empty(), "a site needs at least one")?;
        for (at, listener) in at.key("listeners").items(&self.listeners) {
            listener.validate(&at)?;
            at.key("proxy_protocol").require(
                !(listener.proxy_protocol && self.trusted_proxies.is_empty()),
                "no header would be believed: name the proxies in the site's `trusted_proxies`",
            )?;
        }
        self.validate_origins(at)?;
        at.key("policy").require(
            config.policies.contains_key(&self.policy),
            format_args!("no policy is named `{}`", self.policy),
        )?;
        self.validate_tls(at)?;
        if self.acme {
            self.validate_acme(at, config)?;
        }
        at.key("block_page").require(
            self.block_page.as_ref().is_none_or(|page| page.len() <= MAX_BLOCK_PAGE),
            format_args!("it can have at most {MAX_BLOCK_PAGE} bytes"),
        )
    }

    fn validate_origins(&self, at: &Field) -> Result<(), Invalid> {
        let list = at.key("origins");
        list.require(!self.origins.is_empty(), "a site needs at least one")?;
        list.require(self.origins.len() <= MAX_ORIGINS, format_args!("at most {MAX_ORIGINS} fit"))?;
        list.require(self.origins.iter().any(|it| !it.backup), "one must not be a backup")?;
        let is_tls = self.origins[0].url.is_tls();
        for (index, (at, origin)) in list.items(&self.origins).enumerate() {
            let url = at.key("url");
            url.require(origin.url.host().len() <= 254, "the host's name is too long")?;
            url.require(origin.url.is_tls() == is_tls, "all origins must have the same scheme")?;
            let is_new = self.origins[..index].iter().all(|it| it.url != origin.url);
            url.require(is_new, format_args!("{} is there twice: use `weight`", origin.url))?;
            at.key("weight").within(origin.weight, 1..=MAX_WEIGHT)?;
            at.key("backup").require(
                !(origin.backup && self.balancing == Balancing::ClientHash),
                "the balancing `client_hash` can have no backup",
            )?;
        }
        let (at, tls) = (at.key("origin_tls"), &self.origin_tls);
        at.require(is_tls || *tls == OriginTls::default(), "it is only for https origins")?;
        at.key("name").text(tls.name.as_deref(), forms::domain)?;
        at.key("trusted_certificates")
            .text(tls.trusted_certificates.as_deref(), forms::certificates)
    }

    fn validate_tls(&self, at: &Field) -> Result<(), Invalid> {
        let certificate = at.key("certificate");
        certificate.text(self.certificate.as_deref(), forms::reference)?;
        if self.listeners.iter().any(|it| it.tls) {
            return match (&self.certificate, self.acme) {
                (None, false) => Err(certificate.invalid("a TLS listener needs one, or `acme`")),
                (Some(_), true) => Err(certificate.invalid("with `acme`, Weir provides it")),
                _ => Ok(()),
            };
        }
        let unused = "it needs a listener with `tls = true`";
        certificate.require(self.certificate.is_none(), unused)?;
        at.key("acme").require(!self.acme, unused)?;
        at.key("redirect_to_tls").require(!self.redirect_to_tls, unused)
    }

    fn validate_acme(&self, at: &Field, config: &Config) -> Result<(), Invalid> {
        let acme = at.key("acme");
        acme.require(config.acme.is_some(), "name the authority in the document's `acme` table")?;
        acme.require(!self.hosts.is_empty(), "it needs the site's `hosts`")?;
        acme.require(
            self.listeners.iter().any(|it| !it.tls),
            "the authority checks over plain HTTP, so the site needs a listener without TLS too",
        )?;
        at.key("hosts").items(&self.hosts).try_for_each(|(at, host)| {
            let is_name = !(host.starts_with('*') || forms::is_address(host));
            at.require(is_name, "`acme` cannot certify a wildcard or an address")
        })
    }
}

impl Listener {
    fn validate(&self, at: &Field) -> Result<(), Invalid> {
        let at = at.key("address");
        at.require(self.address.port() != 0, "the port must be from 1 to 65535")?;
        at.require(!self.address.ip().is_multicast(), "it is a multicast address")?;
        if let SocketAddr::V6(address) = self.address {
            at.require(address.scope_id() == 0, "an address with a zone is not supported")?;
            at.require(address.ip().to_ipv4_mapped().is_none(), "write it as an IPv4 address")?;
        }
        Ok(())
    }
}
