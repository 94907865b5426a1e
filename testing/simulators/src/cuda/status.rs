//! `CUresult` codes, and their names.

use std::ffi::{CStr, c_char};

use super::{Out, early_call, required};
use crate::boundary::{Code, Codes, SUCCESS, Status, named, raised};
use crate::machine::{Kind, Result};

pub const CODES: Codes = Codes { unknown: 999, known: KNOWN };

#[rustfmt::skip]
const KNOWN: &[Code] = &[
    named(SUCCESS, c"CUDA_SUCCESS", c"no error"),
    raised(1, Kind::InvalidValue, c"CUDA_ERROR_INVALID_VALUE", c"invalid argument"),
    raised(2, Kind::OutOfMemory, c"CUDA_ERROR_OUT_OF_MEMORY", c"out of memory"),
    raised(3, Kind::NotInitialized, c"CUDA_ERROR_NOT_INITIALIZED", c"initialization error"),
    named(4, c"CUDA_ERROR_DEINITIALIZED", c"driver shutting down"),
    named(34, c"CUDA_ERROR_STUB_LIBRARY", c"the driver is a stub library"),
    named(46, c"CUDA_ERROR_DEVICE_UNAVAILABLE", c"the device is busy or unavailable"),
    raised(100, Kind::NoDevice, c"CUDA_ERROR_NO_DEVICE", c"no CUDA-capable device is detected"),
    raised(101, Kind::InvalidDevice, c"CUDA_ERROR_INVALID_DEVICE", c"invalid device ordinal"),
    raised(200, Kind::InvalidImage, c"CUDA_ERROR_INVALID_IMAGE", c"device kernel image is invalid"),
    raised(201, Kind::InvalidContext, c"CUDA_ERROR_INVALID_CONTEXT", c"invalid device context"),
    raised(209, Kind::NoBinaryForDevice, c"CUDA_ERROR_NO_BINARY_FOR_GPU", c"no kernel image suits the device"),
    named(214, c"CUDA_ERROR_ECC_UNCORRECTABLE", c"uncorrectable ECC error"),
    raised(218, Kind::InvalidCode, c"CUDA_ERROR_INVALID_PTX", c"a PTX JIT compilation failed"),
    named(221, c"CUDA_ERROR_JIT_COMPILER_NOT_FOUND", c"PTX JIT compiler not found"),
    raised(222, Kind::CodeTooNew, c"CUDA_ERROR_UNSUPPORTED_PTX_VERSION", c"unsupported PTX version"),
    raised(400, Kind::InvalidHandle, c"CUDA_ERROR_INVALID_HANDLE", c"invalid resource handle"),
    raised(401, Kind::IllegalState, c"CUDA_ERROR_ILLEGAL_STATE", c"not possible in the present state"),
    raised(500, Kind::NotFound, c"CUDA_ERROR_NOT_FOUND", c"named symbol not found"),
    raised(600, Kind::NotReady, c"CUDA_ERROR_NOT_READY", c"device not ready"),
    raised(700, Kind::IllegalAddress, c"CUDA_ERROR_ILLEGAL_ADDRESS", c"an illegal memory access was encountered"),
    named(701, c"CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", c"too many resources requested for launch"),
    raised(702, Kind::Timeout, c"CUDA_ERROR_LAUNCH_TIMEOUT", c"the launch timed out"),
    raised(709, Kind::ContextDestroyed, c"CUDA_ERROR_CONTEXT_IS_DESTROYED", c"context is destroyed"),
    named(715, c"CUDA_ERROR_ILLEGAL_INSTRUCTION", c"an illegal instruction was encountered"),
    raised(716, Kind::MisalignedAddress, c"CUDA_ERROR_MISALIGNED_ADDRESS", c"misaligned address"),
    raised(719, Kind::LaunchFailed, c"CUDA_ERROR_LAUNCH_FAILED", c"unspecified launch failure"),
    named(800, c"CUDA_ERROR_NOT_PERMITTED", c"operation not permitted"),
    raised(801, Kind::NotSupported, c"CUDA_ERROR_NOT_SUPPORTED", c"operation not supported"),
    named(803, c"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", c"mismatched display and CUDA drivers"),
    raised(900, Kind::ForbiddenInCapture, c"CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", c"not permitted in capture"),
    raised(901, Kind::CaptureInvalidated, c"CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", c"an earlier error in capture"),
    raised(905, Kind::CaptureIsolation, c"CUDA_ERROR_STREAM_CAPTURE_ISOLATION", c"a wait for uncaptured work"),
    raised(906, Kind::CaptureImplicit, c"CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", c"a wait for a capturing stream"),
    raised(907, Kind::CapturedEvent, c"CUDA_ERROR_CAPTURED_EVENT", c"the event was recorded in a capture"),
    raised(908, Kind::CaptureWrongThread, c"CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD", c"another thread's capture"),
    raised(999, Kind::Internal, c"CUDA_ERROR_UNKNOWN", c"unknown error"),
];

fn look_up(status: Status, out: Out<*const c_char>, field: fn(&Code) -> &'static CStr) -> Result {
    let entry = CODES.find(status);
    required(out)?.write(entry.map_or(std::ptr::null(), |entry| field(entry).as_ptr()));
    entry.map(drop).ok_or(Kind::InvalidValue.quietly())
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorName(status: Status, name: Out<*const c_char>) -> Status {
    early_call("cuGetErrorName", |_| look_up(status, name, |entry| entry.name))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorString(status: Status, description: Out<*const c_char>) -> Status {
    early_call("cuGetErrorString", |_| look_up(status, description, |entry| entry.description))
}
