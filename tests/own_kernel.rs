//! A host's own kernels, under the keys of built-in SKUs. The registry is the process's, so each test has its own key.

mod common;

use common::assert_refused;
use skudo::{
    BatchPlan, BinaryKind, BinaryPlan, DType, Device, Element, ElementwiseRegion, Error, Layout, OpKind,
    Result, SkuKey, Tensor, TensorRef,
    backend::{HostKernel, IterationSpace, Launch, Module, Slot, register_kernel},
};

fn is_dense(space: &IterationSpace) -> bool {
    space.is_flat() && space.parallel[0].strides[..3] == [1; 3]
}

/// Gives 1000 more than the sum, which shows that it ran.
fn marked_add(_: &IterationSpace, launch: &Launch<'_>) -> Result<()> {
    let [a, b, out] = [0, 1, 2].map(|operand| launch.operands[operand].pointer::<i32>().unwrap());
    // SAFETY: each operand has `len` adjacent elements.
    (0..launch.len).for_each(|at| unsafe { *out.add(at) = *a.add(at) + *b.add(at) + 1000 });
    Ok(())
}

fn register(
    key: SkuKey,
    function: impl Fn(&IterationSpace, &Launch<'_>) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    // SAFETY: each function here is `marked_add` or touches nothing.
    unsafe { register_kernel(key, is_dense, HostKernel::Function(Box::new(function))) }
}

fn flat_plan<T: Element>(device: &Device, op: BinaryKind) -> Result<BinaryPlan<T, 1>> {
    BinaryPlan::select(device, op, [Layout::contiguous([2]); 3])
}

#[test]
fn later_plans_run_the_function_on_the_layouts_that_it_takes() -> Result<()> {
    let (cpu, mut out) = (Device::cpu(), [0; 2]);
    let (key, earlier) =
        (cpu.sku(BinaryKind::Add, DType::I32)?.key(), flat_plan::<i32>(&cpu, BinaryKind::Add)?);
    register(key, marked_add)?;
    assert_refused(register(key, marked_add), &["add on cpu", "has one already"]);

    flat_plan::<i32>(&cpu, BinaryKind::Add)?.run(&[1, 2], &[10, 20], &mut out)?;
    assert_eq!(out, [1011, 1022]);
    BatchPlan::select(&cpu, &ElementwiseRegion::of(BinaryKind::Add, DType::I32)?)?
        .run([((&[3, 4], &[10, 20]), &mut out)])?;
    assert_eq!(out, [1013, 1024]);

    earlier.run(&[1, 2], &[10, 20], &mut out)?;
    assert_eq!(out, [11, 22]);
    let (reversed, flat) = (TensorRef::strided(&[1, 2], Layout::new([2], [-1]), 1)?, Layout::contiguous([2]));
    BinaryPlan::<i32, 1>::select(&cpu, BinaryKind::Add, [reversed.layout(), flat, flat])?.run(
        reversed,
        &[10, 20],
        &mut out,
    )?;
    assert_eq!(out, [12, 21]);
    Ok(())
}

#[test]
fn a_function_that_fails_or_panics_gives_an_error() -> Result<()> {
    let cpu = Device::cpu();
    register(cpu.sku(BinaryKind::Mul, DType::U8)?.key(), |_, _| panic!("broken on purpose"))?;
    let outcome = flat_plan::<u8>(&cpu, BinaryKind::Mul)?.run(&[1, 2], &[3, 4], &mut [0; 2]);
    assert_refused(outcome, &["mul", "broken on purpose"]);

    let device = cpu.id();
    let fail = move |_: &_, _: &Launch<'_>| {
        Err(Error::Driver { device, action: "launch", reason: "busy".to_owned() })
    };
    register(cpu.sku(BinaryKind::Sub, DType::U8)?.key(), fail)?;
    assert_refused(flat_plan::<u8>(&cpu, BinaryKind::Sub)?.run(&[1, 2], &[3, 4], &mut [0; 2]), &["busy"]);
    Ok(())
}

#[test]
fn a_key_without_a_sku_or_a_space_is_refused() -> Result<()> {
    let key = Device::cpu().sku(OpKind::Matmul, DType::I32)?.key();
    assert_refused(register(key, marked_add), &["matmul", "no iteration space"]);
    assert_refused(register(SkuKey { op: 999, ..key }, marked_add), &["999"]);
    Ok(())
}

/// As `marked_add`, on u32.
const PTX: &str = "
.version 7.0
.target sm_50
.address_size 64
.visible .entry marked_add(.param .u64 a, .param .u64 b, .param .u64 out, .param .u64 len)
{
    .reg .pred %past;
    .reg .b32 %r<3>;
    .reg .b64 %at, %len, %p<3>;
    mov.u32 %r0, %ctaid.x;
    mov.u32 %r1, %tid.x;
    mad.lo.u32 %r0, %r0, 128, %r1;
    cvt.u64.u32 %at, %r0;
    ld.param.u64 %len, [len];
    setp.ge.u64 %past, %at, %len;
    @%past bra done;
    ld.param.u64 %p0, [a];
    ld.param.u64 %p1, [b];
    ld.param.u64 %p2, [out];
    shl.b64 %at, %at, 2;
    add.u64 %p0, %p0, %at;
    add.u64 %p1, %p1, %at;
    add.u64 %p2, %p2, %at;
    ld.global.u32 %r0, [%p0];
    ld.global.u32 %r1, [%p1];
    add.u32 %r2, %r0, %r1;
    add.u32 %r2, %r2, 1000;
    st.global.u32 [%p2], %r2;
done:
    ret;
}";

fn register_module(device: &Device, op: BinaryKind, image: &str) -> Result<BinaryPlan<u32, 1>> {
    let module = Module {
        image: image.into(),
        entry: "marked_add".to_owned(),
        configure: |_, launch, pass| {
            launch
                .operands
                .iter()
                .copied()
                .filter_map(Slot::pointer::<u32>)
                .for_each(|at| pass(at.addr() as u64));
            pass(launch.len as u64);
            [launch.len.div_ceil(128) as u32, 128]
        },
    };
    // SAFETY: the kernel touches `len` adjacent elements of each operand.
    unsafe { register_kernel(device.sku(op, DType::U32)?.key(), is_dense, HostKernel::Module(module)) }?;
    flat_plan(device, op)
}

#[test]
fn cuda_runs_a_module() -> Result<()> {
    assert_refused(register_module(&Device::cpu(), BinaryKind::Add, PTX), &["register a function"]);
    let Some(cuda) = common::gpus().into_iter().find(|gpu| gpu.id().kind == skudo::DeviceKind::Cuda) else {
        return Ok(());
    };
    let (a, mut out) = (Tensor::from_slice(&cuda, [300], &[7u32; 300])?, Tensor::zeros(&cuda, [300])?);
    register_module(&cuda, BinaryKind::Add, PTX)?.run(&a, &a, &mut out)?;
    assert_eq!(out.to_vec()?, [1014; 300]);
    assert_refused(register_module(&cuda, BinaryKind::Sub, "no module"), &["cuda", "load"]);
    Ok(())
}
