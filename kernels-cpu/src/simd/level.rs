//! What differs between instruction sets and is missing from `fearless_simd`.

use fearless_simd::{Simd, SimdBase, SimdFloat};
use half::f16;

/// An instruction set.
///
/// Code that is generic over one runs only behind `Catalog::within`, which checks the CPU for it. The
/// `SAFETY` notes in this module all rest on that.
pub trait Level: Simd {
    /// Whether each 8- and 16-bit lane can shift by its own count.
    const NARROW_SHIFTS: bool;
    /// Whether only old CPUs use it, so that a short build matters more than its speed.
    const IS_FALLBACK: bool = false;

    /// The proof, for `fearless_simd`, that the CPU has this instruction set.
    fn get() -> Self;

    /// Calls `Body::run`, compiled for this instruction set. Each level has its own copy of this method,
    /// so that rustc compiles the levels in parallel.
    ///
    /// # Safety
    ///
    /// As for `Body::run`.
    unsafe fn enter<Body: Vectorised>(argument: &Body::Argument);

    /// `a * b + c`, rounded once.
    #[cfg_attr(optimised, inline(always))]
    fn fma<V: SimdFloat<Self>>(a: V, b: V, c: V) -> V {
        a.mul_add_precise(b, c)
    }

    /// Widens f16 bits, in order.
    #[inline(never)]
    fn widen_f16(bits: Self::u16s) -> [Self::f32s; 2] {
        let lanes = Self::f32s::LEN;
        [0, lanes].map(|first| Self::f32s::from_fn(Self::get(), |i| f16::from_bits(bits[first + i]).to_f32()))
    }

    /// Rounds to f16 bits, to nearest even.
    #[inline(never)]
    fn narrow_f16(floats: [Self::f32s; 2]) -> Self::u16s {
        let lanes = Self::f32s::LEN;
        Self::u16s::from_fn(Self::get(), |i| f16::from_f32(floats[i / lanes][i % lanes]).to_bits())
    }

    /// Stores a register past the cache, where the CPU can. Call [`finish_streaming`] afterwards.
    ///
    /// # Safety
    ///
    /// `to` is aligned and writable.
    #[cfg_attr(optimised, inline(always))]
    unsafe fn stream(to: *mut Self::u8s, register: Self::u8s) {
        // SAFETY: the caller's promise.
        unsafe { to.write(register) }
    }
}

/// A function, as a type, that [`Level::enter`] inlines.
pub trait Vectorised {
    type Argument;

    /// # Safety
    ///
    /// Each implementation says what it needs.
    unsafe fn run(argument: &Self::Argument);
}

/// Orders this thread's streamed stores before its later ones.
pub fn finish_streaming() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

macro_rules! entry {
    ($token:expr) => {
        #[inline(always)]
        #[allow(unused_unsafe, reason = "a baseline needs no check")]
        fn get() -> Self {
            // SAFETY: see `Level`.
            unsafe { $token }
        }

        unsafe fn enter<Body: Vectorised>(argument: &Body::Argument) {
            Self::get().vectorize(
                #[inline(always)]
                // SAFETY: the caller's promise.
                || unsafe { Body::run(argument) },
            )
        }
    };
}

#[cfg(target_arch = "x86_64")]
pub use fearless_simd::x86::Sse2 as Baseline;

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::{
        SimdInto,
        prelude::*,
        x86::{Avx2, Avx512, Sse2},
    };

    use super::{Level, Vectorised};

    impl Level for Sse2 {
        const NARROW_SHIFTS: bool = false;
        const IS_FALLBACK: bool = true;

        entry!(Self::assume_supported());

        // SSE2 emulates this in dozens of instructions, and inlining every use would double the build time.
        #[inline(never)]
        fn fma<V: SimdFloat<Self>>(a: V, b: V, c: V) -> V {
            a.mul_add_precise(b, c)
        }

        #[cfg_attr(optimised, inline(always))]
        unsafe fn stream(to: *mut Self::u8s, register: Self::u8s) {
            // SAFETY: the caller's promise.
            unsafe { _mm_stream_si128(to.cast(), register.into()) }
        }
    }

    macro_rules! avx_level {
        ($level:ty, $narrow_shifts:expr, $widen:ident, $narrow:ident, $stream:ident) => {
            impl Level for $level {
                const NARROW_SHIFTS: bool = $narrow_shifts;

                entry!(Self::assume_supported());

                #[cfg_attr(optimised, inline(always))]
                fn widen_f16(bits: Self::u16s) -> [Self::f32s; 2] {
                    let (low, high) = bits.split();
                    // SAFETY: see `Level`.
                    let (low, high) = unsafe { ($widen(low.into()), $widen(high.into())) };
                    [low.simd_into(bits.simd), high.simd_into(bits.simd)]
                }

                #[cfg_attr(optimised, inline(always))]
                fn narrow_f16([low, high]: [Self::f32s; 2]) -> Self::u16s {
                    const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT;
                    // SAFETY: see `Level`.
                    let halves = unsafe { ($narrow::<NEAREST>(low.into()), $narrow::<NEAREST>(high.into())) };
                    let first: <Self::u16s as SimdSplit<Self>>::Split = halves.0.simd_into(low.simd);
                    first.combine(halves.1)
                }

                #[cfg_attr(optimised, inline(always))]
                unsafe fn stream(to: *mut Self::u8s, register: Self::u8s) {
                    // SAFETY: the caller's promise, and see `Level`.
                    unsafe { $stream(to.cast(), register.into()) }
                }
            }
        };
    }

    avx_level!(Avx2, false, _mm256_cvtph_ps, _mm256_cvtps_ph, _mm256_stream_si256);
    avx_level!(Avx512, true, _mm512_cvtph_ps, _mm512_cvtps_ph, _mm512_stream_si512);
}

#[cfg(target_arch = "aarch64")]
pub use fearless_simd::aarch64::Neon as Baseline;

#[cfg(target_arch = "aarch64")]
impl Level for Baseline {
    const NARROW_SHIFTS: bool = true;

    entry!(Self::assume_supported());

    #[cfg_attr(optimised, inline(always))]
    fn widen_f16(bits: Self::u16s) -> [Self::f32s; 2] {
        use std::arch::aarch64::*;

        use fearless_simd::SimdInto;
        // SAFETY: see `Level`.
        let floats = unsafe {
            let halves = vreinterpretq_f16_u16(bits.into());
            (vcvt_f32_f16(vget_low_f16(halves)), vcvt_high_f32_f16(halves))
        };
        [floats.0.simd_into(bits.simd), floats.1.simd_into(bits.simd)]
    }

    #[cfg_attr(optimised, inline(always))]
    fn narrow_f16([low, high]: [Self::f32s; 2]) -> Self::u16s {
        use std::arch::aarch64::*;

        use fearless_simd::SimdInto;
        // SAFETY: see `Level`.
        unsafe { vreinterpretq_u16_f16(vcvt_high_f16_f32(vcvt_f16_f32(low.into()), high.into())) }
            .simd_into(low.simd)
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub use fearless_simd::Fallback as Baseline;

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
impl Level for Baseline {
    const NARROW_SHIFTS: bool = true;

    entry!(Self::new());
}
