//! The kernels that are loaded in one context.
//!
//! A captured graph may launch a kernel long after its plan is gone, so neither a SKU nor a region that has been
//! captured is ever unloaded. Past [`KEPT_REGIONS`], other regions are, once no plan or stream can be using them.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError, TryLockError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use skudo_ops::gpu::Shape;
use skudo_sku::{MemorySpace, Result};

use super::{Module, Status, Stream, queue::Queue};
use crate::{Code, KEPT_REGIONS, Origin};

/// The kernels that are loaded in one context.
#[derive(Debug, Default)]
pub struct LoadedKernels(Mutex<Cache>);

#[derive(Debug, Default)]
struct Cache {
    entries: HashMap<(Origin, Shape), Entry>,
    /// A lock for each kernel that is being loaded. Compiling can take seconds, so it holds up only those who want
    /// the same kernel.
    loading: HashMap<(Origin, Shape), Arc<Mutex<()>>>,
    clock: u64,
}

#[derive(Debug)]
struct Entry {
    /// Each plan that uses the kernel holds this too.
    loaded: Arc<Loaded>,
    last_planned: u64,
    /// The streams that may still have a launch of it queued.
    streams: Vec<MemorySpace>,
}

#[derive(Debug)]
pub struct Loaded {
    pub module: Module,
    /// Set for a kernel that must never be unloaded.
    pub pinned: AtomicBool,
}

impl Entry {
    fn is_unused(&self) -> bool {
        Arc::strong_count(&self.loaded) == 1 && !self.loaded.pinned.load(Relaxed)
    }
}

impl LoadedKernels {
    fn lock(&self) -> MutexGuard<'_, Cache> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A device's or a plan's hold on its stream's regions. The last one to go releases them.
#[derive(Debug)]
pub struct Tenant<S: Stream> {
    pub queue: Queue<S>,
    has_regions: AtomicBool,
}

impl<S: Stream> Tenant<S> {
    pub fn new(queue: Queue<S>) -> Self {
        Self { queue, has_regions: AtomicBool::new(false) }
    }

    /// The kernel, which is loaded now if it is not yet.
    pub fn load(&self, code: &Code) -> Result<Arc<Loaded>> {
        let (kernels, key) = (self.queue.0.loaded(), (code.origin.clone(), code.shape));
        let (space, is_region) = (self.queue.0.space(), matches!(code.origin, Origin::Region(_)));
        self.has_regions.fetch_or(is_region, Relaxed);
        loop {
            let mut cache = kernels.lock();
            if let Some(loaded) = cache.find(&key, is_region.then_some(space)) {
                return Ok(loaded);
            }
            let gate = cache.loading.entry(key.clone()).or_default().clone();
            let turn = match gate.try_lock() {
                Ok(turn) => turn,
                Err(TryLockError::Poisoned(turn)) => turn.into_inner(),
                Err(TryLockError::WouldBlock) => {
                    drop(cache);
                    drop(gate.lock());
                    continue;
                }
            };
            drop(cache);
            // Drivers before CUDA 12.3 cannot load during a capture.
            let module = self.queue.call_outside_capture("load a kernel", |stream| {
                kernels.lock().make_room(stream)?;
                stream.load(code)
            });
            let mut cache = kernels.lock();
            cache.loading.remove(&key);
            drop(turn);
            let loaded = Arc::new(Loaded { module: module?, pinned: AtomicBool::new(!is_region) });
            let entry = Entry { loaded: loaded.clone(), last_planned: cache.clock, streams: vec![space] };
            cache.entries.insert(key, entry);
            return Ok(loaded);
        }
    }
}

impl<S: Stream> Drop for Tenant<S> {
    fn drop(&mut self) {
        if *self.has_regions.get_mut() {
            // If this fails, the regions only stay loaded.
            let _ = self
                .queue
                .call_outside_capture("finish its work", |stream| stream.loaded().lock().settle(stream));
        }
    }
}

impl Cache {
    /// A loaded kernel, which is noted as just planned, and for a region on which stream.
    fn find(&mut self, key: &(Origin, Shape), stream: Option<MemorySpace>) -> Option<Arc<Loaded>> {
        self.clock += 1;
        let entry = self.entries.get_mut(key)?;
        entry.last_planned = self.clock;
        entry.streams.extend(stream.filter(|space| !entry.streams.contains(space)));
        Some(entry.loaded.clone())
    }

    /// Waits for a stream, which then has no launch of an unused kernel left.
    fn settle(&mut self, stream: &impl Stream) -> Status {
        // A plan that is dropped during the wait may have launched after the wait began.
        let unused: Vec<_> = self.entries.values_mut().filter(|entry| entry.is_unused()).collect();
        stream.wait()?;
        for entry in unused {
            entry.streams.retain(|&space| space != stream.space());
        }
        Ok(())
    }

    /// Unloads the older half of the unused regions, once there are too many.
    fn make_room(&mut self, stream: &impl Stream) -> Status {
        let mut ages: Vec<_> =
            self.entries.values().filter(|entry| entry.is_unused()).map(|entry| entry.last_planned).collect();
        if ages.len() < KEPT_REGIONS {
            return Ok(());
        }
        ages.sort_unstable();
        self.settle(stream)?;
        self.entries.retain(|_, entry| {
            let is_due =
                entry.is_unused() && entry.streams.is_empty() && entry.last_planned < ages[ages.len() / 2];
            // SAFETY: no plan or graph holds the kernel, and every stream has been waited for since its last plan went.
            !is_due || unsafe { stream.unload(&entry.loaded.module) }.is_err()
        });
        Ok(())
    }
}
