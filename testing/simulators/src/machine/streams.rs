//! Queues of work. Nothing runs until something waits for it, so a missing dependency gives a wrong
//! answer every time.

use std::cmp::Reverse;
use std::collections::VecDeque;

use super::capture::Capture;
use super::{Handle, Kind, Machine, Result, Work, fresh_handle, this_thread};

const LEGACY_STREAM: Handle = 1;
const PER_THREAD_STREAM: Handle = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StreamKind {
    /// A device's legacy default stream, which takes turns with its blocking streams.
    Default,
    Blocking,
    NonBlocking,
}

impl StreamKind {
    /// Reads the flags that a stream is created with.
    pub fn from_flags(flags: u32) -> Result<Self> {
        let known = [Self::Blocking, Self::NonBlocking].get(flags as usize).copied();
        known.ok_or_else(|| Kind::InvalidValue.because(format!("unknown flags {flags:#x}")))
    }
}

pub struct Stream {
    pub device: usize,
    pub(super) kind: StreamKind,
    pub(super) capture: Option<Capture>,
    queue: VecDeque<Work>,
    /// How many pieces of work have left the queue.
    started: usize,
    /// Orders streams by when they last took work.
    last_used: Handle,
    /// A destroyed stream stays until its work has run.
    destroyed: bool,
}

/// The point in a stream after its first `position` pieces of work.
#[derive(Clone, Copy)]
pub struct Mark {
    stream: Handle,
    position: usize,
}

impl Stream {
    fn end(&self, handle: Handle) -> Mark {
        Mark { stream: handle, position: self.started + self.queue.len() }
    }

    fn takes_turns_with(&self, device: usize, kind: StreamKind) -> bool {
        use StreamKind::{Blocking, Default};
        self.device == device && matches!((self.kind, kind), (Default, Blocking) | (Blocking, Default))
    }
}

impl Machine {
    pub fn create_stream(&mut self, device: usize, kind: StreamKind) -> Handle {
        let queue = VecDeque::new();
        self.streams.insert(Stream {
            device,
            kind,
            capture: None,
            queue,
            started: 0,
            last_used: 0,
            destroyed: false,
        })
    }

    pub fn stream(&mut self, handle: Handle) -> Result<&mut Stream> {
        let stream = self.streams.get(handle)?;
        if stream.destroyed {
            Err(Kind::InvalidHandle.because("the stream is destroyed"))
        } else {
            Ok(stream)
        }
    }

    /// The stream that a host means. CUDA and HIP number the current device's default streams alike.
    pub fn named_stream(&mut self, name: Handle, current_device: Result<usize>) -> Result<Handle> {
        let (thread, kind) = match name {
            0 | LEGACY_STREAM => (None, StreamKind::Default),
            PER_THREAD_STREAM => (Some(this_thread()), StreamKind::Blocking),
            _ => return Ok(name),
        };
        let device = current_device?;
        if let Some(&stream) = self.devices[device].default_streams.get(&thread) {
            return Ok(stream);
        }
        let stream = self.create_stream(device, kind);
        self.devices[device].default_streams.insert(thread, stream);
        Ok(stream)
    }

    pub fn destroy_stream(&mut self, handle: Handle) -> Result {
        let stream = self.stream(handle)?;
        (stream.destroyed, stream.capture) = (true, None);
        self.streams.remove_where(|it| it.destroyed && it.queue.is_empty());
        Ok(())
    }

    pub fn synchronize_stream(&mut self, stream: Handle) -> Result {
        self.forbid_if_captured(stream, "a synchronisation")?;
        self.forbid_during_capture("a synchronisation")?;
        self.finish_stream(stream)
    }

    pub fn synchronize_device(&mut self, device: usize) -> Result {
        self.forbid_captures(Kind::ForbiddenInCapture, "a synchronisation", |it| it.device == device)?;
        self.forbid_during_capture("a synchronisation")?;
        self.drain(device);
        self.check_health(device)
    }

    pub(super) fn finish_stream(&mut self, stream: Handle) -> Result {
        let end = self.mark(stream)?;
        self.run_until(end);
        let device = self.stream(stream)?.device;
        self.check_health(device)
    }

    /// Runs the stream that took work last first: the order that a missing dependency least expects.
    pub fn drain(&mut self, device: usize) {
        let streams = self.streams.iter().filter(|(_, it)| it.device == device);
        let mut ends: Vec<_> = streams.map(|(handle, it)| (Reverse(it.last_used), it.end(handle))).collect();
        ends.sort_by_key(|(recency, _)| *recency);
        ends.into_iter().for_each(|(_, end)| self.run_until(end));
    }

    /// The point after everything that new work on the stream would follow.
    pub(super) fn mark(&mut self, handle: Handle) -> Result<Mark> {
        let &mut Stream { device, kind, .. } = self.stream(handle)?;
        let mut waits = Vec::new();
        if kind != StreamKind::NonBlocking {
            let rival = |other: &Stream| other.takes_turns_with(device, kind);
            self.forbid_captures(Kind::CaptureImplicit, "use of the default stream", rival)?;
            let busy = self.streams.iter().filter(|(_, it)| rival(it) && !it.queue.is_empty());
            waits.extend(busy.map(|(other, it)| Work::Wait(it.end(other))));
        }
        let stream = self.stream(handle)?;
        stream.queue.extend(waits);
        Ok(stream.end(handle))
    }

    pub(super) fn enqueue(&mut self, handle: Handle, work: Work) -> Result {
        self.mark(handle)?;
        if matches!(work, Work::Wait(mark) if self.has_passed(mark)) {
            return Ok(());
        }
        let stream = self.stream(handle)?;
        stream.last_used = fresh_handle();
        match work {
            // Freeing early is the harsher choice, and returns the host's memory.
            Work::Free(address) if stream.queue.is_empty() => self.memory.discard(address),
            _ => stream.queue.push_back(work),
        }
        Ok(())
    }

    pub(super) fn run_until(&mut self, mark: Mark) {
        while let Some(stream) = self.streams.find(mark.stream)
            && stream.started < mark.position
            && let Some(work) = stream.queue.pop_front()
        {
            stream.started += 1;
            let device = stream.device;
            self.perform(device, work);
        }
    }

    pub(super) fn has_passed(&mut self, mark: Mark) -> bool {
        self.streams.find(mark.stream).is_none_or(|stream| stream.started >= mark.position)
    }
}
