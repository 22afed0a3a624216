//! The first launch of a graph, which must keep its place between the work before it and after it.

use std::time::Instant;

use crate::backend::{Graph, Result, Runtime};
use crate::suites::chain::{Chain, ChainShape};
use crate::suites::planner::Prepared;
use crate::suites::workload::{Operation, check_outputs, finish, wait_for};
use crate::suites::{SetupContext, Timing, Workload};

/// Each batch has a new graph, of all the chain's steps but the first and the last.
pub struct FirstLaunch {
    runtime: Runtime,
    chain: Chain,
    last_step: usize,
}

impl FirstLaunch {
    pub fn prepare(context: &mut SetupContext, shape: ChainShape) -> Prepared {
        let last_step = shape.steps.len() - 1;
        Ok(Box::new(Self { runtime: context.runtime, chain: Chain::new(context, shape)?, last_step }))
    }
}

impl Workload for FirstLaunch {
    fn reset(&mut self) -> Result<()> {
        self.chain.reset()
    }

    fn time_batch(&mut self) -> Result<Timing> {
        let (chain, streams, last) = (&self.chain, self.chain.streams(), self.last_step);
        let graphs = Graph::capture(self.runtime, &streams, || chain.queue(1..last, 0))?;
        let start = Instant::now();
        chain.queue(0..1, 0)?;
        graphs.iter().try_for_each(Graph::launch)?;
        chain.queue(last..last + 1, 0)?;
        wait_for(&streams)?;
        Ok(Timing::of(start.elapsed()))
    }

    fn check(&mut self) -> Result<()> {
        check_outputs(&self.chain)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        finish(self.chain)
    }
}
