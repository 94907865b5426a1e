//! The cores that the process may use, whichever thread asks.
//!
//! On Linux only threads have an affinity, and a new thread inherits its parent's. A host that pins its threads would
//! otherwise leave the pool on the one core of the thread that happened to start it.

use std::{num::NonZeroUsize, sync::LazyLock, thread};

pub use affinity::unpin;

/// How many there are, within any quota of the process's control group.
pub fn count() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| {
        let count = || thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let count_unpinned = move || {
            unpin();
            count()
        };
        // The caller's own affinity must not change, even for a moment.
        let counter = affinity::is_pinned().then(|| thread::Builder::new().spawn(count_unpinned));
        counter.and_then(|counter| counter.ok()?.join().ok()).unwrap_or_else(count)
    });
    *COUNT
}

#[cfg(target_os = "linux")]
mod affinity {
    use std::sync::OnceLock;

    use rustix::{
        process::getpid,
        thread::{CpuSet, sched_getaffinity, sched_setaffinity},
    };

    #[used]
    // SAFETY: the loader calls this function before `main`, and it only makes system calls and sets a static.
    #[unsafe(link_section = ".init_array")]
    static ON_LOAD: extern "C" fn() = {
        extern "C" fn remember() {
            of_process();
        }
        remember
    };

    /// As it was when skudo was loaded, before `main` could pin itself. Any thread may load a shared library, so
    /// this asks for the main thread's.
    fn of_process() -> Option<&'static CpuSet> {
        static CORES: OnceLock<Option<CpuSet>> = OnceLock::new();
        CORES.get_or_init(|| sched_getaffinity(Some(getpid())).ok()).as_ref()
    }

    pub fn is_pinned() -> bool {
        sched_getaffinity(None).ok().as_ref() != of_process()
    }

    /// Lets the calling thread run on all of the process's cores.
    pub fn unpin() {
        if let Some(Err(error)) = of_process().map(|cores| sched_setaffinity(None, cores)) {
            tracing::warn!(%error, "a helper thread keeps the affinity of the thread that started it");
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod affinity {
    pub fn is_pinned() -> bool {
        false
    }

    pub fn unpin() {}
}
