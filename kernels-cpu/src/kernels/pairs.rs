//! Replaces two steps by one, where there is a fused op for them.

use skudo_graph::{Action, Graph, Node, Step};

/// The steps, in their places. The first of a pair becomes `None`. `may_fuse` gets the places of both.
pub fn fuse_pairs(graph: &Graph, may_fuse: impl Fn(usize, usize) -> bool) -> Vec<Option<Step>> {
    let mut uses = vec![0; graph.steps.len()];
    for node in graph.steps.iter().flat_map(|step| &step.operands).chain(&graph.outputs) {
        if let Node::Step(step, _) = *node {
            uses[step] += 1;
        }
    }
    let mut steps: Vec<Option<Step>> = Vec::with_capacity(graph.steps.len());
    for (index, second) in graph.steps.iter().enumerate() {
        let fused = (0..2).find_map(|side| {
            let Node::Step(earlier, _) = *second.operands.get(side)? else { return None };
            let first = steps[earlier].as_ref().filter(|_| uses[earlier] == 1 && may_fuse(earlier, index))?;
            let op = skudo_ops::fused_pair(first.op()?, second.op()?, side)?;
            let operands = [first.operands[0], first.operands[1], second.operands[1 - side]];
            steps[earlier] = None;
            Some(Step::new(Action::Apply(op), operands))
        });
        steps.push(fused.or_else(|| Some(second.clone())));
    }
    steps
}
