//! An application behind the firewall, and the ways to and from it.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use serde::{Deserialize, Deserializer, Serialize, de};
use utoipa::ToSchema;

use crate::Origin;

/// An application behind the firewall.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Site {
    /// Names such as `shop.example` or `*.shop.example`. With none, the site takes every request
    /// on its listeners that no other site does.
    #[serde(default)]
    pub hosts: Vec<String>,
    /// Where clients connect. Sites can share a listener.
    pub listeners: Vec<Listener>,
    /// Where the requests that pass go. All have the same scheme.
    pub origins: Vec<Backend>,
    /// The name of its policy.
    pub policy: String,
    /// The name of a stored certificate, for the TLS listeners.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certificate: Option<String>,
    /// Whether Weir gets and renews a certificate for `hosts` by itself, instead.
    #[serde(default)]
    pub acme: bool,
    /// Whether requests without TLS are redirected to the first TLS listener.
    #[serde(default)]
    pub redirect_to_tls: bool,
    /// How a request's origin is chosen.
    #[serde(default)]
    pub balancing: Balancing,
    /// The idle connections to the origins that each worker keeps; 0 for none.
    #[serde(default = "Site::default_keep_alive")]
    pub keep_alive: u16,
    /// How `https` origins are verified.
    #[serde(default)]
    pub origin_tls: OriginTls,
    /// The proxies, such as a CDN's, whose word about the client's address is believed.
    #[serde(default)]
    pub trusted_proxies: Vec<Network>,
    /// The HTML that a blocked client gets, in which `{{event_id}}` and `{{status}}` are replaced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub block_page: Option<String>,
}

impl Site {
    /// A site for any host name, without TLS.
    pub fn new(address: SocketAddr, url: Origin, policy: String) -> Self {
        Self {
            hosts: Vec::new(),
            listeners: vec![Listener { address, tls: false, http2: true, proxy_protocol: false }],
            origins: vec![Backend { url, weight: 1, backup: false }],
            policy,
            certificate: None,
            acme: false,
            redirect_to_tls: false,
            balancing: Balancing::default(),
            keep_alive: Self::default_keep_alive(),
            origin_tls: OriginTls::default(),
            trusted_proxies: Vec::new(),
            block_page: None,
        }
    }

    /// The stored certificate that the site called `name` presents. ACME's are stored too.
    pub fn certificate_name(&self, name: &str) -> Option<String> {
        self.acme.then(|| format!("acme-{name}")).or_else(|| self.certificate.clone())
    }

    fn default_keep_alive() -> u16 {
        256
    }
}

/// A port on which a site is served. Sites that share one must describe it alike.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Listener {
    /// Such as `192.0.2.1:443`. `[::]:443` takes IPv4 too.
    #[serde(deserialize_with = "socket_address")]
    #[schema(value_type = String)]
    pub address: SocketAddr,
    /// Whether it speaks TLS.
    #[serde(default)]
    pub tls: bool,
    /// Whether it offers HTTP/2 beside HTTP/1.1.
    #[serde(default = "yes")]
    pub http2: bool,
    /// Whether each connection starts with a PROXY protocol header.
    #[serde(default)]
    pub proxy_protocol: bool,
}

impl Listener {
    /// Such as `https://192.0.2.1:443`.
    pub fn url(&self) -> String {
        format!("http{}://{}", if self.tls { "s" } else { "" }, self.address)
    }
}

/// One of a site's origins.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Backend {
    /// `http://HOST[:PORT]` or `https://HOST[:PORT]`.
    #[schema(value_type = String)]
    pub url: Origin,
    /// Its share of the requests, relative to the others'.
    #[serde(default = "one")]
    pub weight: u16,
    /// Whether it is used only while all the others fail.
    #[serde(default)]
    pub backup: bool,
}

/// How a request's origin is chosen.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Balancing {
    /// In turn.
    #[default]
    RoundRobin,
    /// The one with the fewest open requests.
    LeastConnections,
    /// The same one for each client address.
    ClientHash,
}

/// How `https` origins are verified. They always are.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OriginTls {
    /// The name that their certificates must have. Without it, the first origin's host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The authorities to trust, in PEM. Without it, the system's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trusted_certificates: Option<String>,
}

/// An address, or a prefix such as `192.0.2.0/24`.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String)]
pub struct Network(pub IpNet);

impl TryFrom<String> for Network {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = text.trim();
        (text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)))
            .map(|network: IpNet| Self(network.trunc()))
            .map_err(|_| format!("`{text}` is no address or prefix, such as 192.0.2.0/24"))
    }
}

impl fmt::Display for Network {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            single if single.prefix_len() == single.max_prefix_len() => single.addr().fmt(out),
            prefix => prefix.fmt(out),
        }
    }
}

impl From<Network> for String {
    fn from(network: Network) -> Self {
        network.to_string()
    }
}

fn socket_address<'de, D: Deserializer<'de>>(input: D) -> Result<SocketAddr, D::Error> {
    let text = String::deserialize(input)?;
    text.trim().parse().map_err(|_| {
        de::Error::custom(format!(
            "`{text}` is no address and port, such as 0.0.0.0:80 or [::]:443"
        ))
    })
}

fn yes() -> bool {
    true
}

fn one() -> u16 {
    1
}
