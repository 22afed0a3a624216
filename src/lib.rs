//! A performance regression lab for GPU data movement on HIP.
//!
//! The product is the `hiplab` command; the README says how to use it. This library lets another
//! crate add a suite of its own to that command: see [`suite`]. ARCHITECTURE.md maps the code.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod backend;
mod cli;
mod compare;
mod forge;
mod harness;
mod import;
mod model;
mod report;
mod stats;
mod store;
mod suites;
#[allow(unsafe_code)]
mod system;
#[cfg(test)]
mod tests;
mod workflow;

use std::process::ExitCode;

/// The `hiplab` command. Call it first thing in `main`: workers are this same program.
pub fn main() -> ExitCode {
    cli::main()
}

/// Suites of your own, with hiplab's runs, checks, verdicts and reports.
///
/// A case copies inputs to outputs in any way that it likes. hiplab fills the inputs, poisons the
/// outputs before each sample, and fails the case unless they hold the right bytes after it.
///
/// ```no_run
/// use hiplab::suite::{Place, Stream, Suite};
///
/// fn main() -> std::process::ExitCode {
///     let size = 1 << 20;
///     let suite = Suite::new("upload").case("calls=1", size, move |setup| {
///         let source = setup.input(Place::Pinned, size)?;
///         let destination = setup.output(Place::Device(0), &source)?;
///         Ok(move |stream: &Stream| stream.copy(&destination, &source))
///     });
///     hiplab::main_with([suite])
/// }
/// ```
pub mod suite {
    pub use crate::suites::custom::{Buffer, Error, Place, Setup, Stream, Suite};
}

/// The `hiplab` command with more suites. Workers are this same program, so it must give the
/// same suites whatever its arguments are.
pub fn main_with(suites: impl IntoIterator<Item = suite::Suite>) -> ExitCode {
    suites::custom::register(suites.into_iter().collect());
    cli::main()
}

/// The `main` of a `cargo bench` target, for one suite or for all of them.
pub fn bench(suite: Option<&str>) -> ExitCode {
    cli::bench(suite)
}

/// Property tests draw the same cases every time.
#[cfg(test)]
fn seeded_cases() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
