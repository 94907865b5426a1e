//! The reductions and the row ops. Each is a small graph of the table's ops, so it fuses and has a gradient as they do.

use skudo_graph::{
    Action, BasicOps, Builds, Combine, Formula, Graph, Node, Op, OpSpec, Over, Reduction, Step, Target,
    primitives::Float,
};
use skudo_sku::{DType, Scalar};

use crate::formulas::{exp_below_one, is_extreme};

op_table! { @enum
    /// An op that combines the elements along some axes. The numbers are fixed.
    ReduceKind {
        /// The sum. Integers wrap.
        Sum = 0, "sum";
        /// The sum, unrounded, over the count.
        Mean = 1, "mean";
        /// The product. Integers wrap.
        Prod = 2, "prod";
        /// The mean square about the mean. A correction, which is a scalar, is taken off the count.
        Var = 3, "var";
        /// The greatest. A NaN wins.
        Amax = 4, "amax";
        /// The least. A NaN wins.
        Amin = 5, "amin";
        /// The index of the first that is greatest, as an i64. A NaN wins.
        Argmax = 6, "argmax";
        /// The index of the first that is least, as an i64. A NaN wins.
        Argmin = 7, "argmin";
        /// Whether any is true.
        Any = 8, "any";
        /// Whether all are true.
        All = 9, "all";
        /// `log(sum(exp(x)))`, without overflowing early.
        Logsumexp = 10, "logsumexp";
        /// [`Argmax`](Self::Argmax) as an i32.
        ArgmaxI32 = 11, "argmax_i32";
        /// [`Argmin`](Self::Argmin) as an i32.
        ArgminI32 = 12, "argmin_i32";
    }
}

op_table! { @enum
    /// An op on floats whose results depend on their whole row. The numbers are fixed.
    RowKind {
        /// `exp(x) / sum(exp(x))`, after subtracting the row's maximum.
        Softmax = 0, "softmax";
        /// The logarithm of that.
        LogSoftmax = 1, "log_softmax";
        /// `x / sqrt(mean(x*x) + eps) * weight`. Its operands are `x`, `weight` and the scalar `eps`.
        RmsNorm = 2, "rms_norm";
        /// `(x - mean) / sqrt(var + eps) * weight + bias`. Its operands are `x`, `weight`, `bias` and the scalar `eps`.
        LayerNorm = 3, "layer_norm";
    }
}

impl ReduceKind {
    /// The dtype of an index, if that is the result.
    pub const fn index(self) -> Option<DType> {
        match self {
            Self::Argmax | Self::Argmin => Some(DType::I64),
            Self::ArgmaxI32 | Self::ArgminI32 => Some(DType::I32),
            _ => None,
        }
    }
}

impl RowKind {
    /// How many tensors it reads.
    pub const fn operands(self) -> usize {
        match self {
            Self::Softmax | Self::LogSoftmax => 1,
            Self::RmsNorm => 2,
            Self::LayerNorm => 3,
        }
    }
}

struct IsExtreme;

impl<V: Float> Formula<V, V::Mask> for IsExtreme {
    const OPERANDS: usize = 2;

    #[inline(always)]
    fn apply([x, extreme, _]: [V; 3]) -> V::Mask {
        is_extreme(x, extreme)
    }
}

struct ExpBelowOne;

impl<V: Float> Formula<V> for ExpBelowOne {
    const OPERANDS: usize = 1;

    #[inline(always)]
    fn apply([x, ..]: [V; 3]) -> V {
        exp_below_one(x)
    }
}

/// Hands `target` the ops that only these graphs use.
pub fn build(target: &mut impl Target) {
    let on = |dtype| OpSpec { output: DType::Bool, ..OpSpec::new("is_extreme", 2).on(dtype, dtype) };
    Builds::<f32>::truths::<IsExtreme>(target, on(DType::F32));
    Builds::<f64>::truths::<IsExtreme>(target, on(DType::F64));
    let on =
        |dtype| OpSpec { relaxed_ulp: Some(16), cost: 3, ..OpSpec::new("exp_below_one", 1).on(dtype, dtype) };
    Builds::<f32>::values::<ExpBelowOne>(target, on(DType::F32));
    Builds::<f64>::values::<ExpBelowOne>(target, on(DType::F64));
}

/// Builds one of the graphs.
pub struct Definer {
    graph: Graph,
    over: Over,
    /// The type that terms are combined in.
    wide: DType,
    find: fn(&'static str, DType) -> &'static Op,
    ops: BasicOps,
}

/// A SKU's facts and its graph.
type Defined = Option<(OpSpec, Graph)>;

impl Definer {
    /// `find` gives an op by its name and its operands' dtype.
    pub fn new(dtype: DType, find: fn(&'static str, DType) -> &'static Op, ops: BasicOps) -> Self {
        let wide = match dtype.size() {
            _ if dtype.is_float() => dtype.compute(),
            4.. => dtype,
            _ if dtype.is_signed_int() => DType::I32,
            _ => DType::U32,
        };
        Self { graph: Graph { inputs: vec![dtype], ..Graph::default() }, over: Over::All, wide, find, ops }
    }

    /// A reduction, if it takes the dtype. The bounds count ulps of the quantity that `docs/reductions.md` names.
    pub fn reduction(mut self, kind: ReduceKind) -> Defined {
        use ReduceKind::*;
        let dtype = self.graph.inputs[0];
        let takes = match kind {
            Any | All => dtype == DType::Bool,
            Mean | Var | Logsumexp => dtype.is_float(),
            _ => dtype != DType::Bool,
        };
        let x = takes.then(|| self.input(0))?;
        let (result, ulp) = match kind {
            Sum => (self.reduce(Combine::Sum, x), 32),
            Mean => (self.mean(x), 33),
            Prod => (self.reduce(Combine::Product, x), u8::MAX),
            Var => (self.variance(x), 64),
            Amax => (self.extreme(Combine::Max, x), 0),
            Amin => (self.extreme(Combine::Min, x), 0),
            Argmax | ArgmaxI32 => (self.first_extreme(Combine::Max, x, kind.index()?), 0),
            Argmin | ArgminI32 => (self.first_extreme(Combine::Min, x, kind.index()?), 0),
            Any => (self.reduce(Combine::Max, x), 0),
            All => (self.reduce(Combine::Min, x), 0),
            Logsumexp => (self.logsumexp(x), 64),
        };
        self.finish(kind.name(), result, kind.index().unwrap_or(dtype), ulp)
    }

    /// As [`reduction`](Self::reduction), for a row op.
    pub fn row_op(mut self, kind: RowKind) -> Defined {
        let dtype = Some(self.graph.inputs[0]).filter(|dtype| dtype.is_float())?;
        (self.over, self.graph.inputs) = (Over::LAST, vec![dtype; kind.operands()]);
        let x = self.input(0);
        let result = match kind {
            RowKind::Softmax => {
                let [.., powers, total] = self.powers(x);
                let scale = self.op("div", [self.constant(1.0), total]);
                self.op("mul", [powers, scale])
            }
            RowKind::LogSoftmax => {
                let [_, shifted, _, total] = self.powers(x);
                let log = self.op("log", [total]);
                self.op("sub", [shifted, log])
            }
            RowKind::RmsNorm => self.normalised(x),
            RowKind::LayerNorm => {
                let centred = self.centred(x);
                let (scaled, bias) = (self.normalised(centred), self.input(2));
                self.op("add", [scaled, bias])
            }
        };
        self.finish(kind.name(), result, dtype, 128)
    }

    fn mean(&mut self, x: Node) -> Node {
        let (sum, count) = (self.reduce(Combine::Sum, x), self.count());
        self.op("div", [sum, count])
    }

    fn centred(&mut self, x: Node) -> Node {
        let mean = self.mean(x);
        self.op("sub", [x, mean])
    }

    /// The two-pass algorithm, which stays accurate far from zero.
    fn variance(&mut self, x: Node) -> Node {
        let centred = self.centred(x);
        let squares = self.op("mul", [centred, centred]);
        let (sum, count, correction) = (self.reduce(Combine::Sum, squares), self.count(), self.number());
        let degrees_of_freedom = self.op("sub", [count, correction]);
        let divisor = self.op("maximum", [degrees_of_freedom, self.constant(0.0)]);
        self.op("div", [sum, divisor])
    }

    fn extreme(&mut self, combine: Combine, x: Node) -> Node {
        let extreme = self.reduce(combine, x);
        self.step(Action::RequireTerms(self.wide, self.over), [x, extreme])
    }

    fn first_extreme(&mut self, combine: Combine, x: Node, index: DType) -> Node {
        let extreme = self.extreme(combine, x);
        let matches = self.op(if self.wide.is_float() { "is_extreme" } else { "eq" }, [x, extreme]);
        self.graph.reduce(Reduction { combine: Combine::First, dtype: index }, self.over, matches)
    }

    /// A row's maximum, `x - max`, its exponential, and their sum. The shift changes no result, so it has no gradient.
    fn powers(&mut self, x: Node) -> [Node; 4] {
        let max = Action::Reduce(Reduction { combine: Combine::Max, dtype: self.wide }, self.over);
        let max = Node::Step(self.graph.push(Step { frozen: Some(0), ..Step::new(max, [x]) }), 0);
        let shifted = self.op("sub", [x, max]);
        let powers = self.op("exp_below_one", [shifted]);
        [max, shifted, powers, self.reduce(Combine::Sum, powers)]
    }

    /// A maximum that is not finite is the result.
    fn logsumexp(&mut self, x: Node) -> Node {
        let [max, .., total] = self.powers(x);
        let (size, log) = (self.op("abs", [max]), self.op("log", [total]));
        let (is_finite, sum) =
            (self.op("lt", [size, self.constant(f64::INFINITY)]), self.op("add", [log, max]));
        self.op("where", [sum, max, is_finite])
    }

    /// `x / sqrt(mean(x*x) + eps) * weight`.
    fn normalised(&mut self, x: Node) -> Node {
        let squares = self.op("mul", [x, x]);
        let (mean, eps) = (self.mean(squares), self.number());
        let guarded = self.op("add", [mean, eps]);
        let root = self.op("sqrt", [guarded]);
        let scale = self.op("div", [self.constant(1.0), root]);
        let (scaled, weight) = (self.op("mul", [x, scale]), self.input(1));
        self.op("mul", [scaled, weight])
    }

    fn input(&mut self, input: usize) -> Node {
        self.graph.convert(Node::Input(input), self.wide, self.ops)
    }

    fn number(&mut self) -> Node {
        self.graph.numbers.push(self.wide);
        Node::Number(self.graph.numbers.len() - 1)
    }

    fn constant(&self, number: f64) -> Node {
        Node::Constant(Scalar::Float(number).to_bits(self.wide).expect("a float takes any number"), self.wide)
    }

    fn count(&mut self) -> Node {
        self.step(Action::Count(self.wide, self.over), [Node::Input(0)])
    }

    /// Wrapping sums and products have the same bits whatever the sign.
    fn reduce(&mut self, combine: Combine, terms: Node) -> Node {
        let wraps = self.wide.is_int() && matches!(combine, Combine::Sum | Combine::Product);
        let dtype = if wraps { self.wide.bits_type() } else { self.wide };
        let terms = match dtype == self.wide {
            true => terms,
            false => self.graph.convert(Node::Input(0), dtype, self.ops),
        };
        self.graph.reduce(Reduction { combine, dtype }, self.over, terms)
    }

    fn op<const N: usize>(&mut self, name: &'static str, operands: [Node; N]) -> Node {
        self.graph.apply((self.find)(name, self.wide), operands)
    }

    fn step<const N: usize>(&mut self, action: Action, operands: [Node; N]) -> Node {
        Node::Step(self.graph.push(Step::new(action, operands)), 0)
    }

    fn finish(mut self, name: &'static str, result: Node, output: DType, ulp: u8) -> Defined {
        let (dtype, result) = (self.graph.inputs[0], self.graph.convert(result, output, self.ops));
        let max_ulp = match ulp {
            _ if !dtype.is_float() => 0,
            // The errors of f32 can only tip a narrower float's rounding.
            1..=128 if dtype.is_narrow_float() => 1,
            _ => ulp,
        };
        let scalars = self.graph.numbers.len();
        let relaxed_ulp = (max_ulp > 0).then(|| if max_ulp == 1 { 1 } else { max_ulp.saturating_mul(2) });
        let spec = OpSpec::new(name, self.graph.inputs.len() + scalars).on(dtype, dtype.compute());
        let spec = OpSpec { output, scalars, max_ulp, relaxed_ulp, ..spec };
        Some((spec, self.graph.storing(&[result], self.ops)))
    }
}
