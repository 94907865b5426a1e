//! Linear interpolation.

mod common;

use common::{Given, assert_result, devices, phases, run};
use skudo::{BinaryKind::Lerp, DType::F32};

#[test]
fn every_sku_matches_the_reference() {
    phases::assert_matches_the_reference(phases::LERP);
}

#[test]
fn weights_zero_and_one_give_the_ends_exactly() {
    let [a, b] = [1e8f32, 1.0].map(|end| [end.to_bits().into()]);
    for device in devices() {
        let sku = device.sku(Lerp, F32).unwrap();
        for (weight, want) in [(0.0, 1e8), (1.0, 1.0)] {
            let got = run(&device, sku, [Given::Bits(&a), Given::Bits(&b)], weight);
            assert_result(sku, got[0], want.into(), &format!("(1e8, 1) at {weight}"));
        }
    }
}
