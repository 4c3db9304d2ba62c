//! What the search varies: a recipe makes any number of alike requests that share no value.

use std::ops::RangeInclusive;

use fastrand::Rng;
use weir_replay::Record;

use super::carrier::Carrier;
use super::vocabulary::Vocabulary;

/// A way to make the core work hard.
pub struct Family {
    pub name: &'static str,
    /// How many pieces the middle of a value has.
    pieces: RangeInclusive<usize>,
    shape: Shape,
}

enum Shape {
    /// Many values, each cut to at most this many characters.
    Short(usize),
    /// One value, whose middle is repeated until it fills the request.
    Repeated,
}

pub const FAMILIES: [Family; 3] = [
    Family { name: "cache misses", pieces: 0..=3, shape: Shape::Short(6) },
    Family { name: "gate survivors", pieces: 4..=48, shape: Shape::Short(2048) },
    Family { name: "backtracking", pieces: 1..=8, shape: Shape::Repeated },
];

#[derive(Clone)]
pub struct Recipe {
    family: &'static Family,
    pub carrier: Carrier,
    start: String,
    middle: Vec<String>,
    end: String,
}

impl Recipe {
    pub fn random(family: &'static Family, words: &Vocabulary, rng: &mut Rng) -> Self {
        let middle = (0..rng.usize(family.pieces.clone())).map(|_| words.piece(rng)).collect();
        let carrier = Carrier::ALL[rng.usize(..Carrier::ALL.len())];
        Self { family, carrier, start: String::new(), middle, end: String::new() }
    }

    /// The same with one change.
    pub fn mutated(&self, words: &Vocabulary, rng: &mut Rng) -> Self {
        let (mut next, count) = (self.clone(), self.middle.len());
        let allows = |count| self.family.pieces.contains(&count);
        let piece = words.piece(rng);
        match rng.u8(..10) {
            0 => next.carrier = Carrier::ALL[rng.usize(..Carrier::ALL.len())],
            1 => next.start = if rng.bool() { piece } else { String::new() },
            2 => next.end = if rng.bool() { piece } else { String::new() },
            3 | 4 if count > 0 && allows(count - 1) => _ = next.middle.remove(rng.usize(..count)),
            5 if count > 0 => _ = next.middle[rng.usize(..count)].pop(),
            6 | 7 if count > 0 => next.middle[rng.usize(..count)] = piece,
            _ if allows(count + 1) => next.middle.insert(rng.usize(..=count), piece),
            _ => return self.mutated(words, rng),
        }
        next
    }

    /// A request with about `size` bytes of values, each of which ends in a salt of its own.
    pub fn request(&self, size: usize, salts: &mut Salts) -> anyhow::Result<Record> {
        let Self { start, end, .. } = self;
        let middle = self.middle.concat();
        let value = match self.family.shape {
            Shape::Short(most) => format!("{start}{middle}{end}").chars().take(most).collect(),
            Shape::Repeated => {
                let times = size.div_ceil(self.carrier.length_of(&middle).max(1));
                format!("{start}{}{end}", middle.repeat(times))
            }
        };
        self.carrier.request(salts.map(|salt| format!("{value}{salt}")), size)
    }
}

/// Short texts, none of which comes again before fourteen million others.
#[derive(Default)]
pub struct Salts(usize);

impl Iterator for Salts {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        const DIGITS: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
        self.0 += 1;
        let digit = |place| char::from(DIGITS[self.0 / DIGITS.len().pow(place) % DIGITS.len()]);
        Some((0..4).map(digit).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::encode;

    #[test]
    fn requests_have_their_size_and_differ() {
        let mut salts = Salts::default();
        for (family, carrier) in FAMILIES.iter().flat_map(|it| Carrier::ALL.map(|by| (it, by))) {
            let middle = vec!["<%\0&".to_owned()];
            let recipe = Recipe { family, carrier, start: "(".into(), middle, end: ")".into() };
            let [first, second] =
                [(); 2].map(|()| encode(&recipe.request(4000, &mut salts).unwrap()));
            assert!((4000..4300).contains(&first.len()), "{}, {carrier:?}", family.name);
            assert_ne!(first, second);
        }
    }
}
