//! The functions with which tests steer the simulator. No real driver has them.

use std::ffi::c_char;

use super::{contained, lock, text};
use crate::machine::{Machine, Result};

fn control(body: impl FnOnce(&mut Machine) -> Result) {
    let machine = &mut lock().machine;
    if let Err(fault) = contained(|| body(machine)) {
        machine.ledger.report(&fault);
    }
}

/// After `skip` more successful calls of the entry point, the next fails with `code` and does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simulated_fail(entry_point: *const c_char, skip: u32, code: i32) {
    control(|machine| {
        // SAFETY: the caller passes a C string.
        unsafe { text(entry_point) }.map(|name| machine.ledger.inject(name.into(), skip, code))
    });
}

/// The calls so far of an entry point, failed ones included, or one of these:
///
/// - `live_allocations`, `live_modules`: not yet freed or unloaded. A queued free counts as done, and
///   the end of a context does not.
/// - `ptx_loads`, `cubin_loads`: the successful loads.
/// - `faults`: the mistakes printed to stderr.
/// - `vector_accesses`: the 128-bit global loads and stores that threads have run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simulated_count(name: *const c_char) -> u64 {
    let mut count = 0;
    // SAFETY: the caller passes a C string.
    control(|machine| unsafe { text(name) }.map(|name| count = machine.count(name)));
    count
}

/// Launches queued from now on run only their first and last `blocks` blocks, or all of them for 0.
#[unsafe(no_mangle)]
pub extern "C" fn simulated_only_edge_blocks(blocks: u32) {
    lock().machine.edge_blocks = blocks;
}

/// Clears injected errors, sticky faults and the block filter. Counters keep their values.
#[unsafe(no_mangle)]
pub extern "C" fn simulated_reset() {
    control(|machine| {
        machine.reset();
        Ok(())
    });
}
