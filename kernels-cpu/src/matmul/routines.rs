//! The compiled routines, for each element width and instruction set.

use fearless_simd::SimdBase;

use super::{
    arithmetic::{Arithmetic, PairedBytes, Plain},
    block::Block,
    byte_dots::{ByteDots, Signs, Widened},
    dots::Dots,
    registers::Registers,
    scalar::{Byte, MOST_UNROLLED, one_by_one, unrolled_for},
    shallow::Shallow,
    tiles::Tiles,
    widening::{FEWEST_COLUMNS, Widening},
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
    pub unrolled_for: Option<fn(usize, usize) -> Routine>,
    /// Bytes in an operand's element.
    pub size: usize,
    /// Bytes in a result.
    pub sum_size: usize,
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

    /// As [`within`](Self::within), for 8-bit operands with 32-bit sums.
    pub fn widening(cap: Isa, signs: Signs) -> Self {
        match cap.best_within() {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => Self::of_signs::<fearless_simd::x86::Avx512, super::vnni::Vnni<u8>>(signs),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => Self::of_signs::<fearless_simd::x86::Avx2, Widened>(signs),
            #[cfg(target_arch = "aarch64")]
            _ if std::arch::is_aarch64_feature_detected!("dotprod") => {
                Self::of_signs::<Baseline, super::byte_dots::DotProduct>(signs)
            }
            _ => Self::of_signs::<Baseline, Widened>(signs),
        }
    }

    pub(super) fn of_signs<S: Registers, D: ByteDots<S>>(signs: Signs) -> Self {
        match signs {
            [false, false] => Self::of_bytes::<S, D, false, false>(),
            [false, true] => Self::of_bytes::<S, D, false, true>(),
            [true, false] => Self::of_bytes::<S, D, true, false>(),
            [true, true] => Self::of_bytes::<S, D, true, true>(),
        }
    }

    fn of_bytes<S: Registers, D: ByteDots<S>, const A: bool, const B: bool>() -> Self {
        Self {
            tiles: S::enter::<Widening<S, D, A, B, false>>,
            dots: S::enter::<Widening<S, D, A, B, true>>,
            shallow: None,
            one_by_one: one_by_one::<u32, Byte<A>, Byte<B>>,
            unrolled_for: None,
            size: 1,
            sum_size: 4,
            lanes: Widening::<S, D, A, B, false>::ELEMENTS.max(FEWEST_COLUMNS),
            group: D::GROUP,
            spread: D::GROUP,
            masks: false,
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
            one_by_one: one_by_one::<A::Element, A::Element, A::Element>,
            unrolled_for: Some(unrolled_for::<A::Element>),
            size,
            sum_size: size,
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
