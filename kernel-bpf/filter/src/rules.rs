//! All that the filter goes by except its bans, and the tables that this becomes.

use std::net::SocketAddr;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use crate::layout::{ENDPOINTS, Endpoint, MOST_SPANS, Rate, Settings, Span, Stretch};
use crate::ranges::{IPV4, number};
use crate::{Ranges, Reason};

const SECOND: u64 = 1_000_000_000;
/// With a million stretches, most have no more than a few spans to search.
const MOST_STRETCH_BITS: u32 = 20;

/// What the filter goes by. Of the three sets, the first that has an address decides.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
pub struct Rules {
    /// Whether packets are only counted.
    pub detect: bool,
    /// For each source. A second's worth may come at once.
    pub syns_per_second: Option<NonZeroU32>,
    /// The same for all its packets.
    pub packets_per_second: Option<NonZeroU32>,
    /// TCP to these always passes. An unspecified address stands for any.
    pub management: Vec<SocketAddr>,
    /// Sources under no limit.
    pub allowed: Ranges,
    /// Sources that are dropped.
    pub denied: Ranges,
    /// The addresses of the countries that are dropped.
    pub countries: Ranges,
}

/// [`Rules`] as `filter.h` reads them.
pub struct Tables {
    /// With the lengths of the others.
    pub settings: Settings,
    /// For all addresses.
    pub spans: Vec<Span>,
    /// For all of IPv4.
    pub stretches: Vec<Stretch>,
}

/// What there is no room for.
#[derive(Debug, Eq, PartialEq, thiserror::Error)]
#[error("the filter has room for {room} {what}, not for {found}")]
pub struct TooLarge {
    what: &'static str,
    room: usize,
    found: usize,
}

fn check_room(what: &'static str, found: usize, room: usize) -> Result<(), TooLarge> {
    if found <= room { Ok(()) } else { Err(TooLarge { what, room, found }) }
}

impl Rules {
    /// Lays them out.
    pub fn tables(&self) -> Result<Tables, TooLarge> {
        let starts = self.starts();
        check_room("spans of addresses", starts.len(), MOST_SPANS)?;
        check_room("management ports", self.management.len(), ENDPOINTS)?;

        let shift = 32 - (starts.len().ilog2() + 1).min(MOST_STRETCH_BITS);
        let span_of = |address| starts.partition_point(|&(start, _)| start <= address) as u32 - 1;
        let stretches = (IPV4.first..=IPV4.last).step_by(1 << shift).map(|first| Stretch {
            first: span_of(first),
            last: span_of(first + (1 << shift) - 1),
        });

        let mut settings = Settings {
            detect: self.detect.into(),
            spans: starts.len() as u64,
            stretch_shift: shift.into(),
            syns: rate(self.syns_per_second),
            packets: rate(self.packets_per_second),
            endpoints: self.management.len() as u64,
            ..Settings::default()
        };
        for (endpoint, wanted) in settings.management.iter_mut().zip(&self.management) {
            let address = if wanted.ip().is_unspecified() { 0 } else { number(wanted.ip()) };
            *endpoint = Endpoint { address: address.into(), port: wanted.port().into() };
        }
        let span =
            |&(start, reason): &(u128, Reason)| Span { start: start.into(), reason: reason as u64 };
        Ok(Tables {
            settings,
            spans: starts.iter().map(span).collect(),
            stretches: stretches.collect(),
        })
    }

    /// Each address at which the reason changes, from 0 on.
    fn starts(&self) -> Vec<(u128, Reason)> {
        let mut layers = [
            (self.allowed.as_slice(), Reason::Allowed),
            (self.denied.as_slice(), Reason::Denied),
            (self.countries.as_slice(), Reason::Country),
        ];
        let ranges = layers.iter().flat_map(|(ranges, _)| *ranges);
        let mut edges: Vec<_> = ranges.flat_map(|it| [it.first, it.last.wrapping_add(1)]).collect();
        edges.push(0);
        edges.sort();

        let reason_at = |edge| {
            let mut found = None;
            for (ranges, reason) in &mut layers {
                while ranges.first().is_some_and(|it| it.last < edge) {
                    *ranges = &ranges[1..];
                }
                found = found.or(ranges.first().filter(|it| it.first <= edge).map(|_| *reason));
            }
            (edge, found.unwrap_or(Reason::Passed))
        };
        let mut starts: Vec<_> = edges.into_iter().map(reason_at).collect();
        starts.dedup_by_key(|(_, reason)| *reason);
        starts
    }
}

fn rate(per_second: Option<NonZeroU32>) -> Rate {
    per_second.map_or_else(Rate::default, |count| {
        let cost = (SECOND / u64::from(count.get())).max(1);
        Rate { cost, credit: cost * u64::from(count.get()) }
    })
}

#[cfg(test)]
mod tests {
    use std::net::{IpAddr, Ipv4Addr};

    use proptest::prelude::*;

    use super::*;
    use crate::Range;

    /// Few enough that they often meet, at both ends of IPv4 and between.
    fn address() -> impl Strategy<Value = IpAddr> {
        (0..16_u32, -2..2_i32).prop_map(|(part, near)| {
            Ipv4Addr::from_bits((part << 28).wrapping_add_signed(near)).into()
        })
    }

    fn ranges() -> impl Strategy<Value = Vec<Range>> {
        let range =
            (address(), address()).prop_map(|(a, b)| Range::new(a.min(b), a.max(b)).unwrap());
        prop::collection::vec(range, 0..4)
    }

    proptest! {
        #[test]
        fn the_tables_say_what_the_lists_do(lists in [ranges(), ranges(), ranges()], client in address()) {
            let has = |list: &Vec<Range>| list.iter().any(|it| it.covers(client.into()));
            let reasons = [Reason::Allowed, Reason::Denied, Reason::Country];
            let expected = lists.iter().position(has).map_or(Reason::Passed, |at| reasons[at]);

            let [allowed, denied, countries] = lists.map(Ranges::from_iter);
            let tables = Rules { allowed, denied, countries, ..Rules::default() }.tables().unwrap();
            let low = number(client) as u64;
            let stretch = tables.stretches[low as u32 as usize >> tables.settings.stretch_shift];
            let spans = &tables.spans[stretch.first as usize..=stretch.last as usize];
            let span = spans.iter().rfind(|it| (it.start.high, it.start.low) <= (0, low)).unwrap();
            prop_assert_eq!(span.reason, expected as u64);
        }
    }
}
