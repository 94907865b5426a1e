//! Records a graph with one copy of each costly formula, however many steps apply it.
//!
//! Shader compilers inline every function, and their time grows faster than the inlined code. So calls are built by
//! hand, as a state machine: each trip of a loop runs the cheap steps up to the next call, and then that call's formula.

use std::{collections::HashMap, ops::Range};

use skudo_graph::{
    Action, Body, Graph, Node, Op, Step,
    primitives::{Int, Lanes},
    program::{
        Expr, Unary, ValueId, Variable, builder,
        lanes::Recorded,
        values::{cast, constant, unsigned},
    },
};
use skudo_sku::DType;

/// Up to this many further copies of formulas are cheaper to compile than to call.
const MOST_COPIES: usize = 4;
/// Past this many steps, conversions are costly too. WGSL does most of them in integers.
const MOST_CONVERTING_STEPS: usize = 64;

/// A formula, and the size of each operand.
type Signature = (Action, Vec<usize>);

/// The steps that apply a costly formula that others apply too, if there are enough for calls to pay.
pub fn calls(graph: &Graph) -> Option<Vec<usize>> {
    let is_costly = |step: &Step| {
        let converts = |op: &Op| matches!(op.body, Body::Cast) || op.dtype.is_narrow_float();
        step.op().is_some_and(|op| op.cost > 1 || (converts(op) && graph.steps.len() > MOST_CONVERTING_STEPS))
    };
    let costly = || graph.steps.iter().enumerate().filter(|(_, step)| is_costly(step));
    let first_use = |action| costly().find(|(_, step)| step.action == action).map(|(index, _)| index);
    let repeats: Vec<_> = costly().filter(|&(index, step)| first_use(step.action) != Some(index)).collect();
    let is_repeated = |step: &Step| repeats.iter().any(|(_, repeat)| repeat.action == step.action);
    let calls = costly().filter(|(_, step)| is_repeated(step)).map(|(index, _)| index);
    (repeats.len() > MOST_COPIES).then(|| calls.collect())
}

/// As [`Graph::record`], with these steps as calls. `leaf` gives every node that is no step's result.
pub fn record(graph: &Graph, calls: &[usize], leaf: &dyn Fn(Node) -> ValueId) -> Vec<ValueId> {
    let slots = slots(graph);
    let value = |&node: &Node| {
        if let Node::Step(step, result) = node { slots[step][result].read() } else { leaf(node) }
    };
    let apply = |step: &Step, operands: Vec<_>, results: &[Slot]| {
        write(results, step.op().map_or(Vec::new(), |op| op.record(&operands, true)))
    };
    let mut routines: Vec<Routine<'_>> = Vec::new();
    let routine_of = |&call: &usize| {
        let step = &graph.steps[call];
        let signature = (step.action, step.operands.iter().map(|&node| graph.dtype(node).size()).collect());
        routines.iter().position(|routine| routine.signature == signature).unwrap_or_else(|| {
            let operands = signature.1.iter().map(|&size| Slot::new(size)).collect();
            let results = slots[call].iter().map(|_| Slot::new(step.dtype().size())).collect();
            routines.push(Routine { signature, step, operands, results });
            routines.len() - 1
        })
    };
    let callees: Vec<_> = calls.iter().map(routine_of).collect();

    let (state, callee) = (Slot::new(4), Slot::new(4));
    let run_state = |state: usize| {
        let returned = state.checked_sub(1).map(|call| (calls[call], &routines[callees[call]]));
        if let Some((step, routine)) = returned {
            write(&slots[step], read(&routine.results));
        }
        let operands = |step: usize| graph.steps[step].operands.iter().map(value).collect();
        let cheap =
            returned.map_or(0, |(step, _)| step + 1)..calls.get(state).copied().unwrap_or(slots.len());
        cheap.for_each(|step| apply(&graph.steps[step], operands(step), &slots[step]));
        if let Some(&call) = calls.get(state) {
            write(&routines[callees[state]].operands, operands(call));
        }
        callee.write(number(callees.get(state).copied().unwrap_or(routines.len())).0);
    };
    builder::repeat(calls.len() + 1, || {
        let now = Recorded::<u32>::new(state.read());
        switch(now, 0..calls.len() + 1, &run_state);
        switch(Recorded::new(callee.read()), 0..routines.len() + 1, &|callee| {
            if let Some(Routine { step, operands, results, .. }) = routines.get(callee) {
                apply(step, read(operands), results);
            }
        });
        state.write((now + number(1)).0);
    });
    graph.outputs.iter().map(value).collect()
}

struct Routine<'a> {
    signature: Signature,
    step: &'a Step,
    operands: Vec<Slot>,
    results: Vec<Slot>,
}

/// A variable that holds bits of one size.
#[derive(Clone, Copy)]
struct Slot(Variable, DType);

impl Slot {
    fn new(size: usize) -> Self {
        Self(builder::declare(constant(0, unsigned(size))), unsigned(size))
    }

    fn read(self) -> ValueId {
        builder::number(self.1, Expr::Read(self.0))
    }

    fn write(self, value: ValueId) {
        builder::assign(self.0, cast(Unary::Bitcast, value, self.1));
    }
}

fn read(slots: &[Slot]) -> Vec<ValueId> {
    slots.iter().map(|slot| slot.read()).collect()
}

fn write(slots: &[Slot], values: Vec<ValueId>) {
    slots.iter().zip(values).for_each(|(slot, value)| slot.write(value));
}

/// Where each step's results are kept. A compiler takes every slot to be live throughout the loop, so they are reused.
fn slots(graph: &Graph) -> Vec<Vec<Slot>> {
    let readers = graph
        .steps
        .iter()
        .enumerate()
        .flat_map(|(index, step)| step.operands.iter().map(move |&node| (node, index)));
    let mut last_readers: HashMap<_, _> = readers.filter(|(node, _)| !graph.outputs.contains(node)).collect();
    let (mut slots, mut free) = (Vec::<Vec<Slot>>::new(), Vec::new());
    for (index, step) in graph.steps.iter().enumerate() {
        for &node in &step.operands {
            if let Node::Step(earlier, result) = node
                && last_readers.get(&node) == Some(&index)
            {
                last_readers.remove(&node);
                free.push(slots[earlier][result]);
            }
        }
        let slot = |_| {
            let reusable = free.iter().position(|slot: &Slot| slot.1.size() == step.dtype().size());
            reusable.map_or_else(|| Slot::new(step.dtype().size()), |place| free.swap_remove(place))
        };
        slots.push((0..step.op().map_or(1, |op| op.results)).map(slot).collect());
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
    builder::when(is_early.0, || switch(selector, cases.start..middle, body));
    builder::when((!is_early).0, || switch(selector, middle..cases.end, body));
}

fn number(value: usize) -> Recorded<u32> {
    Int::splat(value as i64)
}
