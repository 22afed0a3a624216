//! Two sides that are any commands whose output `import` understands.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::loader_log::{ExpectedLibraries, LoaderLog};
use super::{Experiment, Pairs, shell};
use crate::compare::sweep::{CRASH_SUFFIX, is_unsupported_message};
use crate::harness::{Cost, Focus, Lab, Observer, Setup};
use crate::model::{
    CaseId, CaseResult, Machine, Outcome, Recording, RecordingId, RunInfo, Selection, Setting,
};
use crate::{import, system};

pub struct CommandVariant {
    /// The side's name in messages, such as "the head".
    pub name: String,
    /// The command line for `sh -c`. It may hold a secret, so it is never shown.
    pub line: String,
    pub directory: PathBuf,
    /// The command's variables and libraries.
    pub setup: Setup,
    pub timeout: Duration,
    pub hints: import::Hints,
    pub selection: Selection,
    pub commit: Option<String>,
    pub so_far: Option<Recording>,
    /// `None` if no library is under test.
    pub expected_libraries: Option<ExpectedLibraries>,
}

impl CommandVariant {
    fn has_failed(&self) -> bool {
        self.so_far.as_ref().is_some_and(|recording| recording.most_runs() == 0)
    }

    /// Runs the command once. Its results are what the command wrote to `$HIPLAB_RESULT`, or else what
    /// Criterion wrote, or else its standard output. There are none after an interrupt.
    fn once(&self, observer: &mut dyn Observer) -> Result<Option<Recording>> {
        let scratch = tempfile::tempdir().context("cannot make a temporary directory")?;
        let places = ["result", "criterion"].map(|name| scratch.path().join(name));
        // Only a run that succeeds shows what the command loads.
        let is_verified = self.so_far.as_ref().is_some_and(|recording| recording.failed().next().is_none());
        let expected_libraries = self.expected_libraries.as_ref().filter(|_| !is_verified);
        let loader_log = expected_libraries.map(|_| LoaderLog::new(scratch.path())).transpose()?;
        let set_up = |command: &mut Command| {
            loader_log.iter().for_each(|log| log.enable(command));
            // This process holds the GPUs' locks, for which a command that runs hiplab would wait for ever.
            command.env("HIPLAB_LOCK_DIR", scratch.path().join("locks"));
            self.setup.apply(
                command
                    .current_dir(&self.directory)
                    .env("HIPLAB_RESULT", &places[0])
                    .env("CRITERION_HOME", &places[1]),
            )
        };
        let failed = shell::run(&self.line, set_up, scratch.path(), self.timeout)?;
        let written = places.into_iter().find(|place| place.exists());
        let place = written.unwrap_or(shell::output_file(scratch.path()));
        let hints = import::Hints { command: Some(self.line.clone()), ..self.hints.clone() };
        let Some(read) = system::unless_interrupted(move || import::read(&place, &hints))? else {
            return Ok(None);
        };
        let Some(failed) = failed else {
            let cause = |error: anyhow::Error| system::without_secrets(&error.root_cause().to_string());
            let recording = match read {
                // A tool may print nothing under a setting that it does not support.
                Err(error) if self.setup.skips_refusals => {
                    let job = skip_job(format!("its output cannot be read: {}", cause(error)));
                    Recording { cases: vec![job], ..import::blank() }
                }
                read => read.map_err(|error| anyhow!("its output cannot be read: {}", cause(error)))?,
            };
            if let Some((log, expected)) = loader_log.zip(expected_libraries) {
                log.verify(expected)?;
            }
            return Ok(Some(recording));
        };
        observer.note(&format!("in {}, {failed}", self.name));
        let mut recording = read.unwrap_or_else(|_| import::blank());
        if recording.failed().next().is_none() {
            let said = shell::output_tails(scratch.path()).join("\n");
            let has_crashed = import::tells_of_a_crash(&said) && !said.lines().any(is_unsupported_message);
            let message = format!(
                "{}{}; its last lines could hold a secret, so only the standard error of `hiplab ab` has them",
                failed.failure.message,
                if has_crashed { CRASH_SUFFIX } else { "" }
            );
            let job = import::job(&CaseId::new("command"));
            recording.cases.push(CaseResult::once(job, Outcome::failed(failed.failure.kind, message)));
        }
        Ok(Some(recording))
    }

    /// Adds a run to `so_far`, unless the command has never given a figure.
    fn run(&mut self, pair: u32, observer: &mut dyn Observer) -> Result<()> {
        if self.has_failed() {
            return Ok(());
        }
        let began = Instant::now();
        let name = CaseId::new("running the command");
        observer.started(&name);
        let run = self.once(observer).with_context(|| format!("{}'s command", self.name))?;
        let Some(mut run) = run else { return Ok(()) };
        let example = run.cases.first().map(|result| format!("; its ids are like {}", result.case.id));
        run.cases.retain(|result| {
            self.selection.admits(&result.case.id) || result.case.id.as_str().ends_with("/job")
        });
        if run.cases.is_empty() {
            let problem =
                format!("no case in the command's output matches the globs{}", example.unwrap_or_default());
            anyhow::ensure!(self.setup.skips_refusals, problem);
            run.cases.push(skip_job(problem));
        }
        // A setting that this side was given is the change under test, and not other work.
        let varied: Vec<_> =
            self.setup.variables.keys().filter_map(|name| Setting::of_variable(name)).collect();
        for settings in run.cases.iter_mut().filter_map(|result| result.case.work.settings.as_mut()) {
            settings.retain(|setting, _| !varied.contains(setting));
        }
        observer.finished(&name, &Outcome::measured(Vec::new()));
        // Both sides run here, whatever hosts a launcher's log names.
        run.machine = Machine::new(&system::machine_identity(), self.setup.machine_name());
        let (pair, seconds) = (Some(pair), began.elapsed().as_secs_f64());
        run.runs = (0..run.run_count()).map(|index| RunInfo { index, pair, seconds }).collect();
        match &mut self.so_far {
            Some(all) => import::append_runs(all, run)?,
            None => {
                run.environment.settings.extend(system::given_settings(&self.setup.variables));
                self.so_far =
                    Some(Recording { id: RecordingId::random(), commit: self.commit.clone(), ..run });
            }
        }
        Ok(())
    }
}

fn skip_job(reason: String) -> CaseResult {
    CaseResult::once(import::job(&CaseId::new("command")), Outcome::Skipped(reason))
}

/// Waits until no other job is measuring on the GPUs that commands with `setups` may use, and holds them from then
/// on. A command's libraries need not be a GPU runtime, so the installed runtime is asked if they are none.
pub fn lock_gpus_for_commands(setups: &[&Setup], observer: &mut dyn Observer) -> Result<()> {
    let list_gpus = |&setup: &&Setup| {
        let mut installed = setup.clone();
        installed.target.lib_dir = None;
        let lab = Lab::open(setup.clone()).or_else(|_| Lab::open(installed));
        lab.map(|lab| lab.gpus().to_vec()).unwrap_or_else(|error| {
            observer.note(&format!(
                "warning: another job could measure at the same time, since no GPU was found: {error:#}"
            ));
            Vec::new()
        })
    };
    let gpus: Vec<_> = setups.iter().flat_map(list_gpus).collect();
    system::catch_interrupts()?;
    system::lock_gpus(&gpus, &mut |text| observer.note(text), &|| false);
    Ok(())
}

/// Commands cannot take turns on a case, so they alternate whole runs.
pub struct CommandPair {
    sides: [CommandVariant; 2],
    random: fastrand::Rng,
    pairs: u32,
    first: usize,
}

impl CommandPair {
    pub fn new(sides: [CommandVariant; 2], seed: u64) -> Self {
        Self { sides, random: fastrand::Rng::with_seed(seed), pairs: 0, first: 0 }
    }
}

/// A command measures what it likes, whatever the focus.
impl Experiment for CommandPair {
    fn steps(&self, _: &Focus) -> usize {
        self.sides.iter().filter(|side| !side.has_failed()).count()
    }

    fn round(&mut self, _: &Focus, observer: &mut dyn Observer) -> Result<Option<Cost>> {
        // Of every two pairs, each side is first in one, so that neither gains from following the other.
        self.first = if self.pairs.is_multiple_of(2) { self.random.usize(..2) } else { 1 - self.first };
        let began = Instant::now();
        for side in [self.first, 1 - self.first] {
            if !system::interrupted() {
                self.sides[side].run(self.pairs, observer)?;
            }
        }
        self.pairs += 1;
        Ok((!system::interrupted()).then(|| Cost { total: began.elapsed(), cases: HashMap::new() }))
    }
}

impl Pairs for CommandPair {
    fn recordings(&self) -> [Recording; 2] {
        self.sides.each_ref().map(|side| Recording {
            interrupted: system::interrupted(),
            ..side.so_far.clone().unwrap_or_else(import::blank)
        })
    }
}
