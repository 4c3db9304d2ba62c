//! The RuleCache paper's model, in which each unit blocks on its own and independently of the
//! others. It gives the plain sort, and a figure to report beside the simulated cost.

use weir_engine::learning::Profile;

/// Each unit's averages over the studied requests.
pub struct Expectation(Vec<Unit>);

/// A unit counts as blocking a request if it is in one of its stop sets.
#[derive(Clone, Copy, Default)]
struct Unit {
    /// The paper's P.
    blocks: f64,
    /// The paper's T: its time when it blocks.
    blocking_ns: f64,
    /// The paper's NT: its time when it does not.
    passing_ns: f64,
}

impl Expectation {
    pub fn new(profiles: &[Profile], units: usize) -> Self {
        let mean = |sum: u64, count: usize| sum as f64 / count.max(1) as f64;
        let averages = |unit: usize| {
            let (mut blocked, mut blocking_ns, mut passing_ns) = (0, 0, 0);
            for profile in profiles {
                let ns = u64::from(profile.costs[unit]);
                if profile.stops.iter().flatten().any(|&other| usize::from(other) == unit) {
                    (blocked, blocking_ns) = (blocked + 1, blocking_ns + ns);
                } else {
                    passing_ns += ns;
                }
            }
            Unit {
                blocks: mean(blocked as u64, profiles.len()),
                blocking_ns: mean(blocking_ns, blocked),
                passing_ns: mean(passing_ns, profiles.len() - blocked),
            }
        };
        Self((0..units).map(averages).collect())
    }

    /// `Σᵢ Πₖ<ᵢ(1−Pₖ) · Pᵢ · (Σₖ<ᵢ NTₖ + Tᵢ)`, with a last unit of P = 1 and T = 0 for the
    /// requests that pass.
    pub fn overhead(&self, order: &[u16]) -> f64 {
        let (mut overhead, mut reached, mut spent) = (0.0, 1.0, 0.0);
        for unit in order.iter().map(|&unit| self.0[usize::from(unit)]) {
            overhead += reached * unit.blocks * (spent + unit.blocking_ns);
            reached *= 1.0 - unit.blocks;
            spent += unit.passing_ns;
        }
        overhead + reached * spent
    }

    /// The units by probability of blocking over mean time, greatest first. No order has a lower
    /// [`overhead`](Self::overhead).
    pub fn sorted(&self) -> Vec<u16> {
        let worth = |&unit: &u16| {
            let Unit { blocks, blocking_ns, passing_ns } = self.0[usize::from(unit)];
            blocks / (blocks * blocking_ns + (1.0 - blocks) * passing_ns).max(f64::MIN_POSITIVE)
        };
        let mut order: Vec<_> = (0..=u16::MAX).take(self.0.len()).collect();
        order.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
        order
    }
}
