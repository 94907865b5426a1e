
fn relaxed_fma(x: Bits, y: Bits, z: Bits) -> Bits {
    return bitcast<Bits>(fma(real(x), real(y), other_real(z)));
}
