//! The six comparisons.

mod common;

use common::{Given, assert_gives, devices, phases, run};
use skudo::{BinaryCmpKind::*, BinaryCmpPlan, DType::*, Tensor, f16};

#[test]
fn every_sku_matches_the_reference() {
    phases::assert_matches_the_reference(phases::COMPARISONS);
}

#[test]
fn only_ne_is_true_of_a_nan() {
    for op in [Eq, Ne, Gt, Ge, Lt, Le] {
        assert_gives(op, F32, [f32::NAN; 2], op == Ne);
    }
}

#[test]
fn a_scalar_is_rounded_to_the_dtype_first() {
    let stored = [f16::from_f32(0.1).to_bits().into()];
    for device in devices() {
        let sku = device.sku(Eq, F16).unwrap();
        assert_eq!(run(&device, sku, [Given::Bits(&stored), Given::Number(0.1.into())], 0.0), [1]);
    }
}

#[test]
fn any_true_equals_scalar_true_and_gives_exactly_one() {
    for device in devices() {
        for truth in [1, 2, 255] {
            let operands = [Given::Bits(&[truth; 32]), Given::Number(true.into())];
            assert_eq!(run(&device, device.sku(Eq, Bool).unwrap(), operands, 0.0), [1; 32]);
        }
    }
}

#[test]
fn empty_tensors_give_an_empty_mask() -> skudo::Result<()> {
    for device in devices() {
        let x = Tensor::<f32, 4>::zeros(&device, [2, 1, 1, 0])?;
        let shape = skudo::broadcast_shapes(&x.layout().shape(), &x.layout().shape())?;
        assert_eq!(shape, [2, 1, 1, 0]);
        let mut mask = Tensor::zeros(&device, [2, 1, 1, 0])?;
        BinaryCmpPlan::select(&device, Eq, [x.layout(), x.layout(), mask.layout()])?
            .run(&x, &x, &mut mask)?;
        assert!(mask.to_vec()?.is_empty());
    }
    Ok(())
}
