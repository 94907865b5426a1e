//! The host's time in a CUDA `run`, beside a bare launch of an empty kernel, and the first use of a SKU.
//!
//! `cargo bench --features cudarc --bench cuda_launch`

use std::{error::Error, ptr::null_mut, time::Instant};

use skudo::{
    BinaryKind, BinaryPlan, Device, InPlace, Tensor,
    cuda::cudarc::driver::{CudaContext, result, sys},
};

const EMPTY: &std::ffi::CStr =
    c".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry empty()\n{\nret;\n}\n";
/// Few enough that the driver's queue never fills.
const LAUNCHES: u32 = 200;

fn main() -> Result<(), Box<dyn Error>> {
    let device: Device = "cuda".parse()?;
    let _current = CudaContext::new(0)?;
    let mut x = Tensor::<f32, 1>::zeros(&device, [64])?;
    let start = Instant::now();
    let add = BinaryPlan::select(&device, BinaryKind::Add, [x.layout(); 3])?;
    println!("{:>10.1?}  first select, on {device:?}", start.elapsed());

    // SAFETY: the text is whole PTX, and the module is never unloaded.
    let empty = unsafe {
        result::module::get_function(result::module::load_data(EMPTY.as_ptr().cast())?, c"empty".into())?
    };
    let mut best = [f64::INFINITY; 2];
    for side in [0, 1].repeat(100) {
        device.synchronize()?;
        let start = Instant::now();
        for _ in 0..LAUNCHES {
            match side {
                // SAFETY: the kernel takes no argument and touches nothing.
                0 => unsafe {
                    sys::cuLaunchKernel(empty, 1, 1, 1, 256, 1, 1, 0, null_mut(), null_mut(), null_mut())
                }
                .result()?,
                _ => add.run(InPlace, InPlace, &mut x)?,
            }
        }
        best[side] = best[side].min(start.elapsed().as_secs_f64() * 1e9 / f64::from(LAUNCHES));
    }
    println!("{:>8.0}ns  bare launch\n{:>8.0}ns  run", best[0], best[1]);
    Ok(())
}
