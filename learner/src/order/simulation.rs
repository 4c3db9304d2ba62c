//! What an order would have cost the studied requests.
//!
//! A request pays for each unit in turn, until all the units of one of its stop sets have run.

use std::collections::{BTreeMap, BTreeSet};

use weir_engine::learning::Profile;

use super::genetic::inverse;

/// The total time of `profiles` under `order`, which lists every unit.
pub fn simulate<'a>(profiles: impl IntoIterator<Item = &'a Profile>, order: &[u16]) -> u64 {
    let places = inverse(&order.iter().map(|&unit| unit.into()).collect::<Vec<_>>());
    let cost = |profile: &Profile| {
        let run = units_run(&profile.stops, &places).unwrap_or(order.len());
        order[..run].iter().map(|&unit| u64::from(profile.costs[usize::from(unit)])).sum::<u64>()
    };
    profiles.into_iter().map(cost).sum()
}

/// How many units run before one of the `stops` is complete, if there is one.
fn units_run(stops: &[Vec<u16>], places: &[usize]) -> Option<usize> {
    let end = |&unit: &u16| places[usize::from(unit)] + 1;
    stops.iter().map(|stop| stop.iter().map(end).max().unwrap_or(0)).min()
}

/// The part of [`simulate`] that an order can change, in a form that is quick to evaluate.
///
/// A unit that is in no stop set ends no request, so no order gains by running it before one that
/// is; only the deciding units are genes. Requests that pass pay for every unit in any order, so
/// they are left out. Requests with the same stop sets stop at the same place, so they are summed.
pub struct Fitness {
    /// By gene, its unit; ascending.
    units: Vec<u16>,
    classes: Vec<Class>,
}

/// Blocked requests that have the same stop sets.
struct Class {
    /// Sets of genes.
    stops: Vec<Vec<u16>>,
    /// By gene.
    costs: Vec<u64>,
}

impl Fitness {
    pub fn new(profiles: &[Profile]) -> Self {
        let deciding = profiles.iter().flat_map(|profile| profile.stops.iter().flatten().copied());
        let units = Vec::from_iter(deciding.collect::<BTreeSet<_>>());

        let mut sums = BTreeMap::new();
        for profile in profiles.iter().filter(|profile| !profile.stops.is_empty()) {
            let costs = sums.entry(&profile.stops).or_insert_with(|| vec![0; units.len()]);
            for (sum, &unit) in costs.iter_mut().zip(&units) {
                *sum += u64::from(profile.costs[usize::from(unit)]);
            }
        }
        let gene = |unit: &u16| units.partition_point(|other| other < unit) as u16;
        let class = |(stops, costs): (&Vec<Vec<u16>>, _)| Class {
            stops: stops.iter().map(|stop| stop.iter().map(gene).collect()).collect(),
            costs,
        };
        Self { classes: sums.into_iter().map(class).collect(), units }
    }

    pub fn genes(&self) -> usize {
        self.units.len()
    }

    /// The time that the blocked requests spend in deciding units.
    pub fn cost(&self, chromosome: &[usize]) -> u64 {
        let places = inverse(chromosome);
        let cost = |class: &Class| {
            let run = units_run(&class.stops, &places).unwrap_or(chromosome.len());
            chromosome[..run].iter().map(|&gene| class.costs[gene]).sum::<u64>()
        };
        self.classes.iter().map(cost).sum()
    }

    /// The deciding units, as `order` has them.
    pub fn chromosome(&self, order: &[u16]) -> Vec<usize> {
        order.iter().filter_map(|unit| self.units.binary_search(unit).ok()).collect()
    }

    /// The chromosome's units, then the others as `before` has them. What earlier windows taught
    /// about attacks that this one lacks is thus kept.
    pub fn order(&self, chromosome: &[usize], before: &[u16]) -> Vec<u16> {
        let others = before.iter().filter(|unit| self.units.binary_search(unit).is_err());
        chromosome.iter().map(|&gene| &self.units[gene]).chain(others).copied().collect()
    }
}
