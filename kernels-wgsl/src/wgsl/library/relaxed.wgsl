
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
