//! Runs a [`Tiling`]: for each tile, copy in what must be copied, compute, and copy out.

use std::{mem::MaybeUninit, ops::Range, ptr};

use skudo_sku::MAX_RANK;

use super::{
    rows::{Form, Source},
    tiling::{Access, SCRATCH_BYTES, Tiling},
};
use crate::copy::Span;

/// One tile: its extent along each axis, and the bytes to its first element in each operand.
#[derive(Clone, Copy)]
pub struct Tile<const N: usize> {
    pub extents: [usize; MAX_RANK],
    pub offsets: [isize; N],
}

/// A tile as the inner loops see it: a count of rows, their length, and where each operand's are.
#[derive(Clone, Copy)]
pub struct TileView<const N: usize> {
    pub extents: [usize; 2],
    pub operands: [Source; N],
}

#[repr(C, align(64))]
pub struct Scratch([u8; SCRATCH_BYTES]);

/// One thread's scratch memory, and what it holds. A broadcast operand is often the same in the next tile.
pub struct Copies<'a, const N: usize> {
    scratch: &'a mut MaybeUninit<Scratch>,
    held: [*const u8; N],
    held_extents: [usize; MAX_RANK],
}

impl<'a, const N: usize> Copies<'a, N> {
    #[inline]
    pub fn new(scratch: &'a mut MaybeUninit<Scratch>) -> Self {
        Self { scratch, held: [ptr::null(); N], held_extents: [0; MAX_RANK] }
    }
}

impl<const N: usize> Tiling<N> {
    /// Tiles are numbered with the innermost axis moving fastest.
    #[inline]
    fn tile(&self, mut index: usize) -> Tile<N> {
        let mut tile = Tile { extents: [1; MAX_RANK], offsets: [0; N] };
        for (cut, extent) in self.cuts().iter().zip(&mut tile.extents) {
            let place;
            (index, place) =
                if index < cut.tiles { (0, index) } else { (index / cut.tiles, index % cut.tiles) };
            let first = place * cut.tile;
            *extent = cut.tile.min(cut.extent - first);
            for (offset, step) in tile.offsets.iter_mut().zip(cut.steps) {
                *offset += first as isize * step;
            }
        }
        tile
    }

    /// Calls `compute` with the rows of each of these tiles.
    ///
    /// # Safety
    ///
    /// Each operand starts where the space's loops do, in its [`form`](Self::form), and is as a launch promises.
    /// No other thread works on these tiles.
    #[inline]
    pub unsafe fn run(&self, operands: &[Source; N], tiles: Range<usize>, compute: impl Fn(&TileView<N>)) {
        if self.copies {
            // SAFETY: the caller's promise.
            unsafe { self.run_with_copies(operands, tiles, compute) }
        } else {
            tiles.for_each(|index| compute(&self.view(operands, &self.tile(index))));
        }
    }

    // Not inlined, so that runs without copies do not pay for this stack frame.
    #[inline(never)]
    unsafe fn run_with_copies(
        &self,
        operands: &[Source; N],
        tiles: Range<usize>,
        compute: impl Fn(&TileView<N>),
    ) {
        let mut scratch = MaybeUninit::uninit();
        let copies = &mut Copies::new(&mut scratch);
        // SAFETY: the caller's promise.
        tiles.for_each(|index| unsafe { self.run_tile(copies, operands, &self.tile(index), &compute) });
    }

    /// As [`run`](Self::run), for any one tile that fits the scratch memory.
    #[inline(always)]
    pub unsafe fn run_tile(
        &self,
        copies: &mut Copies<'_, N>,
        operands: &[Source; N],
        tile: &Tile<N>,
        compute: impl FnOnce(&TileView<N>),
    ) {
        let (scratch, inputs) = (copies.scratch.as_mut_ptr().cast::<u8>(), self.geometry.inputs);
        let copied = (0..N.min(self.geometry.operands)).filter_map(|operand| match self.access[operand] {
            Access::Copied(start) => Some((operand, scratch.wrapping_add(start))),
            _ => None,
        });
        let own = |operand: usize| operands[operand].start.wrapping_offset(tile.offsets[operand]);
        let (mut view, same_extents) = (self.view(operands, tile), copies.held_extents == tile.extents);
        // SAFETY: copies touch only the tile's elements, and the room that the tiling set aside for them.
        unsafe {
            for (operand, room) in copied.clone() {
                if operand < inputs && !(same_extents && copies.held[operand] == own(operand)) {
                    copies.held[operand] = own(operand);
                    self.copy(operand, tile, own(operand), room);
                }
                let step = (self.pitch * self.geometry.sizes[operand]) as isize;
                view.operands[operand] = Source { start: room, step, form: Form::Dense };
            }
            compute(&view);
            for (operand, room) in
                copied.filter(|&(operand, _)| operand >= inputs && Some(operand) != self.geometry.scratch)
            {
                self.copy(operand, tile, room, own(operand).cast_mut());
            }
        }
        copies.held_extents = tile.extents;
    }

    /// The rows of a tile, with every operand where the caller keeps it.
    #[inline]
    fn view(&self, operands: &[Source; N], tile: &Tile<N>) -> TileView<N> {
        let extents = match self.joined {
            1 => [tile.extents[1], tile.extents[0]],
            joined => [1, tile.extents[..joined].iter().product()],
        };
        let operands = std::array::from_fn(|operand| Source {
            start: operands[operand].start.wrapping_offset(tile.offsets[operand]),
            step: self.cuts()[1].steps[operand],
            form: operands[operand].form,
        });
        TileView { extents, operands }
    }

    /// Copies a tile of an input into scratch memory, or of an output out of it.
    unsafe fn copy(&self, operand: usize, tile: &Tile<N>, from: *const u8, to: *mut u8) {
        let (size, mut spans) = (self.geometry.sizes[operand], [Span::UNIT; MAX_RANK]);
        let (spans, mut packed) = (&mut spans[..self.joined.max(2)], size as isize);
        for ((span, cut), &extent) in spans.iter_mut().zip(self.cuts()).zip(&tile.extents) {
            let (own, is_input) = (cut.steps[operand], operand < self.geometry.inputs);
            *span = if is_input {
                Span { extent, from: own, to: packed }
            } else {
                Span { extent, from: packed, to: own }
            };
            packed *= if self.joined == 1 { self.pitch } else { extent } as isize;
        }
        // SAFETY: the caller's promise.
        unsafe { self.geometry.copier.copy_box(size, spans, from, to) }
    }
}
