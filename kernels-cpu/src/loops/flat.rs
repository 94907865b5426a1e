//! A run that is a single row. Its length comes with the launch.

use std::ops::Range;

use skudo_sku::{
    OUT, Result,
    backend::{Kernel, Launch},
};

use super::{
    InnerLoop,
    rows::{Form, Patch, Rows},
};
use crate::{cache, crew, simd::finish_streaming};

/// Elements in the pieces that threads claim. It is a whole number of blocks and of cache lines.
const PIECE: usize = 512;

/// Calls `work` on ranges that together cover `0..len`, on as many threads as the effort deserves.
pub fn share_row(len: usize, effort: usize, threads: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    let pieces = (len / PIECE).max(1);
    crew::share(pieces, effort, crew::threads_for(effort, threads), &|claim| {
        work(claim.start * PIECE..if claim.end == pieces { len } else { claim.end * PIECE });
    });
}

pub struct Flat {
    inner: &'static InnerLoop,
    forms: [Form; 2],
    planned_len: usize,
    threads: usize,
}

impl Flat {
    pub fn new(inner: &'static InnerLoop, [a, b, _]: [isize; 3], planned_len: usize, threads: usize) -> Self {
        Self { inner, forms: [a, b].map(Form::of), planned_len, threads }
    }

    #[inline(never)]
    unsafe fn run_large(&self, whole: &Rows, effort: usize, threads: usize) {
        let sizes = self.inner.sizes;
        let dense = self.forms.iter().filter(|&&form| form == Form::Dense).count();
        let bytes = whole.len.saturating_mul(dense * sizes[0] + sizes[OUT]);
        let stream = cache::outgrown_by(bytes) && !whole.in_place();
        share_row(whole.len, effort, threads, &|columns| {
            // SAFETY: the ranges are disjoint parts of the row that the launch vouches for.
            unsafe { self.inner.run_or_stream(&mut Rows { stream, ..whole.columns(columns, self.inner) }) };
            if stream {
                finish_streaming();
            }
        });
    }
}

impl Kernel for Flat {
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let mut rows = Patch::of(launch, self.inner, self.forms).rows(&launch.numbers[0], false);
        let effort = launch.len.saturating_mul(self.inner.effort);
        // SAFETY: the launch's promise covers exactly this row.
        unsafe {
            if crew::threads_for(effort, 2) == 1 {
                self.inner.run(&mut rows);
            } else {
                self.run_large(&rows, effort, if launch.serial { 1 } else { self.threads });
            }
        }
        Ok(())
    }

    fn loop_shape(&self) -> String {
        let shape = match self.forms {
            [Form::Dense, _] if self.inner.variant.is_some_and(|variant| variant.op.operands() == 1) => {
                "contiguous"
            }
            [Form::Dense, Form::Dense] => "contiguous",
            [Form::Dense, _] => "contiguous, scalar b",
            [_, Form::Dense] => "contiguous, scalar a",
            _ => "contiguous, scalar a and b",
        };
        let threads = crew::threads_for(self.planned_len.saturating_mul(self.inner.effort), self.threads);
        format!("{shape}; threads: {threads}")
    }

    fn source(&self) -> String {
        self.inner.source()
    }
}
