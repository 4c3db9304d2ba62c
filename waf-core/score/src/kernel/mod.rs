//! The steps of scoring that differ by the processor's instructions.

#[cfg(target_arch = "x86_64")]
mod avx2;

#[cfg(target_arch = "x86_64")]
pub use self::avx2::Avx2;
use crate::network::{Network, Outputs, Row, Units};
use crate::symbols::Block;

/// All kernels agree to the bit.
pub trait Kernel: Copy {
    /// Of each unit's weights.
    type Sums: Copy;

    fn zero(self) -> Self::Sums;

    /// Takes a block off `rest`. `last` is the symbol before it.
    fn read(self, rest: &mut &[u8], last: u8) -> Block;

    fn add(self, sums: &mut Self::Sums, row: &Row);

    /// For a window of these two blocks.
    fn outputs(self, network: &Network, blocks: [Self::Sums; 2]) -> Outputs;
}

/// For any processor, and the twin of the others in tests.
#[derive(Clone, Copy)]
pub struct Scalar;

impl Kernel for Scalar {
    type Sums = Units;

    fn zero(self) -> Units {
        [0; _]
    }

    fn read(self, rest: &mut &[u8], last: u8) -> Block {
        Block::read(rest, last)
    }

    fn add(self, sums: &mut Units, Row(weights): &Row) {
        sums.iter_mut().zip(weights).for_each(|(sum, &weight)| *sum += i16::from(weight));
    }

    fn outputs(self, network: &Network, [first, second]: [Units; 2]) -> Outputs {
        network.outputs(std::array::from_fn(|unit| first[unit] + second[unit]))
    }
}
