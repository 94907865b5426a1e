//! The simulated drivers' controls.

use std::{
    env,
    ffi::{CStr, c_char},
    sync::LazyLock,
};

use libloading::Library;
use skudo::{Device, DeviceKind, Result};

use super::host::{Host, hip_runtime};

// Both drivers use these numbers.
pub const OUT_OF_MEMORY: i32 = 2;
pub const INVALID_IMAGE: i32 = 200;
pub const LAUNCH_FAILED: i32 = 719;

/// One simulated driver, and its controls.
pub struct Simulator {
    pub library: &'static Library,
    pub device: Device,
}

/// A name that CUDA has, and HIP's for the same thing.
pub type Names = [&'static CStr; 2];

pub const ALLOCATE: Names = [c"cuMemAllocFromPoolAsync", c"hipMalloc"];
pub const FREE: Names = [c"cuMemFreeAsync", c"hipFree"];
pub const UPLOAD: Names = [c"cuMemcpyHtoDAsync_v2", c"hipMemcpyAsync"];
pub const LOAD: Names = [c"cuModuleLoadData", c"hipModuleLoadData"];
pub const LAUNCH: Names = [c"cuLaunchKernel", c"hipModuleLaunchKernel"];
pub const WAIT: Names = [c"cuStreamSynchronize", c"hipStreamSynchronize"];
pub const LIVE_ALLOCATIONS: Names = [c"live_allocations"; 2];

/// The simulators' state is global, so tests take turns.
pub fn on_each_simulator(test: impl Fn(&Simulator) -> Result<()>) -> Result<()> {
    // SAFETY: the script has put the simulator under this name.
    static CUDA: LazyLock<Library> = LazyLock::new(|| unsafe { Library::new("libcuda.so") }.unwrap());
    let _turn = Host::turn();
    if super::present("scripts/simulated-gpus", env::var("SKUDO_SIMULATED")).is_none() {
        return Ok(());
    }
    for (name, library) in [("cuda", &*CUDA), ("hip", hip_runtime())] {
        let simulator = Simulator { library, device: name.parse()? };
        simulator.control::<extern "C" fn()>("simulated_reset")();
        test(&simulator)?;
    }
    Ok(())
}

impl Simulator {
    pub fn control<F: Copy>(&self, name: &str) -> F {
        // SAFETY: each caller names the function's signature, and the library is never unloaded.
        *unsafe { self.library.get(name) }.unwrap()
    }

    pub fn is_hip(&self) -> bool {
        self.device.id().kind == DeviceKind::Hip
    }

    pub fn name(&self, names: Names) -> *const c_char {
        names[usize::from(self.is_hip())].as_ptr()
    }

    /// Makes a call fail once, after `skip` that succeed.
    pub fn fail(&self, call: Names, skip: u32, code: i32) {
        self.control::<extern "C" fn(*const c_char, u32, i32)>("simulated_fail")(self.name(call), skip, code);
    }

    /// How much each count grows during `work`.
    pub fn growth<const N: usize>(
        &self,
        names: [Names; N],
        work: impl FnOnce() -> Result<()>,
    ) -> Result<[i64; N]> {
        let count = self.control::<extern "C" fn(*const c_char) -> u64>("simulated_count");
        let counts = || names.map(|names| count(self.name(names)) as i64);
        let before = counts();
        work()?;
        Ok(std::array::from_fn(|index| counts()[index] - before[index]))
    }
}
