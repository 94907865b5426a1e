//! Opaque names for objects and threads. None is ever reused, so a stale one is always caught.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Kind, Result};

pub type Handle = usize;

pub fn fresh_handle() -> Handle {
    // Starts above the small numbers that stand for default streams.
    static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
    NEXT.fetch_add(16, Ordering::Relaxed)
}

/// Names the calling thread, even while its thread-locals are being destroyed.
pub fn this_thread() -> Handle {
    thread_local!(static THREAD: Handle = fresh_handle());
    THREAD.with(|thread| *thread)
}

/// The live objects of one kind.
pub struct Table<T> {
    noun: &'static str,
    entries: BTreeMap<Handle, T>,
}

impl<T> Table<T> {
    pub fn new(noun: &'static str) -> Self {
        Self { noun, entries: BTreeMap::new() }
    }

    pub fn insert(&mut self, value: T) -> Handle {
        let handle = fresh_handle();
        self.entries.insert(handle, value);
        handle
    }

    pub fn find(&mut self, handle: Handle) -> Option<&mut T> {
        self.entries.get_mut(&handle)
    }

    pub fn get(&mut self, handle: Handle) -> Result<&mut T> {
        let noun = self.noun;
        self.find(handle).ok_or_else(|| Kind::InvalidHandle.because(format!("no live {noun} is {handle:#x}")))
    }

    pub fn remove(&mut self, handle: Handle) -> Result {
        self.get(handle)?;
        self.entries.remove(&handle);
        Ok(())
    }

    /// Returns how many went.
    pub fn remove_where(&mut self, doomed: impl Fn(&T) -> bool) -> usize {
        self.entries.extract_if(.., |_, value| doomed(value)).count()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.entries.values_mut()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Handle, &T)> {
        self.entries.iter().map(|(&handle, value)| (handle, value))
    }
}
