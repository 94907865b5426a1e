//! Gradients. Each is a small region, so it runs on every device.

mod terms;

use skudo_sku::{DType, Error, Result, backend::Update};

use crate::{
    BinaryKind, BinaryOp, OpKind, UnaryKind,
    region::{ElementwiseRegion, RegionBuilder},
    table::Variant,
};

/// The bound on an f32 or f64 term in WGSL's own arithmetic.
pub(crate) const RELAXED_ULP: u8 = 64;

macro_rules! gradients {
    ($($variant:ident = $number:literal, $name:literal: $family:ident($op:path), $terms:ident, $max_ulp:expr;)*) => {
        /// The gradient of an op. The numbers are fixed: a [`BinaryKind`]'s own, or 64 more than a [`UnaryKind`]'s.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u16)]
        #[non_exhaustive]
        pub enum GradientKind {$(
            #[doc = concat!("Of [`", stringify!($op), "`].")]
            $variant = $number,
        )*}

        impl GradientKind {
            /// Every variant, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name in snake case.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The op whose gradient this is.
            pub const fn op(self) -> OpKind {
                match self { $(Self::$variant => OpKind::$family($op),)* }
            }

            fn row(self) -> (terms::Rule, u8) {
                match self { $(Self::$variant => (terms::$terms, $max_ulp),)* }
            }
        }
    };
}

gradients! {
    Add = 0, "add_grad": Binary(BinaryKind::Add), add, 0;
    Sub = 1, "sub_grad": Binary(BinaryKind::Sub), sub, 0;
    Mul = 2, "mul_grad": Binary(BinaryKind::Mul), mul, 0;
    Div = 3, "div_grad": Binary(BinaryKind::Div), div, 8;
    FloorDivide = 4, "floor_divide_grad": Binary(BinaryKind::FloorDivide), zero, 0;
    Mod = 5, "mod_grad": Binary(BinaryKind::Mod), modulo, 4;
    Remainder = 6, "remainder_grad": Binary(BinaryKind::Remainder), remainder, 4;
    Pow = 7, "pow_grad": Binary(BinaryKind::Pow), pow, 16;
    Atan2 = 8, "atan2_grad": Binary(BinaryKind::Atan2), atan2, 8;
    Hypot = 9, "hypot_grad": Binary(BinaryKind::Hypot), hypot, 8;
    Copysign = 10, "copysign_grad": Binary(BinaryKind::Copysign), copysign, 0;
    Nextafter = 11, "nextafter_grad": Binary(BinaryKind::Nextafter), only_a, 0;
    Ldexp = 12, "ldexp_grad": Binary(BinaryKind::Ldexp), ldexp, 4;
    Minimum = 13, "minimum_grad": Binary(BinaryKind::Minimum), minimum, 0;
    Maximum = 14, "maximum_grad": Binary(BinaryKind::Maximum), maximum, 0;
    Fmin = 15, "fmin_grad": Binary(BinaryKind::Fmin), fmin, 0;
    Fmax = 16, "fmax_grad": Binary(BinaryKind::Fmax), fmax, 0;
    Lerp = 31, "lerp_grad": Binary(BinaryKind::Lerp), lerp, 2;
    Neg = 64, "neg_grad": Unary(UnaryKind::Neg), neg, 0;
    Abs = 65, "abs_grad": Unary(UnaryKind::Abs), abs, 0;
    Sqrt = 66, "sqrt_grad": Unary(UnaryKind::Sqrt), sqrt, 2;
    Exp = 67, "exp_grad": Unary(UnaryKind::Exp), exp, 8;
    Log = 68, "log_grad": Unary(UnaryKind::Log), log, 0;
    Tanh = 69, "tanh_grad": Unary(UnaryKind::Tanh), tanh, 16;
    Sigmoid = 70, "sigmoid_grad": Unary(UnaryKind::Sigmoid), sigmoid, 16;
    ModByConstant = 128, "mod_by_constant_grad": Lowered(BinaryOp::Mod), only_a, 0;
}

/// What a gradient's region does with the term for one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    /// Gives it in the type that it is computed in, to be summed.
    Raw,
    /// Applies it to the gradient's own element.
    Applied(Update),
}

impl GradientKind {
    /// The gradient of an op. A gradient stands for itself.
    pub fn of(op: impl Into<OpKind>) -> Result<Self> {
        let op = op.into();
        let own = |op: OpKind| Self::ALL.iter().copied().find(|kind| kind.op() == op);
        match op.on(DType::F32) {
            OpKind::Gradient(kind) => Ok(kind),
            // Both are flat between their steps.
            OpKind::FloatBit(_) => Ok(Self::FloorDivide),
            lowered => own(op).or_else(|| own(lowered)).ok_or(Error::NoGradient { op: op.name() }),
        }
    }

    /// Whether the term for `a` (0) or `b` (1) is `dy` itself.
    #[doc(hidden)]
    pub fn passes_dy_to(self, side: usize) -> bool {
        let region = RegionBuilder::new();
        let [a, b, dy] = region.inputs(DType::F32);
        (self.row().0)(terms::Operands { a, b, dy, weight: region.scalar(), region: &region })[side].is(dy)
    }

    /// The region from `a`, `b`, `dy`, the old `da` and `db`, and lerp's weight, to each term that is not skipped.
    #[doc(hidden)]
    pub fn region(self, dtype: DType, wanted: [Term; 2]) -> Result<ElementwiseRegion> {
        let region = RegionBuilder::new();
        let [a, b, dy, da, db] = [(); 5].map(|()| terms::convert(region.input(dtype), dtype.compute()));
        let terms = (self.row().0)(terms::Operands { a, b, dy, weight: region.scalar(), region: &region });
        let outputs =
            terms.into_iter().zip([da, db]).zip(wanted).filter_map(|((term, old), wanted)| match wanted {
                Term::Raw => Some(term),
                Term::Applied(update) => terms::applied(term, old, update, dtype),
            });
        region.finish(&outputs.collect::<Vec<_>>())
    }

    /// The region from a sum of terms and the gradient's old element to its new one.
    #[doc(hidden)]
    pub fn finishing_region(dtype: DType, update: Update) -> Result<ElementwiseRegion> {
        let region = RegionBuilder::new();
        let (sum, old) =
            (region.input(dtype.compute()), terms::convert(region.input(dtype), dtype.compute()));
        region.finish(terms::applied(sum, old, update, dtype).as_slice())
    }

    pub(crate) fn variants() -> impl Iterator<Item = Variant> {
        Self::ALL.iter().flat_map(|&kind| {
            DType::ALL.into_iter().filter(|dtype| dtype.is_float()).map(move |dtype| {
                // The errors of f32 can only tip a narrower float's rounding.
                let bound = |ulp: u8| if dtype == dtype.compute() { ulp } else { ulp.min(1) };
                Variant {
                    dtype,
                    scalar: dtype.compute(),
                    max_ulp: bound(kind.row().1),
                    relaxed_ulp: Some(bound(RELAXED_ULP)),
                    ..Variant::exact(kind.into())
                }
            })
        })
    }
}
