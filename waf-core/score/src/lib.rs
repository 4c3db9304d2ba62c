//! The attack score: a small network over the 3-grams of a value and of its shape.
//!
//! `learner/attack_score` trains it, and has a twin of all that is here. This crate must not know
//! about requests or rules.

mod file;
mod grams;
mod kernel;
mod network;
mod plain;
mod symbols;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

pub use self::file::BadModel;
use self::grams::{Grams, Vocabulary};
use self::kernel::{Kernel, Scalar};
use self::network::{Network, Outputs, ROWS};
pub use self::plain::Plain;

/// The file of the model that needs no upload.
pub const BUILT_IN: &[u8] = include_bytes!("../built-in.model");

/// Each from 1, surely malicious, to 99, surely clean.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub struct Scores {
    /// For any kind of attack. It is never above the others.
    pub overall: u8,
    /// For SQL injection.
    pub sqli: u8,
    /// For cross-site scripting.
    pub xss: u8,
    /// For command injection.
    pub rce: u8,
}

impl Scores {
    /// Those of nothing at all.
    pub const CLEAN: Self = Self::from_array([99; 4]);

    /// In the order of the fields.
    pub const fn from_array([overall, sqli, xss, rce]: [u8; 4]) -> Self {
        Self { overall, sqli, xss, rce }
    }

    /// In the same order.
    pub fn to_array(self) -> [u8; 4] {
        [self.overall, self.sqli, self.xss, self.rce]
    }

    /// Those of two values together.
    #[inline]
    pub fn worst(self, other: Self) -> Self {
        let (own, other) = (self.to_array(), other.to_array());
        Self::from_array(std::array::from_fn(|kind| own[kind].min(other[kind])))
    }
}

/// Tells models apart: the start of a file's checksum, shown as 16 hexadecimal digits.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, Deserialize, Serialize)]
pub struct Version(pub u64);

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:016x}", self.0)
    }
}

/// A trained model. Scoring allocates nothing, and its time is linear in the value's length.
pub struct Model {
    version: Version,
    vocabulary: Vocabulary,
    network: Network,
}

impl Model {
    /// The model of [`BUILT_IN`].
    pub fn built_in() -> Arc<Self> {
        static MODEL: LazyLock<Arc<Model>> =
            LazyLock::new(|| Arc::new(Model::parse(BUILT_IN).expect("a test reads it")));
        MODEL.clone()
    }

    /// Which model it is.
    pub fn version(&self) -> Version {
        self.version
    }

    /// Scores a value by its worst window, so that padding can hardly water an attack down.
    pub fn score(&self, value: &[u8]) -> Scores {
        let (mut highest, mut windows) = ([i32::MIN; 4], 0);
        self.each_window(value, |outputs, _| {
            highest = std::array::from_fn(|kind| highest[kind].max(outputs[kind]));
            windows += 1;
        });
        self.network.scores(highest, windows)
    }

    /// Where in the value that window is.
    pub fn worst_window(&self, value: &[u8]) -> Range<usize> {
        let mut worst = (None, 0..0);
        self.each_window(value, |outputs, window| {
            let highest = outputs.into_iter().max();
            if highest > worst.0 {
                worst = (highest, window);
            }
        });
        worst.1
    }

    #[inline(always)]
    fn each_window(&self, value: &[u8], each: impl FnMut(Outputs, Range<usize>)) {
        #[cfg(target_arch = "x86_64")]
        if let Some(kernel) = kernel::Avx2::detect() {
            return kernel.enable(
                #[inline(always)]
                || self.each_window_by(kernel, value, each),
            );
        }
        self.each_window_by(Scalar, value, each);
    }

    /// A window is two neighbouring blocks, or the only one.
    #[inline(always)]
    fn each_window_by(
        &self,
        kernel: impl Kernel,
        value: &[u8],
        mut each: impl FnMut(Outputs, Range<usize>),
    ) {
        let mut grams = Grams::new(&self.vocabulary, value);
        let (mut previous, mut previous_start) = (kernel.zero(), None);
        while !grams.has_ended() {
            let (start, mut sums) = (value.len() - grams.bytes_left(), kernel.zero());
            grams.next_block(
                kernel,
                #[inline(always)]
                |row| kernel.add(&mut sums, &self.network.rows[usize::from(row) % ROWS]),
            );
            if let Some(first) = previous_start.or(grams.has_ended().then_some(start)) {
                let end = value.len() - grams.bytes_left();
                each(kernel.outputs(&self.network, [previous, sums]), first..end);
            }
            (previous, previous_start) = (sums, Some(start));
        }
    }
}
