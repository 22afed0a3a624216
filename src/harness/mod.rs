//! Measuring: a parent that never touches a device, and the worker processes that it paces.
//! This is the only part that names Criterion. It makes recordings, and never judges one.

mod active_runner;
mod child;
mod growth;
mod lab;
mod measurement;
mod meter;
mod protocol;
mod recorder;
mod round;
#[cfg(test)]
mod round_tests;
mod runner;
mod sampler;
mod setup;
mod team;
mod turns;
mod worker;

pub use child::own_program;
pub use lab::{Lab, PlannedCase};
pub use measurement::{CaseCost, Cost, Focus, Measurement, Method};
pub use protocol::PROTOCOL;
pub use recorder::Group;
pub use sampler::{CriterionOutput, default_sampling, for_lockstep};
pub use setup::Setup;
pub use team::{RankLost, join};
pub use worker::serve_if_worker;

pub use crate::backend::{BackendChoice, Target, Vendor};
use crate::model::{CaseId, Outcome};

/// Receives the progress of measuring. Nothing below the command line prints.
pub trait Observer {
    /// Announces that `steps` results are still to come, as far as is known.
    fn expect(&mut self, steps: usize);
    fn started(&mut self, id: &CaseId);
    fn finished(&mut self, id: &CaseId, outcome: &Outcome);
    /// Passes on a line of Criterion's own output.
    fn output(&mut self, line: &str);
    fn note(&mut self, text: &str);
}

/// An observer that ignores all progress.
#[cfg(test)]
pub struct Silent;

#[cfg(test)]
impl Observer for Silent {
    fn expect(&mut self, _: usize) {}
    fn started(&mut self, _: &CaseId) {}
    fn finished(&mut self, _: &CaseId, _: &Outcome) {}
    fn output(&mut self, _: &str) {}
    fn note(&mut self, _: &str) {}
}
