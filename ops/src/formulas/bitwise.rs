use skudo_graph::primitives::{Int, Mask};

#[inline(always)]
pub fn and<I: Int>(a: I, b: I) -> I {
    a & b
}

#[inline(always)]
pub fn or<I: Int>(a: I, b: I) -> I {
    a | b
}

#[inline(always)]
pub fn xor<I: Int>(a: I, b: I) -> I {
    a ^ b
}

#[inline(always)]
pub fn not<I: Int>(a: I) -> I {
    !a
}

#[inline(always)]
pub fn shift_left<I: Int>(a: I, count: I) -> I {
    keeps_a_bit(count).select(a.shl_each(count), I::splat(0))
}

#[inline(always)]
pub fn shift_right<I: Int>(a: I, count: I) -> I {
    if I::SIGNED {
        let only_the_sign = I::Unsigned::splat(i64::from(I::BITS) - 1);
        a.shr_each(I::from_unsigned(count.unsigned().min(only_the_sign)))
    } else {
        keeps_a_bit(count).select(a.shr_each(count), I::splat(0))
    }
}

/// Whether `0 <= count < width`.
#[inline(always)]
fn keeps_a_bit<I: Int>(count: I) -> I::Mask {
    (count & I::splat(-i64::from(I::BITS))).eq(I::splat(0))
}
