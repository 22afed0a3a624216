//! A transfer and a kernel on streams of their own. One is timed while the other keeps running.

use std::time::Instant;

use crate::backend::Result;
use crate::model::Bytes;
use crate::suites::planner::Prepared;
use crate::suites::transfer::Transfer;
use crate::suites::workload::{BatchInstants, Operation, Pace, check_outputs, finish, wait_for};
use crate::suites::{Timing, Workload};

/// How many operations of the background work are queued first. They outlast the timed operation, so its time
/// shows if it waits for them.
const IN_THE_BACKGROUND: usize = 4;
/// The bytes of the transfer for each background kernel. A link carries about twice as much during one
/// kernel.
const FOR_EACH_KERNEL: Bytes = Bytes::mib(4);

/// How many kernels outlast a transfer of `size`.
pub fn kernels_beside(size: Bytes, crosses_a_link: bool) -> usize {
    let enough = if crosses_a_link { (size.0 / FOR_EACH_KERNEL.0) as usize } else { 0 };
    enough.clamp(IN_THE_BACKGROUND, 64)
}

/// Which of the two is timed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The transfer is timed, beside this many kernels.
    Transfer(usize),
    Kernel,
    TransferAlone,
    KernelAlone,
}

pub struct Overlapped<O> {
    transfer: O,
    kernel: Transfer,
    role: Role,
}

impl<O: Operation + 'static> Overlapped<O> {
    pub fn prepare(transfer: O, kernel: Transfer, role: Role) -> Prepared {
        transfer.run(1, Pace::BackToBack)?;
        kernel.run(1, Pace::BackToBack)?;
        Ok(Box::new(Self { transfer, kernel, role }))
    }
}

fn time(subject: &impl Operation, other: &impl Operation, others: usize) -> Result<Timing> {
    let (routine, began) = (other.routine()?, Instant::now());
    (0..others).try_for_each(|_| routine())?;
    let queueing = began.elapsed();
    let BatchInstants { start, queued, end } = subject.run(1, Pace::BackToBack)?;
    wait_for(&other.streams())?;
    Ok(Timing { queueing: Some((queueing + (queued - start)).into()), ..Timing::of(end - start) })
}

impl<O: Operation + 'static> Workload for Overlapped<O> {
    fn reset(&mut self) -> Result<()> {
        self.transfer.reset().and_then(|()| self.kernel.reset())
    }

    fn time_batch(&mut self) -> Result<Timing> {
        match self.role {
            Role::Transfer(kernels) => time(&self.transfer, &self.kernel, kernels),
            Role::Kernel => time(&self.kernel, &self.transfer, IN_THE_BACKGROUND),
            Role::TransferAlone => time(&self.transfer, &self.kernel, 0),
            Role::KernelAlone => time(&self.kernel, &self.transfer, 0),
        }
    }

    fn check(&mut self) -> Result<()> {
        if self.role != Role::KernelAlone {
            check_outputs(&self.transfer)?;
        }
        if self.role != Role::TransferAlone {
            check_outputs(&self.kernel)?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        finish(self.transfer)?;
        finish(self.kernel)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernels_outlast_a_transfer_over_a_link() {
        // 128 MiB take 2.8 ms at 48 GB/s, and a kernel 0.2 ms.
        assert_eq!([true, false].map(|link| kernels_beside(Bytes::mib(128), link)), [32, 4]);
        assert_eq!(kernels_beside(Bytes::kib(256), true), 4);
    }
}
