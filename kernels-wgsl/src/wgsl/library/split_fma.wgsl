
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
