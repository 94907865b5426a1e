use anyhow::{Context, Result};
use skudo::{DType, Device, DynLayout, DynTensor};

/// A tensor as a file holds it.
pub struct Stored<'a> {
    pub dtype: DType,
    pub layout: DynLayout,
    pub bytes: &'a [u8],
    pub big_endian: bool,
}

impl Stored<'_> {
    /// The elements in the file's order, which `layout` describes.
    pub fn copy_to(&self, device: &Device) -> Result<DynTensor> {
        let copy = |bytes| Ok(DynTensor::from_bytes(device, self.dtype, self.layout.shape(), bytes)?);
        match (self.big_endian, self.dtype.size()) {
            (true, 2) => copy(&swapped::<2>(self.bytes)?),
            (true, 4) => copy(&swapped::<4>(self.bytes)?),
            (true, 8) => copy(&swapped::<8>(self.bytes)?),
            _ => copy(self.bytes),
        }
    }
}

fn swapped<const SIZE: usize>(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut elements = Vec::new();
    elements.try_reserve_exact(bytes.len() / SIZE).context("it does not fit in memory")?;
    elements.extend(bytes.as_chunks::<SIZE>().0.iter().copied().map(|mut element| {
        element.reverse();
        element
    }));
    Ok(elements.into_flattened())
}
