//! Which graphs get a loop that is generated at run time, and the cache of those.

use std::{convert::Infallible, sync::Arc};

use skudo_graph::Graph;
use skudo_kernels_x86::Loop;
use skudo_sku::{DType, recent::Recent};

use super::calls::OperandSet;
use crate::{
    Isa,
    cache::CACHE_LINE,
    loops::{Form, Source},
};

/// A graph's loop, for inputs in certain forms.
#[derive(Debug)]
pub struct Generated {
    compiled: Loop,
    forms: Vec<Form>,
}

impl Generated {
    /// `form` gives each input's.
    pub fn of(graph: &Arc<Graph>, isa: Isa, form: impl Fn(usize) -> Form) -> Option<Arc<Self>> {
        static KNOWN: Recent<(Arc<Graph>, OperandSet), Option<Arc<Generated>>> = Recent::new();
        if !gains(graph, isa) {
            return None;
        }
        let forms = || (0..graph.inputs.len()).map(&form);
        let key = forms().fold(0, |set, form| set << 1 | OperandSet::from(form == Form::Dense));
        let Ok(known) = KNOWN.get_or_make(&(graph.clone(), key), || {
            let (program, dense) = (graph.program(), Vec::from_iter(forms().map(|form| form == Form::Dense)));
            let sizes = program.results.iter().map(|&result| program.type_of(result).dtype().size());
            let fits = sizes.eq(graph.outputs.iter().map(|&node| graph.dtype(node).size()));
            let compiled = fits.then(|| Loop::new(&program, &dense)).flatten();
            Ok::<_, Infallible>(
                compiled.map(|compiled| Arc::new(Self { compiled, forms: forms().collect() })),
            )
        });
        known
    }

    /// A SKU's run may give a number where a tensor was planned.
    #[inline(always)]
    pub fn takes(&self, sources: &[Source]) -> bool {
        self.forms.iter().zip(sources).all(|(&form, source)| source.form == form)
    }

    /// `sizes` has the bytes in each operand's element.
    ///
    /// # Safety
    ///
    /// As [`Calls::run`](super::Calls::run), for operands that it [`takes`](Self::takes).
    #[inline(always)]
    pub unsafe fn run(
        &self,
        extents: [usize; 2],
        operands: &[Source],
        numbers: &[u64],
        sizes: &[usize],
        may_stream: bool,
    ) {
        // A line that gets both a streamed and a plain store is many times slower than either.
        let is_whole_lines = |(output, size): (&Source, &usize)| {
            (output.start.addr() | output.step as usize | (extents[1] * size)).is_multiple_of(CACHE_LINE)
        };
        let streams = may_stream && operands.iter().zip(sizes).skip(self.forms.len()).all(is_whole_lines);
        // SAFETY: the caller's promise. `gains` has seen the instruction set, and a source starts with those two words.
        unsafe { self.compiled.run(extents, operands.as_ptr().cast(), numbers, streams) }
    }
}

/// Whether the loop beats calling each step's own. It has eight lanes, however narrow the elements or wide the CPU.
fn gains(graph: &Graph, isa: Isa) -> bool {
    let ops = || graph.steps.iter().filter_map(|step| step.op());
    let is_light = || ops().all(|op| op.cost <= 2 && !op.output.is_narrow_float());
    // The ops' own loops round 16 narrow floats at once, which is worth their stores if that is most of the work.
    let rounds_little = ops().filter(|op| op.output.is_narrow_float()).count() <= graph.outputs.len();
    // Other systems have rules of their own for executable memory.
    cfg!(target_os = "linux")
        && graph.steps.len() > 1
        && ops().any(|op| op.dtype.compute().size() == DType::F32.size())
        && ((isa == Isa::Avx2 && rounds_little) || (isa == Isa::Avx512 && is_light()))
}
