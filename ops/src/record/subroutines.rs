//! Records a graph with one copy of each costly formula, however many steps apply it.
//!
//! Shader compilers inline every function, and their time grows faster than the inlined code. So calls are built by
//! hand, as a state machine: each turn of a loop runs the cheap steps up to the next call, and then that call's formula.

use std::ops::Range;

use skudo_sku::{
    DType,
    graph::{Action, Graph, Node, Step},
};

use super::{
    Expr, Recipe, Statement, Unary, Value, Variable,
    convert::{cast, constant, unsigned},
    inline,
    lanes::Recorded,
    tape,
};
use crate::{
    OpKind,
    gpu::Dialect,
    primitives::{Int, Lanes},
    table::Variant,
};

/// Up to this many further copies of formulas are cheaper to compile than to call.
const MOST_COPIES: usize = 4;
/// Past this many steps, conversions are costly too. WGSL does most of them in integers.
const MOST_CONVERTING_STEPS: usize = 64;

/// A formula, and the size of each operand.
type Signature = (Action, Vec<usize>);

/// The steps that apply a costly formula that others apply too, if there are enough for calls to pay.
pub fn calls(graph: &Graph) -> Option<Vec<usize>> {
    let is_costly = |step: &Step| {
        let Action::Apply(row) = step.action else { return false };
        let Variant { op, dtype, cost, .. } = Recipe::all()[row].variant;
        let converts = matches!(op, OpKind::Cast(_) | OpKind::FloatBit(_)) || dtype != dtype.compute();
        cost > 1 || (converts && graph.steps.len() > MOST_CONVERTING_STEPS)
    };
    let costly = || graph.steps.iter().enumerate().filter(|(_, step)| is_costly(step));
    let first_use = |action| costly().find(|(_, step)| step.action == action).map(|(index, _)| index);
    let repeats: Vec<_> = costly().filter(|&(index, step)| first_use(step.action) != Some(index)).collect();
    let is_repeated = |step: &Step| repeats.iter().any(|(_, repeat)| repeat.action == step.action);
    let calls = costly().filter(|(_, step)| is_repeated(step)).map(|(index, _)| index);
    (repeats.len() > MOST_COPIES).then(|| calls.collect())
}

/// As [`inline::graph`], with these steps as calls. `leaf` gives the graph's inputs and numbers.
pub fn graph(graph: &Graph, calls: &[usize], leaf: &dyn Fn(Node) -> Value) -> Vec<Value> {
    let slots = slots(graph);
    let value = |node| if let Node::Step(step) = node { slots[step].read() } else { leaf(node) };
    let mut routines: Vec<Routine> = Vec::new();
    let routine_of = |&call: &usize| {
        let step = &graph.steps[call];
        let sizes = step.operands.iter().flatten().map(|&node| graph.dtype(node).size());
        let signature = (step.action, sizes.collect());
        routines.iter().position(|routine| routine.signature == signature).unwrap_or_else(|| {
            let operands = signature.1.iter().map(|&size| Slot::new(size)).collect();
            routines.push(Routine { signature, step: *step, operands, result: Slot::new(step.dtype.size()) });
            routines.len() - 1
        })
    };
    let callees: Vec<_> = calls.iter().map(routine_of).collect();

    let (state, callee) = (Slot::new(4), Slot::new(4));
    let run_state = |state: usize| {
        let returned = state.checked_sub(1).map(|call| (calls[call], &routines[callees[call]]));
        if let Some((step, routine)) = returned {
            slots[step].write(routine.result.read());
        }
        let operands =
            |step: usize| graph.steps[step].operands.into_iter().flatten().map(value).collect::<Vec<_>>();
        let inlined =
            returned.map_or(0, |(step, _)| step + 1)..calls.get(state).copied().unwrap_or(slots.len());
        for (step, slot) in inlined.clone().zip(&slots[inlined]) {
            slot.write(inline::step(&graph.steps[step], &operands(step), Dialect::Portable));
        }
        if let Some(&call) = calls.get(state) {
            routines[callees[state]]
                .operands
                .iter()
                .zip(operands(call))
                .for_each(|(slot, value)| slot.write(value));
        }
        callee.write(number(callees.get(state).copied().unwrap_or(routines.len())).0);
    };
    let turn = tape::block(|| {
        let now = Recorded::<u32>::new(state.read());
        switch(now, 0..calls.len() + 1, &run_state);
        switch(Recorded::new(callee.read()), 0..routines.len() + 1, &|callee| {
            if let Some(Routine { step, operands, result, .. }) = routines.get(callee) {
                let operands: Vec<_> = operands.iter().map(|slot| slot.read()).collect();
                result.write(inline::step(step, &operands, Dialect::Portable));
            }
        });
        state.write((now + number(1)).0);
    });
    tape::push(Statement::Loop(calls.len() as u32 + 1, turn));
    graph.outputs.iter().map(|&step| slots[step].read()).collect()
}

struct Routine {
    signature: Signature,
    step: Step,
    operands: Vec<Slot>,
    result: Slot,
}

/// A variable that holds bits of one size.
#[derive(Clone, Copy)]
struct Slot(Variable, DType);

impl Slot {
    fn new(size: usize) -> Self {
        Self(tape::declare(constant(0, unsigned(size))), unsigned(size))
    }

    fn read(self) -> Value {
        tape::number(self.1, Expr::Read(self.0))
    }

    fn write(self, value: Value) {
        tape::push(Statement::Assign(self.0, cast(Unary::Bitcast, value, self.1)));
    }
}

/// Where each step's result is kept. A compiler takes every slot to be live throughout the loop, so they are reused.
fn slots(graph: &Graph) -> Vec<Slot> {
    let (mut slots, mut free) = (Vec::<Slot>::new(), Vec::new());
    for (index, step) in graph.steps.iter().enumerate() {
        let ends_here = |earlier: &usize| graph.last_reader(Node::Step(*earlier)) == Some(index);
        let read = (0..index).filter(|&earlier| step.operands.contains(&Some(Node::Step(earlier))));
        free.extend(
            read.filter(|earlier| ends_here(earlier) && !graph.outputs.contains(earlier))
                .map(|step| slots[step]),
        );
        let reusable = free.iter().position(|slot: &Slot| slot.1.size() == step.dtype.size());
        slots.push(reusable.map_or_else(|| Slot::new(step.dtype.size()), |place| free.swap_remove(place)));
    }
    slots
}

/// Records a branch for each case, chosen by binary search.
fn switch(selector: Recorded<u32>, cases: Range<usize>, body: &dyn Fn(usize)) {
    if cases.len() == 1 {
        return body(cases.start);
    }
    let middle = cases.start.midpoint(cases.end);
    let is_early = selector.lt(number(middle));
    tape::when(is_early.0, || switch(selector, cases.start..middle, body));
    tape::when((!is_early).0, || switch(selector, middle..cases.end, body));
}

fn number(value: usize) -> Recorded<u32> {
    Int::splat(value as i64)
}
