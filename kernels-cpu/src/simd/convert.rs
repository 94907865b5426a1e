//! Casts. They change the width of a lane, which no vector trait can be generic over, so each is plain code on one
//! element that the compiler vectorises.

use std::{mem::MaybeUninit, ptr};

use fearless_simd::prelude::*;
use half::{bf16, f16};
use skudo_graph::{minifloat, rounding::BITS_BELOW_HALVES};
use skudo_sku::{Bool, DType, Element, F8E4M3, F8E5M2};

use super::{Level, Stored, Wide};

/// The most elements in two registers.
const MOST: usize = 128;

/// An element on its way to another type. Inlining removes the tag, and the widening too.
#[derive(Clone, Copy)]
pub enum Number {
    Signed(i64),
    Unsigned(u64),
    Single(f32),
    Double(f64),
}

/// A type that casts read and write.
pub trait Convert: Element {
    /// What stands for an element between memory and a [`Number`]. f16 and the 8-bit floats are converted in
    /// whole registers of f32s.
    type Staged: Copy;

    fn number(staged: Self::Staged) -> Number;

    fn stage(number: Number) -> Self::Staged;
}

/// How many elements [`convert`] takes. Their results fill one register or two.
pub const fn converted_at_once<S: Level, A: Element, B: Element>() -> usize {
    let to_half = matches!(B::DTYPE, DType::F16 | DType::BF16);
    let registers = if size_of::<B>() < size_of::<A>() || to_half { 1 } else { 2 };
    registers * S::u8s::LEN / size_of::<B>()
}

/// # Safety
///
/// [`converted_at_once`] elements are readable at `from`.
#[cfg_attr(optimised, inline(always))]
pub unsafe fn convert<S: Level, A: Convert, B: Convert>(from: *const A) -> [S::u8s; 2] {
    let len = converted_at_once::<S, A, B>();
    let (mut widened, mut staged) =
        (MaybeUninit::<[f32; MOST]>::uninit(), MaybeUninit::<[B::Staged; MOST]>::uninit());
    let (widened, staged) = (widened.as_mut_ptr().cast::<f32>(), staged.as_mut_ptr().cast::<B::Staged>());
    // SAFETY: each step reads the `len` elements that the caller vouches for, or that the step before wrote.
    unsafe {
        let mut source = from.cast::<A::Staged>();
        if matches!(A::DTYPE, DType::F16) {
            let at_once = len.min(S::u16s::LEN);
            for register in 0..len / at_once {
                let mut halves = S::u16s::splat(S::get(), 0);
                ptr::copy_nonoverlapping(from.add(register * at_once), (&raw mut halves).cast(), at_once);
                widened.add(register * at_once).cast::<[S::f32s; 2]>().write_unaligned(S::widen_f16(halves));
            }
            source = widened.cast();
        }
        let width = 2 * S::f32s::LEN;
        if let Some(format) = A::DTYPE.minifloat() {
            let bytes = widened.cast::<i32>();
            for index in 0..len.max(width) {
                bytes.add(index).write(if index < len {
                    from.cast::<u8>().add(index).read().into()
                } else {
                    0
                });
            }
            for lanes in 0..len.div_ceil(width) {
                let floats: Wide<S, f32> = minifloat::decode(i32::load(bytes.add(lanes * width)), format);
                widened.add(lanes * width).cast::<Wide<S, f32>>().write_unaligned(floats);
            }
            source = widened.cast();
        }
        for index in 0..len {
            staged.add(index).write(B::stage(A::number(source.add(index).read())));
        }
        if matches!(B::DTYPE, DType::F16) {
            return [S::narrow_f16(staged.cast::<[S::f32s; 2]>().read_unaligned()).bitcast(); 2];
        }
        if let Some(format) = B::DTYPE.minifloat() {
            let mut registers = [S::u8s::splat(S::get(), 0); 2];
            for (index, register) in registers.iter_mut().enumerate().take(len / S::u8s::LEN) {
                let floats = staged.cast::<f32>().add(index * S::u8s::LEN);
                *register = low_bytes::<S>(
                    minifloat::encode(f32::load(floats), format),
                    minifloat::encode(f32::load(floats.add(width)), format),
                );
            }
            return registers;
        }
        let last = len * size_of::<B>() / S::u8s::LEN - 1;
        [staged.cast::<S::u8s>().read_unaligned(), staged.cast::<S::u8s>().add(last).read_unaligned()]
    }
}

/// The low byte of each lane, in order.
#[cfg_attr(optimised, inline(always))]
fn low_bytes<S: Level>(first: Wide<S, i32>, second: Wide<S, i32>) -> S::u8s {
    let ([a, b], [c, d]) = (first.bitcast::<u32>().0, second.bitcast::<u32>().0);
    a.narrow(b).narrow(c.narrow(d))
}

/// As `as`, which the compiler does not vectorise. Integers under 32 bits are converted as i32.
macro_rules! saturate {
    ($float:ident: $from:ty => $to:ty, through $wide:ty) => {{
        let (lowest, beyond) = (<$to>::MIN as $from, (<$to>::MAX as u128 + 1) as $from);
        let inside = if $float < beyond { $float } else { 0.0 };
        // SAFETY: this is no NaN, and truncates to a value of the type.
        let whole = unsafe { (if inside > lowest { inside } else { lowest }).to_int_unchecked::<$wide>() };
        (if $float >= beyond { <$to>::MAX as $wide } else { whole }) as $to
    }};
}

macro_rules! integers {
    ($($int:ty: $variant:ident, through $wide:ty;)*) => {$(
        impl Convert for $int {
            type Staged = Self;

            #[inline(always)]
            fn number(staged: Self) -> Number {
                Number::$variant(staged.into())
            }

            #[inline(always)]
            fn stage(number: Number) -> Self {
                match number {
                    Number::Signed(whole) => whole as Self,
                    Number::Unsigned(whole) => whole as Self,
                    Number::Single(float) => saturate!(float: f32 => $int, through $wide),
                    Number::Double(float) => saturate!(float: f64 => $int, through $wide),
                }
            }
        }
    )*};
}

integers! {
    i8: Signed, through i32; i16: Signed, through i32; i32: Signed, through i32; i64: Signed, through i64;
    u8: Unsigned, through i32; u16: Unsigned, through i32; u32: Unsigned, through u32; u64: Unsigned, through u64;
}

macro_rules! floats {
    ($($float:ty: $variant:ident),*) => {$(
        impl Convert for $float {
            type Staged = Self;

            #[inline(always)]
            fn number(staged: Self) -> Number {
                Number::$variant(staged)
            }

            #[inline(always)]
            fn stage(number: Number) -> Self {
                match number {
                    Number::Signed(whole) => whole as Self,
                    Number::Unsigned(whole) => whole as Self,
                    Number::Single(float) => float as Self,
                    Number::Double(float) => float as Self,
                }
            }
        }
    )*};
}

floats!(f32: Single, f64: Double);

impl Convert for Bool {
    type Staged = u8;

    #[inline(always)]
    fn number(byte: u8) -> Number {
        Number::Unsigned(byte.min(1).into())
    }

    #[inline(always)]
    fn stage(number: Number) -> u8 {
        u8::from(match number {
            Number::Signed(whole) => whole != 0,
            Number::Unsigned(whole) => whole != 0,
            Number::Single(float) => float != 0.0,
            Number::Double(float) => float != 0.0,
        })
    }
}

macro_rules! through_f32 {
    ($($float:ty),*) => {$(
        impl Convert for $float {
            type Staged = f32;

            #[inline(always)]
            fn number(staged: f32) -> Number {
                Number::Single(staged)
            }

            /// Any integer that f32 would round is far past the largest value.
            #[inline(always)]
            fn stage(number: Number) -> f32 {
                if let Number::Double(float) = number { ready_for_halves(float) } else { f32::stage(number) }
            }
        }
    )*};
}

through_f32!(f16, F8E4M3, F8E5M2);

impl Convert for bf16 {
    type Staged = u16;

    #[inline(always)]
    fn number(bits: u16) -> Number {
        Number::Single(f32::from_bits(u32::from(bits) << 16))
    }

    #[inline(always)]
    fn stage(number: Number) -> u16 {
        let float = match number {
            Number::Single(float) => float,
            Number::Double(float) => ready_for_halves(float),
            // The compiler drops the rest of these for a type that is known to be narrow.
            Number::Signed(whole) => {
                fit(whole as u64, whole.unsigned_abs(), |bits| Number::Signed(bits as i64))
            }
            Number::Unsigned(whole) => fit(whole, whole, Number::Unsigned),
        };
        let bits = float.to_bits();
        // With an `if` for a NaN, the compiler leaves this scalar on AVX2.
        let ones_if_nan = ((0x7f80_0000 - (bits & 0x7fff_ffff) as i32) >> 31) as u32;
        ((bits.wrapping_add(0x7fff + (bits >> 16 & 1)) | ones_if_nan) >> 16) as u16
    }
}

/// An integer as an f32 that rounds to 16 bits as the integer would.
#[inline(always)]
fn fit(bits: u64, magnitude: u64, number: impl Fn(u64) -> Number) -> f32 {
    let in_f64 = f64::stage(number(if magnitude >> 53 == 0 { bits } else { round_to_odd(bits, 11) }));
    if magnitude >> 24 == 0 { f32::stage(number(bits)) } else { ready_for_halves(in_f64) }
}

#[inline(always)]
fn ready_for_halves(float: f64) -> f32 {
    f64::from_bits(round_to_odd(float.to_bits(), BITS_BELOW_HALVES)) as f32
}

/// Clears the low bits, and sets the one above them if any was set.
#[inline(always)]
fn round_to_odd(bits: u64, dropped: u32) -> u64 {
    let low = (1 << dropped) - 1;
    (bits | ((bits & low) + low)) & !low
}
