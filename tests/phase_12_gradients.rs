//! Gradients: each term, the sums over broadcast axes in any layout, and bad input.

mod common;

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use common::{
    Given, assert_refused, cpus, devices, devices_with, download,
    gradients::{self, dirty_workspace},
    placement::{Placement, View, config, place, placed_shape},
    run, upload,
};
use fastrand::Rng;
use proptest::prelude::*;
use skudo::{
    AnyOperand, BinaryCmpKind,
    BinaryKind::{self, *},
    BinaryOp, CpuOptions, DType, Device, DynGradientPlan, DynLayout, Gradient, GradientKind, GradientPlan,
    InPlace, Layout, OpCategory, OpKind, Result, Scalar, Tensor, UnaryKind, broadcast_shapes,
};
use skudo_reference::everyday;

fn bits(values: &[f64], dtype: DType) -> Vec<u64> {
    values.iter().map(|&value| Scalar::Float(value).to_bits(dtype).unwrap()).collect()
}

fn values(bits: &[u64], dtype: DType) -> Vec<f64> {
    bits.iter().map(|&bits| Scalar::from_bits(bits, dtype).to_f64()).collect()
}

/// `da` and `db` where `dy` is all ones.
fn slopes(
    device: &Device,
    op: OpKind,
    dtype: DType,
    [a, b]: [(&[usize], &[f64]); 2],
) -> Result<[Vec<f64>; 2]> {
    let shape = broadcast_shapes(a.0, b.0)?;
    let all = [a.1, b.1, &vec![1.0; shape.iter().product()]].map(|values| bits(values, dtype));
    let sides = gradients::run(device, op, dtype, [(a.0, &all[0]), (b.0, &all[1]), (&shape, &all[2])], 0.3)?;
    Ok(sides.map(|side| values(&side, dtype)))
}

#[track_caller]
fn assert_slopes(op: impl Into<OpKind>, [a, b]: [f64; 2], want: [f64; 2]) {
    let op = op.into();
    for device in devices() {
        let got = slopes(&device, op, DType::F32, [(&[1], &[a]), (&[1], &[b])]).unwrap().concat();
        let is_close = got.iter().zip(want).all(|(got, want)| (got - want).abs() <= 1e-5 * want.abs());
        assert!(is_close, "{op:?} at ({a}, {b}) on {device:?} has {got:?}, not {want:?}");
    }
}

#[test]
fn every_sku_matches_the_reference() {
    for device in devices() {
        let skus = device.skus().iter().filter(|sku| sku.category == OpCategory::Gradient);
        skus.for_each(|sku| gradients::assert_terms_match_the_reference(&device, sku));
    }
}

#[test]
fn gradients_agree_with_finite_differences() -> Result<()> {
    const STEP: f64 = 1e-6;
    let (device, dtype) = (Device::cpu(), DType::F64);
    // None is near a tie or a jump. Ldexp, and pow of a negative number, need the whole `b`s.
    let points = [[1.3, 0.7], [0.4, 2.1], [2.9, -1.7], [-2.2, 0.9], [-0.6, -1.4], [1.7, 3.0], [-1.3, -2.0]];
    for &kind in GradientKind::ALL.iter().filter(|&&kind| kind != GradientKind::ModByConstant) {
        let sku = device.sku(kind.op(), dtype)?;
        let forward = |[a, b]: [f64; 2]| {
            f64::from_bits(
                run(&device, sku, [Given::Bits(&[a.to_bits()]), Given::Bits(&[b.to_bits()])], 0.3)[0],
            )
        };
        let mut compared = 0;
        for (point, side) in
            points.into_iter().flat_map(|point| (0..kind.op().operands()).map(move |side| (point, side)))
        {
            let [above, below] = [STEP, -STEP].map(|step| {
                let mut moved = point;
                moved[side] += step;
                forward(moved)
            });
            let want = (above - below) / (2.0 * STEP);
            if !want.is_nan() {
                let got =
                    slopes(&device, kind.op(), dtype, [(&[], &point[..1]), (&[], &point[1..])])?[side][0];
                assert!((got - want).abs() < 1e-7, "{kind:?}, side {side} at {point:?}: {got}, not {want}");
                compared += 1;
            }
        }
        assert!(compared >= 2, "{kind:?} is defined at too few of the points");
    }
    Ok(())
}

#[test]
fn ties_and_poles_follow_the_documented_rules() {
    for op in [Minimum, Maximum, Fmin, Fmax] {
        assert_slopes(op, [1.0, 1.0], [0.5, 0.5]);
    }
    assert_slopes(Pow, [0.0, 1.0], [1.0, 0.0]);
    assert_slopes(Pow, [2.0, 1.0], [1.0, 2.0 * LN_2]);
    assert_slopes(Pow, [0.0, 0.0], [0.0, 0.0]);
    assert_slopes(Atan2, [1.0, 2.0], [0.4, -0.2]);
    assert_slopes(Atan2, [0.0, 0.0], [0.0, 0.0]);
    assert_slopes(Hypot, [0.0, 0.0], [0.0, 0.0]);
    assert_slopes(Mod, [-5.5, 2.0], [1.0, 3.0]);
    assert_slopes(Remainder, [-5.5, 2.0], [1.0, 2.0]);
    assert_slopes(FloorDivide, [-5.5, 2.0], [0.0, 0.0]);
}

#[test]
fn squares_that_would_overflow_do_no_harm() {
    assert_slopes(Hypot, [3e30, 4e30], [0.6, 0.8]);
    assert_slopes(Atan2, [1e-30, 2e-30], [0.4e30, -0.2e30]);
    assert_slopes(Div, [1e30, 1e25], [1e-25, -1e-20]);
}

#[test]
fn a_term_is_right_where_its_derivative_alone_is_out_of_range() -> Result<()> {
    use DType::*;
    use UnaryKind::*;
    // The op and dtype, `a`, `b` and `dy`, and the side and its term.
    let cases: [(OpKind, _, [f64; 3], _, f64); 12] = [
        (Hypot.into(), F32, [3e38, 3e38, 1.0], 0, FRAC_1_SQRT_2),
        (Hypot.into(), F32, [1e-30, 1e30, 1e30], 0, 1e-30),
        (Atan2.into(), F32, [3e38, 3e38, 6e10], 1, -1e-28),
        (Div.into(), F32, [1e30, 1e-10, 1e-20], 1, -1e30),
        (Div.into(), F32, [1e-30, 1e10, 1e20], 1, -1e-30),
        (Mod.into(), F32, [1e30, 1e-20, 1e-20], 1, -1e30),
        (Pow.into(), F64, [2.0, 1024.0, 1.0], 1, 1.246_065_927_941_783_8e308),
        (Pow.into(), F32, [1e30, -2.0, 1e36], 0, 0.0),
        (Pow.into(), F32, [1e20, 4.0, 1e-30], 0, 4e30),
        (Ldexp.into(), F32, [1.0, 200.0, 0.5f64.powi(100)], 1, 2f64.powi(100) * LN_2),
        (Exp.into(), F32, [100.0, 0.0, 1e-30], 0, 2.688_117_1e13),
        (Tanh.into(), F32, [60.0, 0.0, 1e30], 0, 3.067_059_2e-22),
    ];
    for (op, dtype, operands, side, want) in cases {
        for device in devices_with(dtype) {
            let all = operands.map(|value| bits(&[value], dtype));
            let sides =
                gradients::run(&device, op, dtype, all.each_ref().map(|bits| (&[1][..], &bits[..])), 0.0)?;
            let got = values(&sides[side], dtype)[0];
            assert!((got - want).abs() <= 1e-5 * want.abs(), "{op} at {operands:?} on {device:?} gave {got}");
        }
    }
    Ok(())
}

#[test]
fn binary_op_has_rules_of_its_own() {
    use BinaryOp::*;
    assert_slopes(Mod, [-5.5, 2.0], [1.0, 0.0]);
    assert_slopes(Max, [f64::NAN, 1.0], [0.0, 1.0]);
    assert_slopes(Min, [1.0, f64::NAN], [1.0, 0.0]);
    for op in [BitAnd, BitOr, BitXor, Shl, Shr] {
        assert_slopes(op, [6.0, 3.0], [0.0, 0.0]);
    }
}

#[test]
fn a_broadcast_operand_gets_a_sum_that_is_not_stuck_at_256() -> Result<()> {
    for device in devices() {
        let outer = slopes(&device, Add.into(), DType::F32, [(&[2, 1], &[0.0; 2]), (&[1, 3], &[0.0; 3])])?;
        assert_eq!(outer, [vec![3.0; 2], vec![2.0; 3]], "{device:?}");
        let rows = [(&[100_000, 2][..], &vec![0.0; 200_000][..]), (&[2], &[0.0; 2])];
        assert_eq!(slopes(&device, Add.into(), DType::BF16, rows)?[1], [99_840.0; 2], "{device:?}");
    }
    Ok(())
}

#[test]
fn threads_change_no_bit_of_a_sum() -> Result<()> {
    let shapes: [[&[usize]; 2]; 5] = [
        [&[1201, 517], &[517]],
        [&[67, 9001], &[67, 1]],
        [&[600_001], &[]],
        [&[200_003, 3], &[3]],
        [&[37, 1, 131], &[1, 129, 1]],
    ];
    for [a, b] in shapes {
        let (rng, result) = (&mut Rng::with_seed(12), broadcast_shapes(a, b)?);
        let all = [a, b, &result]
            .map(|shape| (0..shape.iter().product()).map(|_| everyday(rng, DType::F32)).collect::<Vec<_>>());
        let with = |threads| {
            let device = Device::cpu_with(CpuOptions { threads, ..CpuOptions::default() });
            gradients::run(
                &device,
                Mul.into(),
                DType::F32,
                [(a, &all[0]), (b, &all[1]), (&result, &all[2])],
                0.0,
            )
        };
        let alone = with(1)?;
        for threads in [2, 3, 7] {
            assert!(with(threads)? == alone, "{a:?} and {b:?} on {threads} threads");
        }
    }
    Ok(())
}

type Update = fn(DynLayout) -> Gradient<DynLayout>;
const SKIP: Update = |_| Gradient::Skip;
const WRITE: Update = Gradient::Write;
const ADD: Update = Gradient::Add;

/// A gradient of add or mul on small whole numbers, whose sums are exact in any order.
struct Case<'a> {
    op: BinaryKind,
    dtype: DType,
    shape: &'a [usize],
    /// Of `a`, `b`, `dy`, `da` and `db`.
    placements: &'a [Placement; 5],
    updates: [Update; 2],
    /// The side that is given as a number.
    number: Option<usize>,
}

impl Case<'_> {
    fn views(&self) -> Result<[View; 5]> {
        let [a, b] = [0, 1].map(|side| match self.number == Some(side) {
            true => (DynLayout::SCALAR, 0, 1),
            false => self.placements[side].view(self.shape, true),
        });
        let shape = broadcast_shapes(a.0.shape(), b.0.shape())?;
        let whole = |tensor: usize, shape: &[usize]| self.placements[tensor].view(shape, false);
        Ok([a, b, whole(2, &shape), whole(3, a.0.shape()), whole(4, b.0.shape())])
    }

    /// The whole buffer of `da` or `db` after a run, so with its guards and gaps.
    fn expected(&self, views: &[View; 5], buffers: &[Vec<f64>; 5], side: usize) -> Vec<f64> {
        let (view, mut sums) = (&views[3 + side], buffers[3 + side].clone());
        let (own, shape) = (view.0.shape(), views[2].0.shape());
        match self.updates[side](view.0) {
            Gradient::Skip => return sums,
            Gradient::Write(_) => {
                (0..own.iter().product()).for_each(|index| sums[place(view, own, index)] = 0.0)
            }
            Gradient::Add(_) => {}
        }
        for index in 0..shape.iter().product() {
            let [other, dy] =
                [1 - side, 2].map(|tensor| buffers[tensor][place(&views[tensor], shape, index)]);
            sums[place(view, shape, index)] += if self.op == Mul { dy * other } else { dy };
        }
        values(&bits(&sums, self.dtype), self.dtype)
    }

    fn check(&self, devices: &[Device]) -> Result<()> {
        let (views, dtype, mut rng) = (self.views()?, self.dtype, Rng::with_seed(12));
        let buffers = views.map(|(.., len)| (0..len).map(|_| rng.i8(-4..=4).into()).collect::<Vec<f64>>());
        let want = [0, 1].map(|side| self.expected(&views, &buffers, side));
        let wanted = [0, 1].map(|side| self.updates[side](views[3 + side].0));
        for device in devices {
            let [a, b, dy, da, db] =
                buffers.each_ref().map(|buffer| upload(device, dtype, &[buffer.len()], &bits(buffer, dtype)));
            let (inputs, mut outputs) = ([a?, b?, dy?], [da?, db?]);
            let [a, b, dy] = [0, 1, 2].map(|tensor| match self.number == Some(tensor) {
                true => Ok(AnyOperand::Number(buffers[tensor][0].into())),
                false => inputs[tensor].strided(views[tensor].0, views[tensor].1).map(AnyOperand::Tensor),
            });
            let [da, db] = &mut outputs;
            let gradients = [(0, da), (1, db)].map(|(side, tensor)| {
                let (layout, offset, _) = views[3 + side];
                tensor.strided_mut(layout, offset).ok().filter(|_| wanted[side] != Gradient::Skip)
            });
            let plan = DynGradientPlan::select(
                device,
                self.op,
                dtype,
                [0, 1, 2].map(|tensor| views[tensor].0),
                wanted,
            )?;
            plan.run((a?, b?, dy?), None, gradients, &mut dirty_workspace(device, plan.workspace_size())?)?;
            for (side, (output, want)) in outputs.iter().zip(&want).enumerate() {
                let wrong =
                    values(&download(output)?, dtype).iter().zip(want).position(|(got, want)| got != want);
                assert_eq!(
                    wrong,
                    None,
                    "side {side} of {wanted:?} on {device:?}: {}; {}",
                    plan.merged_axes(),
                    plan.loop_shape()
                );
            }
        }
        Ok(())
    }
}

proptest! {
    #![proptest_config(config(700))]

    #[test]
    fn any_layout_is_right_on_the_cpu(
        (shape, placements) in placed_shape(),
        op in prop::sample::select(&[Add, Mul]),
        dtype in prop::sample::select(&[DType::F16, DType::BF16, DType::F32, DType::F64]),
        updates in prop::array::uniform2(prop::sample::select(&[SKIP, WRITE, WRITE, ADD])),
        number in prop::option::weighted(0.15, 0..2usize),
    ) {
        Case { op, dtype, shape: &shape, placements: &placements, updates, number }.check(&cpus())?;
    }
}

/// A GPU compiles a kernel for each op, dtype, update and loop shape, so these cases are chosen and not crossed.
#[test]
fn each_kind_of_sum_is_right_on_every_device() -> Result<()> {
    let plain = Placement::plain(3);
    let transposed = Placement { order: vec![0, 2, 1], ..plain.clone() };
    let scattered = Placement { reversed: vec![false, true, true], gaps: vec![0, 1, 0, 1], ..plain.clone() };
    // The result's shape, the axes that `a` and `b` lack, and how `dy` and the gradients lie.
    let cases = [
        ([3, 67, 35], ["...", "..."], &plain, [WRITE, ADD]),
        ([3, 67, 35], ["...", "..."], &transposed, [SKIP, WRITE]),
        ([3, 401, 35], ["...", "xx."], &plain, [WRITE, WRITE]),
        ([3, 7, 1031], ["...", "..x"], &plain, [WRITE, WRITE]),
        ([9, 67, 35], ["x.x", "..."], &plain, [ADD, SKIP]),
        ([9, 67, 35], [".x.", "x.."], &transposed, [WRITE, ADD]),
        ([9, 67, 35], ["..x", "xx."], &scattered, [ADD, WRITE]),
        ([5, 67, 135], ["...", "xxx"], &scattered, [SKIP, WRITE]),
        ([3, 0, 5], [".x.", "..."], &plain, [WRITE, WRITE]),
        ([3, 0, 5], ["...", ".x."], &scattered, [SKIP, ADD]),
    ];
    for (index, (shape, lacking, others, updates)) in cases.into_iter().enumerate() {
        let [a, b] = lacking.map(|axes| Placement {
            broadcast: axes.chars().map(|axis| axis == 'x').collect(),
            ..plain.clone()
        });
        let placements = &[a, b, others.clone(), others.clone(), others.clone()];
        let case = Case { op: Mul, dtype: DType::F32, shape: &shape, placements, updates, number: None };
        case.check(&devices())?;
        match index {
            2 => Case { op: Add, dtype: DType::BF16, ..case }.check(&devices())?,
            3 => Case { number: Some(1), ..case }.check(&devices())?,
            4 => Case { dtype: DType::F16, ..case }.check(&devices())?,
            5 => Case { dtype: DType::F64, ..case }.check(&devices_with(DType::F64))?,
            _ => {}
        }
    }
    Ok(())
}

#[test]
fn a_bad_description_is_refused() {
    let [wide, row, tall] = [[2, 3], [1, 3], [3, 2]].map(Layout::contiguous);
    for device in devices() {
        let select = |op: OpKind, layouts, db| {
            let wanted = [Gradient::Skip, Gradient::Write(db)];
            let plan = GradientPlan::<f32, 2>::select(&device, op, layouts, wanted);
            assert_eq!(
                plan.is_ok(),
                GradientPlan::<f32, 2>::can_implement(&device, op, layouts, wanted).is_ok()
            );
            plan
        };
        assert_refused(select(Mul.into(), [wide, row, tall], row), &["mul_grad", "dy", "[2, 3]", "[3, 2]"]);
        assert_refused(select(Mul.into(), [wide, row, row], row), &["dy", "[2, 3]", "[1, 3]"]);
        assert_refused(select(Mul.into(), [row, row, wide], row), &["dy", "[1, 3]", "[2, 3]"]);
        assert_refused(select(Mul.into(), [wide, tall, wide], tall), &["do not broadcast"]);
        assert_refused(select(Mul.into(), [wide, row, wide], wide), &["db", "[1, 3]", "[2, 3]"]);
        assert_refused(select(Mul.into(), [wide; 3], Layout::new([2, 3], [0, 1])), &["overlap"]);
        assert_refused(select(BinaryCmpKind::Lt.into(), [wide; 3], wide), &["lt has no gradient"]);
        assert_refused(
            GradientPlan::<i32, 2>::select(&device, Mul, [wide; 3], [Gradient::Skip; 2]),
            &["i32", "f32"],
        );
    }
}

#[test]
fn a_refused_run_writes_nothing() -> Result<()> {
    for device in devices() {
        let full = |shape: [usize; 2], value: f32| {
            Tensor::from_slice(&device, shape, &vec![value; shape[0] * shape[1]])
        };
        let (a, b, mut da, mut db) =
            (full([5000, 3], 1.0)?, full([1, 3], 2.0)?, full([5000, 3], 7.0)?, full([1, 3], 7.0)?);
        let (layouts, wanted) =
            ([a.layout(), b.layout(), a.layout()], [da.layout(), db.layout()].map(Gradient::Write));
        let plan = GradientPlan::select(&device, Mul, layouts, wanted)?;
        let needed = plan.workspace_size();
        let [mut short, mut enough] =
            [dirty_workspace(&device, needed - 1)?, dirty_workspace(&device, needed)?];

        let both = [Some(da.view_mut()), Some(db.view_mut())];
        assert_refused(plan.run(&a, &b, &a, both, &mut short), &["workspace", &needed.to_string()]);
        let both = [Some(da.view_mut()), Some(db.view_mut())];
        assert_refused(plan.run(&a, &b, &b, both, &mut enough), &["for dy", "[1, 3]"]);
        let both = [Some(da.view_mut()), Some(db.view_mut())];
        assert_refused(plan.run(&a, &b, InPlace, both, &mut enough), &["for dy", "InPlace"]);
        let both = [Some(da.view_mut()), Some(db.view_mut())];
        assert_refused(plan.run_weighted(&a, &b, 0.5, &a, both, &mut enough), &["no weight"]);
        assert_refused(plan.run(&a, &b, &a, [Some(da.view_mut()), None], &mut enough), &["for db", "None"]);
        let swapped = [Some(db.view_mut()), Some(da.view_mut())];
        assert_refused(plan.run(&a, &b, &a, swapped, &mut enough), &["for da", "[1, 3]"]);
        assert!(da.to_vec()?.into_iter().chain(db.to_vec()?).all(|element| element == 7.0), "{device:?}");

        plan.run(&a, &b, &a, [Some(da.view_mut()), Some(db.view_mut())], &mut enough)?;
        assert_eq!((da.to_vec()?, db.to_vec()?), (vec![2.0; 15_000], vec![5000.0; 3]), "{device:?}");
    }
    Ok(())
}
