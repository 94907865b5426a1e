//! Runs `x = max(x + bias, 0)` on a host's own wgpu device and buffers, inside its own encoder.

use std::error::Error;

use pollster::block_on;
use skudo::{
    BinaryKind, BinaryPlan, InPlace, Layout,
    wgpu::{
        Context,
        wgpu::{self, util::DeviceExt},
    },
};

/// The tests call this too.
pub fn main() -> Result<(), Box<dyn Error>> {
    // What the host already has.
    let adapter = block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
    let (device, queue) = block_on(adapter.request_device(&Default::default()))?;
    let upload = |elements: &[f32]| {
        device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents: bytemuck::cast_slice(elements),
            usage: wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC,
        })
    };
    let (activations, weights) = (upload(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]), upload(&[10.0, -1.0, -2.0]));

    // Once: plan, and bind the plans to the buffers.
    let context = Context::new(&device, &queue)?;
    let (x, bias) = (context.lend(&activations)?, context.lend(&weights)?);
    let (matrix, row) = (Layout::contiguous([2, 3]), Layout::contiguous([1, 3]));
    let add = BinaryPlan::<f32, 2>::select(context.device(), BinaryKind::Add, [matrix, row, matrix])?;
    let relu = BinaryPlan::<f32, 2>::select(
        context.device(),
        BinaryKind::Maximum,
        [matrix, Layout::scalar(), matrix],
    )?;
    let layer = context.record(|| {
        add.run(InPlace, bias.view(row, 0)?, x.view_mut(matrix, 0)?)?;
        relu.run(InPlace, 0.0, x.view_mut(matrix, 0)?)
    })?;

    // Each frame: encode it among the host's other passes.
    for _frame in 0..2 {
        let mut encoder = device.create_command_encoder(&Default::default());
        layer.encode(&mut encoder);
        queue.submit([encoder.finish()]);
    }

    let result: Vec<f32> = bytemuck::pod_collect_to_vec(&x.read(0..24)?);
    assert_eq!(result, [21.0, 0.0, 0.0, 24.0, 3.0, 2.0]);
    println!("{result:?} on {:?}", context.device());
    Ok(())
}
