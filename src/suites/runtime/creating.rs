//! Timing how long the runtime takes to create an object and destroy it again.

use std::time::Instant;

use super::DEVICE;
use crate::backend::{Event, Graph, Result, Runtime, Stream};
use crate::model::{Bytes, choice};
use crate::suites::planner::Prepared;
use crate::suites::transfer::Transfer;
use crate::suites::workload::{Operation, check_outputs, finish};
use crate::suites::{SetupContext, Timing, Workload};

const KERNELS_IN_A_GRAPH: usize = 8;

choice! {
    pub enum Object {
        Stream = "create_stream",
        Event = "create_event",
        /// A graph is captured, and then instantiated.
        Graph = "instantiate_graph",
    }
}

/// After each sample, one more object is made and must carry a copy through.
pub struct Creating {
    runtime: Runtime,
    object: Object,
    copy: Transfer,
}

impl Creating {
    pub const BATCH: u32 = 4;

    pub fn prepare(context: &mut SetupContext, object: Object) -> Prepared {
        let copy = Transfer::new(context, super::small_kernel(Bytes::kib(4)))?;
        let mut this = Self { runtime: context.runtime, object, copy };
        this.time_batch()?;
        Ok(Box::new(this))
    }

    fn stream(&self) -> Result<Stream> {
        Stream::non_blocking(self.runtime, DEVICE)
    }

    fn event(&self) -> Result<Event> {
        Event::timed(self.runtime, DEVICE)
    }

    fn graphs(&self) -> Result<Vec<Graph>> {
        let routine = self.copy.routine()?;
        Graph::capture(self.runtime, &self.copy.streams(), || {
            (0..KERNELS_IN_A_GRAPH).try_for_each(|_| routine())
        })
    }
}

impl Workload for Creating {
    fn reset(&mut self) -> Result<()> {
        self.copy.reset()
    }

    fn time_batch(&mut self) -> Result<Timing> {
        let start = Instant::now();
        for _ in 0..Self::BATCH {
            match self.object {
                Object::Stream => drop(self.stream()?),
                Object::Event => drop(self.event()?),
                Object::Graph => drop(self.graphs()?),
            }
        }
        Ok(Timing::of(start.elapsed()))
    }

    fn check(&mut self) -> Result<()> {
        let own = self.copy.streams()[0];
        match self.object {
            Object::Stream => {
                let stream = self.stream()?;
                self.copy.routine_on(&stream)?()?;
                stream.synchronize()?;
            }
            Object::Event => {
                let (event, waiter) = (self.event()?, self.stream()?);
                self.copy.routine()?()?;
                event.record(own)?;
                waiter.wait(&event)?;
                waiter.synchronize()?;
            }
            Object::Graph => {
                let graphs = self.graphs()?;
                graphs.iter().try_for_each(Graph::launch)?;
                own.synchronize()?;
            }
        }
        check_outputs(&self.copy)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        finish(self.copy)
    }
}
