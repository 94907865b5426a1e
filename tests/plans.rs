//! What a program can do with plans and views.

use std::{mem::MaybeUninit, thread};

use skudo::{
    BinaryCmpKind, BinaryCmpPlan, BinaryKind::*, BinaryPlan, Bool, DType, Device, DynLayout, DynPlan,
    DynTensor, InPlace, Layout, Output, Result, Tensor, TensorMut, TensorRef,
};

fn flat(len: usize) -> [Layout<1>; 3] {
    [Layout::contiguous([len]); 3]
}

#[test]
fn a_flat_plan_serves_any_length_and_any_scalar() -> Result<()> {
    for planned in [0, 1, 5] {
        let [vector, ..] = flat(planned);
        let scale = BinaryPlan::<i32, 1>::select(&Device::cpu(), Mul, [vector, Layout::scalar(), vector])?;
        for (len, factor) in [(0, 1), (1, 2), (77, -3), (300_001, 5)] {
            let (x, mut y) = ((0..len).collect::<Vec<_>>(), vec![0; len as usize]);
            scale.run(&x, factor, &mut y)?;
            assert!(y.iter().zip(&x).all(|(y, x)| *y == x * factor));
            scale.run(&x, &[7], &mut y)?;
            assert!(y.iter().zip(&x).all(|(y, x)| *y == x * 7));
        }
    }
    Ok(())
}

#[test]
fn a_negative_stride_walks_backwards() -> Result<()> {
    let backwards = TensorRef::strided(&[0, 1, 2, 3, 4, 5], Layout::new([6], [-1]), 5)?;
    let mut out = [0; 6];
    let layouts = [Layout::scalar(), backwards.layout(), Layout::contiguous([6])];
    BinaryPlan::<i32, 1>::select(&Device::cpu(), Mul, layouts)?.run(2, backwards, &mut out)?;
    assert_eq!(out, [10, 8, 6, 4, 2, 0]);
    Ok(())
}

#[test]
fn rank_zero_and_two_scalars_work() -> Result<()> {
    let device = Device::cpu();
    let mut out = Tensor::<f64, 0>::zeros(&device, [])?;
    BinaryPlan::select(&device, Sub, [Layout::scalar(); 3])?.run(5, 1.5, &mut out)?;
    assert_eq!(out.to_vec()?, [3.5]);
    Ok(())
}

#[test]
fn either_operand_or_both_may_be_the_output() -> Result<()> {
    let sub = BinaryPlan::<i32, 1>::select(&Device::cpu(), Sub, flat(2))?;
    let mut x = [10, 20];
    sub.run(InPlace, &[1, 2], &mut x)?;
    assert_eq!(x, [9, 18]);
    sub.run(&[100, 200], InPlace, &mut x)?;
    assert_eq!(x, [91, 182]);
    sub.run(InPlace, InPlace, &mut x)?;
    assert_eq!(x, [0, 0]);
    Ok(())
}

#[test]
fn column_major_in_place_takes_the_row_major_loop() -> Result<()> {
    let plan = |layout| BinaryPlan::<f32, 2>::select(&Device::cpu(), Add, [layout; 3]);
    let (columns, rows) = (plan(Layout::column_major([2, 3]))?, plan(Layout::contiguous([2, 3]))?);
    assert!(columns.untyped().loop_shape().starts_with("contiguous;"));
    assert_eq!(columns.untyped().loop_shape(), rows.untyped().loop_shape());
    assert_eq!(columns.untyped().merged_axes(), rows.untyped().merged_axes());

    let (mut a, layout) = ([1.0, 2.0, 3.0, 4.0, 5.0, 6.0], Layout::column_major([2, 3]));
    let b = a.map(|x| 10.0 * x);
    columns.run(InPlace, TensorRef::strided(&b, layout, 0)?, TensorMut::strided(&mut a, layout, 0)?)?;
    assert_eq!(a, [11.0, 22.0, 33.0, 44.0, 55.0, 66.0]);
    Ok(())
}

#[test]
fn interleaved_parts_of_one_tensor_can_be_read_and_written() -> Result<()> {
    let device = Device::cpu();
    let mut pairs = Tensor::from_slice(&device, [3, 2], &[1, 10, 2, 20, 3, 30])?;
    let (even, odd) = pairs.view_mut().split_at(1, 1)?;
    BinaryPlan::<u8, 2>::select(&device, Add, [even.layout(); 3])?.run(InPlace, odd.view(), even)?;
    assert_eq!(pairs.to_vec()?, [11, 10, 22, 20, 33, 30]);
    Ok(())
}

#[test]
fn views_narrow_and_transpose_without_a_copy() -> Result<()> {
    let data: Vec<i32> = (0..12).collect();
    let part = TensorRef::new(&data, [3, 4])?.narrow(1, 1..3)?.narrow(0, 1..3)?.transpose(0, 1)?;
    let mut out = [0; 4];
    let view = TensorMut::new(&mut out, [2, 2])?;
    BinaryPlan::select(&Device::cpu(), Add, [part.layout(), Layout::scalar(), view.layout()])?
        .run(part, 0, view)?;
    assert_eq!(out, [5, 9, 6, 10]);
    Ok(())
}

#[test]
fn the_stride_of_an_axis_of_one_does_not_matter() -> Result<()> {
    let add = BinaryPlan::<u8, 2>::select(&Device::cpu(), Add, [Layout::contiguous([1, 2]); 3])?;
    let (odd, mut out) = (TensorRef::strided(&[1, 2], Layout::new([1, 2], [isize::MIN, 1]), 0)?, [0; 2]);
    add.run(odd, odd, TensorMut::new(&mut out, [1, 2])?)?;
    assert_eq!(out, [2, 4]);
    Ok(())
}

#[test]
fn an_output_may_be_uninitialised() -> Result<()> {
    let add = BinaryPlan::<f32, 1>::select(&Device::cpu(), Add, flat(3))?;
    let mut out = Vec::with_capacity(3);
    add.run(&[1.0, 2.0, 3.0], &[0.5; 3], &mut out.spare_capacity_mut()[..3])?;
    // SAFETY: the run has written all three.
    unsafe { out.set_len(3) };
    assert_eq!(out, [1.5, 2.5, 3.5]);

    let mut later = [MaybeUninit::uninit(); 4];
    add.run(&out, &out, Output::uninit(&mut later, Layout::contiguous([3]), 1)?)?;
    // SAFETY: the run has written the last three.
    assert_eq!(unsafe { later[3].assume_init() }, 7.0);
    Ok(())
}

#[test]
fn a_mask_feeds_a_logical_op_without_a_copy() -> Result<()> {
    let (device, x, vector) = (Device::cpu(), [1.0, 5.0, 9.0], Layout::contiguous([3]));
    let (mut above, mut below) = ([0u8; 3], [0u8; 3]);
    let compare = |kind| BinaryCmpPlan::<f32, 1>::select(&device, kind, [vector, Layout::scalar(), vector]);
    compare(BinaryCmpKind::Gt)?.run(&x, 2, &mut above)?;
    compare(BinaryCmpKind::Lt)?.run(&x, 8, &mut below)?;
    let (below, both) = (TensorRef::from(&below[..]).as_bool(), TensorMut::from(&mut above[..]).into_bool());
    BinaryPlan::<Bool, 1>::select(&device, LogicalAnd, flat(3))?.run(InPlace, below, both)?;
    assert_eq!(above, [0, 1, 0]);
    Ok(())
}

#[test]
fn an_untyped_plan_aligns_ranks_as_numpy_does() -> Result<()> {
    let device = Device::cpu();
    let a = DynTensor::from_bytes(&device, DType::U8, &[2, 1], &[10, 20])?;
    let b = DynTensor::from_bytes(&device, DType::U8, &[3], &[1, 2, 3])?;
    let mut out = DynTensor::zeros(&device, DType::U8, &[2, 3])?;
    DynPlan::select(&device, Add, DType::U8, [a.layout(), b.layout(), out.layout()])?
        .run(&a, &b, &mut out)?;
    assert_eq!(*out.to_bytes()?, [11, 12, 13, 21, 22, 23]);
    assert!(
        DynPlan::can_implement(&device, Add, DType::U8, [a.layout(), DynLayout::SCALAR, out.layout()])
            .is_ok()
    );
    Ok(())
}

#[test]
fn many_threads_may_share_one_plan() -> Result<()> {
    let add = BinaryPlan::<u32, 1>::select(&Device::cpu(), Add, flat(0))?;
    let count_up = |step: u32| {
        let (steps, mut sums) = (vec![step; 70_001], vec![0; 70_001]);
        for _ in 0..300 {
            add.run(InPlace, &steps, &mut sums).unwrap();
        }
        assert!(sums.iter().all(|&sum| sum == 300 * step));
    };
    thread::scope(|scope| (1..=8).for_each(|step| drop(scope.spawn(move || count_up(step)))));
    Ok(())
}

#[test]
#[ignore = "needs 2 GiB; run it with --ignored"]
fn a_result_past_two_to_the_31_is_right_to_the_last_element() -> Result<()> {
    let (rows, columns) = (65_536, 32_769);
    let (a, b): (Vec<u8>, Vec<u8>) =
        ((0..rows).map(|i| (i % 251) as u8).collect(), (0..columns).map(|i| (i % 241) as u8).collect());
    let mut out = vec![0; rows * columns];
    let (column, row) = (TensorRef::new(&a, [rows, 1])?, TensorRef::new(&b, [1, columns])?);
    let view = TensorMut::new(&mut out, [rows, columns])?;
    BinaryPlan::select(&Device::cpu(), Add, [column.layout(), row.layout(), view.layout()])?
        .run(column, row, view)?;
    for (sums, a) in out.chunks(columns).zip(a) {
        assert!(sums.iter().zip(&b).all(|(sum, b)| *sum == a.wrapping_add(*b)));
    }
    Ok(())
}
