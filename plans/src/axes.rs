use std::ops::RangeFull;

use skudo_graph::Over;
use skudo_sku::Result;

/// The axes to reduce: one, an array or a slice of them, or `..` for all. A negative axis counts from the end.
pub trait IntoAxes {
    /// The set, unless an axis is given twice or no tensor could have it.
    fn into_axes(self) -> Result<Over>;
}

impl IntoAxes for isize {
    fn into_axes(self) -> Result<Over> {
        Over::named(&[self])
    }
}

impl<const N: usize> IntoAxes for [isize; N] {
    fn into_axes(self) -> Result<Over> {
        Over::named(&self)
    }
}

impl IntoAxes for &[isize] {
    fn into_axes(self) -> Result<Over> {
        Over::named(self)
    }
}

impl IntoAxes for RangeFull {
    fn into_axes(self) -> Result<Over> {
        Ok(Over::All)
    }
}

/// `None` is all.
impl<T: IntoAxes> IntoAxes for Option<T> {
    fn into_axes(self) -> Result<Over> {
        self.map_or(Ok(Over::All), T::into_axes)
    }
}
