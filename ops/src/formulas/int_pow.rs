use skudo_graph::primitives::{Int, Mask};

#[inline(always)]
pub fn int_pow<I: Int>(base: I, exponent: I) -> I {
    if !I::SIGNED {
        return square_and_multiply(base, exponent);
    }
    // Only 1 and -1 have whole negative powers, and for those the exponent's parity decides.
    let (zero, one) = (I::splat(0), I::splat(1));
    let negative = exponent.lt(zero);
    let power = square_and_multiply(base.unsigned(), negative.select(exponent & one, exponent).unsigned());
    (negative & base.abs().ne(one)).select(zero, I::from_unsigned(power))
}

#[inline(always)]
fn square_and_multiply<I: Int>(base: I, exponent: I) -> I {
    let (zero, one) = (I::splat(0), I::splat(1));
    let (power, bits) = ((exponent & one).eq(one).select(base, one), exponent >> 1);
    let [power, ..] = repeat!([power, base, bits], I::BITS, bits.ne(zero), {
        let squared = base * base;
        [power * (bits & one).eq(one).select(squared, one), squared, bits >> 1]
    });
    power
}
