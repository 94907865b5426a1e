
fn magnitude(x: Bits) -> Bits {
    return x & ~SIGN;
}

// WGSL may assume that no float is a NaN, and may read a subnormal as zero, so these compare integers.
fn ordered(x: Bits, y: Bits) -> bool {
    return (magnitude(x) <= INFINITE) & (magnitude(y) <= INFINITE);
}

fn rank(x: Bits) -> Signed {
    return bitcast<Signed>(select(x, SIGN - x, x >= SIGN));
}

fn float_eq(x: Bits, y: Bits) -> bool {
    return ordered(x, y) & (rank(x) == rank(y));
}

fn float_lt(x: Bits, y: Bits) -> bool {
    return ordered(x, y) & (rank(x) < rank(y));
}

fn float_le(x: Bits, y: Bits) -> bool {
    return ordered(x, y) & (rank(x) <= rank(y));
}

fn float_floor(x: Bits) -> Bits {
    let exponent = i32(magnitude(x) >> FRACTION) - BIAS;
    let fraction = (LEAST_NORMAL - 1) >> u32(clamp(exponent, 0, i32(FRACTION)));
    let whole = select(x, x + fraction, x > SIGN) & ~fraction;
    return select(whole, select(x & SIGN, SIGN | ONE, x > SIGN), exponent < 0);
}
