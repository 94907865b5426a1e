//! What only the simulated driver can show: failures, leaks, counts, and launches too large to run whole.

mod common;

use std::{
    env,
    ffi::{CStr, c_char},
    process::Command,
    sync::{Mutex, MutexGuard, PoisonError},
};

use libloading::Library;
use skudo::{BinaryKind::*, BinaryPlan, Device, Error, InPlace, Layout, Result, Tensor, TensorRef};

const OUT_OF_MEMORY: i32 = 2;
const INVALID_PTX: i32 = 218;
const LAUNCH_FAILED: i32 = 719;

/// The simulator's controls. Its state is global, so tests take turns.
struct Simulator {
    library: Library,
    device: Device,
    _turn: MutexGuard<'static, ()>,
}

impl Simulator {
    fn take() -> Option<Self> {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        common::present("scripts/simulated-gpus", env::var("SKUDO_SIMULATED"))?;
        // SAFETY: the script has put the simulator under this name.
        let library = unsafe { Library::new("libcuda.so") }.unwrap();
        let simulator = Self { library, device: "cuda".parse().unwrap(), _turn };
        simulator.control::<extern "C" fn()>("simulated_reset")();
        Some(simulator)
    }

    fn control<F: Copy>(&self, name: &str) -> F {
        // SAFETY: each caller names the function's signature, and the library is never unloaded.
        *unsafe { self.library.get(name) }.unwrap()
    }

    fn fail(&self, entry_point: &CStr, code: i32) {
        self.control::<extern "C" fn(*const c_char, u32, i32)>("simulated_fail")(
            entry_point.as_ptr(),
            0,
            code,
        );
    }

    fn count(&self, name: &CStr) -> u64 {
        self.control::<extern "C" fn(*const c_char) -> u64>("simulated_count")(name.as_ptr())
    }

    /// How much each count grows during `work`.
    fn growth<const N: usize>(
        &self,
        names: [&CStr; N],
        work: impl FnOnce() -> Result<()>,
    ) -> Result<[i64; N]> {
        let before = names.map(|name| self.count(name));
        work()?;
        Ok(std::array::from_fn(|index| self.count(names[index]) as i64 - before[index] as i64))
    }
}

#[test]
fn each_failure_is_an_error_that_says_so_and_leaks_nothing() -> Result<()> {
    let Some(simulator) = Simulator::take() else { return Ok(()) };
    let device = &simulator.device;
    // A kernel loads once, so each case plans its own op.
    let job = |kind| -> Result<_> {
        let mut x = Tensor::from_slice(device, [2], &[6i16, 7])?;
        BinaryPlan::select(device, kind, [x.layout(); 3])?.run(InPlace, InPlace, &mut x)?;
        x.to_vec()
    };
    for (entry_point, code, words, kind) in [
        (c"cuMemAllocAsync", OUT_OF_MEMORY, "cuda:0 could not allocate 4 bytes", Add),
        (c"cuMemsetD8Async", LAUNCH_FAILED, "could not allocate memory", Sub),
        (c"cuMemcpyHtoDAsync_v2", LAUNCH_FAILED, "could not copy from the host", Mul),
        (c"cuModuleLoadData", INVALID_PTX, "CUDA_ERROR_INVALID_PTX", Div),
        (c"cuModuleGetFunction", INVALID_PTX, "could not load a kernel", Mod),
        (c"cuLaunchKernel", LAUNCH_FAILED, "could not launch a kernel", Minimum),
        (c"cuMemcpyDtoHAsync_v2", LAUNCH_FAILED, "could not copy to the host", Maximum),
        (c"cuStreamSynchronize", LAUNCH_FAILED, "CUDA_ERROR_LAUNCH_FAILED", Pow),
        (c"cuCtxPushCurrent_v2", LAUNCH_FAILED, "cuda:0 could not", BitwiseOr),
    ] {
        let growth = simulator.growth([c"live_allocations", c"live_modules", c"faults"], || {
            simulator.fail(entry_point, code);
            let message = job(kind).unwrap_err().to_string();
            assert!(message.contains(words), "{entry_point:?}: {message}");
            job(kind).map(drop)
        })?;
        assert_eq!(growth, [0, 1, 0], "allocations, modules and faults after {entry_point:?} failed once");
    }
    assert!(matches!(Tensor::<u8, 1>::zeros(device, [1 << 50]), Err(Error::OutOfMemory { .. })));
    Ok(())
}

#[test]
fn a_free_that_fails_is_tried_again() -> Result<()> {
    let Some(simulator) = Simulator::take() else { return Ok(()) };
    let growth = simulator.growth([c"live_allocations"], || {
        simulator.fail(c"cuMemFreeAsync", LAUNCH_FAILED);
        drop(Tensor::<u8, 1>::zeros(&simulator.device, [1])?);
        simulator.device.synchronize()
    })?;
    assert_eq!(growth, [0]);
    Ok(())
}

#[test]
fn a_kernel_loads_once_and_a_run_is_one_launch_and_nothing_else() -> Result<()> {
    let Some(simulator) = Simulator::take() else { return Ok(()) };
    let plan = |rows| {
        let layouts = [[rows, 8], [1, 8], [rows, 8]].map(Layout::contiguous);
        BinaryPlan::<f32, 2>::select(&"cuda".parse::<Device>()?, Hypot, layouts)
    };
    let list = || "cuda".parse::<Device>().map(|device| assert!(!device.skus().is_empty()));
    assert_eq!(simulator.growth([c"cuModuleLoadData"], list)?, [0]);
    assert_eq!(
        simulator.growth([c"cuModuleLoadData"], || (2..9).try_for_each(|rows| plan(rows).map(drop)))?,
        [1]
    );

    for (rows, launches) in [(5, 1), (0, 0)] {
        let (row, mut x) =
            (Tensor::zeros(&simulator.device, [1, 8])?, Tensor::zeros(&simulator.device, [rows, 8])?);
        let plan = plan(rows)?;
        let calls = [
            c"cuLaunchKernel",
            c"cuModuleLoadData",
            c"cuMemAllocAsync",
            c"cuStreamSynchronize",
            c"cuMemcpyHtoDAsync_v2",
        ];
        assert_eq!(simulator.growth(calls, || plan.run(InPlace, &row, &mut x))?, [launches, 0, 0, 0, 0]);
    }
    Ok(())
}

#[test]
fn views_that_are_equally_misaligned_still_move_16_bytes_at_a_time() -> Result<()> {
    let Some(simulator) = Simulator::take() else { return Ok(()) };
    let (device, layout) = (&simulator.device, Layout::contiguous([4000]));
    let (x, mut y) = (Tensor::<f32, 1>::zeros(device, [4001])?, Tensor::zeros(device, [4001])?);
    let plan = BinaryPlan::select(device, Add, [layout; 3])?;
    for (offset, whole_chunks) in [(0, 1000), (1, 999)] {
        let growth = simulator.growth([c"vector_accesses"], || {
            plan.run(x.strided(layout, offset)?, x.strided(layout, offset)?, y.strided_mut(layout, offset)?)?;
            device.synchronize()
        })?;
        assert_eq!(growth, [3 * whole_chunks]);
    }
    Ok(())
}

/// Only the first and last block of each launch run. Those hold the elements at each end, and around 2^31 and 2^32.
#[test]
fn indexing_is_right_past_two_to_the_32() -> Result<()> {
    let Some(simulator) = Simulator::take() else { return Ok(()) };
    let device = &simulator.device;
    let cases = [
        ("contiguous", [4_097, 1 << 20], None),
        ("rows", [4_097, 1 << 20], Some([0, 1])),
        ("short rows", [(1 << 31) + 5, 2], Some([0, 1])),
        ("transposed", [65_600, 65_536], Some([1, 65_600])),
        ("strided", [4_097, 1 << 20], Some([0, 2])),
    ];
    for (shape, [rows, columns], strides) in cases {
        let (len, dense) = (rows * columns, Layout::contiguous([rows, columns]));
        let other = strides.map_or(dense, |strides| Layout::new([rows, columns], strides));
        let probes = [0, (1 << 31) - 1, 1 << 31, (1 << 32) - 1, 1 << 32, len - 1];
        let in_b = |at: usize| {
            at / columns * other.strides()[0] as usize + at % columns * other.strides()[1] as usize
        };
        let [mut a, mut b, mut out] = [(); 3].map(|()| Tensor::<u8, 1>::zeros(device, [len]).unwrap());
        for (mark, at) in (1..).zip(probes) {
            put(device, &mut a, at, mark)?;
            put(device, &mut b, in_b(at), 16 * mark)?;
        }

        let plan = BinaryPlan::select(device, Add, [dense, other, dense])?;
        assert!(plan.untyped().loop_shape().starts_with(shape), "{}", plan.untyped().loop_shape());
        simulator.control::<extern "C" fn(u32)>("simulated_only_edge_blocks")(1);
        plan.run(a.strided(dense, 0)?, b.strided(other, 0)?, out.strided_mut(dense, 0)?)?;
        for at in probes {
            assert_eq!(
                get(device, &out, at)?,
                get(device, &a, at)? + get(device, &b, in_b(at))?,
                "{shape}, at {at}"
            );
            assert!(get(device, &out, at)? > 16);
        }
    }
    Ok(())
}

fn put(device: &Device, tensor: &mut Tensor<u8, 1>, at: usize, value: u8) -> Result<()> {
    BinaryPlan::select(device, Add, [Layout::<0>::scalar(); 3])?.run(
        value,
        0,
        tensor.strided_mut(Layout::scalar(), at)?,
    )
}

fn get(device: &Device, tensor: &Tensor<u8, 1>, at: usize) -> Result<u8> {
    let (element, mut out): (TensorRef<'_, u8, 0>, _) =
        (tensor.strided(Layout::scalar(), at)?, Tensor::zeros(device, [])?);
    BinaryPlan::select(device, Add, [Layout::scalar(); 3])?.run(element, 0, &mut out)?;
    Ok(out.to_vec()?[0])
}

#[test]
fn a_free_waits_for_queued_work_with_or_without_memory_pools() -> Result<()> {
    let Some(simulator) = Simulator::take() else { return Ok(()) };
    let device = &simulator.device;
    let growth = simulator.growth([c"live_allocations", c"cuMemFree_v2"], || {
        let (ones, mut sums) = (Tensor::from_slice(device, [9], &[1u8; 9])?, Tensor::zeros(device, [9])?);
        BinaryPlan::select(device, Add, [ones.layout(); 3])?.run(&ones, &ones, &mut sums)?;
        drop(ones);
        assert_eq!(sums.to_vec()?, [2; 9]);
        Ok(())
    })?;
    let no_pools = env::var_os("SKUDO_SIMULATED_NO_POOLS").is_some();
    assert_eq!(growth, [0, 2 * i64::from(no_pools)]);
    if !no_pools {
        let again = Command::new(env::current_exe().unwrap())
            .arg("a_free_waits")
            .env("SKUDO_SIMULATED_NO_POOLS", "1")
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&again.stdout);
        assert!(report.contains("ok. 1 passed"), "{report}");
    }
    Ok(())
}

/// `scripts/check-cubins` builds with `SKUDO_CUDA_ARCHS`, and runs this on GPUs that match and that do not.
#[test]
fn the_driver_gets_a_cubin_only_if_one_matches() -> Result<()> {
    let Some(simulator) = Simulator::take() else { return Ok(()) };
    let sm = format!("sm_{}", env::var("SKUDO_SIMULATED_SM").as_deref().unwrap_or("90"));
    let matches = i64::from(option_env!("SKUDO_CUDA_ARCHS") == Some(&sm));
    let plan =
        || BinaryPlan::<f64, 1>::select(&simulator.device, Fmax, [Layout::contiguous([1]); 3]).map(drop);
    assert_eq!(simulator.growth([c"cubin_loads", c"ptx_loads"], plan)?, [matches, 1 - matches]);
    Ok(())
}
