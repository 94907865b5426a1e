//! A `ScalarOpIr` from `create_comparison`, run with a `BinaryCmpKind`.

use skudo::{
    BinaryCmpKind::*,
    DType, Device, DynTensor, Tensor, f16,
    ir::{BoolStore::*, IntOperationIr::*, *},
};

use super::{model::bits, recorder::Outcome};
use crate::common::{devices, devices_with};

fn comparison(dtype: impl Into<DTypeIr>, number: ScalarIr, store: BoolStore) -> ScalarOpIr {
    let x = TensorIr::uninit(TensorId::new(0), [4], dtype).read_only();
    ScalarOpIr::create_comparison(x, number, DTypeIr::Bool(store), || TensorId::new(1))
}

fn mask(device: &Device, kind: skudo::BinaryCmpKind, ir: &ScalarOpIr, x: &DynTensor) -> Outcome<Vec<u64>> {
    let fused = ProgramPlan::select(device, [(kind, ir)], [ir.lhs.id])?.run_allocating(x)?;
    let unfused = ProgramPlan::select_unfused(device, [(kind, ir)], [ir.lhs.id])?.run_allocating(x)?;
    assert_eq!((fused[0].dtype(), bits(&fused[0])), (ir.out.dtype.stored(), bits(&unfused[0])));
    Ok(bits(&fused[0]))
}

#[test]
fn each_kind_fills_each_store_with_zeros_and_ones() -> Outcome {
    let kinds = [
        (Eq, [0, 1, 0, 0]),
        (Ne, [1, 0, 1, 1]),
        (Gt, [0, 0, 1, 0]),
        (Ge, [0, 1, 1, 0]),
        (Lt, [1, 0, 0, 0]),
        (Le, [1, 1, 0, 0]),
    ];
    for device in devices() {
        // The number is rounded to f16, so it finds the stored 0.1.
        let x = Tensor::from_slice(&device, [4], &[-1.0, 0.1, 7.0, f32::NAN].map(f16::from_f32))?.into();
        for ((kind, want), store) in
            kinds.into_iter().flat_map(|kind| [Native, U8, U32].map(|store| (kind, store)))
        {
            let ir = comparison(DType::F16, ScalarIr::Float(0.1), store);
            assert_eq!(mask(&device, kind, &ir, &x)?, want, "{kind:?} into {store:?} on {device}");
        }
    }
    Ok(())
}

#[test]
fn the_greatest_u64_is_compared_exactly() -> Outcome {
    for device in devices_with(DType::U64) {
        let x = Tensor::from_slice(&device, [4], &[0, u64::MAX - 1, u64::MAX, 1])?.into();
        assert_eq!(
            mask(&device, Eq, &comparison(DType::U64, ScalarIr::UInt(u64::MAX), U32), &x)?,
            [0, 0, 1, 0]
        );
    }
    Ok(())
}

#[test]
fn anything_but_zero_is_true_in_each_store() -> Outcome {
    for device in devices() {
        let bytes = Tensor::from_slice(&device, [4], &[0u8, 1, 2, 255])?.into();
        let words = Tensor::from_slice(&device, [4], &[0u32, 1, 2, 256])?.into();
        for (store, x) in [(Native, &bytes), (U8, &bytes), (U32, &words)] {
            let ir = comparison(DTypeIr::Bool(store), ScalarIr::Bool(true), store);
            assert_eq!(mask(&device, Eq, &ir, x)?, [0, 1, 1, 1], "{store:?} on {device}");
        }
    }
    Ok(())
}

#[test]
fn a_comparison_fuses_with_the_operations_before_it() -> Outcome {
    let x = TensorIr::uninit(TensorId::new(0), [4], DType::I32);
    let low_bit = ScalarOpIr::create(x.read_only(), ScalarIr::Int(1), || TensorId::new(1));
    let even = ScalarOpIr::create_comparison(low_bit.out.last_use(), ScalarIr::Int(0), DType::Bool, || {
        TensorId::new(2)
    });
    let low_bit = BitwiseAndScalar(low_bit);
    for device in devices() {
        let mut plan =
            ProgramPlan::select(&device, [Operation::Int(&low_bit), Operation::Compare(Eq, &even)], [x.id])?;
        let mut mask = Tensor::<u8, 1>::zeros(&device, [4])?;
        plan.run(Tensor::from_slice(&device, [4], &[-2, -1, 4, 7])?, &mut mask)?;
        assert_eq!((plan.launches(), mask.to_vec()?), (1, vec![1, 0, 1, 0]));
    }
    Ok(())
}

#[test]
fn a_comparison_needs_a_bool_result() {
    let x = TensorIr::uninit(TensorId::new(0), [4], DType::I32).read_only();
    let ir = ScalarOpIr::create(x, ScalarIr::Int(1), || TensorId::new(1));
    let refusal = ProgramPlan::select(&Device::cpu(), [(Lt, &ir)], [ir.lhs.id]).unwrap_err().to_string();
    assert_eq!(refusal, "operation 0, lt: tensor 1 is declared as i32, but the operation needs a bool dtype");
}

#[test]
fn a_number_that_the_dtype_cannot_hold_gets_the_true_answer() -> Outcome {
    for device in devices() {
        let x = Tensor::from_slice(&device, [4], &[0u8, 6, 7, 255])?.into();
        for (kind, number, want) in [
            (Lt, ScalarIr::Int(256), [1; 4]),
            (Eq, ScalarIr::Int(-1), [0; 4]),
            (Gt, ScalarIr::Float(6.5), [0, 0, 1, 1]),
        ] {
            for store in [U8, U32] {
                assert_eq!(mask(&device, kind, &comparison(DType::U8, number, store), &x)?, want, "{kind:?}");
            }
        }
    }
    Ok(())
}
