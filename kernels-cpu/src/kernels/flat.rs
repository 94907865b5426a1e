//! The fast entry for a short, flat run of one op, which takes little longer than the call itself.

use skudo_graph::backend::{Job, Kernel, Launch};
use skudo_sku::Result;

use super::Elementwise;
use crate::{
    catalog::Compiled,
    loops::{Form, InnerLoop, Rows, Source},
    pool,
};

pub struct Flat {
    inner: &'static InnerLoop,
    widens_scalars: bool,
    /// The longest run that one thread does in one call.
    longest: usize,
    general: Elementwise<3>,
}

impl Flat {
    /// Whether the job is a built-in op on its inputs in order, in a flat space.
    pub fn suits(job: &Job<'_>) -> bool {
        let is_an_op = job.sku.is_some_and(|sku| sku.built_in.is_some()) && job.graph.steps.len() == 1;
        is_an_op && job.space.operands <= 3 && job.space.is_flat() && !job.batched
    }

    #[inline]
    pub fn new(general: Elementwise<3>) -> Self {
        let calls = &*general.calls;
        let longest = pool::COST_A_CLAIM / calls.cost;
        let Compiled::Inner(inner) = calls.calls[0].compiled else {
            unreachable!("a built-in op has an inner loop")
        };
        Self { inner, widens_scalars: calls.widens_scalars, longest, general }
    }
}

impl Kernel for Flat {
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let input = |slot, place: usize| Source::of(slot, self.general.forms[place], self.widens_scalars);
        let (a, b, out) = match launch.operands {
            [a, b, out] if launch.len < self.longest => (input(a, 0), input(b, 1), out),
            [a, out] if launch.len < self.longest => (input(a, 0), Source::UNUSED, out),
            // SAFETY: the launch's promise.
            _ => return unsafe { self.general.launch(launch) },
        };
        let inputs = [a, b, launch.numbers.first().map_or(Source::UNUSED, Source::number)];
        // SAFETY: the launch's promise covers exactly this row.
        unsafe {
            self.inner.run(&mut Rows::new(
                [1, launch.len],
                inputs,
                Source::of(out, Form::Dense, false),
                false,
            ))
        };
        Ok(())
    }

    fn loop_shape(&self) -> String {
        self.general.loop_shape()
    }

    fn source(&self) -> String {
        self.general.source()
    }
}
