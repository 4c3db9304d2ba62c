//! The kernel for processors with AVX2.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::{Zeroable, cast};

use super::Kernel;
use crate::network::{Network, Outputs, Row, UNITS};
use crate::symbols::{BLOCK, Block, DIGIT, HIGH, LETTER, NEWLINE, SPACE, SYMBOLS, mark_of};

const VECTORS: usize = UNITS / 16;
const PLACES: [u8; 32] = {
    let (mut places, mut place) = ([0; 32], 0);
    while place < places.len() {
        places[place] = place as u8;
        place += 1;
    }
    places
};

/// There is one only if the processor has the features.
#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let has_bmi = is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("bmi2");
        (is_x86_feature_detected!("avx2") && has_bmi).then_some(Self(()))
    }

    /// Runs `work` as compiled for the features. That reaches only what is inlined into it.
    #[inline(always)]
    pub fn enable<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,bmi1,bmi2")]
        fn enabled<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` shows that the processor has them.
        unsafe { enabled(work) }
    }

    /// The block that starts `rest`, if each of its bytes is one symbol: no escape, and no run.
    #[inline(always)]
    fn read_plain(self, rest: &[u8], last: u8) -> Option<Block> {
        let bytes: [u8; 32] = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; _];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        let (present, length) = (rest.len().min(BLOCK) as u8, (rest.len() + 1).min(BLOCK));
        // SAFETY: `self` shows that the processor has AVX2.
        unsafe {
            let all = |byte: u8| _mm256_set1_epi8(byte as i8);
            let is = |vector, byte| _mm256_cmpeq_epi8(vector, all(byte));
            let bits = |vector| _mm256_movemask_epi8(vector) as u32;
            // Each byte's predecessor.
            let before = |vector, first| {
                let halves = _mm256_permute2x128_si256::<0x20>(all(first), vector);
                _mm256_alignr_epi8::<15>(vector, halves)
            };

            let bytes: __m256i = cast(bytes);
            let upper = _mm256_and_si256(bytes, all(0xf0));
            let mut symbols = all(HIGH);
            for (number, &row) in (0..8).zip(SYMBOLS.as_chunks::<16>().0) {
                let found = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(cast(row)), bytes);
                symbols = _mm256_blendv_epi8(symbols, found, is(upper, number << 4));
            }
            // The edge is zero.
            let is_present = _mm256_cmpgt_epi8(all(present), cast(PLACES));
            let symbols = _mm256_and_si256(symbols, is_present);
            let is_high = is(symbols, HIGH);
            let may_escape = bits(symbols) | bits(is(bytes, 0xef));
            let may_run = bits(is_high) | bits(is(symbols, SPACE)) | bits(is(symbols, NEWLINE));
            let runs = may_run & bits(_mm256_cmpeq_epi8(symbols, before(symbols, last)));
            let wanted = (1 << length) - 1;
            if (may_escape | runs) & wanted != 0 {
                return None;
            }

            let is_letter = _mm256_or_si256(_mm256_cmpgt_epi8(all(DIGIT), symbols), is_high);
            let is_letter = _mm256_and_si256(is_letter, is_present);
            let marks = _mm256_blendv_epi8(symbols, all(LETTER), is_letter);
            let is_same = _mm256_cmpeq_epi8(marks, before(marks, mark_of(last)));
            let repeated = bits(is_same) & (bits(is_letter) | bits(is(symbols, DIGIT)));
            let (symbols, marks) = (cast(symbols), cast(marks));
            Some(Block { symbols, length, marks, in_shape: wanted & !repeated })
        }
    }
}

impl Kernel for Avx2 {
    type Sums = [__m256i; VECTORS];

    #[inline(always)]
    fn zero(self) -> Self::Sums {
        Zeroable::zeroed()
    }

    #[inline(always)]
    fn read(self, rest: &mut &[u8], last: u8) -> Block {
        let Some(block) = self.read_plain(rest, last) else { return Block::read(rest, last) };
        *rest = rest.get(BLOCK..).unwrap_or_default();
        block
    }

    #[inline(always)]
    fn add(self, sums: &mut Self::Sums, row: &Row) {
        let weights: [__m128i; VECTORS] = cast(*row);
        for (sum, weights) in sums.iter_mut().zip(weights) {
            // SAFETY: `self` shows that the processor has AVX2.
            *sum = unsafe { _mm256_add_epi16(*sum, _mm256_cvtepi8_epi16(weights)) };
        }
    }

    #[inline(always)]
    fn outputs(self, network: &Network, [first, second]: [Self::Sums; 2]) -> Outputs {
        // SAFETY: `self` shows that the processor has AVX2.
        unsafe {
            let zero = _mm256_setzero_si256();
            let mut terms = [zero; 4];
            for (index, bias) in cast::<_, Self::Sums>(network.biases).into_iter().enumerate() {
                let sums = _mm256_add_epi16(_mm256_add_epi16(first[index], second[index]), bias);
                let units = _mm256_max_epi16(sums, zero);
                for (term, weights) in terms.iter_mut().zip(&network.output_weights) {
                    let weights = cast(weights.as_chunks::<16>().0[index]);
                    *term = _mm256_add_epi32(*term, _mm256_madd_epi16(units, weights));
                }
            }
            let [a, b, c, d] = terms;
            let halves = _mm256_hadd_epi32(_mm256_hadd_epi32(a, b), _mm256_hadd_epi32(c, d));
            let [low, high]: [__m128i; 2] = cast(halves);
            cast(_mm_add_epi32(_mm_add_epi32(low, high), cast(network.output_biases)))
        }
    }
}
