//! Short chains of f32 ops along a row, for a backend that runs a graph step by step and can compile a loop for each chain.
//!
//! A chain is a type, which gives both its formula and the steps that it stands for. Each op still rounds by itself, so
//! fusing changes no bit.

use std::marker::PhantomData;

use skudo_graph::{Body, Graph, Node, primitives::Float};
use skudo_sku::DType;

use crate::formulas;
pub use crate::formulas::is_extreme;

/// A chain's operands, by place. Up to three rows come first, which are stored in one float dtype.
pub const OPERANDS: usize = 6;
/// The place of a row of f32s.
pub const F32_ROW: usize = 3;
/// The place of the first of two f32s that are the same all along a row.
pub const FIRST_SCALAR: usize = 4;

/// The nodes that a chain's operands stand for.
#[derive(Clone, Copy)]
pub struct Match<'a> {
    /// The graph that is searched.
    pub graph: &'a Graph,
    /// The dtype of the stored rows.
    pub stored: DType,
    /// Whether a node differs along a row.
    pub varies: &'a dyn Fn(Node) -> bool,
    /// Whether a step may be worked out within the chain.
    pub may_absorb: &'a dyn Fn(usize) -> bool,
    /// Each operand that has been found.
    pub operands: [Option<Node>; OPERANDS],
}

/// Some ops on some operands.
pub trait Chain: 'static {
    /// A bit for each operand that it reads.
    const READS: u32;
    /// Whether it takes long enough for memory to be fetched meanwhile.
    const IS_COSTLY: bool;

    /// Its value.
    fn apply<V: Float>(operand: impl Fn(usize) -> V + Copy) -> V;

    /// The match so far, with this chain's operands, if it is what computes a node.
    fn find(node: Node, so_far: Match<'_>) -> Option<Match<'_>>;
}

/// An operand.
pub struct At<const PLACE: usize>;

impl<const PLACE: usize> Chain for At<PLACE> {
    const READS: u32 = 1 << PLACE;
    const IS_COSTLY: bool = false;

    #[inline(always)]
    fn apply<V: Float>(operand: impl Fn(usize) -> V + Copy) -> V {
        operand(PLACE)
    }

    fn find(node: Node, mut so_far: Match<'_>) -> Option<Match<'_>> {
        let dtype = if PLACE < F32_ROW { so_far.stored } else { DType::F32 };
        let node =
            if dtype == DType::F32 { node } else { cast_operand(so_far.graph, node, [dtype, DType::F32])? };
        let suits = so_far.graph.dtype(node) == dtype && (so_far.varies)(node) == (PLACE < FIRST_SCALAR);
        (suits && *so_far.operands[PLACE].get_or_insert(node) == node).then_some(so_far)
    }
}

/// What a node is cast from, if it is a cast between these dtypes.
pub fn cast_operand(graph: &Graph, node: Node, [from, to]: [DType; 2]) -> Option<Node> {
    let Node::Step(step, _) = node else { return None };
    let op = graph.steps[step].op().filter(|op| matches!(op.body, Body::Cast))?;
    ((op.dtype, op.output) == (from, to)).then(|| graph.steps[step].operands[0])
}

fn operands_of<'a>(name: &str, node: Node, so_far: &Match<'a>) -> Option<&'a [Node]> {
    let Node::Step(step, _) = node else { return None };
    let op = so_far.graph.steps[step].op().filter(|op| op.name == name && op.dtype == DType::F32)?;
    (op.compiled.get().is_none() && (so_far.may_absorb)(step)).then_some(&so_far.graph.steps[step].operands)
}

macro_rules! binary {
    ($($chain:ident: $formula:ident, commutes $commutes:literal;)*) => {$(
        struct $chain<A, B>(PhantomData<(A, B)>);

        impl<A: Chain, B: Chain> Chain for $chain<A, B> {
            const READS: u32 = A::READS | B::READS;
            const IS_COSTLY: bool = A::IS_COSTLY || B::IS_COSTLY;

            #[inline(always)]
            fn apply<V: Float>(operand: impl Fn(usize) -> V + Copy) -> V {
                formulas::$formula(A::apply(operand), B::apply(operand))
            }

            fn find(node: Node, so_far: Match<'_>) -> Option<Match<'_>> {
                let &[a, b] = operands_of(stringify!($formula), node, &so_far)? else { return None };
                let in_order = |a, b| B::find(b, A::find(a, so_far)?);
                in_order(a, b).or_else(|| in_order(b, a).filter(|_| $commutes))
            }
        }
    )*};
}

binary! {
    Add: add, commutes true;
    Sub: sub, commutes false;
    Mul: mul, commutes true;
}

struct Exp<A>(PhantomData<A>);

impl<A: Chain> Chain for Exp<A> {
    const READS: u32 = A::READS;
    const IS_COSTLY: bool = true;

    #[inline(always)]
    fn apply<V: Float>(operand: impl Fn(usize) -> V + Copy) -> V {
        formulas::exp_below_one(A::apply(operand))
    }

    fn find(node: Node, so_far: Match<'_>) -> Option<Match<'_>> {
        A::find(operands_of("exp_below_one", node, &so_far)?[0], so_far)
    }
}

/// Whether a row's element is the first scalar, as an `argmax` asks: the nodes of both.
pub fn find_extreme(node: Node, so_far: Match<'_>) -> Option<Match<'_>> {
    let operands = operands_of("is_extreme", node, &so_far)?;
    First::find(operands[1], Row::find(operands[0], so_far)?)
}

/// Compiles chains.
pub trait Fuser {
    /// Takes one whose values are stored in the rows' dtype.
    fn stored<C: Chain>(&mut self);

    /// Takes one whose values are summed.
    fn summed<C: Chain>(&mut self);
}

/// The first row, alone.
pub type Row = At<0>;
type First = At<FIRST_SCALAR>;
type Second = At<{ FIRST_SCALAR + 1 }>;
type Centred = Sub<Row, First>;

/// Hands `fuser` the chains of softmax, the norms and a matrix-vector product, longest first.
pub fn build(fuser: &mut impl Fuser) {
    fuser.stored::<Add<Mul<Mul<Centred, Second>, At<1>>, At<2>>>();
    fuser.stored::<Mul<Exp<Centred>, Second>>();
    fuser.stored::<Mul<Mul<Row, First>, At<1>>>();
    fuser.stored::<Sub<Centred, Second>>();
    fuser.stored::<Exp<Centred>>();

    fuser.summed::<Mul<Centred, Centred>>();
    fuser.summed::<Exp<Centred>>();
    fuser.summed::<Mul<Row, Row>>();
    fuser.summed::<Mul<Row, At<F32_ROW>>>();
    fuser.summed::<Row>();
}
