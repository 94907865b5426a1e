//! Between elements in memory and lanes in registers.

use std::ptr;

use fearless_simd::prelude::*;
use half::{bf16, f16};
use skudo_ops::primitives::{Int, Lanes};
use skudo_sku::{Bool, Element};

use super::{
    Level, MaskOf, Wide,
    wide::{Lane, WideMask},
};

/// An element type as the inner loop sees it.
pub trait Stored: Element {
    type Lane: Lane;

    /// This element in every lane.
    fn repeat<S: Level>(self) -> Wide<S, Self::Lane>;

    /// # Safety
    ///
    /// As many elements as a [`Wide`] has lanes are readable at `from`.
    unsafe fn load<S: Level>(from: *const Self) -> Wide<S, Self::Lane>;

    /// The bytes to store. 16-bit floats fill only the first register.
    fn encode<S: Level>(lanes: Wide<S, Self::Lane>) -> [S::u8s; 2];

    /// A 0 or 1 for each element, in order. This reads as few masks as fill a register: see [`masks_at_once`].
    fn encode_truths<S: Level>(masks: [MaskOf<S, Self::Lane>; 4]) -> [S::u8s; 2];
}

/// How many masks it takes to fill a register with their truths.
pub const fn masks_at_once<E: Stored>() -> usize {
    size_of::<E::Lane>().div_ceil(2)
}

macro_rules! plain {
    ($($($element:ty),+: $truths:ident;)*) => {$($(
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

            #[cfg_attr(optimised, inline(always))]
            fn encode_truths<S: Level>(masks: [MaskOf<S, Self>; 4]) -> [S::u8s; 2] { $truths(masks)
            }
        }
    )+)*};
}

plain! {
    i8, u8: truths_of_8;
    i16, u16: truths_of_16;
    i32, u32, f32: truths_of_32;
    i64, u64, f64: truths_of_64;
}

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

    #[cfg_attr(optimised, inline(always))]
    fn encode_truths<S: Level>(masks: [MaskOf<S, u8>; 4]) -> [S::u8s; 2] {
        truths_of_8(masks)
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

    #[cfg_attr(optimised, inline(always))]
    fn encode_truths<S: Level>(masks: [MaskOf<S, f32>; 4]) -> [S::u8s; 2] {
        truths_of_32(masks)
    }
}

/// A bf16 is the top of an f32. The low halves of a register's words go to the first register of lanes and
/// the high halves to the second, which needs no shuffle. x86's own conversion would flush subnormals.
impl Stored for bf16 {
    type Lane = f32;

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
    fn encode<S: Level>(lanes: Wide<S, f32>) -> [S::u8s; 2] {
        let [low, high] = lanes.bitcast::<u32>().0;
        let kept: S::u16s = ((low >> 16) | (high & HIGH_HALF)).bitcast();
        let dropped: S::u16s = ((low & !HIGH_HALF) | (high << 16)).bitcast();
        let round_up = (dropped | (kept & 1)).simd_gt(0x8000);
        // The `min` and the saturation each stop a NaN of one sign from carrying into its sign bit.
        [kept.min(0xfffe).cast_signed().saturating_sub(round_up.to_vector()).bitcast(); 2]
    }

    #[cfg_attr(optimised, inline(always))]
    fn encode_truths<S: Level>([first, second, ..]: [MaskOf<S, f32>; 4]) -> [S::u8s; 2] {
        bytes_of::<S>([interleave_halves(first).narrow(interleave_halves(second)); 2])
    }
}

const HIGH_HALF: u32 = 0xffff_0000;

/// Puts the truths of bf16 lanes back in the order of the elements.
#[cfg_attr(optimised, inline(always))]
fn interleave_halves<S: Level>(WideMask([low, high]): MaskOf<S, f32>) -> S::mask16s {
    let [low, high]: [S::u32s; 2] = [low.to_vector().bitcast(), high.to_vector().bitcast()];
    SimdMask::from_vector(((low & !HIGH_HALF) | (high & HIGH_HALF)).bitcast())
}

/// # Safety
///
/// `index + 1` registers are readable at `from`.
#[inline(always)]
unsafe fn register<V, E>(from: *const E, index: usize) -> V {
    // SAFETY: the caller's promise.
    unsafe { ptr::read_unaligned(from.cast::<V>().add(index)) }
}

#[cfg_attr(optimised, inline(always))]
fn bytes_of<S: Level>([low, high]: [S::mask8s; 2]) -> [S::u8s; 2] {
    [(low.to_vector() & 1).bitcast(), (high.to_vector() & 1).bitcast()]
}

#[cfg_attr(optimised, inline(always))]
fn join<S: Level, M: MaskNarrow<S>>([low, high]: [M; 2]) -> M::Narrowed {
    low.narrow(high)
}

#[cfg_attr(optimised, inline(always))]
fn truths_of_8<S: Level>([a, ..]: [MaskOf<S, u8>; 4]) -> [S::u8s; 2] {
    bytes_of::<S>(a.0)
}

#[cfg_attr(optimised, inline(always))]
fn truths_of_16<S: Level>([a, ..]: [MaskOf<S, u16>; 4]) -> [S::u8s; 2] {
    bytes_of::<S>([join(a.0); 2])
}

#[cfg_attr(optimised, inline(always))]
fn truths_of_32<S: Level>([a, b, ..]: [MaskOf<S, u32>; 4]) -> [S::u8s; 2] {
    bytes_of::<S>([join([join(a.0), join(b.0)]); 2])
}

#[cfg_attr(optimised, inline(always))]
fn truths_of_64<S: Level>([a, b, c, d]: [MaskOf<S, u64>; 4]) -> [S::u8s; 2] {
    bytes_of::<S>([join([join([join(a.0), join(b.0)]), join([join(c.0), join(d.0)])]); 2])
}
