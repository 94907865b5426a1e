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

/// An element type as the inner loop sees it. A *block* is as many elements as a [`Wide`] has lanes.
pub trait Stored: Element {
    type Lane: Lane;

    /// This element in every lane.
    fn repeat<S: Level>(self) -> Wide<S, Self::Lane>;

    /// # Safety
    ///
    /// A block is readable at `from`.
    unsafe fn load<S: Level>(from: *const Self) -> Wide<S, Self::Lane>;

    /// The bytes to store. A block of 16-bit floats fills only the first register.
    fn encode<S: Level>(lanes: Wide<S, Self::Lane>) -> [S::u8s; 2];

    /// A 0 or 1 for each lane, in the order of the elements, starting in the first register.
    fn encode_truths<S: Level>(mask: MaskOf<S, Self::Lane>) -> [S::u8s; 2];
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
                // SAFETY: a register has the layout of an array of its lanes, and two hold a block.
                unsafe { Wide([register(from, 0), register(from, 1)]) }
            }

            #[cfg_attr(optimised, inline(always))]
            fn encode<S: Level>(lanes: Wide<S, Self>) -> [S::u8s; 2] {
                lanes.bitcast::<u8>().0
            }

            #[cfg_attr(optimised, inline(always))]
            fn encode_truths<S: Level>(mask: MaskOf<S, Self>) -> [S::u8s; 2] {
                $truths::<S>(mask.0)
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
    fn encode_truths<S: Level>(mask: MaskOf<S, u8>) -> [S::u8s; 2] {
        truths_of_8::<S>(mask.0)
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
        // SAFETY: a block of 16-bit elements fills one register.
        Wide(S::widen_f16(unsafe { register(from, 0) }))
    }

    #[cfg_attr(optimised, inline(always))]
    fn encode<S: Level>(lanes: Wide<S, f32>) -> [S::u8s; 2] {
        [S::narrow_f16(lanes.0).bitcast(); 2]
    }

    #[cfg_attr(optimised, inline(always))]
    fn encode_truths<S: Level>(mask: MaskOf<S, f32>) -> [S::u8s; 2] {
        truths_of_32::<S>(mask.0)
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
        // SAFETY: a block of 16-bit elements fills one register.
        let words: S::u32s = unsafe { register(from, 0) };
        Wide::<S, u32>([words << 16, words & HIGH_HALF]).bitcast()
    }

    #[cfg_attr(optimised, inline(always))]
    fn encode<S: Level>(lanes: Wide<S, f32>) -> [S::u8s; 2] {
        // Rounding a NaN's payload up could carry into its sign.
        let lanes = lanes.patch(
            lanes.ne(lanes),
            #[inline(always)]
            || Wide::of(f32::NAN),
        );
        let [low, high] = lanes.bitcast::<u32>().0;
        let kept: S::u16s = ((low >> 16) | (high & HIGH_HALF)).bitcast();
        let dropped: S::u16s = ((low & !HIGH_HALF) | (high << 16)).bitcast();
        let round_up = (dropped | (kept & 1)).simd_gt(0x8000);
        [(kept.cast_signed() - round_up.to_vector()).bitcast(); 2]
    }

    #[cfg_attr(optimised, inline(always))]
    fn encode_truths<S: Level>(WideMask([low, high]): MaskOf<S, f32>) -> [S::u8s; 2] {
        let truths: S::u16s = ((low.to_vector() & 1) | (high.to_vector() & (1 << 16))).bitcast();
        [truths.relaxed_narrow(truths); 2]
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

#[cfg_attr(optimised, inline(always))]
fn truths_of_8<S: Level>([low, high]: [S::mask8s; 2]) -> [S::u8s; 2] {
    [(low.to_vector() & 1).bitcast(), (high.to_vector() & 1).bitcast()]
}

#[cfg_attr(optimised, inline(always))]
fn truths_of_16<S: Level>([low, high]: [S::mask16s; 2]) -> [S::u8s; 2] {
    truths_of_8::<S>([low.narrow(high); 2])
}

#[cfg_attr(optimised, inline(always))]
fn truths_of_32<S: Level>([low, high]: [S::mask32s; 2]) -> [S::u8s; 2] {
    truths_of_16::<S>([low.narrow(high); 2])
}

#[cfg_attr(optimised, inline(always))]
fn truths_of_64<S: Level>([low, high]: [S::mask64s; 2]) -> [S::u8s; 2] {
    truths_of_32::<S>([low.narrow(high); 2])
}
