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

#[cfg(test)]
mod tests {
    use super::*;

    fn name(zone: &str, key: Option<&str>, value: &str) -> Option<String> {
        Blocklist::new(zone.as_bytes(), key.map(str::as_bytes)).query_name(value.as_bytes())
    }

    #[test]
    fn an_address_is_reversed_and_a_name_is_not() {
        assert_eq!(name("bl.test", None, "192.0.2.1").unwrap(), "1.2.0.192.bl.test");
        assert_eq!(name("bl.test", None, " 192.0.02.1:80").unwrap(), "1.2.0.192.bl.test");
        assert_eq!(name("bl.test", None, "spam.example").unwrap(), "spam.example.bl.test");
    }

    #[test]
    fn only_the_list_that_wants_the_key_gets_it() {
        let zone = "dnsbl.httpbl.org";
        assert_eq!(name(zone, Some("k"), "192.0.2.1").unwrap(), "k.1.2.0.192.dnsbl.httpbl.org");
        assert_eq!(name(zone, None, "192.0.2.1"), None);
        assert_eq!(name("bl.test", Some("k"), "192.0.2.1").unwrap(), "1.2.0.192.bl.test");
    }

    #[test]
    fn a_value_cannot_cut_the_zone_off() {
        assert_eq!(name("bl.test", None, "other.example\0"), None);
    }
}
