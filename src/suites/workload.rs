//! `Workload`, which the harness drives, and `Operation`, the work on streams that most cases consist of.

use std::time::Instant;

use super::buffer::Expected;
use crate::backend::{Result, Stream};
use crate::model::Nanos;

/// The time of one batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Timing {
    pub total: Nanos,
    pub slowest_thread: Option<Nanos>,
    /// The part of the total in which calls that should not wait for the device were being made.
    pub queueing: Option<Nanos>,
}

impl Timing {
    pub fn of(total: impl Into<Nanos>) -> Self {
        Self { total: total.into(), ..Self::default() }
    }
}

impl std::ops::AddAssign for Timing {
    fn add_assign(&mut self, other: Self) {
        self.total += other.total;
        for (sum, more) in
            [(&mut self.slowest_thread, other.slowest_thread), (&mut self.queueing, other.queueing)]
        {
            if let Some(more) = more {
                *sum.get_or_insert_default() += more;
            }
        }
    }
}

/// A case that is set up and warm. Each sample is one `reset`, some batches, and one `check`.
pub trait Workload {
    /// Poisons the destinations, so that only later batches can make them right.
    fn reset(&mut self) -> Result<()>;
    fn time_batch(&mut self) -> Result<Timing>;
    /// Checks what the batches since the last `reset` wrote.
    fn check(&mut self) -> Result<()>;
    /// Checks the sources and the guard bands, and releases what can fail to be released. Nothing
    /// writes those again, so damage from any sample still shows here.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// Queues one operation. It is made before the clock starts, so it has nothing left to allocate.
pub type Routine<'a> = Box<dyn Fn() -> Result<()> + 'a>;

/// Work that is queued on streams, which either clock can time.
pub trait Operation: Sized {
    /// Every stream that the routine uses. The first one carries the device clock's events.
    fn streams(&self) -> Vec<&Stream>;
    fn routine(&self) -> Result<Routine<'_>>;
    /// The buffers that the routine only reads.
    fn inputs(&self) -> Vec<Expected<'_>>;
    /// The buffers that it writes, with what they hold afterwards.
    fn outputs(&self) -> Vec<Expected<'_>>;

    fn reset(&self) -> Result<()> {
        self.outputs().iter().try_for_each(|output| output.buffer.poison())
    }

    /// Whether the routine should return without waiting for the device.
    fn is_asynchronous(&self) -> bool {
        true
    }

    /// Whether no stream's work can finish before that of all the others has been started.
    fn streams_are_interdependent(&self) -> bool {
        false
    }

    /// Whether the operation overwrites its input. If so, repeating it compounds the result. It is then
    /// checked by one more pass, on new data.
    fn overwrites_its_input(&self) -> bool {
        false
    }

    /// Fills the inputs for that checking pass.
    fn fill_with_new_data(&mut self) -> Result<()> {
        Ok(())
    }

    /// Releases what can fail to be released.
    fn release(self) -> Result<()> {
        Ok(())
    }

    /// Queues `batch` operations, and waits.
    fn run(&self, batch: u32, pace: Pace) -> Result<BatchInstants> {
        let (routine, streams) = (self.routine()?, self.streams());
        let start = Instant::now();
        for left in (0..batch).rev() {
            routine()?;
            if left > 0 && pace == Pace::OneByOne {
                wait_for(&streams)?;
            }
        }
        let queued = Instant::now();
        wait_for(&streams).map(|()| BatchInstants { start, queued, end: Instant::now() })
    }
}

/// When a batch began, when its last call returned, and when its work was done.
pub struct BatchInstants {
    pub start: Instant,
    pub queued: Instant,
    pub end: Instant,
}

pub fn wait_for(streams: &[&Stream]) -> Result<()> {
    streams.iter().try_for_each(|stream| stream.synchronize())
}

pub fn check_outputs(operation: &impl Operation) -> Result<()> {
    operation.outputs().iter().try_for_each(Expected::check_data)
}

/// Does what [`Workload::finish`] describes, for an operation.
pub fn finish(operation: impl Operation) -> Result<()> {
    let (inputs, outputs) = (operation.inputs(), operation.outputs());
    outputs.iter().chain(&inputs).try_for_each(|expected| expected.buffer.expect_guards())?;
    inputs.iter().try_for_each(Expected::check_data)?;
    operation.release()
}

/// When the host clock waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// Once, after the whole batch.
    BackToBack,
    OneByOne,
}
