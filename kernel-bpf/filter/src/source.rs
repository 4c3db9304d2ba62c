//! Who is banned or limited as one.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;
use std::{fmt, iter};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::Range;

/// `WEIR_IPV4_SOURCE`. As IPv6 these are multicast addresses, from which nothing is sent.
const IPV4: u64 = 0xffff_ffff << 32;
/// 64:ff9b::/96, behind which a translator has all IPv4 clients (RFC 6052).
const NAT64: u128 = 0x0064_ff9b << 96;

/// An IPv4 address, or an IPv6 /64: whoever has one address there has them all.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd, Deserialize, Serialize)]
pub struct Source(u64);

/// Why a text names no [`Source`].
#[derive(Debug, Eq, PartialEq, thiserror::Error)]
pub enum NoSource {
    /// It is no address at all.
    #[error("`{0}` is no address, such as 192.0.2.1 or 2001:db8::1")]
    Form(String),
    /// It is more than one.
    #[error("a ban is for one IPv4 address or one IPv6 /64: put {0} on a deny list")]
    Wide(IpNet),
    /// No client has it.
    #[error("no client can have the address {0}")]
    Reserved(IpAddr),
}

impl Source {
    /// None for IPv6's loopback and multicast addresses.
    pub fn of(address: IpAddr) -> Option<Self> {
        match address.to_canonical() {
            IpAddr::V4(address) => Some(Self(IPV4 | u64::from(address.to_bits()))),
            IpAddr::V6(address) if address.to_bits() >> 32 == NAT64 >> 32 => {
                Some(Self(IPV4 | address.to_bits() as u64))
            }
            IpAddr::V6(address) => Some(Self((address.to_bits() >> 64) as u64))
                .filter(|source| source.0 != 0 && !address.is_multicast()),
        }
    }

    /// All its addresses.
    pub fn ranges(self) -> impl Iterator<Item = Range> {
        let translated = IpAddr::from(Ipv6Addr::from_bits(NAT64 | u128::from(self.0 as u32)));
        iter::once(self.network().into()).chain((self.0 & IPV4 == IPV4).then(|| translated.into()))
    }

    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    fn network(self) -> IpNet {
        match self.0 & IPV4 {
            IPV4 => IpAddr::from(Ipv4Addr::from_bits(self.0 as u32)).into(),
            _ => IpNet::new_assert(Ipv6Addr::from_bits(u128::from(self.0) << 64).into(), 64),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.network() {
            IpNet::V4(single) => single.addr().fmt(out),
            IpNet::V6(prefix) => prefix.fmt(out),
        }
    }
}

impl FromStr for Source {
    type Err = NoSource;

    fn from_str(text: &str) -> Result<Self, NoSource> {
        let text = text.trim();
        let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        let network = network.map_err(|_| NoSource::Form(text.to_owned()))?;
        let source = Self::of(network.addr()).ok_or(NoSource::Reserved(network.addr()))?;
        match source.ranges().any(|it| it.covers(network.into())) {
            true => Ok(source),
            false => Err(NoSource::Wide(network)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_is_one_address_or_one_subnet() {
        let read = |text: &str| text.parse::<Source>().map(|it| it.to_string());
        for text in ["192.0.2.1", " 192.0.2.1/32", "::ffff:192.0.2.1", "64:ff9b::c000:201"] {
            assert_eq!(read(text).unwrap(), "192.0.2.1");
        }
        for text in ["2001:db8:0:1::9", "2001:db8:0:1::/64", "2001:db8:0:1::/80"] {
            assert_eq!(read(text).unwrap(), "2001:db8:0:1::/64");
        }
        assert!(matches!(read("192.0.2.0/31"), Err(NoSource::Wide(_))));
        assert!(matches!(read("2001:db8::/48"), Err(NoSource::Wide(_))));
        assert!(matches!(read("::1"), Err(NoSource::Reserved(_))));
        assert!(matches!(read("ffff:ffff:c000:201::"), Err(NoSource::Reserved(_))));
        assert!(matches!(read("shop.example"), Err(NoSource::Form(_))));
    }
}
