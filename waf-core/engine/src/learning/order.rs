//! The order in which the matcher's units run.

use strum::EnumCount;
use weir_seclang::Phase;

/// For each phase, the numbers of the units to run first. The rest follow in ascending order.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Order(pub [Vec<u16>; Phase::COUNT]);

impl Order {
    /// As a lesson holds it: for each phase a count and that many units, as 16-bit numbers.
    pub fn to_bytes(&self) -> Vec<u8> {
        let numbers = self.0.iter().flat_map(|units| {
            let count = u16::try_from(units.len()).unwrap_or(u16::MAX);
            std::iter::once(count).chain(units.iter().copied().take(count.into()))
        });
        numbers.flat_map(u16::to_le_bytes).collect()
    }

    /// The reverse of [`to_bytes`](Self::to_bytes).
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut numbers = bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair));
        Self(std::array::from_fn(|_| {
            let count = numbers.next().unwrap_or(0);
            numbers.by_ref().take(count.into()).collect()
        }))
    }
}

/// One phase's units in what [`Order::to_bytes`] gave.
pub fn units(bytes: &[u8], phase: Phase) -> impl Iterator<Item = usize> {
    let mut numbers = bytes.as_chunks().0.iter().map(|&pair| usize::from(u16::from_le_bytes(pair)));
    let mut count = numbers.next().unwrap_or(0);
    for _ in 0..phase as usize {
        count = numbers.nth(count).unwrap_or(0);
    }
    numbers.take(count)
}
