//! The same scores as one would first write them: the twin in tests, and the benchmark's yardstick.

use std::collections::HashMap;

use crate::grams::SHAPE;
use crate::network::{Outputs, Row, Units};
use crate::symbols::{self, BLOCK, DIGIT, EDGE, HIGH, LETTER, NEWLINE, SPACE};
use crate::{Model, Scores};

/// Whether it is of the shape, and its symbols.
type Gram = (bool, [u8; 3]);

/// Counts 3-grams in a hash map, and finds their weights in another.
pub struct Plain<'a> {
    model: &'a Model,
    rows: HashMap<Gram, Row>,
}

impl<'a> Plain<'a> {
    /// For this model.
    pub fn new(model: &'a Model) -> Self {
        let known = model.vocabulary.iter().enumerate().filter(|&(_, &row)| row != 0);
        let rows = known.map(|(gram, &row)| {
            let symbols = [2, 1, 0].map(|place| (gram >> (place * symbols::BITS)) as u8 % 64);
            ((gram >= SHAPE, symbols), model.network.rows[usize::from(row)])
        });
        Self { model, rows: rows.collect() }
    }

    /// What [`Model::score`] gives.
    pub fn score(&self, value: &[u8]) -> Scores {
        let blocks = blocks(value);
        let windows = blocks.windows(blocks.len().min(2));
        let count = windows.len();
        let scores = windows.map(|window| self.model.network.scores(self.outputs(window), count));
        scores.fold(Scores::CLEAN, Scores::worst)
    }

    fn outputs(&self, window: &[HashMap<Gram, i16>]) -> Outputs {
        let mut sums: Units = [0; _];
        for (gram, count) in window.iter().flatten() {
            let weights = self.rows.get(gram).into_iter().flat_map(|row| row.0);
            sums.iter_mut().zip(weights).for_each(|(sum, it)| *sum += count * i16::from(it));
        }
        self.model.network.outputs(sums)
    }
}

/// The counts of each block.
fn blocks(mut value: &[u8]) -> Vec<HashMap<Gram, i16>> {
    let mut text = vec![EDGE, EDGE, symbols::next(&mut value)];
    while text.last() != Some(&EDGE) {
        text.push(symbols::next(&mut value));
    }
    text.dedup_by(|a, b| a == b && [SPACE, NEWLINE, HIGH].contains(a));

    let mut blocks = vec![HashMap::new(); (text.len() - 2).div_ceil(BLOCK)];
    let mut shape = [EDGE; 3];
    for (place, gram) in text.windows(3).enumerate() {
        let counts = &mut blocks[place / BLOCK];
        *counts.entry((false, [gram[0], gram[1], gram[2]])).or_default() += 1;
        let mark = symbols::mark_of(gram[2]);
        if mark != shape[2] || ![LETTER, DIGIT].contains(&mark) {
            shape = [shape[1], shape[2], mark];
            *counts.entry((true, shape)).or_default() += 1;
        }
    }
    blocks
}
