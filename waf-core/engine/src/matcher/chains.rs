//! The transformation chains of a bank as a trie, so that each step runs once for all its tests.

use weir_seclang::Transformation;

use super::TestSet;
use crate::byte_mask::ByteMask;
use crate::transform::{Transformer, only_thins, trigger};

pub struct Chains {
    roots: Vec<Step>,
    /// The tests that see every intermediate value.
    multi_match: TestSet,
    /// Each transformation in the trie that needs certain bytes to act, as a bit, and those bytes.
    triggers: Vec<(u64, ByteMask)>,
    /// For the transformations that do more than thin a value: the bytes that they need, if they
    /// need any, and the tests that have them.
    decoders: Vec<(Option<ByteMask>, TestSet)>,
}

struct Step {
    transformation: Transformation,
    /// The tests whose chains take this step.
    tests: TestSet,
    /// This transformation and all in later steps, one bit each.
    from_here: u64,
    next: Vec<Step>,
}

/// One of the distinct strings that the chains make of a value.
#[derive(Default)]
pub struct Variant {
    /// Unused for the first variant, which is the value itself.
    bytes: Vec<u8>,
    pub mask: ByteMask,
    /// The tests that are to see it.
    pub tests: TestSet,
    /// The transformations that are not yet known to leave it as it is.
    may_change: u64,
}

/// A value's variants. The buffers are kept for the next value.
#[derive(Default)]
pub struct Variants {
    pool: Vec<Variant>,
    used: usize,
    /// The steps taken so far that changed something: from a variant, by what, to which.
    changes: Vec<(usize, Transformation, usize)>,
}

/// So long a string has nearly every kind of byte, and to assume them all is always sound.
pub fn mask_of(bytes: &[u8]) -> ByteMask {
    if bytes.len() > 1 << 20 { ByteMask::ALL } else { ByteMask::of(bytes) }
}

fn bit(transformation: Transformation) -> u64 {
    1 << transformation as u32
}

impl Chains {
    /// Takes each test's transformations, and whether it has `multiMatch`.
    pub fn new<'a>(chains: impl Iterator<Item = (&'a [Transformation], bool)>) -> Self {
        let (roots, multi_match, triggers, decoders) = Default::default();
        let mut trie = Self { roots, multi_match, triggers, decoders };
        for (test, (chain, multi_match)) in chains.enumerate() {
            if multi_match {
                trie.multi_match.insert(test);
            }
            let mut steps = &mut trie.roots;
            for (depth, &transformation) in chain.iter().enumerate() {
                let needs = trigger(transformation).map(|bytes| (bit(transformation), bytes));
                trie.triggers.extend(needs.filter(|needs| !trie.triggers.contains(needs)));
                if !only_thins(transformation) {
                    let needs = trigger(transformation);
                    match trie.decoders.iter_mut().find(|known| known.0 == needs) {
                        Some((_, tests)) => tests.insert(test),
                        None => trie.decoders.push((needs, [test].into_iter().collect())),
                    }
                }
                let known = steps.iter().position(|step| step.transformation == transformation);
                let index = known.unwrap_or_else(|| {
                    let (tests, next) = (TestSet::EMPTY, Vec::new());
                    steps.push(Step { transformation, tests, from_here: 0, next });
                    steps.len() - 1
                });
                steps[index].tests.insert(test);
                chain[depth..].iter().for_each(|&later| steps[index].from_here |= bit(later));
                steps = &mut steps[index].next;
            }
        }
        trie
    }

    /// The tests whose chains may do more than thin a value that keeps within these kinds.
    #[inline(always)]
    pub fn decoding(&self, kinds: ByteMask) -> TestSet {
        let acting = self.decoders.iter().filter(|it| it.0.is_none_or(|it| it.intersects(kinds)));
        acting.fold(TestSet::EMPTY, |all, &(_, tests)| all | tests)
    }

    /// Fills `variants` with the strings that `tests` are to see for `value`, which has `mask`.
    pub fn apply(
        &self,
        transformer: &Transformer,
        value: &[u8],
        mask: ByteMask,
        tests: TestSet,
        variants: &mut Variants,
    ) {
        variants.used = 0;
        variants.changes.clear();
        let mut walk = Walk { chains: self, transformer, value, tests, variants };
        walk.add(mask);
        walk.variants.pool[0].tests = tests;
        walk.take(&self.roots, 0);
    }
}

struct Walk<'a> {
    chains: &'a Chains,
    transformer: &'a Transformer,
    value: &'a [u8],
    tests: TestSet,
    variants: &'a mut Variants,
}

impl Walk<'_> {
    /// Takes `steps` from the variant `from`. A test stays with a variant until a step changes
    /// it, so a branch in which nothing can change the variant needs no visit.
    fn take(&mut self, steps: &[Step], from: usize) {
        for step in steps {
            let tests = step.tests & self.tests;
            if step.from_here & self.variants.pool[from].may_change == 0 || tests.is_empty() {
                continue;
            }
            let to = self.transform(from, step.transformation);
            if to != from {
                self.variants.pool[from].tests -= tests - self.chains.multi_match;
                self.variants.pool[to].tests |= tests;
            }
            self.take(&step.next, to);
        }
    }

    /// The variant that `transformation` makes of `from`.
    fn transform(&mut self, from: usize, transformation: Transformation) -> usize {
        let Variants { pool, used, changes } = &mut *self.variants;
        if pool[from].may_change & bit(transformation) == 0 {
            return from;
        }
        if let Some(known) =
            changes.iter().find(|known| (known.0, known.1) == (from, transformation))
        {
            return known.2;
        }
        let (made, spare) = pool.split_at_mut(*used);
        let bytes_of = |index: usize| if index == 0 { self.value } else { &made[index].bytes };
        let output = &mut spare[0].bytes;
        if !self.transformer.apply(transformation, bytes_of(from), output) {
            made[from].may_change &= !bit(transformation);
            return from;
        }
        let to = (0..*used).find(|&index| bytes_of(index) == output).unwrap_or(*used);
        changes.push((from, transformation, to));
        if to == *used {
            let mask = mask_of(output);
            self.add(mask);
        }
        to
    }

    /// Puts the next variant of the pool to use, and keeps a spare one after it.
    fn add(&mut self, mask: ByteMask) {
        let Variants { pool, used, .. } = &mut *self.variants;
        *used += 1;
        if pool.len() <= *used {
            pool.resize_with(*used + 1, Variant::default);
        }
        let untriggered = (self.chains.triggers.iter())
            .fold(0, |all, &(bit, bytes)| all | if mask.intersects(bytes) { 0 } else { bit });
        let variant = &mut pool[*used - 1];
        (variant.mask, variant.tests, variant.may_change) = (mask, TestSet::EMPTY, !untriggered);
    }
}

impl Variants {
    /// Each variant of `value` that some test is to see, with its bytes.
    pub fn iter<'a>(&'a self, value: &'a [u8]) -> impl Iterator<Item = (&'a Variant, &'a [u8])> {
        let bytes = std::iter::once(value).chain(self.pool[1..].iter().map(|v| &v.bytes[..]));
        self.pool[..self.used].iter().zip(bytes).filter(|(variant, _)| !variant.tests.is_empty())
    }

    /// Frees the buffers that a long value has grown.
    pub fn release(&mut self) {
        self.pool.clear();
    }
}
