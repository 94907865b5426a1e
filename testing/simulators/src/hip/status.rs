//! `hipError_t` and `hiprtcResult` codes, and their names.

use std::cell::Cell;
use std::ffi::{CStr, c_char};

use super::lock;
use crate::boundary::{Code, Codes, SUCCESS, Status, named, raised};
use crate::machine::Kind;

pub const CODES: Codes = Codes { unknown: 999, known: KNOWN };
pub const HIPRTC_CODES: Codes = Codes { unknown: 11, known: KNOWN_TO_HIPRTC };

thread_local! {
    /// A later success leaves it alone, as in ROCm 7, which is the harsher rule.
    pub static LAST_ERROR: Cell<Status> = const { Cell::new(SUCCESS) };
}

#[rustfmt::skip]
const KNOWN: &[Code] = &[
    named(SUCCESS, c"hipSuccess", c"no error"),
    raised(1, Kind::InvalidValue, c"hipErrorInvalidValue", c"invalid argument"),
    raised(2, Kind::OutOfMemory, c"hipErrorOutOfMemory", c"out of memory"),
    named(3, c"hipErrorNotInitialized", c"initialization error"),
    named(4, c"hipErrorDeinitialized", c"driver shutting down"),
    named(9, c"hipErrorInvalidConfiguration", c"invalid configuration argument"),
    named(35, c"hipErrorInsufficientDriver", c"the driver is too old"),
    raised(100, Kind::NoDevice, c"hipErrorNoDevice", c"no ROCm-capable device is detected"),
    raised(101, Kind::InvalidDevice, c"hipErrorInvalidDevice", c"invalid device ordinal"),
    raised(200, Kind::InvalidImage, c"hipErrorInvalidImage", c"device kernel image is invalid"),
    raised(201, Kind::InvalidContext, c"hipErrorInvalidContext", c"invalid device context"),
    raised(209, Kind::NoBinaryForDevice, c"hipErrorNoBinaryForGpu", c"no kernel image suits the device"),
    named(214, c"hipErrorECCNotCorrectable", c"uncorrectable ECC error encountered"),
    named(218, c"hipErrorInvalidKernelFile", c"invalid kernel file"),
    named(303, c"hipErrorSharedObjectInitFailed", c"shared object initialization failed"),
    raised(400, Kind::InvalidHandle, c"hipErrorInvalidHandle", c"invalid resource handle"),
    raised(401, Kind::IllegalState, c"hipErrorIllegalState", c"not possible in the present state"),
    raised(500, Kind::NotFound, c"hipErrorNotFound", c"named symbol not found"),
    raised(700, Kind::IllegalAddress, c"hipErrorIllegalAddress", c"an illegal memory access was encountered"),
    raised(700, Kind::MisalignedAddress, c"hipErrorIllegalAddress", c"an illegal memory access was encountered"),
    named(701, c"hipErrorLaunchOutOfResources", c"too many resources requested for launch"),
    named(702, c"hipErrorLaunchTimeOut", c"the launch timed out and was terminated"),
    named(709, c"hipErrorContextIsDestroyed", c"context is destroyed"),
    raised(719, Kind::LaunchFailed, c"hipErrorLaunchFailure", c"unspecified launch failure"),
    raised(801, Kind::NotSupported, c"hipErrorNotSupported", c"operation not supported"),
    raised(900, Kind::ForbiddenInCapture, c"hipErrorStreamCaptureUnsupported", c"not permitted in capture"),
    raised(901, Kind::CaptureInvalidated, c"hipErrorStreamCaptureInvalidated", c"an earlier error in capture"),
    raised(906, Kind::CaptureImplicit, c"hipErrorStreamCaptureImplicit", c"a wait for a capturing stream"),
    raised(908, Kind::CaptureWrongThread, c"hipErrorStreamCaptureWrongThread", c"another thread's capture"),
    named(999, c"hipErrorUnknown", c"unknown error"),
];

/// hiprtc has names only.
const KNOWN_TO_HIPRTC: &[Code] = &[
    named(SUCCESS, c"HIPRTC_SUCCESS", c""),
    named(1, c"HIPRTC_ERROR_OUT_OF_MEMORY", c""),
    named(2, c"HIPRTC_ERROR_PROGRAM_CREATION_FAILURE", c""),
    raised(3, Kind::InvalidValue, c"HIPRTC_ERROR_INVALID_INPUT", c""),
    raised(4, Kind::InvalidHandle, c"HIPRTC_ERROR_INVALID_PROGRAM", c""),
    raised(5, Kind::NotSupported, c"HIPRTC_ERROR_INVALID_OPTION", c""),
    raised(6, Kind::InvalidCode, c"HIPRTC_ERROR_COMPILATION", c""),
    named(7, c"HIPRTC_ERROR_BUILTIN_OPERATION_FAILURE", c""),
    named(11, c"HIPRTC_ERROR_INTERNAL_ERROR", c""),
    named(100, c"HIPRTC_ERROR_LINKING", c""),
];

/// Counts a call that has no way to fail.
fn count(entry_point: &'static str) {
    lock().machine.ledger.add(entry_point, 1);
}

fn look_up(entry_point: &'static str, text: Option<&'static CStr>, unknown: &'static CStr) -> *const c_char {
    count(entry_point);
    text.unwrap_or(unknown).as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetErrorName(status: Status) -> *const c_char {
    look_up("hipGetErrorName", CODES.find(status).map(|code| code.name), c"hipErrorUnknown")
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetErrorString(status: Status) -> *const c_char {
    look_up("hipGetErrorString", CODES.find(status).map(|code| code.description), c"unknown error")
}

#[unsafe(no_mangle)]
pub extern "C" fn hiprtcGetErrorString(status: Status) -> *const c_char {
    count("hiprtcGetErrorString");
    HIPRTC_CODES.find(status).map_or(std::ptr::null(), |code| code.name.as_ptr())
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetLastError() -> Status {
    count("hipGetLastError");
    LAST_ERROR.replace(SUCCESS)
}
