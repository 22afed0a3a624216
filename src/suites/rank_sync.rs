//! Starting each sample on all processes of a job at once.

use std::rc::Rc;

use super::{Timing, Workload};
use crate::backend::{Allocation, Call, Communicators, JobRanks, Memory, Result, Runtime};
use crate::model::{Collective, DataType, Rank, ReduceOp};

const DTYPE: DataType = DataType::I32;

pub struct RankSynchronized {
    workload: Box<dyn Workload>,
    job_ranks: &'static dyn JobRanks,
    communicators: Rc<Communicators>,
    scratch: Allocation,
}

impl RankSynchronized {
    pub fn new(
        workload: Box<dyn Workload>,
        runtime: Runtime,
        job_ranks: &'static dyn JobRanks,
        communicators: Rc<Communicators>,
    ) -> Result<Self> {
        let device = communicators.streams()[job_ranks.rank()].device();
        let scratch =
            Allocation::new(runtime, Memory::Device(device), DTYPE.size().times(communicators.size()))?;
        Ok(Self { workload, job_ranks, communicators, scratch })
    }
}

impl Workload for RankSynchronized {
    /// No rank may write to another that has yet to poison its buffers. A message wakes the ranks too
    /// unevenly to start a clock by, so a tiny collective lines them up after it.
    fn reset(&mut self) -> Result<()> {
        self.workload.reset()?;
        self.job_ranks.gather(&[])?;
        let (rank, whole) = (self.job_ranks.rank(), self.scratch.span());
        let call = Call {
            collective: Collective::ReduceScatter,
            rank,
            root: Rank(0),
            send: Some(whole),
            receive: Some(whole.chunk(rank.0, DTYPE.size())?),
            chunk: DTYPE.size(),
            dtype: DTYPE,
            op: ReduceOp::Max,
            stream: &self.communicators.streams()[rank],
        };
        self.communicators.group(|group| group.collective(&call))?;
        call.stream.synchronize()
    }

    fn time_batch(&mut self) -> Result<Timing> {
        self.workload.time_batch()
    }

    fn check(&mut self) -> Result<()> {
        self.workload.check()
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.workload.finish()
    }
}
