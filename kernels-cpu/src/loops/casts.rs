//! The loops whose operands differ in width: casts, and choosing by a mask.

use std::marker::PhantomData;

use half::{bf16, f16};
use skudo_ops::{primitives::Lanes, table::Variant};
use skudo_sku::{Bool, DType};

use super::{
    InnerLoop,
    blocks::{EITHER, Row},
    compiled::Blocks,
    rows::{Form, Source},
};
use crate::simd::{Convert, Lane, Level, Stored, Wide, convert, converted_at_once};

struct Cast<A, B>(PhantomData<(A, B)>);

/// A dense row, or else the results of the one element.
type CastRow<S, A> = (*const A, bool, [<S as fearless_simd::Simd>::u8s; 2]);

impl<S: Level, A: Convert, B: Convert> Blocks<S> for Cast<A, B> {
    const LEN: usize = converted_at_once::<S, A, B>();
    const SIZES: [usize; 3] = [size_of::<A>(), size_of::<A>(), size_of::<B>()];

    type Row = CastRow<S, A>;

    #[cfg_attr(optimised, inline(always))]
    unsafe fn row([a, ..]: &[Source; 3]) -> Self::Row {
        let start = a.start.cast::<A>();
        if a.form == Form::Dense {
            return (start, true, Wide::<S, u8>::of(0).0);
        }
        if a.form == Form::Widened && matches!((size_of::<A>(), B::DTYPE), (2, DType::F32)) {
            // SAFETY: a widened row starts with an f32.
            return (start, false, Wide::<S, f32>::of(unsafe { *start.cast() }).bitcast::<u8>().0);
        }
        // SAFETY: the row starts with an element, and no block is longer than this array.
        (start, false, unsafe { convert::<S, A, B>([*start; 128].as_ptr()) })
    }

    #[cfg_attr(optimised, inline(always))]
    unsafe fn compute(&(start, dense, repeated): &Self::Row, at: usize) -> [S::u8s; 2] {
        // SAFETY: the caller's promise.
        if dense { unsafe { convert::<S, A, B>(start.add(at)) } } else { repeated }
    }
}

struct Select<T>(PhantomData<T>);

impl<S: Level, T: Convert + Lane + Stored<Lane = T>> Blocks<S> for Select<T> {
    const LEN: usize = converted_at_once::<S, u8, T>();
    const SIZES: [usize; 3] = [size_of::<T>(); 3];

    type Row = (Row<S, T>, Row<S, T>, CastRow<S, u8>);

    #[cfg_attr(optimised, inline(always))]
    unsafe fn row([yes, no, mask]: &[Source; 3]) -> Self::Row {
        // SAFETY: the caller's promise.
        unsafe { (Row::new(yes, EITHER), Row::new(no, EITHER), <Cast<u8, T> as Blocks<S>>::row(&[*mask; 3])) }
    }

    #[cfg_attr(optimised, inline(always))]
    unsafe fn compute((yes, no, mask): &Self::Row, at: usize) -> [S::u8s; 2] {
        // SAFETY: the caller's promise.
        unsafe {
            let mask = Wide::<S, u8>(<Cast<u8, T> as Blocks<S>>::compute(mask, at)).bitcast::<T>();
            T::encode(Lanes::blend(mask.eq(Wide::splat_bits(0)), no.load(at), yes.load(at)))
        }
    }
}

/// Calls a function that is generic over one more element type.
macro_rules! with_type {
    ($dtype:expr => $function:ident::<$($known:ty),*>($($argument:expr),*)) => {
        match $dtype {
            DType::F16 => $function::<$($known,)* f16>($($argument),*),
            DType::BF16 => $function::<$($known,)* bf16>($($argument),*),
            DType::F32 => $function::<$($known,)* f32>($($argument),*),
            DType::F64 => $function::<$($known,)* f64>($($argument),*),
            DType::I8 => $function::<$($known,)* i8>($($argument),*),
            DType::I16 => $function::<$($known,)* i16>($($argument),*),
            DType::I32 => $function::<$($known,)* i32>($($argument),*),
            DType::I64 => $function::<$($known,)* i64>($($argument),*),
            DType::U8 => $function::<$($known,)* u8>($($argument),*),
            DType::U16 => $function::<$($known,)* u16>($($argument),*),
            DType::U32 => $function::<$($known,)* u32>($($argument),*),
            DType::U64 => $function::<$($known,)* u64>($($argument),*),
            _ => $function::<$($known,)* Bool>($($argument),*),
        }
    };
}

impl InnerLoop {
    pub fn cast<S: Level>(variant: Variant) -> Self {
        fn from<S: Level, A: Convert>(to: DType, variant: Variant) -> InnerLoop {
            with_type!(to => between::<S, A>(variant))
        }

        fn between<S: Level, A: Convert, B: Convert>(variant: Variant) -> InnerLoop {
            if const { is_plainest(A::DTYPE, B::DTYPE) } {
                InnerLoop::single::<S, Cast<A, B>>(Some(variant))
            } else {
                unreachable!("`plainest` gives no such pair")
            }
        }

        let (source, target) = plainest(variant.dtype, variant.output());
        with_type!(source => from::<S>(target, variant))
    }

    /// For elements of 1, 2, 4 and 8 bytes.
    pub fn selects<S: Level>() -> Vec<Self> {
        vec![
            Self::single::<S, Select<u8>>(None),
            Self::single::<S, Select<u16>>(None),
            Self::single::<S, Select<u32>>(None),
            Self::single::<S, Select<u64>>(None),
        ]
    }
}

/// The cast that gives the same bits with the fewest signs, so that those which differ only in name compile once.
const fn plainest(from: DType, to: DType) -> (DType, DType) {
    match (from, to) {
        (DType::Bool, DType::Bool) => (from, to),
        _ if from as u8 == to as u8 => (from.bits_type(), to.bits_type()),
        _ if from.is_float() || to.is_float() => (from, to),
        (DType::Bool, _) => (from, to.bits_type()),
        (_, DType::Bool) => (from.bits_type(), to),
        _ if from.size() < to.size() => (from, to.bits_type()),
        _ => (from.bits_type(), to.bits_type()),
    }
}

const fn is_plainest(from: DType, to: DType) -> bool {
    let plain = plainest(from, to);
    plain.0 as u8 == from as u8 && plain.1 as u8 == to as u8
}
