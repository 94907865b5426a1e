//! Matrix-vector products with block-quantised weights, read where they lie in one raw buffer.
//!
//! A block is an f16 scale and then 32 weights, as in GGUF's Q8_0 and Q4_0. Each field is a strided view of the same bytes.

use skudo::{DType::*, Device, Layout, RegionBuilder, RegionPlan, Result, Tensor, TensorRef, f16};

const BLOCK: usize = 32;

/// The scales of blocks of `size` bytes, as `[rows, blocks, 1, 1]`.
fn scales(raw: &Tensor<u8, 1>, rows: usize, blocks: usize, size: usize) -> Result<TensorRef<'_, f16, 4>> {
    raw.reinterpret(
        Layout::new([rows, blocks, 1, 1], [blocks * size / 2, size / 2, 0, 0].map(|s| s as isize)),
        0,
    )
}

/// A block has 32 i8s.
pub fn q8_0(
    device: &Device,
    raw: &Tensor<u8, 1>,
    x: &Tensor<f32, 1>,
    out: &mut Tensor<f32, 1>,
) -> Result<()> {
    let region = RegionBuilder::new();
    let weights = region.input(I8).cast(F32) * region.input(F16).cast(F32);
    let product = region.finish(&[(weights * region.input(F32)).sum([1, 2, 3])])?;

    let ([rows], blocks, size) = (out.layout().shape(), x.layout().shape()[0] / BLOCK, 2 + BLOCK);
    let layout = Layout::new([rows, blocks, 1, BLOCK], [blocks * size, size, 0, 1].map(|s| s as isize));
    let inputs = (
        raw.reinterpret::<i8, _>(layout, 2)?,
        scales(raw, rows, blocks, size)?,
        x.view().reshape([blocks, 1, BLOCK])?,
    );
    RegionPlan::run_once(device, &product, inputs, out.view_mut().reshape([rows, 1, 1, 1])?)
}

/// A block has 16 bytes. Their low halves are the first 16 weights plus 8, and their high halves the rest.
pub fn q4_0(
    device: &Device,
    raw: &Tensor<u8, 1>,
    x: &Tensor<f32, 1>,
    out: &mut Tensor<f32, 1>,
) -> Result<()> {
    let region = RegionBuilder::new();
    let [bytes, shifts] = region.inputs(U8);
    let weights = (((bytes >> shifts) & 15).cast(F32) - 8.0) * region.input(F16).cast(F32);
    let product = region.finish(&[(weights * region.input(F32)).sum([1, 2, 3])])?;

    // The bytes broadcast along an axis of two, where each meets both shifts.
    let ([rows], blocks, size) = (out.layout().shape(), x.layout().shape()[0] / BLOCK, 2 + BLOCK / 2);
    let layout = Layout::new([rows, blocks, 1, BLOCK / 2], [blocks * size, size, 0, 1].map(|s| s as isize));
    let shifts = Tensor::from_slice(device, [2, 1], &[0u8, 4])?;
    let x = x.view().reshape([blocks, 2, BLOCK / 2])?;
    let inputs = (raw.strided(layout, 2)?, &shifts, scales(raw, rows, blocks, size)?, x);
    RegionPlan::run_once(device, &product, inputs, out.view_mut().reshape([rows, 1, 1, 1])?)
}

/// Multiplies one block of each kind by ones.
pub fn main() -> Result<()> {
    let device = Device::best()?;
    let (x, mut out) = (Tensor::from_slice(&device, [BLOCK], &[1.0; BLOCK])?, Tensor::zeros(&device, [1])?);
    let half = f16::from_f32(0.5).to_le_bytes();

    q8_0(&device, &Tensor::from_slice(&device, [34], &[&half[..], &[3; 32]].concat())?, &x, &mut out)?;
    println!("32 weights of 3, times 0.5: {:?}", out.to_vec()?);
    q4_0(&device, &Tensor::from_slice(&device, [18], &[&half[..], &[0xf9; 16]].concat())?, &x, &mut out)?;
    println!("16 weights of 1 and 16 of 7, times 0.5: {:?}", out.to_vec()?);
    Ok(())
}
