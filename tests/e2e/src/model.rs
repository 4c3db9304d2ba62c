//! Models of the attack score that tests can predict.

use sha2::{Digest, Sha256};

/// The file of a model that knows no 3-gram, and gives every value this score.
pub fn model_that_scores(score: u8) -> Vec<u8> {
    let (head, weights) = (b"WEIRSCOR\x01\0\0\0\0\0\0\0", [0; 5 * 64 * 2 + 5 * 4]);
    let cuts = (1..99).flat_map(|cut| i32::from(cut > 99 - score).to_le_bytes());
    let body = Vec::from_iter(head.iter().copied().chain(weights).chain(cuts));
    [&body[..], &Sha256::digest(&body)].concat()
}
