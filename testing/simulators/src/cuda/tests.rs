use std::mem::MaybeUninit;

use super::context::*;
use super::device::*;
use super::memory::*;
use super::stream::*;
use super::{cubin, lock};
use crate::boundary::{elf, testing::output};
use crate::control::*;

/// One test, since a process has one driver.
#[test]
fn calls_need_the_right_context_and_fail_on_demand() {
    let allocate = || cuMemAlloc_v2(Some(&mut MaybeUninit::uninit()), 4);
    assert_eq!(allocate(), 3);
    assert_eq!(cuInit(0), 0);
    assert_eq!(allocate(), 201);
    assert_eq!(cuDeviceGet(Some(&mut MaybeUninit::uninit()), 2), 101);

    let [first, second] = [0, 1].map(|device| output(|out| cuDevicePrimaryCtxRetain(out, device)));
    assert_eq!(cuCtxSetCurrent(first), 0);
    let stream = output(|out| cuStreamCreate(out, 1));
    assert_eq!(cuCtxPushCurrent_v2(second), 0);
    assert_eq!(cuStreamSynchronize(stream), 201);
    assert_eq!(output(|out| cuCtxPopCurrent_v2(out)), second);
    assert_eq!(cuStreamSynchronize(stream), 0);
    assert_eq!(std::thread::spawn(move || cuStreamSynchronize(stream)).join().unwrap(), 201);

    // SAFETY: the name is a C string.
    unsafe { simulated_fail(c"cuMemAlloc_v2".as_ptr(), 1, 2) };
    assert_eq!([allocate(), allocate(), allocate()], [0, 2, 0]);
    // SAFETY: the name is a C string.
    assert_eq!(unsafe { simulated_count(c"cuMemAlloc_v2".as_ptr()) }, 5);
    assert_eq!(lock().machine.count("live_allocations"), 2);

    assert_eq!(cuDevicePrimaryCtxRelease_v2(0), 0);
    assert_eq!(allocate(), 709);
}

#[test]
fn a_cubin_suits_its_own_major_version_from_its_minor_up() {
    // The fields that ptxas 13.0 writes for sm_86.
    let mut header = [0; elf::HEADER_BYTES];
    (header[8], header[18]) = (8, 190);
    header[48..52].copy_from_slice(&[0x04, 0x56, 0x00, 0x06]);
    assert_eq!([80, 86, 89, 90].map(|sm| cubin::check(&header, sm).is_ok()), [false, true, true, false]);
}
