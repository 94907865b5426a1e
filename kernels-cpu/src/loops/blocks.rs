//! A formula, applied to a block of two operands.

use std::marker::PhantomData;

use fearless_simd::SimdBase;
use skudo_graph::Formula;

use super::{
    compiled::Blocks,
    rows::{Form, Source},
};
use crate::simd::{Level, MaskOf, Stored, Wide, masks_at_once, truths};

// What a loop knows of an operand's form.
pub const DENSE: u8 = 0;
pub const REPEATED: u8 = 1;
pub const EITHER: u8 = 2;

/// What a loop stores.
pub trait Results<S: Level, E: Stored> {
    type Lanes;
    /// Bytes in one result.
    const SIZE: usize;
    /// Results in a block. They fill one register or two.
    const BLOCK: usize;

    /// Computes a block, given the formula's lanes from each index in it.
    fn block(lanes_at: impl Fn(usize) -> Self::Lanes) -> [S::u8s; 2];
}

/// Elements of the operands' type.
pub struct Values;

/// Bytes that are 0 or 1.
pub struct Truths;

impl<S: Level, E: Stored> Results<S, E> for Values {
    type Lanes = Wide<S, E::Lane>;
    const SIZE: usize = size_of::<E>();
    const BLOCK: usize = lanes::<S, E>();

    #[inline(always)]
    fn block(lanes_at: impl Fn(usize) -> Self::Lanes) -> [S::u8s; 2] {
        E::encode(lanes_at(0))
    }
}

impl<S: Level, E: Stored> Results<S, E> for Truths {
    type Lanes = MaskOf<S, E::Lane>;
    const SIZE: usize = 1;
    const BLOCK: usize = masks_at_once::<E>() * lanes::<S, E>();

    #[inline(always)]
    fn block(lanes_at: impl Fn(usize) -> Self::Lanes) -> [S::u8s; 2] {
        truths::<S, E>(
            #[inline(always)]
            |index| lanes_at(index * lanes::<S, E>()),
        )
    }
}

#[inline(always)]
pub const fn lanes<S: Level, E: Stored>() -> usize {
    2 * S::u8s::LEN / size_of::<E::Lane>()
}

pub struct Applied<E, R, F, const B: u8>(PhantomData<(E, R, F)>);

impl<S: Level, E: Stored, R: Results<S, E>, F: Formula<Wide<S, E::Lane>, R::Lanes>, const B: u8> Blocks<S>
    for Applied<E, R, F, B>
{
    const LEN: usize = R::BLOCK;
    // A weight is the same all along a row, but is dense if a region also stores it.
    const SIZES: [usize; 4] = [size_of::<E>(), size_of::<E>(), size_of::<E::Lane>(), R::SIZE];

    type Row = (Row<S, E>, Row<S, E>, Wide<S, E::Lane>);

    #[inline(always)]
    unsafe fn row([a, b, weight]: &[Source; 3]) -> Self::Row {
        // SAFETY: the caller's promise, and a weight is a lane.
        unsafe { (Row::new(a, EITHER), Row::new(b, B), Wide::of(*weight.start.cast::<E::Lane>())) }
    }

    #[inline(always)]
    unsafe fn compute((a, b, weight): &Self::Row, at: usize) -> [S::u8s; 2] {
        R::block(
            #[inline(always)]
            // SAFETY: the caller keeps the block within the row.
            |index| unsafe { apply::<S, _, _, F>([a.load(at + index), b.load(at + index), *weight]) },
        )
    }
}

/// On a fallback the compiler may keep one copy of a long formula, for all the dtypes that compute in its type.
#[inline(always)]
fn apply<S: Level, V, R, F: Formula<V, R>>(operands: [V; 3]) -> R {
    #[inline]
    fn shared<V, R, F: Formula<V, R>>(operands: [V; 3]) -> R {
        F::apply(operands)
    }
    if const { S::IS_FALLBACK } { shared::<V, R, F>(operands) } else { F::apply(operands) }
}

/// A formula whose third operand is a row like the others.
pub struct OnThree<E, F>(PhantomData<(E, F)>);

impl<S: Level, E: Stored, F: Formula<Wide<S, E::Lane>>> Blocks<S> for OnThree<E, F> {
    const LEN: usize = lanes::<S, E>();
    const SIZES: [usize; 4] = [size_of::<E>(); 4];

    type Row = [Row<S, E>; 3];

    #[inline(always)]
    unsafe fn row([a, b, c]: &[Source; 3]) -> Self::Row {
        // SAFETY: the caller's promise.
        unsafe { [Row::new(a, EITHER), Row::new(b, EITHER), Row::new(c, EITHER)] }
    }

    #[inline(always)]
    unsafe fn compute([a, b, c]: &Self::Row, at: usize) -> [S::u8s; 2] {
        // SAFETY: the caller keeps the block within the row.
        E::encode(unsafe { F::apply([a.load(at), b.load(at), c.load(at)]) })
    }
}

/// One row of an operand.
pub struct Row<S: Level, E: Stored> {
    start: *const E,
    dense: bool,
    repeated: Wide<S, E::Lane>,
}

impl<S: Level, E: Stored> Row<S, E> {
    #[cfg_attr(optimised, inline(always))]
    pub unsafe fn new(source: &Source, known: u8) -> Self {
        let start = source.start.cast::<E>();
        // SAFETY: every form of row starts with an element, or with a lane if it is widened.
        let repeated = unsafe {
            if size_of::<E>() != size_of::<E::Lane>() && source.form == Form::Widened {
                Wide::of(*start.cast::<E::Lane>())
            } else {
                E::repeat(*start)
            }
        };
        let dense = known == DENSE || (known == EITHER && source.form == Form::Dense);
        Self { start, dense, repeated }
    }

    #[cfg_attr(optimised, inline(always))]
    pub unsafe fn load(&self, at: usize) -> Wide<S, E::Lane> {
        // SAFETY: the caller keeps the block within the row.
        if self.dense { unsafe { E::load(self.start.add(at)) } } else { self.repeated }
    }
}
