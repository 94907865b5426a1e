//! How each instruction set adds products of bytes to 32-bit sums. `Signs` say whether `a` and `b` are signed.

use fearless_simd::prelude::*;

use super::registers::{MOST_SUMS, Registers};
use crate::simd::{Baseline, Level};

pub type Signs = [bool; 2];

pub trait ByteDots<S: Registers>: 'static {
    /// How many terms of each sum one multiplication takes.
    const GROUP: usize;

    /// Whether the instruction would misread `a`, whose top bits must then be flipped. That moves each element by 128,
    /// and each sum by what a row of zeros gives.
    #[inline(always)]
    fn flips(_: Signs) -> bool {
        false
    }

    /// A group of adjacent elements for each lane.
    ///
    /// # Safety
    ///
    /// They are readable.
    #[cfg_attr(optimised, inline(always))]
    unsafe fn load(from: *const u8, _is_signed: bool) -> S::u8s {
        // SAFETY: the caller's promise.
        unsafe { from.cast::<S::u8s>().read_unaligned() }
    }

    /// From `GROUP` rows of `b` to as many registers with a column in each lane. Register `r` has columns `4r` to `4r + 3`
    /// of each 128 bits of the rows.
    fn interleave(rows: [S::u8s; MOST_SUMS]) -> [S::u8s; MOST_SUMS];

    fn multiply_add(sums: S::u8s, a: S::u8s, b: S::u8s, signs: Signs) -> S::u8s;
}

/// Bytes are widened to 16 bits. x86's own product of bytes would saturate.
pub struct Widened;

/// The 16-bit instructions that [`Widened`] needs.
pub trait Pairs: Registers {
    #[cfg_attr(optimised, inline(always))]
    fn zip(first: Self::i16s, second: Self::i16s) -> [Self::i16s; 2] {
        [first.zip_low(second), first.zip_high(second)]
    }

    #[cfg_attr(optimised, inline(always))]
    fn two_products(a: Self::i16s, b: Self::i16s) -> Self::i32s {
        let (a, b): (Self::i32s, Self::i32s) = (a.bitcast(), b.bitcast());
        ((a << 16) >> 16) * ((b << 16) >> 16) + (a >> 16) * (b >> 16)
    }
}

impl<S: Pairs> ByteDots<S> for Widened {
    const GROUP: usize = 2;

    #[cfg_attr(optimised, inline(always))]
    unsafe fn load(from: *const u8, is_signed: bool) -> S::u8s {
        // SAFETY: the caller's promise.
        let bytes = unsafe { S::load_first(from, S::i16s::LEN) };
        if is_signed { S::i8s::from_bytes(bytes).widen().0.to_bytes() } else { bytes.widen().0.to_bytes() }
    }

    #[cfg_attr(optimised, inline(always))]
    fn interleave([first, second, ..]: [S::u8s; MOST_SUMS]) -> [S::u8s; MOST_SUMS] {
        let [low, high] = S::zip(first.bitcast(), second.bitcast());
        [low.to_bytes(), high.to_bytes(), first, first]
    }

    #[cfg_attr(optimised, inline(always))]
    fn multiply_add(sums: S::u8s, a: S::u8s, b: S::u8s, _: Signs) -> S::u8s {
        (S::i32s::from_bytes(sums) + S::two_products(a.bitcast(), b.bitcast())).to_bytes()
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl Pairs for Baseline {}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::{SimdInto, x86::Avx2};

    use super::{Baseline, Level, Pairs};

    impl Pairs for Baseline {
        #[cfg_attr(optimised, inline(always))]
        fn two_products(a: Self::i16s, b: Self::i16s) -> Self::i32s {
            // SAFETY: every x86-64 CPU has SSE2.
            unsafe { _mm_madd_epi16(a.into(), b.into()) }.simd_into(Self::get())
        }
    }

    impl Pairs for Avx2 {
        #[cfg_attr(optimised, inline(always))]
        fn zip(first: Self::i16s, second: Self::i16s) -> [Self::i16s; 2] {
            let (first, second) = (first.into(), second.into());
            // SAFETY: see `Level`.
            let (low, high) =
                unsafe { (_mm256_unpacklo_epi16(first, second), _mm256_unpackhi_epi16(first, second)) };
            [low.simd_into(Self::get()), high.simd_into(Self::get())]
        }

        #[cfg_attr(optimised, inline(always))]
        fn two_products(a: Self::i16s, b: Self::i16s) -> Self::i32s {
            // SAFETY: see `Level`.
            unsafe { _mm256_madd_epi16(a.into(), b.into()) }.simd_into(Self::get())
        }
    }
}

/// Arm's dot products, whose factors have one sign. They may run only on a CPU that has the `dotprod` feature.
#[cfg(target_arch = "aarch64")]
pub struct DotProduct;

#[cfg(target_arch = "aarch64")]
impl ByteDots<Baseline> for DotProduct {
    const GROUP: usize = 4;

    #[inline(always)]
    fn flips([a, b]: Signs) -> bool {
        a != b
    }

    #[cfg_attr(optimised, inline(always))]
    fn interleave([first, second, third, fourth]: [Register; MOST_SUMS]) -> [Register; MOST_SUMS] {
        let (even, odd) = (first.interleave(third), second.interleave(fourth));
        let (low, high) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
        [low.0, low.1, high.0, high.1]
    }

    #[cfg_attr(optimised, inline(always))]
    fn multiply_add(sums: Register, a: Register, b: Register, [_, is_signed]: Signs) -> Register {
        use std::arch::{aarch64::uint8x16_t, asm};
        let [mut sums, a, b]: [uint8x16_t; 3] = [sums.into(), a.into(), b.into()];
        // Their intrinsics are not yet stable.
        macro_rules! dot {
            ($name:literal) => {
                // SAFETY: the CPU has the feature, and the instruction touches only its registers.
                unsafe {
                    asm!(".arch_extension dotprod", concat!($name, " {0:v}.4s, {1:v}.16b, {2:v}.16b"),
                        inout(vreg) sums, in(vreg) a, in(vreg) b, options(pure, nomem, nostack, preserves_flags))
                }
            };
        }
        if is_signed {
            dot!("sdot")
        } else {
            dot!("udot")
        }
        fearless_simd::SimdInto::simd_into(sums, Baseline::get())
    }
}

#[cfg(target_arch = "aarch64")]
type Register = fearless_simd::u8x16<Baseline>;
