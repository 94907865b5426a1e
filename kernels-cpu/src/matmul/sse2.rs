//! 32-bit products on SSE2, which multiplies only every other lane.

use std::arch::x86_64::_mm_mul_epu32;

use fearless_simd::{SimdInto, prelude::*, u8x16, u32x4, u64x2, x86::Sse2};

use super::{arithmetic::Arithmetic, registers::MOST_SUMS};
use crate::simd::Level;

type Register = u8x16<Sse2>;

/// Each sum is the low half of a 64-bit lane.
pub struct EveryOtherLane;

impl Arithmetic<Sse2> for EveryOtherLane {
    type Element = u32;

    const SPREAD: usize = 2;

    #[cfg_attr(optimised, inline(always))]
    fn repeat(group: [u8; 8]) -> Register {
        u32x4::splat(Sse2::get(), u64::from_le_bytes(group) as u32).to_bytes()
    }

    #[cfg_attr(optimised, inline(always))]
    fn spread([row, ..]: [Register; MOST_SUMS]) -> [Register; MOST_SUMS] {
        [row, high_halves(row), row, row]
    }

    #[cfg_attr(optimised, inline(always))]
    fn multiply_add(sums: Register, a: Register, b: Register) -> Register {
        // SAFETY: every x86-64 CPU has SSE2.
        let products: u32x4<_> = unsafe { _mm_mul_epu32(a.into(), b.into()) }.simd_into(Sse2::get());
        (u32x4::from_bytes(sums) + products).to_bytes()
    }

    #[cfg_attr(optimised, inline(always))]
    fn collect([low, high, ..]: [Register; MOST_SUMS]) -> Register {
        ((u64x2::from_bytes(low) & 0xffff_ffff) | (u64x2::from_bytes(high) << 32)).to_bytes()
    }

    #[cfg_attr(optimised, inline(always))]
    fn dot(sums: Register, a: Register, b: Register) -> Register {
        Self::multiply_add(Self::multiply_add(sums, a, b), high_halves(a), high_halves(b))
    }

    #[cfg_attr(optimised, inline(always))]
    fn total(sums: Register) -> u32 {
        u64x2::from_bytes(sums).reduce_sum() as u32
    }
}

#[cfg_attr(optimised, inline(always))]
fn high_halves(register: Register) -> Register {
    (u64x2::from_bytes(register) >> 32).to_bytes()
}
