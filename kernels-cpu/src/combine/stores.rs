//! Stores a chain's values.

use std::marker::PhantomData;

use skudo_ops::fusions::Chain;

use super::rows::{Row, RowLoop, Sweep, lanes_of, sizes_of};
use crate::{
    cache::CACHE_LINE,
    simd::{Level, Stored, Vectorised, Wide},
};

impl RowLoop {
    pub fn stored<S: Level, E: Stored<Lane = f32>, C: Chain>() -> Self {
        Self { compiled: S::enter::<Stores<S, E, C>>, sizes: sizes_of::<E, C>(), out_size: size_of::<E>() }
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
