//! One call of a compiled loop on a tile.

use std::slice;

use arrayvec::ArrayVec;
use skudo_ops::fusions::OPERANDS;
use skudo_sku::{MAX_RANK, limits::MAX_OPERANDS};

use super::program::{ROWS, TERMS, Ways};
use crate::{
    catalog::Compiled,
    combine::{Combiner, RowLoop, Sweep, Terms},
    copy::{Copier, Span},
    loops::{Form, MOST_SOURCES, Rows, Source},
};

// What a place counts from, besides the operands.
pub const NUMBERS: usize = MAX_OPERANDS;
pub const CONSTANTS: usize = NUMBERS + 1;
pub const SCRATCH: usize = CONSTANTS + 1;
pub type Bases = [Source; SCRATCH + 1];

/// Where a call finds one of its operands or results.
#[derive(Clone, Copy)]
pub struct Place {
    pub base: usize,
    pub offset: usize,
    /// Bytes from one of the call's rows to the next.
    pub step: isize,
    pub form: Form,
}

pub enum Routine {
    Apply(Compiled),
    /// A loop along rows, the call's operand for each of its own, and any reduction's loops.
    Along(RowLoop, [usize; OPERANDS], Option<Totalling>),
    Down(Combiner),
    /// The size of an element, and the spans: the rows, and then each reduced axis.
    Copy(Copier, usize, Vec<Span>),
}

pub struct Totalling {
    pub combiner: Combiner,
    /// Bytes in a result.
    pub size: usize,
    /// For a search, the bits that mean that it has found nothing yet.
    pub none: Option<u64>,
}

pub struct Call {
    pub routine: Routine,
    /// The operands, and then the results.
    pub places: Vec<Place>,
    pub operands: usize,
    pub varies: Ways<bool>,
    /// The way in which its elements are adjacent.
    pub inner: usize,
    /// The length at which its rows follow each other with no gap, and so can run as one.
    pub joins_at: usize,
    /// The bytes to the next tile of its first operand, and an output that is laid out alike, if it fetches those.
    pub fetches: Option<(isize, usize)>,
    /// Whether it writes an output that is too large for the cache, and that nothing reads.
    pub streams: bool,
    /// Its length is rounded up to this, since its values have spare room.
    pub rounds_to: usize,
}

/// One of the strips that a row is cut into.
#[derive(Clone, Copy)]
pub struct Strip {
    pub index: usize,
    pub count: usize,
    /// The index of its first term.
    pub first: usize,
}

impl Call {
    /// Whether its output is no input. One that is has its lines in the cache already.
    fn is_apart(&self, bases: &Bases, inputs: usize) -> bool {
        let output = bases[self.places[self.operands].base].start;
        bases[..inputs].iter().all(|input| input.start != output)
    }

    /// Says whether the sweep can stop. The first `inputs` bases are inputs.
    ///
    /// # Safety
    ///
    /// The bases are those of a tile with these extents, and of scratch memory with room for its layout.
    #[inline]
    pub unsafe fn run(
        &self,
        bases: &Bases,
        inputs: usize,
        extents: Ways<usize>,
        Strip { index: strip, count: strips, first }: Strip,
    ) -> bool {
        if strip > 0 && !self.varies[TERMS] {
            return false;
        }
        let source = |place: usize| {
            let Some(&Place { base, offset, step, form }) = self.places.get(place) else {
                return Source::UNUSED;
            };
            let form = if bases[base].form == Form::Widened { Form::Widened } else { form };
            Source { start: bases[base].start.wrapping_add(offset), step, form }
        };
        let extents = [TERMS, ROWS].map(|way| if self.varies[way] { extents[way] } else { 1 });
        let (count, len, result) = (extents[1 - self.inner], extents[self.inner], source(self.operands));
        // SAFETY: the caller's promise.
        unsafe {
            match &self.routine {
                Routine::Apply(compiled) => {
                    let extents = if len == self.joins_at {
                        [1, count * len]
                    } else {
                        [count, (len + self.rounds_to - 1) & self.rounds_to.wrapping_neg()]
                    };
                    match compiled {
                        Compiled::Inner(inner) => {
                            let input =
                                |place| if place < self.operands { source(place) } else { Source::UNUSED };
                            inner.run_or_stream(&mut Rows::new(
                                extents,
                                [input(0), input(1), input(2)],
                                result,
                                self.streams && self.is_apart(bases, inputs),
                            ));
                        }
                        Compiled::General(general) => general.run(
                            extents,
                            &(0..self.places.len()).map(source).collect::<ArrayVec<_, MOST_SOURCES>>(),
                        ),
                    }
                }
                Routine::Copy(copier, size, spans) => {
                    let mut spans: ArrayVec<_, { MAX_RANK + 1 }> = spans.iter().copied().collect();
                    spans[0].extent = extents[ROWS];
                    if spans.len() == 2 {
                        spans[1].extent = extents[TERMS];
                    }
                    // The destination's adjacent elements go first.
                    let first = (0..spans.len())
                        .min_by_key(|&span| (spans[span].extent == 1, spans[span].to.unsigned_abs()));
                    spans.swap(0, first.unwrap_or(0));
                    copier.copy_box(*size, &mut spans, source(0).start, result.start.cast_mut());
                }
                Routine::Down(combiner) => {
                    let (Source { start, step, .. }, results) = (source(0), result.start.cast_mut());
                    combiner
                        .short_columns(&Terms { start, step, count, len, results, ..Terms::NONE }, source(2));
                }
                Routine::Along(compiled, places, totalling) => {
                    let operands = places.map(source);
                    let to_output = |output: usize| {
                        bases[output].start.addr().wrapping_sub(operands[0].start.addr()) as isize
                    };
                    let ahead = self.fetches.map_or(Sweep::NEAR, |(next, output)| [next, to_output(output)]);
                    let mut sweep = Sweep {
                        count,
                        len,
                        operands,
                        out: result,
                        first,
                        streams: self.streams && self.is_apart(bases, inputs),
                        ahead,
                    };
                    match *totalling {
                        Some(Totalling { ref combiner, size, none: None }) if strips > 1 => combiner
                            .pairwise([strip, strips], [1, size], result.start.cast_mut(), |start| {
                                sweep.out.start = start;
                                compiled.run(&sweep)
                            }),
                        _ => compiled.run(&sweep),
                    }
                    if let Some(Totalling { size, none: Some(none), .. }) = *totalling {
                        return *slice::from_raw_parts(result.start, size) != none.to_le_bytes()[..size];
                    }
                }
            }
        }
        false
    }
}
