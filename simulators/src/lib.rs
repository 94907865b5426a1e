//! A simulated GPU driver, for tests only. `scripts/simulated-gpus COMMAND...` runs a command with it
//! in place of `libcuda`.
//!
//! It is stricter than hardware. Work runs only when something waits for it, fresh storage holds junk,
//! and misuse is a fault: its cause goes to stderr, and the caller gets the real driver's error.
//!
//! [`machine`] is the vendor-neutral part, [`ptx`] interprets kernels, and [`cuda`] holds the driver's
//! entry points and the `simulated_*` functions with which tests inject errors and read counters.
//!
//! | Variable, read at the first call | Meaning | Default |
//! |---|---|---|
//! | `SKUDO_SIMULATED_DEVICES` | How many devices there are | 2 |
//! | `SKUDO_SIMULATED_DRIVER_VERSION` | What `cuDriverGetVersion` reports | 12080 |
//! | `SKUDO_SIMULATED_SM` | The compute capability, times ten | 90 |
//! | `SKUDO_SIMULATED_NO_POOLS` | 1 removes the stream-ordered allocator | 0 |

mod cuda;
mod machine;
mod ptx;
