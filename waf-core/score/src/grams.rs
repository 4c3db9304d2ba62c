//! Finds the 3-grams of a value and of its shape, in one pass over it. A 3-gram is a number, and
//! its row one look-up away, with no hash and no branch.

use crate::kernel::Kernel;
use crate::symbols::{self, BLOCK, Block, EDGE};

/// Set in the number of a 3-gram of the shape.
pub const SHAPE: usize = 1 << (3 * symbols::BITS);

/// For each 3-gram, its row of weights, or 0 if it has none.
pub type Vocabulary = Box<[u16; 2 * SHAPE]>;

/// The latest symbols, the last one lowest. A value starts with edges.
#[derive(Clone, Copy, Default)]
struct Latest(usize);

impl Latest {
    /// Returns the 3-gram that ends in `symbol`.
    #[inline(always)]
    fn push(&mut self, symbol: u8) -> usize {
        self.0 = self.0 << symbols::BITS | usize::from(symbol);
        self.0 % SHAPE
    }

    fn last(self) -> u8 {
        (self.0 % (1 << symbols::BITS)) as u8
    }
}

/// A value, block by block.
pub struct Grams<'a> {
    vocabulary: &'a [u16; 2 * SHAPE],
    /// None once the closing edge has been read.
    rest: Option<&'a [u8]>,
    text: Latest,
    shape: Latest,
}

impl<'a> Grams<'a> {
    pub fn new(vocabulary: &'a Vocabulary, value: &'a [u8]) -> Self {
        Self { vocabulary, rest: Some(value), text: Latest::default(), shape: Latest::default() }
    }

    pub fn has_ended(&self) -> bool {
        self.rest.is_none()
    }

    pub fn bytes_left(&self) -> usize {
        self.rest.map_or(0, <[u8]>::len)
    }

    /// Passes `each` the rows of the 3-grams that end in the next block.
    #[inline(always)]
    pub fn next_block(&mut self, kernel: impl Kernel, mut each: impl FnMut(u16)) {
        let mut rest = self.rest.unwrap_or_default();
        let Block { symbols, length, marks, mut in_shape } =
            kernel.read(&mut rest, self.text.last());
        for &symbol in &symbols[..length.min(BLOCK)] {
            each(self.vocabulary[self.text.push(symbol)]);
        }
        while in_shape != 0 {
            let mark = marks[in_shape.trailing_zeros() as usize];
            each(self.vocabulary[SHAPE + self.shape.push(mark)]);
            in_shape &= in_shape - 1;
        }
        self.rest = (self.text.last() != EDGE).then_some(rest);
    }
}
