use std::sync::LazyLock;

pub const CACHE_LINE: usize = 64;

/// Starts fetching a line. Any address will do, since nothing is read.
#[inline(always)]
pub fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults. Its intrinsic is not yet stable.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(readonly, nostack, preserves_flags));
    }
}

/// As [`prefetch`], into the second cache, for a line that is not wanted soon.
#[inline(always)]
pub fn prefetch_later(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as above.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults. Its intrinsic is not yet stable.
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) _address, options(readonly, nostack, preserves_flags));
    }
}

/// Whether a run that touches this many bytes would push its own results out of the last cache, which
/// other data and other cores share.
pub fn outgrown_by(bytes: usize) -> bool {
    // Asking the CPU is slow in a virtual machine, so small runs never do.
    const SMALLEST_LAST_CACHE: usize = 2 << 20;
    static LAST_CACHE: LazyLock<Option<usize>> = LazyLock::new(last_cache_bytes);
    bytes > SMALLEST_LAST_CACHE && LAST_CACHE.is_some_and(|cache| bytes > cache / 3 * 2)
}

#[cfg(target_arch = "x86_64")]
fn last_cache_bytes() -> Option<usize> {
    let caches = raw_cpuid::CpuId::new().get_cache_parameters()?;
    caches
        .map(|c| c.associativity() * c.physical_line_partitions() * c.coherency_line_size() * c.sets())
        .max()
}

/// Only x86 has stores that bypass the cache, so no other CPU is asked.
#[cfg(not(target_arch = "x86_64"))]
fn last_cache_bytes() -> Option<usize> {
    None
}
