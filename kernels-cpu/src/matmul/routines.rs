//! The compiled routines, for each element width and instruction set.

use fearless_simd::SimdBase;

use super::{
    arithmetic::{Arithmetic, PairedBytes, Plain},
    block::Block,
    dots::Dots,
    registers::Registers,
    scalar::{MOST_UNROLLED, one_by_one, unrolled_for},
    shallow::Shallow,
    tiles::Tiles,
};
use crate::{Isa, simd::Baseline};

/// Computes a block. Each routine says what else it needs to be safe.
pub type Routine = unsafe fn(&Block);

/// The routines for one element width, and what it takes to choose among them.
#[derive(Clone, Copy, Debug)]
pub struct Routines {
    pub tiles: Routine,
    pub dots: Routine,
    /// One for each depth from 1 up, where there are masks.
    pub shallow: Option<[Routine; MOST_UNROLLED]>,
    pub one_by_one: Routine,
    /// Takes the depth and the columns.
    pub unrolled_for: fn(usize, usize) -> Routine,
    /// Bytes in an element.
    pub size: usize,
    /// Elements in a register.
    pub lanes: usize,
    /// As [`Arithmetic::GROUP`].
    pub group: usize,
    /// As [`Arithmetic::SPREAD`].
    pub spread: usize,
    /// As [`Registers::MASKS`].
    pub masks: bool,
}

impl Routines {
    /// For elements of `size` bytes, on the widest instruction set that this CPU has, up to `cap`.
    pub fn within(cap: Isa, size: usize) -> Self {
        #[cfg(target_arch = "x86_64")]
        use {
            super::{sse2::EveryOtherLane, vnni::Vnni},
            fearless_simd::x86::{Avx2, Avx512},
        };
        match cap.best_within() {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => Self::of_size::<Avx512, Vnni<u8>, Vnni<u16>, Plain<u32>>(size),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => Self::of_size::<Avx2, PairedBytes, Plain<u16>, Plain<u32>>(size),
            #[cfg(target_arch = "x86_64")]
            _ => Self::of_size::<Baseline, PairedBytes, Plain<u16>, EveryOtherLane>(size),
            #[cfg(not(target_arch = "x86_64"))]
            _ => Self::of_size::<Baseline, PairedBytes, Plain<u16>, Plain<u32>>(size),
        }
    }

    fn of_size<S: Registers, A8: Arithmetic<S>, A16: Arithmetic<S>, A32: Arithmetic<S>>(size: usize) -> Self {
        match size {
            1 => Self::of::<S, A8>(),
            2 => Self::of::<S, A16>(),
            4 => Self::of::<S, A32>(),
            _ => Self::of::<S, Plain<u64>>(),
        }
    }

    fn of<S: Registers, A: Arithmetic<S>>() -> Self {
        let size = size_of::<A::Element>();
        Self {
            tiles: S::enter::<Tiles<S, A>>,
            dots: S::enter::<Dots<S, A>>,
            shallow: if const { S::MASKS } { Some(shallow::<S, A>()) } else { None },
            one_by_one: one_by_one::<A::Element>,
            unrolled_for: unrolled_for::<A::Element>,
            size,
            lanes: S::u8s::LEN / size,
            group: A::GROUP,
            spread: A::SPREAD,
            masks: S::MASKS,
        }
    }
}

fn shallow<S: Registers, A: Arithmetic<S>>() -> [Routine; MOST_UNROLLED] {
    [
        S::enter::<Shallow<S, A, 1>>,
        S::enter::<Shallow<S, A, 2>>,
        S::enter::<Shallow<S, A, 3>>,
        S::enter::<Shallow<S, A, 4>>,
    ]
}
