//! The vector loops of a reduction. Each keeps to the one order that `docs/numerics.md` defines.

use std::{marker::PhantomData, slice};

use skudo_graph::Reduction;
use skudo_sku::DType;

use crate::simd::{Level, Vectorised};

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
}

/// One reduction's loops, for one instruction set. Each needs aligned memory, and results that overlap no term.
#[derive(Clone, Copy, Debug)]
pub struct Combiner {
    /// Gives each row's total.
    pub rows: unsafe fn(&Terms),
    /// Gives each column's total, of at most a block of rows that follow each other with no gap.
    pub block: unsafe fn(&Terms),
    /// Gives each column's terms, added in order.
    pub chain: unsafe fn(&Terms),
    /// As `chain`, carrying on from the results that are there.
    pub extend: unsafe fn(&Terms),
}

impl Combiner {
    pub fn of<S: Level>(reduction: Reduction) -> Self {
        if reduction.dtype == DType::F64 { Self::with::<S, f64>() } else { Self::with::<S, f32>() }
    }

    fn with<S: Level, T: Total>() -> Self {
        Self {
            rows: S::enter::<Rows<T>>,
            block: S::enter::<Block<T>>,
            chain: S::enter::<Chain<T, false>>,
            extend: S::enter::<Chain<T, true>>,
        }
    }
}

/// A running result.
trait Total: Copy + 'static {
    const IDENTITY: Self;

    fn and(self, term: Self) -> Self;
}

macro_rules! sums {
    ($($float:ty),*) => {$(
        impl Total for $float {
            const IDENTITY: Self = 0.0;

            #[inline(always)]
            fn and(self, term: Self) -> Self {
                self + term
            }
        }
    )*};
}

sums!(f32, f64);

impl Terms {
    #[inline(always)]
    unsafe fn row<'a, T>(&self, index: usize) -> &'a [T] {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts(self.start.offset(index as isize * self.step).cast(), self.len) }
    }
}

struct Rows<T>(PhantomData<T>);

impl<T: Total> Vectorised for Rows<T> {
    type Argument = Terms;

    #[inline(always)]
    unsafe fn run(terms: &Terms) {
        macro_rules! each_row {
            ($total:expr) => {
                for row in 0..terms.count {
                    // SAFETY: the caller's promise.
                    unsafe { terms.results.cast::<T>().add(row).write($total(terms.row(row))) }
                }
            };
        }
        match terms.len {
            ..=4 => each_row!(short_total::<T, 4>),
            5..=16 => each_row!(short_total::<T, 16>),
            17..=BLOCK => each_row!(block_total::<T>),
            _ => each_row!(long_total::<T>),
        }
    }
}

/// Lanes that get no term change nothing, so fewer will do.
#[inline(always)]
fn short_total<T: Total, const N: usize>(terms: &[T]) -> T {
    let mut lanes = [T::IDENTITY; N];
    for (index, lane) in lanes.iter_mut().enumerate() {
        *lane = lane.and(*terms.get(index).unwrap_or(&T::IDENTITY));
    }
    fold(&mut lanes, 1);
    lanes[0]
}

#[inline(always)]
fn block_total<T: Total>(terms: &[T]) -> T {
    let (mut lanes, (whole, rest)) = ([T::IDENTITY; LANES], terms.as_chunks::<LANES>());
    for chunk in whole {
        add_row(&mut lanes, chunk);
    }
    if !rest.is_empty() {
        let mut padded = [T::IDENTITY; LANES];
        padded[..rest.len()].copy_from_slice(rest);
        add_row(&mut lanes, &padded);
    }
    fold(&mut lanes, 1);
    lanes[0]
}

#[inline(always)]
fn long_total<T: Total>(terms: &[T]) -> T {
    let (mut totals, (whole, rest)) = ([T::IDENTITY; LONGEST_ROW / BLOCK + 1], terms.as_chunks::<BLOCK>());
    for (total, block) in totals.iter_mut().zip(whole) {
        *total = block_total(block);
    }
    totals[whole.len()] = block_total(rest);
    let mut count = terms.len().div_ceil(BLOCK).next_power_of_two();
    while count > 1 {
        count /= 2;
        for pair in 0..count {
            totals[pair] = totals[2 * pair].and(totals[2 * pair + 1]);
        }
    }
    totals[0]
}

/// Folds lanes in halves, until the first holds all. Each is `width` results wide.
#[inline(always)]
fn fold<T: Total>(lanes: &mut [T], width: usize) {
    for level in (0..(lanes.len() / width).ilog2()).rev() {
        let (low, high) = lanes.split_at_mut(width << level);
        add_row(low, high);
    }
}

#[inline(always)]
fn add_row<T: Total>(totals: &mut [T], terms: &[T]) {
    for (total, &term) in totals.iter_mut().zip(terms) {
        *total = total.and(term);
    }
}

/// Adds rows in order. Several go at a time, so that each total is stored less often.
#[inline(always)]
unsafe fn add_rows<T: Total>(totals: &mut [T], terms: &Terms, mut is_started: bool) {
    let mut row = 0;
    macro_rules! at_a_time {
        ($($name:ident)*) => {
            while terms.count - row >= [$(stringify!($name)),*].len() {
                // SAFETY: the caller's promise.
                $(let $name = &unsafe { terms.row::<T>(row) }[..totals.len()]; row += 1;)*
                for index in 0..totals.len() {
                    totals[index] = if is_started { totals[index] } else { T::IDENTITY }$(.and($name[index]))*;
                }
                is_started = true;
            }
        };
    }
    at_a_time!(a b c d e f g h);
    at_a_time!(a b c d);
    at_a_time!(a);
    if !is_started {
        totals.fill(T::IDENTITY);
    }
}

struct Chain<T, const EXTENDS: bool>(PhantomData<T>);

impl<T: Total, const EXTENDS: bool> Vectorised for Chain<T, EXTENDS> {
    type Argument = Terms;

    #[inline(always)]
    unsafe fn run(terms: &Terms) {
        // SAFETY: the caller's promise.
        unsafe { add_rows(slice::from_raw_parts_mut(terms.results.cast::<T>(), terms.len), terms, EXTENDS) }
    }
}

struct Block<T>(PhantomData<T>);

impl<T: Total> Vectorised for Block<T> {
    type Argument = Terms;

    /// A term for every lane makes one long row, however narrow the rows are.
    #[inline(always)]
    unsafe fn run(&Terms { start, step, count, len, results }: &Terms) {
        let mut room = std::mem::MaybeUninit::<[T; LANES * WIDEST_BLOCK]>::uninit();
        let whole =
            Terms { start, step: step * LANES as isize, count: count / LANES, len: len * LANES, results };
        // SAFETY: the caller's promise. `add_rows` writes every lane before it is read.
        unsafe {
            let lanes = slice::from_raw_parts_mut(room.as_mut_ptr().cast::<T>(), whole.len);
            add_rows(lanes, &whole, false);
            add_row(lanes, Terms { len: count % LANES * len, ..whole }.row(whole.count));
            fold(lanes, len);
            results.cast::<T>().copy_from_nonoverlapping(lanes.as_ptr(), len);
        }
    }
}
