//! Integer matrix products: every SKU, any layout, work past one launch's limits, and bad input.

mod common;

use std::collections::BTreeSet;

use common::{assert_refused, cpus, devices, devices_with, gpus};
use fastrand::Rng;
use skudo::{
    CastPlan, DType, Device, DeviceKind, DynLayout, DynMatmulPlan, DynTensor, InPlace, Layout, MatmulPlan,
    OpCategory, Output, Result, Tensor, TensorRef, matmul_shape,
};

/// Those of `a`, `b` and the output.
type DTypes = [DType; 3];

/// Each width that wraps, and each mix of signs with 32-bit sums.
const WIDTHS: [DTypes; 8] = {
    use DType::*;
    [[I8; 3], [U16; 3], [I32; 3], [U64; 3], [I8, I8, I32], [U8, I8, I32], [I8, U8, I32], [U8, U8, I32]]
};
/// Elements before and after each view.
const GUARDS: usize = 67;

/// How a tensor lies in its buffer.
#[derive(Clone, Copy, Debug)]
enum Order {
    RowMajor,
    Transposed,
    /// Row-major, with room after each row.
    Padded,
    /// Row-major, with room after each element.
    Gapped,
    /// Column-major, with every axis backwards.
    Reversed,
}
use Order::*;

/// A view of random elements, among random guards.
struct Placed {
    layout: DynLayout,
    offset: usize,
    buffer: Vec<u64>,
}

impl Placed {
    fn new(rng: &mut Rng, dtype: DType, shape: &[usize], order: Order) -> Self {
        let mut innermost_first: Vec<_> = (0..shape.len()).rev().collect();
        match order {
            Transposed => innermost_first.swap(0, 1),
            Reversed => innermost_first.reverse(),
            _ => {}
        }
        let (mut strides, mut span) = (vec![0; shape.len()], if matches!(order, Gapped) { 2 } else { 1 });
        for axis in innermost_first {
            strides[axis] = if matches!(order, Reversed) { -(span as isize) } else { span as isize };
            span = span * shape[axis].max(1) + if matches!(order, Padded) { 3 } else { 0 };
        }
        Self {
            layout: DynLayout::new(shape, &strides).unwrap(),
            offset: GUARDS + if matches!(order, Reversed) { span - 1 } else { 0 },
            buffer: (0..span + 2 * GUARDS).map(|_| dtype.truncate(rng.u64(..))).collect(),
        }
    }

    /// Where the elements of one matrix lie, row by row, given its number in a batch that this broadcasts to.
    fn places(&self, batch: &[usize], mut number: usize) -> Vec<usize> {
        let axes: Vec<_> = self.layout.axes().iter().rev().collect();
        let mut start = self.offset as isize;
        for (&(extent, stride), &full) in axes[2..].iter().zip(batch.iter().rev()) {
            start += (number % full % extent) as isize * stride;
            number /= full;
        }
        let [(columns, across), (rows, down)] = [axes[0], axes[1]];
        let place = |at: usize| start + (at / columns) as isize * down + (at % columns) as isize * across;
        (0..rows * columns).map(|at| place(at) as usize).collect()
    }
}

/// Compares whole output buffers with the reference, so guards and gaps too. Returns the loop shapes that ran.
fn check(
    devices: &[Device],
    dtypes: DTypes,
    [a, b]: [&[usize]; 2],
    orders: [Order; 3],
) -> Result<Vec<String>> {
    let (shape, mut rng) = (matmul_shape(a, b)?, Rng::with_seed(11));
    let (batch, &[m, n]) = shape.split_last_chunk().unwrap();
    let placed = [0, 1, 2]
        .map(|operand| Placed::new(&mut rng, dtypes[operand], [a, b, &shape][operand], orders[operand]));
    let mut want = placed[2].buffer.clone();
    for number in 0..batch.iter().product() {
        let [left, right]: [Vec<_>; 2] = [&placed[0], &placed[1]]
            .map(|input| input.places(batch, number).into_iter().map(|place| input.buffer[place]).collect());
        let product = skudo_reference::matmul(dtypes, &left, &right, [m, a[a.len() - 1], n]);
        placed[2].places(batch, number).into_iter().zip(product).for_each(|(place, bits)| want[place] = bits);
    }
    let run = |device: &Device| {
        let upload = |operand: usize| {
            let (buffer, dtype) = (&placed[operand].buffer, dtypes[operand]);
            DynTensor::from_bytes(device, dtype, &[buffer.len()], &dtype.pack(buffer.iter().copied()))
        };
        let (left, right, mut out) = (upload(0)?, upload(1)?, upload(2)?);
        let layouts = placed.each_ref().map(|placed| placed.layout);
        let plan = match dtypes {
            [a, b, sum] if a != sum => DynMatmulPlan::select_wide(device, [a, b], layouts)?,
            [dtype, ..] => DynMatmulPlan::select(device, dtype, layouts)?,
        };
        plan.run(
            left.strided(placed[0].layout, placed[0].offset)?,
            right.strided(placed[1].layout, placed[1].offset)?,
            out.strided_mut(placed[2].layout, placed[2].offset)?,
        )?;
        let wrong = dtypes[2].unpack(&out.to_bytes()?).zip(&want).position(|(got, &want)| got != want);
        assert_eq!(
            wrong,
            None,
            "{dtypes:?} {a:?} by {b:?}, {orders:?}, on {device:?}: {}",
            plan.loop_shape()
        );
        Ok(plan.loop_shape())
    };
    devices.iter().map(run).collect()
}

#[test]
fn every_sku_matches_the_reference() -> Result<()> {
    for dtype in DType::ALL {
        for device in devices_with(dtype) {
            let listed = device
                .skus()
                .iter()
                .any(|sku| sku.category == OpCategory::Matmul && sku.dtype.input == dtype);
            assert_eq!(listed, !dtype.is_float() && dtype != DType::Bool, "{dtype} on {device:?}");
            if listed {
                check(&[device], [dtype; 3], [&[67, 37], &[37, 70]], [RowMajor; 3])?;
            }
        }
    }
    Ok(())
}

#[test]
fn sums_wrap_and_keep_their_sign() -> Result<()> {
    for device in devices() {
        let a = Tensor::from_slice(&device, [2, 2], &[-128i8, 127, -1, 2])?;
        let b = Tensor::from_slice(&device, [2, 2], &[-1, 3, 2, -4])?;
        let mut out = Tensor::zeros(&device, [2, 2])?;
        MatmulPlan::select(&device, [a.layout(), b.layout(), out.layout()])?.run(&a, &b, &mut out)?;
        assert_eq!(out.to_vec()?, [126, -124, 5, -11], "{device:?}");
    }
    Ok(())
}

#[test]
fn batches_broadcast_and_empty_axes_work() -> Result<()> {
    let shapes: [[&[usize]; 2]; 10] = [
        [&[2, 1, 5, 9], &[3, 9, 17]],
        [&[4, 3, 5], &[5, 2]],
        [&[3, 5], &[4, 5, 1]],
        [&[2, 1, 2, 1, 2, 1, 2, 3], &[2, 1, 2, 1, 2, 3, 2]],
        [&[1, 1], &[1, 1]],
        [&[3, 0], &[0, 2]],
        [&[2, 70, 0], &[1, 0, 3]],
        [&[0, 3], &[3, 2]],
        [&[2, 3], &[3, 0]],
        [&[0, 2, 3], &[1, 3, 2]],
    ];
    for (dtype, shapes) in WIDTHS.into_iter().flat_map(|dtype| shapes.map(|shapes| (dtype, shapes))) {
        check(&devices_with(dtype[0]), dtype, shapes, [RowMajor; 3])?;
        check(&devices_with(dtype[0]), dtype, shapes, [Padded, Transposed, Reversed])?;
    }
    Ok(())
}

/// Products of random shapes and layouts, each with at most `most_terms` multiplications.
fn check_random(
    devices: impl Fn(DType) -> Vec<Device>,
    cases: usize,
    most_terms: usize,
) -> Result<BTreeSet<String>> {
    let (mut rng, mut loop_shapes) = (Rng::with_seed(5), BTreeSet::new());
    for dtype in WIDTHS.into_iter().cycle().take(cases) {
        let extent = |rng: &mut Rng| {
            let most = [1, 4, 9, 40, 140, 3000][rng.usize(..6)];
            rng.usize(1..=most)
        };
        let [batch, m, k, n] = std::iter::repeat_with(|| {
            [rng.usize(1..4), extent(&mut rng), extent(&mut rng), extent(&mut rng)]
        })
        .find(|extents| extents.iter().product::<usize>() <= most_terms)
        .unwrap();
        let orders =
            [(); 3].map(|()| [RowMajor, RowMajor, Transposed, Padded, Gapped, Reversed][rng.usize(..6)]);
        let b_batch = if rng.bool() { batch } else { 1 };
        loop_shapes.extend(check(&devices(dtype[0]), dtype, [&[batch, m, k], &[b_batch, k, n]], orders)?);
    }
    Ok(loop_shapes)
}

#[test]
fn any_layout_is_right_on_the_cpu() -> Result<()> {
    let cpus = cpus();
    let loop_shapes = check_random(|_| cpus.clone(), 2400, 600_000)?;
    for wanted in ["register tiles", "dot products", "tiny", "one element", "both operands", "transposed"] {
        assert!(loop_shapes.iter().any(|shape| shape.contains(wanted)), "no case reached `{wanted}`");
    }
    Ok(())
}

#[test]
fn any_layout_is_right_on_gpus() -> Result<()> {
    let without_cpus = |dtype| devices_with(dtype).into_iter().skip(cpus().len()).collect();
    check_random(without_cpus, 60, 20_000).map(drop)
}

#[test]
fn products_of_many_blocks_are_right_on_any_threads() -> Result<()> {
    let shapes: [[&[usize]; 2]; 6] = [
        [&[550, 530], &[530, 70]],
        [&[3, 300], &[300, 4200]],
        [&[9, 33_000], &[33_000, 2]],
        [&[5, 700, 3, 3], &[700, 3, 3]],
        [&[300, 8, 8], &[300, 8, 8]],
        [&[20_000, 3], &[3, 4]],
    ];
    for (dtype, shapes) in WIDTHS.into_iter().flat_map(|dtype| shapes.map(|shapes| (dtype, shapes))) {
        check(&cpus(), dtype, shapes, [RowMajor; 3])?;
        check(&cpus(), dtype, shapes, [Transposed, Transposed, Gapped])?;
    }
    Ok(())
}

#[test]
fn an_operand_may_repeat_its_elements_and_the_output_may_be_uninitialised() -> Result<()> {
    let (counting, mut out) = ((0..300).collect::<Vec<i32>>(), Vec::with_capacity(40 * 300));
    let layouts =
        [Layout::new([40, 300], [0, 1]), Layout::new([300, 300], [0, 1]), Layout::contiguous([40, 300])];
    let [a, b] = [0, 1].map(|operand| TensorRef::strided(&counting, layouts[operand], 0));
    let uninit = Output::uninit(out.spare_capacity_mut(), layouts[2], 0)?;
    MatmulPlan::select(&Device::cpu(), layouts)?.serial().run(a?, b?, uninit)?;
    // SAFETY: the run wrote every element.
    unsafe { out.set_len(40 * 300) };
    assert!(out.iter().zip(counting.iter().cycle()).all(|(&got, column)| got == column * (299 * 300 / 2)));
    Ok(())
}

/// The two terms lie too far apart for one launch's indices, so a second launch adds to the first's result.
#[test]
fn cuda_and_hip_split_a_depth_that_spans_too_much() -> Result<()> {
    const FAR: usize = 1 << 29;
    for device in gpus().into_iter().filter(|device| device.id().kind != DeviceKind::Wgpu) {
        let (mut a, ends) =
            (Tensor::<u8, 1>::zeros(&device, [FAR + 1])?, Layout::new([1, 2], [0, FAR as isize]));
        let (b, mut out) = (Tensor::from_slice(&device, [2, 1], &[2, 3])?, Tensor::zeros(&device, [1, 1])?);
        let terms = Tensor::from_slice(&device, [1, 2], &[5, 7])?;
        CastPlan::<u8, u8, 2>::select(&device, [terms.layout(), ends])?
            .run(&terms, a.strided_mut(ends, 0)?)?;

        let plan = MatmulPlan::select(&device, [ends, b.layout(), out.layout()])?;
        assert!(plan.untyped().loop_shape().ends_with("launches: 2"));
        plan.run(a.strided(ends, 0)?, &b, &mut out)?;
        assert_eq!(out.to_vec()?, [31], "{device:?}");
    }
    Ok(())
}

#[cfg(feature = "wgpu")]
#[test]
fn wgpu_splits_what_is_past_its_limits() -> Result<()> {
    use skudo::wgpu::wgpu::Limits;

    let short_bindings = Limits { max_storage_buffer_binding_size: 3004, ..Limits::default() };
    let few_blocks = Limits { max_compute_workgroups_per_dimension: 3, ..Limits::default() };
    let cases: [(Limits, [&[usize]; 2]); 3] = [
        (short_bindings, [&[2, 50, 90], &[90, 70]]),
        (few_blocks, [&[2, 130, 5], &[2, 5, 70]]),
        (Limits::default(), [&[2, 70_000], &[70_000, 1]]),
    ];
    for (limits, shapes) in cases {
        let Some(host) = common::wgpu::host(limits) else { return Ok(()) };
        for (dtype, orders) in [(DType::U8, [RowMajor; 3]), (DType::I32, [Reversed, Transposed, Gapped])] {
            check(&[host.device().clone()], [dtype; 3], shapes, orders)?;
        }
    }
    Ok(())
}

/// A host can lend one buffer twice, which borrows cannot rule out.
#[cfg(feature = "wgpu")]
#[test]
fn wgpu_reads_an_operand_before_it_writes_over_it() -> Result<()> {
    use common::wgpu::{buffer, host, read};
    use skudo::wgpu::wgpu::{BufferUsages, Limits};

    // Short bindings make this several stages, of which the first writes over what the last reads.
    let limits = Limits { max_storage_buffer_binding_size: 40_000, ..Default::default() };
    let Some(host) = host(limits) else { return Ok(()) };
    let (layout, elements) = (Layout::contiguous([130, 130]), (0..130 * 130).collect::<Vec<u32>>());
    let shared = buffer(&host, &elements, BufferUsages::STORAGE | BufferUsages::COPY_SRC);
    let (input, output) = (host.lend(&shared)?, host.lend(&shared)?);
    let plan = MatmulPlan::<u32, 2>::select(host.device(), [layout; 3])?;
    plan.run(input.view(layout, 0)?, input.view(layout, 0)?, output.view_mut(layout, 0)?)?;
    let bits: Vec<u64> = elements.iter().map(|&element| element.into()).collect();
    let want = skudo_reference::matmul([DType::U32; 3], &bits, &bits, [130; 3]);
    assert!(read::<u32>(&output, want.len()).into_iter().map(u64::from).eq(want));
    Ok(())
}

#[test]
fn bad_shapes_and_dtypes_are_refused_by_name() {
    for device in devices() {
        let select = |dtype, shapes: [&[usize]; 3]| {
            let layouts = shapes.map(|shape| DynLayout::contiguous(shape).unwrap());
            let selected = DynMatmulPlan::select(&device, dtype, layouts);
            assert_eq!(selected.is_ok(), DynMatmulPlan::can_implement(&device, dtype, layouts).is_ok());
            selected
        };
        assert_refused(select(DType::I32, [&[2, 3], &[4, 5], &[2, 5]]), &["[2, 3]", "[4, 5]", "inner"]);
        assert_refused(select(DType::I32, [&[3], &[3, 5], &[1, 5]]), &["[3]", "[3, 5]", "2 axes"]);
        assert_refused(select(DType::I32, [&[2, 1, 3], &[4, 3, 5], &[4, 1, 5]]), &["[2, 1, 3]", "broadcast"]);
        assert_refused(select(DType::I32, [&[2, 3], &[3, 5], &[5, 2]]), &["[2, 5]", "[5, 2]"]);
        assert_refused(select(DType::I32, [&[4, 2, 3], &[3, 5], &[2, 5]]), &["[4, 2, 5]", "[2, 5]"]);
        assert_refused(select(DType::I32, [&[1 << 40, 0], &[0, 1 << 40], &[1 << 40; 2]]), &["overflows"]);
        assert_refused(select(DType::F32, [&[2, 2]; 3]), &["matmul", "f32", "i32"]);
        let square = Layout::contiguous([2, 2]);
        for dtypes in [[DType::I16, DType::I8], [DType::I8, DType::I16]] {
            assert_refused(
                DynMatmulPlan::select_wide(&device, dtypes, [square.into(); 3]),
                &["i16", "i8", "u8"],
            );
        }
        assert_refused(
            MatmulPlan::<i32, 2>::select(&device, [square, square, Layout::new([2, 2], [1, 1])]),
            &["overlap"],
        );
        // Nothing is ever read of empty tensors, so their other extents and their strides may be anything.
        let empty =
            [[0, usize::MAX], [usize::MAX, 0], [0, 0]].map(|shape| Layout::new(shape, [isize::MIN; 2]));
        MatmulPlan::<i32, 2>::select(&device, empty).unwrap();
    }
    for device in gpus() {
        let endless = [[1, 1 << 50], [1 << 50, 1], [1, 1]].map(|shape| Layout::new(shape, [0, 0]));
        assert_refused(MatmulPlan::<i32, 2>::select(&device, endless), &["at most", "terms"]);
    }
}

#[test]
fn a_run_refuses_what_was_not_planned_and_writes_nothing() -> Result<()> {
    for device in devices() {
        let [a, mut out] = [1i32, 7].map(|value| Tensor::from_slice(&device, [2, 2], &[value; 4]).unwrap());
        let plan = MatmulPlan::select(&device, [a.layout(); 3])?;
        assert_refused(plan.run(&a, 3, &mut out), &["matmul", "for b", "a number"]);
        assert_refused(plan.run(InPlace, &a, &mut out), &["matmul", "for a", "InPlace"]);
        assert_refused(plan.run(&a, a.view().transpose(0, 1)?, &mut out), &["[2, 1]", "[1, 2]"]);
        assert_refused(plan.run(&a, &a, out.view_mut().narrow(0, 0..1)?), &["the output", "[1, 2]"]);
        let unsigned = DynTensor::zeros(&device, DType::U32, &[2, 2])?;
        let untyped_out = skudo::DynTensorMut::from(out.view_mut());
        assert_refused(plan.untyped().run(&unsigned, &unsigned, untyped_out), &["i32", "u32"]);
        if device.id() != Device::cpu().id() {
            assert_refused(plan.run(&a, TensorRef::new(&[1; 4], [2, 2])?, &mut out), &["is on cpu"]);
        }
        assert_eq!(out.to_vec()?, [7; 4]);
    }
    Ok(())
}
