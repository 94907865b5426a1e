
// Between the two widths. Names that end in 64 are those of the other files, for f64.
fn f64_from_f32(x: u32) -> u64 {
    let parts = unpack(x);
    let finite = pack64(Parts64(u64(parts.significand) << 32u, parts.exponent - BIAS + BIAS64));
    let size = select(finite, INFINITE64 | (u64(magnitude(x)) << 29u), magnitude(x) >= INFINITE);
    return select(size, 0lu, magnitude(x) == 0) | (u64(x & SIGN) << 32u);
}

fn narrow(significand: u64, exponent: i32) -> u32 {
    return pack(Parts(u32(significand >> 32u) | u32(u32(significand) != 0u), exponent));
}

fn f32_from_f64(x: u64) -> u32 {
    let parts = unpack64(x);
    let size = narrow(parts.significand, parts.exponent - BIAS64 + BIAS);
    return select(size, ~SIGN, magnitude64(x) > INFINITE64) | (u32(x >> 32u) & SIGN);
}

fn f32_from_u64(x: u64) -> u32 {
    let zeros = leading_zeros64(x | 1lu);
    return select(narrow(x << zeros, BIAS + 63 - i32(zeros)), 0u, x == 0lu);
}

fn f32_from_i64(x: u64) -> u32 {
    return f32_from_u64(select(x, 0lu - x, x >= SIGN64)) | (u32(x >> 32u) & SIGN);
}
