//! skudo's f32 add beside a hand-written `vec4<f32>` shader, on one adapter, and a batch beside single submits.
//! Each time includes a submit and a wait.

use std::{
    cell::RefCell,
    error::Error,
    time::{Duration, Instant},
};

use skudo::{
    BatchPlan, BinaryKind, BinaryPlan, DType, ElementwiseRegion, Layout, Tensor,
    wgpu::{Context, wgpu},
};

const BY_HAND: &str = "
@group(0) @binding(0) var<storage> a: array<vec4<f32>>;
@group(0) @binding(1) var<storage> b: array<vec4<f32>>;
@group(0) @binding(2) var<storage, read_write> out: array<vec4<f32>>;

@compute @workgroup_size(256)
fn add(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < arrayLength(&out) {
        out[id.x] = a[id.x] + b[id.x];
    }
}";

const LEAST_TURNS: usize = 31;
const LEAST_TIME: Duration = Duration::from_millis(400);

type Side<'a> = (&'a str, &'a dyn Fn() -> skudo::Result<()>);

fn main() -> Result<(), Box<dyn Error>> {
    let context = Context::open(0)?;
    println!("{:?}", context.device());
    let device = context.handles().0;
    let source = wgpu::ShaderSource::Wgsl(BY_HAND.into());
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    for shape in [[4, 16], [64, 64], [8000, 4096]] {
        compare(&context, &pipeline, shape)?;
    }
    Ok(compare_batch(&context)?)
}

fn compare_batch(context: &Context) -> skudo::Result<()> {
    let device = context.device();
    let member = |index: usize| {
        let tensor = || Tensor::<f32, 1>::zeros(device, [64 + 4 * index]);
        let (a, b, out) = (tensor()?, tensor()?, tensor()?);
        Ok((BinaryPlan::<f32, 1>::select(device, BinaryKind::Add, [a.layout(); 3])?, a, b, out))
    };
    let members = RefCell::new((0..256).map(member).collect::<skudo::Result<Vec<_>>>()?);
    let batch = BatchPlan::select(device, &ElementwiseRegion::of(BinaryKind::Add, DType::F32)?)?;
    let together = || batch.run(members.borrow_mut().iter_mut().map(|(_, a, b, out)| ((&*a, &*b), out)));
    let singly = || members.borrow_mut().iter_mut().try_for_each(|(plan, a, b, out)| plan.run(&*a, &*b, out));

    println!("\n256 adds of 64 to 1084 elements");
    race(context, &[("in one batch", &together), ("submitted one by one", &singly)])
}

fn compare(
    context: &Context,
    pipeline: &wgpu::ComputePipeline,
    [rows, columns]: [usize; 2],
) -> skudo::Result<()> {
    let ((device, queue), len) = (context.handles(), rows * columns);
    let usage = wgpu::BufferUsages::STORAGE;
    let descriptor =
        wgpu::BufferDescriptor { label: None, size: 4 * len as u64, usage, mapped_at_creation: false };
    let buffers = [(); 3].map(|()| device.create_buffer(&descriptor));

    let layout = pipeline.get_bind_group_layout(0);
    let entries = [0, 1, 2].map(|binding| wgpu::BindGroupEntry {
        binding,
        resource: buffers[binding as usize].as_entire_binding(),
    });
    let bind = || {
        device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &layout,
            entries: &entries,
        })
    };
    let by_hand = |bindings: &wgpu::BindGroup| {
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, bindings, &[]);
        pass.dispatch_workgroups(len.div_ceil(4 * 256) as u32, 1, 1);
        drop(pass);
        queue.submit([encoder.finish()]);
        Ok(())
    };

    let [a, b, out] = [context.lend(&buffers[0])?, context.lend(&buffers[1])?, context.lend(&buffers[2])?];
    let dense = Layout::contiguous([rows, columns]);
    let select =
        |other| BinaryPlan::<f32, 2>::select(context.device(), BinaryKind::Add, [dense, other, dense]);
    let run = |plan: &BinaryPlan<f32, 2>, other, start| {
        plan.run(a.view(dense, 0)?, b.view(other, start)?, out.view_mut(dense, 0)?)
    };
    let record = |other, start| context.record(|| run(&select(other)?, other, start));
    let (kept, plan, contiguous) = (bind(), select(dense)?, record(dense, 0)?);
    let (row, column) = (Layout::contiguous([1, columns]), Layout::contiguous([rows, 1]));
    let (row, misaligned, column) = (record(row, 0)?, record(row, 1)?, record(column, 0)?);

    println!("\n{rows} x {columns}");
    race(
        context,
        &[("by hand, bind group kept", &|| by_hand(&kept)), ("recorded", &|| contiguous.submit())],
    )?;
    race(context, &[("by hand, bound each time", &|| by_hand(&bind())), ("run", &|| run(&plan, dense, 0))])?;
    race(
        context,
        &[
            ("contiguous", &|| contiguous.submit()),
            ("row broadcast", &|| row.submit()),
            ("column broadcast", &|| column.submit()),
            ("misaligned row", &|| misaligned.submit()),
        ],
    )
}

/// Alternates the sides, and prints each one's median time and its ratio to the first's.
fn race(context: &Context, sides: &[Side<'_>]) -> skudo::Result<()> {
    let mut times = vec![Vec::new(); sides.len()];
    let began = Instant::now();
    while times[0].len() < LEAST_TURNS || began.elapsed() < LEAST_TIME {
        for ((_, submit), times) in sides.iter().zip(&mut times) {
            let start = Instant::now();
            submit()?;
            context.device().synchronize()?;
            times.push(start.elapsed());
        }
    }
    let median = |mut times: Vec<Duration>| {
        times.sort();
        times[times.len() / 2]
    };
    let medians: Vec<_> = times.into_iter().map(median).collect();
    for ((name, _), time) in sides.iter().zip(&medians) {
        println!("  {name:26}{time:>10.1?}{:>7.2}x", time.div_duration_f64(medians[0]));
    }
    Ok(())
}
