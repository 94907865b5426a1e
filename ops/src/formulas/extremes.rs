use skudo_graph::primitives::{Float, Int, Mask};

use super::float_parts::is_nan;

/// The two orders of comparison disagree only on zeros and NaNs, where or-ing gives -0 and a NaN.
#[inline(always)]
pub fn minimum<F: Float>(a: F, b: F) -> F {
    F::from_bits(F::lesser(a, b).to_bits() | F::lesser(b, a).to_bits())
}

/// The greater. A NaN wins.
#[inline(always)]
pub fn maximum<F: Float>(a: F, b: F) -> F {
    -minimum(-a, -b)
}

#[inline(always)]
pub fn fmin<F: Float>(a: F, b: F) -> F {
    minimum(is_nan(a).select(b, a), is_nan(b).select(a, b))
}

#[inline(always)]
pub fn fmax<F: Float>(a: F, b: F) -> F {
    -fmin(-a, -b)
}

#[inline(always)]
pub fn int_minimum<I: Int>(a: I, b: I) -> I {
    a.min(b)
}

#[inline(always)]
pub fn int_maximum<I: Int>(a: I, b: I) -> I {
    a.max(b)
}

/// Whether an element is its row's extreme. If any is a NaN, so is that.
#[inline(always)]
pub fn is_extreme<F: Float>(x: F, extreme: F) -> F::Mask {
    x.eq(extreme) | is_nan(x)
}
