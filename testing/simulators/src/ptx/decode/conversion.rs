//! `cvt`. An integer result fills a wider register with zeros or its sign, as its own type says.

use super::float::Float;
use crate::ptx::float16;
use crate::ptx::lanes::{Operation, lanewise};
use crate::ptx::types::{Class, Type};

pub fn operation(rounding: &[&str], to: Type, from: Type) -> Option<Operation> {
    let (source, target) = (from.width(), to.width());
    // A float's bits, or 0 for an integer.
    let float_bits =
        |ty: Type| if ty.class == Class::Float { Some(ty.bits) } else { ty.is_integer().then_some(0) };
    Some(match (rounding, float_bits(to)?, float_bits(from)?) {
        ([], 0, 0) => lanewise(move |[a, ..]| target.extend(source.extend(a))),
        ([], 32, 16) => lanewise(|[a, ..]| float16::widen(a as u16).result()),
        ([], 64, 32) => lanewise(|[a, ..]| f64::from(f32::read(a)).result()),
        (["rn"], 16, 32) => lanewise(|[a, ..]| float16::narrow(f32::read(a)).into()),
        (["rn"], 32, 64) => lanewise(|[a, ..]| (f64::read(a) as f32).result()),
        (["rn"], 32, 0) if from.is_signed() => {
            lanewise(move |[a, ..]| (source.extend(a) as i64 as f32).result())
        }
        (["rn"], 64, 0) if from.is_signed() => {
            lanewise(move |[a, ..]| (source.extend(a) as i64 as f64).result())
        }
        (["rn"], 32, 0) => lanewise(move |[a, ..]| (source.extend(a) as f32).result()),
        (["rn"], 64, 0) => lanewise(move |[a, ..]| (source.extend(a) as f64).result()),
        ([mode], 0 | 32, 32) => to_whole::<f32>(mode, to, from)?,
        ([mode], 0 | 64, 64) => to_whole::<f64>(mode, to, from)?,
        _ => return None,
    })
}

/// Rounds two f32s into one word, the first into its upper half.
pub fn packed(to_bf16: bool) -> Operation {
    let narrow = if to_bf16 { float16::narrow_to_bf16 } else { float16::narrow };
    lanewise(move |[high, low, ..]| {
        u64::from(narrow(f32::read(high))) << 16 | u64::from(narrow(f32::read(low)))
    })
}

fn to_whole<F: Float>(mode: &str, to: Type, from: Type) -> Option<Operation> {
    match mode {
        "rni" => Some(rounded::<F>(f64::round_ties_even, to, from)),
        "rzi" => Some(rounded::<F>(f64::trunc, to, from)),
        "rmi" => Some(rounded::<F>(f64::floor, to, from)),
        "rpi" => Some(rounded::<F>(f64::ceil, to, from)),
        _ => None,
    }
}

fn rounded<F: Float>(round: impl Fn(f64) -> f64 + Send + Sync + 'static, to: Type, from: Type) -> Operation {
    if to == from {
        return lanewise(move |[a, ..]| F::nearest(round(F::read(a).into())).result());
    }
    let target = to.width();
    let (lowest, highest) = (target.extend(target.sign) as i64, target.mask - target.sign);
    // Integers saturate. A NaN gives 0, or only the top bit if either type has 64 bits.
    let for_nan = if from.bits == 64 || to.bits == 64 { target.extend(1 << (to.bits - 1)) } else { 0 };
    lanewise(move |[a, ..]| match round(F::read(a).into()) {
        whole if whole.is_nan() => for_nan,
        whole if whole < 0.0 => (whole as i64).max(lowest) as u64,
        whole => (whole as u64).min(highest),
    })
}
