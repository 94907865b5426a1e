//! Adds a box of terms to their sums. The order of additions depends only on the box's shape.

use std::{marker::PhantomData, ops::Add, slice};

use crate::{
    copy::{Plane, Span, each_plane},
    simd::{Level, Vectorised},
};

/// Partial sums that are kept side by side. They fill several registers of any width.
const LANES: usize = 64;
/// This many short rows are added as one.
const JOINED_ROWS: usize = 16;

/// Adds a plane of f32 or of f64. Its rows are adjacent terms. Along either span the sums may stay put, and along a
/// row they are otherwise adjacent.
#[derive(Clone, Copy, Debug)]
pub struct AddPlane(unsafe fn(&Plane));

/// For f32 and for f64.
pub fn adders<S: Level>() -> Vec<AddPlane> {
    vec![AddPlane(S::enter::<Adder<f32>>), AddPlane(S::enter::<Adder<f64>>)]
}

impl AddPlane {
    /// Adds along two or more spans, innermost first.
    ///
    /// # Safety
    ///
    /// Every term and sum is aligned and initialised, and no sum is also a term.
    pub unsafe fn add_box(self, spans: &[Span], from: *const u8, to: *mut u8) {
        // SAFETY: each plane names some of the same elements.
        each_plane(spans, from, to, &|plane| unsafe { self.0(plane) });
    }
}

trait Term: Copy + Default + Add<Output = Self> {}

impl Term for f32 {}
impl Term for f64 {}

struct Adder<T>(PhantomData<T>);

impl<T: Term> Vectorised for Adder<T> {
    type Argument = Plane;

    /// As [`AddPlane::add_box`].
    #[inline(always)]
    unsafe fn run(&Plane { across, down, from, to }: &Plane) {
        let len = across.extent;
        // SAFETY: the caller's promise covers each row, and a run of rows where they are adjacent.
        unsafe {
            let terms = |row: usize, len| slice::from_raw_parts(down.at(row, from, to).0.cast::<T>(), len);
            let sums = |row: usize, len| slice::from_raw_parts_mut(down.at(row, from, to).1.cast::<T>(), len);
            if across.to == 0 {
                for row in 0..down.extent {
                    add_row(sums(row, 1), &[total(terms(row, len))]);
                }
            } else if down.to != 0 {
                for row in 0..down.extent {
                    add_row(sums(row, len), terms(row, len));
                }
            } else {
                let adjacent = down.from == (len * size_of::<T>()) as isize;
                let joined = if adjacent && len < LANES { down.extent / JOINED_ROWS } else { 0 };
                if joined > 0 {
                    let (mut wide, wide_len) = ([T::default(); LANES * JOINED_ROWS], len * JOINED_ROWS);
                    add_rows(&mut wide[..wide_len], 0..joined, |row| terms(row * JOINED_ROWS, wide_len));
                    add_rows(sums(0, len), 0..JOINED_ROWS, |row| &wide[row * len..][..len]);
                }
                add_rows(sums(0, len), joined * JOINED_ROWS..down.extent, |row| terms(row, len));
            }
        }
    }
}

#[inline(always)]
fn add_row<T: Term>(sums: &mut [T], terms: &[T]) {
    for (sum, &term) in sums.iter_mut().zip(terms) {
        *sum = *sum + term;
    }
}

/// Four rows at a time, which stores each sum a quarter as often.
#[inline(always)]
fn add_rows<'a, T: Term + 'a>(
    sums: &mut [T],
    mut rows: std::ops::Range<usize>,
    row: impl Fn(usize) -> &'a [T],
) {
    while rows.len() >= 4 {
        let [a, b, c, d] = [row(rows.start), row(rows.start + 1), row(rows.start + 2), row(rows.start + 3)];
        for ((((sum, &a), &b), &c), &d) in sums.iter_mut().zip(a).zip(b).zip(c).zip(d) {
            *sum = *sum + ((a + b) + (c + d));
        }
        rows.start += 4;
    }
    for index in rows {
        add_row(sums, row(index));
    }
}

#[inline(always)]
fn total<T: Term>(terms: &[T]) -> T {
    let (long, rest) = terms.as_chunks::<LANES>();
    let (short, mut rest) = rest.as_chunks::<{ LANES / 4 }>();
    let mut sum = T::default();
    if terms.len() >= LANES / 4 {
        let mut lanes = [T::default(); LANES];
        for chunk in long {
            add_row(&mut lanes, chunk);
        }
        let mut quarter: [T; LANES / 4] = halve(halve::<T, LANES, { LANES / 2 }>(lanes));
        for chunk in short {
            add_row(&mut quarter, chunk);
        }
        let [a, b, c, d] = halve(halve::<T, 16, 8>(quarter));
        sum = (a + c) + (b + d);
    }
    while let [a, b, c, d, later @ ..] = rest {
        (sum, rest) = (sum + ((*a + *c) + (*b + *d)), later);
    }
    rest.iter().fold(sum, |sum, &term| sum + term)
}

#[inline(always)]
fn halve<T: Term, const N: usize, const HALF: usize>(lanes: [T; N]) -> [T; HALF] {
    let mut half = [T::default(); HALF];
    for index in 0..HALF {
        half[index] = lanes[index] + lanes[HALF + index];
    }
    half
}
