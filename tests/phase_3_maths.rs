//! Powers, angles, lengths, and ops on a float's parts.

mod common;

use common::{Given, assert_gives, assert_result, devices, devices_with, phases, run};
use skudo::{BinaryKind::*, DType::*, Scalar};

#[test]
fn every_sku_matches_the_reference() {
    phases::assert_matches_the_reference(phases::MATHS);
}

#[test]
fn pow_takes_negative_bases() {
    assert_gives(Pow, F32, [-2.0, 3.0], -8.0);
    assert_gives(Pow, F32, [-2.0, 0.25], f32::NAN);
    assert_gives(Pow, F32, [-0.0, -3.0], f32::NEG_INFINITY);
    assert_gives(Pow, F32, [f32::NEG_INFINITY, 0.5], f32::INFINITY);
}

#[test]
fn whole_powers_that_a_float_can_hold_are_exact() {
    for (dtype, limit) in [(F32, 1u64 << 24), (F64, 1 << 53)] {
        let powers = (1..5000u64).flat_map(|base| (0..54).map(move |exponent| (base, exponent)));
        let cases: Vec<_> =
            powers.filter(|&(base, n)| base.checked_pow(n).is_some_and(|power| power <= limit)).collect();
        let bits = |number: u64| Scalar::from(number).to_bits(dtype).unwrap();
        let (a, b): (Vec<_>, Vec<_>) = cases.iter().map(|&(base, n)| (bits(base), bits(n.into()))).unzip();
        for device in devices_with(dtype) {
            let sku = device.sku(Pow, dtype).unwrap();
            for (&(base, n), got) in
                cases.iter().zip(run(&device, sku, [Given::Bits(&a), Given::Bits(&b)], 0.0))
            {
                assert_result(sku, got, base.pow(n).into(), &format!("{base}^{n}"));
            }
        }
    }
}

#[test]
fn integer_pow_wraps_and_takes_negative_exponents() {
    for (base, exponent, power) in
        [(0, 0, 1), (3, 5, -13), (2, -1, 0), (1, -7, 1), (-1, -7, -1), (-1, -128, 1)]
    {
        assert_gives(Pow, I8, [base, exponent], power);
    }
}

#[test]
fn atan2_knows_the_axes() {
    assert_gives(Atan2, F32, [1.0, 0.0], std::f32::consts::FRAC_PI_2);
    assert_gives(Atan2, F64, [-0.0, -0.0], -std::f64::consts::PI);
}

#[test]
fn hypot_neither_overflows_nor_underflows_early() {
    for scale in [2f64.powi(1020), 5e-324] {
        assert_gives(Hypot, F64, [3.0 * scale, 4.0 * scale], 5.0 * scale);
    }
    assert_gives(Hypot, F32, [f32::NAN, f32::INFINITY], f32::INFINITY);
}

/// An approximate square root, such as NVIDIA's under Vulkan, would miss some of these by one step.
#[test]
fn hypot_of_a_zero_is_exactly_the_other_side() {
    let sides: Vec<_> = (0..4000).map(|step| 0x3f80_0000 + 4099 * step).collect();
    for device in devices() {
        let sku = device.sku(Hypot, F32).unwrap();
        assert!(
            run(&device, sku, [Given::Bits(&sides), Given::Number(0.into())], 0.0) == sides,
            "{device:?}"
        );
    }
}

#[test]
fn nextafter_steps_in_the_type_itself() {
    assert_gives(Nextafter, F32, [0.0, -0.0], -0.0);
    assert_gives(Nextafter, F16, [1.0, 2.0], 1.0 + 2f64.powi(-10));
    assert_gives(Nextafter, BF16, [1.0, 0.0], 1.0 - 2f64.powi(-8));
}

#[test]
fn ldexp_takes_exponents_past_the_type() {
    assert_gives(Ldexp, F16, [2f64.powi(-10), 20.0], 1024.0);
    assert_gives(Ldexp, F32, [2f64.powi(-149), 276.0], 2f64.powi(127));
    assert_gives(Ldexp, F32, [1.0, 0.5], f32::NAN);
    assert_gives(Ldexp, F32, [0.0, f32::INFINITY], 0.0);
}
