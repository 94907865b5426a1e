//! Where helpers get their threads: from a pool of skudo's own, or from one that the host has lent.

use std::sync::{Arc, PoisonError, RwLock};

use once_cell::sync::OnceCell;
use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::cores;

/// Without this, a helper's stack would follow `RUST_MIN_STACK`, which a host may set too low for the tiles.
const STACK_BYTES: usize = 2 << 20;

type Spawn = Arc<dyn Fn(Box<dyn FnOnce() + Send>) + Send + Sync>;

static LENT: RwLock<Option<Spawn>> = RwLock::new(None);

/// From now on, every CPU device gets its helpers from the host's pool. `spawn` should start a task on one of its threads,
/// with a stack of at least 1 MiB, such as `lend_threads(rayon::spawn)` does.
///
/// A run never waits for a task to start, so the pool may be busy, and its own threads may call. A task ends a few
/// microseconds after the last run that it helps with. One that is dropped costs that helper for good.
pub fn lend_threads(spawn: impl Fn(Box<dyn FnOnce() + Send>) + Send + Sync + 'static) {
    *LENT.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(spawn));
}

/// The pool of skudo's own starts on first need.
pub struct Helpers {
    count: usize,
    own: OnceCell<Option<ThreadPool>>,
}

impl Helpers {
    pub fn new(count: usize) -> Self {
        Self { count, own: OnceCell::new() }
    }

    /// Starts a task, which is told whether its thread is lent.
    pub fn spawn(&self, task: impl FnOnce(bool) + Send + 'static) {
        let lent = LENT.read().unwrap_or_else(PoisonError::into_inner).clone();
        if let Some(spawn) = lent {
            spawn(Box::new(|| task(true)));
        } else if let Some(own) = self.own.get_or_init(|| self.start()) {
            own.spawn(|| task(false));
        }
    }

    fn start(&self) -> Option<ThreadPool> {
        let builder = ThreadPoolBuilder::new()
            .num_threads(self.count)
            .thread_name(|n| format!("skudo-{n}"))
            .stack_size(STACK_BYTES)
            .start_handler(|_| cores::unpin());
        builder.build().inspect_err(|error| tracing::warn!(%error, "no threads, so every run is serial")).ok()
    }
}
