//! Each op's derivatives, times `dy`. `docs/numerics.md` says what they give at ties and poles.

use std::f64::consts::LN_2;

use skudo_sku::{DType, backend::Update};

use crate::{
    BinaryKind::{self, Copysign, FloorDivide, Hypot, Ldexp},
    region::{RegionBuilder, Value},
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

pub fn div(Operands { a, b, dy, .. }: Operands<'_>) -> Terms<'_> {
    [dy / b, -(dy / b * (a / b))]
}

pub fn modulo(Operands { a, b, dy, .. }: Operands<'_>) -> Terms<'_> {
    [dy, -(dy * a.binary(FloorDivide, b))]
}

pub fn remainder(Operands { a, b, dy, .. }: Operands<'_>) -> Terms<'_> {
    [dy, -(dy * a.abs().binary(FloorDivide, b.abs()).binary(Copysign, a / b))]
}

/// Under 1/2 and past 2^24, `b - 1` may round, and the power would magnify that. So those divide by `a` instead.
pub fn pow(Operands { a, b, dy, .. }: Operands<'_>) -> Terms<'_> {
    let divides = (b.lt(0.5) | b.gt(1 << 24)) & a.ne(0) & a.abs().lt(f64::INFINITY);
    let lowered = a.pow(divides.select(b, b - 1)) / divides.select(a, 1);
    [b.eq(0).select(0, dy * (b * lowered)), (a.eq(0) & b.ge(0)).select(0, dy * (a.pow(b) * a.log()))]
}

pub fn atan2(Operands { a, b, dy, .. }: Operands<'_>) -> Terms<'_> {
    let length = a.binary(Hypot, b);
    [b, -a].map(|side| length.eq(0).select(0, side / length * (dy / length)))
}

pub fn hypot(Operands { a, b, dy, .. }: Operands<'_>) -> Terms<'_> {
    let length = a.binary(Hypot, b);
    [a, b].map(|side| length.eq(0).select(0, side / length * dy))
}

pub fn copysign(x @ Operands { a, b, dy, .. }: Operands<'_>) -> Terms<'_> {
    [a.eq(0).select(0, a.binary(Copysign, b).eq(a).select(dy, -dy)), x.zero()]
}

pub fn ldexp(Operands { a, b, dy, .. }: Operands<'_>) -> Terms<'_> {
    [dy.binary(Ldexp, b), dy * (a.binary(Ldexp, b) * LN_2)]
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
    [x.dy * x.a.exp(), x.zero()]
}

pub fn log(x: Operands<'_>) -> Terms<'_> {
    [x.dy / x.a, x.zero()]
}

pub fn tanh(x: Operands<'_>) -> Terms<'_> {
    [x.dy * (bell(x.a.abs() * -2) * 4), x.zero()]
}

pub fn sigmoid(x: Operands<'_>) -> Terms<'_> {
    [x.dy * bell(-x.a.abs()), x.zero()]
}

/// The sigmoid's slope at an `x` that is not positive. `s * (1 - s)` would lose the tails.
fn bell(x: Value<'_>) -> Value<'_> {
    let small = x.exp();
    let sum = small + 1;
    small / (sum * sum)
}
