//! Reductions: every SKU, the cases that have gone wrong elsewhere, and bad input.

mod common;

use common::{
    assert_refused, cpus, devices, download,
    gradients::dirty_workspace,
    reducing::{assert_rows_match_the_reference, floats, reduce, values},
    upload,
};
use skudo::{
    BatchPlan, DType, Device, DynLayout, DynPlan, ElementwiseRegion, InPlace, Layout, OpCategory,
    ReduceKind::{self, *},
    ReducePlan, Result, Tensor, TensorRef,
};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

#[track_caller]
fn assert_reduces(kind: ReduceKind, dtype: DType, row: &[f64], want: f64) {
    for device in devices() {
        let x = floats(&device, dtype, &[1, row.len()], row).unwrap();
        let got = values(&reduce(&device, kind, 1, &x).unwrap()).unwrap()[0];
        let is_same = got.to_bits() == want.to_bits() || (got.is_nan() && want.is_nan());
        assert!(is_same, "{kind:?} of {:?} on {device:?} is {got}, not {want}", &row[..row.len().min(8)]);
    }
}

#[test]
fn every_sku_matches_the_reference() -> Result<()> {
    for device in devices() {
        let skus: Vec<_> = device.skus().iter().filter(|sku| sku.category == OpCategory::Reduction).collect();
        assert!(skus.len() >= 56, "{device:?}");
        skus.into_iter().try_for_each(|sku| assert_rows_match_the_reference(&device, sku))?;
    }
    Ok(())
}

#[test]
fn special_values_follow_the_documented_rules() {
    use DType::{F16, F32};
    assert_reduces(Mean, F16, &vec![1.0; 65_520], 1.0);
    assert_reduces(ArgmaxI32, F32, &[3.0, NAN, 1.0, 5.0], 1.0);
    assert_reduces(ArgminI32, F32, &[1.0, 0.0, -0.0], 1.0);
    assert_reduces(Amax, F32, &[-0.0, 0.0, -0.0], 0.0);
    assert_reduces(Amin, F32, &[0.0, NAN, -INF], NAN);
    assert_reduces(Sum, F32, &[-0.0, -0.0], 0.0);
    assert_reduces(Logsumexp, F32, &[-INF, -INF], -INF);
    assert_reduces(Logsumexp, F32, &[INF, -INF, 1.0], INF);
    assert_reduces(Logsumexp, F32, &[-1e30, 2f64.powi(100)], 2f64.powi(100));
    assert_reduces(Var, F32, &[40_000.0, 40_001.0, 40_002.0, 40_003.0], 1.25);
    for (kind, want) in [(Sum, 0.0), (Prod, 1.0), (Mean, NAN), (Var, NAN), (Logsumexp, -INF)] {
        assert_reduces(kind, F32, &[], want);
    }
    assert_reduces(Any, DType::Bool, &[], 0.0);
    assert_reduces(All, DType::Bool, &[], 1.0);
}

#[test]
fn a_variance_takes_a_correction() -> Result<()> {
    let select =
        |kind| ReducePlan::select(&Device::cpu(), kind, .., Layout::contiguous([3]), Layout::contiguous([]));
    let mut out = Tensor::<f32, 0>::zeros(&Device::cpu(), [])?;
    for (correction, want) in [(1, 4.0), (3, f32::INFINITY), (4, f32::INFINITY)] {
        select(Var)?.with_correction(correction)?.run(&[1f32, 3., 5.], &mut out, &mut [])?;
        assert_eq!(out.to_vec()?, [want]);
    }
    assert_refused(select(Sum)?.with_correction(1), &["only var"]);
    Ok(())
}

#[test]
fn a_sum_of_48_million_tenths_is_within_its_bound() -> Result<()> {
    let (cpu, tenths) = (Device::cpu(), vec![0.1f32; 48_000_000]);
    for columns in [1, 3] {
        let (x, mut sums) =
            (TensorRef::new(&tenths, [tenths.len() / columns, columns])?, vec![0f32; columns]);
        let plan = ReducePlan::<f32, 2>::select(&cpu, Sum, 0, x.layout(), Layout::contiguous([columns]))?;
        plan.run(x, &mut sums, &mut vec![0; plan.workspace_size()])?;
        let want = f64::from(0.1f32) * (tenths.len() / columns) as f64;
        assert!(
            sums.iter().all(|&sum| (f64::from(sum) - want).abs() <= want * 64.0 * 0.5f64.powi(24)),
            "{sums:?}"
        );
    }
    Ok(())
}

/// Overlapping rows give that many terms from little memory.
#[test]
fn a_reduction_goes_past_two_to_the_31_terms() -> Result<()> {
    const SIDE: usize = 46_400;
    let (cpu, mut elements) = (Device::cpu(), vec![1i32; 2 * SIDE - 1]);
    elements[2 * SIDE - 2] = 5;
    let (x, one) =
        (TensorRef::strided(&elements, Layout::new([SIDE; 2], [1, 1]), 0)?, Layout::contiguous([1]));
    let select = |kind| ReducePlan::<i32, 2>::select(&cpu, kind, .., x.layout(), one);
    let (sum, argmax, mut total, mut index) = (select(Sum)?, select(Argmax)?, [0i32], [0i64]);
    sum.run(x, &mut total, &mut vec![0; sum.workspace_size()])?;
    argmax.run(x, &mut index, &mut vec![0; argmax.workspace_size()])?;
    assert_eq!((total, index), ([(SIDE * SIDE + 4) as i32], [(SIDE * SIDE - 1) as i64]));
    assert_refused(select(ArgmaxI32), &["argmax_i32", "2152960000", "i64"]);
    Ok(())
}

#[test]
fn columns_and_scattered_axes_give_the_bits_of_rows() -> Result<()> {
    let rng = &mut fastrand::Rng::with_seed(0);
    for device in devices() {
        for (kind, dtype) in [(Sum, DType::BF16), (Var, DType::F32), (ArgminI32, DType::U8)] {
            for [outer, results, inner] in
                [[700, 37, 1], [9000, 3, 1], [35, 5, 9], [5, 3, 64], [1, 1, 70_001]]
            {
                let sku = device.sku(kind, dtype)?;
                let bits = skudo_reference::row_sample(sku, outer * results * inner, rng);
                let got = download(&reduce(
                    &device,
                    kind,
                    [0, -1],
                    &upload(&device, dtype, &[outer, results, inner], &bits)?,
                )?)?;
                for (result, got) in got.chunks(1).enumerate() {
                    let row: Vec<_> =
                        bits.chunks(inner).skip(result).step_by(results).flatten().copied().collect();
                    let verdict = skudo_reference::check_row(sku, &[&row], got);
                    verdict.unwrap_or_else(|fault| panic!("{sku} of [{outer}, {results}, {inner}]: {fault}"));
                }
            }
        }
    }
    Ok(())
}

#[test]
fn a_bad_description_is_refused() -> Result<()> {
    let ([x, empty], row) = ([[2, 3], [2, 0]].map(Layout::contiguous), Layout::contiguous([2]));
    for device in devices() {
        let select = |kind, axes: &[isize], x| {
            let plan = ReducePlan::<f32, 2>::select(&device, kind, axes, x, row);
            assert_eq!(
                plan.is_ok(),
                ReducePlan::<f32, 2>::can_implement(&device, kind, axes, x, row).is_ok()
            );
            plan
        };
        select(Sum, &[-1], x)?;
        for axis in [2, -3, 99, isize::MIN] {
            assert_refused(select(Sum, &[axis], x), &[&format!("no axis {axis}")]);
        }
        assert_refused(select(Sum, &[1, 1], x), &["axis 1", "twice"]);
        assert_refused(select(Sum, &[1, -1], x), &["axis -1", "twice"]);
        assert_refused(select(Amax, &[1], empty), &["amax", "[2, 0]", "empty"]);
        assert_refused(select(ArgminI32, &[1], empty), &["argmin", "empty"]);
        assert_refused(select(Sum, &[0], x), &["sum", "[1, 3]", "[2]"]);
        assert_refused(select(Any, &[1], x), &["any", "f32", "bool"]);
        assert_refused(
            DynPlan::select_unary(&device, Sum, DType::F32, [DynLayout::SCALAR; 2]),
            &["ReducePlan"],
        );
        assert_refused(
            BatchPlan::select(&device, &ElementwiseRegion::of(Sum, DType::F32)?),
            &["another kind of plan"],
        );
    }
    Ok(())
}

#[test]
fn a_refused_run_writes_nothing() -> Result<()> {
    for device in cpus().into_iter().take(1).chain(common::gpus()) {
        let x = Tensor::from_slice(&device, [1000, 40], &[2f32; 40_000])?;
        let mut out = Tensor::from_slice(&device, [40], &[7f32; 40])?;
        let plan = ReducePlan::select(&device, Mean, 0, x.layout(), out.layout())?;
        let needed = plan.workspace_size();
        let [mut short, mut enough] =
            [dirty_workspace(&device, needed - 1)?, dirty_workspace(&device, needed)?];
        assert_refused(plan.run(&x, &mut out, &mut short), &["workspace", &needed.to_string()]);
        assert_refused(plan.run(InPlace, &mut out, &mut enough), &["InPlace"]);
        assert_refused(plan.run(x.view().transpose(0, 1)?, &mut out, &mut enough), &["[40, 1000]"]);
        assert_refused(plan.run(&x, &mut Tensor::<i64, 1>::zeros(&device, [40])?, &mut enough), &["i64"]);
        assert_eq!(out.to_vec()?, [7.0; 40]);
        plan.run(&x, &mut out, &mut enough)?;
        assert_eq!(out.to_vec()?, [2.0; 40]);
    }
    Ok(())
}
