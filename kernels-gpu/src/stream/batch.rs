//! Many runs in one launch. Their arguments are too many for a kernel's, so they go through a table on the device,
//! which is written again only where they change.

use std::{
    mem,
    sync::{Mutex, PoisonError},
};

use skudo_graph::backend::{Buffer, Kernel, Launch};
use skudo_sku::Result;

use super::{
    Stream,
    buffer::DeviceBuffer,
    kernel::{LAUNCH, Ready, pointer},
};
use crate::schedule::{Dispatch, Schedule, Table};

/// A plan starts with this much room, which serves a thousand members of most regions. More make a run allocate, once.
const USUAL_BYTES: usize = 128 << 10;

pub struct StreamBatch<S: Stream> {
    ready: Ready<S>,
    upload: Ready<S>,
    member: Schedule,
    /// The lock keeps another thread's uploads from landing between this one's and its launch.
    tables: Mutex<Tables<S>>,
}

struct Tables<S: Stream> {
    next: Table,
    /// What `device` holds, once the queued work is done.
    uploaded: Table,
    device: DeviceBuffer<S>,
    /// Whether a graph reads `device`, which then may not change.
    is_captured: bool,
    /// Earlier tables. A graph may read one, and freeing one may wait for the GPU.
    retired: Vec<DeviceBuffer<S>>,
}

impl<S: Stream> StreamBatch<S> {
    pub fn new(ready: Ready<S>, upload: Ready<S>, member: Schedule) -> Result<Self> {
        let tables = Tables {
            next: Table::default(),
            uploaded: Table::default(),
            device: DeviceBuffer::zeroed(&ready.tenant.queue, USUAL_BYTES)?,
            is_captured: false,
            retired: Vec::new(),
        };
        Ok(Self { ready, upload, member, tables: Mutex::new(tables) })
    }

    fn upload(&self, tables: &mut Tables<S>, bytes: usize) -> Result<()> {
        let queue = &self.ready.tenant.queue;
        if tables.is_captured || bytes > tables.device.len() {
            tables.retired.push(mem::replace(&mut tables.device, DeviceBuffer::zeroed(queue, 2 * bytes)?));
            tables.is_captured = false;
            tables.uploaded.clear();
        }
        let outcome = queue.call(LAUNCH, |stream| {
            tables.next.uploads(&tables.uploaded, tables.device.base().addr()).try_for_each(|mut argument| {
                // SAFETY: the buffer has room for each whole part, and its release is ordered after this.
                unsafe { self.upload.launch(stream, Dispatch { argument: &mut argument, blocks: 1 }) }
            })
        });
        mem::swap(&mut tables.next, &mut tables.uploaded);
        outcome.inspect_err(|_| tables.uploaded.clear())
    }
}

impl<S: Stream> Kernel for StreamBatch<S> {
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_batch(std::slice::from_ref(launch)) }
    }

    fn loop_shape(&self) -> String {
        self.ready.loop_shape()
    }

    fn source(&self) -> String {
        self.ready.code.source()
    }

    unsafe fn launch_batch(&self, members: &[Launch<'_>]) -> Result<()> {
        let (tables, queue) =
            (&mut *self.tables.lock().unwrap_or_else(PoisonError::into_inner), &self.ready.tenant.queue);
        tables.next.clear();
        for member in members {
            self.member
                .dispatch(member, pointer, |dispatch| tables.next.push(dispatch, self.member.sizes()))?;
        }
        let is_new = !tables.next.equals(&tables.uploaded);
        let (capturing, bytes) =
            queue.call(LAUNCH, |stream| match (stream.is_capturing()?, tables.next.device_bytes()) {
                (_, None) => Err("the batch is too large for one launch; split it in two".to_owned()),
                (true, _) if is_new => {
                    Err("a batch can be captured only as it last ran; run it once before".to_owned())
                }
                (capturing, Some(bytes)) => Ok((capturing, bytes)),
            })?;
        if is_new {
            self.upload(tables, bytes)?;
        }
        tables.is_captured |= capturing;
        let dispatch = tables.uploaded.dispatch(tables.device.base().addr());
        // SAFETY: the caller's promise covers every member, and the table's release is ordered after the launch.
        queue.call(LAUNCH, |stream| unsafe { self.ready.launch(stream, dispatch) })
    }
}
