//! A quick way to see that a result is correctly rounded, without asking the reference.
//!
//! It estimates each result in f64, and vouches for a kernel's bits if the estimate rounds to them. It takes
//! only finite operands other than zero, so every special case still goes to the reference.

use std::sync::LazyLock;

use skudo::{BinaryCmpKind, BinaryKind, DType, FloatBitKind, OpKind, Scalar};
use skudo_reference::expected;

pub fn value(bits: u16, dtype: DType) -> f64 {
    Scalar::from_bits(bits.into(), dtype).to_f64()
}

pub fn is_ordinary(value: f64) -> bool {
    value.is_finite() && value != 0.0
}

/// `a op b` for each `b`, before the last rounding. It is empty for an op that has no estimate.
pub fn estimates(op: OpKind, dtype: DType, a: f64, bs: &[f64], weight: f64) -> Vec<f64> {
    use BinaryCmpKind as Cmp;
    use BinaryKind::*;
    use FloatBitKind as Bit;
    // A loop for each op, so that the simple ones vectorise.
    fn each<T: Into<f64>>(bs: &[f64], estimate: impl Fn(f64) -> T) -> Vec<f64> {
        bs.iter().map(|&b| estimate(b).into()).collect()
    }
    let (single, whole, weight) = (a as f32, a as i32, weight as f32);
    match op {
        OpKind::Binary(Add) => each(bs, |b| single + b as f32),
        OpKind::Binary(Sub) => each(bs, |b| single - b as f32),
        OpKind::Binary(Mul) => each(bs, |b| (a * b) as f32),
        OpKind::Binary(Div) => each(bs, |b| (a / b) as f32),
        OpKind::Binary(FloorDivide) => each(bs, |b| (a / b).floor()),
        OpKind::Binary(Remainder) => each(bs, |b| libm::fmod(a, b)),
        OpKind::Binary(Mod) => each(bs, |b| match libm::fmod(a, b) {
            0.0 => 0f32.copysign(b as f32),
            rest if (rest < 0.0) != (b < 0.0) => (rest + b) as f32,
            rest => rest as f32,
        }),
        OpKind::Binary(Pow) => each(bs, |b| a.powf(b)),
        OpKind::Binary(Atan2) => each(bs, |b| a.atan2(b)),
        OpKind::Binary(Hypot) => each(bs, |b| (a * a + b * b).sqrt()),
        OpKind::Binary(Copysign) => each(bs, |b| a.copysign(b)),
        OpKind::Binary(Nextafter) => {
            let towards = |b: f64| expected(op, dtype, a.into(), b.into(), 0.0).expect("it takes floats");
            let [below, above] = [f64::MIN, f64::MAX].map(|b| value(towards(b) as u16, dtype));
            each(bs, |b| if b == a { a } else { if b < a { below } else { above } })
        }
        OpKind::Binary(Ldexp) => each(bs, |b| match b.clamp(-400.0, 400.0) as i32 {
            _ if b.abs() < 1e9 && f64::from(b as i32) != b => f64::NAN,
            exponent => a * f64::from_bits(((exponent + 1023) as u64) << 52),
        }),
        OpKind::Binary(Minimum | Fmin) => each(bs, |b| a.min(b)),
        OpKind::Binary(Maximum | Fmax) => each(bs, |b| a.max(b)),
        OpKind::Binary(Lerp) if weight.abs() < 0.5 => each(bs, |b| single + weight * (b as f32 - single)),
        OpKind::Binary(Lerp) => each(bs, |b| b as f32 - (b as f32 - single) * (1.0 - weight)),
        OpKind::Compare(Cmp::Eq) => each(bs, |b| a == b),
        OpKind::Compare(Cmp::Ne) => each(bs, |b| a != b),
        OpKind::Compare(Cmp::Gt) => each(bs, |b| a > b),
        OpKind::Compare(Cmp::Ge) => each(bs, |b| a >= b),
        OpKind::Compare(Cmp::Lt) => each(bs, |b| a < b),
        OpKind::Compare(Cmp::Le) => each(bs, |b| a <= b),
        OpKind::FloatBit(Bit::And) => each(bs, |b| whole & b as i32),
        OpKind::FloatBit(Bit::Or) => each(bs, |b| whole | b as i32),
        OpKind::FloatBit(Bit::Xor) => each(bs, |b| whole ^ b as i32),
        OpKind::FloatBit(Bit::LeftShift) => each(bs, |b| whole.unbounded_shl(b as i32 as u32)),
        OpKind::FloatBit(Bit::RightShift) => each(bs, |b| whole.unbounded_shr(b as i32 as u32)),
        _ => Vec::new(),
    }
}

/// For each 16-bit result's bits, the least and greatest bits of an f64 that rounds to it.
pub struct Rounding(Vec<[u64; 2]>);

impl Rounding {
    pub fn to(dtype: DType) -> &'static Self {
        static F16: LazyLock<Rounding> = LazyLock::new(|| Rounding::to_float(DType::F16));
        static BF16: LazyLock<Rounding> = LazyLock::new(|| Rounding::to_float(DType::BF16));
        static BOOL: LazyLock<Rounding> = LazyLock::new(|| Rounding(vec![[0; 2], [1f64.to_bits(); 2]]));
        match dtype {
            DType::F16 => &F16,
            DType::BF16 => &BF16,
            _ => &BOOL,
        }
    }

    #[inline]
    pub fn gives(&self, estimate: f64, result: u16) -> bool {
        let bits = if estimate.is_nan() { f64::NAN } else { estimate }.to_bits();
        self.0.get(usize::from(result)).is_some_and(|&[least, greatest]| least <= bits && bits <= greatest)
    }

    fn to_float(dtype: DType) -> Self {
        let size = |bits: u16| value(bits, dtype);
        // Halfway to the next value. Past the largest, that is where the next would be.
        let tie_above = |bits: u16| match size(bits + 1) {
            f64::INFINITY => size(bits) + (size(bits) - size(bits - 1)) / 2.0,
            next => size(bits).midpoint(next),
        };
        let range = |bits: u16| {
            let (sign, magnitude) = (u64::from(bits >> 15) << 63, bits & 0x7fff);
            let loses_ties = u64::from(magnitude & 1);
            match size(magnitude) {
                nan if nan.is_nan() => return [f64::NAN.to_bits(); 2],
                0.0 => [0, tie_above(0).to_bits()],
                f64::INFINITY => [tie_above(magnitude - 1), f64::INFINITY].map(f64::to_bits),
                _ => [
                    tie_above(magnitude - 1).to_bits() + loses_ties,
                    tie_above(magnitude).to_bits() - loses_ties,
                ],
            }
            .map(|bits| bits | sign)
        };
        Self((0..=u16::MAX).map(range).collect())
    }
}

#[cfg(test)]
mod tests {
    use skudo::Device;
    use skudo_reference::pairs;

    use super::*;

    #[test]
    fn the_screen_vouches_for_the_reference_and_for_neither_neighbour() {
        let device = Device::cpu();
        for dtype in [DType::F16, DType::BF16] {
            let [a, b] = pairs(dtype, 2000, 1).map(|side| side.into_iter().map(|x| value(x as u16, dtype)));
            let ordinary: Vec<_> = a.zip(b).filter(|&(a, b)| is_ordinary(a) && is_ordinary(b)).collect();
            for op in OpKind::all() {
                let Ok(sku) = device.sku(op, dtype) else { continue };
                let rounding = Rounding::to(sku.dtype.output);
                for (&(a, b), weight) in ordinary.iter().zip([0.3, 0.75].into_iter().cycle()) {
                    let Some(&estimate) = estimates(op, dtype, a, &[b], weight).first() else { continue };
                    let want = expected(op, dtype, a.into(), b.into(), weight).unwrap() as u16;
                    let others = [want.wrapping_sub(1), want.wrapping_add(1), want ^ 0x8000];
                    let vouches = |bits| rounding.gives(estimate, bits);
                    assert!(vouches(want), "{sku} of ({a}, {b})");
                    assert!(estimate.is_nan() || !others.into_iter().any(vouches), "{sku} of ({a}, {b})");
                }
            }
        }
    }
}
