//! From masks to bytes that are 0 or 1.
//!
//! Narrowing masks pair by pair takes a shuffle at each step. Instead, each register of masks sets its own
//! byte of every lane, and one shuffle at the end puts the bytes in order.

use fearless_simd::prelude::*;
use skudo_graph::primitives::Lanes;

use super::{Level, MaskOf, Stored, Wide, wide::Lane};

/// How many masks it takes to fill a register with their truths.
pub const fn masks_at_once<E: Stored>() -> usize {
    size_of::<E::Lane>().div_ceil(2)
}

/// The truths of that many masks: two registers for 8-bit lanes, and otherwise one, twice.
#[cfg_attr(optimised, inline(always))]
pub fn truths<S: Level, E: Stored>(mask: impl Fn(usize) -> MaskOf<S, E::Lane>) -> [S::u8s; 2] {
    let zero = Wide::<S, <E::Lane as Lane>::Unsigned>::splat_bits(0);
    if size_of::<E>() == 1 {
        return Lanes::blend(mask(0), Wide::splat_bits(1), zero).bitcast::<u8>().0;
    }
    let mut bytes = Wide::<S, u8>::of(0);
    for index in 0..masks_at_once::<E>() {
        let [own, next] = [2 * index, 2 * index + 1];
        let ones = Wide([register_with_byte::<S, E>(own), register_with_byte::<S, E>(next)]);
        bytes = bytes | Lanes::blend(mask(index), ones, zero).bitcast();
    }
    let order = &const { order(S::u8s::LEN, size_of::<E::Lane>(), E::ALTERNATES) }[..S::u8s::LEN];
    [(bytes.0[0] | bytes.0[1]).swizzle_dyn(S::u8s::from_slice(S::get(), order)); 2]
}

#[cfg_attr(optimised, inline(always))]
fn register_with_byte<S: Level, E: Stored>(
    byte: usize,
) -> <<E::Lane as Lane>::Unsigned as Lane>::Register<S> {
    Wide::<S, <E::Lane as Lane>::Unsigned>::splat_bits(1 << (8 * byte)).0[0]
}

/// Which byte holds each element's truth.
const fn order(register_bytes: usize, lane_bytes: usize, alternates: bool) -> [u8; 64] {
    let lanes = register_bytes / lane_bytes;
    let (mut order, mut element) = ([0; 64], 0);
    while element < register_bytes {
        let (mask, place) = (element / (2 * lanes), element % (2 * lanes));
        let (half, lane) = if alternates { (place % 2, place / 2) } else { (place / lanes, place % lanes) };
        order[element] = (lane * lane_bytes + 2 * mask + half) as u8;
        element += 1;
    }
    order
}
