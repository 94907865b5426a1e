//! Integer division works on magnitudes, so nothing traps: `MIN / -1` wraps, and a zero divisor gives 0.

use skudo_graph::primitives::{Int, Mask};

#[inline(always)]
pub fn int_div<I: Int>(a: I, b: I) -> I {
    if !I::SIGNED {
        return a.unsigned_div(b);
    }
    let size = a.abs().unsigned_div(b.abs());
    signs_differ(a, b).select(I::splat(0) - size, size)
}

#[inline(always)]
pub fn int_remainder<I: Int>(a: I, b: I) -> I {
    rest_after(int_div(a, b), a, b)
}

#[inline(always)]
pub fn int_floor_divide<I: Int>(a: I, b: I) -> I {
    let quotient = int_div(a, b);
    if I::SIGNED {
        rounded_up(rest_after(quotient, a, b), b).select(quotient - I::splat(1), quotient)
    } else {
        quotient
    }
}

#[inline(always)]
pub fn int_modulo<I: Int>(a: I, b: I) -> I {
    let rest = int_remainder(a, b);
    if I::SIGNED { rounded_up(rest, b).select(rest + b, rest) } else { rest }
}

#[inline(always)]
fn rest_after<I: Int>(quotient: I, a: I, b: I) -> I {
    b.eq(I::splat(0)).select(b, a - quotient * b)
}

/// Whether truncating gave more than the floor.
#[inline(always)]
fn rounded_up<I: Int>(rest: I, b: I) -> I::Mask {
    signs_differ(rest, b) & rest.ne(I::splat(0))
}

#[inline(always)]
fn signs_differ<I: Int>(a: I, b: I) -> I::Mask {
    (a ^ b).lt(I::splat(0))
}
