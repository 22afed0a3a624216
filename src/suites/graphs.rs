//! A batch of an operation, captured as a graph for each of its streams.

use std::collections::BTreeMap;
use std::time::Instant;

use super::SetupContext;
use super::thread_group::ThreadGroup;
use super::workload::{Operation, wait_for};
use crate::backend::{Graph, Result};
use crate::model::Nanos;

pub struct Graphs(ThreadGroup<Launcher>);

/// What one thread launches.
struct Launcher {
    graphs: Vec<Graph>,
    began: Instant,
}

impl Launcher {
    fn launch(&mut self) -> Result<(Instant, Instant)> {
        self.began = Instant::now();
        self.graphs.iter().try_for_each(Graph::launch)?;
        Ok((self.began, Instant::now()))
    }
}

impl Graphs {
    /// Captures the graphs and launches them once, since the first launch also loads a graph onto its device.
    pub fn new(
        &SetupContext { runtime, platform, .. }: &SetupContext,
        operation: &impl Operation,
        batch: u32,
    ) -> Result<Self> {
        let routine = operation.routine()?;
        let mut threads = BTreeMap::<_, Vec<_>>::new();
        for graph in Graph::capture(runtime, &operation.streams(), || (0..batch).try_for_each(|_| routine()))?
        {
            // A launch may block, so NCCL warns that one thread can deadlock on the graphs of several GPUs.
            // Ranks that share a GPU stay on one thread: with a thread and a new stream each, they hung.
            threads
                .entry(
                    operation
                        .streams_are_interdependent()
                        .then(|| platform.hardware.devices[graph.device().0]),
                )
                .or_default()
                .push(graph);
        }
        let launchers = threads.into_values().map(|graphs| Launcher { graphs, began: Instant::now() });
        let mut this = Self(ThreadGroup::new(launchers.collect())?);
        this.time(operation).map(|_| this)
    }

    /// Launches the graphs, and returns the time from the first launch until all the work is done.
    pub fn time(&mut self, operation: &impl Operation) -> Result<Nanos> {
        let streams = operation.streams();
        self.0.run_together(Launcher::launch)?;
        let mut began = Instant::now();
        self.0.each(|launcher| {
            began = began.min(launcher.began);
            Ok(())
        })?;
        wait_for(&streams)?;
        Ok(began.elapsed().into())
    }
}
