//! Cuts a product's depth into launches, of which each but the first adds to the output. A [`Schedule`] cuts the rest.

use skudo_graph::{Sku, sequence::Route};
use skudo_sku::{Axis, IterationSpace, MAX_RANK, MatmulAxis, MatmulSpace, OUT, Result};

use super::{
    Reach, Schedule, Stages,
    work::{TeamShape, Work},
};
use crate::{
    Origin,
    shapes::{Dialect, LoopShape, matmul::most_depth, params::OperandFlag},
};

/// With more rows and columns than this, reading a matrix once for each would take longer than mostly idle tiles.
const THIN: usize = 3;

impl Stages {
    /// The launches of a batch of matrix products.
    pub fn of_matmul(sku: &Sku, space: &MatmulSpace, dialect: Dialect, reach: Reach) -> Result<Self> {
        let routes = [0, 1, OUT].map(|operand| Route::Operand(operand, 0));
        if let Some(schedule) = dot_products(sku, space, dialect, reach) {
            let mut stages = Self::default();
            stages.push(Origin::of(Some(sku), &sku.graph), schedule, routes.into());
            return Ok(stages);
        }
        let mut parallel: Vec<_> =
            [&space.columns, &space.rows].into_iter().chain(space.batch()).map(widen).collect();
        let (mut stages, mut terms, size) = (Self::default(), space.depth, sku.spec.dtype.size());
        if space.elements() == 0 {
            // This is never launched, but its plan still has a kernel to show.
            (parallel, terms) = (vec![Axis::UNIT; 2], Axis::UNIT);
        }
        let tiles = IterationSpace { inputs: OUT, operands: OUT + 1, parallel, reduced: Vec::new() };
        let mut work = Work { trips: widen(&terms), ..Work::new(&sku.graph, LoopShape::Matmul, &tiles) };
        for operand in 0..=OUT {
            let [first, second] = work.matrix_steps(operand).map(isize::unsigned_abs);
            if first == 0 || (1..first).contains(&second) {
                work.flags[operand] = OperandFlag::Transposed as i32;
            }
        }

        let Axis { extent: depth, strides } = terms;
        let widest_step = strides[0].unsigned_abs().max(strides[1].unsigned_abs());
        let at_once = (reach.room(size) / widest_step.max(1)).clamp(1, most_depth(dialect));
        // With no terms there is still one launch, which writes zeros.
        for first in Self::starts(depth, at_once)? {
            work.trips.extent = (depth - first).clamp(1, at_once);
            let route = |operand: usize| match depth > 0 || operand == OUT {
                true => Route::Operand(operand, first as isize * strides[operand] * size as isize),
                false => Route::Unused,
            };
            stages.push(
                Origin::of(Some(sku), &sku.graph),
                Schedule::new(work.clone()),
                [0, 1, OUT].map(route).into(),
            );
            work.flags[OUT] |= OperandFlag::Accumulates as i32;
        }
        Ok(stages)
    }
}

/// The launch of a thin product, if one reaches through its whole depth.
fn dot_products(sku: &Sku, product: &MatmulSpace, dialect: Dialect, reach: Reach) -> Option<Schedule> {
    let (mut sides, depth) = ([&product.columns, &product.rows], widen(&product.depth));
    sides.sort_by_key(|side| side.extent);
    if sides[0].extent > THIN || product.elements() == 0 || !(1..=most_depth(dialect)).contains(&depth.extent)
    {
        return None;
    }
    let others = sides[..1].iter().copied().chain(product.batch()).filter(|axis| axis.extent > 1);
    let parallel = [sides[1]].into_iter().chain(others).map(widen).collect();
    let space = IterationSpace { inputs: OUT, operands: OUT + 1, parallel, reduced: vec![depth] };
    let mut work = Work::new(&sku.graph, LoopShape::Dots, &space);
    let chunk = work.unit()[0];
    let (place, in_a_chunk, columns) =
        if space.has_adjacent_terms() { (0, chunk, 1) } else { (1, 1, TeamShape::columns(&space, chunk)) };
    work.team =
        TeamShape::new(place..place + 1, depth.extent, in_a_chunk, columns, depth.extent.next_power_of_two());
    work.trips.extent = depth.extent.div_ceil(work.team.group_terms());
    work.axes.insert(place, depth);
    (work.axes.len() <= MAX_RANK && reach.spans(&[depth], &work.sizes)).then(|| Schedule::new(work))
}

fn widen(axis: &MatmulAxis) -> Axis {
    Axis {
        extent: axis.extent,
        strides: std::array::from_fn(|operand| *axis.strides.get(operand).unwrap_or(&0)),
    }
}

#[cfg(test)]
mod tests {
    use skudo_graph::backend::{Address, Launch, Slot};
    use skudo_sku::Layout;

    use super::*;
    use crate::{
        schedule::{Dispatch, work::LAUNCH_LIMIT},
        shapes::{BLOCK_THREADS, params::Params},
    };

    /// No test can hold such tensors, so this checks the launches alone.
    #[test]
    fn launches_of_huge_products_fit_32_bits_and_cover_them() {
        for [batch, m, k, n] in [[1, 70_000, 90_001, 50_000], [1 << 25, 4, 3, 4]] {
            let layouts = [[batch, m, k], [batch, k, n], [batch, m, n]].map(Layout::contiguous);
            let space = MatmulSpace::new(layouts.each_ref().map(Layout::axes)).unwrap();
            let operands = &[Slot::Memory(Address { base: std::ptr::null_mut(), offset: 0 }); 3];
            let launch =
                Launch { operands, numbers: &[], workspace: None, len: space.elements(), serial: false };
            let (mut terms, mut written) = (0, 0);
            let mut count = |Dispatch { argument, blocks }: Dispatch<'_>| {
                let Params { head, operands, .. } = Params::of(argument, 3);
                let ([columns, rows], depth) =
                    (head.extents.map(|extent| extent as usize), head.trips as usize);
                assert!(rows * k <= 2 * LAUNCH_LIMIT && rows.max(depth) * n <= 2 * LAUNCH_LIMIT);
                assert!(u32::try_from(blocks as usize * BLOCK_THREADS).is_ok());
                let results = rows * columns * (head.units / head.counts[0] / head.counts[1]) as usize;
                terms += results * depth;
                written +=
                    if operands[OUT].flags & OperandFlag::Accumulates as i32 == 0 { results } else { 0 };
                Ok(())
            };
            let (_, sku) = skudo_ops::skus().iter().find(|(op, _)| op.name() == "matmul").unwrap();
            for stage in Stages::of_matmul(sku, &space, Dialect::Native, Reach::NATIVE).unwrap().stages {
                stage.kernel.1.dispatch(&launch, |address| address.offset, &mut count).unwrap();
            }
            assert_eq!((terms, written), (batch * m * k * n, batch * m * n));
        }
    }
}
