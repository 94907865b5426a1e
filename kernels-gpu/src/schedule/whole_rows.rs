//! The launch of a job that goes by rows.

use skudo_graph::backend::{Job, RowFit};
use skudo_sku::MAX_RANK;

use super::{
    Reach, Schedule,
    work::{TeamShape, Work},
};
use crate::shapes::{Dialect, LoopShape, whole_rows::group_bits};

/// With fewer rows than this, long ones leave most of a GPU idle.
const FEW_ROWS: usize = 64;
const LONG_ROW: usize = 1 << 16;

impl Schedule {
    /// It is `None` if the job's rows do not suit the loop shape.
    pub fn by_rows(&Job { graph, space, .. }: &Job<'_>, dialect: Dialect, reach: Reach) -> Option<Self> {
        let (mut work, terms) = (Work::new(graph, LoopShape::WholeRows, space), space.terms());
        let chunk = work.unit()[0];
        work.team = TeamShape::new(0..space.reduced.len(), terms, chunk, 1, terms.next_power_of_two());
        work.team.stores_terms = space.reduced[0].strides[space.inputs..].iter().any(|&stride| stride != 0);
        work.trips.extent = terms.div_ceil(work.team.group_terms());
        work.axes.splice(..0, space.reduced.iter().copied());
        work.axes.truncate(MAX_RANK);
        let fits = (space.reduced.len() == 1 || space.reduced[0].extent.is_multiple_of(chunk))
            && work.trips.extent <= 1 << group_bits(dialect)
            && reach.spans(&space.reduced, &work.sizes);
        fits.then(|| Self::new(work))
    }

    /// How well that suits.
    pub fn row_fit(job: &Job<'_>, dialect: Dialect, reach: Reach) -> RowFit {
        let (space, terms) = (job.space, job.space.terms());
        match Self::by_rows(job, dialect, reach) {
            None => RowFit::Never,
            Some(_) if terms > LONG_ROW && space.elements() / terms < FEW_ROWS => RowFit::Slower,
            Some(_) if terms == 1 || space.has_adjacent_terms() => RowFit::Best,
            Some(_) => RowFit::Slower,
        }
    }
}
