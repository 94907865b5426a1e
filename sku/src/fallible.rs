//! Vectors whose size a caller controls. Running out of memory is an error, where `Vec`'s own methods would abort.

use crate::{DeviceId, Error, Result};

/// Makes room for `more` items, growing as `push` would.
#[inline]
pub fn reserve<T>(list: &mut Vec<T>, more: usize) -> Result<()> {
    list.try_reserve(more).map_err(|_| out_of_memory::<T>(list.len().saturating_add(more)))
}

/// An empty vector with room for `len` items.
#[inline]
pub fn with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let mut list = Vec::new();
    reserve(&mut list, len).map(|()| list)
}

/// As `vec![item; len]`.
#[inline]
pub fn filled<T: Clone>(item: T, len: usize) -> Result<Vec<T>> {
    let mut list = with_capacity(len)?;
    list.resize(len, item);
    Ok(list)
}

/// As `Iterator::collect`.
#[inline]
pub fn collect<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let mut items = items.into_iter();
    let mut list = with_capacity(items.size_hint().0)?;
    items.try_for_each(|item| reserve(&mut list, 1).map(|()| list.push(item))).map(|()| list)
}

/// The host had no room for `len` items.
#[cold]
pub fn out_of_memory<T>(len: usize) -> Error {
    Error::OutOfMemory { device: DeviceId::CPU, bytes: len.saturating_mul(size_of::<T>()) }
}
