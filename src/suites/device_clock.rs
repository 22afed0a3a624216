//! The device clock: events around a batch that is queued behind a start gate.

use std::time::Duration;

use super::workload::Operation;
use crate::backend::{Event, Fault, Gate, Result, Runtime};
use crate::model::Nanos;

/// How long the gate waits in each trial of whether an operation can be queued behind it. A busy host can
/// miss the first, and calls that wait for the device outlast both.
const TRIAL_TIMEOUTS: [Duration; 2] = [Duration::from_millis(3), Duration::from_millis(50)];
const GATE_TIMEOUT: Duration = Duration::from_secs(2);

/// Both events of an interval must belong to one device, so the other streams start on an event
/// of the first, and are joined back onto it.
pub struct DeviceClock {
    /// This is `None` if the operation's calls wait for the device. Its time then includes the pace of
    /// queueing.
    gate: Option<Gate>,
    start: Event,
    stop: Event,
    done: Vec<Event>,
}

impl DeviceClock {
    pub fn new(runtime: Runtime, operation: &impl Operation) -> Result<Self> {
        let (gate, streams) = (Gate::new(runtime)?, operation.streams());
        let done = streams[1..].iter().map(|stream| Event::ordering(runtime, stream.device()));
        let this = Self {
            gate: None,
            start: Event::timed(runtime, streams[0].device())?,
            stop: Event::timed(runtime, streams[0].device())?,
            done: done.collect::<Result<_>>()?,
        };
        for timeout in TRIAL_TIMEOUTS {
            if this.run(operation, 1, Some((&gate, timeout)))? {
                return Ok(Self { gate: Some(gate), ..this });
            }
        }
        Ok(this)
    }

    pub fn has_a_gate(&self) -> bool {
        self.gate.is_some()
    }

    pub fn time(&self, operation: &impl Operation, batch: u32) -> Result<Nanos> {
        if self.run(operation, batch, self.gate.as_ref().map(|gate| (gate, GATE_TIMEOUT)))? {
            return self.stop.since(&self.start);
        }
        Err(Fault::Device(
            "the start gate gave up: queueing a batch waited for the device, as it does under some \
             profilers and debuggers; select the `*clock=host*` cases there"
                .into(),
        ))
    }

    /// Runs one batch between the events. Returns false if the gate gave up.
    fn run(&self, operation: &impl Operation, batch: u32, gate: Option<(&Gate, Duration)>) -> Result<bool> {
        let (routine, streams) = (operation.routine()?, operation.streams());
        let (timing, others) = (streams[0], &streams[1..]);
        let queue = || {
            self.start.record(timing)?;
            others.iter().try_for_each(|stream| stream.wait(&self.start))?;
            (0..batch).try_for_each(|_| routine())?;
            for (stream, done) in others.iter().zip(&self.done) {
                done.record(stream)?;
                timing.wait(done)?;
            }
            self.stop.record(timing)
        };
        match gate {
            Some((gate, timeout)) => gate.hold(timing, timeout, queue),
            None => queue().and_then(|()| timing.synchronize()).map(|()| true),
        }
    }
}
