//! A genetic algorithm that searches for the cheapest permutation. It knows nothing of units.

use std::time::Instant;

use fastrand::Rng;

const POPULATION: usize = 64;
/// The best few pass to the next generation unchanged, so the best cost never rises.
const ELITE: usize = 4;
/// A parent is the best of this many, drawn at random.
const TOURNAMENT: usize = 3;
const CROSSOVER_CHANCE: f32 = 0.8;
const MUTATION_CHANCE: f32 = 0.6;
const REVERSAL_CHANCE: f32 = 0.2;
const MOST_GENERATIONS: usize = 1000;
/// The search ends after this many generations without a gain.
const PATIENCE: usize = 60;

/// A permutation of `0..n`.
pub type Chromosome = Vec<usize>;

/// The best chromosome, and how long it was searched for.
#[derive(Debug, Eq, PartialEq)]
pub struct Found {
    pub best: Chromosome,
    pub generations: usize,
    /// Each generation that lowered the best cost, and the first, with that cost.
    pub gains: Vec<(usize, u64)>,
}

/// Breeds permutations of `0..genes`, starting from `founders` and random ones. The result costs
/// no more than any founder, and depends on `rng` alone unless the deadline cuts the search short.
pub fn search(
    genes: usize,
    founders: Vec<Chromosome>,
    cost: impl Fn(&[usize]) -> u64,
    rng: &mut Rng,
    deadline: Instant,
) -> Found {
    let rated = |chromosome: Chromosome| (cost(&chromosome), chromosome);
    let mut population: Vec<_> = founders.into_iter().map(rated).collect();
    population.resize_with(POPULATION.max(population.len()), || rated(random(genes, rng)));
    // Sorting is stable, so among equals the founders and then the elite stay in front.
    population.sort_by_key(|&(cost, _)| cost);

    let (mut generations, mut last_gain) = (0, 0);
    let mut gains = vec![(0, population[0].0)];
    while genes > 1
        && generations < MOST_GENERATIONS.min(last_gain + PATIENCE)
        && Instant::now() < deadline
    {
        let mut next = population[..ELITE].to_vec();
        next.resize_with(POPULATION, || rated(breed(&population, rng)));
        next.sort_by_key(|&(cost, _)| cost);
        generations += 1;
        if next[0].0 < population[0].0 {
            last_gain = generations;
            gains.push((generations, next[0].0));
        }
        population = next;
    }
    Found { best: population.swap_remove(0).1, generations, gains }
}

fn random(genes: usize, rng: &mut Rng) -> Chromosome {
    let mut chromosome: Chromosome = (0..genes).collect();
    rng.shuffle(&mut chromosome);
    chromosome
}

/// Makes a child of a population that is sorted from best to worst.
fn breed(population: &[(u64, Chromosome)], rng: &mut Rng) -> Chromosome {
    let [mother, father] = [(); 2].map(|()| {
        let best_rank = (0..TOURNAMENT).map(|_| rng.usize(..population.len())).min();
        &population[best_rank.unwrap_or_default()].1
    });
    let mut child = mother.clone();
    if rng.f32() < CROSSOVER_CHANCE {
        cross(&mut child, father, stretch(mother.len(), rng));
    }
    if rng.f32() < MUTATION_CHANCE {
        // Moves a few neighbours together, as units that block only together must move.
        let part = &mut child[stretch(mother.len(), rng)];
        let moved = if rng.bool() { 1 } else { rng.usize(1..part.len()) };
        if rng.bool() { part.rotate_left(moved) } else { part.rotate_right(moved) }
    }
    if rng.f32() < REVERSAL_CHANCE {
        child[stretch(mother.len(), rng)].reverse();
    }
    child
}

/// At least two neighbouring places among `genes`.
fn stretch(genes: usize, rng: &mut Rng) -> std::ops::Range<usize> {
    let (one, other) = (rng.usize(..genes), rng.usize(..genes - 1));
    if other < one { other..one + 1 } else { one..other + 2 }
}

/// Partially mapped crossover: `child` takes the donor's genes in `places`. Each gene that it
/// would then have twice is replaced by the one that was pushed out.
fn cross(child: &mut [usize], donor: &[usize], places: std::ops::Range<usize>) {
    let mut place_of = inverse(child);
    for place in places {
        let (incoming, outgoing) = (donor[place], child[place]);
        child.swap(place, place_of[incoming]);
        place_of.swap(incoming, outgoing);
    }
}

/// For each gene, its place in `chromosome`.
pub fn inverse(chromosome: &[usize]) -> Vec<usize> {
    let mut place_of = vec![0; chromosome.len()];
    for (place, &gene) in chromosome.iter().enumerate() {
        place_of[gene] = place;
    }
    place_of
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// How far the genes are from ascending order.
    fn disorder(chromosome: &[usize]) -> u64 {
        chromosome.iter().enumerate().map(|(place, gene)| place.abs_diff(*gene) as u64).sum()
    }

    #[test]
    fn crossover_repairs_conflicts() {
        let mut child = [0, 1, 2, 3, 4, 5, 6, 7];
        cross(&mut child, &[2, 6, 4, 0, 5, 7, 1, 3], 3..6);
        assert_eq!(child, [3, 1, 2, 0, 5, 7, 6, 4]);
    }

    #[test]
    fn every_child_is_a_permutation() {
        let mut rng = Rng::with_seed(1);
        for genes in 2..12 {
            let population: Vec<_> = (0..8).map(|_| (0, random(genes, &mut rng))).collect();
            for _ in 0..500 {
                let mut child = breed(&population, &mut rng);
                child.sort_unstable();
                assert!(child.into_iter().eq(0..genes));
            }
        }
    }

    #[test]
    fn the_seed_decides_the_search() {
        let never = Instant::now() + Duration::from_secs(3600);
        let run = |seed| search(14, Vec::new(), disorder, &mut Rng::with_seed(seed), never);
        assert_eq!(run(1), run(1));
        assert_ne!(run(1), run(2));
    }

    #[test]
    fn without_time_the_best_founder_wins() {
        let best: Chromosome = (0..30).collect();
        let founders = vec![best.iter().rev().copied().collect(), best.clone()];
        let found = search(30, founders, disorder, &mut Rng::with_seed(1), Instant::now());
        assert_eq!(found, Found { best, generations: 0, gains: vec![(0, 0)] });
    }
}
