//! The suites that `scripts/real-gpu` bundles, in one program so that the kernels are embedded once. `cargo test` runs
//! each from its own file instead.
#![allow(clippy::duplicate_mod, reason = "each suite declares the helpers for itself")]

#[path = "batches.rs"]
mod suite_batches;
#[path = "cuda_host.rs"]
mod suite_cuda_host;
#[path = "gpu_shapes.rs"]
mod suite_gpu_shapes;
#[path = "gpu_streams.rs"]
mod suite_gpu_streams;
#[path = "integer_comparisons.rs"]
mod suite_integer_comparisons;
#[path = "phase_11_matmul.rs"]
mod suite_phase_11_matmul;
#[path = "phase_12_gradients.rs"]
mod suite_phase_12_gradients;
#[path = "phase_13_reductions.rs"]
mod suite_phase_13_reductions;
#[path = "phase_14_row_ops.rs"]
mod suite_phase_14_row_ops;
#[path = "phase_3_maths.rs"]
mod suite_phase_3_maths;
#[path = "phase_8_casts.rs"]
mod suite_phase_8_casts;
#[path = "random_regions.rs"]
mod suite_random_regions;
#[path = "reduction_order.rs"]
mod suite_reduction_order;
#[path = "region_gradients.rs"]
mod suite_region_gradients;
#[path = "regions.rs"]
mod suite_regions;
#[path = "same_bits.rs"]
mod suite_same_bits;
#[path = "threads.rs"]
mod suite_threads;
#[path = "wgpu_faults.rs"]
mod suite_wgpu_faults;
#[path = "wgpu_host.rs"]
mod suite_wgpu_host;
