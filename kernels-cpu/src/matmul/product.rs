//! Cuts a batch of products into tasks for threads, and each task into blocks for a routine.

use std::{fmt, mem::MaybeUninit, ops::Range};

use skudo_sku::{MatmulAxis, MatmulSpace};

use super::{
    block::{Block, Matrix},
    blocking::{A_BYTES, B_BYTES, Blocking, Method},
    routines::Routines,
};
use crate::{
    copy::{Copier, Span},
    pool,
};

/// The most rows that meet one block of `b` before the next does, so that their sums stay in the second cache.
const ROWS_A_PASS: usize = 512;
/// Products that cost less are handed to the routine many at a time.
const SMALL_COST: f32 = 4096.0;

/// A batch of products, planned.
pub struct Product {
    copier: Copier,
    size: usize,
    /// Bytes in an element of `a`, `b` and the output.
    sizes: [isize; 3],
    lanes: usize,
    /// Whether the routine reads whole registers past the end of a row of `b`.
    reads_padding: bool,
    /// Whether `space` is the transposed product, in which `a` and `b` have changed places.
    swapped: bool,
    space: MatmulSpace,
    blocking: Blocking,
    /// A task has this many rows of one block of columns.
    task_rows: usize,
    /// Whether a task is one whole product, and one block that is read in place.
    is_small: bool,
    cost: usize,
    threads: usize,
}

/// Where `a`, `b` and the output start.
struct Starts([*mut u8; 3]);

// SAFETY: threads only read the operands, and each writes its own tasks of the output.
unsafe impl Sync for Starts {}

#[repr(C, align(64))]
struct Scratch {
    b: MaybeUninit<[u8; B_BYTES]>,
    a: MaybeUninit<[u8; A_BYTES]>,
}

impl Product {
    /// There are routines for the product, and for its transpose.
    pub fn new(
        [routines, exchanged]: &[Routines; 2],
        space: &MatmulSpace,
        copier: Copier,
        threads: usize,
    ) -> Self {
        let [straight, transposed] = [(*space, routines), (space.transposed(), exchanged)]
            .map(|(space, routines)| (space, Blocking::best(routines, &space, threads)));
        let swapped = transposed.1.cost < straight.1.cost;
        let (space, blocking) = if swapped { transposed } else { straight };
        let Blocking { method, columns, depth, packs_a, packs_b, cost, .. } = blocking;
        let is_one_block = columns >= space.columns.extent && depth >= space.depth.extent;
        let is_small = cost < SMALL_COST && is_one_block && !packs_a && !packs_b;
        let cost = (16.0 * cost * space.matrices() as f32) as usize;
        Self {
            copier,
            size: routines.size,
            sizes: [routines.size, routines.size, routines.sum_size].map(|size| size as isize),
            lanes: routines.lanes,
            reads_padding: method == Method::Tiles && !routines.masks,
            swapped,
            space,
            blocking,
            task_rows: if is_small {
                space.rows.extent.max(1)
            } else if packs_b {
                32
            } else {
                8
            },
            is_small,
            cost,
            threads: pool::threads_for(cost, threads),
        }
    }

    /// # Safety
    ///
    /// Every element that the space reaches from these starts is aligned, and readable or writable. The output
    /// overlaps neither itself nor an operand.
    pub unsafe fn run(&self, [a, b, out]: [*mut u8; 3], serial: bool) {
        let starts = &Starts(if self.swapped { [b, a, out] } else { [a, b, out] });
        let tasks = self.space.matrices() * self.tasks().iter().product::<usize>();
        // SAFETY: the caller's promise, and each task is done once.
        pool::share(tasks, self.cost, if serial { 1 } else { self.threads }, &|tasks| unsafe {
            if self.is_small { self.run_small(starts, tasks) } else { self.run_blocked(starts, tasks) }
        });
    }

    /// How many tasks one product has, down and across.
    fn tasks(&self) -> [usize; 2] {
        [
            self.space.rows.extent.div_ceil(self.task_rows),
            self.space.columns.extent.div_ceil(self.blocking.columns),
        ]
    }

    unsafe fn run_small(&self, starts: &Starts, mut products: Range<usize>) {
        let inner = self.space.batch().first().unwrap_or(&MatmulAxis::UNIT);
        while !products.is_empty() {
            let repeats = products.len().min(inner.extent - products.start % inner.extent);
            let steps = [0, 1, 2].map(|operand| inner.strides[operand] * self.sizes[operand]);
            // SAFETY: these are whole products of the batch, which the routine can read in place.
            unsafe {
                (self.blocking.routine)(&Block { repeats, steps, ..self.whole(starts, products.start) })
            };
            products.start += repeats;
        }
    }

    #[inline(never)]
    unsafe fn run_blocked(&self, starts: &Starts, mut tasks: Range<usize>) {
        let mut scratch = Scratch { b: MaybeUninit::uninit(), a: MaybeUninit::uninit() };
        let [down, across] = self.tasks();
        while !tasks.is_empty() {
            // Tasks that lie under each other are done together, and share the packing of `b`.
            let (first, strip) = (tasks.start % down, tasks.start / down);
            let count = tasks.len().min(down - first).min(ROWS_A_PASS.div_ceil(self.task_rows));
            let (row, column) = (first * self.task_rows, strip % across * self.blocking.columns);
            let whole = self.whole(starts, strip / across);
            // With no terms there is still one block, which writes zeros.
            for term in (0..whole.depth.max(1)).step_by(self.blocking.depth) {
                let block = Block {
                    a: whole.a.at(row, term),
                    b: whole.b.at(term, column),
                    out: whole.out.at(row, column),
                    rows: (count * self.task_rows).min(whole.rows - row),
                    columns: self.blocking.columns.min(whole.columns - column),
                    depth: self.blocking.depth.min(whole.depth - term),
                    accumulate: term > 0,
                    ..whole
                };
                // SAFETY: the block lies within these tasks.
                unsafe { self.pack_and_run(block, &mut scratch) };
            }
            tasks.start += count;
        }
    }

    unsafe fn pack_and_run(&self, mut block: Block, scratch: &mut Scratch) {
        let Block { a, b, out, rows, columns, depth, .. } = block;
        let (packed_a, packed_b) = (scratch.a.as_mut_ptr().cast::<u8>(), scratch.b.as_mut_ptr().cast::<u8>());
        // SAFETY: the blocking keeps each packed block within its scratch memory, and packs whatever the routine
        // could not read in place.
        unsafe {
            if self.blocking.packs_b && self.blocking.method == Method::Dots {
                block.b = self.pack(b.transposed(), [columns, depth], packed_b, B_BYTES).transposed();
            } else if self.blocking.packs_b {
                if self.reads_padding && !columns.is_multiple_of(self.lanes) {
                    packed_b.write_bytes(0, depth * self.pitch(columns));
                }
                block.b = self.pack(b, [depth, columns], packed_b, B_BYTES);
            }
            if !self.blocking.packs_a {
                return (self.blocking.routine)(&block);
            }
            let at_once = A_BYTES / self.pitch(depth) / 16 * 16;
            for row in (0..rows).step_by(at_once) {
                let rows = at_once.min(rows - row);
                let a = self.pack(a.at(row, 0), [rows, depth], packed_a, A_BYTES);
                (self.blocking.routine)(&Block { a, out: out.at(row, 0), rows, ..block });
            }
        }
    }

    /// Copies part of a matrix into dense rows of whole registers, given `room` bytes at `to`.
    unsafe fn pack(&self, from: Matrix, [rows, columns]: [usize; 2], to: *mut u8, room: usize) -> Matrix {
        debug_assert!(rows * self.pitch(columns) <= room);
        let packed = Matrix { start: to, down: self.pitch(columns) as isize, across: self.size as isize };
        let across = Span { extent: columns, from: from.across, to: packed.across };
        let down = Span { extent: rows, from: from.down, to: packed.down };
        // SAFETY: the caller names elements that it may read, and has the room.
        unsafe { self.copier.copy_box(self.size, &mut [across, down], from.start, to) };
        packed
    }

    /// Bytes in a packed row.
    fn pitch(&self, elements: usize) -> usize {
        elements.next_multiple_of(self.lanes) * self.size
    }

    /// One product of the batch, as a single block.
    fn whole(&self, starts: &Starts, mut product: usize) -> Block {
        let MatmulSpace { rows, columns, depth, .. } = &self.space;
        // An axis of one element counts as dense, as it does in the blocking.
        let bytes = |axis: &MatmulAxis, operand: usize| {
            self.sizes[operand] * if axis.extent == 1 { 1 } else { axis.strides[operand] }
        };
        let matrix = |operand: usize, down, across| Matrix {
            start: starts.0[operand],
            down: bytes(down, operand),
            across: bytes(across, operand),
        };
        let mut matrices = [matrix(0, rows, depth), matrix(1, depth, columns), matrix(2, rows, columns)];
        for axis in self.space.batch() {
            for ((matrix, stride), size) in matrices.iter_mut().zip(axis.strides).zip(self.sizes) {
                *matrix = matrix.moved((product % axis.extent) as isize * stride * size);
            }
            product /= axis.extent;
        }
        let ([a, b, out], [rows, columns, depth]) =
            (matrices, [rows, columns, depth].map(|axis| axis.extent));
        Block { a, b, out, rows, columns, depth, accumulate: false, repeats: 1, steps: [0; 3] }
    }
}

impl fmt::Display for Product {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let swapped = if self.swapped { ", of the transposed product" } else { "" };
        let plural = if self.threads == 1 { "" } else { "s" };
        write!(f, "{}{swapped}; {} thread{plural}", self.blocking, self.threads)
    }
}
