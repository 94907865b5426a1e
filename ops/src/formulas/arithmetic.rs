use skudo_graph::primitives::{Float, Int, Lanes, Mask};

#[inline(always)]
pub fn add<V: Lanes>(a: V, b: V) -> V {
    a + b
}

#[inline(always)]
pub fn sub<V: Lanes>(a: V, b: V) -> V {
    a - b
}

#[inline(always)]
pub fn mul<V: Lanes>(a: V, b: V) -> V {
    a * b
}

#[inline(always)]
pub fn div<F: Float>(a: F, b: F) -> F {
    a / b
}

#[inline(always)]
pub fn neg<F: Float>(a: F) -> F {
    -a
}

#[inline(always)]
pub fn sqrt<F: Float>(a: F) -> F {
    a.sqrt()
}

/// `1 / sqrt(a)`.
#[inline(always)]
pub fn rsqrt<F: Float>(a: F) -> F {
    F::splat(1.0) / a.sqrt()
}

#[inline(always)]
pub fn fma<F: Float>(a: F, b: F, c: F) -> F {
    a.fma(b, c)
}

#[inline(always)]
pub fn int_neg<I: Int>(a: I) -> I {
    I::splat(0) - a
}

#[inline(always)]
pub fn int_abs<I: Int>(a: I) -> I {
    a.abs()
}

/// Starts from the nearer end, so that weights 0 and 1 give `a` and `b` exactly.
#[inline(always)]
pub fn lerp<F: Float>(a: F, b: F, weight: F) -> F {
    let near_a = weight.abs().lt(F::splat(0.5));
    near_a.select(a, b) + (b - a) * near_a.select(weight, -(F::splat(1.0) - weight))
}
