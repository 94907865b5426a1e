//! The fixed costs of the public API: listing, planning, and running on a few elements.
//!
//! `cargo bench --bench overheads`

use std::{hint::black_box, time::Instant};

use skudo::{
    BinaryCmpKind, BinaryCmpPlan, BinaryKind, BinaryPlan, DType, Device, DynPlan, DynTensor, Layout, Result,
    Tensor,
};

fn main() -> Result<()> {
    let start = Instant::now();
    let device = Device::cpu();
    let skus = black_box(device.skus()).len();
    println!("{:>10.1?}  open the device and list its {skus} SKUs, once", start.elapsed());

    let flat = [Layout::contiguous([64]); 3];
    let rows =
        [Layout::contiguous([1024, 768]), Layout::contiguous([1, 768]), Layout::contiguous([1024, 768])];
    time("select, flat", || BinaryPlan::<f32, 1>::select(&device, BinaryKind::Add, black_box(flat)))?;
    time("select, row broadcast", || {
        BinaryPlan::<f32, 2>::select(&device, BinaryKind::Add, black_box(rows))
    })?;

    let (a, b, mut out) = (vec![1.5f32; 64], vec![2.5f32; 64], vec![0f32; 64]);
    let add = BinaryPlan::<f32, 1>::select(&device, BinaryKind::Add, flat)?;
    time("typed run, 64 f32, slices", || add.run(black_box(&a), black_box(&b), black_box(&mut out)))?;
    time("typed run, 3 f32, slices", || add.run(black_box(&a[..3]), &b[..3], black_box(&mut out[..3])))?;
    let scale = BinaryPlan::<f32, 1>::select(&device, BinaryKind::Mul, [flat[0], Layout::scalar(), flat[0]])?;
    time("typed run, 64 f32 and a scalar", || scale.run(black_box(&a), black_box(0.5), black_box(&mut out)))?;

    let (x, mut y) = (Tensor::from_slice(&device, [2, 4, 8], &a)?, Tensor::zeros(&device, [2, 4, 8])?);
    let add = BinaryPlan::<f32, 3>::select(&device, BinaryKind::Add, [x.layout(); 3])?;
    time("typed run, 64 f32, tensors of rank 3", || {
        add.run(black_box(&x), black_box(&x), black_box(&mut y))
    })?;

    let (x, row) =
        (Tensor::from_slice(&device, [2, 32], &a)?, Tensor::from_slice(&device, [1, 32], &b[..32])?);
    let mut mask = Tensor::zeros(&device, [2, 32])?;
    let less =
        BinaryCmpPlan::<f32, 2>::select(&device, BinaryCmpKind::Lt, [x.layout(), row.layout(), x.layout()])?;
    time("typed run, 64 f32, row broadcast", || {
        less.run(black_box(&x), black_box(&row), black_box(&mut mask))
    })?;

    let (x, mut y) = (DynTensor::from(x), DynTensor::zeros(&device, DType::F32, &[2, 32])?);
    let add = DynPlan::select(&device, BinaryKind::Add, DType::F32, [x.layout(); 3])?;
    time("untyped run, 64 f32", || add.run(black_box(&x), black_box(&x), black_box(&mut y)))
}

/// Prints the median of 15 batches.
fn time<T>(name: &str, mut call: impl FnMut() -> Result<T>) -> Result<()> {
    const CALLS: u32 = 100_000;
    let mut batches = Vec::new();
    for _ in 0..15 {
        let start = Instant::now();
        for _ in 0..CALLS {
            black_box(&call()?);
        }
        batches.push(start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS));
    }
    batches.sort_by(f64::total_cmp);
    println!("{:>8.1}ns  {name}", batches[batches.len() / 2]);
    Ok(())
}
