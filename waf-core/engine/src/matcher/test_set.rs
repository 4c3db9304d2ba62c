//! A set of the tests in one bank.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

/// One bit for each of up to [`CAPACITY`](Self::CAPACITY) tests.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
#[repr(align(32))]
pub struct TestSet(pub [u64; 4]);

impl TestSet {
    /// The most tests in a bank: one AVX2 register.
    pub const CAPACITY: usize = 256;
    /// No test.
    pub const EMPTY: Self = Self([0; 4]);
    /// Every test.
    pub const ALL: Self = Self([u64::MAX; 4]);

    /// Whether it holds no test.
    pub fn is_empty(self) -> bool {
        self.0[0] | self.0[1] | self.0[2] | self.0[3] == 0
    }

    /// The number of tests in it.
    pub fn len(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Whether it holds `test`.
    pub fn contains(self, test: usize) -> bool {
        self.0[test / 64] >> (test % 64) & 1 == 1
    }

    /// Adds `test`.
    pub fn insert(&mut self, test: usize) {
        self.0[test / 64] |= 1 << (test % 64);
    }

    /// Those of its tests for which `keep` holds. It does not branch on the answers.
    #[inline(always)]
    pub fn filter(self, keep: impl Fn(usize) -> bool) -> Self {
        Self(std::array::from_fn(|index| {
            let (mut left, mut kept) = (self.0[index], 0);
            while left != 0 {
                let bit = left.trailing_zeros();
                kept |= u64::from(keep(index * 64 + bit as usize)) << bit;
                left &= left - 1;
            }
            kept
        }))
    }

    /// Its tests, in ascending order.
    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        let mut index = 0;
        std::iter::from_fn(move || {
            while *self.0.get(index)? == 0 {
                index += 1;
            }
            let word = &mut self.0[index];
            let bit = word.trailing_zeros() as usize;
            *word &= *word - 1;
            Some(index * 64 + bit)
        })
    }
}

impl FromIterator<usize> for TestSet {
    fn from_iter<I: IntoIterator<Item = usize>>(tests: I) -> Self {
        let mut set = Self::EMPTY;
        tests.into_iter().for_each(|test| set.insert(test));
        set
    }
}

macro_rules! set_operation {
    ($op:ident::$method:ident, $assign:ident::$assign_method:ident, $words:expr) => {
        impl $op for TestSet {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self(std::array::from_fn(|index| $words(self.0[index], other.0[index])))
            }
        }

        impl $assign for TestSet {
            fn $assign_method(&mut self, other: Self) {
                *self = self.$method(other);
            }
        }
    };
}

set_operation!(BitAnd::bitand, BitAndAssign::bitand_assign, |a: u64, b: u64| a & b);
set_operation!(BitOr::bitor, BitOrAssign::bitor_assign, |a: u64, b: u64| a | b);
set_operation!(Sub::sub, SubAssign::sub_assign, |a: u64, b: u64| a & !b);
