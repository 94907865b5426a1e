//! `run` allocates nothing, whatever the layout and size, except to wake a sleeping thread.

use std::{
    alloc::{self, GlobalAlloc, System},
    cell::Cell,
};

use skudo::{BinaryKind, BinaryPlan, CpuOptions, Device, Layout, Result, TensorMut, TensorRef};

thread_local! {
    /// This thread's allocations: how many, and their bytes.
    static ALLOCATED: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: alloc::Layout) -> *mut u8 {
        ALLOCATED.with(|tally| tally.update(|(count, bytes)| (count + 1, bytes + layout.size())));
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: alloc::Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// What one run allocates, for each loop shape at a small and a large size.
fn allocations(select: impl Fn([Layout<2>; 3]) -> Result<BinaryPlan<f32, 2>>) -> Result<Vec<(usize, usize)>> {
    let mut tallies = Vec::new();
    for [rows, columns] in [[3, 2], [100_000, 3], [64, 64], [2000, 2000]] {
        let (input, mut out) = (vec![1.0; rows * columns], vec![0.0; 2 * rows * columns]);
        let dense = Layout::contiguous([rows, columns]);
        let gapped = Layout::new([rows, columns], [2 * columns as isize, 2]);
        let others = [[1, 1], [1, columns], [rows, 1]].map(Layout::contiguous);
        for b in others.into_iter().chain([dense, Layout::column_major([rows, columns])]) {
            for result in [dense, gapped] {
                let plan = select([dense, b, result])?;
                let before = ALLOCATED.get();
                assert_ne!(before, (0, 0), "the allocator should be counting");
                let (a, b) = (TensorRef::strided(&input, dense, 0)?, TensorRef::strided(&input, b, 0)?);
                plan.run(a, b, TensorMut::strided(&mut out, result, 0)?)?;
                let after = ALLOCATED.get();
                tallies.push((after.0 - before.0, after.1 - before.1));
            }
        }
    }
    Ok(tallies)
}

#[test]
fn a_serial_device_or_plan_never_allocates() -> Result<()> {
    let serial = Device::cpu_with(CpuOptions { threads: 1, ..CpuOptions::default() });
    let on_device = allocations(|layouts| BinaryPlan::select(&serial, BinaryKind::Add, layouts))?;
    let by_plan =
        allocations(|layouts| Ok(BinaryPlan::select(&Device::cpu(), BinaryKind::Add, layouts)?.serial()))?;
    assert!(on_device.iter().chain(&by_plan).all(|&tally| tally == (0, 0)), "{on_device:?} {by_plan:?}");
    Ok(())
}

#[test]
fn waking_a_thread_takes_a_few_bytes_whatever_the_size() -> Result<()> {
    let device = Device::cpu_with(CpuOptions { threads: 2, ..CpuOptions::default() });
    let select = |layouts| BinaryPlan::select(&device, BinaryKind::Add, layouts);
    // The first pass starts the pool.
    allocations(select)?;
    // Rayon boxes the job, and now and then extends its queue.
    let tallies = allocations(select)?;
    assert!(tallies.iter().all(|&(count, bytes)| count <= 2 && bytes <= 2048), "{tallies:?}");
    Ok(())
}

#[test]
fn a_matrix_product_packs_its_operands_on_the_stack() -> Result<()> {
    let (input, mut out) = (vec![1; 300 * 300], vec![0; 300 * 300]);
    let [transposed, dense] = [Layout::column_major([300, 300]), Layout::contiguous([300, 300])];
    let plan = skudo::MatmulPlan::<i32, 2>::select(&Device::cpu(), [transposed, dense, dense])?.serial();
    assert!(plan.untyped().loop_shape().contains("both operands packed"));
    let (a, b) = (TensorRef::strided(&input, transposed, 0)?, TensorRef::strided(&input, dense, 0)?);
    let before = ALLOCATED.get();
    plan.run(a, b, TensorMut::strided(&mut out, dense, 0)?)?;
    assert_eq!(ALLOCATED.get(), before);
    Ok(())
}

#[test]
fn a_serial_reduction_never_allocates() -> Result<()> {
    let (input, mut out) = (vec![1f32; 300 * 300], vec![0f32; 300]);
    let x = TensorRef::new(&input, [300, 300])?;
    for axis in [0, 1] {
        let plan = skudo::ReducePlan::select(
            &Device::cpu(),
            skudo::ReduceKind::Var,
            axis,
            x.layout(),
            Layout::contiguous([300]),
        )?
        .serial();
        let mut workspace = vec![0; plan.workspace_size()];
        let before = ALLOCATED.get();
        plan.run(x, &mut out, &mut workspace)?;
        assert_eq!(ALLOCATED.get(), before);
    }
    Ok(())
}

#[test]
fn a_serial_program_never_allocates() -> Result<(), skudo::ir::IrError> {
    use skudo::ir::{IntOperationIr::*, *};

    let x = TensorIr::uninit(TensorId::new(0), [40, 40], skudo::DType::I32).read_only();
    let not = UnaryOpIr::create(x.clone(), || TensorId::new(1));
    let xor = BinaryOpIr::create(not.out.last_use(), x.clone(), || TensorId::new(2))?;
    let product = MatmulOpIr::create(xor.out.last_use(), x.clone(), || TensorId::new(3))?;
    let program = [BitwiseNot(not), BitwiseXor(xor), Matmul(product)];
    let mut plan = ProgramPlan::select(&Device::cpu(), &program, [x.id])?.serial();

    let (input, mut out) = (vec![1; 1600], vec![0; 1600]);
    let before = ALLOCATED.get();
    plan.run(TensorRef::new(&input, [40, 40])?, TensorMut::new(&mut out, [40, 40])?)?;
    assert_eq!((ALLOCATED.get(), out[0]), (before, -40));
    Ok(())
}
