//! The address of an application behind the firewall.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use http::Uri;
use serde::{Deserialize, Serialize};

/// A URL of the form `http://HOST[:PORT]` or `https://HOST[:PORT]`.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Origin {
    tls: bool,
    host: String,
    port: u16,
}

/// Why a text is not an [`Origin`].
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
pub enum InvalidOrigin {
    /// It is no URL, or one of another scheme.
    #[error("expected a URL such as http://127.0.0.1:3000 or https://app.example")]
    Form,
    /// The host is neither a name nor an address.
    #[error("the host must be a name, an IPv4 address, or an IPv6 address in brackets")]
    Host,
    /// The port is out of range.
    #[error("the port must be from 1 to 65535")]
    Port,
    /// It says more than where to connect.
    #[error("requests are forwarded unchanged, so the URL can have no user, path or query")]
    Extra,
}

impl Origin {
    /// Whether the scheme is `https`.
    pub fn is_tls(&self) -> bool {
        self.tls
    }

    /// Letters, digits, `.`, `-` and `_`, or an IPv6 address in brackets.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// `HOST:PORT`.
    pub fn authority(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }
}

impl FromStr for Origin {
    type Err = InvalidOrigin;

    fn from_str(text: &str) -> Result<Self, InvalidOrigin> {
        let uri: Uri = text.parse().map_err(|_| InvalidOrigin::Form)?;
        let (tls, authority) = match (uri.scheme_str(), uri.authority()) {
            (Some("http"), Some(authority)) => (false, authority),
            (Some("https"), Some(authority)) => (true, authority),
            _ => return Err(InvalidOrigin::Form),
        };
        if uri.path() != "/" || text.contains(['@', '?', '#']) {
            return Err(InvalidOrigin::Extra);
        }
        let host = authority.host();
        if !is_host(host) {
            return Err(InvalidOrigin::Host);
        }
        let port = match authority.port_u16() {
            None if authority.as_str() == host && tls => 443,
            None if authority.as_str() == host => 80,
            None | Some(0) => return Err(InvalidOrigin::Port),
            Some(port) => port,
        };
        Ok(Self { tls, host: host.to_owned(), port })
    }
}

fn is_host(host: &str) -> bool {
    match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => {
            !host.is_empty()
                && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}://{}", if self.tls { "https" } else { "http" }, self.authority())
    }
}

impl TryFrom<String> for Origin {
    type Error = InvalidOrigin;

    fn try_from(text: String) -> Result<Self, InvalidOrigin> {
        text.parse()
    }
}

impl From<Origin> for String {
    fn from(origin: Origin) -> Self {
        origin.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_names_and_addresses() {
        for (text, whole) in [
            ("http://app.test", "http://app.test:80"),
            ("https://app.test/", "https://app.test:443"),
            ("http://127.0.0.1:3000", "http://127.0.0.1:3000"),
            ("http://[::1]:3000", "http://[::1]:3000"),
        ] {
            assert_eq!(text.parse::<Origin>().unwrap().to_string(), whole);
        }
    }

    #[test]
    fn says_what_is_wrong() {
        for (text, error) in [
            ("127.0.0.1:3000", InvalidOrigin::Form),
            ("ftp://app.test", InvalidOrigin::Form),
            ("http://app.test/shop", InvalidOrigin::Extra),
            ("http://user@app.test", InvalidOrigin::Extra),
            ("http://app.test:0", InvalidOrigin::Port),
            ("http://app.test:70000", InvalidOrigin::Port),
            ("http://a;b", InvalidOrigin::Host),
            ("http://$host", InvalidOrigin::Host),
        ] {
            assert_eq!(text.parse::<Origin>(), Err(error), "{text}");
        }
    }
}
