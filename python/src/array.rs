//! Another library's array, as skudo's views see it.

use std::{ffi::c_int, ops::Range};

use numpy::{
    PY_ARRAY_API, PyArrayDescr, PyUntypedArray,
    npyffi::{_PyArray_GET_ITEM_DATA, NPY_ARRAY_WRITEABLE, PyArrayObject_fields, npy_intp},
    prelude::*,
};
use pyo3::{
    exceptions::{PyTypeError, PyValueError},
    prelude::*,
    sync::PyOnceLock,
    types::{PyBool, PyCapsule, PyFloat, PyInt},
};
use skudo::{DType, DeviceId, DynLayout, DynTensorMut, DynTensorRef, MemorySpace, Scalar};
use smallvec::SmallVec;

use crate::{Raise, dlpack};

/// NumPy numbers the dtypes of other packages, such as ml_dtypes, from here.
const USER_DTYPES: c_int = 256;

pub enum Operand<'py> {
    Array(Array<'py>),
    Number(Scalar),
}

pub struct Array<'py> {
    /// What keeps the memory alive.
    pub _owner: Bound<'py, PyAny>,
    /// The element at index 0.
    pub data: *mut u8,
    pub dtype: DType,
    pub layout: DynLayout,
    pub device: DeviceId,
    pub is_writable: bool,
}

/// Whether this can be read with no help from Python.
pub fn is_plain(object: &Bound<'_, PyAny>) -> bool {
    object.is_exact_instance_of::<PyUntypedArray>()
        || object.is_instance_of::<PyFloat>()
        || object.is_instance_of::<PyInt>()
}

impl<'py> Operand<'py> {
    #[inline(always)]
    pub fn new(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(if let Ok(array) = object.cast_exact::<PyUntypedArray>() {
            Self::Array(Array::of_numpy(&if is_native(array) { array.clone() } else { native_copy(array)? })?)
        } else if let Ok(capsule) = object.cast::<PyCapsule>() {
            Self::Array(dlpack::read(capsule)?)
        } else {
            Self::Number(number(object)?)
        })
    }

    pub fn array(&self) -> Option<&Array<'py>> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }
}

pub fn number(object: &Bound<'_, PyAny>) -> PyResult<Scalar> {
    Ok(if let Ok(truth) = object.cast::<PyBool>() {
        truth.is_true().into()
    } else if object.is_instance_of::<PyInt>() {
        object.extract().map(Scalar::Int).or_else(|_| object.extract().map(Scalar::Float))?
    } else {
        Scalar::Float(object.extract()?)
    })
}

impl<'py> Array<'py> {
    #[inline(always)]
    pub fn output(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        let array = match object.cast_exact::<PyUntypedArray>() {
            Ok(array) if is_native(array) => Self::of_numpy(array)?,
            Ok(_) => return Err(PyValueError::new_err("the output is misaligned, or its bytes are swapped")),
            Err(_) => {
                dlpack::read(object.cast().map_err(|_| PyTypeError::new_err("the output must be an array"))?)?
            }
        };
        if array.is_writable { Ok(array) } else { Err(PyValueError::new_err("the output is read-only")) }
    }

    #[inline(always)]
    fn of_numpy(array: &Bound<'py, PyUntypedArray>) -> PyResult<Self> {
        let dtype = dtype_of(&array.dtype())?;
        let strides: SmallVec<[_; 8]> =
            array.strides().iter().map(|bytes| bytes >> dtype.size().ilog2()).collect();
        // SAFETY: this is a live array.
        let &PyArrayObject_fields { data, flags, .. } =
            unsafe { &*_PyArray_GET_ITEM_DATA(array.as_array_ptr()) };
        Ok(Self {
            _owner: array.clone().into_any(),
            data: data.cast(),
            dtype,
            layout: DynLayout::new(array.shape(), &strides).raise()?,
            device: DeviceId::CPU,
            is_writable: flags & NPY_ARRAY_WRITEABLE != 0,
        })
    }

    /// The elements that it spans, counted from index 0.
    #[inline]
    fn span(&self) -> Range<isize> {
        if self.layout.shape().contains(&0) {
            return 0..0;
        }
        let mut span = 0..1isize;
        for (extent, stride) in self.layout.axes().iter() {
            let side = if stride < 0 { &mut span.start } else { &mut span.end };
            *side = side.saturating_add(stride.saturating_mul(extent as isize - 1));
        }
        span
    }

    /// The addresses that it spans.
    #[inline]
    pub fn bytes(&self) -> Range<usize> {
        let address = |index: isize| {
            self.data.addr().saturating_add_signed(index.saturating_mul(self.dtype.size() as isize))
        };
        let span = self.span();
        address(span.start)..address(span.end)
    }

    /// The start of its span, its length, and the place of index 0 in it.
    #[inline]
    fn raw_parts(&self) -> (*mut u8, usize, usize) {
        let (Range { start, end }, size) = (self.span(), self.dtype.size() as isize);
        (self.data.wrapping_offset(start.wrapping_mul(size)), end.abs_diff(start), start.unsigned_abs())
    }

    /// # Safety
    ///
    /// `space` is on its device, and no mutable view that overlaps it is used while this one is.
    #[inline(always)]
    pub unsafe fn view(&self, space: MemorySpace) -> PyResult<DynTensorRef<'_>> {
        let (start, len, offset) = self.raw_parts();
        // SAFETY: the caller's promise, and the owner vouches for these elements.
        unsafe { DynTensorRef::from_raw_parts(space, start, self.dtype, len, self.layout, offset) }.raise()
    }

    /// # Safety
    ///
    /// As for [`view`](Self::view), for any other view.
    #[inline(always)]
    pub unsafe fn view_mut(&self, space: MemorySpace) -> PyResult<DynTensorMut<'_>> {
        let (start, len, offset) = self.raw_parts();
        // SAFETY: as above.
        unsafe { DynTensorMut::from_raw_parts(space, start, self.dtype, len, self.layout, offset) }.raise()
    }
}

/// A new NumPy array.
pub fn empty<'py>(py: Python<'py>, dtype: DType, shape: &[usize]) -> PyResult<Bound<'py, PyAny>> {
    static DTYPES: [PyOnceLock<Py<PyAny>>; DType::ALL.len()] = [const { PyOnceLock::new() }; _];
    let find = || py.import("skudo._dtypes")?.call_method1("for_numpy", (dtype.name(),)).map(Bound::unbind);
    let own = DTYPES[dtype as usize].get_or_try_init(py, find)?.bind(py).cast::<PyArrayDescr>()?.clone();
    let extents = shape.as_ptr().cast::<npy_intp>().cast_mut();
    // SAFETY: NumPy only reads the extents, which a plan has checked, and takes over the reference to the dtype.
    unsafe {
        let array = PY_ARRAY_API.PyArray_Empty(py, shape.len() as c_int, extents, own.into_dtype_ptr(), 0);
        Bound::from_owned_ptr_or_err(py, array)
    }
}

/// Whether its elements are aligned, and in this machine's byte order.
#[inline]
fn is_native(array: &Bound<'_, PyUntypedArray>) -> bool {
    array.is_aligned() && array.dtype().is_native_byteorder() != Some(false)
}

#[cold]
fn native_copy<'py>(array: &Bound<'py, PyUntypedArray>) -> PyResult<Bound<'py, PyUntypedArray>> {
    Ok(array.call_method1("astype", (array.dtype().call_method1("newbyteorder", ("=",))?,))?.cast_into()?)
}

#[inline]
fn dtype_of(dtype: &Bound<'_, PyArrayDescr>) -> PyResult<DType> {
    use DType::*;
    Ok(match (if dtype.num() < USER_DTYPES { dtype.kind() } else { 0 }, dtype.itemsize()) {
        (b'f', size @ (2 | 4 | 8)) => [F16, F32, F64][size / 4],
        (b'i', size @ (1 | 2 | 4 | 8)) => [I8, I16, I32, I64][size.ilog2() as usize],
        (b'u', size @ (1 | 2 | 4 | 8)) => [U8, U16, U32, U64][size.ilog2() as usize],
        (b'b', 1) => Bool,
        _ => named_dtype(dtype)?,
    })
}

/// skudo's dtype for any library's, or for a name.
pub fn named_dtype(dtype: &Bound<'_, PyAny>) -> PyResult<DType> {
    let py = dtype.py();
    static NAME_OF: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    NAME_OF.import(py, "skudo._dtypes", "name_of")?.call1((dtype,))?.extract::<&str>()?.parse().raise()
}
