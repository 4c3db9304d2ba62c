//! `@rbl`: whether a DNS blocklist has an entry for a value.

use std::net::ToSocketAddrs;

use crate::c_string::{leading_integer, until_nul};

/// A DNS blocklist.
#[derive(Clone, Debug)]
pub struct Blocklist {
    zone: String,
    /// What precedes a reversed address: the access key, for the one list that wants it. `None`
    /// if the key is missing.
    prefix: Option<String>,
}

impl Blocklist {
    /// The list at `zone`. `key` is `SecHttpBlKey`, which only Project Honey Pot's list is sent.
    pub fn new(zone: &[u8], key: Option<&[u8]>) -> Self {
        let zone = String::from_utf8_lossy(zone).into_owned();
        let prefix = if zone.contains("httpbl.org") {
            key.filter(|key| !key.is_empty()).map(|key| String::from_utf8_lossy(key) + ".")
        } else {
            Some("".into())
        };
        Self { zone, prefix: prefix.map(String::from) }
    }

    /// Whether `value`, an IPv4 address or a name, has an address in the zone.
    ///
    /// As in libmodsecurity, this blocks until the system's resolver answers or gives up.
    pub fn lists(&self, value: &[u8]) -> bool {
        self.query_name(value).is_some_and(|name| (name, 0).to_socket_addrs().is_ok())
    }

    fn query_name(&self, value: &[u8]) -> Option<String> {
        const LONGEST_NAME: usize = 253;
        let zone = &self.zone;
        match dotted_quad(value) {
            Some([a, b, c, d]) => Some(format!("{}{d}.{c}.{b}.{a}.{zone}", self.prefix.as_ref()?)),
            // A NUL would cut the zone off, and let a client choose the whole name.
            None if value.len() > LONGEST_NAME || until_nul(value) != value => None,
            None => Some(format!("{}.{zone}", str::from_utf8(value).ok()?)),
        }
    }
}

/// The four numbers that `value` starts with, read as leniently as by `sscanf`.
fn dotted_quad(value: &[u8]) -> Option<[i32; 4]> {
    let (a, rest) = leading_integer(value)?;
    let (b, rest) = leading_integer(rest.strip_prefix(b".")?)?;
    let (c, rest) = leading_integer(rest.strip_prefix(b".")?)?;
    let (d, _) = leading_integer(rest.strip_prefix(b".")?)?;
    Some([a, b, c, d].map(|number| number as i32))
}
