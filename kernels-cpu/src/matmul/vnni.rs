//! AVX-512's dot products, which add four products of bytes, or two of 16 bits, to each 32-bit lane.
//!
//! They take some factors as signed, which in a wrapping product changes only bits that are thrown away.
//! `spread` interleaves rows
//! within each 128 bits, and `collect` packs in the same way, so the columns come back in order.

use std::{arch::x86_64::*, marker::PhantomData};

use fearless_simd::{SimdInto, prelude::*, u8x64, u32x16, x86::Avx512};

use super::{
    arithmetic::Arithmetic,
    byte_dots::{ByteDots, Signs},
    registers::MOST_SUMS,
};
use crate::simd::Level;

type Register = u8x64<Avx512>;

/// Gives an intrinsic a name, and our registers.
macro_rules! intrinsics {
    ($($name:ident($($register:ident),*) = $intrinsic:ident;)*) => {$(
        #[cfg_attr(optimised, inline(always))]
        fn $name($($register: Register),*) -> Register {
            // SAFETY: a `Register` exists only on a CPU that has AVX-512, and that level includes VNNI.
            unsafe { $intrinsic($($register.into()),*) }.simd_into(Avx512::get())
        }
    )*};
}

intrinsics! {
    add_four_products(sums, a, b) = _mm512_dpbusd_epi32;
    add_two_products(sums, a, b) = _mm512_dpwssd_epi32;
    zip_low_8(a, b) = _mm512_unpacklo_epi8;
    zip_high_8(a, b) = _mm512_unpackhi_epi8;
    zip_low_16(a, b) = _mm512_unpacklo_epi16;
    zip_high_16(a, b) = _mm512_unpackhi_epi16;
    pack_16(a, b) = _mm512_packus_epi16;
    pack_32(a, b) = _mm512_packus_epi32;
}

pub struct Vnni<T>(PhantomData<T>);

impl Arithmetic<Avx512> for Vnni<u8> {
    type Element = u8;

    const GROUP: usize = 4;
    const SPREAD: usize = 4;

    #[cfg_attr(optimised, inline(always))]
    fn repeat(group: [u8; 8]) -> Register {
        in_every_lane(u64::from_le_bytes(group) as u32)
    }

    #[cfg_attr(optimised, inline(always))]
    fn spread([first, second, third, fourth]: [Register; MOST_SUMS]) -> [Register; MOST_SUMS] {
        let low = [zip_low_8(first, second), zip_low_8(third, fourth)];
        let high = [zip_high_8(first, second), zip_high_8(third, fourth)];
        [
            zip_low_16(low[0], low[1]),
            zip_high_16(low[0], low[1]),
            zip_low_16(high[0], high[1]),
            zip_high_16(high[0], high[1]),
        ]
    }

    #[cfg_attr(optimised, inline(always))]
    fn multiply_add(sums: Register, a: Register, b: Register) -> Register {
        add_four_products(sums, a, b)
    }

    #[cfg_attr(optimised, inline(always))]
    fn collect(sums: [Register; MOST_SUMS]) -> Register {
        let kept = in_every_lane(0xff);
        pack_16(pack_32(sums[0] & kept, sums[1] & kept), pack_32(sums[2] & kept, sums[3] & kept))
    }

    #[cfg_attr(optimised, inline(always))]
    fn total(sums: Register) -> u8 {
        u32x16::from_bytes(sums).reduce_sum() as u8
    }
}

/// The instruction's first factor is unsigned, and its second signed.
impl ByteDots<Avx512> for Vnni<u8> {
    const GROUP: usize = 4;

    #[inline(always)]
    fn flips([a, b]: Signs) -> bool {
        a == b
    }

    #[cfg_attr(optimised, inline(always))]
    fn interleave(rows: [Register; MOST_SUMS]) -> [Register; MOST_SUMS] {
        Self::spread(rows)
    }

    #[cfg_attr(optimised, inline(always))]
    fn multiply_add(sums: Register, a: Register, b: Register, [_, b_is_signed]: Signs) -> Register {
        if b_is_signed { add_four_products(sums, a, b) } else { add_four_products(sums, b, a) }
    }
}

impl Arithmetic<Avx512> for Vnni<u16> {
    type Element = u16;

    const GROUP: usize = 2;
    const SPREAD: usize = 2;

    #[cfg_attr(optimised, inline(always))]
    fn repeat(group: [u8; 8]) -> Register {
        in_every_lane(u64::from_le_bytes(group) as u32)
    }

    #[cfg_attr(optimised, inline(always))]
    fn spread([first, second, ..]: [Register; MOST_SUMS]) -> [Register; MOST_SUMS] {
        [zip_low_16(first, second), zip_high_16(first, second), first, first]
    }

    #[cfg_attr(optimised, inline(always))]
    fn multiply_add(sums: Register, a: Register, b: Register) -> Register {
        add_two_products(sums, a, b)
    }

    #[cfg_attr(optimised, inline(always))]
    fn collect(sums: [Register; MOST_SUMS]) -> Register {
        let kept = in_every_lane(0xffff);
        pack_32(sums[0] & kept, sums[1] & kept)
    }

    #[cfg_attr(optimised, inline(always))]
    fn total(sums: Register) -> u16 {
        u32x16::from_bytes(sums).reduce_sum() as u16
    }
}

#[cfg_attr(optimised, inline(always))]
fn in_every_lane(bits: u32) -> Register {
    u32x16::splat(Avx512::get(), bits).to_bytes()
}
