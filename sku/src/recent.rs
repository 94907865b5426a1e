//! A bounded cache, for what is slow to work out and cheap to clone.

use std::{
    borrow::Borrow,
    hash::Hash,
    num::NonZeroUsize,
    sync::{LazyLock, Mutex, PoisonError},
};

use lru::LruCache;
use rustc_hash::FxBuildHasher;

/// Keeps the `ENTRIES` values that were used last.
pub struct Recent<K, V, const ENTRIES: usize = 256>(LazyLock<Mutex<LruCache<K, V, FxBuildHasher>>>);

impl<K: Hash + Eq, V: Clone, const ENTRIES: usize> Recent<K, V, ENTRIES> {
    /// An empty cache.
    #[expect(clippy::new_without_default, reason = "statics need a const constructor")]
    pub const fn new() -> Self {
        Self(LazyLock::new(|| {
            let entries = const { NonZeroUsize::new(ENTRIES).expect("a cache has room") };
            Mutex::new(LruCache::with_hasher(entries, FxBuildHasher))
        }))
    }

    /// The key's value. No other thread waits for `make`, and its errors are not kept.
    #[inline]
    pub fn get_or_make<Q, E>(&self, key: &Q, make: impl FnOnce() -> Result<V, E>) -> Result<V, E>
    where
        Q: ?Sized + Hash + Eq + ToOwned<Owned = K>,
        K: Borrow<Q>,
    {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = lock().get(key) {
            return Ok(known.clone());
        }
        let made = make()?;
        lock().put(key.to_owned(), made.clone());
        Ok(made)
    }
}
