//! Reads a model's file. docs/attack-model.md has its format.

use bytemuck::{Pod, zeroed_box};
use sha2::{Digest, Sha256};

use crate::grams::{SHAPE, Vocabulary};
use crate::network::{CUTS, Network, Outputs, ROWS, Row, Units};
use crate::symbols::BLOCK;
use crate::{Model, Version};

const MAGIC: &[u8] = b"WEIRSCOR";
const FORMAT: u32 = 1;
/// With these, a unit fits in 16 bits and an output in 32.
const MOST_BIAS: u16 = 127 * 4 * BLOCK as u16;
const MOST_OUTPUT_WEIGHT: u16 = 511;
const MOST_OUTPUT_BIAS: u32 = 1 << 30;

const _: () = assert!(cfg!(target_endian = "little"), "numbers are read as they lie");

/// Why a file is refused.
#[derive(Debug, Eq, PartialEq, thiserror::Error)]
pub enum BadModel {
    /// It is some other file.
    #[error("it is not a model of the attack score")]
    Foreign,
    /// It was changed or cut short.
    #[error("the model is damaged or incomplete: its checksum does not match")]
    Damaged,
    /// A later release wrote it.
    #[error("the model has format {0}, and this release of Weir knows format {FORMAT}")]
    Format(u32),
    /// Its checksum holds, but no sound trainer wrote it.
    #[error("the model is malformed: {0}")]
    Malformed(&'static str),
}

impl Model {
    /// Checks and reads a file.
    pub fn parse(file: &[u8]) -> Result<Self, BadModel> {
        if !file.starts_with(MAGIC) {
            return Err(BadModel::Foreign);
        }
        let (body, checksum) = file.split_last_chunk::<32>().ok_or(BadModel::Damaged)?;
        if Sha256::digest(body)[..] != checksum[..] {
            return Err(BadModel::Damaged);
        }
        let rest = &mut body.get(MAGIC.len()..).unwrap_or_default();
        match take(rest)? {
            FORMAT => {}
            other => return Err(BadModel::Format(other)),
        }
        let known = take::<u32>(rest)? as usize;
        require(known < ROWS, "it has too many 3-grams")?;
        let mut vocabulary: Vocabulary = zeroed_box();
        for row in 1..=known {
            let gram = take::<u32>(rest)? as usize;
            require(gram < 2 * SHAPE && vocabulary[gram] == 0, "a 3-gram is wrong or repeated")?;
            vocabulary[gram] = row as u16;
        }
        let network = network(rest, known)?;
        require(rest.is_empty(), "it is too long")?;
        let version = Version(u64::from_be_bytes(take(&mut &checksum[..])?));
        Ok(Self { version, vocabulary, network })
    }
}

fn network(rest: &mut &[u8], known: usize) -> Result<Network, BadModel> {
    let mut rows: Box<[Row; ROWS]> = zeroed_box();
    for row in &mut rows[1..=known] {
        *row = take(rest)?;
    }
    let biases: Units = take(rest)?;
    let output_weights: [Units; 4] = take(rest)?;
    let output_biases: Outputs = take(rest)?;
    let discount: i32 = take(rest)?;
    let cuts: [i32; CUTS] = take(rest)?;
    let are_within = |numbers: &[i16], most| numbers.iter().all(|it| it.unsigned_abs() <= most);
    require(
        are_within(&biases, MOST_BIAS)
            && are_within(output_weights.as_flattened(), MOST_OUTPUT_WEIGHT)
            && output_biases.iter().all(|it| it.unsigned_abs() <= MOST_OUTPUT_BIAS),
        "a weight is too large",
    )?;
    require(cuts.is_sorted(), "its cuts are out of order")?;
    Ok(Network { rows, biases, output_weights, output_biases, discount, cuts })
}

fn take<T: Pod>(rest: &mut &[u8]) -> Result<T, BadModel> {
    let bytes = rest.split_off(..size_of::<T>()).ok_or(BadModel::Malformed("it is too short"))?;
    Ok(bytemuck::pod_read_unaligned(bytes))
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), BadModel> {
    holds.then_some(()).ok_or(BadModel::Malformed(otherwise))
}
