//! Between elements in memory and lanes in registers.

use std::ptr;

use fearless_simd::prelude::*;
use half::{bf16, f16};
use skudo_graph::primitives::{Int, Lanes};
use skudo_sku::{Bool, Element};

use super::{Level, Wide, wide::Lane};

/// An element type as the inner loop sees it.
pub trait Stored: Element {
    type Lane: Lane;

    /// This element in every lane.
    fn repeat<S: Level>(self) -> Wide<S, Self::Lane>;

    /// # Safety
    ///
    /// As many elements as a [`Wide`] has lanes are readable at `from`.
    unsafe fn load<S: Level>(from: *const Self) -> Wide<S, Self::Lane>;

    /// As [`load`](Self::load), with the elements in the lanes' order even if they would alternate.
    #[inline(always)]
    unsafe fn load_in_order<S: Level>(from: *const Self) -> Wide<S, Self::Lane> {
        // SAFETY: the caller's promise.
        unsafe { Self::load(from) }
    }

    /// The bytes to store. 16-bit floats fill only the first register.
    fn encode<S: Level>(lanes: Wide<S, Self::Lane>) -> [S::u8s; 2];

    /// Whether elements go to the two registers of lanes by turns, instead of filling the first.
    const ALTERNATES: bool = false;
}

macro_rules! plain {
    ($($element:ty),*) => {$(
        impl Stored for $element {
            type Lane = Self;

            #[inline(always)]
            fn repeat<S: Level>(self) -> Wide<S, Self> {
                Wide::of(self)
            }

            #[cfg_attr(optimised, inline(always))]
            unsafe fn load<S: Level>(from: *const Self) -> Wide<S, Self> {
                // SAFETY: a register has the layout of an array of its lanes.
                unsafe { Wide([register(from, 0), register(from, 1)]) }
            }

            #[cfg_attr(optimised, inline(always))]
            fn encode<S: Level>(lanes: Wide<S, Self>) -> [S::u8s; 2] {
                lanes.bitcast::<u8>().0
            }
        }
    )*};
}

plain!(f32, f64, i8, i16, i32, i64, u8, u16, u32, u64);

impl Stored for Bool {
    type Lane = u8;

    #[inline(always)]
    fn repeat<S: Level>(self) -> Wide<S, u8> {
        Wide::of(u8::from(self.0 != 0))
    }

    #[cfg_attr(optimised, inline(always))]
    unsafe fn load<S: Level>(from: *const Self) -> Wide<S, u8> {
        // SAFETY: the caller's promise, and a `Bool` is a byte.
        unsafe { u8::load(from.cast()) }.min(Wide::of(1))
    }

    #[cfg_attr(optimised, inline(always))]
    fn encode<S: Level>(lanes: Wide<S, u8>) -> [S::u8s; 2] {
        lanes.0
    }
}

impl Stored for f16 {
    type Lane = f32;

    #[cfg_attr(optimised, inline(always))]
    fn repeat<S: Level>(self) -> Wide<S, f32> {
        Wide([S::widen_f16(SimdBase::splat(S::get(), self.to_bits()))[0]; 2])
    }

    #[cfg_attr(optimised, inline(always))]
    unsafe fn load<S: Level>(from: *const Self) -> Wide<S, f32> {
        // SAFETY: that many 16-bit elements fill one register.
        Wide(S::widen_f16(unsafe { register(from, 0) }))
    }

    #[cfg_attr(optimised, inline(always))]
    fn encode<S: Level>(lanes: Wide<S, f32>) -> [S::u8s; 2] {
        [S::narrow_f16(lanes.0).bitcast(); 2]
    }
}

/// A bf16 is the top of an f32. The low halves of a register's words go to the first register of lanes and
/// the high halves to the second, which needs no shuffle. x86's own conversion would flush subnormals.
impl Stored for bf16 {
    type Lane = f32;

    const ALTERNATES: bool = true;

    #[inline(always)]
    fn repeat<S: Level>(self) -> Wide<S, f32> {
        Wide::splat_bits(u64::from(self.to_bits()) << 16)
    }

    #[cfg_attr(optimised, inline(always))]
    unsafe fn load<S: Level>(from: *const Self) -> Wide<S, f32> {
        // SAFETY: that many 16-bit elements fill one register.
        let words: S::u32s = unsafe { register(from, 0) };
        Wide::<S, u32>([words << 16, words & HIGH_HALF]).bitcast()
    }

    #[cfg_attr(optimised, inline(always))]
    unsafe fn load_in_order<S: Level>(from: *const Self) -> Wide<S, f32> {
        // SAFETY: as above.
        let (low, high) = unsafe { register::<S::u16s, _>(from, 0) }.widen();
        Wide::<S, u32>([low << 16, high << 16]).bitcast()
    }

    #[cfg_attr(optimised, inline(always))]
    fn encode<S: Level>(lanes: Wide<S, f32>) -> [S::u8s; 2] {
        let [low, high] = lanes.bitcast::<u32>().0;
        let kept: S::u16s = ((low >> 16) | (high & HIGH_HALF)).bitcast();
        let dropped: S::u16s = ((low & !HIGH_HALF) | (high << 16)).bitcast();
        let round_up = (dropped | (kept & 1)).simd_gt(0x8000);
        // The `min` and the saturation each stop a NaN of one sign from carrying into its sign bit.
        [kept.min(0xfffe).cast_signed().saturating_sub(round_up.to_vector()).bitcast(); 2]
    }
}

const HIGH_HALF: u32 = 0xffff_0000;

/// # Safety
///
/// `index + 1` registers are readable at `from`.
#[inline(always)]
unsafe fn register<V, E>(from: *const E, index: usize) -> V {
    // SAFETY: the caller's promise.
    unsafe { ptr::read_unaligned(from.cast::<V>().add(index)) }
}
