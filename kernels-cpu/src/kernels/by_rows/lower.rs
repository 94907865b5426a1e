//! Turns a [`Layout`]'s instructions into calls.

use skudo_graph::{Action, Combine, Graph};
use skudo_sku::{DType, IterationSpace, MAX_RANK};

use super::{
    call::{CONSTANTS, Call, NUMBERS, Place, Routine, SCRATCH, Totalling},
    layout::{Layout, SPARE_ROWS},
    program::{Home, Instruction, Mode, ROWS, TERMS, Value, Ways, Work},
};
use crate::{
    cache,
    catalog::{Catalog, Compiled},
    copy::Span,
    loops::Form,
};

#[derive(Default)]
pub struct Lowered {
    /// The calls that serve every tile, and then each stretch and sweep in turn.
    pub segments: Vec<Vec<Call>>,
    pub constants: Vec<u64>,
    /// The start and the bytes of each temporary with spare room, which is read before it is written.
    pub cleared: Vec<(usize, usize)>,
}

pub fn lower(graph: &Graph, space: &IterationSpace, layout: &Layout, catalog: &'static Catalog) -> Lowered {
    let mut lowering = Lowering { graph, space, layout, catalog, lowered: Lowered::default() };
    lowering
        .lowered
        .segments
        .resize_with(layout.instructions.last().map_or(1, |last| last.segment + 1), Vec::new);
    for instruction in &layout.instructions {
        let call = lowering.call(instruction);
        lowering.lowered.segments[instruction.segment].push(call);
    }
    lowering.fetch_next_tile();
    lowering.lowered
}

struct Lowering<'a> {
    graph: &'a Graph,
    space: &'a IterationSpace,
    layout: &'a Layout,
    catalog: &'static Catalog,
    lowered: Lowered,
}

impl Lowering<'_> {
    /// Memory would idle after the first loop has read a tile, so the second fetches the next tile, and the output.
    fn fetch_next_tile(&mut self) {
        let (inputs, sizes) = (self.space.inputs, self.graph.tensors().map(DType::size).collect::<Vec<_>>());
        let reads_memory =
            |call: &&mut Call| matches!(call.routine, Routine::Along(..)) && call.places[0].base < inputs;
        if let Some(call) = self.lowered.segments.iter_mut().flatten().filter(reads_memory).nth(1) {
            let Place { base, step, .. } = call.places[0];
            let is_alike =
                |&output: &usize| self.space.reduced[0].strides[output] == 1 && sizes[output] == sizes[base];
            call.fetches = Some((
                step * self.layout.tile[ROWS] as isize,
                (inputs..sizes.len()).find(is_alike).unwrap_or(base),
            ));
        }
    }

    fn call(&mut self, instruction: &Instruction) -> Call {
        let Self { layout, catalog, .. } = *self;
        let Instruction { work, operands, results, .. } = instruction;
        let (result, size) = (&results[0], results[0].dtype.size());
        let totalling = work.reduction().map(|reduction| {
            let none = (reduction.combine == Combine::First).then(|| reduction.identity());
            Totalling { combiner: (catalog.combiner)(reduction), size, none }
        });
        let varies = if totalling.is_some() { [true; 2] } else { result.varies };
        let routine = match (*work, totalling) {
            (Work::Fused(fusion, places), totalling) => Routine::Along(fusion.compiled, places, totalling),
            (_, Some(totalling)) if layout.mode == Mode::Down => Routine::Down(totalling.combiner),
            (_, Some(totalling)) => {
                let places = std::array::from_fn(|place| if place == 0 { 0 } else { usize::MAX });
                Routine::Along(totalling.combiner.rows, places, Some(totalling))
            }
            (Work::Step(Action::Apply(op)), _) => Routine::Apply(catalog.compiled(op)),
            _ => Routine::Copy(catalog.copier, size, self.spans([&operands[0], result])),
        };
        let (inner, values) = (layout.mode.inner(varies), || operands.iter().chain(results));
        let place = |value: &Value| {
            let (base, offset) = match value.home {
                Home::Tensor(operand) => (operand, 0),
                Home::Number(number) => (NUMBERS, 8 * number),
                Home::Temporary(temporary) => (SCRATCH, layout.offset(temporary)),
                Home::Constant(bits) => {
                    self.lowered.constants.push(bits);
                    (CONSTANTS, 8 * (self.lowered.constants.len() - 1))
                }
            };
            let steps = layout.steps(value, self.space);
            let is_widened = matches!(*work, Work::Step(Action::Apply(op)) if op.dtype.is_narrow_float() && value.dtype == op.dtype.compute());
            Place {
                base,
                offset,
                step: steps[1 - inner],
                form: if is_widened { Form::Widened } else { Form::of(steps[inner]) },
            }
        };
        let places: Vec<_> = values().map(place).collect();
        let joins_at = places[operands.len()].step.unsigned_abs() / size;
        let joins = |(place, value): (&Place, &Value)| {
            place.step == if place.form == Form::Dense { (joins_at * value.dtype.size()) as isize } else { 0 }
        };
        let is_read =
            layout.instructions.iter().flat_map(|all| &all.operands).any(|own| own.home == result.home);
        // A costly loop has fetched the output already.
        let is_light = self.graph.steps.iter().all(|step| step.op().is_none_or(|op| op.cost <= 2));
        let is_large = cache::outgrown_by(self.space.elements().saturating_mul(2 * size));
        let has_room = |(place, value): (&Place, &Value)| {
            place.form != Form::Dense || matches!(value.home, Home::Temporary(_))
        };
        let rounds_to = match routine {
            Routine::Apply(Compiled::Inner(inner))
                if !varies[TERMS]
                    && inner.block <= SPARE_ROWS
                    && matches!(result.home, Home::Temporary(_))
                    && places.iter().zip(values()).all(has_room) =>
            {
                inner.block
            }
            _ => 1,
        };
        for result in results.iter().filter(|result| !result.varies[TERMS]) {
            if let Home::Temporary(temporary) = result.home {
                self.lowered.cleared.push((layout.offset(temporary), layout.bytes(result)));
            }
        }
        Call {
            rounds_to,
            fetches: None,
            streams: matches!(result.home, Home::Tensor(_))
                && result.varies[TERMS]
                && !is_read
                && is_light
                && is_large,
            joins_at: if places.iter().zip(values()).all(joins) { joins_at } else { 0 },
            routine,
            places,
            operands: operands.len(),
            varies,
            inner,
        }
    }

    fn spans(&self, [from, to]: [&Value; 2]) -> Vec<Span> {
        let [from_steps, to_steps] = [from, to].map(|value| self.layout.steps(value, self.space));
        let (mut spans, mut inner) =
            (vec![Span { extent: 1, from: from_steps[ROWS], to: to_steps[ROWS] }], 1);
        for axis in self.space.reduced.iter().take(if to.varies[TERMS] { MAX_RANK } else { 1 }) {
            let step = |value: &Value, steps: Ways<isize>| match value.home {
                Home::Tensor(operand) => axis.strides[operand] * value.dtype.size() as isize,
                _ => steps[TERMS] * inner,
            };
            spans.push(Span { extent: axis.extent, from: step(from, from_steps), to: step(to, to_steps) });
            inner *= axis.extent as isize;
        }
        spans
    }
}
