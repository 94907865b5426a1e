
// WGSL's own conversions may flush subnormals, round either way, and give anything on overflow.
fn f32_from_f16(x: u32) -> u32 {
    let size = x & 0x7fffu;
    let normal = (size << 13u) + select(112u << 23u, 224u << 23u, size >= 0x7c00u);
    return select(normal, bitcast<u32>(f32(size) * 0x1p-24f), size < 0x400u) | ((x & 0x8000u) << 16u);
}

fn f16_from_f32(x: u32) -> u32 {
    let size = x & 0x7fffffffu;
    let subnormal = size < (113u << 23u);
    let wide = select(size - (112u << 23u), (size & 0x7fffffu) | 0x800000u, subnormal);
    let rounded = round_off(wide, select(13u, min(126u - (size >> 23u), 25u), subnormal));
    return select(min(rounded, 0x7c00u), 0x7e00u, size > 0x7f800000u) | ((x >> 16u) & 0x8000u);
}

fn f16_pair(low: u32, high: u32) -> u32 {
    return f16_from_f32(low) | (f16_from_f32(high) << 16u);
}
