//! A bounded cache of what has been worked out for a graph. A plan keeps its own part alive.

use std::{
    hash::Hash,
    num::NonZeroUsize,
    sync::{LazyLock, Mutex, PoisonError},
};

use lru::LruCache;
use rustc_hash::FxBuildHasher;

const ENTRIES: NonZeroUsize = NonZeroUsize::new(256).expect("it is not zero");

pub struct Recent<K, V>(LazyLock<Mutex<LruCache<K, V, FxBuildHasher>>>);

impl<K: Hash + Eq, V: Clone> Recent<K, V> {
    pub const fn new() -> Self {
        Self(LazyLock::new(|| Mutex::new(LruCache::with_hasher(ENTRIES, FxBuildHasher))))
    }

    /// No other thread waits for `make`.
    pub fn get_or_make(&self, key: K, make: impl FnOnce() -> V) -> V {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = lock().get(&key) {
            return known.clone();
        }
        let made = make();
        lock().put(key, made.clone());
        made
    }
}
