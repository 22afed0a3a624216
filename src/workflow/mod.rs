//! Jobs that measure and then judge. Only this and the command line know both halves.

mod ab;
mod budget;
mod calibrate;
mod check;
mod command;
mod costs;
mod first_look;
mod loader_log;
mod replay;
mod revision;
mod schedule;
mod shell;
mod sweep;

pub use ab::{Pairs, Role, libraries_differ, lockstep_schedule, measure_pairs};
pub use budget::Budget;
pub use calibrate::calibrate;
pub use check::{Check, Checked, can_gate, has_lost_hardware};
pub use command::{CommandPair, CommandVariant, lock_gpus_for_commands};
pub use first_look::{Agreement, CrossCheck, MachineSpeeds, cross_checks, first_look};
pub use loader_log::ExpectedLibraries;
pub use replay::{Replayer, keep_software, note_software, replay_limit};
pub use revision::{BuildFailed, Checkout, WHAT_THE_BASE_LACKS};
pub use schedule::{Experiment, Schedule};
pub use sweep::SweepExperiment;
