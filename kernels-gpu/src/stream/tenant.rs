//! Loads and unloads kernels.
//!
//! A captured graph may launch a kernel long after its plan is gone, so neither a SKU nor a region that has been
//! captured is ever unloaded. Past [`KEPT_REGIONS`], other regions are, once no plan or stream can be using them.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use skudo_sku::Result;

use super::{
    Function, Module, Status, Stream,
    loaded::{Cache, Loaded},
    queue::Queue,
};
use crate::{KEPT_REGIONS, Origin, shapes::LoopShape};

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

    /// The kernel, which `load` makes if it is not loaded yet.
    pub fn load(
        &self,
        key: (Origin, LoopShape),
        load: impl Fn(&S) -> Status<Module>,
    ) -> Result<(Arc<Loaded>, Function)> {
        let (kernels, space) = (self.queue.0.loaded(), self.queue.0.space());
        let is_region = matches!(key.0, Origin::Region(_));
        self.has_regions.fetch_or(is_region, Relaxed);
        let loaded = {
            let Cache { entries, clock } = &mut *kernels.lock();
            let entry = entries.entry(key).or_default();
            *clock += 1;
            entry.last_planned = *clock;
            entry.loaded.pinned.fetch_or(!is_region, Relaxed);
            entry.streams.extend((is_region && !entry.streams.contains(&space)).then_some(space));
            entry.loaded.clone()
        };
        // Drivers before CUDA 12.3 cannot load during a capture.
        let load = || {
            self.queue.call_outside_capture("load a kernel", |stream| {
                kernels.lock().make_room(stream)?;
                load(stream)
            })
        };
        let function = loaded.module.get_or_try_init(load)?.function;
        Ok((loaded, function))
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
            !is_due
                || entry.loaded.module.get().is_some_and(|module| unsafe { stream.unload(module) }.is_err())
        });
        Ok(())
    }
}
