
fn f32_from_bf16(x: u32) -> u32 {
    return x << 16u;
}

fn bf16_from_f32(x: u32) -> u32 {
    return select(round_off(x, 16u), (x >> 16u) | 0x40u, (x & 0x7fffffffu) > 0x7f800000u);
}

fn bf16_pair(low: u32, high: u32) -> u32 {
    return bf16_from_f32(low) | (bf16_from_f32(high) << 16u);
}

// Drops the last bits, rounding to nearest even.
fn round_off(x: u32, bits: u32) -> u32 {
    return (x + (1u << (bits - 1u)) - 1u + ((x >> bits) & 1u)) >> bits;
}
