//! Runs [`Calls`] on a tile, a strip at a time.

use std::{mem::MaybeUninit, ptr};

use arrayvec::ArrayVec;
use skudo_sku::limits::MAX_OPERANDS;

use super::calls::{Call, Calls, Context, MOST_TEMPORARIES, Place, Target, has};
use crate::{
    cache::{CACHE_LINE, prefetch},
    catalog::Compiled,
    loops::{Form, GeneralLoop, MOST_SOURCES, Rows, Source},
};

/// A longer strip would prefetch more lines at once than the CPU can wait for.
const FETCHED_STRIP: usize = 512;

#[repr(C, align(64))]
struct Temporaries([u8; MOST_TEMPORARIES * CACHE_LINE]);

impl Calls {
    /// Computes `count` rows of `len` points.
    ///
    /// # Safety
    ///
    /// As [`InnerLoop::run`](crate::loops::InnerLoop::run), for every operand. Call `finish_streaming` afterwards
    /// if any output is streamed.
    #[inline(always)]
    pub unsafe fn run(&self, extents: [usize; 2], operands: &[Source], context: &Context<'_>) {
        // SAFETY: the caller's promise. A lone call reads no temporary.
        unsafe {
            if let Some(generated) = context.generated {
                return generated.run(extents, operands, context.numbers, &self.sizes, context.streamed != 0);
            }
            match &self.calls[..] {
                [] => {}
                [only @ Call { compiled: Compiled::General(general), results, .. }]
                    if results.iter().all(|target| target.output.is_some()) =>
                {
                    let result = |target: &Target| operands[target.output.unwrap_or_default()];
                    only.run_general(
                        general,
                        extents,
                        (operands, context.numbers, &[]),
                        results.iter().map(result),
                    );
                }
                [only @ Call { compiled: Compiled::Inner(inner), .. }] => {
                    let inputs = only.inputs(operands, context.numbers, &[]);
                    let stream = has(context.streamed, self.inputs);
                    inner.run_or_stream(&mut Rows::new(extents, inputs, operands[self.inputs], stream));
                }
                _ => self.run_in_strips(extents, operands, context),
            }
        }
    }

    #[inline(never)]
    unsafe fn run_in_strips(&self, [count, len]: [usize; 2], operands: &[Source], context: &Context<'_>) {
        let mut memory = MaybeUninit::<Temporaries>::uninit();
        let mut results = [const { MaybeUninit::<Source>::uninit() }; MOST_TEMPORARIES];
        let most = if context.fetched == 0 { self.strip } else { self.strip.min(FETCHED_STRIP) };
        let parts = len.div_ceil(most);
        let strip_len =
            if parts == 1 { len } else { len.div_ceil(parts).next_multiple_of(self.block).min(most) };
        let pitch = strip_len.next_multiple_of(most.min(16));
        let strip_rows = most / pitch;

        let (mut tensors, mut row, mut column) = ([Source::UNUSED; MAX_OPERANDS], 0, 0);
        while row < count {
            let extents = [strip_rows.min(count - row), strip_len.min(len - column)];
            for ((tensor, whole), &size) in tensors.iter_mut().zip(operands).zip(&self.sizes) {
                *tensor = whole.row(row).column(column, size);
            }
            (row, column) =
                if column + strip_len < len { (row, column + strip_len) } else { (row + strip_rows, 0) };
            let mut unfetched = context.fetched;
            for call in &self.calls {
                if unfetched != 0 {
                    let input = unfetched.trailing_zeros() as usize;
                    unfetched &= unfetched - 1;
                    let size = self.sizes[input];
                    fetch(operands[input].row(row).column(column, size), extents[0], extents[1] * size);
                }
                let mut home = |target: &Target, size: usize| match target.output {
                    Some(output) if !has(context.deferred, output) => tensors[output],
                    _ => {
                        let start =
                            memory.as_mut_ptr().cast::<u8>().wrapping_add(target.temporary * self.room);
                        Source { start, step: (pitch * size) as isize, form: Form::Dense }
                    }
                };
                let inner = match call.compiled {
                    Compiled::Inner(inner) => inner,
                    Compiled::General(general) => {
                        call.results.iter().for_each(|target| {
                            _ = results[target.temporary].write(home(target, general.size))
                        });
                        // SAFETY: as below, and the call's own results have just been given their homes.
                        unsafe {
                            let homes =
                                call.results.iter().map(|target| results[target.temporary].assume_init());
                            call.run_general(general, extents, (&tensors, context.numbers, &results), homes);
                        }
                        continue;
                    }
                };
                // SAFETY: earlier calls have given the results that this one reads.
                let inputs = unsafe { call.inputs(&tensors, context.numbers, &results) };
                let (target, mut extents) = (&call.results[0], extents);
                let mut result = home(target, inner.result_size());
                // What is the same down the rows, or along them, is worked out once.
                if target.output.is_none() && inputs.iter().all(|input| input.step == 0) {
                    (extents[0], result.step) = (1, 0);
                }
                if target.output.is_none() && inputs.iter().all(|input| input.form != Form::Dense) {
                    (extents[1], result.form) = (extents[1].min(inner.block), Form::Repeated);
                }
                let stream = target.output.is_some_and(|output| has(context.streamed, output));
                results[target.temporary].write(result);
                // SAFETY: this is a part of the tile, and a temporary holds its rows at that pitch.
                unsafe { inner.run_or_stream(&mut Rows::new(extents, inputs, result, stream)) };
            }
            if context.deferred != 0 {
                // SAFETY: every call has just run on this strip.
                unsafe { self.store_deferred(extents, &tensors, &results, context) };
            }
        }
    }

    unsafe fn store_deferred(
        &self,
        [count, len]: [usize; 2],
        tensors: &[Source],
        results: &[MaybeUninit<Source>],
        context: &Context<'_>,
    ) {
        for target in self.calls.iter().flat_map(|call| &call.results) {
            let Some(output) = target.output.filter(|&output| has(context.deferred, output)) else {
                continue;
            };
            for row in 0..count {
                // SAFETY: an output keeps its temporary to itself.
                unsafe {
                    let (from, to) =
                        (results[target.temporary].assume_init().row(row), tensors[output].row(row));
                    ptr::copy_nonoverlapping(from.start, to.start.cast_mut(), len * self.sizes[output]);
                }
            }
        }
    }
}

impl Call {
    /// # Safety
    ///
    /// As [`GeneralLoop::run`], and as for [`inputs`](Self::inputs).
    #[inline(never)]
    unsafe fn run_general(
        &self,
        general: &GeneralLoop,
        extents: [usize; 2],
        (tensors, numbers, results): (&[Source], &[u64], &[MaybeUninit<Source>]),
        homes: impl Iterator<Item = Source>,
    ) {
        let mut sources = ArrayVec::<_, MOST_SOURCES>::new();
        // SAFETY: the caller's promise.
        unsafe {
            sources
                .extend((0..self.operands.len()).map(|place| self.input(place, tensors, numbers, results)));
            sources.extend(homes);
            general.run(extents, &sources);
        }
    }

    /// # Safety
    ///
    /// Each result that the call reads has been written.
    #[inline(always)]
    unsafe fn inputs(
        &self,
        tensors: &[Source],
        numbers: &[u64],
        results: &[MaybeUninit<Source>],
    ) -> [Source; 3] {
        // SAFETY: the caller's promise.
        let input = |place| unsafe { self.input(place, tensors, numbers, results) };
        [input(0), input(1), input(2)]
    }

    #[inline(always)]
    unsafe fn input(
        &self,
        place: usize,
        tensors: &[Source],
        numbers: &[u64],
        results: &[MaybeUninit<Source>],
    ) -> Source {
        let Some((place, widened)) = self.operands.get(place) else { return Source::UNUSED };
        let source = match place {
            Place::Input(input) => tensors[*input],
            Place::Number(number) => Source::number(&numbers[*number]),
            Place::Constant(bits) => Source::number(bits),
            // SAFETY: the caller's promise.
            Place::Temporary(temporary) => unsafe { results[*temporary].assume_init() },
        };
        if *widened { Source { form: Form::Widened, ..source } } else { source }
    }
}

fn fetch(source: Source, rows: usize, bytes: usize) {
    for row in 0..if source.step == 0 { 1 } else { rows } {
        (0..bytes).step_by(CACHE_LINE).for_each(|at| prefetch(source.row(row).start.wrapping_add(at)));
    }
}
