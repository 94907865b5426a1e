//! Loops along rows whose terms are adjacent. A row's last vector overlaps the one before it, so none has a scalar tail.

use std::{marker::PhantomData, mem::MaybeUninit, ptr};

use fearless_simd::prelude::*;
use skudo_graph::{
    Reduction,
    primitives::{Float, Lanes},
};
use skudo_ops::fusions::{At, Chain, F32_ROW, FIRST_SCALAR, OPERANDS, is_extreme};

use super::monoids::{Index, Monoid};
use crate::{
    cache::{CACHE_LINE, prefetch_later},
    loops::Source,
    simd::{Lane, Level, Stored, Vectorised, Wide},
};

const LANES: usize = Reduction::LANES;
/// The most that 32 lanes take, in the narrowest registers.
const MOST_WIDES: usize = 8;

/// `count` rows of `len` elements. `out` has a result for each row, or for each element.
#[derive(Clone, Copy)]
pub struct Sweep {
    pub count: usize,
    pub len: usize,
    /// As a [`Chain`] numbers them.
    pub operands: [Source; OPERANDS],
    pub out: Source,
    /// The index of each row's first term.
    pub first: usize,
    /// Whether results that fill whole cache lines should bypass the cache. Call `finish_streaming` afterwards.
    pub streams: bool,
    /// Bytes from the first operand's elements to those that will be read next, and to those that will be
    /// written. Only a costly loop fetches the second.
    pub ahead: [isize; 2],
}

impl Sweep {
    /// How far ahead to fetch, in a loop that is the first to read its rows.
    pub const NEAR: [isize; 2] = [2048; 2];

    /// One row of terms, with the index of the first.
    pub fn of_row(start: *const u8, len: usize, first: usize, result: *mut u8) -> Self {
        let mut operands = [Source::UNUSED; OPERANDS];
        operands[0].start = start;
        Self {
            count: 1,
            len,
            operands,
            out: Source { start: result, ..Source::UNUSED },
            first,
            streams: false,
            ahead: Self::NEAR,
        }
    }
}

/// A compiled loop. It reads and writes back from the end of a row by as much as a term for each lane.
#[derive(Clone, Copy, Debug)]
pub struct RowLoop {
    compiled: unsafe fn(&Sweep),
    /// Bytes in an element of each operand that is a row, and of the output if it is one.
    sizes: [usize; FIRST_SCALAR],
    out_size: usize,
}

impl RowLoop {
    pub fn total<S: Level, X: Terms<S>, M: Monoid<X::Lane>>() -> Self {
        Self { compiled: S::enter::<Totals<S, X, M>>, sizes: X::SIZES, out_size: 0 }
    }

    pub fn stored<S: Level, E: Stored<Lane = f32>, C: Chain>() -> Self {
        Self {
            compiled: S::enter::<Stores<S, E, C>>,
            sizes: <Fused<E, C> as Terms<S>>::SIZES,
            out_size: size_of::<E>(),
        }
    }

    pub fn extreme<S: Level, E: Stored<Lane = f32>, M: Monoid<f32>, const IS_MAX: bool>() -> Self {
        Self {
            compiled: S::enter::<Extremes<S, E, M, IS_MAX>>,
            sizes: [size_of::<E>(), 0, 0, 0],
            out_size: 0,
        }
    }

    /// Finds the first byte that is not zero.
    pub fn first_true<S: Level, I: Index>() -> Self {
        Self { compiled: S::enter::<FirstTrue<I>>, sizes: [1, 0, 0, 0], out_size: 0 }
    }

    /// Finds the first element that is a NaN or the first scalar.
    pub fn first_extreme<S: Level, E: Stored<Lane = f32>, I: Index>() -> Self {
        Self { compiled: S::enter::<FirstExtreme<S, E, I>>, sizes: [size_of::<E>(), 0, 0, 0], out_size: 0 }
    }

    /// # Safety
    ///
    /// Each row is readable, and the results writable, all aligned. A row of results may be a row of an operand.
    #[inline]
    pub unsafe fn run(&self, sweep: &Sweep) {
        // SAFETY: the caller's promise.
        unsafe { if sweep.len >= LANES { (self.compiled)(sweep) } else { self.run_padded(sweep) } }
    }

    /// A short row goes to the end of a longer one on the stack.
    #[inline(never)]
    unsafe fn run_padded(&self, sweep: &Sweep) {
        let mut rooms = [[0u64; LANES]; FIRST_SCALAR + 1];
        let ends = rooms.each_mut().map(|room| room.as_mut_ptr_range().end.cast::<u8>());
        for row in 0..sweep.count {
            let mut padded = Sweep {
                count: 1,
                streams: false,
                operands: sweep.operands.map(|source| source.row(row)),
                out: sweep.out.row(row),
                ..*sweep
            };
            let (out, bytes) = (padded.out.start.cast_mut(), sweep.len * self.out_size);
            // SAFETY: each room holds a term for each lane.
            unsafe {
                for ((source, end), size) in
                    padded.operands.iter_mut().zip(ends).zip(self.sizes).filter(|&(_, size)| size > 0)
                {
                    ptr::copy_nonoverlapping(source.start, end.sub(sweep.len * size), sweep.len * size);
                    source.start = end.sub(sweep.len * size);
                }
                padded.out.start = if bytes == 0 { out } else { ends[FIRST_SCALAR].sub(bytes) };
                (self.compiled)(&padded);
                ptr::copy_nonoverlapping(ends[FIRST_SCALAR].sub(bytes), out, bytes);
            }
        }
    }
}

/// What a loop combines.
pub trait Terms<S: Level>: 'static {
    type Lane: Lane + Stored<Lane = Self::Lane>;
    const SIZES: [usize; FIRST_SCALAR];
    const IS_COSTLY: bool = false;

    /// The terms from two places.
    ///
    /// # Safety
    ///
    /// They lie within the row's operands.
    unsafe fn load(row: &Row, places: [isize; 2]) -> [Wide<S, Self::Lane>; 2];
}

/// One row's operands, copied to where no store can change them.
pub struct Row {
    starts: [*const u8; FIRST_SCALAR],
    scalars: [f32; 2],
    ahead: [isize; 2],
}

impl Row {
    #[inline(always)]
    unsafe fn of(sweep: &Sweep, row: usize) -> Self {
        let start = |operand: usize| sweep.operands[operand].row(row).start;
        // SAFETY: an operand that is not read is a zero.
        let scalars = unsafe { [*start(FIRST_SCALAR).cast(), *start(FIRST_SCALAR + 1).cast()] };
        Self { starts: [start(0), start(1), start(2), start(3)], scalars, ahead: sweep.ahead }
    }

    /// A chain's values at two places.
    #[inline(always)]
    unsafe fn apply<S: Level, E: Stored<Lane = f32>, C: Chain, const IN_ORDER: bool>(
        &self,
        [first, second]: [isize; 2],
    ) -> [Wide<S, f32>; 2] {
        macro_rules! at {
            ($at:ident) => {
                C::apply(
                    #[inline(always)]
                    // SAFETY: the caller's promise.
                    |operand| unsafe { self.load::<S, E, IN_ORDER>(operand, $at) },
                )
            };
        }
        [at!(first), at!(second)]
    }

    #[inline(always)]
    unsafe fn load<S: Level, E: Stored<Lane = f32>, const IN_ORDER: bool>(
        &self,
        operand: usize,
        at: isize,
    ) -> Wide<S, f32> {
        // SAFETY: the caller's promise.
        unsafe {
            match operand {
                FIRST_SCALAR.. => Wide::of(self.scalars[operand - FIRST_SCALAR]),
                F32_ROW => f32::load(self.starts[operand].cast::<f32>().offset(at)),
                _ if IN_ORDER => E::load_in_order(self.starts[operand].cast::<E>().offset(at)),
                _ => E::load(self.starts[operand].cast::<E>().offset(at)),
            }
        }
    }

    /// Starts on the lines that will be wanted after these elements of the first operand.
    #[inline(always)]
    fn fetch_after(&self, at: usize, elements: usize, size: usize, is_costly: bool) {
        for line in 0..(elements * size).div_ceil(CACHE_LINE) {
            let own = self.starts[0].wrapping_add(at * size + line * CACHE_LINE);
            prefetch_later(own.wrapping_offset(self.ahead[0]));
            if is_costly {
                prefetch_later(own.wrapping_offset(self.ahead[1]));
            }
        }
    }
}

/// The first operand's elements.
pub struct Plain<T>(PhantomData<T>);

impl<S: Level, T: Lane + Stored<Lane = T>> Terms<S> for Plain<T> {
    type Lane = T;
    const SIZES: [usize; FIRST_SCALAR] = [size_of::<T>(), 0, 0, 0];

    #[inline(always)]
    unsafe fn load(row: &Row, [first, second]: [isize; 2]) -> [Wide<S, T>; 2] {
        let start = row.starts[0].cast::<T>();
        // SAFETY: the caller's promise.
        unsafe { [T::load(start.offset(first)), T::load(start.offset(second))] }
    }
}

/// A chain on rows that are stored as `E`.
pub struct Fused<E, C>(PhantomData<(E, C)>);

impl<S: Level, E: Stored<Lane = f32>, C: Chain> Terms<S> for Fused<E, C> {
    type Lane = f32;
    const IS_COSTLY: bool = C::IS_COSTLY;
    const SIZES: [usize; FIRST_SCALAR] = {
        let (size, reads) = (size_of::<E>(), C::READS as usize);
        [size * (reads & 1), size * (reads >> 1 & 1), size * (reads >> 2 & 1), 4 * (reads >> F32_ROW & 1)]
    };

    #[inline(always)]
    unsafe fn load(row: &Row, places: [isize; 2]) -> [Wide<S, f32>; 2] {
        // SAFETY: the caller's promise.
        unsafe { row.apply::<S, E, C, true>(places) }
    }
}

const fn lanes_of<S: Level, T>() -> usize {
    2 * S::u8s::LEN / size_of::<T>()
}

struct Totals<S, X, M>(PhantomData<(S, X, M)>);

impl<S: Level, X: Terms<S>, M: Monoid<X::Lane>> Vectorised for Totals<S, X, M> {
    type Argument = Sweep;

    #[inline(always)]
    unsafe fn run(sweep: &Sweep) {
        let (len, block) = (sweep.len, if M::IS_ORDERED { Reduction::BLOCK } else { usize::MAX });
        let mut waiting = [const { MaybeUninit::uninit() }; usize::BITS as usize];
        for index in 0..sweep.count {
            // SAFETY: the caller's promise. Blocks are combined as a binary counter carries, so each that is read waits.
            unsafe {
                let (row, mut start, mut blocks, mut depth) = (&Row::of(sweep, index), 0, 0usize, 0);
                let total = loop {
                    let end = start + block.min(len - start);
                    let mut total = Self::block(row, start, end);
                    for _ in 0..if end == len { depth } else { blocks.trailing_ones() as usize } {
                        depth -= 1;
                        total = M::and(waiting.get_unchecked(depth).assume_init(), total);
                    }
                    if end == len {
                        break total;
                    }
                    waiting.get_unchecked_mut(depth).write(total);
                    (start, blocks, depth) = (end, blocks + 1, depth + 1);
                };
                sweep.out.row(index).start.cast::<X::Lane>().cast_mut().write(total);
            }
        }
    }
}

impl<S: Level, X: Terms<S>, M: Monoid<X::Lane>> Totals<S, X, M> {
    const WIDTH: usize = lanes_of::<S, X::Lane>();
    const WIDES: usize = LANES / Self::WIDTH;

    /// One of the vectors from `start`, and another this far on, both flipped.
    #[inline(always)]
    unsafe fn terms(row: &Row, start: isize, part: usize, apart: usize) -> [Wide<S, X::Lane>; 2] {
        let at = start + (part * Self::WIDTH) as isize;
        // SAFETY: the caller's promise.
        let [first, second] = unsafe { X::load(row, [at, at + apart as isize]) };
        [M::flipped(first), M::flipped(second)]
    }

    #[inline(always)]
    unsafe fn block(row: &Row, mut at: usize, end: usize) -> X::Lane {
        let identity = M::flipped(Wide::<S, X::Lane>::of(M::IDENTITY));
        let mut lanes = [identity; MOST_WIDES];
        // SAFETY: the caller's promise.
        unsafe {
            // A step takes two vectors, which in the widest registers are two terms for each lane.
            let step = LANES.max(2 * Self::WIDTH);
            while at + step <= end {
                row.fetch_after(at, step, X::SIZES[0], X::IS_COSTLY);
                for part in (0..Self::WIDES).step_by(2) {
                    let [first, second] = Self::terms(row, at as isize, part, Self::WIDTH);
                    lanes[part] = M::and_lanes(lanes[part], first);
                    lanes[(part + 1) % Self::WIDES] = M::and_lanes(lanes[(part + 1) % Self::WIDES], second);
                }
                at += step;
            }
            while at < end {
                // The next terms, followed by identities, are read back from where the new ones start.
                let (stop, mut next) = (end.min(at + LANES), [identity; 2 * MOST_WIDES]);
                for part in (0..Self::WIDES).step_by(2) {
                    let [first, second] =
                        Self::terms(row, stop as isize - LANES as isize, part, Self::WIDTH % LANES);
                    (next[(part + 1) % Self::WIDES], next[part]) = (second, first);
                }
                let new = next.as_ptr().cast::<X::Lane>().add(LANES - (stop - at));
                for (part, total) in lanes[..Self::WIDES].iter_mut().enumerate() {
                    *total = M::and_lanes(*total, X::Lane::load(new.add(part * Self::WIDTH)));
                }
                at = stop;
            }
        }
        for level in (0..Self::WIDES.ilog2()).rev() {
            for part in 0..1 << level {
                lanes[part] = M::and_lanes(lanes[part], lanes[part + (1 << level)]);
            }
        }
        let Wide([low, high]) = lanes[0];
        let mut total = M::and_lanes(Wide([low; 2]), Wide([high; 2]));
        macro_rules! fold {
            ($($half:literal)*) => {$(
                if $half < Self::WIDTH / 2 {
                    total = M::and_lanes(total, Wide([total.0[0].rotate_elements_left::<$half>(); 2]));
                }
            )*};
        }
        fold!(8 4 2 1);
        M::flipped(total).0[0].as_slice()[0]
    }
}

/// A row's maximum or minimum. Plain comparisons find it, unless it is a zero or a sum shows that there may be a NaN.
struct Extremes<S, E, M, const IS_MAX: bool>(PhantomData<(S, E, M)>);

impl<S: Level, E: Stored<Lane = f32>, M: Monoid<f32>, const IS_MAX: bool> Vectorised
    for Extremes<S, E, M, IS_MAX>
{
    type Argument = Sweep;

    #[inline(always)]
    unsafe fn run(sweep: &Sweep) {
        let (width, len) = (lanes_of::<S, f32>(), sweep.len);
        for index in 0..sweep.count {
            // SAFETY: the caller's promise, and each load lies within the row.
            unsafe {
                let (row, mut extreme) = (&Row::of(sweep, index), 0.0);
                if let Some(last) = len.checked_sub(2 * width) {
                    let (mut best, mut at) =
                        (row.apply::<S, E, At<0>, false>([last as isize, (last + width) as isize]), 0);
                    let mut sum = best;
                    while at < last {
                        row.fetch_after(at, 2 * width, size_of::<E>(), false);
                        let terms = row.apply::<S, E, At<0>, false>([at as isize, (at + width) as isize]);
                        best = [Self::better(best[0], terms[0]), Self::better(best[1], terms[1])];
                        (sum, at) = ([sum[0] + terms[0], sum[1] + terms[1]], at + 2 * width);
                    }
                    let (Wide([low, high]), sum) = (Self::better(best[0], best[1]), sum[0] + sum[1]);
                    let found = if IS_MAX { low.max(high).reduce_max() } else { low.min(high).reduce_min() };
                    extreme = if sum.ne(sum).any() { 0.0 } else { found };
                }
                if extreme == 0.0 {
                    extreme = Totals::<S, Fused<E, At<0>>, M>::block(row, 0, len);
                }
                sweep.out.row(index).start.cast::<f32>().cast_mut().write(extreme);
            }
        }
    }
}

impl<S, E, M, const IS_MAX: bool> Extremes<S, E, M, IS_MAX> {
    #[inline(always)]
    fn better<V: Float>(best: V, other: V) -> V {
        if IS_MAX { best.greater(other) } else { best.lesser(other) }
    }
}

struct Stores<S, E, C>(PhantomData<(S, E, C)>);

impl<S: Level, E: Stored<Lane = f32>, C: Chain> Vectorised for Stores<S, E, C> {
    type Argument = Sweep;

    #[inline(always)]
    unsafe fn run(sweep: &Sweep) {
        let width = lanes_of::<S, f32>() as isize;
        let last = sweep.len as isize - width;
        for index in 0..sweep.count {
            // SAFETY: the caller's promise. The last two vectors are computed first, so that this is right in place too.
            unsafe {
                let (row, out) = (Row::of(sweep, index), sweep.out.row(index).start.cast::<E>().cast_mut());
                let streams =
                    sweep.streams && (out.addr() | (sweep.len * size_of::<E>())).is_multiple_of(CACHE_LINE);
                let ends = [(last - width).max(last.min(0)), last];
                let ([next_to_last, end], mut at) = (row.apply::<S, E, C, false>(ends), 0);
                while at < ends[0] {
                    row.fetch_after(at as usize, 2 * width as usize, size_of::<E>(), C::IS_COSTLY);
                    let [first, second] = row.apply::<S, E, C, false>([at, at + width]);
                    store(out.offset(at), first, streams);
                    store(out.offset(at + width), second, streams);
                    at += 2 * width;
                }
                store(out.offset(ends[0]), next_to_last, streams);
                store(out.offset(last), end, streams);
            }
        }
    }
}

#[inline(always)]
unsafe fn store<S: Level, E: Stored<Lane = f32>>(to: *mut E, lanes: Wide<S, f32>, streams: bool) {
    for (part, register) in E::encode(lanes).into_iter().enumerate().take(size_of::<E>() / 2) {
        // SAFETY: the caller's promise. That many elements fill a register for each two bytes of one.
        unsafe {
            let to = to.cast::<S::u8s>().add(part);
            if streams { S::stream(to, register) } else { to.write_unaligned(register) }
        }
    }
}

struct FirstTrue<I>(PhantomData<I>);

impl<I: Index> Vectorised for FirstTrue<I> {
    type Argument = Sweep;

    #[inline(always)]
    unsafe fn run(sweep: &Sweep) {
        for index in 0..sweep.count {
            // SAFETY: the caller's promise.
            let terms = unsafe { std::slice::from_raw_parts(sweep.operands[0].row(index).start, sweep.len) };
            let chunks = terms.as_chunks::<64>().0.iter();
            let skipped =
                64 * chunks.take_while(|chunk| chunk.iter().fold(0, |any, term| any | term) == 0).count();
            let found = terms[skipped..].iter().position(|&term| term != 0).map(|at| skipped + at);
            // SAFETY: the caller's promise.
            unsafe { report::<I>(sweep, index, found) };
        }
    }
}

#[inline(always)]
unsafe fn report<I: Index>(sweep: &Sweep, row: usize, found: Option<usize>) {
    // SAFETY: the caller's promise.
    unsafe {
        sweep
            .out
            .row(row)
            .start
            .cast::<I>()
            .cast_mut()
            .write(found.map_or(I::NONE, |at| I::of(sweep.first + at)))
    }
}

struct FirstExtreme<S, E, I>(PhantomData<(S, E, I)>);

impl<S: Level, E: Stored<Lane = f32>, I: Index> Vectorised for FirstExtreme<S, E, I> {
    type Argument = Sweep;

    #[inline(always)]
    unsafe fn run(sweep: &Sweep) {
        let (width, len) = (lanes_of::<S, f32>(), sweep.len);
        for index in 0..sweep.count {
            // SAFETY: the caller's promise, and each load lies within the row.
            unsafe {
                let row = Row::of(sweep, index);
                let (start, extreme, mut at) =
                    (row.starts[0].cast::<E>(), Wide::<S, f32>::of(row.scalars[0]), 0);
                // A NaN is rare, and is looked for one element at a time.
                while at + 2 * width <= len && !row.scalars[0].is_nan() {
                    let [first, second] =
                        row.apply::<S, E, At<0>, false>([at as isize, (at + width) as isize]);
                    if (first.eq(extreme) | second.eq(extreme)).any() {
                        break;
                    }
                    at += 2 * width;
                }
                while at < len && !is_extreme(E::repeat(*start.add(at)), extreme).any() {
                    at += 1;
                }
                report::<I>(sweep, index, (at < len).then_some(at));
            }
        }
    }
}
