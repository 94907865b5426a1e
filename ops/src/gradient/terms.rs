//! Each op's derivatives, times `dy`. `docs/numerics.md` says what they give at ties and poles.

use skudo_sku::{DType, backend::Update};

use crate::{
    BinaryKind::{self, Copysign, FloorDivide, Ldexp},
    region::{RegionBuilder, Value},
    table::TermKind::{self, *},
};

/// All are in the type that the op is computed in. An op on one operand ignores `b`.
#[derive(Clone, Copy)]
pub struct Operands<'a> {
    pub a: Value<'a>,
    pub b: Value<'a>,
    pub dy: Value<'a>,
    pub weight: Value<'a>,
    pub region: &'a RegionBuilder,
}

pub type Terms<'a> = [Value<'a>; 2];
pub type Rule = for<'a> fn(Operands<'a>) -> Terms<'a>;

impl<'a> Operands<'a> {
    /// Zero even where `dy` is not finite.
    fn zero(self) -> Value<'a> {
        self.region.constant(0).cast(self.dy.dtype().unwrap_or(DType::F32))
    }

    fn term(self, kind: TermKind, a: Value<'a>, b: Value<'a>) -> Value<'a> {
        self.region.apply(kind, &[a, b, self.dy])
    }

    fn of_unary(self, kind: TermKind) -> Terms<'a> {
        [self.term(kind, self.a, self.a), self.zero()]
    }

    /// The mod family's terms, given its whole quotient. One that overflows needed no rounding to be whole.
    fn of_remainder(self, quotient: Value<'a>) -> Terms<'a> {
        let overflows = quotient.abs().eq(f64::INFINITY);
        [self.dy, -overflows.select(self.term(Ratio, self.a, self.b), self.dy * quotient)]
    }

    /// A tie gives each side half. Otherwise a side gets all of `dy`, unless it has lost.
    fn shared(self, lost: Terms<'a>) -> Terms<'a> {
        let won = self.a.eq(self.b).select(self.dy * 0.5, self.dy);
        lost.map(|lost| lost.select(0, won))
    }

    fn shared_by(self, op: BinaryKind) -> Terms<'a> {
        let result = self.a.binary(op, self.b);
        self.shared([self.a.ne(result), self.b.ne(result)])
    }
}

pub fn convert(value: Value<'_>, to: DType) -> Value<'_> {
    if value.dtype() == Some(to) { value } else { value.cast(to) }
}

/// The gradient's new element.
pub fn applied<'a>(term: Value<'a>, old: Value<'a>, update: Update, dtype: DType) -> Option<Value<'a>> {
    match update {
        Update::Skip => None,
        Update::Write => Some(convert(term, dtype)),
        Update::Add => Some(convert(old + term, dtype)),
    }
}

pub fn zero(x: Operands<'_>) -> Terms<'_> {
    [x.zero(); 2]
}

pub fn only_a(x: Operands<'_>) -> Terms<'_> {
    [x.dy, x.zero()]
}

pub fn add(Operands { dy, .. }: Operands<'_>) -> Terms<'_> {
    [dy, dy]
}

pub fn sub(Operands { dy, .. }: Operands<'_>) -> Terms<'_> {
    [dy, -dy]
}

pub fn mul(Operands { a, b, dy, .. }: Operands<'_>) -> Terms<'_> {
    [dy * b, dy * a]
}

pub fn div(x @ Operands { a, b, dy, .. }: Operands<'_>) -> Terms<'_> {
    [dy / b, -x.term(RatioToSquare, a, b)]
}

pub fn modulo(x @ Operands { a, b, .. }: Operands<'_>) -> Terms<'_> {
    x.of_remainder(a.binary(FloorDivide, b))
}

pub fn remainder(x @ Operands { a, b, .. }: Operands<'_>) -> Terms<'_> {
    x.of_remainder(a.abs().binary(FloorDivide, b.abs()).binary(Copysign, a / b))
}

pub fn pow(x @ Operands { a, b, .. }: Operands<'_>) -> Terms<'_> {
    [x.term(PowByBase, a, b), x.term(PowByExponent, a, b)]
}

pub fn atan2(x @ Operands { a, b, .. }: Operands<'_>) -> Terms<'_> {
    [x.term(RatioToSquares, b, a), x.term(RatioToSquares, -a, b)]
}

pub fn hypot(x @ Operands { a, b, .. }: Operands<'_>) -> Terms<'_> {
    [x.term(Cosine, a, b), x.term(Cosine, b, a)]
}

pub fn copysign(x @ Operands { a, b, dy, .. }: Operands<'_>) -> Terms<'_> {
    [a.eq(0).select(0, a.binary(Copysign, b).eq(a).select(dy, -dy)), x.zero()]
}

pub fn ldexp(x @ Operands { a, b, dy, .. }: Operands<'_>) -> Terms<'_> {
    [dy.binary(Ldexp, b), x.term(LdexpByExponent, a, b)]
}

pub fn minimum(x @ Operands { a, b, .. }: Operands<'_>) -> Terms<'_> {
    x.shared([b.lt(a), a.lt(b)])
}

pub fn maximum(x @ Operands { a, b, .. }: Operands<'_>) -> Terms<'_> {
    x.shared([a.lt(b), b.lt(a)])
}

pub fn fmin(x: Operands<'_>) -> Terms<'_> {
    x.shared_by(BinaryKind::Fmin)
}

pub fn fmax(x: Operands<'_>) -> Terms<'_> {
    x.shared_by(BinaryKind::Fmax)
}

pub fn lerp(Operands { dy, weight, .. }: Operands<'_>) -> Terms<'_> {
    [dy * (1.0 - weight), dy * weight]
}

pub fn neg(x: Operands<'_>) -> Terms<'_> {
    [-x.dy, x.zero()]
}

pub fn abs(x @ Operands { a, dy, .. }: Operands<'_>) -> Terms<'_> {
    [a.gt(0).select(dy, a.lt(0).select(-dy, 0)), x.zero()]
}

pub fn sqrt(x: Operands<'_>) -> Terms<'_> {
    [x.dy / (x.a.sqrt() * 2), x.zero()]
}

pub fn exp(x: Operands<'_>) -> Terms<'_> {
    x.of_unary(Exp)
}

pub fn log(x: Operands<'_>) -> Terms<'_> {
    [x.dy / x.a, x.zero()]
}

pub fn tanh(x: Operands<'_>) -> Terms<'_> {
    x.of_unary(Tanh)
}

pub fn sigmoid(x: Operands<'_>) -> Terms<'_> {
    x.of_unary(Sigmoid)
}
