//! What the compiled routines are asked to do.

use fearless_simd::{Bytes, Simd};

/// Part of a matrix in memory.
#[derive(Clone, Copy)]
pub struct Matrix {
    pub start: *mut u8,
    /// Bytes from one row to the next.
    pub down: isize,
    /// Bytes from one column to the next.
    pub across: isize,
}

impl Matrix {
    /// The part that starts at this element.
    #[inline(always)]
    pub fn at(self, row: usize, column: usize) -> Self {
        let bytes =
            (row as isize).wrapping_mul(self.down).wrapping_add((column as isize).wrapping_mul(self.across));
        self.moved(bytes)
    }

    #[inline(always)]
    pub fn moved(self, bytes: isize) -> Self {
        Self { start: self.start.wrapping_offset(bytes), ..self }
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        Self { start: self.start, down: self.across, across: self.down }
    }
}

/// Products of `rows` by `depth` elements of `a` and `depth` by `columns` of `b`.
///
/// A routine may read those elements, and write `rows` by `columns` of `out`, which overlap neither each other
/// nor an operand.
#[derive(Clone, Copy)]
pub struct Block {
    pub a: Matrix,
    pub b: Matrix,
    pub out: Matrix,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    /// Whether `out` holds the sums of earlier terms. If not, it is never read.
    pub accumulate: bool,
    /// How many products there are.
    pub repeats: usize,
    /// Bytes from one product to the next, in `a`, `b` and `out`.
    pub steps: [isize; 3],
}

impl Block {
    /// The `a`, `b` and `out` of one of the products.
    #[inline(always)]
    pub fn matrices(&self, repeat: usize) -> [Matrix; 3] {
        let bytes = |operand: usize| self.steps[operand].wrapping_mul(repeat as isize);
        [self.a.moved(bytes(0)), self.b.moved(bytes(1)), self.out.moved(bytes(2))]
    }

    /// Writes one sum, or adds it to what is there.
    ///
    /// # Safety
    ///
    /// `to` is an element of `out`.
    #[inline(always)]
    pub unsafe fn deliver<T: Word>(&self, sum: T, to: *mut u8) {
        let to = to.cast::<T>();
        // SAFETY: the caller's promise, and an output that accumulates has been written.
        unsafe { to.write(if self.accumulate { sum.plus(to.read()) } else { sum }) }
    }
}

/// An element's bits. Wrapping sums and products are the same with a sign and without.
pub trait Word: Copy + Default {
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// Adds two registers of these.
    fn add_lanes<S: Simd>(first: S::u8s, second: S::u8s) -> S::u8s;
}

macro_rules! words {
    ($($word:ty: $register:ident),*) => {$(
        impl Word for $word {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            #[cfg_attr(optimised, inline(always))]
            fn add_lanes<S: Simd>(first: S::u8s, second: S::u8s) -> S::u8s {
                (S::$register::from_bytes(first) + S::$register::from_bytes(second)).to_bytes()
            }
        }
    )*};
}

words!(u8: u8s, u16: u16s, u32: u32s, u64: u64s);
