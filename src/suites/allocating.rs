//! Timing the allocation of memory.

use std::time::Instant;

use super::buffer::Buffer;
use super::planner::{Case, Prepared};
use super::probe::Probe;
use super::{SetupContext, Timing, Workload};
use crate::backend::{Memory, Pattern, Result, Runtime};
use crate::model::{Bytes, CaseId, Clock, Rank, Route};

/// Allocates and frees. In between, with the clock paused, the memory must hold what is written.
pub struct Allocating {
    runtime: Runtime,
    memory: Memory,
    size: Bytes,
    /// All batches use this one seed. The check would remember new data for each batch, and that would pass
    /// for a leak.
    seed: u64,
}

impl Allocating {
    pub fn case(series: &CaseId, memory: Memory, size: Bytes) -> Case {
        let mut case = Case::new(series, Clock::Host, Some(size), 1, move |context| {
            Self::prepare(context, memory, size)
        });
        case.info.work.bytes = None;
        case.with_route(Route::ON_THE_CPU).with_probes(Probe::MEMORY)
    }

    fn prepare(context: &mut SetupContext, memory: Memory, size: Bytes) -> Prepared {
        let mut this = Self { runtime: context.runtime, memory, size, seed: context.seed() };
        this.time_batch()?;
        Ok(Box::new(this))
    }
}

impl Workload for Allocating {
    fn reset(&mut self) -> Result<()> {
        Ok(())
    }

    fn time_batch(&mut self) -> Result<Timing> {
        let owner = "the new buffer".to_owned();
        let start = Instant::now();
        let mut buffer = Buffer::reserve(self.runtime, self.memory, self.size, owner)?;
        let allocating = start.elapsed();

        let data = Pattern::noise(self.seed, Rank(0));
        buffer.arm(!self.seed)?;
        buffer.fill(data)?;
        buffer.expect(data)?;

        let start = Instant::now();
        buffer.free()?;
        Ok(Timing::of(allocating + start.elapsed()))
    }

    fn check(&mut self) -> Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
