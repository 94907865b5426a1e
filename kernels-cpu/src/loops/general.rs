//! The loop for a formula with any number of operands and results.
//!
//! It stores each block as soon as it is computed, which leaves the registers to the formula. So blocks cannot overlap,
//! and the end of a row goes through a padded one.

use std::{marker::PhantomData, mem::MaybeUninit, ptr};

use fearless_simd::SimdBase;
use skudo_graph::GeneralFormula;
use skudo_sku::limits::{MAX_NUMBERS, MAX_TENSORS};

use super::{
    blocks::{EITHER, Row, lanes},
    rows::{Form, Source},
};
use crate::simd::{Level, Stored, Vectorised, Wide};

/// The most operands and results together. A gradient has a result for each tensor that its op reads.
pub const MOST_SOURCES: usize = 2 * MAX_TENSORS + MAX_NUMBERS;
/// Two AVX-512 registers.
const MOST_BLOCK_BYTES: usize = 128;

/// `count` rows of `len` points, in whole blocks. `sources` has each operand, and then each result.
struct Rows {
    count: usize,
    len: usize,
    sources: *const Source,
}

/// A compiled loop, and what its callers need to know of it.
#[derive(Debug)]
pub struct GeneralLoop {
    /// Elements computed at a step.
    pub block: usize,
    /// Bytes in an element.
    pub size: usize,
    operands: usize,
    is_scalar: fn(usize) -> bool,
    /// For tensors that are all dense, and for the rest.
    compiled: [unsafe fn(&Rows); 2],
}

impl GeneralLoop {
    pub fn new<S: Level, E: Stored, F: GeneralFormula<Wide<S, E::Lane>>>() -> Self {
        let compiled = [S::enter::<Loop<S, E, F, true>>, S::enter::<Loop<S, E, F, false>>];
        Self {
            block: lanes::<S, E>(),
            size: size_of::<E>(),
            operands: F::OPERANDS,
            is_scalar: F::is_scalar,
            compiled,
        }
    }

    /// `sources` has each operand and then each result.
    ///
    /// # Safety
    ///
    /// As [`InnerLoop::run`](super::InnerLoop::run).
    pub unsafe fn run(&self, [count, len]: [usize; 2], sources: &[Source]) {
        let is_dense = |place: usize, source: &Source| source.form == Form::Dense && !(self.is_scalar)(place);
        let is_mixed =
            (0..self.operands).any(|place| sources[place].form != Form::Dense && !(self.is_scalar)(place));
        let (compiled, rest) = (self.compiled[usize::from(is_mixed)], len & (self.block - 1));
        // SAFETY: the caller's promise, and these are whole blocks.
        unsafe { compiled(&Rows { count, len: len - rest, sources: sources.as_ptr() }) };
        if rest == 0 {
            return;
        }
        let mut blocks = [[MaybeUninit::<u64>::uninit(); MOST_BLOCK_BYTES / 8]; 2 * MAX_TENSORS];
        let (mut padded, bytes) = ([const { MaybeUninit::uninit() }; MOST_SOURCES], rest * self.size);
        for row in 0..count {
            let own = |place: usize| sources[place].row(row).column(len - rest, self.size);
            let mut blocks = blocks.iter_mut().map(|block| block.as_mut_ptr().cast::<u8>());
            // SAFETY: each copy is of the end of one row, which is shorter than a block.
            unsafe {
                for (place, source) in sources.iter().enumerate() {
                    let block = is_dense(place, source).then(|| blocks.next()).flatten();
                    if let Some(block) = block.filter(|_| place < self.operands) {
                        block.write_bytes(0, MOST_BLOCK_BYTES);
                        ptr::copy_nonoverlapping(own(place).start, block, bytes);
                    }
                    padded[place]
                        .write(Source { start: block.map_or(own(place).start, |block| block), ..*source });
                }
                compiled(&Rows { count: 1, len: self.block, sources: padded.as_ptr().cast() });
                for (place, block) in padded[..sources.len()].iter().enumerate().skip(self.operands) {
                    ptr::copy_nonoverlapping(block.assume_init().start, own(place).start.cast_mut(), bytes);
                }
            }
        }
    }
}

struct Loop<S, E, F, const DENSE: bool>(PhantomData<(S, E, F)>);

impl<S: Level, E: Stored, F: GeneralFormula<Wide<S, E::Lane>>, const DENSE: bool> Vectorised
    for Loop<S, E, F, DENSE>
{
    type Argument = Rows;

    /// As [`GeneralLoop::run`].
    #[inline(always)]
    unsafe fn run(&Rows { count, len, sources }: &Rows) {
        for row in 0..count {
            // Copies that no store can change. The loops over them have constant bounds, so they end up in registers.
            let mut own = [const { MaybeUninit::<Source>::uninit() }; MOST_SOURCES];
            let mut numbers = [const { MaybeUninit::<E::Lane>::uninit() }; MOST_SOURCES];
            // SAFETY: the caller's promise. A number is a lane, and each place is written before it is read.
            unsafe {
                for place in 0..F::OPERANDS + F::RESULTS {
                    let source = own[place].write((*sources.add(place)).row(row));
                    if F::is_scalar(place) {
                        numbers[place].write(*source.start.cast());
                    }
                }
                for at in (0..len).step_by(lanes::<S, E>()) {
                    F::apply(
                        #[inline(always)]
                        |place| match own[place].assume_init_ref() {
                            _ if F::is_scalar(place) => Wide::of(numbers[place].assume_init()),
                            source if DENSE => E::load(source.start.cast::<E>().add(at)),
                            source => Row::<S, E>::new(source, EITHER).load(at),
                        },
                        #[inline(always)]
                        |result, lanes| {
                            let to =
                                own[F::OPERANDS + result].assume_init().start.cast::<E>().add(at).cast_mut();
                            let registers = size_of::<E>() * self::lanes::<S, E>() / S::u8s::LEN;
                            for (index, register) in E::encode(lanes).into_iter().enumerate().take(registers)
                            {
                                to.cast::<S::u8s>().add(index).write_unaligned(register);
                            }
                        },
                    );
                }
            }
        }
    }
}
