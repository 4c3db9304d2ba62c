//! The network: a row of weights for each 3-gram, 64 rectified units, and four outputs.
//!
//! Only the rows of a block's own 3-grams are touched. The bounds that a file must keep to rule out
//! any overflow, so the kernels agree to the bit.

use bytemuck::{Pod, Zeroable};

use crate::Scores;

pub const UNITS: usize = 64;
/// The first is all zeros, for the 3-grams that the model does not know.
pub const ROWS: usize = 8192;
pub const CUTS: usize = 98;
/// Beyond these, padding does nothing for an attack.
const MOST_DOUBLINGS: u32 = 4;

pub type Units = [i16; UNITS];
/// In the order of [`Scores`]. The higher, the likelier an attack.
pub type Outputs = [i32; 4];

/// Aligned, so that each is one cache line.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Row(pub [i8; UNITS]);

pub struct Network {
    pub rows: Box<[Row; ROWS]>,
    pub biases: Units,
    pub output_weights: [Units; 4],
    pub output_biases: Outputs,
    /// Taken off the outputs for each doubling of a value's windows, of which any may mislead.
    pub discount: i32,
    /// Ascending. Each that an output reaches takes a point off its score.
    pub cuts: [i32; CUTS],
}

impl Network {
    /// For a value with these highest outputs in so many windows.
    #[inline]
    pub fn scores(&self, outputs: Outputs, windows: usize) -> Scores {
        let discount = self.discount.saturating_mul(windows.ilog2().min(MOST_DOUBLINGS) as i32);
        let mut outputs = outputs.map(|output| output.saturating_sub(discount));
        outputs[0] = outputs.into_iter().fold(i32::MIN, i32::max);
        let reached = |output| match output < self.cuts[0] {
            true => 0,
            false => self.cuts.partition_point(|&cut| cut <= output) as u8,
        };
        Scores::from_array(outputs.map(|output| Scores::CLEAN.overall - reached(output)))
    }

    /// For a window whose rows add up to `sums`.
    pub fn outputs(&self, sums: Units) -> Outputs {
        let unit = |index: usize| i32::from((sums[index] + self.biases[index]).max(0));
        std::array::from_fn(|kind| {
            let weights = self.output_weights[kind].into_iter().enumerate();
            let terms = weights.map(|(index, weight)| unit(index) * i32::from(weight));
            self.output_biases[kind] + terms.sum::<i32>()
        })
    }
}
