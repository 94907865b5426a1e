//! Runs that outgrow the cache. Their results bypass it, which saves reading each line before writing it.

use skudo_sku::OUT;

use super::{
    InnerLoop,
    rows::{Form, Rows},
};
use crate::cache::{CACHE_LINE, prefetch};

/// The CPU's own prefetching needs longer rows than this to get going.
const PREFETCHED_UP_TO_BYTES: usize = 1024;
const ROWS_AHEAD: usize = 4;

/// A line that gets both a streamed and a plain store is many times slower than either. So only the whole
/// lines in the middle of each row are streamed.
///
/// # Safety
///
/// As [`InnerLoop::run`]. Call `finish_streaming` afterwards.
pub unsafe fn run_streamed(inner: &InnerLoop, rows: &Rows) {
    let (size, row_bytes) = (inner.sizes[OUT], rows.len * inner.sizes[0]);
    // Both are powers of two, so this is a whole number of each.
    let unit = inner.block.max(CACHE_LINE / size);
    // An edge shorter than a block would have to be padded.
    let widened = |edge: usize| if edge == 0 || edge >= inner.block { edge } else { edge + unit };
    if rows.len < 4 * unit {
        // SAFETY: the caller's promise.
        return unsafe { inner.run(&Rows { stream: false, ..*rows }) };
    }
    for index in 0..rows.count {
        for input in rows.row(index + ROWS_AHEAD).inputs {
            if input.form == Form::Dense && row_bytes <= PREFETCHED_UP_TO_BYTES {
                (0..row_bytes).step_by(CACHE_LINE).for_each(|at| prefetch(input.start.wrapping_add(at)));
            }
        }
        let row = rows.row(index);
        let start = widened((row.out.addr().wrapping_neg() % CACHE_LINE) >> size.trailing_zeros());
        let end = row.len - widened((row.len - start) & (unit - 1));
        for (columns, stream) in [(0..start, false), (start..end, true), (end..row.len, false)] {
            if !columns.is_empty() {
                // SAFETY: the three parts make up the row.
                unsafe { inner.run(&Rows { stream, ..row.columns(columns, inner.sizes) }) };
            }
        }
    }
}
