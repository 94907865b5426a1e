//! Runs a [`Tiling`]: for each tile, copy in what must be copied, compute, and copy out.

use std::{mem::MaybeUninit, ptr};

use skudo_sku::MAX_RANK;

use super::{
    rows::{Form, Patch, Source},
    tiling::{Access, Cut, SCRATCH_BYTES, Tiling},
};
use crate::copy::Span;

/// One tile: its extent along each axis, and the bytes to its first element in each operand.
#[derive(Clone, Copy)]
pub struct Tile<const N: usize> {
    pub extents: [usize; MAX_RANK],
    pub offsets: [isize; N],
}

#[repr(C, align(64))]
struct Scratch([u8; SCRATCH_BYTES]);

impl<const N: usize> Tiling<N> {
    /// Tiles are numbered with the innermost axis moving fastest.
    #[inline]
    pub fn tile(&self, mut index: usize) -> Tile<N> {
        self.tile_at(|cut| cut.take_place(&mut index))
    }

    /// The tile that has a place along each axis, innermost first.
    #[inline]
    pub fn tile_at(&self, mut place: impl FnMut(&Cut<N>) -> usize) -> Tile<N> {
        let mut tile = Tile { extents: [1; MAX_RANK], offsets: [0; N] };
        for (cut, extent) in self.cuts().iter().zip(&mut tile.extents) {
            let first = place(cut) * cut.tile;
            *extent = cut.tile.min(cut.extent - first);
            for (offset, step) in tile.offsets.iter_mut().zip(cut.steps) {
                *offset += first as isize * step;
            }
        }
        tile
    }

    /// Calls `compute` with the rows of each tile. A summed output's are left in scratch memory.
    ///
    /// # Safety
    ///
    /// Each operand starts where the nest's loops do, in its [`form`](Self::form), and is as a launch promises.
    /// No other thread works on these tiles.
    #[inline]
    pub unsafe fn run(
        &self,
        operands: &[Source; N],
        tiles: impl Iterator<Item = Tile<N>>,
        compute: impl Fn(&Patch<N>, &Tile<N>),
    ) {
        if self.copies {
            // SAFETY: the caller's promise.
            unsafe { self.run_with_copies(operands, tiles, compute) }
        } else {
            tiles.for_each(|tile| compute(&self.patch(operands, &tile), &tile));
        }
    }

    /// The rows of a tile, with every operand where the caller keeps it.
    #[inline]
    fn patch(&self, operands: &[Source; N], tile: &Tile<N>) -> Patch<N> {
        let (count, len) = match self.joined {
            1 => (tile.extents[1], tile.extents[0]),
            joined => (1, tile.extents[..joined].iter().product()),
        };
        let operands = std::array::from_fn(|operand| Source {
            start: operands[operand].start.wrapping_offset(tile.offsets[operand]),
            step: self.cuts()[1].steps[operand],
            form: operands[operand].form,
        });
        Patch { count, len, operands }
    }

    // Not inlined, so that runs without copies do not pay for this stack frame.
    #[inline(never)]
    unsafe fn run_with_copies(
        &self,
        operands: &[Source; N],
        tiles: impl Iterator<Item = Tile<N>>,
        compute: impl Fn(&Patch<N>, &Tile<N>),
    ) {
        let mut scratch = MaybeUninit::<Scratch>::uninit();
        let scratch = scratch.as_mut_ptr().cast::<u8>();
        let copied = (0..N).filter_map(|operand| match self.access[operand] {
            Access::Copied(start) => Some((operand, scratch.wrapping_add(start))),
            _ => None,
        });
        // What each copy holds, since a broadcast operand is often the same in the next tile.
        let (mut held, mut held_extents) = ([ptr::null(); N], [0; MAX_RANK]);
        for tile in tiles {
            let own = self.patch(operands, &tile);
            let (mut patch, same_extents) = (own, held_extents == tile.extents);
            // SAFETY: copies touch only the tile's elements, and the room that the tiling set aside for them.
            unsafe {
                for (operand, room) in copied.clone() {
                    let start = own.operands[operand].start;
                    if operand < self.inputs && !(same_extents && held[operand] == start) {
                        held[operand] = start;
                        self.copy(operand, &tile, start, room);
                    }
                    let step = (self.pitch * self.geometry.sizes[operand]) as isize;
                    patch.operands[operand] = Source { start: room, step, form: Form::Dense };
                }
                compute(&patch, &tile);
                for (operand, room) in copied.clone() {
                    if operand >= self.inputs && Some(operand) != self.geometry.summed {
                        self.copy(operand, &tile, room, own.operands[operand].start.cast_mut());
                    }
                }
            }
            held_extents = tile.extents;
        }
    }

    /// The spans from a tile's rows, which are `row_step` bytes apart, to its elements in an operand.
    pub fn spans<'a>(
        &self,
        operand: usize,
        tile: &Tile<N>,
        row_step: isize,
        room: &'a mut [Span; MAX_RANK],
    ) -> &'a mut [Span] {
        let spans = &mut room[..self.joined.max(2)];
        let mut packed = self.geometry.sizes[operand] as isize;
        for ((span, cut), &extent) in spans.iter_mut().zip(self.cuts()).zip(&tile.extents) {
            *span = Span { extent, from: packed, to: cut.steps[operand] };
            packed = if self.joined == 1 { row_step } else { packed * extent as isize };
        }
        spans
    }

    /// Copies a tile of an input into scratch memory, or of an output out of it.
    unsafe fn copy(&self, operand: usize, tile: &Tile<N>, from: *const u8, to: *mut u8) {
        let (size, mut room) = (self.geometry.sizes[operand], [Span::UNIT; MAX_RANK]);
        let spans = self.spans(operand, tile, (self.pitch * size) as isize, &mut room);
        if operand < self.inputs {
            spans.iter_mut().for_each(|span| (span.from, span.to) = (span.to, span.from));
        }
        // SAFETY: the caller's promise.
        unsafe { self.geometry.copier.copy_box(size, spans, from, to) }
    }
}
