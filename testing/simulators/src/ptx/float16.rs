//! Conversions between the 16-bit floats and `.f32`.

const NAN: u16 = 0x7fff;
const INFINITY: u16 = 0x7c00;
const SIGN: u16 = 0x8000;
/// The spacing of subnormals, 2^-24.
const TINIEST: f32 = 1.0 / (1 << 24) as f32;
/// The difference between the two exponent biases, in an f16's exponent field.
const REBIAS: u32 = (127 - 15) << 10;
/// The fraction bits that only an f32 has.
const EXTRA_BITS: u32 = 13;

pub fn widen(half: u16) -> f32 {
    let magnitude = match half & !SIGN {
        subnormal @ ..0x400 => f32::from(subnormal) * TINIEST,
        normal @ ..INFINITY => f32::from_bits((u32::from(normal) + REBIAS) << EXTRA_BITS),
        INFINITY => f32::INFINITY,
        _ => f32::NAN,
    };
    if half & SIGN == 0 { magnitude } else { -magnitude }
}

/// Rounds to nearest, with ties to even.
pub fn narrow(single: f32) -> u16 {
    if single.is_nan() {
        return NAN;
    }
    let magnitude = if single.abs() < 1024.0 * TINIEST {
        (single.abs() / TINIEST).round_ties_even() as u16
    } else {
        let bits = single.abs().to_bits();
        let just_under_half = (1 << (EXTRA_BITS - 1)) - 1;
        let rounded = (bits + just_under_half + (bits >> EXTRA_BITS & 1)) >> EXTRA_BITS;
        (rounded - REBIAS).min(INFINITY.into()) as u16
    };
    if single.is_sign_negative() { magnitude | SIGN } else { magnitude }
}

/// Rounds to nearest, with ties to even.
pub fn narrow_to_bf16(single: f32) -> u16 {
    let (kept, dropped) = ((single.to_bits() >> 16) as u16, single.to_bits() as u16);
    if single.is_nan() {
        NAN
    } else {
        kept + u16::from(dropped > 0x8000 || (dropped == 0x8000 && kept & 1 == 1))
    }
}
