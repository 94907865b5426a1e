
fn mul_high(x: u32, y: u32) -> u32 {
    let first = (x >> 16u) * (y & 0xffffu) + (((x & 0xffffu) * (y & 0xffffu)) >> 16u);
    let second = (x & 0xffffu) * (y >> 16u) + (first & 0xffffu);
    return (x >> 16u) * (y >> 16u) + (first >> 16u) + (second >> 16u);
}
