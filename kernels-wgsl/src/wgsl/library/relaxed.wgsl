
// The GPU's own arithmetic. Each operand passes through a zero that the compiler cannot see, so that it can
// neither reassociate, nor fuse, nor fold a special value away.
fn real(x: Bits) -> Real {
    return bitcast<Real>(x ^ Bits(opaque_zero));
}

// A right operand has a zero of its own, or x / x and x - x would be folded where a region shows both to be x.
fn other_real(x: Bits) -> Real {
    return bitcast<Real>(x ^ Bits(other_zero));
}

fn relaxed_add(x: Bits, y: Bits) -> Bits {
    return bitcast<Bits>(real(x) + other_real(y));
}

fn relaxed_sub(x: Bits, y: Bits) -> Bits {
    return bitcast<Bits>(real(x) - other_real(y));
}

fn relaxed_mul(x: Bits, y: Bits) -> Bits {
    return bitcast<Bits>(real(x) * real(y));
}

fn relaxed_div_in_range(x: Bits, y: Bits) -> Bits {
    return bitcast<Bits>(real(x) / other_real(y));
}

// WGSL bounds the error only where the divisor and its reciprocal are both normal.
fn relaxed_div(x: Bits, y: Bits) -> Bits {
    let if_huge = select(ONE, ONE - 2 * LEAST_NORMAL, magnitude(y) >= INFINITE - 2 * LEAST_NORMAL);
    let scale = select(if_huge, ONE + Bits(WIDTH) * LEAST_NORMAL, magnitude(y) < LEAST_NORMAL);
    return relaxed_div_in_range(relaxed_mul(x, scale), relaxed_mul(y, scale));
}

fn relaxed_sqrt(x: Bits) -> Bits {
    return select(bitcast<Bits>(sqrt(real(x))), x, (magnitude(x) == 0) | (x == INFINITE));
}

// WGSL's fma may round twice. This adds back what the product (Dekker) and the sum (Knuth) each lost.
fn relaxed_fma(x: Bits, y: Bits, z: Bits) -> Bits {
    let top_half = ~((Bits(2) << (FRACTION / 2u)) - 1);
    let x_high = x & top_half;
    let y_high = y & top_half;
    let x_low = relaxed_sub(x, x_high);
    let y_low = relaxed_sub(y, y_high);
    let product = relaxed_mul(x, y);
    var lost = relaxed_sub(relaxed_mul(x_high, y_high), product);
    lost = relaxed_add(relaxed_add(lost, relaxed_mul(x_high, y_low)), relaxed_mul(x_low, y_high));
    lost = relaxed_add(lost, relaxed_mul(x_low, y_low));

    let sum = relaxed_add(product, z);
    let from_z = relaxed_sub(sum, product);
    lost = relaxed_add(lost, relaxed_add(relaxed_sub(product, relaxed_sub(sum, from_z)), relaxed_sub(z, from_z)));
    return select(relaxed_add(sum, lost), sum, (magnitude(lost) == 0) | (magnitude(lost) >= INFINITE));
}
