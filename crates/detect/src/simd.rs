//! Wider vectors on the processors that have them. The answers are the same on all.

/// Runs `work` with AVX2 if there is any. Only what is inlined into `work` gains.
#[inline(always)]
pub fn widened<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V3::try_new() {
        return simd.vectorize(work);
    }
    work()
}
