//! What the parent paces: one worker process, or a worker on each rank of a job.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::child::ChildProcess;
use super::protocol::{Reply, Request, WorkerEvent};
use crate::backend::Fault;
use crate::model::{Failure, FailureKind};
use crate::system;

/// Why a request was not carried out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Halt {
    /// The case cannot run here. The runner can go on to the next.
    Skipped(String),
    /// The case cannot run here, but more free memory would let it.
    NoRoom(String),
    /// The device's state is unknown now, so the next case needs a new runner.
    Failed(Failure),
    /// A rank of the job is gone, so no other runner can be started.
    RankLost(Failure),
    Interrupted,
}

impl Halt {
    pub fn out_of_turn() -> Self {
        Self::Failed(Failure::new(FailureKind::Crashed, "the worker's answer does not fit the request"))
    }
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Unsupported(reason) => Self::Skipped(reason),
            Fault::NoRoom(reason) => Self::NoRoom(reason),
            Fault::Corrupt(message) => Self::Failed(Failure::new(FailureKind::Corrupt, message)),
            Fault::Refused(message) | Fault::Device(message) => {
                Self::Failed(Failure::new(FailureKind::DeviceError, message))
            }
        }
    }
}

/// Sending and receiving are separate calls, so that two runners can set a case up at once. A new runner's
/// first reply is [`Reply::Started`]. Dropping a runner ends its processes.
pub trait Runner {
    fn send(&mut self, request: &Request);
    fn receive(&mut self) -> Result<Reply, Halt>;

    /// The CPU time that the runner's threads have used, if that can be known.
    fn cpu_time(&self) -> Option<Duration> {
        None
    }

    /// Stops all the runner's threads, or lets them go on.
    fn set_suspended(&mut self, _is_suspended: bool) {}
}

pub struct Worker(pub ChildProcess);

impl Runner for Worker {
    fn send(&mut self, request: &Request) {
        self.0.request(request);
    }

    fn receive(&mut self) -> Result<Reply, Halt> {
        match self.0.receive(&system::interrupted)? {
            WorkerEvent::Done(reply) => Ok(reply),
            WorkerEvent::Fault(fault) => Err(fault.into()),
            _ => Err(Halt::out_of_turn()),
        }
    }

    fn cpu_time(&self) -> Option<Duration> {
        system::cpu_time(self.0.handle())
    }

    fn set_suspended(&mut self, is_suspended: bool) {
        system::set_suspended(self.0.handle(), is_suspended);
    }
}
