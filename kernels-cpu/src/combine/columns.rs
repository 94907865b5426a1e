//! Loops down columns, whose results are adjacent.

use std::{marker::PhantomData, mem::MaybeUninit, ptr, slice};

use skudo_graph::Reduction;

use super::monoids::{Index, Monoid};
use crate::simd::{Lane, Vectorised};

const LANES: usize = Reduction::LANES;
/// The longest row of a [`Block`].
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
    /// The index of each result's first term, and how much it grows from row to row.
    pub first: usize,
    pub index_step: usize,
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
    };

    #[inline(always)]
    unsafe fn row<'a, T>(&self, index: usize) -> &'a [T] {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts(self.start.offset(index as isize * self.step).cast(), self.len) }
    }
}

/// Folds lanes in halves, until the first holds all. Each is `width` results wide.
#[inline(always)]
fn fold<T: Lane, C: Monoid<T>>(lanes: &mut [T], width: usize) {
    for level in (0..(lanes.len() / width).ilog2()).rev() {
        let (low, high) = lanes.split_at_mut(width << level);
        add_row::<T, C>(low, high);
    }
}

#[inline(always)]
fn add_row<T: Lane, C: Monoid<T>>(totals: &mut [T], terms: &[T]) {
    for (total, &term) in totals.iter_mut().zip(terms) {
        *total = C::and(*total, term);
    }
}

/// Adds rows in order. Several go at a time, so that each total is stored less often.
#[inline(always)]
unsafe fn add_rows<T: Lane, C: Monoid<T>>(totals: &mut [T], terms: &Terms, mut is_started: bool) {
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

pub struct Chain<T, C, const EXTENDS: bool>(PhantomData<(T, C)>);

impl<T: Lane, C: Monoid<T>, const EXTENDS: bool> Vectorised for Chain<T, C, EXTENDS> {
    type Argument = Terms;

    #[inline(always)]
    unsafe fn run(terms: &Terms) {
        // SAFETY: the caller's promise.
        unsafe {
            add_rows::<T, C>(slice::from_raw_parts_mut(terms.results.cast(), terms.len), terms, EXTENDS)
        }
    }
}

pub struct Block<T, C>(PhantomData<(T, C)>);

impl<T: Lane, C: Monoid<T>> Vectorised for Block<T, C> {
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

pub struct FindDown<T, const EXTENDS: bool>(PhantomData<T>);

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
