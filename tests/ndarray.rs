//! `ndarray` arrays in and out, against `ndarray`'s own arithmetic.

mod common;

use fastrand::Rng;
use ndarray::{Array, ArrayD, ArrayViewMutD, Slice, array, s};
use skudo::{
    BinaryKind, BinaryPlan, DType, Device, DynPlan, Error, InPlace, MAX_RANK, Result,
    ndarray::{dyn_view, dyn_view_mut, to_array, to_tensor, view, view_mut},
};

/// A part of a cube that has this shape, with its axes shuffled, stepped and reversed as the seed says.
fn part<'a>(cube: &'a mut ArrayD<i32>, shape: &[usize], seed: u64) -> ArrayViewMutD<'a, i32> {
    let (mut rng, mut order) = (Rng::with_seed(seed), Vec::from_iter(0..shape.len()));
    rng.shuffle(&mut order);
    let mut part = cube.view_mut().permuted_axes(order);
    part.slice_each_axis_inplace(|_| Slice::new(0, None, [1, -1, 2, -2][rng.usize(..4)]));
    part.slice_each_axis_inplace(|axis| Slice::from(..shape[axis.axis.index()]));
    part
}

#[test]
fn any_strides_give_what_ndarray_gives_and_leave_the_gaps_alone() -> Result<()> {
    let mut rng = Rng::with_seed(0);
    for rank in (0..=MAX_RANK).cycle().take(180) {
        let most = [1, 100, 40, 9, 4, 3, 2, 2, 2][rank];
        let shape: Vec<_> =
            (0..rank).map(|_| if rng.u8(..30) == 0 { 0 } else { rng.usize(1..=most) }).collect();
        let [mut a, mut b, mut got] =
            [(); 3].map(|()| Array::from_shape_simple_fn(vec![2 * most - 1; rank], || rng.i32(-999..999)));
        let (a, b) = (part(&mut a, &shape, rng.u64(..)), part(&mut b, &shape, rng.u64(..)));
        let (mut want, seed) = (got.clone(), rng.u64(..));
        part(&mut want, &shape, seed).assign(&(&a - &b));

        let (a, b, out) = (dyn_view(&a)?, dyn_view(&b)?, dyn_view_mut(part(&mut got, &shape, seed))?);
        let layouts = [a.layout(), b.layout(), out.view().layout()];
        DynPlan::select(&Device::cpu(), BinaryKind::Sub, DType::I32, layouts)?.run(a, b, out)?;
        assert_eq!(got, want, "{layouts:?}");
    }
    Ok(())
}

#[test]
fn interleaved_and_broadcast_views_run_in_place() -> Result<()> {
    let (mut x, row) = (array![[1, 10, 2, 20], [3, 30, 4, 40]], array![100, 200]);
    let (even, odd) = x.multi_slice_mut((s![.., ..;2], s![.., 1..;2]));
    let mut out = view_mut(even)?;
    for b in [view(&odd)?, view(row.broadcast((2, 2)).unwrap())?] {
        let add = BinaryPlan::<i32, 2>::select(
            &Device::cpu(),
            BinaryKind::Add,
            [out.layout(), b.layout(), out.layout()],
        )?;
        add.run(InPlace, b, out.view_mut())?;
    }
    assert_eq!(x, array![[111, 10, 222, 20], [133, 30, 244, 40]]);
    Ok(())
}

#[test]
fn an_array_goes_to_each_device_and_back() -> Result<()> {
    let x = array![[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
    for device in common::devices() {
        let tensor = to_tensor(&device, x.t())?;
        assert_eq!(tensor.to_vec()?, [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
        assert_eq!(to_array(&tensor)?, x.t());
    }
    Ok(())
}

#[test]
fn nine_axes_are_refused() {
    assert!(matches!(dyn_view(&ArrayD::<u8>::zeros(vec![1; 9])), Err(Error::Rank { rank: 9 })));
}
