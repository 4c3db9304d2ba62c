//! `@ipMatch` and `@ipMatchFromFile`: whether a value is an address in a set.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;

use crate::c_string::until_nul;

/// A set of addresses. As in libmodsecurity the families are apart: `::ffff:10.0.0.1` is not in
/// `10.0.0.0/8`.
#[derive(Clone, Debug, Default)]
pub struct Addresses {
    v4: Prefixes<u32>,
    v6: Prefixes<u128>,
}

impl Addresses {
    /// Adds one address or CIDR prefix. Bits beyond the prefix are ignored.
    pub fn insert(&mut self, entry: &str) -> Result<(), String> {
        let entry = entry.trim_ascii();
        let (address, length) = entry.split_once('/').map_or((entry, None), |(a, l)| (a, Some(l)));
        let address: IpAddr =
            address.parse().map_err(|_| format!("`{entry}` is not an IP address or prefix"))?;
        let prefix = match length {
            None => Some(IpNet::from(address)),
            Some(length) => length.parse().ok().and_then(|bits| IpNet::new(address, bits).ok()),
        };
        self.add(prefix.ok_or_else(|| format!("`{entry}` has an invalid prefix length"))?);
        Ok(())
    }

    /// Adds a prefix.
    pub fn add(&mut self, prefix: IpNet) {
        match prefix {
            IpNet::V4(net) => self.v4.insert(net.network().into(), net.broadcast().into()),
            IpNet::V6(net) => self.v6.insert(net.network().into(), net.broadcast().into()),
        }
    }

    /// Whether `value` is an address, and in the set.
    pub fn contains(&self, value: &[u8]) -> bool {
        str::from_utf8(until_nul(value)).is_ok_and(|text| text.parse().is_ok_and(|it| self.has(it)))
    }

    /// Whether `address` is in the set.
    pub fn has(&self, address: IpAddr) -> bool {
        match address {
            IpAddr::V4(address) => self.v4.covers(address.into(), address.into()),
            IpAddr::V6(address) => self.v6.covers(address.into(), address.into()),
        }
    }
}

/// The first and last address of each prefix that no other contains. Prefixes nest or are
/// disjoint, so these are disjoint, and only the nearest at or below an address can hold it.
#[derive(Clone, Debug, Default)]
struct Prefixes<T>(BTreeMap<T, T>);

impl<T: Copy + Ord> Prefixes<T> {
    fn covers(&self, first: T, last: T) -> bool {
        self.0.range(..=first).next_back().is_some_and(|(_, &end)| last <= end)
    }

    fn insert(&mut self, first: T, last: T) {
        if self.covers(first, last) {
            return;
        }
        while let Some((&inner, _)) = self.0.range(first..=last).next() {
            self.0.remove(&inner);
        }
        self.0.insert(first, last);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_addresses_of_the_same_family_match() {
        let mut set = Addresses::default();
        for entry in ["10.1.2.3/8", " 192.0.2.1\r", "2001:db8::/32"] {
            set.insert(entry).unwrap();
        }
        for inside in ["10.0.0.0", "10.255.255.255", "192.0.2.1", "2001:DB8:0::1"] {
            assert!(set.contains(inside.as_bytes()), "{inside}");
        }
        for outside in ["11.0.0.0", "192.0.2.2", "::ffff:10.0.0.1", "10.1", "10.0.0.1 ", ""] {
            assert!(!set.contains(outside.as_bytes()), "{outside}");
        }
    }

    #[test]
    fn a_bad_entry_is_named() {
        let error = |entry| Addresses::default().insert(entry).unwrap_err();
        assert_eq!(error("10.0.0"), "`10.0.0` is not an IP address or prefix");
        assert_eq!(error("10.0.0.0/33"), "`10.0.0.0/33` has an invalid prefix length");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn overlapping_prefixes_match_their_union(
            prefixes in prop::collection::vec((0..=255u32, 0..8u32), 0..12),
        ) {
            let mut set = Addresses::default();
            for (host, free_bits) in &prefixes {
                set.insert(&format!("10.0.0.{host}/{}", 32 - free_bits)).unwrap();
            }
            for host in 0..=255 {
                let expected = prefixes.iter().any(|(other, free)| other >> free == host >> free);
                prop_assert_eq!(set.contains(format!("10.0.0.{host}").as_bytes()), expected);
            }
        }
    }
}
