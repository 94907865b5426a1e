//! Events, which carry a point in one stream to another stream or to the host.

use super::streams::Mark;
use super::{Handle, Kind, Machine, Result, Work};

pub struct Event {
    pub device: usize,
    record: Record,
}

#[derive(Clone, Copy)]
enum Record {
    Never,
    At(Mark),
    InCapture(Handle),
}

impl Machine {
    pub fn create_event(&mut self, device: usize) -> Handle {
        self.events.insert(Event { device, record: Record::Never })
    }

    pub fn record_event(&mut self, event: Handle, stream: Handle) -> Result {
        if self.events.get(event)?.device != self.stream(stream)?.device {
            return Err(Kind::InvalidHandle.because("the event and the stream are of different contexts"));
        }
        self.events.get(event)?.record = match self.capture_id(stream)? {
            Some(capture) => Record::InCapture(capture),
            None => Record::At(self.mark(stream)?),
        };
        Ok(())
    }

    pub fn wait_for_event(&mut self, stream: Handle, event: Handle) -> Result {
        match (self.events.get(event)?.record, self.capture_id(stream)?) {
            (Record::Never, _) => Ok(()),
            (Record::At(mark), None) => self.submit(stream, Work::Wait(mark)),
            (Record::InCapture(recorded), Some(current)) if recorded == current => Ok(()),
            (Record::InCapture(_), None) => Err(Kind::CapturedEvent
                .because("the event's capture has ended, or would fork, which is not simulated")),
            (_, Some(_)) => {
                let refusal = self.forbid_if_captured(stream, "a wait for uncaptured work");
                refusal.map_err(|fault| fault.with_kind(Kind::CaptureIsolation))
            }
        }
    }

    pub fn synchronize_event(&mut self, event: Handle) -> Result {
        self.forbid_during_capture("a synchronisation")?;
        let &mut Event { device, record } = self.events.get(event)?;
        match record {
            Record::Never => {}
            Record::At(mark) => self.run_until(mark),
            Record::InCapture(_) => {
                return Err(Kind::CapturedEvent.because("the event was recorded in a capture"));
            }
        }
        self.check_health(device)
    }

    /// Answers for the work so far, and then runs the rest, so that a loop that polls ends.
    pub fn query_event(&mut self, event: Handle) -> Result {
        let record = self.events.get(event)?.record;
        let pending = matches!(record, Record::At(mark) if !self.has_passed(mark));
        self.synchronize_event(event)?;
        if pending { Err(Kind::NotReady.quietly()) } else { Ok(()) }
    }
}
