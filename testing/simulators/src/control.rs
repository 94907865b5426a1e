//! The functions with which tests steer the simulator. No real driver has them.

use std::ffi::c_char;

use crate::boundary::{contained, text};
use crate::machine::{Machine, Result};
use crate::{cuda, hip};

/// Each vendor has a machine of its own, so that neither accepts the other's pointers.
fn control(mut body: impl FnMut(&mut Machine) -> Result) {
    let mut apply = |machine: &mut Machine| {
        contained(|| body(machine)).inspect_err(|fault| machine.ledger.report(fault)).is_ok()
    };
    if apply(&mut cuda::lock().machine) {
        apply(&mut hip::lock().machine);
    }
}

/// After `skip` more successful calls of the entry point, the next fails with `code` and does nothing.
/// The name `*` stands for every entry point.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simulated_fail(entry_point: *const c_char, skip: u32, code: i32) {
    control(|machine| {
        // SAFETY: the caller passes a C string.
        unsafe { text(entry_point) }.map(|name| machine.ledger.inject(name.into(), skip, code))
    });
}

/// The calls so far of an entry point, failed ones included, or one of these, for both vendors together:
///
/// - `live_allocations`, `live_modules`: not yet freed or unloaded. A queued free counts as done, and
///   the end of a context does not.
/// - `live_programs`: the hiprtc programs not yet destroyed.
/// - `ptx_loads`, `cubin_loads`, `hiprtc_loads`, `code_object_loads`: the successful loads. The last two
///   are of the simulated hiprtc's output and of real AMDGPU code.
/// - `hidden_waits`: the copies from pageable memory and the `hipFree`s, which wait for queued work.
/// - `mappings`: the allocations that a CUDA pool had no free memory for.
/// - `injected`: the injected errors that calls have returned.
/// - `faults`: the mistakes printed to stderr.
/// - `vector_accesses`: the 128-bit global loads and stores that threads have run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simulated_count(name: *const c_char) -> u64 {
    // SAFETY: the caller passes a C string.
    if unsafe { text(name) }.is_ok_and(|name| name == "live_programs") {
        return hip::lock().programs.iter().count() as u64;
    }
    let mut count = 0;
    // SAFETY: as above.
    control(|machine| unsafe { text(name) }.map(|name| count += machine.count(name)));
    count
}

/// Launches queued from now on run only their first and last `blocks` blocks, or all of them for 0.
#[unsafe(no_mangle)]
pub extern "C" fn simulated_only_edge_blocks(blocks: u32) {
    control(|machine| {
        machine.edge_blocks = blocks;
        Ok(())
    });
}

/// Clears injected errors, sticky faults and the block filter. Counters keep their values.
#[unsafe(no_mangle)]
pub extern "C" fn simulated_reset() {
    control(|machine| {
        machine.reset();
        Ok(())
    });
}
