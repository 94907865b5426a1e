//! Cuts a product's depth into launches, of which each but the first adds to the output. A [`Schedule`] cuts the rest.

use skudo_sku::{Axis, DType, Error, MatmulNest, OUT, Result, WideAxis, WideNest};

use super::{LAUNCH_LIMIT, Routing, Schedule, Shape, Stages, Trait, Work};
use crate::gpu::{
    Dialect,
    matmul::{axis_of, most_depth},
};

/// Only an enormous depth needs more.
const MOST_STAGES: usize = 1 << 14;

impl Stages {
    /// The launches of a batch of matrix products. `reach` is the most bytes that one may span in a buffer.
    pub fn of_matmul(dtype: DType, nest: &MatmulNest, dialect: Dialect, reach: usize) -> Result<Self> {
        let mut stages = Self::default();
        let mut axes: Vec<_> =
            [&nest.columns, &nest.rows].into_iter().chain(nest.batch()).map(widen).collect();
        let mut terms = nest.depth;
        if nest.elements() == 0 {
            // This is never launched, but its plan still has a kernel to show.
            (axes, terms) = (vec![WideAxis::UNIT; 2], Axis::UNIT);
        }
        let nest_of_tiles = WideNest::of(&axes, OUT, OUT + 1);
        let mut work = Work { shape: Shape::Matmul, flat: false, ..Work::new(nest_of_tiles, [dtype; 3], 0) };
        work.turns = widen(&terms);
        for operand in 0..=OUT {
            let [first, second] = steps(&work, operand).map(isize::unsigned_abs);
            if first == 0 || (1..first).contains(&second) {
                work.traits[operand] = Trait::Transposed as i32;
            }
        }

        // Half of what a launch may span is left for the other axes.
        let Axis { extent: depth, strides } = terms;
        let room = (reach / dtype.size()).min(LAUNCH_LIMIT) / 2;
        let widest_step = strides[0].unsigned_abs().max(strides[1].unsigned_abs());
        let at_once = (room / widest_step.max(1)).clamp(1, most_depth(dialect));
        if depth.div_ceil(at_once) > MOST_STAGES {
            return Err(Error::TooDeep { depth, limit: at_once.saturating_mul(MOST_STAGES) });
        }
        // With no terms there is still one launch, which writes zeros.
        for first in (0..depth.max(1)).step_by(at_once) {
            work.turns.extent = (depth - first).clamp(1, at_once);
            let route = |operand: usize| {
                let bytes = first as isize * strides[operand] * dtype.size() as isize;
                (depth > 0 || operand == OUT).then_some((operand, bytes))
            };
            stages.launches.push((Schedule::new(work.clone()), Routing::of(&[0, 1, OUT].map(route))));
            work.traits[OUT] |= Trait::Accumulates as i32;
        }
        Ok(stages)
    }
}

/// An operand's strides along the two axes of its matrices.
pub(super) fn steps(Work { nest, turns, .. }: &Work, operand: usize) -> [isize; 2] {
    let axes = nest.axes();
    if operand == OUT { [&axes[0], &axes[1]] } else { [&axes[axis_of(operand)], turns] }
        .map(|axis| axis.strides[operand])
}

fn widen(axis: &Axis) -> WideAxis {
    let mut wide = WideAxis { extent: axis.extent, ..WideAxis::UNIT };
    wide.strides[..=OUT].copy_from_slice(&axis.strides);
    wide
}

#[cfg(test)]
mod tests {
    use skudo_sku::{
        Layout,
        backend::{Address, Launch, Slot},
    };

    use super::*;
    use crate::gpu::{BLOCK_THREADS, Dispatch, params::Params};

    /// No test can hold such tensors, so this checks the launches alone.
    #[test]
    fn launches_of_huge_products_fit_32_bits_and_cover_them() {
        for [batch, m, k, n] in [[1, 70_000, 90_001, 50_000], [1 << 25, 2, 3, 2]] {
            let layouts = [[batch, m, k], [batch, k, n], [batch, m, n]].map(Layout::contiguous);
            let nest = MatmulNest::new(layouts.each_ref().map(Layout::axes)).unwrap();
            let operands = &[Slot::Memory(Address { base: std::ptr::null_mut(), offset: 0 }); 3];
            let launch = Launch { operands, numbers: &[], len: nest.elements(), serial: false };
            let (mut terms, mut written) = (0, 0);
            let mut count = |Dispatch { argument, blocks }: Dispatch<'_>| {
                let Params { head, operands, .. } = Params::of(argument, 3);
                let ([columns, rows], depth) =
                    (head.extents.map(|extent| extent as usize), head.turns as usize);
                assert!(rows * k <= 2 * LAUNCH_LIMIT && rows.max(depth) * n <= 2 * LAUNCH_LIMIT);
                assert!(u32::try_from(blocks as usize * BLOCK_THREADS).is_ok());
                let results = rows * columns * (head.units / head.counts[0] / head.counts[1]) as usize;
                terms += results * depth;
                written += if operands[OUT].traits & Trait::Accumulates as i32 == 0 { results } else { 0 };
                Ok(())
            };
            for (schedule, _) in
                Stages::of_matmul(DType::I16, &nest, Dialect::Native, usize::MAX).unwrap().launches
            {
                schedule.dispatch(&launch, |address| address.offset, &mut count).unwrap();
            }
            assert_eq!((terms, written), (batch * m * k * n, batch * m * n));
        }
    }
}
