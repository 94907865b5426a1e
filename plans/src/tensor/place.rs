use std::fmt::Debug;

use skudo_graph::backend::Address;
use skudo_sku::{Axes, DType, Element, Error, MemorySpace, Result};

/// What a tensor's type says of its elements: an [`Element`], or [`AnyDType`].
pub trait ElementKind: Copy + Debug + sealed::Sealed {
    /// What a slice or a pointer has: the element, or bytes.
    type Unit: Element;

    /// The dtype, if the type settles it.
    const KNOWN: Option<DType>;
}

/// Stands for an element type that is known only at run time.
#[derive(Clone, Copy, Debug)]
pub struct AnyDType;

mod sealed {
    pub trait Sealed {}
}

impl<T: Element> sealed::Sealed for T {}
impl<T: Element> ElementKind for T {
    type Unit = T;
    const KNOWN: Option<DType> = Some(T::DTYPE);
}

impl sealed::Sealed for AnyDType {}
impl ElementKind for AnyDType {
    type Unit = u8;
    const KNOWN: Option<DType> = None;
}

/// A whole buffer, before a layout is put on it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory {
    pub space: MemorySpace,
    pub base: *mut u8,
    pub dtype: DType,
    /// In elements.
    pub len: usize,
}

// SAFETY: this only names memory. The tensor or view that holds it owns or borrows that memory, and lends
// it under Rust's usual rules. Elements are plain data.
unsafe impl Send for Memory {}
// SAFETY: as for `Send`.
unsafe impl Sync for Memory {}

impl Memory {
    #[inline]
    pub fn host<T: Element>(data: *const T, len: usize) -> Self {
        Self { space: MemorySpace::HOST, base: data.cast_mut().cast(), dtype: T::DTYPE, len }
    }

    #[inline]
    pub fn aligned(space: MemorySpace, base: *const u8, dtype: DType, len: usize) -> Result<Self> {
        if len != 0 && !base.addr().is_multiple_of(dtype.size()) {
            return Err(Error::Misaligned { dtype });
        }
        Ok(Self { space, base: base.cast_mut(), dtype, len })
    }

    /// The first element, for a layout that is known to fit.
    #[inline]
    pub fn start(self) -> Place {
        Place { memory: self, offset: 0 }
    }

    /// The first element, once dense `axes` are seen to fill this memory exactly.
    #[inline]
    pub fn filled_by(self, axes: Axes<'_>) -> Result<Place> {
        expect_len(axes, "elements", axes.checked_len(self.dtype)?, self.len).map(|()| self.start())
    }

    /// The element at `offset`, once `axes` are seen to stay inside from there.
    #[inline]
    pub fn at(self, axes: Axes<'_>, offset: usize) -> Result<Place> {
        axes.check_inside(self.dtype, offset, self.len).map(|()| Place { memory: self, offset })
    }
}

#[inline]
pub(crate) fn expect_len(axes: Axes<'_>, unit: &'static str, expected: usize, given: usize) -> Result<()> {
    if expected == given {
        return Ok(());
    }
    Err(Error::DataLength { shape: axes.shape().to_vec(), unit, expected, given })
}

/// Where a view's index 0 is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub memory: Memory,
    /// In elements. It means nothing in an empty view.
    pub offset: usize,
}

impl Place {
    /// The same place, with its bytes read as another type of the same size.
    #[inline]
    pub fn as_dtype(self, dtype: DType) -> Self {
        Self { memory: Memory { dtype, ..self.memory }, ..self }
    }

    /// A typed view gives its dtype as a constant, which saves a run some arithmetic.
    #[inline(always)]
    pub fn access<T: ElementKind>(self, axes: Option<Axes<'_>>) -> Access<'_> {
        Access { place: self.as_dtype(T::KNOWN.unwrap_or(self.memory.dtype)), axes, is_initialised: true }
    }
}

/// A view of any kind, as a plan checks it.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub(crate) place: Place,
    /// A slice has none.
    pub(crate) axes: Option<Axes<'a>>,
    pub(crate) is_initialised: bool,
}

impl Access<'_> {
    /// Its layout.
    #[inline(always)]
    pub fn axes(&self) -> Axes<'_> {
        self.axes_with(&self.place.memory.len)
    }

    /// As [`axes`](Self::axes), given a copy of the memory's length. A pointer into the view would keep it out of registers.
    #[inline(always)]
    pub(crate) fn axes_with<'b>(&'b self, len: &'b usize) -> Axes<'b> {
        self.axes.unwrap_or(Axes::flat(len))
    }

    /// Whether it may be read.
    pub fn is_initialised(&self) -> bool {
        self.is_initialised
    }

    /// The element that lies `distance` elements from index 0.
    #[inline(always)]
    pub(crate) fn address(&self, distance: isize) -> Address {
        let Place { memory, offset } = self.place;
        Address {
            base: memory.base,
            offset: offset.wrapping_add_signed(distance).wrapping_mul(memory.dtype.size()),
        }
    }
}
