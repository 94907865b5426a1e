//! Any layout gives the right element in the right place, and leaves every other byte alone.

mod common;

use common::devices_with;
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use skudo::{
    BinaryCmpKind, BinaryKind, DType, Device, DynLayout, DynPlan, DynTensor, InPlace, OpKind, Result, Scalar,
};
use skudo_reference::{everyday, expected};

/// How one operand lies in its buffer, described for each axis of the result.
#[derive(Clone, Debug)]
struct Placement {
    /// Axes with smaller ranks lie further apart.
    order: Vec<u8>,
    broadcast: Vec<bool>,
    reversed: Vec<bool>,
    /// Unused steps after each axis, and between adjacent elements.
    gaps: Vec<usize>,
    /// Guard elements before and after.
    margin: usize,
}

#[derive(Clone, Copy, Debug)]
enum Form {
    Tensors,
    Scalar(usize),
    InPlace([bool; 2]),
}

/// A layout, the offset of its index 0, and the length of its buffer.
type View = (DynLayout, usize, usize);

impl Placement {
    fn plain(rank: usize) -> Self {
        let no = vec![false; rank];
        Self { order: vec![0; rank], broadcast: no.clone(), reversed: no, gaps: vec![0; rank + 1], margin: 3 }
    }

    fn view(&self, result: &[usize], may_broadcast: bool) -> View {
        let shrunk = |axis: usize| if may_broadcast && self.broadcast[axis] { 1 } else { result[axis] };
        let shape: Vec<_> = (0..result.len()).map(shrunk).collect();
        let mut axes: Vec<_> = (0..shape.len()).collect();
        axes.sort_by_key(|&axis| self.order[axis]);
        let (mut strides, mut offset, mut span) =
            (vec![0; shape.len()], self.margin, 1 + self.gaps[shape.len()]);
        for axis in axes.into_iter().rev() {
            strides[axis] = if self.reversed[axis] { -(span as isize) } else { span as isize };
            offset += usize::from(self.reversed[axis]) * span * shape[axis].saturating_sub(1);
            span *= shape[axis].max(1) + self.gaps[axis];
        }
        (DynLayout::new(&shape, &strides).unwrap(), offset, span + 2 * self.margin)
    }
}

fn placement(rank: usize) -> impl Strategy<Value = Placement> {
    let each = |chance| prop::collection::vec(prop::bool::weighted(chance), rank);
    let order = prop_oneof![Just(vec![0; rank]), prop::collection::vec(any::<u8>(), rank)];
    let gaps = prop::collection::vec(prop_oneof![8 => Just(0), 1 => 1..3usize], rank + 1);
    (order, each(0.25), each(0.12), gaps, 0..70usize).prop_map(
        |(order, broadcast, reversed, gaps, margin)| Placement { order, broadcast, reversed, gaps, margin },
    )
}

fn shape() -> impl Strategy<Value = Vec<usize>> {
    use prop::collection::vec;
    prop_oneof![
        1 => vec(0..4usize, 0..=8),
        2 => vec(1..4usize, 0..=8),
        1 => vec(1..40_000usize, 1),
        3 => vec(1..300usize, 2),
        2 => vec(1..40usize, 3),
        2 => (1..3000usize, 1..20usize, any::<bool>()).prop_map(|(a, b, tall)| if tall { vec![a, b] } else { vec![b, a] }),
    ]
}

fn form() -> impl Strategy<Value = Form> {
    let in_place =
        prop::sample::select(&[[true, false], [false, true], [true, true]]).prop_map(Form::InPlace);
    prop_oneof![4 => Just(Form::Tensors), 1 => (0..2usize).prop_map(Form::Scalar), 2 => in_place]
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_layout_is_right(
        (shape, placements) in shape().prop_flat_map(|shape| (Just(shape.clone()), prop::array::uniform3(placement(shape.len())))),
        dtype in prop::sample::select(&[DType::U8, DType::F16, DType::BF16, DType::I32, DType::F64]),
        compare in prop::bool::weighted(0.3),
        form in form(),
    ) {
        let in_place = matches!(form, Form::InPlace(_));
        let op = if compare && !in_place { BinaryCmpKind::Lt.into() } else { BinaryKind::Sub.into() };
        check(&devices_with(dtype), op, dtype, &shape, &placements, form)?;
    }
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
        let upload = |side: usize, dtype: DType| {
            DynTensor::from_bytes(device, dtype, &[views[side].2], &dtype.pack(buffers[side].iter().copied()))
        };
        let (a, b, mut out) = (upload(0, dtype)?, upload(1, dtype)?, upload(2, output)?);
        let (a, b) = (a.strided(views[0].0, views[0].1)?, b.strided(views[1].0, views[1].1)?);
        let view = out.strided_mut(views[2].0, views[2].1)?;
        let plan = DynPlan::select(device, op, dtype, views.map(|(layout, ..)| layout))?;
        match form {
            Form::Scalar(0) => plan.run(number, b, view),
            Form::Scalar(_) => plan.run(a, number, view),
            Form::InPlace([true, true]) => plan.run(InPlace, InPlace, view),
            Form::InPlace([true, _]) => plan.run(InPlace, b, view),
            Form::InPlace(_) => plan.run(a, InPlace, view),
            Form::Tensors => plan.run(a, b, view),
        }?;
        let wrong = output.unpack(&out.to_bytes()?).zip(&want).position(|(got, &want)| got != want);
        assert_eq!(
            wrong,
            None,
            "a wrong element on {device:?}: {}; {}",
            plan.merged_axes(),
            plan.loop_shape()
        );
    }
    Ok(())
}

/// Where a view keeps its part of the result with this row-major index.
fn place((layout, offset, _): &View, result: &[usize], mut index: usize) -> usize {
    let mut place = *offset as isize;
    for ((extent, stride), whole) in layout.axes().iter().rev().zip(result.iter().rev()) {
        place += (index % whole % extent) as isize * stride;
        index /= whole;
    }
    place as usize
}
