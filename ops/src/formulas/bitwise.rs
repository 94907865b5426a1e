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

#[inline(always)]
pub fn logical_not<I: Int>(a: I) -> I {
    a ^ I::splat(1)
}

/// The sideways addition: counts in fields of 2, 4 and 8 bits, and then adds the bytes. It needs unsigned lanes.
#[inline(always)]
pub fn count_ones<I: Int>(a: I) -> I {
    let twos = a - ((a >> 1) & I::splat(0x5555_5555_5555_5555));
    let low_twos = I::splat(0x3333_3333_3333_3333);
    let fours = (twos & low_twos) + ((twos >> 2) & low_twos);
    let mut sums = (fours + (fours >> 4)) & I::splat(0x0f0f_0f0f_0f0f_0f0f);
    for stage in 3..I::BITS.ilog2() {
        sums = sums + (sums >> (1 << stage));
    }
    sums & I::splat(0x7f)
}

/// Smears the highest one downwards.
#[inline(always)]
pub fn leading_zeros<I: Int>(mut a: I) -> I {
    for stage in 0..I::BITS.ilog2() {
        a = a | (a >> (1 << stage));
    }
    count_ones(!a)
}

#[inline(always)]
pub fn trailing_zeros<I: Int>(a: I) -> I {
    count_ones(!a & (a - I::splat(1)))
}
