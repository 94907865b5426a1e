//! How registers of each element width multiply and add. Registers are passed as bytes, whatever they hold.

use std::marker::PhantomData;

use fearless_simd::prelude::*;

use super::{
    block::Word,
    registers::{MOST_SUMS, Registers},
};

pub trait Arithmetic<S: Registers> {
    type Element: Word;

    /// How many terms of each sum one multiplication takes.
    const GROUP: usize = 1;
    /// How many registers hold the sums for one register of elements.
    const SPREAD: usize = 1;

    /// `GROUP` adjacent elements of `a`, from the start of these bytes, in every lane.
    fn repeat(group: [u8; 8]) -> S::u8s;

    /// Repeats a group, of which only the first `terms` elements are not 0.
    ///
    /// # Safety
    ///
    /// Those are readable, and no more than `GROUP`.
    #[cfg_attr(optimised, inline(always))]
    unsafe fn load_group(from: *const u8, terms: usize) -> S::u8s {
        let mut group = [0; 8];
        // SAFETY: the caller's promise, and no group is longer than 8 bytes.
        unsafe { from.copy_to_nonoverlapping(group.as_mut_ptr(), terms * size_of::<Self::Element>()) };
        Self::repeat(group)
    }

    /// From `GROUP` rows of `b` to `SPREAD` registers of factors.
    #[cfg_attr(optimised, inline(always))]
    fn spread(rows: [S::u8s; MOST_SUMS]) -> [S::u8s; MOST_SUMS] {
        rows
    }

    /// Adds the products of a repeated group and a register of factors.
    fn multiply_add(sums: S::u8s, a: S::u8s, b: S::u8s) -> S::u8s;

    /// From `SPREAD` registers of sums back to one of elements.
    #[cfg_attr(optimised, inline(always))]
    fn collect(sums: [S::u8s; MOST_SUMS]) -> S::u8s {
        sums[0]
    }

    /// Adds the products of two registers of elements, in a form that only `total` reads.
    #[cfg_attr(optimised, inline(always))]
    fn dot(sums: S::u8s, a: S::u8s, b: S::u8s) -> S::u8s {
        Self::multiply_add(sums, a, b)
    }

    /// The sum of all that `dot` has added.
    fn total(sums: S::u8s) -> Self::Element;
}

/// One element to a lane.
pub struct Plain<T>(PhantomData<T>);

macro_rules! plain {
    ($($word:ty: $register:ident),*) => {$(
        impl<S: Registers> Arithmetic<S> for Plain<$word> {
            type Element = $word;

            #[cfg_attr(optimised, inline(always))]
            fn repeat(group: [u8; 8]) -> S::u8s {
                S::$register::splat(S::get(), <$word>::from_ne_bytes(std::array::from_fn(|byte| group[byte]))).to_bytes()
            }

            #[cfg_attr(optimised, inline(always))]
            fn multiply_add(sums: S::u8s, a: S::u8s, b: S::u8s) -> S::u8s {
                let lanes = S::$register::from_bytes;
                (lanes(sums) + lanes(a) * lanes(b)).to_bytes()
            }

            #[cfg_attr(optimised, inline(always))]
            fn total(sums: S::u8s) -> $word {
                S::$register::from_bytes(sums).reduce_sum()
            }
        }
    )*};
}

plain!(u16: u16s, u32: u32s, u64: u64s);

/// Bytes in 16-bit lanes, since x86 multiplies nothing narrower. A lane's high byte never disturbs its low one.
pub struct PairedBytes;

impl<S: Registers> Arithmetic<S> for PairedBytes {
    type Element = u8;

    const SPREAD: usize = 2;

    #[cfg_attr(optimised, inline(always))]
    fn repeat(group: [u8; 8]) -> S::u8s {
        S::u8s::splat(S::get(), group[0])
    }

    #[cfg_attr(optimised, inline(always))]
    fn spread([row, ..]: [S::u8s; MOST_SUMS]) -> [S::u8s; MOST_SUMS] {
        [row, high_bytes::<S>(row), row, row]
    }

    #[cfg_attr(optimised, inline(always))]
    fn multiply_add(sums: S::u8s, a: S::u8s, b: S::u8s) -> S::u8s {
        <Plain<u16> as Arithmetic<S>>::multiply_add(sums, a, b)
    }

    #[cfg_attr(optimised, inline(always))]
    fn collect([low, high, ..]: [S::u8s; MOST_SUMS]) -> S::u8s {
        ((S::u16s::from_bytes(low) & 0xff) | (S::u16s::from_bytes(high) << 8)).to_bytes()
    }

    #[cfg_attr(optimised, inline(always))]
    fn dot(sums: S::u8s, a: S::u8s, b: S::u8s) -> S::u8s {
        let low = <Self as Arithmetic<S>>::multiply_add(sums, a, b);
        <Self as Arithmetic<S>>::multiply_add(low, high_bytes::<S>(a), high_bytes::<S>(b))
    }

    #[cfg_attr(optimised, inline(always))]
    fn total(sums: S::u8s) -> u8 {
        <Plain<u16> as Arithmetic<S>>::total(sums) as u8
    }
}

#[cfg_attr(optimised, inline(always))]
fn high_bytes<S: Registers>(register: S::u8s) -> S::u8s {
    (S::u16s::from_bytes(register) >> 8).to_bytes()
}
