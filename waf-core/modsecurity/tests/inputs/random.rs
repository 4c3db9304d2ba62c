//! Seeded text, and damage to it.

use fastrand::Rng;

pub fn pick<'a>(rng: &mut Rng, choices: &[&'a [u8]]) -> &'a [u8] {
    choices[rng.usize(..choices.len())]
}

/// Mostly the first choice.
pub fn usually<'a>(rng: &mut Rng, choices: &[&'a [u8]]) -> &'a [u8] {
    if rng.u8(..8) == 0 { pick(rng, choices) } else { choices[0] }
}

/// Up to `most` of `words`, joined.
pub fn soup(rng: &mut Rng, words: &[&[u8]], most: usize) -> Vec<u8> {
    (0..rng.usize(..=most)).flat_map(|_| pick(rng, words)).copied().collect()
}

/// Half of the time, cuts `text` or splices some of `words` or of itself into it.
pub fn mutate(rng: &mut Rng, mut text: Vec<u8>, words: &[&[u8]]) -> Vec<u8> {
    for _ in 0..if rng.bool() { rng.u8(1..4) } else { 0 } {
        let start = rng.usize(..=text.len());
        let end = text.len().min(start + rng.usize(..4));
        match rng.u8(..10) {
            0 => text.truncate(start),
            1 | 2 => _ = text.drain(start..end),
            3 => text.insert(start, rng.u8(..)),
            4 => {
                let from = rng.usize(..=text.len());
                let copy = text[from..text.len().min(from + 40)].to_vec();
                text.splice(start..start, copy);
            }
            _ => _ = text.splice(start..end, pick(rng, words).iter().copied()),
        }
    }
    text
}

/// `text` in pieces of a size that varies from one body to the next.
pub fn chunks<'a>(rng: &mut Rng, mut text: &'a [u8]) -> Vec<&'a [u8]> {
    let longest = [2, 9, 100, 5000, 100_000][rng.usize(..5)];
    std::iter::from_fn(|| {
        text.split_off(..text.len().min(rng.usize(1..=longest))).filter(|chunk| !chunk.is_empty())
    })
    .collect()
}
