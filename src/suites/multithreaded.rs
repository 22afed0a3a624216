//! An operation on each of many threads, timed as one.

use super::planner::Prepared;
use super::thread_group::ThreadGroup;
use super::workload::{Operation, Pace, check_outputs, finish};
use super::{Timing, Workload};
use crate::backend::Result;

/// Each thread has its operation, and the length of a batch.
pub struct Multithreaded<O>(ThreadGroup<(O, u32)>);

impl<O: Operation + Send + 'static> Multithreaded<O> {
    /// `make` is given each thread's number.
    pub fn prepare(threads: usize, batch: u32, mut make: impl FnMut(usize) -> Result<O>) -> Prepared {
        let members = (0..threads).map(|thread| Ok((make(thread)?, batch)));
        let mut this = Self(ThreadGroup::new(members.collect::<Result<_>>()?)?);
        // A thread's own stream is created on first use.
        this.time_batch()?;
        Ok(Box::new(this))
    }
}

impl<O: Operation + Send + 'static> Workload for Multithreaded<O> {
    fn reset(&mut self) -> Result<()> {
        self.0.each(|(operation, _)| operation.reset())
    }

    fn time_batch(&mut self) -> Result<Timing> {
        self.0.run_together(|(operation, batch)| {
            operation.run(*batch, Pace::BackToBack).map(|instants| (instants.start, instants.end))
        })
    }

    fn check(&mut self) -> Result<()> {
        self.0.each(|(operation, _)| check_outputs(operation))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.join().into_iter().try_for_each(|(operation, _)| finish(operation))
    }
}
