//! The table's rows as ops and as SKUs.

use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;
use skudo_graph::{
    BasicOps, Builds, Combine, Derivative, Formula, Graph, Node, Op, OpSpec, Recorder, Reduction, Sku,
    Target,
    gradient::{Wanted, gradient},
};
use skudo_sku::DType;

use crate::{
    BinaryKind, BinaryOp, FloatBitKind, GradientKind, OpKind, TernaryKind, key_of, pairs,
    reductions::{self, Definer},
    table::{self, GRADIENTS, GradientRow, Term},
};

/// The bound on an f32 or f64 gradient in WGSL's own arithmetic.
const RELAXED_GRADIENT_ULP: u8 = 64;

/// The ops that a transform of a graph may add.
pub const BASIC_OPS: BasicOps = BasicOps {
    cast: |from, to| find("cast", from, to).expect("every dtype casts to every other"),
    select: |dtype| named("where", dtype),
    add: |dtype| named("add", dtype),
    mul: |dtype| named("mul", dtype),
    div: |dtype| named("div", dtype),
    equal: |dtype| named("eq", dtype),
};

/// Hands `target` every built-in op, in the order of their ids.
pub fn build_all(target: &mut impl Target) {
    pairs::build(target);
    table::build(target);
    reductions::build(target);
    for from in DType::ALL {
        target.select(OpSpec::new("where", 3).on(from, from));
        for output in DType::ALL {
            target.cast(OpSpec { output, ..OpSpec::new("cast", 1).on(from, from) });
            if from.size() == output.size() && ![from, output].contains(&DType::Bool) {
                bitcast(target, OpSpec { output, ..OpSpec::new("bitcast", 1).on(from, from) });
            }
        }
    }
}

fn bitcast(target: &mut impl Target, spec: OpSpec) {
    struct Same;
    impl<V: Copy> Formula<V> for Same {
        const OPERANDS: usize = 1;

        #[inline(always)]
        fn apply([bits, ..]: [V; 3]) -> V {
            bits
        }
    }
    let widths = [
        Builds::<u8>::values::<Same>,
        Builds::<u16>::values::<Same>,
        Builds::<u32>::values::<Same>,
        Builds::<u64>::values::<Same>,
    ];
    widths[spec.dtype.size().ilog2() as usize](target, spec);
}

/// Every built-in op, by id.
pub fn ops() -> &'static [Op] {
    CATALOG.ops
}

/// The op that applies `first` to its first two operands, and then `second` to that result and its third operand.
/// `side` says which of `second`'s operands the result is.
pub fn fused_pair(first: &Op, second: &Op, side: usize) -> Option<&'static Op> {
    let is_built_in = |op: &Op| op.dtype == DType::F32 && op.id < ops().len();
    ops().get(
        pairs::place(first.name, second.name, side).filter(|_| is_built_in(first) && is_built_in(second))?,
    )
}

/// The op that combines two of a reduction's partial results.
pub fn combining_op(Reduction { combine, dtype }: Reduction) -> &'static Op {
    let name = match combine {
        Combine::Sum => "add",
        Combine::Product => "mul",
        Combine::Max => "maximum",
        Combine::Min | Combine::First => "minimum",
    };
    named(name, dtype)
}

/// Every built-in SKU with its op, in the order in which GPU backends keep their kernels.
pub fn skus() -> &'static [(OpKind, Sku)] {
    static SKUS: LazyLock<Vec<(OpKind, Sku)>> = LazyLock::new(|| {
        let all = OpKind::all().flat_map(|kind| DType::ALL.map(|dtype| (kind, dtype)));
        let defined = all.filter_map(|(kind, dtype)| Some((kind, definition(kind, dtype)?)));
        let sku = |(index, (kind, (spec, graph)))| {
            let (category, number) = key_of(kind);
            (kind, Sku { category, number, spec, graph: Arc::new(graph), built_in: Some(index) })
        };
        defined.enumerate().map(sku).collect()
    });
    &SKUS
}

/// The graph that a gradient SKU is the gradient of. Its inputs are `a` and `b`, even if the op has no `b`.
pub fn gradient_source(kind: GradientKind, dtype: DType) -> Option<Graph> {
    let (_, mut forward) = elementwise(kind.op().on(dtype), dtype).filter(|_| dtype.is_float())?;
    forward.inputs.resize(2, dtype);
    forward.steps[0].frozen = (kind.op() == OpKind::Lowered(BinaryOp::Mod)).then_some(1);
    Some(forward)
}

fn definition(kind: OpKind, dtype: DType) -> Option<(OpSpec, Graph)> {
    match kind {
        OpKind::Matmul => dtype.is_int().then(|| {
            let graph = Graph { inputs: vec![dtype; 2], outputs: vec![Node::Input(0)], ..Graph::default() };
            (OpSpec::new(kind.name(), 2).on(dtype, dtype), graph)
        }),
        OpKind::WideMatmul(by) => matches!(dtype, DType::I8 | DType::U8).then(|| {
            let mut graph = Graph { inputs: vec![dtype, by.b()], ..Graph::default() };
            graph.outputs = vec![graph.convert(Node::Input(0), DType::I32, BASIC_OPS)];
            (OpSpec { output: DType::I32, ..OpSpec::new(kind.name(), 2).on(dtype, dtype) }, graph)
        }),
        OpKind::Ternary(TernaryKind::Where) => {
            let op = named("where", dtype);
            let mut graph =
                Graph { inputs: vec![DType::Bool, dtype, dtype], scalar: Some(dtype), ..Graph::default() };
            let chosen = graph.apply(op, [1, 2, 0].map(Node::Input));
            // A select copies bytes, and only 0 and 1 may be written.
            graph.outputs = vec![if dtype == DType::Bool {
                graph.apply((BASIC_OPS.cast)(dtype, dtype), [chosen])
            } else {
                chosen
            }];
            Some((op.spec, graph))
        }
        OpKind::Ternary(TernaryKind::Clamp) => {
            let (spec, mut graph) = elementwise(BinaryKind::Maximum.into(), dtype)?;
            graph.inputs.push(dtype);
            graph.outputs = vec![graph.apply(named("minimum", dtype), [graph.outputs[0], Node::Input(2)])];
            Some((OpSpec { name: kind.name(), operands: 3, ..spec }, graph))
        }
        OpKind::Reduce(_) | OpKind::Row(_) if dtype.minifloat().is_some() => None,
        OpKind::Gradient(of) => {
            let forward = gradient_source(of, dtype)?;
            let wanted = (0..kind.operands()).map(|input| Wanted { input, accumulates: false });
            let graph = gradient(&forward, &[&[][..]; 3], &wanted.collect::<Vec<_>>(), BASIC_OPS).ok()?;
            let row = GRADIENTS.iter().find(|row| kind.name().strip_suffix("_grad") == Some(row.op));
            // The errors of f32 can only tip a narrower float's rounding.
            let bound = |ulp: u8| if dtype.is_narrow_float() { ulp.min(1) } else { ulp };
            let (max_ulp, relaxed_ulp) =
                (bound(row.map_or(0, |row| row.max_ulp)), Some(bound(RELAXED_GRADIENT_ULP)));
            Some((
                OpSpec { max_ulp, relaxed_ulp, ..OpSpec::new(kind.name(), 3).on(dtype, dtype.compute()) },
                graph,
            ))
        }
        OpKind::Reduce(kind) => Definer::new(dtype, named, BASIC_OPS).reduction(kind),
        OpKind::Row(kind) => Definer::new(dtype, named, BASIC_OPS).row_op(kind),
        _ => elementwise(kind, dtype),
    }
}

/// The op itself, or for a narrow float that lacks it, f32's between two casts.
fn elementwise(kind: OpKind, dtype: DType) -> Option<(OpSpec, Graph)> {
    if let Some(op) = find(kind.name(), dtype, kind.output(dtype)) {
        return Some((op.spec, Graph::of(op)));
    }
    let is_widened =
        matches!(kind, OpKind::Unary(_)) && dtype.is_narrow_float() && dtype.minifloat().is_none();
    let op = is_widened.then(|| find(kind.name(), dtype.compute(), dtype.compute()))??;
    let mut graph = Graph { inputs: vec![dtype], scalar: Some(op.scalar), ..Graph::default() };
    let wide = graph.convert(Node::Input(0), op.dtype, BASIC_OPS);
    let result = graph.apply(op, [wide]);
    graph.outputs = vec![graph.convert(result, dtype, BASIC_OPS)];
    // The errors of f32 can only tip a narrower float's rounding.
    Some((OpSpec { max_ulp: 1, relaxed_ulp: Some(1), ..op.spec.on(dtype, op.scalar) }, graph))
}

struct Catalog {
    ops: &'static [Op],
    /// By name, and the dtypes of operands and results.
    ids: FxHashMap<(&'static str, DType, DType), usize>,
}

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let mut recorder = Recorder { first_id: 0, ops: Vec::new() };
    build_all(&mut recorder);
    let mut ops = recorder.ops;
    let ids: FxHashMap<_, _> = ops.iter().map(|op| ((op.name, op.dtype, op.output), op.id)).collect();
    let id = |name, dtype| ids.get(&(name, dtype, dtype)).copied();
    let floats = || DType::ALL.into_iter().filter(|dtype| dtype.is_float());
    let rows = || {
        floats()
            .flat_map(|dtype| GRADIENTS.iter().filter_map(move |row| Some((row, id(row.op, dtype)?, dtype))))
    };

    // A term costs about what its op does, and is as exact on wgpu.
    for (GradientRow { terms, .. }, forward, dtype) in rows() {
        let OpSpec { cost, relaxed_ulp, .. } = ops[forward].spec;
        for term in terms.iter().filter_map(|term| id(term.name, dtype)) {
            (ops[term].spec.cost, ops[term].spec.relaxed_ulp) =
                (cost, relaxed_ulp.and(Some(RELAXED_GRADIENT_ULP)));
        }
    }
    let ops: &'static [Op] = ops.leak();
    for (GradientRow { terms, .. }, forward, dtype) in rows() {
        let place = |name: &&str| {
            ["a", "b", "weight"].iter().position(|known| known == name).unwrap_or(ops[forward].operands)
        };
        let derivative = |operand| match terms.iter().find(|term| place(&term.operand) == operand) {
            None => Derivative::Zero,
            Some(Term { name, reads, .. }) => id(name, dtype.compute()).map_or(Derivative::Dy, |term| {
                Derivative::Result { op: &ops[term], operands: reads.iter().map(place).collect(), result: 0 }
            }),
        };
        ops[forward].derivatives.get_or_init(|| (0..ops[forward].operands).map(derivative).collect());
    }
    for (below_one, exp) in floats().filter_map(|dtype| id("exp_below_one", dtype).zip(id("exp", dtype))) {
        ops[below_one].derivatives.get_or_init(|| ops[exp].derivatives.get().cloned().unwrap_or_default());
    }
    for (fma, mul) in floats().filter_map(|dtype| id("fma", dtype).zip(id("mul", dtype.compute()))) {
        let dy_times = |other| Derivative::Result { op: &ops[mul], operands: vec![3, other], result: 0 };
        ops[fma].derivatives.get_or_init(|| vec![dy_times(1), dy_times(0), Derivative::Dy]);
    }
    // Bit ops are flat between their jumps.
    let is_bit_op =
        |op: &&Op| op.name == "bitcast" || FloatBitKind::ALL.iter().any(|kind| kind.name() == op.name);
    for op in ops.iter().filter(is_bit_op) {
        op.derivatives.get_or_init(Vec::new);
    }
    Catalog { ops, ids }
});

fn find(name: &'static str, dtype: DType, output: DType) -> Option<&'static Op> {
    CATALOG.ids.get(&(name, dtype, output)).map(|&id| &CATALOG.ops[id])
}

/// An op that the table is known to have, whose result is its operands' dtype or a bool.
fn named(name: &'static str, dtype: DType) -> &'static Op {
    find(name, dtype, dtype).or_else(|| find(name, dtype, DType::Bool)).expect("the table has this op")
}
