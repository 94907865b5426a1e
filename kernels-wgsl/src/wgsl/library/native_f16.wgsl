
// The conversion drops a NaN's sign, which copysign needs. The zero keeps it from undoing an earlier rounding.
fn f32_from_f16(x: u32) -> u32 {
    return bitcast<u32>(unpack2x16float(x ^ opaque_zero).x) | ((x & 0x8000u) << 16u);
}

fn f16_from_f32(x: u32) -> u32 {
    return f16_pair(x, 0u);
}

// Here it keeps the rounding apart from the operation before it.
fn f16_pair(low: u32, high: u32) -> u32 {
    return pack2x16float(bitcast<vec2<f32>>(vec2(low ^ opaque_zero, high ^ opaque_zero)));
}
