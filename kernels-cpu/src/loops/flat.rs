//! A run that is a single row. Its length comes with the launch.

use skudo_sku::{
    OUT, Result,
    backend::{Kernel, Launch},
};

use super::{
    InnerLoop,
    rows::{Form, Rows},
    streamed::run_streamed,
};
use crate::{cache, crew, simd::finish_streaming};

/// Elements in the pieces that threads claim. It is a whole number of blocks and of cache lines.
const PIECE: usize = 512;

pub struct Flat {
    inner: &'static InnerLoop,
    forms: [Form; 2],
    planned_len: usize,
    threads: usize,
}

impl Flat {
    pub fn new(inner: &'static InnerLoop, strides: [isize; 2], planned_len: usize, threads: usize) -> Self {
        let forms = strides.map(|stride| if stride == 0 { Form::Repeated } else { Form::Dense });
        Self { inner, forms, planned_len, threads }
    }

    #[inline(never)]
    unsafe fn run_large(&self, whole: &Rows, effort: usize, threads: usize) {
        let sizes = self.inner.sizes;
        let dense = self.forms.iter().filter(|&&form| form == Form::Dense).count();
        let bytes = whole.len.saturating_mul(dense * sizes[0] + sizes[OUT]);
        let stream = cache::outgrown_by(bytes) && !whole.in_place();
        let pieces = (whole.len / PIECE).max(1);
        crew::share(pieces, effort, crew::threads_for(effort, threads), &|claim| {
            let end = if claim.end == pieces { whole.len } else { claim.end * PIECE };
            let part = whole.columns(claim.start * PIECE..end, sizes);
            // SAFETY: claims are disjoint parts of the row that the launch vouches for.
            unsafe {
                if stream {
                    run_streamed(self.inner, &part);
                    finish_streaming();
                } else {
                    self.inner.run(&part);
                }
            }
        });
    }
}

impl Kernel for Flat {
    unsafe fn launch(&self, launch: &Launch) -> Result<()> {
        let rows = Rows::of(launch, self.inner, self.forms);
        let effort = launch.len.saturating_mul(self.inner.effort);
        // SAFETY: the launch's promise covers exactly this row.
        unsafe {
            if crew::threads_for(effort, 2) == 1 {
                self.inner.run(&rows);
            } else {
                self.run_large(&rows, effort, if launch.serial { 1 } else { self.threads });
            }
        }
        Ok(())
    }

    fn loop_shape(&self) -> String {
        let shape = match self.forms {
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
