//! Runs [`Steps`] on a patch, a piece at a time.
//!
//! Each call's rows are worked out once for the patch, and a piece changes only their addresses and extents. Building
//! them anew would cost more than the arithmetic, since copying fresh values waits for every earlier store.

use std::{mem::MaybeUninit, ptr};

use skudo_sku::{MAX_TENSORS, OUT, graph::MAX_GRAPH_STEPS};

use super::steps::{Call, Context, Place, Steps, TEMPORARY_BYTES, has};
use crate::{
    cache::{CACHE_LINE, prefetch},
    loops::{Form, Patch, Rows, Source},
};

/// Most regions have fewer calls, and get a smaller stack frame.
const FEW_CALLS: usize = 48;
/// A longer piece would ask for more lines at once than the CPU can wait for.
const FETCHED_PIECE: usize = 512;
/// Stands for the tensor of an address that is the same in every piece.
const FIXED: usize = MAX_TENSORS;

#[repr(C, align(64))]
struct Temporaries([u8; TEMPORARY_BYTES]);

/// Where a call's operand or result is.
#[derive(Clone, Copy)]
struct Home {
    source: Source,
    tensor: usize,
}

/// One call, within one patch.
struct Frame {
    rows: Rows,
    /// For each input and then the result, the tensor that it is in, or else its address.
    tensors: [u8; 4],
    addresses: [*const u8; 4],
    /// The most rows and columns to compute.
    most: [usize; 2],
    form: Form,
}

impl Steps {
    /// # Safety
    ///
    /// As [`InnerLoop::run`](crate::loops::InnerLoop::run), for every operand. Call `finish_streaming` afterwards
    /// if any output is streamed.
    #[inline]
    pub unsafe fn run(&self, patch: &Patch<MAX_TENSORS>, context: &Context<'_>) {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.calls[..] {
                [only @ Call { output: Some(output), .. }] => {
                    let home = |place| match place {
                        Place::Number(number) => Source::number(&context.numbers[number]),
                        Place::Input(input) | Place::Call(input) => patch.operands[input],
                    };
                    let inputs =
                        only.operands.map(|operand| input(operand, home, |source| source, Source::UNUSED));
                    let stream = has(context.streamed, *output);
                    only.inner.run_or_stream(&mut Rows::new(
                        [patch.count, patch.len],
                        inputs,
                        patch.operands[*output],
                        stream,
                    ));
                }
                calls if calls.len() <= FEW_CALLS => self.run_in_pieces::<FEW_CALLS>(patch, context),
                _ => self.run_in_pieces::<MAX_GRAPH_STEPS>(patch, context),
            }
        }
    }

    #[inline(never)]
    unsafe fn run_in_pieces<const CALLS: usize>(&self, patch: &Patch<MAX_TENSORS>, context: &Context<'_>) {
        let (mut temporaries, mut frames) =
            (MaybeUninit::<Temporaries>::uninit(), [const { MaybeUninit::uninit() }; CALLS]);
        let piece = if context.fetched == 0 { self.piece } else { self.piece.min(FETCHED_PIECE) };
        let parts = patch.len.div_ceil(piece);
        let len = if parts == 1 {
            patch.len
        } else {
            patch.len.div_ceil(parts).next_multiple_of(self.geometry.block).min(piece)
        };
        let pitch = len.next_multiple_of(piece.min(16));
        let count = piece / pitch;
        for (index, call) in self.calls.iter().enumerate() {
            let (earlier, later) = frames.split_at_mut(index);
            let start = temporaries.as_mut_ptr().cast::<u8>().wrapping_add(call.temporary * self.room);
            let temporary =
                Source { start, step: (pitch * call.inner.sizes[OUT]) as isize, form: Form::Dense };
            // SAFETY: the frames before this one have just been written.
            later[0].write(Frame::new(call, unsafe { earlier.assume_init_ref() }, temporary, patch, context));
        }
        // SAFETY: every call has its frame.
        let frames = unsafe { frames[..self.calls.len()].assume_init_mut() };

        let mut starts = [ptr::null(); MAX_TENSORS];
        let tensors = &patch.operands[..self.operands];
        let (mut row, mut column) = (0, 0);

        while row < patch.count {
            let extents = [count.min(patch.count - row), len.min(patch.len - column)];
            for ((start, source), size) in starts.iter_mut().zip(tensors).zip(self.geometry.sizes) {
                *start = source.row(row).column(column, size).start;
            }
            (row, column) = if column + len < patch.len { (row, column + len) } else { (row + count, 0) };
            let mut unfetched = context.fetched;
            for (frame, call) in frames.iter_mut().zip(&self.calls) {
                if unfetched != 0 {
                    let input = unfetched.trailing_zeros() as usize;
                    unfetched &= unfetched - 1;
                    let size = self.geometry.sizes[input];
                    fetch(tensors[input].row(row).column(column, size), extents[0], extents[1] * size);
                }
                frame.aim(&starts, extents);
                // SAFETY: this is a part of the patch, and a temporary holds its rows at that pitch.
                unsafe { call.inner.run_or_stream(&mut frame.rows) };
            }
            if context.deferred != 0 {
                // SAFETY: as above.
                unsafe { self.store_deferred(frames, &starts, patch, context) };
            }
        }
    }

    /// # Safety
    ///
    /// The frames have just run on the piece that has these starts.
    unsafe fn store_deferred(
        &self,
        frames: &[Frame],
        starts: &[*const u8],
        patch: &Patch<MAX_TENSORS>,
        context: &Context<'_>,
    ) {
        for (Frame { rows, .. }, call) in frames.iter().zip(&self.calls) {
            let Some(output) = call.output.filter(|&output| has(context.deferred, output)) else { continue };
            for row in 0..rows.count {
                let to = Source { start: starts[output], ..patch.operands[output] }.row(row).start.cast_mut();
                // SAFETY: an output keeps its temporary to itself.
                unsafe { ptr::copy_nonoverlapping(rows.row(row).out, to, rows.len * call.inner.sizes[OUT]) };
            }
        }
    }
}

impl Frame {
    #[inline]
    fn new(
        call: &Call,
        earlier: &[Self],
        temporary: Source,
        patch: &Patch<MAX_TENSORS>,
        context: &Context<'_>,
    ) -> Self {
        let fixed = |source| Home { source, tensor: FIXED };
        let in_tensor = |tensor: usize| Home { source: patch.operands[tensor], tensor };
        let home = |place| match place {
            Place::Input(input) => in_tensor(input),
            Place::Number(number) => fixed(Source::number(&context.numbers[number])),
            Place::Call(index) => earlier[index].result(),
        };
        let inputs =
            call.operands.map(|operand| input(operand, home, |home| &mut home.source, fixed(Source::UNUSED)));
        let (mut result, mut most, mut stream) = (fixed(temporary), [usize::MAX; 2], false);
        match call.output {
            Some(output) if !has(context.deferred, output) => {
                (result, stream) = (in_tensor(output), has(context.streamed, output))
            }
            Some(_) => {}
            // What is the same down the rows, or along them, is worked out once.
            None => {
                if inputs.iter().all(|input| input.source.step == 0) {
                    (most[0], result.source.step) = (1, 0);
                }
                if inputs.iter().all(|input| input.source.form != Form::Dense) {
                    (most[1], result.source.form) = (call.inner.block, Form::Repeated);
                }
            }
        }
        let homes = [inputs[0], inputs[1], inputs[2], result];
        Self {
            rows: Rows::new([0; 2], inputs.map(|input| input.source), result.source, stream),
            tensors: homes.map(|home| home.tensor as u8),
            addresses: homes.map(|home| home.source.start),
            most,
            form: result.source.form,
        }
    }

    fn result(&self) -> Home {
        let source = Source { start: self.addresses[3], step: self.rows.out_step, form: self.form };
        Home { source, tensor: self.tensors[3].into() }
    }

    #[inline(always)]
    fn aim(&mut self, starts: &[*const u8; MAX_TENSORS], [count, len]: [usize; 2]) {
        let start = |place: usize| match usize::from(self.tensors[place]) {
            FIXED.. => self.addresses[place],
            tensor => starts[tensor],
        };
        let [a, b, third, out] = [start(0), start(1), start(2), start(3)];
        let rows = &mut self.rows;
        (rows.inputs[0].start, rows.inputs[1].start, rows.inputs[2].start, rows.out) =
            (a, b, third, out.cast_mut());

        (rows.count, rows.len) = (count.min(self.most[0]), len.min(self.most[1]));
    }
}

fn fetch(source: Source, rows: usize, bytes: usize) {
    for row in 0..if source.step == 0 { 1 } else { rows } {
        (0..bytes).step_by(CACHE_LINE).for_each(|at| prefetch(source.row(row).start.wrapping_add(at)));
    }
}

/// An operand, marked as an f32 if it is one beside 16-bit floats.
#[inline(always)]
fn input<T>(
    operand: Option<(Place, bool)>,
    find: impl Fn(Place) -> T,
    source: fn(&mut T) -> &mut Source,
    unused: T,
) -> T {
    let Some((place, widened)) = operand else { return unused };
    let mut found = find(place);
    if widened {
        source(&mut found).form = Form::Widened;
    }
    found
}
