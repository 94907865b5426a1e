
// The GPU's own arithmetic. Each operand passes through a zero that the compiler cannot see, so that it can
// neither reassociate, nor fuse, nor fold a special value away.
var<private> opaque_zero: u32;

fn real(x: Bits) -> Real {
    return bitcast<Real>(x ^ Bits(opaque_zero));
}

fn float_add(x: Bits, y: Bits) -> Bits {
    return bitcast<Bits>(real(x) + real(y));
}

fn float_sub(x: Bits, y: Bits) -> Bits {
    return bitcast<Bits>(real(x) - real(y));
}

fn float_mul(x: Bits, y: Bits) -> Bits {
    return bitcast<Bits>(real(x) * real(y));
}

// WGSL bounds the error only where the divisor and its reciprocal are both normal.
fn float_div(x: Bits, y: Bits) -> Bits {
    let if_huge = select(ONE, ONE - 2 * LEAST_NORMAL, magnitude(y) >= INFINITE - 2 * LEAST_NORMAL);
    let scale = select(if_huge, ONE + Bits(WIDTH) * LEAST_NORMAL, magnitude(y) < LEAST_NORMAL);
    return bitcast<Bits>(real(float_mul(x, scale)) / real(float_mul(y, scale)));
}

fn float_sqrt(x: Bits) -> Bits {
    return select(bitcast<Bits>(sqrt(real(x))), x, (magnitude(x) == 0) | (x == INFINITE));
}

// WGSL's fma may round twice. This adds back what the product (Dekker) and the sum (Knuth) each lost.
fn float_fma(x: Bits, y: Bits, z: Bits) -> Bits {
    let top_half = ~((Bits(2) << (FRACTION / 2u)) - 1);
    let x_high = x & top_half;
    let y_high = y & top_half;
    let x_low = float_sub(x, x_high);
    let y_low = float_sub(y, y_high);
    let product = float_mul(x, y);
    var lost = float_sub(float_mul(x_high, y_high), product);
    lost = float_add(float_add(lost, float_mul(x_high, y_low)), float_mul(x_low, y_high));
    lost = float_add(lost, float_mul(x_low, y_low));

    let sum = float_add(product, z);
    let from_z = float_sub(sum, product);
    lost = float_add(lost, float_add(float_sub(product, float_sub(sum, from_z)), float_sub(z, from_z)));
    return select(float_add(sum, lost), sum, (magnitude(lost) == 0) | (magnitude(lost) >= INFINITE));
}
