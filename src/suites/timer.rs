//! Timing an operation: by either clock, and launched call by call or as a graph.

use super::SetupContext;
use super::device_clock::DeviceClock;
use super::graphs::Graphs;
use super::planner::Prepared;
use super::workload::{BatchInstants, Operation, Pace, Timing, Workload, check_outputs, finish};
use crate::backend::Result;
use crate::model::Clock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launch {
    Eager,
    /// The whole batch is captured beforehand, as a graph for each stream.
    Graph,
}

/// How to time an [`Operation`].
#[derive(Clone, Copy, Debug)]
pub struct Timer {
    pub clock: Clock,
    pub batch: u32,
    pub pace: Pace,
    pub launch: Launch,
}

impl Timer {
    pub fn new(clock: Clock, batch: u32) -> Self {
        Self { clock, batch, pace: Pace::BackToBack, launch: Launch::Eager }
    }

    pub fn one_by_one(batch: u32) -> Self {
        Self { pace: Pace::OneByOne, ..Self::new(Clock::Host, batch) }
    }

    /// Launches the batch as graphs. The cost of launching is what is measured, so this uses the host clock.
    pub fn graph(batch: u32) -> Self {
        Self { launch: Launch::Graph, ..Self::new(Clock::Host, batch) }
    }

    /// Makes one untimed, ungated pass first: runtimes map buffers and connect peers on first use.
    pub fn prepare(self, operation: impl Operation + 'static, context: &mut SetupContext) -> Prepared {
        operation.run(1, self.pace)?;
        let method = match (self.launch, self.clock) {
            (Launch::Graph, _) => TimingMethod::Graphs {
                batch: Graphs::new(context, &operation, self.batch)?,
                once: operation
                    .overwrites_its_input()
                    .then(|| Graphs::new(context, &operation, 1))
                    .transpose()?,
            },
            (Launch::Eager, Clock::Device) => {
                let clock = DeviceClock::new(context.runtime, &operation)?;
                if !clock.has_a_gate() {
                    context
                        .setup_info
                        .facts
                        .insert("start_gate".into(), "not used, since the calls wait for the device".into());
                }
                TimingMethod::Device(clock)
            }
            (Launch::Eager, Clock::Host) => TimingMethod::Host,
        };
        Ok(Box::new(Timed { method, operation, timer: self }))
    }
}

enum TimingMethod {
    Host,
    Device(DeviceClock),
    /// An operation that is checked by one more pass needs a graph of that pass too.
    Graphs {
        batch: Graphs,
        once: Option<Graphs>,
    },
}

struct Timed<O> {
    /// This field comes first, so that graphs are destroyed before their buffers.
    method: TimingMethod,
    operation: O,
    timer: Timer,
}

impl<O: Operation> Workload for Timed<O> {
    fn reset(&mut self) -> Result<()> {
        self.operation.reset()
    }

    fn time_batch(&mut self) -> Result<Timing> {
        let Self { operation, timer, method } = self;
        match method {
            TimingMethod::Host => {
                let BatchInstants { start, queued, end } = operation.run(timer.batch, timer.pace)?;
                let never_waits = operation.is_asynchronous() && timer.pace == Pace::BackToBack;
                Ok(Timing {
                    queueing: never_waits.then(|| (queued - start).into()),
                    ..Timing::of(end - start)
                })
            }
            TimingMethod::Device(clock) => clock.time(operation, timer.batch).map(Timing::of),
            TimingMethod::Graphs { batch, .. } => batch.time(operation).map(Timing::of),
        }
    }

    fn check(&mut self) -> Result<()> {
        if self.operation.overwrites_its_input() {
            self.operation.fill_with_new_data()?;
            match &mut self.method {
                TimingMethod::Graphs { once: Some(once), .. } => once.time(&self.operation).map(drop)?,
                _ => self.operation.run(1, self.timer.pace).map(drop)?,
            }
        }
        check_outputs(&self.operation)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        drop(self.method);
        finish(self.operation)
    }
}
