//! Selecting, running and dropping keeps memory flat. `SKUDO_TEST_CYCLES` sets how often.
//!
//! It counts the whole process's memory, so it is the only test in this file.

mod common;

use std::{
    alloc::{self, GlobalAlloc, System},
    env, fs,
    sync::atomic::{AtomicIsize, Ordering::Relaxed},
};

use skudo::{
    BinaryKind, BinaryPlan, DType, Device, InPlaceOf, Layout, RegionBuilder, RegionPlan, Result, Tensor,
};

/// Every kernel has been loaded, and every queue has reached its length, after this many cycles.
const WARM_UP: u32 = 1024;
const CYCLES_BETWEEN_WAITS: u32 = 256;

static HEAP_BYTES: AtomicIsize = AtomicIsize::new(0);

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: alloc::Layout) -> *mut u8 {
        HEAP_BYTES.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: alloc::Layout) {
        HEAP_BYTES.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Unlike the heap's count, this takes in the driver's memory. Only Linux tells it.
fn resident_kb() -> Option<isize> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.trim_end_matches("kB").trim().parse().ok())
}

fn cycle(device: &Device, cycles: u32) -> Result<()> {
    let ones = Tensor::from_slice(device, [64], &[1u32; 64])?;
    for index in 0..cycles {
        let shape = [1 + index as usize % 7, 1 + index as usize % 8];
        let a = if index % 3 == 0 { Layout::column_major(shape) } else { Layout::contiguous(shape) };
        let mut out = Tensor::zeros(device, shape)?;
        let add = BinaryPlan::<u32, 2>::select(device, BinaryKind::Add, [a, Layout::scalar(), out.layout()])?;
        add.run(ones.strided(a, 0)?, index, &mut out)?;

        let builder = RegionBuilder::new();
        let region = builder.finish(&[builder.input(DType::U32) * 3 + index])?;
        RegionPlan::select(device, &region, [out.layout()], [out.layout()])?.run(InPlaceOf(0), &mut out)?;
        if index.is_multiple_of(CYCLES_BETWEEN_WAITS) {
            assert_eq!(out.to_vec()?, vec![4 * index + 3; shape[0] * shape[1]], "on {device}");
        }
    }
    device.synchronize()
}

#[test]
fn memory_stays_flat_over_many_cycles() -> Result<()> {
    let cycles = env::var("SKUDO_TEST_CYCLES").map_or(4096, |count| count.parse().expect("a count"));
    for device in [Device::cpu()].into_iter().chain(common::gpus()) {
        cycle(&device, WARM_UP)?;
        let (heap, resident) = (HEAP_BYTES.load(Relaxed), resident_kb());
        cycle(&device, cycles)?;
        let heap = HEAP_BYTES.load(Relaxed) - heap;
        let resident = resident_kb().zip(resident).map_or(0, |(after, before)| after - before);
        println!("{device}: after {cycles} cycles, {heap:+} bytes of heap and {resident:+} kB resident");
        // The smallest leak, one pointer a cycle, is twice the first limit in even the shortest run.
        assert!(heap < 16 << 10 && resident < 8 << 10, "memory grew on {device}");
    }
    Ok(())
}
