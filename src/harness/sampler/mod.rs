//! Criterion takes the samples: it warms up, and chooses how many batches make one.
//!
//! It runs in a child process that loads no vendor library, because it takes its flags only from a
//! command line and prints straight to standard output. This file is the parent's side.

mod criterion_process;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(super) use criterion_process::serve;

use super::child::{Capture, ChildProcess, own_program};
use super::protocol::Job;
use super::runner::Halt;
use crate::model::{Bytes, CaseId, CaseInfo, Failure, FailureKind, Nanos, Profile, Sampling, Turn};
use crate::system;

/// Criterion cuts its titles at this length.
const TITLE_LIMIT: usize = 100;
/// Criterion's process waits for no device, but its analysis can be asked for ten million resamples.
const TIMEOUT: Duration = Duration::from_secs(3600);

/// The sampling of a profile. Its times are short, since more runs reduce the error more than more samples
/// do.
pub fn default_sampling(profile: Profile, is_host: bool, seed: u32) -> Sampling {
    let (samples, warm_up_ms, measurement_ms) = match (profile, is_host) {
        (Profile::Quick, true) => (10, 0.5, 3.0),
        (Profile::Quick, false) | (Profile::Standard, true) => (10, 2.0, 12.0),
        (Profile::Standard, false) | (Profile::Full, true) => (10, 5.0, 30.0),
        (Profile::Full, false) => (20, 20.0, 100.0),
    };
    // Only the `quick` profile is short of time, and samples on the host backend are seldom precise enough to
    // end early.
    let may_end_early = profile == Profile::Quick && !is_host;
    Sampling {
        seed,
        samples,
        warm_up_seconds: warm_up_ms / 1e3,
        measurement_seconds: measurement_ms / 1e3,
        least_samples: may_end_early.then_some(least_of(samples)),
        turn: Turn::Case,
    }
}

fn least_of(samples: usize) -> usize {
    samples * 3 / 5
}

/// Adapts `sampling` to two sides in lockstep. A noisy case goes on for longer than `sampling` would have it,
/// and a quiet or a slow one ends sooner.
pub fn for_lockstep(sampling: Sampling) -> Sampling {
    Sampling {
        samples: sampling.samples * 5 / 2,
        measurement_seconds: sampling.measurement_seconds * 2.5,
        least_samples: Some(least_of(sampling.samples)),
        ..sampling
    }
}

/// Asks for Criterion's usual output and files, which `cargo bench` gives for its first run.
#[derive(Clone, Debug)]
pub struct CriterionOutput {
    pub directory: PathBuf,
    pub save_baseline: Option<String>,
    pub compare_with: Option<String>,
    /// Criterion's flags that only change its own analysis and output.
    pub flags: Vec<String>,
}

impl CriterionOutput {
    /// The command line of Criterion's process.
    fn arguments(output: Option<&Self>) -> Vec<String> {
        let Some(output) = output else {
            return ["--bench", "--discard-baseline", "--quiet", "--nresamples=10"].map(str::to_owned).into();
        };
        // Unless asked, compare with a baseline that never exists: Criterion's verdict on one run
        // calls unchanged code changed about half the time.
        let baseline = match (&output.save_baseline, &output.compare_with) {
            (Some(name), _) => format!("--save-baseline={name}"),
            (None, name) => format!("--baseline-lenient={}", name.as_deref().unwrap_or("hiplab-judges")),
        };
        ["--bench".to_owned(), baseline].into_iter().chain(output.flags.clone()).collect()
    }
}

/// Restores the full id in a line of Criterion's output, if Criterion has cut it.
fn restore_title(line: String, id: &CaseId) -> String {
    match id.as_str().get(..TITLE_LIMIT).and_then(|cut| Some((line.find(cut)?, line.find(" ... bench:")))) {
        Some((start, bencher)) => {
            format!("{}{id}{}", line[..start].replace("\x1b[32m", ""), bencher.map_or("", |at| &line[at..]))
        }
        None => line,
    }
}

/// Times this many batches, and returns their total time divided by the operations in one batch. `None` ends
/// the case.
pub type TakeSample<'a> = dyn FnMut(u64) -> Option<Nanos> + 'a;

/// Chooses the batches of each sample.
pub trait Sampler {
    fn sample(&mut self, case: &CaseInfo, take: &mut TakeSample) -> Result<(), Halt>;
    /// The sampling in use, or `None` if times do not matter.
    fn sampling(&self) -> Option<Sampling>;
}

/// A sampler for checking cases without measuring them.
pub struct OneBatch;

impl Sampler for OneBatch {
    fn sample(&mut self, _: &CaseInfo, take: &mut TakeSample) -> Result<(), Halt> {
        take(1);
        Ok(())
    }

    fn sampling(&self) -> Option<Sampling> {
        None
    }
}

/// The case that is sent to Criterion's process, which then asks [`Question`]s until it is done.
#[derive(Serialize, Deserialize)]
struct Benchmark {
    id: CaseId,
    bytes: Option<Bytes>,
}

#[derive(Serialize, Deserialize)]
enum Question {
    TimeOf { batches: u64 },
    Done,
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Time(Nanos),
    Abandon,
}

pub struct CriterionSampler<'a> {
    sampling: Sampling,
    output: Option<CriterionOutput>,
    /// Receives each line of Criterion's output.
    show: Box<dyn FnMut(&str) + 'a>,
    process: Option<ChildProcess>,
}

impl<'a> CriterionSampler<'a> {
    pub fn new(sampling: Sampling, output: Option<CriterionOutput>, show: Box<dyn FnMut(&str) + 'a>) -> Self {
        // Criterion prints nothing for a case that ends early.
        let least_samples = sampling.least_samples.filter(|_| output.is_none());
        Self { sampling: Sampling { least_samples, ..sampling }, output, show, process: None }
    }

    fn start(&self) -> Result<ChildProcess, Halt> {
        let (mut command, output) = (Command::new(own_program()), self.output.as_ref());
        // Criterion runs cargo to find a directory unless it is given one, even to write nothing.
        let home = output.map_or("/nonexistent".into(), |output| output.directory.clone());
        command.args(CriterionOutput::arguments(output)).env("CRITERION_HOME", home);
        command.env_remove("CARGO_CRITERION_PORT");
        ChildProcess::start(command, &Job::Sample(self.sampling), Capture::Output, TIMEOUT).map_err(|error| {
            Halt::Failed(Failure::new(
                FailureKind::Crashed,
                format!("cannot start Criterion's process: {error}"),
            ))
        })
    }
}

impl Sampler for CriterionSampler<'_> {
    /// The caller notes the samples as they are asked for, so no figure depends on Criterion's files.
    fn sample(&mut self, case: &CaseInfo, take: &mut TakeSample) -> Result<(), Halt> {
        let mut process = self.process.take().map_or_else(|| self.start(), Ok)?;
        process.send(&Benchmark { id: case.id.clone(), bytes: case.work.bytes });

        while let Question::TimeOf { batches } = process.receive(&system::interrupted)? {
            process.send(&take(batches).map_or(Answer::Abandon, Answer::Time));
        }
        for line in process.take_captured().lines().filter(|_| self.output.is_some()) {
            (self.show)(&restore_title(line.to_owned(), &case.id));
        }
        self.process = Some(process);
        Ok(())
    }

    fn sampling(&self) -> Option<Sampling> {
        Some(self.sampling)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    pub const LONG: &str = "scatter/scenario=reference/transport=direct/algo=broadcast_slice/stream=compute/mode=round_robin/\
                        devices=0-1/ranks=4/dtype=bf16/root=0/clock=host/size=128MiB";

    #[test]
    fn a_cut_title_is_made_whole() {
        let id = CaseId::new(LONG);
        assert_eq!(restore_title(format!("{}... #2", &LONG[..100]), &id), LONG);
        assert_eq!(restore_title("  time: [1 µs]".into(), &id), "  time: [1 µs]");
    }
}
