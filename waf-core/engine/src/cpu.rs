//! What is asked of the processor by name.

#![allow(unsafe_code)]

/// Starts loading the cache line of `place`, for a read that is to follow.
#[inline(always)]
pub fn prefetch<T>(place: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and the hint changes nothing that a program can read.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch(std::ptr::from_ref(place).cast(), _MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = place;
}

/// Runs `work` as compiled for the best of AVX-512, AVX2 and the baseline that this processor has.
/// That reaches only what is inlined into it, so mark the closure and its callees accordingly.
#[inline(always)]
pub fn widest<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        use std::sync::LazyLock;

        /// Defines a function that compiles its argument with these features, and their test.
        macro_rules! level {
            ($with:ident, $has:ident: $($feature:tt)*) => {
                $(#[target_feature(enable = $feature)])*
                fn $with<T>(work: impl FnOnce() -> T) -> T {
                    work()
                }
                static $has: LazyLock<bool> =
                    LazyLock::new(|| $(std::is_x86_feature_detected!($feature))&&*);
            };
        }
        // VBMI2 marks the processors, from Ice Lake on, that AVX-512 does not slow down.
        level!(with_avx512, HAS_AVX512: "avx512vbmi2" "avx512vl" "avx512bw" "bmi1" "bmi2" "lzcnt" "popcnt");
        level!(with_avx2, HAS_AVX2: "avx2" "bmi1" "bmi2" "lzcnt" "popcnt");
        if *HAS_AVX512 {
            // SAFETY: the processor has the features.
            return unsafe { with_avx512(work) };
        } else if *HAS_AVX2 {
            // SAFETY: likewise.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}
