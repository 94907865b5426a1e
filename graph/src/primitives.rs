//! What a formula may do.
//!
//! A value stands for many elements at once: a vector's lanes on a CPU, one element a thread on a GPU.
//! Every primitive has exactly one right answer in each lane, and none lets a lane see another. That is
//! why a result's bits cannot depend on the device, the vector width or an element's neighbours.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use skudo_sku::DType;

/// `&`, `|`, `^` and `!`.
pub trait Logic:
    Copy + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
}

impl<T> Logic for T where
    T: Copy + BitAnd<Output = T> + BitOr<Output = T> + BitXor<Output = T> + Not<Output = T>
{
}

/// A truth value in each lane.
pub trait Mask: Logic {
    /// `yes` where this is true, and `no` elsewhere.
    #[inline(always)]
    fn select<V: Lanes<Mask = Self>>(self, yes: V, no: V) -> V {
        V::blend(self, yes, no)
    }
}

/// A number in each lane. Float arithmetic and comparisons follow IEEE 754, and integers wrap.
pub trait Lanes: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    /// What comparisons give.
    type Mask: Mask;

    /// The type of each lane.
    const DTYPE: DType;

    /// The same bits in every lane.
    fn splat_bits(bits: u64) -> Self;

    /// `==`
    fn eq(self, other: Self) -> Self::Mask;

    /// `!=`
    fn ne(self, other: Self) -> Self::Mask;

    /// `<`
    fn lt(self, other: Self) -> Self::Mask;

    /// `<=`
    fn le(self, other: Self) -> Self::Mask;

    /// `>`
    #[inline(always)]
    fn gt(self, other: Self) -> Self::Mask {
        other.lt(self)
    }

    /// `>=`
    #[inline(always)]
    fn ge(self, other: Self) -> Self::Mask {
        other.le(self)
    }

    /// The magnitude. A signed integer's minimum stays as it is.
    fn abs(self) -> Self;

    /// Implements [`Mask::select`].
    fn blend(mask: Self::Mask, yes: Self, no: Self) -> Self;

    /// "If any lane": `other()` where `mask` is true, and `self` elsewhere. When no lane needs `other`, it is skipped.
    fn branch(self, mask: Self::Mask, other: impl FnOnce() -> Self) -> Self;

    /// A [`branch`](Self::branch) that ordinary data does not take, so it may be made slower to speed up the rest.
    #[inline(always)]
    fn slow_path(self, mask: Self::Mask, fix: impl FnOnce() -> Self) -> Self {
        self.branch(mask, fix)
    }

    /// "While any lane": steps each lane's `state` while `unfinished` holds for it, at most `cap` times.
    /// The cap is what keeps a special value from hanging a GPU.
    fn repeat<const N: usize>(
        state: [Self; N],
        cap: u32,
        unfinished: impl Fn([Self; N]) -> Self::Mask,
        step: impl Fn([Self; N]) -> [Self; N],
    ) -> [Self; N];
}

/// Lanes of integers. `<<` and `>>` take a count below the width, and `>>` keeps a signed type's sign.
pub trait Int: Lanes + Logic + Shl<u32, Output = Self> + Shr<u32, Output = Self> {
    /// The unsigned type of the same width.
    type Unsigned: Int<Mask = Self::Mask>;

    /// The width of a lane.
    const BITS: u32 = Self::DTYPE.bits();

    /// Whether lanes can be negative.
    const SIGNED: bool = Self::DTYPE.is_signed_int();

    /// The same number, wrapped, in every lane.
    #[inline(always)]
    fn splat(value: i64) -> Self {
        Self::splat_bits(value as u64)
    }

    /// The same bits, read as unsigned.
    fn unsigned(self) -> Self::Unsigned;

    /// Undoes [`unsigned`](Self::unsigned).
    fn from_unsigned(bits: Self::Unsigned) -> Self;

    /// The lesser.
    fn min(self, other: Self) -> Self;

    /// The greater.
    fn max(self, other: Self) -> Self;

    /// `<<` by each lane's own count, modulo the width.
    fn shl_each(self, counts: Self) -> Self;

    /// `>>` by each lane's own count, modulo the width.
    fn shr_each(self, counts: Self) -> Self;

    /// Divides, reading both as unsigned. A zero divisor gives 0.
    fn unsigned_div(self, divisor: Self) -> Self;
}

/// Lanes of f32 or f64. Every operation rounds once, to nearest even, and keeps subnormals.
pub trait Float: Lanes + Div<Output = Self> + Neg<Output = Self> {
    /// The signed integer type of the same width.
    type Bits: Int<Mask = Self::Mask>;

    /// Whether this is f64.
    const DOUBLE: bool = matches!(Self::DTYPE, DType::F64);

    /// Whether this may end up on a GPU's own inexact arithmetic. Code that only guards against that can be left out.
    #[doc(hidden)]
    const MAY_BE_RELAXED: bool = false;

    /// The stored bits of the significand.
    const FRACTION_BITS: u32 = if Self::DOUBLE { 52 } else { 23 };

    /// The exponent of the largest finite value, which is also the exponent field's bias.
    const MAX_EXPONENT: i32 = if Self::DOUBLE { 1023 } else { 127 };

    /// The same number, rounded, in every lane.
    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self::splat_bits(if Self::DOUBLE { value.to_bits() } else { (value as f32).to_bits().into() })
    }

    /// The same bits, read as an integer.
    fn to_bits(self) -> Self::Bits;

    /// Undoes [`to_bits`](Self::to_bits).
    fn from_bits(bits: Self::Bits) -> Self;

    /// `self * factor + addend`, rounded once.
    fn fma(self, factor: Self, addend: Self) -> Self;

    /// `/`, where the divisor and the quotient lie between 2^-64 and 2^64, or the divisor is 1, or the dividend is +0,
    /// or either is a NaN. A GPU may then skip its checks for overflow and underflow. Any other result is unspecified.
    #[inline(always)]
    fn div_in_range(self, divisor: Self) -> Self {
        self / divisor
    }

    /// The square root.
    fn sqrt(self) -> Self;

    /// The greatest whole number that is no greater.
    fn floor(self) -> Self;

    /// The lesser, or `other` on a tie or a NaN. That is one instruction on x86.
    #[inline(always)]
    fn lesser(self, other: Self) -> Self {
        self.lt(other).select(self, other)
    }

    /// The greater, likewise.
    #[inline(always)]
    fn greater(self, other: Self) -> Self {
        self.gt(other).select(self, other)
    }

    /// As Rust's `as`: truncates, saturates, and gives 0 for a NaN.
    fn to_int(self) -> Self::Bits;

    /// The nearest float.
    fn from_int(whole: Self::Bits) -> Self;
}
