//! A simulated CUDA driver and HIP runtime, for tests only. `scripts/simulated-gpus COMMAND...` runs a
//! command with this library in place of `libcuda`, `libamdhip64` and `libhiprtc`.
//!
//! It is stricter than hardware. Work runs only when something waits for it, fresh storage holds junk,
//! and misuse is a fault: its cause goes to stderr, and the caller gets the real driver's error.
//!
//! [`machine`] is the vendor-neutral part. [`ptx`] interprets CUDA's kernels, and [`native`] compiles
//! HIP's for the host. [`cuda`] and [`hip`] hold the entry points, and [`control`] the `simulated_*`
//! functions with which tests inject errors and read counters.
//!
//! | Variable, read at the first call | Meaning | Default |
//! |---|---|---|
//! | `SKUDO_SIMULATED_DEVICES` | How many devices each vendor has | 2 |
//! | `SKUDO_SIMULATED_DRIVER_VERSION` | What `cuDriverGetVersion` reports | 12080 |
//! | `SKUDO_SIMULATED_SM` | The compute capability, times ten | 90 |
//! | `SKUDO_SIMULATED_NO_POOLS` | 1 removes the stream-ordered allocator | 0 |
//! | `SKUDO_SIMULATED_GFX` | The AMD devices' architecture | `gfx942:sramecc+:xnack-` |
//! | `SKUDO_SIMULATED_CACHE` | Where compiled HIP kernels are kept | `target/kernels` in this crate |

mod boundary;
mod control;
mod cuda;
mod hip;
mod machine;
mod native;
mod ptx;
