//! The widest loads and stores that the CPU has. They are volatile, so none is dropped or becomes a `memset`.

use super::share::Share;

/// Not zero, because some CPUs skip stores of zeros.
const FILLER: u8 = 0x3c;

/// [`Share::run`], for one kind of vector and of store.
pub type Mover = unsafe fn(&Share);

pub trait Vector: Copy {
    /// # Safety
    ///
    /// `place` is aligned and writable, and the CPU has this vector.
    unsafe fn store<const NON_TEMPORAL: bool>(place: *mut Self);

    /// Waits for non-temporal stores.
    fn fence() {}
}

/// One with plain stores, and one with non-temporal stores where there are any.
pub fn widest_movers() -> Vec<Mover> {
    #[cfg(target_arch = "x86_64")]
    {
        let cap = std::env::var("SKUDO_ISA").unwrap_or_default();
        if is_x86_feature_detected!("avx512f") && !["avx2", "baseline"].contains(&&*cap) {
            return vec![x86::avx512::<false>, x86::avx512::<true>];
        }
        if is_x86_feature_detected!("avx2") && cap != "baseline" {
            return vec![x86::avx2::<false>, x86::avx2::<true>];
        }
    }
    vec![Share::run::<u128, false>]
}

impl Vector for u128 {
    #[inline(always)]
    unsafe fn store<const NON_TEMPORAL: bool>(place: *mut Self) {
        // SAFETY: the caller's promise.
        unsafe { place.write_volatile(Self::from_ne_bytes([FILLER; 16])) }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{FILLER, Share, Vector};

    macro_rules! mover {
        ($name:ident, $feature:literal, $vector:ty, $splat:ident, $stream:ident) => {
            #[target_feature(enable = $feature)]
            pub unsafe fn $name<const NON_TEMPORAL: bool>(share: &Share) {
                // SAFETY: the caller's promise.
                unsafe { share.run::<$vector, NON_TEMPORAL>() }
            }

            impl Vector for $vector {
                #[inline(always)]
                unsafe fn store<const NON_TEMPORAL: bool>(place: *mut Self) {
                    // SAFETY: the caller's promise.
                    unsafe {
                        let filler = $splat(FILLER as i8);
                        if NON_TEMPORAL { $stream(place, filler) } else { place.write_volatile(filler) }
                    }
                }

                #[inline(always)]
                fn fence() {
                    // SAFETY: every x86-64 CPU has it.
                    unsafe { _mm_sfence() }
                }
            }
        };
    }

    mover!(avx512, "avx512f", __m512i, _mm512_set1_epi8, _mm512_stream_si512);
    mover!(avx2, "avx2", __m256i, _mm256_set1_epi8, _mm256_stream_si256);
}
