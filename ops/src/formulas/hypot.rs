use skudo_graph::primitives::{Float, Mask};

use super::float_parts::{infinity, two_to};

/// Sorting the operands makes the result the same either way round.
#[inline(always)]
pub fn hypot<F: Float>(a: F, b: F) -> F {
    let (a, b) = (a.abs(), b.abs());
    let (long, short) = (F::greater(a, b), F::lesser(b, a));
    let (safe, scale) = (F::MAX_EXPONENT * 3 / 8, F::MAX_EXPONENT * 3 / 4);
    let (tiny, huge) = (long.lt(two_to(-safe)), long.gt(two_to(safe)));
    slow_path!(diagonal(long, short), (tiny & long.ne(F::splat(0.0))) | huge | short.eq(infinity()), {
        let (up, down) = (two_to::<F>(scale), two_to::<F>(-scale));
        let (there, back) = (tiny.select(up, down), tiny.select(down, up));
        let length = diagonal(long * there, short * there) * back;
        (a.eq(infinity()) | b.eq(infinity())).select(infinity(), length)
    })
}

/// A zero side must give the other exactly, which NVIDIA's square root under Vulkan does not.
#[inline(always)]
fn diagonal<F: Float>(long: F, short: F) -> F {
    let length = long.fma(long, short * short).sqrt();
    if F::MAY_BE_RELAXED { short.eq(F::splat(0.0)).select(long, length) } else { length }
}
