//! Runs a piece of code compiled for the best instructions that this processor has.
#![allow(unsafe_code)]

/// Calls `body(a, b)`, compiled with AVX2, BMI and POPCNT if the processor has them. `body` must be
/// `#[inline(always)]`, and so must each function it calls that should use those instructions.
///
/// `a` and `b` are arguments instead of captures because references keep their no-alias guarantee
/// only as arguments of a function, and loops do not vectorise without it.
#[inline(always)]
pub fn dispatch<A, B, R>(a: A, b: B, body: impl FnOnce(A, B) -> R) -> R {
    dispatch_with(
        a,
        b,
        #[inline(always)]
        |a, b, _| body(a, b),
    )
}

/// As [`dispatch`]. `body` also gets a constant that is `true` in the *fallback*: the second copy of
/// it, for x86-64 processors without AVX2. Those are rare, so that copy may be small and slow.
#[inline(always)]
pub fn dispatch_with<A, B, R>(a: A, b: B, body: impl FnOnce(A, B, bool) -> R) -> R {
    #[cfg(all(target_arch = "x86_64", not(all(target_feature = "avx2", target_feature = "bmi2"))))]
    if x86::is_chosen() {
        // SAFETY: `is_chosen` detected each feature that `wide` enables.
        return unsafe { x86::wide(a, b, body) };
    }
    portable(a, b, body)
}

#[inline(never)]
fn portable<A, B, R>(a: A, b: B, body: impl FnOnce(A, B, bool) -> R) -> R {
    body(
        a,
        b,
        cfg!(all(
            target_arch = "x86_64",
            not(all(target_feature = "avx2", target_feature = "bmi2"))
        )),
    )
}

/// Counts bits with POPCNT, even in code that [`dispatch`] does not run. Without POPCNT a count
/// takes 15 instructions, which is a quarter of a lookup.
#[derive(Clone, Copy, Debug)]
pub struct BitCounter {
    is_native: bool,
}

impl Default for BitCounter {
    fn default() -> BitCounter {
        #[cfg(target_arch = "x86_64")]
        let is_native = x86::is_chosen();
        #[cfg(not(target_arch = "x86_64"))]
        let is_native = false;
        BitCounter { is_native }
    }
}

impl BitCounter {
    /// How many bits of `word` are set.
    #[inline(always)]
    pub fn count(self, word: u64) -> u32 {
        if self.is_native {
            #[cfg(all(target_arch = "x86_64", not(target_feature = "popcnt"), not(miri)))]
            {
                let mut word = word;
                // SAFETY: `is_chosen` detected POPCNT, which touches only this register and flags.
                unsafe {
                    std::arch::asm!("popcnt {0}, {0}", inout(reg) word, options(pure, nomem, nostack))
                };
                return word as u32;
            }
        }
        word.count_ones()
    }
}

/// On x86-64, keeps the compiler from vectorising the loop around this call, and from turning the
/// branch around it into a conditional move.
#[inline(always)]
pub fn keep_scalar() {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("", options(nomem, nostack, preserves_flags));
    }
}

/// Prefetches the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: SSE is part of x86-64, and a prefetch of any address has no visible effect.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    let _ = address;
}

/// Prefetches the first cache lines of values that a pass will read in order.
#[inline(always)]
pub(crate) fn prefetch_start(values: *mut u8) {
    (0..8).for_each(|line| prefetch(values.wrapping_add(line * 64)));
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

    const UNKNOWN: u8 = 2;
    static CHOSEN: AtomicU8 = AtomicU8::new(UNKNOWN);

    /// Every query has a copy of this, so it is smaller than the test of a `LazyLock`.
    #[inline(always)]
    pub(super) fn is_chosen() -> bool {
        CHOSEN.load(Relaxed) == 1 || choose()
    }

    #[cold]
    fn choose() -> bool {
        if CHOSEN.load(Relaxed) == UNKNOWN {
            let is_chosen = std::env::var_os("ECS_PORTABLE").is_none_or(|value| value != "1")
                && is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("popcnt");
            CHOSEN.store(is_chosen.into(), Relaxed);
        }
        CHOSEN.load(Relaxed) == 1
    }

    /// A build whose target has AVX2 and BMI2 needs no second copy.
    #[cfg(not(all(target_feature = "avx2", target_feature = "bmi2")))]
    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
    pub(super) fn wide<A, B, R>(a: A, b: B, body: impl FnOnce(A, B, bool) -> R) -> R {
        body(a, b, false)
    }

    #[test]
    fn environment_variable_chooses_the_portable_loops() {
        let forced = std::env::var("ECS_PORTABLE").is_ok_and(|value| value == "1");
        let able = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2");
        assert_eq!(is_chosen(), able && !forced);
    }
}
