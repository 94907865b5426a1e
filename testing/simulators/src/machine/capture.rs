//! Capturing one stream's work into a graph, and replaying it.

use std::cell::Cell;

use super::streams::Stream;
use super::{Handle, Kind, Machine, Result, StreamKind, Work, fresh_handle, this_thread};

/// Which threads must keep from calls that a graph could not replay.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CaptureMode {
    Global,
    ThreadLocal,
    Relaxed,
}

thread_local! {
    static THREAD_MODE: Cell<CaptureMode> = const { Cell::new(CaptureMode::Global) };
}

impl CaptureMode {
    pub fn from_number(mode: u32) -> Result<Self> {
        let known = [Self::Global, Self::ThreadLocal, Self::Relaxed].get(mode as usize).copied();
        known.ok_or_else(|| Kind::InvalidValue.because(format!("unknown capture mode {mode}")))
    }

    /// Sets which captures bind this thread, and gives back the old setting.
    pub fn exchange(mode: &mut u32) -> Result {
        *mode = THREAD_MODE.replace(Self::from_number(*mode)?) as u32;
        Ok(())
    }
}

/// CUDA and HIP number these alike.
pub enum CaptureStatus {
    None,
    Active,
    Invalidated,
}

pub struct Capture {
    id: Handle,
    mode: CaptureMode,
    thread: Handle,
    invalidated: bool,
    work: Vec<Work>,
}

#[derive(Clone)]
pub struct Graph {
    device: usize,
    work: Vec<Work>,
}

impl Capture {
    pub(super) fn record(&mut self, work: Work) -> Result {
        self.check_valid()?;
        self.work.push(work);
        Ok(())
    }

    fn check_valid(&self) -> Result {
        if self.invalidated { Err(Kind::CaptureInvalidated.quietly()) } else { Ok(()) }
    }

    fn binds_this_thread(&self) -> bool {
        let is_ours = self.mode != CaptureMode::Relaxed && self.thread == this_thread();
        match THREAD_MODE.get() {
            CaptureMode::Global => is_ours || self.mode == CaptureMode::Global,
            CaptureMode::ThreadLocal => is_ours,
            CaptureMode::Relaxed => false,
        }
    }
}

impl Machine {
    pub fn begin_capture(&mut self, stream: Handle, mode: CaptureMode) -> Result {
        let stream = self.stream(stream)?;
        if stream.kind == StreamKind::Default {
            return Err(Kind::ForbiddenInCapture.because("the default stream cannot be captured"));
        }
        if stream.capture.is_some() {
            return Err(Kind::IllegalState.because("the stream is already being captured"));
        }
        let (id, thread) = (fresh_handle(), this_thread());
        stream.capture = Some(Capture { id, mode, thread, invalidated: false, work: Vec::new() });
        Ok(())
    }

    pub fn end_capture(&mut self, stream: Handle) -> Result<Handle> {
        let stream = self.stream(stream)?;
        let device = stream.device;
        let capture =
            stream.capture.take().ok_or_else(|| Kind::IllegalState.because("no capture was begun"))?;
        if capture.mode != CaptureMode::Relaxed && capture.thread != this_thread() {
            return Err(Kind::CaptureWrongThread.because("another thread began the capture"));
        }
        capture.check_valid()?;
        Ok(self.graphs.insert(Graph { device, work: capture.work }))
    }

    pub fn capture_status(&mut self, stream: Handle) -> Result<CaptureStatus> {
        Ok(match &self.stream(stream)?.capture {
            None => CaptureStatus::None,
            Some(capture) if capture.invalidated => CaptureStatus::Invalidated,
            Some(_) => CaptureStatus::Active,
        })
    }

    /// Whether this is a default stream, and a blocking stream of any device is being captured.
    pub fn is_held_up_by_capture(&mut self, stream: Handle) -> Result<bool> {
        Ok(self.stream(stream)?.kind == StreamKind::Default
            && self.streams.iter().any(|(_, it)| it.kind == StreamKind::Blocking && it.capture.is_some()))
    }

    pub fn launch_graph(&mut self, executable: Handle, stream: Handle) -> Result {
        self.forbid_if_captured(stream, "a graph launch")?;
        let graph = self.executables.get(executable)?.clone();
        if graph.device != self.stream(stream)?.device {
            return Err(Kind::InvalidValue.because("the graph was captured in another context"));
        }
        for work in &graph.work {
            if let Work::Launch(launch) = work {
                self.modules.get(launch.module).map_err(|it| it.at("a graph's kernel has been unloaded"))?;
            }
        }
        for work in graph.work {
            if let Work::Allocate(address) | Work::Free(address) = work {
                self.memory.set_held(address, matches!(work, Work::Allocate(_)));
            }
            self.enqueue(stream, work)?;
        }
        Ok(())
    }

    pub(super) fn capture_id(&mut self, stream: Handle) -> Result<Option<Handle>> {
        Ok(self.stream(stream)?.capture.as_ref().map(|capture| capture.id))
    }

    /// Refuses an action that no capture of this stream allows.
    pub(super) fn forbid_if_captured(&mut self, stream: Handle, action: &str) -> Result {
        let Some(id) = self.capture_id(stream)? else { return Ok(()) };
        self.forbid_captures(Kind::ForbiddenInCapture, action, |it| {
            it.capture.as_ref().is_some_and(|it| it.id == id)
        })
    }

    /// Refuses an action that any capture's mode forbids to the calling thread.
    pub(super) fn forbid_during_capture(&mut self, action: &str) -> Result {
        let binds = |stream: &Stream| stream.capture.as_ref().is_some_and(Capture::binds_this_thread);
        self.forbid_captures(Kind::ForbiddenInCapture, action, binds)
    }

    /// Fails if any of the chosen streams is being captured, and invalidates those captures.
    pub(super) fn forbid_captures(
        &mut self,
        kind: Kind,
        action: &str,
        chosen: impl Fn(&Stream) -> bool,
    ) -> Result {
        let mut outcome = Ok(());
        for capture in self.streams.values_mut().filter(|it| chosen(it)).filter_map(|it| it.capture.as_mut())
        {
            capture.invalidated = true;
            outcome = Err(kind.because(format!("{action} during capture")));
        }
        outcome
    }
}
