//! Runs that outgrow the cache. Their results bypass it, which saves reading each line before writing it.

use super::{
    InnerLoop,
    rows::{Form, RESULT, Rows},
};
use crate::cache::{CACHE_LINE, prefetch};

/// The CPU's own prefetching needs longer rows than this to get going, and so does streaming a misaligned row.
const SHORT_ROW_BYTES: usize = 1024;
const ROWS_AHEAD: usize = 4;

impl InnerLoop {
    /// As [`run`](Self::run), for rows that may ask to be streamed. Call `finish_streaming` after those.
    #[inline]
    pub unsafe fn run_or_stream(&self, rows: &mut Rows) {
        // SAFETY: the caller's promise.
        unsafe { if rows.stream { run_streamed(self, rows) } else { self.run(rows) } }
    }
}

/// A line that gets both a streamed and a plain store is many times slower than either. So only the whole
/// lines in the middle of each row are streamed.
unsafe fn run_streamed(inner: &InnerLoop, rows: &Rows) {
    let (size, row_bytes) = (inner.sizes[RESULT], rows.len * inner.sizes[0]);
    // Both are powers of two, so this is a whole number of each.
    let unit = inner.block.max(CACHE_LINE / size);
    // An edge shorter than a block would have to be padded.
    let widened = |edge: usize| if edge == 0 || edge >= inner.block { edge } else { edge + unit };
    if rows.len < 4 * unit {
        // SAFETY: the caller's promise.
        return unsafe { inner.run(&mut Rows { stream: false, ..*rows }) };
    }
    let short = row_bytes <= SHORT_ROW_BYTES;
    let mostly_edges =
        short && !(rows.out.addr() | rows.out_step as usize | (rows.len * size)).is_multiple_of(CACHE_LINE);
    let fetch = |start: *const u8, bytes| {
        (0..bytes).step_by(CACHE_LINE).for_each(|at| prefetch(start.wrapping_add(at)))
    };
    for index in 0..rows.count {
        let (row, ahead) = (rows.row(index), rows.row(index + ROWS_AHEAD));
        for input in ahead.inputs.iter().filter(|input| short && input.form == Form::Dense) {
            fetch(input.start, row_bytes);
        }
        if mostly_edges {
            fetch(ahead.out, rows.len * size);
            // SAFETY: the caller's promise.
            unsafe { inner.run(&mut Rows { stream: false, ..row }) };
            continue;
        }
        let start = widened((row.out.addr().wrapping_neg() % CACHE_LINE) >> size.trailing_zeros());
        let end = row.len - widened((row.len - start) & (unit - 1));
        for (columns, stream) in [(0..start, false), (start..end, true), (end..row.len, false)] {
            if !columns.is_empty() {
                // SAFETY: the three parts make up the row.
                unsafe { inner.run(&mut Rows { stream, ..row.columns(columns, inner.sizes) }) };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Isa,
        catalog::{Catalog, Compiled},
        loops::rows::Source,
        simd::finish_streaming,
    };

    /// Which runs are streamed depends on the machine's cache, so this streams small ones directly.
    #[test]
    fn streaming_writes_what_plain_stores_do_at_any_alignment() {
        let operands: Vec<u64> =
            (0..6000u64).map(|i| i.wrapping_mul(0x9e37_79b9_7f4a_7c15) & !(1 << 62)).collect();
        let ops =
            skudo_ops::ops().iter().filter(|op| ["bitwise_xor", "lt", "cast", "add"].contains(&op.name));
        for (op, isa) in ops.flat_map(|op| Isa::ALL.map(|isa| (op, isa))) {
            let Compiled::Inner(inner) = Catalog::within(isa).1.compiled(op) else {
                panic!("{op:?} is built in")
            };
            for (len, offset) in [(5, 0), (300, 1), (777, 3), (1024, 0), (1100, 17), (1100, 63)] {
                let source = |start: usize| Source {
                    start: operands[start..].as_ptr().cast(),
                    step: 8000,
                    form: Form::Dense,
                };
                let results = [false, true].map(|stream| {
                    let mut out = vec![0u64; 4000];
                    let mut rows = Rows {
                        count: 3,
                        len,
                        inputs: [source(0), source(2001), Source::UNUSED],
                        out: out.as_mut_ptr().cast::<u8>().wrapping_add(offset * inner.sizes[RESULT]),
                        out_step: 1111 * inner.sizes[RESULT] as isize,
                        stream,
                        head: 0,
                    };
                    // SAFETY: both buffers hold three rows of the widest elements.
                    unsafe { if stream { run_streamed(inner, &rows) } else { inner.run(&mut rows) } }
                    finish_streaming();
                    out
                });
                assert!(results[0] == results[1], "{op:?}: {len} results at offset {offset}");
            }
        }
    }
}
