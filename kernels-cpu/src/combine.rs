//! The vector loops of a reduction. Each keeps to the one order that `docs/numerics.md` defines.

use std::{marker::PhantomData, mem::MaybeUninit, ptr, slice};

use skudo_graph::{Combine, Reduction};
use skudo_sku::DType;

use crate::{
    loops::Source,
    simd::{Level, Vectorised},
};

const LANES: usize = Reduction::LANES;
const BLOCK: usize = Reduction::BLOCK;
/// The most terms in a row of [`Combiner::rows`].
pub const LONGEST_ROW: usize = 32 * BLOCK;
/// The longest row of [`Combiner::block`].
pub const WIDEST_BLOCK: usize = 64;

/// `count` rows of `len` adjacent terms, and where their results go.
#[derive(Clone, Copy)]
pub struct Terms {
    pub start: *const u8,
    /// Bytes from one row to the next.
    pub step: isize,
    pub count: usize,
    pub len: usize,
    pub results: *mut u8,
    /// The index of each result's first term, and down columns how much it grows from row to row.
    pub first: usize,
    pub index_step: usize,
    /// What a dot product multiplies the terms by.
    pub factors: Source,
}

/// One reduction's loops, for one instruction set. Each needs aligned memory, and results that overlap no term.
#[derive(Clone, Copy, Debug)]
pub struct Combiner {
    /// Gives each row's total.
    pub rows: unsafe fn(&Terms),
    /// Gives each column's total, of at most a block of rows that follow each other with no gap.
    pub block: unsafe fn(&Terms),
    /// Gives each column's terms, combined in order.
    pub chain: unsafe fn(&Terms),
    /// As `chain`, carrying on from the results that are there.
    pub extend: unsafe fn(&Terms),
    /// As `extend`, with partial results for terms.
    pub merge: unsafe fn(&Terms),
}

impl Combiner {
    pub fn of<S: Level>(Reduction { combine, dtype }: Reduction) -> Self {
        macro_rules! with {
            ($how:ident: $($dtype:ident $type:ty),*) => {
                match dtype {
                    $(DType::$dtype => Self::with::<S, $type, $how>(),)*
                    _ => unreachable!("no reduction combines {dtype} so"),
                }
            };
        }
        match combine {
            Combine::Sum => with!(Add: F32 f32, F64 f64, U32 u32, U64 u64),
            Combine::Product => with!(Multiply: F32 f32, F64 f64, U32 u32, U64 u64),
            Combine::Max => with!(Greatest: F32 f32, F64 f64, I32 i32, I64 i64, U32 u32, U64 u64),
            Combine::Min => with!(Least: F32 f32, F64 f64, I32 i32, I64 i64, U32 u32, U64 u64),
            Combine::First if dtype == DType::I32 => Self::finding::<S, i32>(),
            Combine::First => Self::finding::<S, i64>(),
        }
    }

    /// In the place of `rows`, for sums of products of f32s.
    pub fn dot<S: Level>() -> unsafe fn(&Terms) {
        S::enter::<Rows<f32, Add, Multiply>>
    }

    fn with<S: Level, T: Copy, C: Monoid<T>>() -> Self {
        let extend = S::enter::<Chain<T, C, true>>;
        Self {
            rows: S::enter::<Rows<T, C, Plain>>,
            block: S::enter::<Block<T, C>>,
            chain: S::enter::<Chain<T, C, false>>,
            extend,
            merge: extend,
        }
    }

    fn finding<S: Level, T: Index>() -> Self
    where
        Least: Monoid<T>,
    {
        let chain = S::enter::<FindDown<T, false>>;
        Self {
            rows: S::enter::<FindAcross<T>>,
            block: chain,
            chain,
            extend: S::enter::<FindDown<T, true>>,
            merge: S::enter::<Chain<T, Least, true>>,
        }
    }

    /// Adds one of some subtrees to those before it, as a binary counter carries. `write` gives its row of `width` results.
    /// The stack's rows are `pitch` bytes apart, and after the last subtree the first row has the totals.
    ///
    /// # Safety
    ///
    /// The stack has a row for each bit of `count`, and holds what the earlier subtrees left.
    #[inline]
    pub unsafe fn pairwise(
        &self,
        [index, count]: [usize; 2],
        [width, pitch]: [usize; 2],
        stack: *mut u8,
        write: impl FnOnce(*mut u8),
    ) {
        let depth = index.count_ones() as usize;
        write(stack.wrapping_add(depth * pitch));
        for level in
            (0..depth).rev().take(if index + 1 == count { depth } else { index.trailing_ones() as usize })
        {
            let results = stack.wrapping_add(level * pitch);
            // SAFETY: the caller's promise.
            unsafe {
                (self.merge)(&Terms {
                    start: results.add(pitch),
                    count: 1,
                    len: width,
                    results,
                    ..Terms::NONE
                })
            };
        }
    }

    /// Gives each column's total, of at most a row for each lane.
    ///
    /// # Safety
    ///
    /// As for `chain`, and `lanes` has room for half as many rows of results.
    pub unsafe fn short_columns(&self, terms: &Terms, lanes: Source) {
        let mut half = (terms.count.next_power_of_two() / 2).max(1);
        let lane = |lane: usize| if lane == 0 { terms.results } else { lanes.row(lane - 1).start.cast_mut() };
        // SAFETY: the caller's promise.
        unsafe {
            for first in 0..half {
                let (start, step) =
                    (terms.start.offset(first as isize * terms.step), half as isize * terms.step);
                let count = 1 + usize::from(first + half < terms.count);
                (self.chain)(&Terms {
                    start,
                    step,
                    count,
                    results: lane(first),
                    first,
                    index_step: half,
                    ..*terms
                });
            }
            while half > 1 {
                half /= 2;
                (0..half).for_each(|low| {
                    (self.merge)(&Terms { start: lane(low + half), count: 1, results: lane(low), ..*terms })
                });
            }
        }
    }
}

impl Terms {
    pub const NONE: Self = Self {
        start: ptr::null(),
        step: 0,
        count: 0,
        len: 0,
        results: ptr::null_mut(),
        first: 0,
        index_step: 1,
        factors: Source::UNUSED,
    };

    #[inline(always)]
    unsafe fn row<'a, T>(&self, index: usize) -> &'a [T] {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts(self.start.offset(index as isize * self.step).cast(), self.len) }
    }
}

/// A way to combine two results. The compiler turns arrays of these into vectors.
trait Monoid<T> {
    const IDENTITY: T;
    /// Whether the order of the terms can change the result.
    const IS_ORDERED: bool;

    fn and(total: T, term: T) -> T;
}

struct Add;
struct Multiply;
struct Greatest;
struct Least;

macro_rules! monoids {
    ($($how:ident on $($type:ty),+: $identity:expr, ordered $ordered:literal, |$a:ident, $b:ident| $body:expr;)*) => {$($(
        const _: () = {
            type T = $type;

            impl Monoid<T> for $how {
                const IDENTITY: T = $identity;
                const IS_ORDERED: bool = $ordered;

                #[inline(always)]
                fn and($a: T, $b: T) -> T {
                    $body
                }
            }
        };
    )+)*};
}

monoids! {
    Add on f32, f64: 0.0, ordered true, |a, b| a + b;
    Add on u32, u64: 0, ordered false, |a, b| a.wrapping_add(b);
    Multiply on f32, f64: 1.0, ordered true, |a, b| a * b;
    Multiply on u32, u64: 1, ordered false, |a, b| a.wrapping_mul(b);
    Greatest on i32, i64, u32, u64: T::MIN, ordered false, |a, b| a.max(b);
    Least on i32, i64, u32, u64: T::MAX, ordered false, |a, b| a.min(b);
    // The two orders of comparison disagree only on zeros and NaNs, where or-ing gives -0 and a NaN.
    Least on f32, f64: T::INFINITY, ordered false,
        |a, b| T::from_bits(if a < b { a } else { b }.to_bits() | if b < a { b } else { a }.to_bits());
    Greatest on f32, f64: T::NEG_INFINITY, ordered false, |a, b| -Least::and(-a, -b);
}

/// Whether terms are multiplied by factors.
trait Factors<T> {
    const ARE_READ: bool;

    fn term(term: T, factor: T) -> T;
}

struct Plain;

impl<T> Factors<T> for Plain {
    const ARE_READ: bool = false;

    #[inline(always)]
    fn term(term: T, _: T) -> T {
        term
    }
}

impl Factors<f32> for Multiply {
    const ARE_READ: bool = true;

    #[inline(always)]
    fn term(term: f32, factor: f32) -> f32 {
        term * factor
    }
}

struct Rows<T, C, F>(PhantomData<(T, C, F)>);

impl<T: Copy, C: Monoid<T>, F: Factors<T>> Vectorised for Rows<T, C, F> {
    type Argument = Terms;

    #[inline(always)]
    unsafe fn run(terms: &Terms) {
        for row in 0..terms.count {
            // SAFETY: the caller's promise.
            unsafe {
                let own = terms.row::<T>(row);
                let factors = if F::ARE_READ {
                    slice::from_raw_parts(terms.factors.row(row).start.cast(), own.len())
                } else {
                    own
                };
                terms.results.cast::<T>().add(row).write(Self::total(own, factors));
            }
        }
    }
}

impl<T: Copy, C: Monoid<T>, F: Factors<T>> Rows<T, C, F> {
    #[inline(always)]
    fn total(terms: &[T], factors: &[T]) -> T {
        if terms.len() <= BLOCK || !C::IS_ORDERED {
            return Self::block_total(terms, factors);
        }
        let mut totals = [C::IDENTITY; LONGEST_ROW / BLOCK + 1];
        let ((blocks, rest), (factor_blocks, last_factors)) =
            (terms.as_chunks::<BLOCK>(), factors.as_chunks::<BLOCK>());
        for (total, (block, factors)) in totals.iter_mut().zip(blocks.iter().zip(factor_blocks)) {
            *total = Self::block_total(block, factors);
        }
        if !rest.is_empty() {
            totals[blocks.len()] = Self::block_total(rest, last_factors);
        }
        let mut count = terms.len().div_ceil(BLOCK).next_power_of_two();
        while count > 1 {
            count /= 2;
            for pair in 0..count {
                totals[pair] = C::and(totals[2 * pair], totals[2 * pair + 1]);
            }
        }
        totals[0]
    }

    #[inline(always)]
    fn block_total(terms: &[T], factors: &[T]) -> T {
        let ((chunks, rest), (factor_chunks, last_factors)) =
            (terms.as_chunks::<LANES>(), factors.as_chunks::<LANES>());
        let mut lanes = [C::IDENTITY; LANES];
        for (chunk, factors) in chunks.iter().zip(factor_chunks) {
            for lane in 0..LANES {
                lanes[lane] = C::and(lanes[lane], F::term(chunk[lane], factors[lane]));
            }
        }
        if !rest.is_empty() {
            let mut padded = [C::IDENTITY; LANES];
            for (place, (&own, &factor)) in padded.iter_mut().zip(rest.iter().zip(last_factors)) {
                *place = F::term(own, factor);
            }
            add_row::<T, C>(&mut lanes, &padded);
        }
        fold::<T, C>(&mut lanes, 1);
        lanes[0]
    }
}

/// Folds lanes in halves, until the first holds all. Each is `width` results wide.
#[inline(always)]
fn fold<T: Copy, C: Monoid<T>>(lanes: &mut [T], width: usize) {
    for level in (0..(lanes.len() / width).ilog2()).rev() {
        let (low, high) = lanes.split_at_mut(width << level);
        add_row::<T, C>(low, high);
    }
}

#[inline(always)]
fn add_row<T: Copy, C: Monoid<T>>(totals: &mut [T], terms: &[T]) {
    for (total, &term) in totals.iter_mut().zip(terms) {
        *total = C::and(*total, term);
    }
}

/// Adds rows in order. Several go at a time, so that each total is stored less often.
#[inline(always)]
unsafe fn add_rows<T: Copy, C: Monoid<T>>(totals: &mut [T], terms: &Terms, mut is_started: bool) {
    let mut row = 0;
    macro_rules! at_a_time {
        ($($name:ident)*) => {
            while terms.count - row >= [$(stringify!($name)),*].len() {
                // SAFETY: the caller's promise.
                $(let $name = &unsafe { terms.row::<T>(row) }[..totals.len()]; row += 1;)*
                for index in 0..totals.len() {
                    let total = if is_started { totals[index] } else { C::IDENTITY };
                    $(let total = C::and(total, $name[index]);)*
                    totals[index] = total;
                }
                is_started = true;
            }
        };
    }
    at_a_time!(a b c d e f g h);
    at_a_time!(a b);
    at_a_time!(a);
    if !is_started {
        totals.fill(C::IDENTITY);
    }
}

struct Chain<T, C, const EXTENDS: bool>(PhantomData<(T, C)>);

impl<T: Copy, C: Monoid<T>, const EXTENDS: bool> Vectorised for Chain<T, C, EXTENDS> {
    type Argument = Terms;

    #[inline(always)]
    unsafe fn run(terms: &Terms) {
        // SAFETY: the caller's promise.
        unsafe {
            add_rows::<T, C>(slice::from_raw_parts_mut(terms.results.cast(), terms.len), terms, EXTENDS)
        }
    }
}

struct Block<T, C>(PhantomData<(T, C)>);

impl<T: Copy, C: Monoid<T>> Vectorised for Block<T, C> {
    type Argument = Terms;

    /// A term for every lane makes one long row, however narrow the rows are.
    #[inline(always)]
    unsafe fn run(terms @ &Terms { step, count, len, results, .. }: &Terms) {
        let mut room = MaybeUninit::<[T; LANES * WIDEST_BLOCK]>::uninit();
        let whole = Terms { step: step * LANES as isize, count: count / LANES, len: len * LANES, ..*terms };
        // SAFETY: the caller's promise. `add_rows` writes every lane before it is read.
        unsafe {
            let lanes = slice::from_raw_parts_mut(room.as_mut_ptr().cast::<T>(), whole.len);
            add_rows::<T, C>(lanes, &whole, false);
            add_row::<T, C>(lanes, Terms { len: count % LANES * len, ..whole }.row(whole.count));
            fold::<T, C>(lanes, len);
            results.cast::<T>().copy_from_nonoverlapping(lanes.as_ptr(), len);
        }
    }
}

/// The type of a term's index. Its greatest value stands for none.
trait Index: Copy + Ord + TryFrom<usize> {
    const NONE: Self;

    #[inline(always)]
    fn of(index: usize) -> Self {
        index.try_into().unwrap_or(Self::NONE)
    }
}

impl Index for i32 {
    const NONE: Self = Self::MAX;
}

impl Index for i64 {
    const NONE: Self = Self::MAX;
}

struct FindAcross<T>(PhantomData<T>);

impl<T: Index> Vectorised for FindAcross<T> {
    type Argument = Terms;

    #[inline(always)]
    unsafe fn run(terms: &Terms) {
        for row in 0..terms.count {
            // SAFETY: the caller's promise.
            let own = unsafe { terms.row::<u8>(row) };
            let chunks = own.as_chunks::<64>().0.iter();
            let skipped =
                64 * chunks.take_while(|chunk| chunk.iter().fold(0, |any, term| any | term) == 0).count();
            let found = own[skipped..].iter().position(|&term| term != 0);
            // SAFETY: the caller's promise.
            unsafe {
                terms
                    .results
                    .cast::<T>()
                    .add(row)
                    .write(found.map_or(T::NONE, |at| T::of(terms.first + skipped + at)))
            };
        }
    }
}

struct FindDown<T, const EXTENDS: bool>(PhantomData<T>);

impl<T: Index, const EXTENDS: bool> Vectorised for FindDown<T, EXTENDS> {
    type Argument = Terms;

    #[inline(always)]
    unsafe fn run(terms: &Terms) {
        // SAFETY: the caller's promise.
        let found = unsafe { slice::from_raw_parts_mut(terms.results.cast::<T>(), terms.len) };
        if !EXTENDS {
            found.fill(T::NONE);
        }
        for row in 0..terms.count {
            // SAFETY: the caller's promise.
            let (own, index) = (unsafe { terms.row::<u8>(row) }, T::of(terms.first + row * terms.index_step));
            // Few terms are true.
            for (found, own) in found.chunks_mut(64).zip(own.chunks(64)) {
                if <&[u8; 64]>::try_from(own).is_ok_and(|own| own.iter().fold(0, |any, term| any | term) == 0)
                {
                    continue;
                }
                for (found, &term) in found.iter_mut().zip(own) {
                    *found = if term == 0 { *found } else { index.min(*found) };
                }
            }
        }
    }
}
