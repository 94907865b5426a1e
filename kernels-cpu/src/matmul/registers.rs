//! What a product needs of an instruction set besides arithmetic.

use std::ptr;

use fearless_simd::SimdBase;

use crate::simd::{Baseline, Level};

/// The most registers of sums in one row of a tile.
pub const MOST_SUMS: usize = 4;

pub trait Registers: Level {
    /// Registers of sums in one row of a tile. With four rows, they fill half of the CPU's registers.
    const SUMS: usize = if cfg!(target_arch = "aarch64") { MOST_SUMS } else { 2 };

    /// Whether part of a register moves as fast as all of it.
    const MASKS: bool = false;

    #[cfg_attr(optimised, inline(always))]
    fn zeros() -> Self::u8s {
        Self::u8s::splat(Self::get(), 0)
    }

    /// Loads the first bytes of a register, and clears the rest.
    ///
    /// # Safety
    ///
    /// `bytes` are readable, and from 1 to a register's.
    #[cfg_attr(optimised, inline(always))]
    unsafe fn load_first(from: *const u8, bytes: usize) -> Self::u8s {
        let mut register = Self::zeros();
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(from, register.as_mut_slice().as_mut_ptr(), bytes) };
        register
    }

    /// Stores the first bytes of a register.
    ///
    /// # Safety
    ///
    /// `bytes` are writable, and from 1 to a register's.
    #[cfg_attr(optimised, inline(always))]
    unsafe fn store_first(to: *mut u8, bytes: usize, register: Self::u8s) {
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(register.as_slice().as_ptr(), to, bytes) }
    }
}

impl Registers for Baseline {}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{_mm512_mask_storeu_epi8, _mm512_maskz_loadu_epi8};

    use fearless_simd::{
        SimdInto,
        x86::{Avx2, Avx512},
    };

    use super::{Level, MOST_SUMS, Registers};

    impl Registers for Avx2 {}

    impl Registers for Avx512 {
        const SUMS: usize = MOST_SUMS;
        const MASKS: bool = true;

        #[cfg_attr(optimised, inline(always))]
        unsafe fn load_first(from: *const u8, bytes: usize) -> Self::u8s {
            // SAFETY: the caller's promise covers the bytes in the mask, and see `Level`.
            unsafe { _mm512_maskz_loadu_epi8(first(bytes), from.cast()) }.simd_into(Self::get())
        }

        #[cfg_attr(optimised, inline(always))]
        unsafe fn store_first(to: *mut u8, bytes: usize, register: Self::u8s) {
            // SAFETY: the caller's promise covers the bytes in the mask, and see `Level`.
            unsafe { _mm512_mask_storeu_epi8(to.cast(), first(bytes), register.into()) }
        }
    }

    #[inline(always)]
    fn first(bytes: usize) -> u64 {
        u64::MAX.wrapping_shr((bytes as u32).wrapping_neg())
    }
}
