//! Turns the layouts of a matrix product into its loops: rows, columns, depth, and the fewest batch axes.

use std::fmt;

use crate::{Axes, Axis, Error, MAX_RANK, Result, broadcast_shapes};

/// The output's place among a product's operands: `a`, `b` and the output.
pub const OUT: usize = 2;

/// One loop of a product.
pub type MatmulAxis = Axis<3>;

/// The loops of `out = a @ b`: all that a backend needs to know of the three layouts.
///
/// Strides are those of `a`, `b` and the output. They may be negative, and are 0 along an axis of one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatmulSpace {
    /// Down `a` and the output. `b` does not move.
    pub rows: MatmulAxis,
    /// Across `b` and the output. `a` does not move.
    pub columns: MatmulAxis,
    /// Across `a` and down `b`: the terms of each sum. The output does not move.
    pub depth: MatmulAxis,
    batch: [MatmulAxis; MAX_RANK - 2],
    batch_rank: usize,
}

impl MatmulSpace {
    /// The loops for `a`, `b` and the output, whose batch axes may be more than the operands'.
    /// Each layout must have passed [`Axes::checked_len`].
    pub fn new(layouts: [Axes<'_>; 3]) -> Result<Self> {
        Self::fit(layouts).ok_or_else(|| {
            let [a, b, out] = layouts.map(Axes::shape);
            match matmul_shape(a, b) {
                Ok(result) => Error::OutputShape { op: "matmul", result, output: out.to_vec() },
                Err(error) => error,
            }
        })
    }

    /// The loops over whole matrices, innermost first. There may be none.
    pub fn batch(&self) -> &[MatmulAxis] {
        &self.batch[..self.batch_rank]
    }

    /// How many products there are.
    pub fn matrices(&self) -> usize {
        self.batch().iter().map(|axis| axis.extent).product()
    }

    /// How many results the loops produce.
    pub fn elements(&self) -> usize {
        self.matrices() * self.rows.extent * self.columns.extent
    }

    /// The same product with `a` and `b` exchanged, and rows and columns too.
    #[must_use]
    pub fn transposed(&self) -> Self {
        let swap = |MatmulAxis { extent, strides: [a, b, out] }| MatmulAxis { extent, strides: [b, a, out] };
        Self {
            rows: swap(self.columns),
            columns: swap(self.rows),
            depth: swap(self.depth),
            batch: self.batch.map(swap),
            batch_rank: self.batch_rank,
        }
    }

    fn fit(layouts: [Axes<'_>; 3]) -> Option<Self> {
        let [a, b, out] = layouts;
        let (&[m, k], &[b_rows, n]) = (a.shape.last_chunk()?, b.shape.last_chunk()?);
        let rank = out.shape.len();
        if k != b_rows || out.shape.last_chunk() != Some(&[m, n]) || a.shape.len().max(b.shape.len()) > rank {
            return None;
        }
        // Axes count from the last. Nothing has checked the strides of an empty tensor, so they are not used.
        let stride = |layout: Axes<'_>, back: usize| match layout.iter().nth_back(back) {
            Some((2.., stride)) if !layout.shape.contains(&0) => stride,
            _ => 0,
        };
        let mut space = Self {
            rows: MatmulAxis { extent: m, strides: [stride(a, 1), 0, stride(out, 1)] },
            columns: MatmulAxis { extent: n, strides: [0, stride(b, 0), stride(out, 0)] },
            depth: MatmulAxis { extent: k, strides: [stride(a, 0), stride(b, 1), 0] },
            batch: [MatmulAxis::UNIT; MAX_RANK - 2],
            batch_rank: 0,
        };
        let is_empty = out.shape.contains(&0);
        for (back, &extent) in out.shape.iter().rev().enumerate().skip(2) {
            let stretches = |own: &usize| *own == 1 || *own == extent;
            if ![a, b].iter().all(|layout| layout.shape.iter().nth_back(back).is_none_or(stretches)) {
                return None;
            }
            if extent > 1 && !is_empty {
                space.add_batch_axis(MatmulAxis {
                    extent,
                    strides: layouts.map(|layout| stride(layout, back)),
                });
            }
        }
        if is_empty {
            space.rows.extent = 0;
        }
        Some(space)
    }

    /// Many matrices times one are a single taller product, or a wider one, where the strides allow.
    fn add_batch_axis(&mut self, outer: MatmulAxis) {
        for (axis, still) in [(&mut self.rows, 1), (&mut self.columns, 0)] {
            let replaced = (axis.extent == 1 && outer.strides[still] == 0).then_some(outer);
            if let Some(joined) = replaced.or(join(*axis, outer)) {
                return *axis = joined;
            }
        }
        if let Some(inner) = self.batch[..self.batch_rank].last_mut()
            && let Some(joined) = join(*inner, outer)
        {
            return *inner = joined;
        }
        self.batch[self.batch_rank] = outer;
        self.batch_rank += 1;
    }
}

/// The one loop that does the work of `inner` inside `outer`, if there is such a loop.
fn join(inner: MatmulAxis, outer: MatmulAxis) -> Option<MatmulAxis> {
    let continues = (0..=OUT).all(|operand| inner.continues_into(&outer, operand));
    continues.then(|| MatmulAxis { extent: inner.extent * outer.extent, ..inner })
}

/// Shows the batch axes, outermost first, then rows, columns and depth, and each operand's strides along them.
impl fmt::Display for MatmulSpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let batch = || self.batch().iter().rev();
        let strides = |operand: usize, matrix: [&MatmulAxis; 2]| {
            batch().chain(matrix).map(|axis| axis.strides[operand]).collect::<Vec<_>>()
        };
        let Self { rows, columns, depth, .. } = self;
        write!(
            f,
            "batch {:?} of {}x{} by {2}x{}, with strides a {:?}, b {:?}, out {:?}",
            batch().map(|axis| axis.extent).collect::<Vec<_>>(),
            rows.extent,
            depth.extent,
            columns.extent,
            strides(0, [rows, depth]),
            strides(1, [depth, columns]),
            strides(OUT, [rows, columns]),
        )
    }
}

/// The shape of a matrix product: `[.., m, k]` by `[.., k, n]` gives `[.., m, n]`.
///
/// The axes before the last two broadcast as in NumPy, so the ranks may differ. Each is at least 2.
pub fn matmul_shape(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let refuse = |reason| Error::MatmulShapes { a: a.to_vec(), b: b.to_vec(), reason };
    let (Some((a_batch, &[m, k])), Some((b_batch, &[b_rows, n]))) =
        (a.split_last_chunk(), b.split_last_chunk())
    else {
        return Err(refuse("each needs at least 2 axes, so give a vector a second axis of 1"));
    };
    if k != b_rows {
        return Err(refuse("the inner dimensions differ, and a needs as many columns as b has rows"));
    }
    let mut shape = broadcast_shapes(a_batch, b_batch)
        .map_err(|_| refuse("the axes before the last two do not broadcast, and must be equal or 1"))?;
    shape.extend([m, n]);
    Ok(shape)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DynLayout;

    fn space(shapes: [&[usize]; 3]) -> String {
        let layouts = shapes.map(|shape| DynLayout::contiguous(shape).unwrap());
        MatmulSpace::new(layouts.each_ref().map(DynLayout::axes)).unwrap().to_string()
    }

    #[test]
    fn many_matrices_times_one_become_a_taller_product() {
        let taller = "batch [] of 24x5 by 5x7, with strides a [5, 1], b [7, 1], out [7, 1]";
        assert_eq!(space([&[2, 3, 4, 5], &[5, 7], &[2, 3, 4, 7]]), taller);
        assert_eq!(space([&[24, 1, 5], &[1, 5, 7], &[24, 1, 7]]), taller);
    }

    #[test]
    fn batch_axes_merge_unless_one_is_broadcast() {
        assert!(space([&[2, 3, 4, 5], &[2, 3, 5, 7], &[2, 3, 4, 7]]).starts_with("batch [6] of 4x5"));
        assert!(space([&[2, 1, 4, 5], &[3, 5, 7], &[2, 3, 4, 7]]).starts_with("batch [2, 3] of 4x5"));
    }
}
