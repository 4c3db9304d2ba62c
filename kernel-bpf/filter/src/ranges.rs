//! Sets of addresses. IPv4 and IPv6 share one line of numbers, on which IPv4 is `::ffff:0:0/96`.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

pub(crate) const IPV4: Range = Range { first: 0xffff << 32, last: 0xffff_ffff_ffff };

/// The addresses from one to another, both included.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Deserialize, Serialize)]
pub struct Range {
    pub(crate) first: u128,
    pub(crate) last: u128,
}

pub(crate) fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().to_bits(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

impl Range {
    /// None unless both are of one family, and in order.
    pub fn new(first: IpAddr, last: IpAddr) -> Option<Self> {
        let range = Self { first: number(first), last: number(last) };
        (first.is_ipv4() == last.is_ipv4() && range.first <= range.last).then_some(range)
    }

    /// Whether it has all addresses of `other`.
    pub fn covers(self, other: Self) -> bool {
        self.first <= other.first && other.last <= self.last
    }

    /// A list of IPv6 bogons has `::/8`, and means no IPv4 address by that.
    fn without_foreign_ipv4(self) -> impl Iterator<Item = Self> {
        let below = Self { last: self.last.min(IPV4.first - 1), ..self };
        let above = Self { first: self.first.max(IPV4.last + 1), ..self };
        let parts = [below, above].into_iter().filter(|part| part.first <= part.last);
        parts.chain(IPV4.covers(self).then_some(self))
    }
}

impl From<IpNet> for Range {
    fn from(network: IpNet) -> Self {
        Self { first: number(network.network()), last: number(network.broadcast()) }
    }
}

impl From<IpAddr> for Range {
    fn from(address: IpAddr) -> Self {
        IpNet::from(address).into()
    }
}

/// Ranges in order, of which none touches another.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
pub struct Ranges(Vec<Range>);

impl Ranges {
    /// Whether it has any address of `range`.
    pub fn overlaps(&self, range: Range) -> bool {
        let next = self.0.partition_point(|it| it.last < range.first);
        self.0.get(next).is_some_and(|it| it.first <= range.last)
    }

    /// In order.
    pub fn as_slice(&self) -> &[Range] {
        &self.0
    }
}

impl FromIterator<Range> for Ranges {
    fn from_iter<I: IntoIterator<Item = Range>>(ranges: I) -> Self {
        let mut all: Vec<_> = ranges.into_iter().flat_map(Range::without_foreign_ipv4).collect();
        all.sort_unstable();
        all.dedup_by(|next, kept| {
            let is_joined = next.first <= kept.last.saturating_add(1)
                && IPV4.covers(*next) == IPV4.covers(*kept);
            if is_joined {
                kept.last = kept.last.max(next.last);
            }
            is_joined
        });
        Self(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(text: &str) -> Range {
        text.parse::<IpNet>().unwrap().into()
    }

    #[test]
    fn neighbours_are_joined_and_ipv6_covers_no_ipv4() {
        let all = ["10.0.1.0/24", "10.0.0.0/24", "10.0.0.7/32", "::/0"];
        let set: Ranges = all.into_iter().map(range).collect();
        assert_eq!(set.as_slice()[1], range("10.0.0.0/23"));
        let has = |text| set.overlaps(range(text));
        assert!(has("10.0.0.0/8") && has("::ffff:10.0.1.255/128") && has("ffff::/16"));
        assert!(!has("10.0.2.0/32") && !has("9.255.255.255/32"));
    }
}
