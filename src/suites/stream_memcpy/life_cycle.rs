//! The reference scenario from start to end: each thread allocates, fills, copies and frees.
//! The clock pauses while guards are written and while the result is checked.

use std::time::Instant;

use super::copier::{DEVICE, Shape};
use crate::backend::{CopyCall, Fault, Memory, Pattern, Result, Runtime, Stream};
use crate::model::{Bytes, Rank};
use crate::suites::buffer::Buffer;
use crate::suites::planner::Prepared;
use crate::suites::thread_group::ThreadGroup;
use crate::suites::{SetupContext, Timing, Workload};

pub struct LifeCycle(ThreadGroup<ThreadState>);

struct ThreadState {
    runtime: Runtime,
    shape: Shape,
    thread: usize,
    size: Bytes,
    /// Each cycle has new data: the runtime hands back the memory that was just freed.
    seeds: fastrand::Rng,
    resources: Option<Resources>,
}

struct Resources {
    host: Buffer,
    device: Buffer,
    stream: Stream,
    data: Pattern,
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<(Instant, Instant)> {
    let start = Instant::now();
    work().map(|()| (start, Instant::now()))
}

fn out_of_order() -> Fault {
    Fault::Device("a life cycle's steps ran out of order".into())
}

impl ThreadState {
    fn allocate(&mut self) -> Result<(Instant, Instant)> {
        let owners = (format!("thread {}, the source", self.thread), format!("thread {}", self.thread));
        timed(|| {
            self.resources = Some(Resources {
                host: Buffer::reserve(self.runtime, Memory::Pinned, self.size, owners.0)?,
                device: Buffer::reserve(self.runtime, Memory::Device(DEVICE), self.size, owners.1)?,
                stream: Stream::new(self.runtime, DEVICE, self.shape.streams.of(self.thread))?,
                data: Pattern::noise(self.seeds.u64(..), Rank(self.thread)),
            });
            Ok(())
        })
    }

    fn arm(&mut self) -> Result<()> {
        let resources = self.resources.as_mut().ok_or_else(out_of_order)?;
        resources.host.arm(self.seeds.u64(..))?;
        resources.device.arm(self.seeds.u64(..))
    }

    fn fill_and_copy(&mut self) -> Result<(Instant, Instant)> {
        let resources = self.resources.as_mut().ok_or_else(out_of_order)?;
        timed(|| {
            resources.host.fill_on_cpu(resources.data)?;
            (0..self.shape.copies).try_for_each(|_| {
                resources.stream.copy(CopyCall::Async, resources.device.span(), resources.host.span())
            })?;
            resources.stream.synchronize()
        })
    }

    fn check(&mut self) -> Result<()> {
        let resources = self.resources.as_ref().ok_or_else(out_of_order)?;
        resources.device.expect(resources.data)
    }

    fn free(&mut self) -> Result<(Instant, Instant)> {
        let Resources { host, device, stream, .. } = self.resources.take().ok_or_else(out_of_order)?;
        timed(|| {
            drop(stream);
            host.free().and(device.free())
        })
    }
}

impl LifeCycle {
    pub fn prepare(context: &mut SetupContext, shape: Shape, threads: usize, size: Bytes) -> Prepared {
        let runtime = context.runtime;
        let thread_state = |thread| ThreadState {
            runtime,
            shape,
            thread,
            size,
            seeds: fastrand::Rng::with_seed(context.seed()),
            resources: None,
        };
        let mut this = Self(ThreadGroup::new((0..threads).map(thread_state).collect())?);
        this.time_batch()?;
        Ok(Box::new(this))
    }
}

/// Every cycle is poisoned and checked on the way, so there is nothing to do before or after.
impl Workload for LifeCycle {
    fn reset(&mut self) -> Result<()> {
        Ok(())
    }

    fn time_batch(&mut self) -> Result<Timing> {
        let mut timing = self.0.run_together(ThreadState::allocate)?;
        self.0.each(ThreadState::arm)?;
        timing += self.0.run_together(ThreadState::fill_and_copy)?;
        self.0.each(ThreadState::check)?;
        timing += self.0.run_together(ThreadState::free)?;
        Ok(timing)
    }

    fn check(&mut self) -> Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.join();
        Ok(())
    }
}
