//! The loops whose operands differ in width: casts, and choosing by a mask.

use std::marker::PhantomData;

use skudo_graph::primitives::Lanes;
use skudo_sku::{DType, with_element};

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
    const SIZES: [usize; 4] = [size_of::<A>(), size_of::<A>(), 1, size_of::<B>()];

    type Row = CastRow<S, A>;

    #[cfg_attr(optimised, inline(always))]
    unsafe fn row([a, ..]: &[Source; 3]) -> Self::Row {
        let start = a.start.cast::<A>();
        if a.form == Form::Dense {
            return (start, true, Wide::<S, u8>::of(0).0);
        }
        if a.form == Form::Widened && matches!(B::DTYPE, DType::F32) {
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
    const SIZES: [usize; 4] = [size_of::<T>(), size_of::<T>(), 1, size_of::<T>()];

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

impl InnerLoop {
    pub fn cast<S: Level>(from: DType, to: DType) -> Self {
        fn between<S: Level, A: Convert, B: Convert>() -> InnerLoop {
            if const { is_plainest(A::DTYPE, B::DTYPE) } {
                InnerLoop::single::<S, Cast<A, B>>()
            } else {
                unreachable!("`plainest` gives no such pair")
            }
        }

        fn towards<S: Level, A: Convert>(to: DType) -> InnerLoop {
            with_element!(to, B => between::<S, A, B>())
        }

        let (from, to) = plainest(from, to);
        with_element!(from, A => towards::<S, A>(to))
    }

    /// A choice only moves bits, so each width has one loop.
    pub fn select<S: Level>(dtype: DType) -> Self {
        let widths = [
            Self::single::<S, Select<u8>>,
            Self::single::<S, Select<u16>>,
            Self::single::<S, Select<u32>>,
            Self::single::<S, Select<u64>>,
        ];
        widths[dtype.size().ilog2() as usize]()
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
