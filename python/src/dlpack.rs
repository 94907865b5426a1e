//! Reads a DLPack capsule. It is left unconsumed, so it frees its tensor when it is dropped.

use std::{ffi::c_void, slice};

use pyo3::{
    exceptions::{PyTypeError, PyValueError},
    prelude::*,
    types::PyCapsule,
};
use skudo::{DType, DeviceId, DeviceKind, DynLayout};

use crate::{Raise, array::Array};

/// `DLTensor`, which a `DLManagedTensor` starts with.
#[repr(C)]
struct Tensor {
    data: *mut u8,
    device_type: i32,
    device_id: i32,
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// Null means row-major.
    strides: *const i64,
    byte_offset: u64,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct Versioned {
    major: u32,
    minor: u32,
    context: *mut c_void,
    deleter: *mut c_void,
    flags: u64,
    tensor: Tensor,
}

const READ_ONLY: u64 = 1;
const IS_A_COPY: u64 = 2;

pub fn read<'py>(capsule: &Bound<'py, PyCapsule>) -> PyResult<Array<'py>> {
    // SAFETY: a capsule of either name holds that struct while it lives. Every version starts with its number.
    let (tensor, flags) = unsafe {
        match capsule.pointer_checked(Some(c"dltensor_versioned")) {
            Ok(newer) if *newer.cast::<u32>().as_ref() != 1 => {
                return Err(PyValueError::new_err("only DLPack 1 is known"));
            }
            Ok(newer) => {
                (&newer.cast::<Versioned>().as_ref().tensor, newer.cast::<Versioned>().as_ref().flags)
            }
            Err(_) => (capsule.pointer_checked(Some(c"dltensor"))?.cast::<Tensor>().as_ref(), 0),
        }
    };
    let rank = usize::try_from(tensor.ndim)?;
    // SAFETY: each that is not null has an item for each axis.
    let items = |start: *const i64| (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, rank) });
    let shape = items(tensor.shape).unwrap_or_default().iter().map(|&extent| usize::try_from(extent));
    let shape = shape.collect::<Result<Vec<_>, _>>()?;
    if tensor.data.is_null() && !shape.contains(&0) {
        return Err(PyValueError::new_err("this array has elements, but no memory"));
    }
    let layout = match items(tensor.strides) {
        Some(strides) => {
            DynLayout::new(&shape, &Vec::from_iter(strides.iter().map(|&stride| stride as isize)))
        }
        None => DynLayout::contiguous(&shape),
    };
    Ok(Array {
        _owner: capsule.clone().into_any(),
        data: tensor.data.wrapping_add(usize::try_from(tensor.byte_offset)?),
        dtype: dtype(tensor)?,
        layout: layout.raise()?,
        device: device(tensor)?,
        is_writable: flags & (READ_ONLY | IS_A_COPY) == 0,
    })
}

fn dtype(&Tensor { code, bits, lanes, .. }: &Tensor) -> PyResult<DType> {
    let own_code = |dtype: DType| match dtype {
        DType::BF16 => 4,
        DType::Bool => 6,
        DType::F8E4M3 => 10,
        DType::F8E5M2 => 12,
        _ if dtype.is_float() => 2,
        _ => u8::from(!dtype.is_signed_int()),
    };
    let found = DType::ALL
        .into_iter()
        .find(|&dtype| (own_code(dtype), dtype.size() * 8, 1) == (code, bits.into(), lanes));
    found.ok_or_else(|| {
        PyTypeError::new_err(format!("skudo lacks DLPack's dtype {code} of {bits} bits and {lanes} lanes"))
    })
}

fn device(tensor: &Tensor) -> PyResult<DeviceId> {
    let ordinal = u16::try_from(tensor.device_id);
    match tensor.device_type {
        // The host's memory, which either vendor's driver may have pinned.
        1 | 3 | 11 => Ok(DeviceId::CPU),
        2 => Ok(DeviceId { kind: DeviceKind::Cuda, ordinal: ordinal? }),
        10 => Ok(DeviceId { kind: DeviceKind::Hip, ordinal: ordinal? }),
        other => Err(PyValueError::new_err(format!("skudo cannot reach DLPack's device type {other}"))),
    }
}
