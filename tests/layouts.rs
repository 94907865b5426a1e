//! Any layout gives the right element in the right place, and leaves every other byte alone.

mod common;

use common::{
    AnyPlan, devices_with, devices_with_both, download,
    placement::{Placement, config, place, placed_shape},
};
use proptest::prelude::*;
use skudo::{
    BinaryCmpKind, BinaryKind, DType, Device, DynLayout, InPlace, OpKind, Result, Scalar, UnaryKind,
};
use skudo_reference::{everyday, expected};

#[derive(Clone, Copy, Debug)]
enum Form {
    Tensors,
    Scalar(usize),
    InPlace([bool; 2]),
}

fn form() -> impl Strategy<Value = Form> {
    let in_place =
        prop::sample::select(&[[true, false], [false, true], [true, true]]).prop_map(Form::InPlace);
    prop_oneof![4 => Just(Form::Tensors), 1 => (0..2usize).prop_map(Form::Scalar), 2 => in_place]
}

/// Each element size is widened or narrowed. A GPU has a kernel for each pair and loop shape, so there are few.
const CASTS: [(DType, DType); 4] =
    [(DType::U8, DType::F64), (DType::F16, DType::I32), (DType::I64, DType::BF16), (DType::F32, DType::I8)];

proptest! {
    #![proptest_config(config(1500))]

    #[test]
    fn any_layout_is_right(
        (shape, placements) in placed_shape(),
        dtype in prop::sample::select(&[DType::U8, DType::F16, DType::BF16, DType::I32, DType::F64]),
        compare in prop::bool::weighted(0.3),
        form in form(),
    ) {
        let in_place = matches!(form, Form::InPlace(_));
        let op = if compare && !in_place { BinaryCmpKind::Lt.into() } else { BinaryKind::Sub.into() };
        check(&devices_with(dtype), op, dtype, &shape, &placements, form)?;
    }
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn any_layout_of_a_cast_is_right((shape, placements) in placed_shape(), (from, to) in prop::sample::select(&CASTS)) {
        check(&devices_with_both(from, to), OpKind::Cast(to), from, &shape, &placements, Form::Tensors)?;
    }

    #[test]
    fn any_layout_of_a_unary_op_is_right((shape, placements) in placed_shape(), form in form()) {
        check(&devices_with(DType::F16), UnaryKind::Neg.into(), DType::F16, &shape, &placements, form)?;
    }
}

#[test]
fn narrow_transposes_are_right() -> Result<()> {
    let plain = Placement::plain(2);
    let placements = [plain.clone(), Placement { order: vec![1, 0], ..plain.clone() }, plain];
    for (dtype, short) in
        [DType::U8, DType::F16].into_iter().flat_map(|dtype| (2..17).map(move |short| (dtype, short)))
    {
        for shape in [19, 20, 36, 1500].into_iter().flat_map(|long| [[short, long], [long, short]]) {
            check(&common::cpus(), BinaryKind::Sub.into(), dtype, &shape, &placements, Form::Tensors)?;
        }
    }
    Ok(())
}

/// Past most caches, where results are streamed.
#[test]
fn large_layouts_are_right() -> Result<()> {
    let plain = Placement::plain(2);
    let transposed = Placement { order: vec![1, 0], ..plain.clone() };
    let row = Placement { broadcast: vec![true, false], ..plain.clone() };
    for b in [&plain, &transposed, &row] {
        let placements = [plain.clone(), b.clone(), plain.clone()];
        check(
            &[Device::cpu()],
            BinaryKind::Sub.into(),
            DType::I64,
            &[1531, 1543],
            &placements,
            Form::Tensors,
        )?;
    }
    for (from, to) in [(DType::I32, DType::F64), (DType::F64, DType::F32)] {
        let placements = [(); 3].map(|()| plain.clone());
        check(&[Device::cpu()], OpKind::Cast(to), from, &[2031, 1543], &placements, Form::Tensors)?;
    }
    Ok(())
}

fn check(
    devices: &[Device],
    op: OpKind,
    dtype: DType,
    shape: &[usize],
    placements: &[Placement; 3],
    form: Form,
) -> Result<()> {
    let output = devices[0].sku(op, dtype)?.dtype.output;
    let mut views = [0, 1, 2].map(|side| placements[side].view(shape, side != 2));
    let rng = &mut fastrand::Rng::with_seed(0);
    let mut fill = |side: usize, dtype| (0..views[side].2).map(|_| everyday(rng, dtype)).collect::<Vec<_>>();
    let mut buffers = [fill(0, dtype), fill(1, dtype), fill(2, output)];
    let number = Scalar::Int(3);
    for side in 0..2 {
        match form {
            Form::Scalar(which) if which == side => {
                (views[side], buffers[side]) = ((DynLayout::SCALAR, 0, 1), vec![number.to_bits(dtype)?]);
            }
            Form::InPlace(sides) if sides[side] => {
                (views[side], buffers[side]) = (views[2], buffers[2].clone())
            }
            _ => {}
        }
    }

    let mut want = buffers[2].clone();
    for index in 0..shape.iter().product() {
        let [a, b] =
            [0, 1].map(|side| Scalar::from_bits(buffers[side][place(&views[side], shape, index)], dtype));
        want[place(&views[2], shape, index)] = expected(op, dtype, a, b, 0.0).unwrap();
    }

    for device in devices {
        let upload = |side: usize, dtype| common::upload(device, dtype, &[views[side].2], &buffers[side]);
        let (a, b, mut out) = (upload(0, dtype)?, upload(1, dtype)?, upload(2, output)?);
        let (a, b) = (a.strided(views[0].0, views[0].1)?, b.strided(views[1].0, views[1].1)?);
        let view = out.strided_mut(views[2].0, views[2].1)?;
        let plan = AnyPlan::select(device, op, dtype, views.map(|(layout, ..)| layout))?;
        match form {
            Form::Scalar(0) => plan.run(number, b, view),
            Form::Scalar(_) => plan.run(a, number, view),
            Form::InPlace([true, true]) => plan.run(InPlace, InPlace, view),
            Form::InPlace([true, _]) => plan.run(InPlace, b, view),
            Form::InPlace(_) => plan.run(a, InPlace, view),
            Form::Tensors => plan.run(a, b, view),
        }?;
        let wrong = download(&out)?.iter().zip(&want).position(|(got, want)| got != want);
        assert_eq!(
            wrong,
            None,
            "a wrong element on {device:?}: {}; {}",
            plan.0.merged_axes(),
            plan.0.loop_shape()
        );
    }
    Ok(())
}
