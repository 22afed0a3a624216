//! What the parent and its child processes say to each other.
//!
//! A child's standard input is a socket that carries one JSON value a line, in both directions, so
//! nothing that a vendor's library prints can get in the way. The parent first sends a [`Job`].
//! A worker answers that, and each [`Request`] after it, with exactly one [`WorkerEvent`], and does
//! nothing in between. A case is `Connect` if it uses the collective library, then `Prepare`, any number
//! of `Sample`s, and `Release`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::backend::{BackendChoice, Fault, Platform, Target, Vendor, WorkerNeeds};
use crate::model::{CaseId, MetricName, Rank, Sampling, Selection};
use crate::suites::{SetupInfo, Timing};
use crate::system::Cpu;

/// A replay paces the workers of an earlier build, so any change to these messages or to the types
/// in them raises this. Baselines of the earlier number are then judged without replay.
pub const PROTOCOL: u32 = 4;
/// A process with this variable set is one of our children.
pub const WORKER_VARIABLE: &str = "HIPLAB_WORKER";

#[derive(Serialize, Deserialize)]
pub enum Job {
    Survey(Target),
    Inspect {
        target: Target,
        vendor: Vendor,
        architectures: Vec<String>,
    },
    Run(Target, Box<RunPlan>),
    /// Be the process that runs Criterion.
    Sample(Sampling),
}

/// What a worker plans its cases from.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunPlan {
    pub platform: Platform,
    pub selection: Selection,
    /// What the worker's cases need. The worker is started with the settings that provide it.
    pub needs: WorkerNeeds,
    pub data_seed: u64,
    pub skips_refusals: bool,
    /// The one rank that the worker drives, where the others are other processes.
    pub rank: Option<Rank>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// Make the communicators that the case uses, unless they are those of the last one.
    Connect(CaseId),
    /// Set the case up, in place of any that is still held.
    Prepare(CaseId),
    /// Poison the outputs, time this many batches, and check the outputs. A case that has one thread stays on
    /// the CPU of its first sample, which is `cpu` or else the CPU that the worker is on.
    Sample {
        batches: u64,
        cpu: Option<Cpu>,
        /// Whether to run one untimed batch first.
        needs_warming: bool,
    },
    /// Check the sources and the guard bands, and free everything.
    Release,
    /// The answer to [`WorkerEvent::Gather`]: the bytes of every rank, or why one has skipped the case.
    Gathered(Result<Vec<Vec<u8>>, String>),
    Exit,
}

/// A request has been carried out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    /// The devices are open, and cases can be prepared.
    Started,
    /// The communicators are made, or the library has refused. `Prepare` then gives the refusal as the reason
    /// to skip.
    Connected,
    Prepared(SetupInfo),
    /// The total time of the batches, and the CPU that the worker is pinned to.
    Sampled(Timing, Option<Cpu>),
    /// The case is released, and these are its metrics.
    Released(BTreeMap<MetricName, f64>),
    /// The worker is about to exit, and these are the libraries that it has mapped.
    Exiting(Vec<PathBuf>),
}

#[derive(Serialize, Deserialize)]
pub enum WorkerEvent {
    Surveyed(BackendChoice, Box<Platform>),
    Inspected(Vec<Result<String, String>>),
    Done(Reply),
    /// The request could not be carried out. Unless the case is only skipped, the worker then exits.
    Fault(Fault),
    /// In the middle of a request, the worker contributes these bytes to an all-gather among the ranks, and
    /// waits for [`Request::Gathered`].
    Gather(Vec<u8>),
}

pub fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    socket.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}
