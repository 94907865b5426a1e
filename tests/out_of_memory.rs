//! Wherever memory runs out in a job whose size the caller chose, the caller gets an error.

use std::{
    alloc::{self, GlobalAlloc, System},
    cell::Cell,
    fmt::Display,
    ptr,
};

use skudo::{
    BatchPlan, BinaryKind, CpuOptions, DType, Device, ElementwiseRegion, InPlace, Tensor, TensorMut,
    TensorRef,
    ir::{self, IntOperationIr, ProgramPlan, ScalarIr, ScalarOpIr, TensorId, TensorIr},
};

thread_local! {
    /// The bytes that this thread may still allocate.
    static LEFT: Cell<isize> = const { Cell::new(isize::MAX / 2) };
}

struct Limited;

// SAFETY: every call that is not refused goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Limited {
    unsafe fn alloc(&self, layout: alloc::Layout) -> *mut u8 {
        if LEFT.get() < layout.size() as isize {
            return ptr::null_mut();
        }
        LEFT.set(LEFT.get() - layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: alloc::Layout) {
        LEFT.set(LEFT.get() + layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Limited = Limited;

/// Runs `job` with more and more memory, until it succeeds.
fn refuses_until_it_fits<T, E: Display>(mut job: impl FnMut() -> Result<T, E>) {
    // The first run fills the library's tables, whose size is fixed.
    assert!(job().is_ok());
    for (attempt, limit) in (1 << 19..1 << 30).step_by(300_007).enumerate() {
        let before = LEFT.replace(limit);
        let outcome = job();
        LEFT.set(before);
        match outcome {
            Ok(_) => return assert!(attempt > 3, "the job is too small to run out"),
            Err(error) => assert!(error.to_string().contains("could not allocate"), "{error}"),
        }
    }
    panic!("it never fitted");
}

fn serial() -> Device {
    Device::cpu_with(CpuOptions { threads: 1, ..CpuOptions::default() })
}

#[test]
fn copying_a_tensor() {
    let tensor = Tensor::<f32, 1>::zeros(&serial(), [1 << 20]).unwrap();
    refuses_until_it_fits(|| tensor.to_vec());
}

#[cfg(feature = "ndarray")]
#[test]
fn copying_a_broadcast_array() {
    let (device, one) = (serial(), ndarray::array![1u8]);
    refuses_until_it_fits(|| skudo::ndarray::to_tensor(&device, one.broadcast(2 << 20).unwrap()));
}

#[test]
fn running_a_batch() {
    let plan =
        BatchPlan::select(&serial(), &ElementwiseRegion::of(BinaryKind::Add, DType::U8).unwrap()).unwrap();
    let (one, mut members) = (TensorRef::new(&[1u8], [1]).unwrap(), vec![[0u8]; 20_000]);
    refuses_until_it_fits(|| {
        plan.run(members.iter_mut().map(|member| ((InPlace, one), TensorMut::new(member, [1]).unwrap())))
    });
}

/// Chains of four operations, each on an input of a shape of its own, so that no two share a kernel.
fn program() -> (Vec<IntOperationIr>, Vec<TensorId>) {
    let (mut program, mut inputs) = (Vec::new(), Vec::new());
    for chain in 0..2500 {
        let mut tensor =
            TensorIr::uninit(TensorId::new(5 * chain), [chain as usize % 50, chain as usize / 50], DType::U8);
        inputs.push(tensor.id);
        for step in 1..5 {
            let ir =
                ScalarOpIr::create(tensor.last_use(), ScalarIr::Int(1), || TensorId::new(5 * chain + step));
            tensor = ir.out.clone();
            program.push(IntOperationIr::BitwiseXorScalar(ir));
        }
    }
    (program, inputs)
}

#[test]
fn planning_a_program() {
    let (device, (program, inputs)) = (serial(), program());
    refuses_until_it_fits(|| ProgramPlan::select(&device, &program, inputs.iter().copied()));
    refuses_until_it_fits(|| ProgramPlan::select_unfused(&device, &program, inputs.iter().copied()));
}

#[test]
fn reading_a_program() {
    let text = ir::to_json(&program().0);
    refuses_until_it_fits(|| ir::from_json(&text));
}
