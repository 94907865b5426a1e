//! The primitives, implemented by adding instructions to the program being recorded.

use std::{
    marker::PhantomData,
    ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub},
};

use half::{bf16, f16};
use skudo_sku::{Bool, DType, Element};

use super::{Binary, Comparison, Expr, Statement, Type, Unary, ValueId, Variable, builder, values::saturate};
use crate::primitives::{Float, Int, Lanes, Mask};

/// A recorded value of the type that `T` stands for.
#[derive(Clone, Copy)]
pub struct Recorded<T>(pub ValueId, PhantomData<T>);

/// A recorded truth value.
pub type RecordedMask = Recorded<bool>;

/// A Rust type that stands for a [`Type`].
pub trait Typed: Copy {
    /// That type.
    const TYPE: Type;
}

impl Typed for bool {
    const TYPE: Type = Type::Mask;
}

impl<T: Typed> Recorded<T> {
    /// A value that has this type.
    pub fn new(value: ValueId) -> Self {
        Self(value, PhantomData)
    }

    /// The value of an expression.
    pub fn define(expr: Expr) -> Self {
        Self::new(builder::define(T::TYPE, expr))
    }

    fn unary<R: Typed>(self, op: Unary) -> Recorded<R> {
        if (op, R::TYPE) == (Unary::Bitcast, T::TYPE) {
            return Recorded::new(self.0);
        }
        Recorded::define(Expr::Unary(op, self.0))
    }

    /// Any operation on two values.
    pub fn binary(self, op: Binary, other: Self) -> Self {
        Self::define(Expr::Binary(op, self.0, other.0))
    }

    fn compare(self, comparison: Comparison, other: Self) -> RecordedMask {
        Recorded::define(Expr::Compare(comparison, self.0, other.0))
    }

    /// A variable's present contents.
    pub fn read(variable: Variable) -> Self {
        Self::define(Expr::Read(variable))
    }
}

impl RecordedMask {
    /// 1 or 0, as a u8.
    pub fn to_byte(self) -> ValueId {
        self.select(Recorded::<u8>::splat_bits(1), Recorded::splat_bits(0)).0
    }
}

impl Mask for RecordedMask {}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<T: Typed> $trait for Recorded<T> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.binary(Binary::$op, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

impl<T: Typed> Neg for Recorded<T> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

impl<T: Typed> Not for Recorded<T> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}

impl<T: IntLane> Shl<u32> for Recorded<T> {
    type Output = Self;

    fn shl(self, count: u32) -> Self {
        self.shl_each(Self::splat(count.into()))
    }
}

impl<T: IntLane> Shr<u32> for Recorded<T> {
    type Output = Self;

    fn shr(self, count: u32) -> Self {
        self.shr_each(Self::splat(count.into()))
    }
}

impl<T: Element + Typed> Lanes for Recorded<T> {
    type Mask = RecordedMask;

    const DTYPE: DType = T::DTYPE;

    fn splat_bits(bits: u64) -> Self {
        Self::define(Expr::Constant(T::DTYPE.truncate(bits)))
    }

    fn eq(self, other: Self) -> RecordedMask {
        self.compare(Comparison::Eq, other)
    }

    fn ne(self, other: Self) -> RecordedMask {
        self.compare(Comparison::Ne, other)
    }

    fn lt(self, other: Self) -> RecordedMask {
        self.compare(Comparison::Lt, other)
    }

    fn le(self, other: Self) -> RecordedMask {
        self.compare(Comparison::Le, other)
    }

    fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    fn blend(mask: RecordedMask, yes: Self, no: Self) -> Self {
        Self::define(Expr::Select(mask.0, yes.0, no.0))
    }

    fn branch(self, mask: RecordedMask, other: impl FnOnce() -> Self) -> Self {
        let result = builder::declare(self.0);
        builder::when(mask.0, || builder::assign(result, other().0));
        Self::read(result)
    }

    fn repeat<const N: usize>(
        state: [Self; N],
        cap: u32,
        unfinished: impl Fn([Self; N]) -> RecordedMask,
        step: impl Fn([Self; N]) -> [Self; N],
    ) -> [Self; N] {
        let variables = state.map(|value| builder::declare(value.0));
        builder::repeat(cap as usize, || {
            let state = variables.map(Self::read);
            builder::push(Statement::BreakUnless(unfinished(state).0));
            for (variable, next) in variables.into_iter().zip(step(state)) {
                builder::assign(variable, next.0);
            }
        });
        variables.map(Self::read)
    }
}

/// The type of an integer lane.
pub trait IntLane: Element + Typed {
    /// The unsigned type of its width.
    type Unsigned: IntLane;
}

impl<T: IntLane> Int for Recorded<T> {
    type Unsigned = Recorded<T::Unsigned>;

    fn unsigned(self) -> Self::Unsigned {
        self.unary(Unary::Bitcast)
    }

    fn from_unsigned(bits: Self::Unsigned) -> Self {
        bits.unary(Unary::Bitcast)
    }

    fn min(self, other: Self) -> Self {
        self.binary(Binary::Min, other)
    }

    fn max(self, other: Self) -> Self {
        self.binary(Binary::Max, other)
    }

    fn shl_each(self, counts: Self) -> Self {
        self.binary(Binary::Shl, counts)
    }

    fn shr_each(self, counts: Self) -> Self {
        self.binary(Binary::Shr, counts)
    }

    fn unsigned_div(self, divisor: Self) -> Self {
        self.binary(Binary::UnsignedDiv, divisor)
    }
}

/// The type of a float lane.
pub trait FloatLane: Element + Typed {
    /// The signed type of its width.
    type Bits: IntLane;
}

impl<T: FloatLane> Float for Recorded<T> {
    type Bits = Recorded<T::Bits>;

    const MAY_BE_RELAXED: bool = true;

    fn to_bits(self) -> Self::Bits {
        self.unary(Unary::Bitcast)
    }

    fn from_bits(bits: Self::Bits) -> Self {
        bits.unary(Unary::Bitcast)
    }

    fn fma(self, factor: Self, addend: Self) -> Self {
        Self::define(Expr::Fma(self.0, factor.0, addend.0))
    }

    fn div_in_range(self, divisor: Self) -> Self {
        self.binary(Binary::DivInRange, divisor)
    }

    fn sqrt(self) -> Self {
        self.unary(Unary::Sqrt)
    }

    fn floor(self) -> Self {
        self.unary(Unary::Floor)
    }

    fn to_int(self) -> Self::Bits {
        Recorded::new(saturate(self.0, T::Bits::DTYPE))
    }

    fn from_int(whole: Self::Bits) -> Self {
        whole.unary(Unary::Convert)
    }
}

/// A stored element type, and the type of the lanes that formulas see.
pub trait Recordable: Element {
    /// That of the lanes.
    type Computed: Element + Typed;
}

macro_rules! lanes {
    ($kind:ident $partner:ident: $($lane:ty => $partner_type:ty),*) => {$(
        impl Typed for $lane {
            const TYPE: Type = Type::Number(<$lane>::DTYPE);
        }
        impl $kind for $lane {
            type $partner = $partner_type;
        }
        impl Recordable for $lane {
            type Computed = Self;
        }
    )*};
}

lanes!(FloatLane Bits: f32 => i32, f64 => i64);
lanes!(IntLane Unsigned: i8 => u8, i16 => u16, i32 => u32, i64 => u64, u8 => u8, u16 => u16, u32 => u32, u64 => u64);

impl Recordable for f16 {
    type Computed = f32;
}

impl Recordable for bf16 {
    type Computed = f32;
}

impl Recordable for Bool {
    type Computed = u8;
}
