//! `ab`: interleave two variants until their cases are decided.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::console::{Progress, say};
use super::exit::Exit;
use super::flags::{Places, RunFlags, between, duration};
use super::variants::{Side, Variants};
use super::verdict::VerdictFlags;
use crate::compare::{self, Base, CaseComparison, Comparison, NoiseModel, Options, Reason, Status, Summary};
use crate::harness::{Focus, Lab, Measurement, Setup};
use crate::model::{IdGlob, Overrides, Recording, Selection};
use crate::workflow::{self, Budget, BuildFailed, CommandPair, CommandVariant, Schedule};

/// Alternate two settings, libraries, revisions or commands until it is clear which is slower
#[derive(Args)]
#[command(
    after_help = "On hiplab's own suites the two sides take turns on each case, in lockstep. Every case gets
4 pairs of runs, or up to 10 within half the budget. Undecided ones get the rest of it, first
those that show signs of a change. The budget is 80 s, or twice the time of the first 4 pairs if
that is more. With --runs N every case gets N pairs, and undecided ones N more at a time.
Commands alternate whole runs, 10 at a time. --runs and --max-runs lift the default budget,
and --budget cuts either short. Brief cases get more than the first pairs only if they look
changed, and its time comes on top of the default budget.

A sweep gives each combination 10 pairs with the default, and after 4 gives up the cases in which
it cannot win. With --runs N, every case gets N. It exits 0 whoever wins.

Examples:
  hiplab ab reduce_scatter --head-env NCCL_MAX_CTAS=8
  hiplab ab all_reduce --sweep NCCL_PROTO=LL,LL128,Simple --sweep NCCL_ALGO=Ring,Tree
  hiplab ab --base-lib-dir /opt/rocm-6.4.1/lib --head-lib-dir /opt/rocm-7.0.0/lib --budget 5m
  hiplab ab '*transport=ccl*' --repo ../rccl --base-rev origin/develop \\
      --build-cmd 'cmake -B build && cmake --build build -j' --built-lib-dir build
  hiplab ab --base-cmd 'old/all_reduce_perf -g 8' --head-cmd 'new/all_reduce_perf -g 8'
  hiplab ab --base-rev main --build-cmd 'cargo bench --no-run' --cmd 'cargo bench'"
)]
pub struct Ab {
    /// Only the cases that match; `*` crosses `/`
    #[arg(value_name = "GLOB")]
    pub(super) globs: Vec<IdGlob>,
    #[command(flatten)]
    pub(super) variants: Variants,
    /// Try each value against the default, and say which wins at each size; repeat it for every combination
    #[arg(long, value_name = "NAME=A,B,C", help_heading = "Variants", conflicts_with_all = [
        "base_env", "head_env", "base_lib_dir", "head_lib_dir", "base_rev", "base_cmd", "head_cmd", "bisect", "min_decided",
    ])]
    pub(super) sweep: Vec<String>,
    /// The most runs a side that any case gets [default: 60, or 3 times --runs]
    #[arg(long, value_name = "N", value_parser = between(1..=10_000), help_heading = "Measuring")]
    pub(super) max_runs: Option<usize>,
    /// Stop measuring after this long, like 5m; building does not count [default: see below]
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = "Measuring")]
    pub(super) budget: Option<Duration>,
    /// Exit as `git bisect run` expects: 0 good, 1 bad, 125 cannot build or tell, 128 bad usage
    #[arg(long, help_heading = "Judging")]
    bisect: bool,
    /// Accepted as for `compare`; these runs always alternate
    #[arg(long, hide = true)]
    interleaved: bool,
    #[command(flatten)]
    pub(super) verdict: VerdictFlags,
    #[command(flatten)]
    pub(super) flags: RunFlags,
}

impl Ab {
    pub fn run(self, places: &Places) -> Result<Exit> {
        if self.variants.has_commands() && self.flags.cases.selection(&[]).overrides != Overrides::default() {
            say(
                "note: a command measures what it likes, so flags such as --sizes are not used; globs select among its cases",
            );
        }
        let exit = if self.sweep.is_empty() { self.run_two_sides(places) } else { self.run_sweep(places) };
        if crate::system::interrupted() {
            say("interrupted");
            return Ok(Exit::Interrupted);
        }
        exit
    }

    fn run_two_sides(&self, places: &Places) -> Result<Exit> {
        match self.measure_and_compare(places) {
            Ok((comparison, base)) if self.bisect => Ok(bisect_code(&comparison, &base)),
            Ok((comparison, _)) => Ok(comparison.verdict().into()),
            Err(error) if self.bisect && !crate::system::interrupted() => {
                say(&format!("error: {error:#}"));
                Ok(if error.is::<BuildFailed>() { Exit::Skip } else { Exit::Abort })
            }
            Err(error) => Err(error),
        }
    }

    fn measure_and_compare(&self, places: &Places) -> Result<(Comparison, Base)> {
        self.verdict.claim_outputs(self.flags.out_file().as_slice(), places)?;
        self.validate_run_counts()?;
        let mut options = self.verdict.options(places, NoiseModel::Interleaved)?;
        self.flags.expect_room(places).and_then(|()| self.verdict.expect_room(places))?;
        if !self.bisect {
            self.variants.ensure_committed()?;
        }
        let sides = self.variants.sides()?;
        options.invocation.variants = Some(self.variants.words(&sides, &self.flags.target.lib_dir));
        options.is_same_software = sides[0].is_identical(&sides[1]);
        if self.flags.target.lib_dir.is_some() && sides.iter().all(|side| side.lib_dir.is_some()) {
            say("note: --lib-dir is not used, since each side has libraries of its own");
        }
        let [base, head] = match (&sides[0].command, &sides[1].command) {
            (Some(base), Some(head)) => {
                let [old, new] = sides.each_ref().map(|side| side.lib_dir.as_ref()?.canonicalize().ok());
                ensure!(
                    old.is_none() || old != new,
                    "two libraries were asked for, but both sides have the same directory"
                );
                let mut commands = [self.command(&sides[0], base)?, self.command(&sides[1], head)?];
                for (command, other) in commands.iter_mut().zip([new, old]) {
                    let own = command.expected_libraries.take();
                    command.expected_libraries = own.or(other.map(workflow::ExpectedLibraries::NotIn));
                }
                let progress = &mut Progress::new();
                workflow::lock_gpus_for_commands(&commands.each_ref().map(|it| &it.setup), progress)?;
                let pair = &mut CommandPair::new(commands, self.flags.seed().into());
                workflow::measure_pairs(
                    pair,
                    &Focus::All,
                    &self.schedule(Some(self.flags.runs())),
                    &options,
                    progress,
                )?
            }
            _ => self.measure(&sides, &options)?,
        };
        say(&self.flags.keep_pair([&base, &head], places)?);
        ensure!(!crate::system::interrupted(), "interrupted");

        let base_failure = base.failed().next().map(|(id, why)| {
            let note = format!("the base side had failures, such as {id} ({why})");
            let never_ran =
                sides[0].checkout.is_some() && sides[0].command.is_some() && base.most_runs() == 0;
            [note].into_iter().chain(never_ran.then(|| workflow::WHAT_THE_BASE_LACKS.to_owned()))
        });
        let base = Base::from(Summary::from(base));
        let mut comparison = compare::compare(&base, &head.into(), &options);
        comparison.notes.extend(base_failure.into_iter().flatten().map(Into::into));
        self.verdict.deliver(&comparison, &base, &options, places)?;
        Ok((comparison, base))
    }

    pub(super) fn validate_run_counts(&self) -> Result<()> {
        match self.flags.runs.zip(self.max_runs) {
            Some((runs, max_runs)) if runs > max_runs => {
                bail!("--runs {runs} is more than --max-runs {max_runs}")
            }
            _ => Ok(()),
        }
    }

    fn schedule(&self, runs: Option<usize>) -> Schedule {
        let schedule = match runs {
            Some(runs) => Schedule::in_steps(runs, self.max_runs.unwrap_or(3 * runs)),
            None => workflow::lockstep_schedule(self.max_runs),
        };
        match self.budget {
            Some(budget) => schedule.within(Budget::Given(budget)),
            None => schedule,
        }
    }

    pub(super) fn setup(&self, side: &Side) -> Setup {
        let mut setup = self.flags.target.setup();
        setup.variables = side.variables.clone();
        setup.target.lib_dir = side.lib_dir.clone().or(setup.target.lib_dir);
        setup
    }

    fn commit(&self, side: &Side) -> Option<String> {
        side.checkout.as_ref().map(|checkout| checkout.commit.clone()).or_else(|| self.flags.commit())
    }

    pub(super) fn command(&self, side: &Side, line: &str) -> Result<CommandVariant> {
        let mut setup = self.setup(side);
        setup.target.lib_dir = setup.target.lib_dir.map(std::path::absolute).transpose()?;
        if let Some(directory) = &setup.target.lib_dir {
            side.expect_a_library(directory)?;
        }
        Ok(CommandVariant {
            name: format!("the {}", side.role),
            line: line.to_owned(),
            directory: side.checkout.as_ref().map_or(".".into(), |checkout| checkout.directory().into()),
            timeout: self.variants.cmd_timeout,
            hints: self.variants.logs.hints(),
            selection: Selection { globs: self.globs.clone(), ..Selection::default() },
            commit: self.commit(side),
            so_far: None,
            expected_libraries: setup
                .target
                .lib_dir
                .clone()
                .filter(|_| side.lib_dir.is_some())
                .map(workflow::ExpectedLibraries::In),
            setup,
        })
    }

    fn measure(&self, sides: &[Side; 2], options: &Options) -> Result<[Recording; 2]> {
        let open = |side: &Side| Lab::open(self.setup(side)).map_err(|error| side.blame(error));
        let (base_lab, head_lab) = (open(&sides[0])?, open(&sides[1])?);
        ensure!(
            base_lab.machine() == head_lab.machine(),
            "the two sides see different GPUs; `ab` compares software on the same ones, and `fleet` compares GPUs"
        );
        self.flags.target.ensure_gpu(&head_lab)?;
        super::flags::announce(&head_lab);
        if sides.iter().any(|side| side.lib_dir.is_some())
            && !workflow::libraries_differ(&base_lab, &head_lab)
        {
            let paths: BTreeSet<_> =
                head_lab.libraries().iter().map(|library| library.path.as_str()).collect();
            bail!(
                "two libraries were asked for, but both sides loaded the same files: {}",
                paths.into_iter().collect::<Vec<_>>().join(", ")
            );
        }
        let method = self.flags.lockstep_method(&head_lab, self.flags.cases.selection(&self.globs));
        let progress = &mut Progress::new();
        let mut lockstep = Measurement::new([&base_lab, &head_lab], method, progress)?;
        let schedule = self.schedule(self.flags.runs);
        let mut recordings =
            workflow::measure_pairs(&mut lockstep, &Focus::All, &schedule, options, progress)?;
        for (recording, side) in recordings.iter_mut().zip(sides) {
            recording.commit = self.commit(side);
            recording.selection.lib_dir =
                self.setup(side).target.lib_dir.map(|path| path.display().to_string());
        }
        [&base_lab, &head_lab]
            .into_iter()
            .zip(&recordings)
            .for_each(|(lab, recording)| workflow::note_software(lab, recording));
        Ok(recordings)
    }
}

/// The exit code for `git bisect run`. A commit is good only if no case seems slower, whatever its verdict.
/// It is not blamed for a case that fails in the base too.
fn bisect_code(comparison: &Comparison, base: &Base) -> Exit {
    let failed_before = |case: &CaseComparison| {
        let mut olds = base.recordings.iter().filter_map(|summary| summary.get(&case.info.id));
        olds.any(|old| matches!(old.status, Status::Failed(_)))
    };
    let any = |test: fn(&CaseComparison) -> bool| {
        comparison.cases.iter().any(|case| test(case) && !failed_before(case))
    };
    if any(|case| case.overall_verdict().fails_gate()) {
        Exit::Regressed
    } else if comparison.gate.has_enough_evidence
        && !comparison
            .cases
            .iter()
            .any(|case| matches!(case.time.reason, Some(Reason::UnexplainedBaseFailure(_))))
        && !any(|case| case.find_suspected().is_some())
        && !any(|case| case.results().any(|result| result.is_nominally_slower()))
    {
        Exit::Pass
    } else {
        Exit::Skip
    }
}
