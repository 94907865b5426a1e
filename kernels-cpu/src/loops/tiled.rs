//! Runs a [`Tiling`]: for each tile, copy in what must be copied, run the inner loop, and copy out.

use std::{mem::MaybeUninit, ops::Range, ptr};

use skudo_sku::{
    LoopNest, MAX_RANK, OUT, Result,
    backend::{Kernel, Launch},
};

use super::{
    InnerLoop,
    copy::{Span, copy_box},
    rows::{Form, Rows, Source},
    streamed::run_streamed,
    tiling::{Access, SCRATCH_BYTES, Tiling},
};
use crate::{cache, crew, simd::finish_streaming};

pub struct Tiled {
    inner: &'static InnerLoop,
    tiling: Tiling,
    tiles: usize,
    effort: usize,
    threads: usize,
    copies: bool,
    outgrows_cache: bool,
}

/// One tile: its extent along each axis, and the bytes to its first element in `a`, `b` and the output.
#[derive(Clone, Copy)]
struct Tile {
    extents: [usize; MAX_RANK],
    offsets: [isize; 3],
}

#[repr(C, align(64))]
struct Scratch([u8; SCRATCH_BYTES]);

impl Tiled {
    pub fn new(inner: &'static InnerLoop, nest: &LoopNest, threads: usize) -> Self {
        let tiling = Tiling::new(inner, nest);
        let copies = tiling.access.iter().any(|access| matches!(access, Access::Copied(_)));
        let effort = nest.elements().saturating_mul(inner.effort);
        let bytes = |operand: usize| {
            let moving = nest.axes().iter().filter(|axis| axis.strides[operand] != 0);
            moving.fold(inner.sizes[operand], |bytes, axis| bytes.saturating_mul(axis.extent))
        };
        Self {
            inner,
            tiles: tiling.cuts().iter().map(|cut| cut.tiles).product(),
            effort,
            threads: crew::threads_for(effort, threads),
            copies,
            outgrows_cache: cache::outgrown_by((0..3).map(bytes).fold(0, usize::saturating_add)),
            tiling,
        }
    }

    #[inline]
    fn tile(&self, mut index: usize) -> Tile {
        let mut tile = Tile { extents: [1; MAX_RANK], offsets: [0; 3] };
        for (cut, extent) in self.tiling.cuts().iter().zip(&mut tile.extents) {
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

    /// The rows of a tile, with every operand where the caller keeps it.
    #[inline]
    fn rows(&self, whole: &Rows, tile: &Tile) -> Rows {
        let steps = self.tiling.cuts()[1].steps;
        let (count, len) = match self.tiling.joined {
            1 => (tile.extents[1], tile.extents[0]),
            joined => (1, tile.extents[..joined].iter().product()),
        };
        let input = |operand: usize| Source {
            start: whole.inputs[operand].start.wrapping_offset(tile.offsets[operand]),
            step: steps[operand],
            form: whole.inputs[operand].form,
        };
        let out = whole.out.wrapping_offset(tile.offsets[OUT]);
        Rows { count, len, inputs: [input(0), input(1)], out, out_step: steps[OUT], ..*whole }
    }

    /// # Safety
    ///
    /// As [`Kernel::launch`], and no other thread works on these tiles.
    #[inline]
    unsafe fn run(&self, whole: &Rows, tiles: Range<usize>) {
        // SAFETY: a tile holds only elements of the nest.
        unsafe {
            if self.copies {
                self.run_with_copies(whole, tiles);
            } else {
                tiles.for_each(|index| self.compute(&self.rows(whole, &self.tile(index))));
            }
        }
        if whole.stream {
            finish_streaming();
        }
    }

    #[inline]
    unsafe fn compute(&self, rows: &Rows) {
        // SAFETY: the caller's promise.
        unsafe { if rows.stream { run_streamed(self.inner, rows) } else { self.inner.run(rows) } }
    }

    // Not inlined, so that runs without copies do not pay for this stack frame.
    #[inline(never)]
    unsafe fn run_with_copies(&self, whole: &Rows, tiles: Range<usize>) {
        let mut scratch = MaybeUninit::<Scratch>::uninit();
        let scratch = scratch.as_mut_ptr().cast::<u8>();
        let pitch = |operand: usize| (self.tiling.pitch * self.inner.sizes[operand]) as isize;
        // What each copy holds, since a broadcast operand is often the same in the next tile.
        let mut held = [(ptr::null(), [0; MAX_RANK]); 2];
        for index in tiles {
            let tile = self.tile(index);
            let mut rows = self.rows(whole, &tile);
            // SAFETY: copies touch only the tile's elements, and the room that the tiling set aside for them.
            unsafe {
                for (operand, source) in rows.inputs.iter_mut().enumerate() {
                    let Access::Copied(start) = self.tiling.access[operand] else { continue };
                    if held[operand] != (source.start, tile.extents) {
                        held[operand] = (source.start, tile.extents);
                        self.copy(operand, &tile, source.start, scratch.add(start));
                    }
                    *source = Source { start: scratch.add(start), step: pitch(operand), form: Form::Dense };
                }
                if let Access::Copied(start) = self.tiling.access[OUT] {
                    self.inner.run(&Rows { out: scratch.add(start), out_step: pitch(OUT), ..rows });
                    self.copy(OUT, &tile, scratch.add(start), rows.out);
                } else {
                    self.compute(&rows);
                }
            }
        }
    }

    /// Copies a tile of an operand into scratch memory, or of the output out of it.
    unsafe fn copy(&self, operand: usize, tile: &Tile, from: *const u8, to: *mut u8) {
        let size = self.inner.sizes[operand];
        let mut spans = [Span::UNIT; MAX_RANK];
        let spans = &mut spans[..self.tiling.joined.max(2)];
        let mut packed = size as isize;
        for ((span, cut), &extent) in spans.iter_mut().zip(self.tiling.cuts()).zip(&tile.extents) {
            let (from, to) =
                if operand == OUT { (packed, cut.steps[OUT]) } else { (cut.steps[operand], packed) };
            *span = Span { extent, from, to };
            packed *= if self.tiling.joined == 1 { self.tiling.pitch } else { extent } as isize;
        }
        // SAFETY: the caller's promise.
        unsafe { copy_box(size, spans, from, to) }
    }
}

impl Kernel for Tiled {
    unsafe fn launch(&self, launch: &Launch) -> Result<()> {
        let [a, b, out] = self.tiling.access;
        let forms =
            [a, b].map(|access| if access == Access::Repeated { Form::Repeated } else { Form::Dense });
        let mut whole = Rows::of(launch, self.inner, forms);
        whole.stream = self.outgrows_cache && out == Access::Dense && !whole.in_place();
        // SAFETY: the launch's promise, and each tile is claimed once.
        let work = |tiles| unsafe { self.run(&whole, tiles) };
        if launch.serial || self.threads == 1 {
            work(0..self.tiles);
        } else {
            crew::share(self.tiles, self.effort, self.threads, &work);
        }
        Ok(())
    }

    fn loop_shape(&self) -> String {
        format!("{}; threads: {}", self.tiling.describe(self.inner), self.threads.min(self.tiles))
    }

    fn source(&self) -> String {
        self.inner.source()
    }
}
