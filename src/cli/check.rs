//! `check`: the one command. Measure, compare, settle what is in doubt, report.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::console::{Progress, say, say_notes};
use super::exit::Exit;
use super::flags::{HOST_BACKEND_ADVICE, Places, RunFlags};
use super::sides::{DEFAULT_BASELINE, Reader, Source};
use super::verdict::VerdictFlags;
use crate::compare::{self, Base, CaseVerdict, NoiseModel, Options, Summary, Verdict};
use crate::forge::git::Repository;
use crate::harness::{Focus, Lab, Measurement, Method, Observer};
use crate::import::Hints;
use crate::model::{BackendKind, IdGlob, Recording, Word, count};
use crate::store::{self, BaselineName, Collection};
use crate::workflow::{self, Checked, Replayer};

/// Measure, compare with the baseline, and write the report
#[derive(Args)]
#[command(
    after_help = "If the baseline has no recording yet, and is `main` or the first in the store, it records one and checks it
against itself. It never changes a baseline otherwise.
Cases that seem slower or are undecided are measured again, in lockstep with the copy of the baseline's
software that this machine kept when it was saved.

Examples:
  hiplab check
  hiplab check 'stream_memcpy/*dir=h2d*' --require-baseline --format markdown"
)]
pub struct Check {
    /// Only the cases that match; `*` crosses `/`
    #[arg(value_name = "GLOB")]
    globs: Vec<IdGlob>,
    /// The baseline to compare with
    #[arg(long, value_name = "NAME", default_value = DEFAULT_BASELINE)]
    baseline: BaselineName,
    /// Use the baseline's recording of this commit, or of its nearest recorded ancestor
    #[arg(long, value_name = "SHA")]
    base_commit: Option<String>,
    /// The repository that knows the ancestors
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
    /// With no baseline yet, exit 4 and record none
    #[arg(long)]
    require_baseline: bool,
    /// Do not run the baseline's own software again to settle cases in doubt
    #[arg(long)]
    no_replay: bool,
    #[command(flatten)]
    verdict: VerdictFlags,
    #[command(flatten)]
    flags: RunFlags,
}

/// Measures, and then measures further whatever the comparison with `base` leaves open.
pub fn measure_against(
    base: &Base,
    lab: &Lab,
    method: Method,
    flags: &RunFlags,
    options: &Options,
    may_replay: bool,
) -> Result<Checked> {
    let lockstep_method = flags.lockstep_method(lab, method.selection.clone());
    let replayer =
        may_replay.then_some(Replayer { lab, method: lockstep_method, runs: flags.runs, base, options });
    workflow::Check { lab, method, schedule: flags.schedule(), base, options, replayer }
        .run(&mut Progress::new())
}

impl Check {
    pub fn run(self, places: &Places) -> Result<Exit> {
        self.verdict.claim_outputs(self.flags.out_file().as_slice(), places)?;
        let mut options = self.verdict.options(places, NoiseModel::Stored)?;
        workflow::replay_limit()?;
        let lab = self.flags.target.open()?;
        let method = self.flags.method(&lab, self.flags.cases.selection(&self.globs));
        lab.plan(&method.selection)?;
        self.flags.expect_room(places).and_then(|()| self.verdict.expect_room(places))?;
        super::run::show_rank_map(&lab, &method.selection);

        let (name, mut reader) = (&self.baseline, Reader::new(places, Hints::default()));
        let mut stored = reader.base(&Source::Baseline(name.clone()), lab.hardware(), &lab.machine())?;
        if self.flags.target.has_fallen_back(&lab) && self.has_gpu_recordings(places)? {
            say_notes(reader.notes);
            say(&format!("no GPU is visible, and the baseline `{name}` is of GPUs; {HOST_BACKEND_ADVICE}"));
            return Ok(Exit::NotJudged);
        }
        if let Some(commit) = self.base_commit.as_ref().filter(|_| !stored.recordings.is_empty()) {
            let repository = Repository(self.repo.clone());
            reader.notes.push(super::base_commit::rewind(&mut stored, commit, &repository, &lab.machine())?);
            let flags = [("base-commit", commit.into()), ("repo", self.repo.to_string_lossy())];
            let flags = flags.into_iter().filter(|(_, value)| value != ".");
            options.invocation.baseline_flags =
                flags.flat_map(|(name, value)| Word::flag(name, Word::text(value))).collect();
        }
        let can_gate = workflow::can_gate(&stored, &lab);
        let earlier = if can_gate { None } else { self.on_other_hardware(&lab, places, &mut reader.notes)? };
        // If the machine has lost a GPU or a link, compare with the recording from before, so that the loss
        // is the finding.
        let before_loss = earlier
            .as_ref()
            .filter(|old| compare::find_hardware_loss(&old.metadata, &self.unmeasured(&lab)).is_some());
        if let Some(old) = before_loss {
            stored.recordings = vec![old.clone()];
        }
        let is_self_check = !can_gate && before_loss.is_none();

        let (base, head, notes) = if !is_self_check {
            let Checked { recording, obstacles } =
                measure_against(&stored, &lab, method, &self.flags, &options, !self.no_replay)?;
            (stored, recording, obstacles)
        } else if let Some(loss) = earlier.and_then(|old| lab.hardware().difference(&old.metadata.hardware)) {
            say_notes(reader.notes);
            say(&format!(
                "this machine's hardware is not that of its baseline: {loss} before. If that is meant, start anew with \
                 `hiplab run`, then `hiplab baseline save {name}`"
            ));
            return Ok(Exit::NotJudged);
        } else if !self.may_record(places)? {
            say_notes(reader.notes);
            let hardware = if places.store().contents(name)?.is_empty() { "" } else { ", only for others" };
            let unmeasured = Recording { selection: method.selection, ..self.unmeasured(&lab) };
            let flags: String = places.given().iter().map(|word| format!(" {word}")).collect();
            say(&format!(
                "there is no baseline `{name}` for this machine{hardware}.{} To record one under that name, run: {} && hiplab baseline save {name}{flags}",
                places.store().near_miss(name),
                compare::build_run_command(&unmeasured)
            ));
            return Ok(Exit::NotJudged);
        } else {
            say(&format!(
                "there is no baseline `{name}` for this machine, so this records one and checks it against a second measurement"
            ));
            self.self_check(&lab, method, &options, places)?
        };

        let path = self.flags.keep(&head, places)?;
        if head.interrupted {
            say(&format!("interrupted; what was measured is in {}", path.display()));
            return Ok(Exit::Interrupted);
        }
        let mut comparison = compare::compare(&base, &head.into(), &options);
        comparison.is_self_check = is_self_check;
        comparison.may_replay = notes.is_empty();
        let lapsed = compare::find_lapsed_cases(&base, &comparison);
        comparison.notes.extend(
            notes.into_iter().map(Into::into).chain(lapsed).chain(reader.notes.into_iter().map(Into::into)),
        );
        // Saving a recording that fails the gate would accept its fault.
        if let new @ 1.. = comparison.count_by_verdict(CaseVerdict::New)
            && !matches!(comparison.verdict(), Verdict::Regressed | Verdict::Broken | Verdict::Suspected)
        {
            comparison.notes.push(
                format!(
                    "the baseline lacks {}; `hiplab baseline save {name}` adds this recording to it",
                    count(new, "case")
                )
                .into(),
            );
        }
        self.verdict.deliver(&comparison, &base, &options, places)
    }

    /// Whether a missing baseline is recorded without asking. One that has recordings of other machines, or a
    /// misspelt name, would otherwise make a slow run the standard.
    fn may_record(&self, places: &Places) -> Result<bool> {
        let store = places.store();
        let is_expected = self.baseline.to_string() == DEFAULT_BASELINE || store.files()?.is_empty();
        Ok(!self.require_baseline
            && self.base_commit.is_none()
            && is_expected
            && store.contents(&self.baseline)?.is_empty())
    }

    fn has_gpu_recordings(&self, places: &Places) -> Result<bool> {
        let is_of_gpus = |recording: Recording| {
            !matches!(recording.hardware.backend, BackendKind::Host | BackendKind::Imported)
        };
        // A directory holds one kind of hardware, so any readable recording in it tells.
        let stored = places.store().contents(&self.baseline)?;
        Ok(stored
            .iter()
            .any(|stored| stored.read_back_to(is_of_gpus, |_| true).into_contents().contains(&true)))
    }

    /// What a recording that began now would say of this machine.
    fn unmeasured(&self, lab: &Lab) -> Recording {
        let mut recording = Recording::begin(lab.hardware().clone(), lab.machine().clone());
        recording.environment = lab.environment();
        recording.selection.devices = self.flags.target.setup().target.devices;
        recording
    }

    /// The baseline's latest recording from when this machine had other GPUs or links. Adds to `notes`
    /// the files that it could not take into account.
    fn on_other_hardware(
        &self,
        lab: &Lab,
        places: &Places,
        notes: &mut Vec<String>,
    ) -> Result<Option<Summary>> {
        let stored = places.store().contents(&self.baseline)?;
        let olds: Collection<_> = stored.iter().map(|stored| stored.read(Summary::from)).collect();
        let untold: Vec<_> = olds.notes().into_iter().filter(|note| !notes.contains(note)).collect();
        notes.extend(untold);
        let target = self.flags.target.setup().target;
        let has_lost = |old: &Summary| workflow::has_lost_hardware(&old.metadata, lab, &target);
        Ok(olds.into_contents().into_iter().rfind(has_lost))
    }

    /// Measures twice, in lockstep, and keeps the first as the baseline if it is fit to be one.
    fn self_check(
        &self,
        lab: &Lab,
        method: Method,
        options: &Options,
        places: &Places,
    ) -> Result<(Base, Recording, Vec<String>)> {
        store::expect_writable(&places.store().0.join("new.json"))?;
        // A baseline needs all its runs of every case, so none finishes early.
        let (schedule, progress) = (self.flags.schedule(), &mut Progress::new());
        let mut lockstep = Measurement::new([lab, lab], method, progress)?;
        let [first, second] =
            workflow::measure_pairs(&mut lockstep, &Focus::All, &schedule, options, progress)?;
        [&first, &second].into_iter().for_each(|recording| workflow::note_software(lab, recording));

        // A failure of either side is one of this code, and only the head's fails the gate.
        let [first, second] = if first.failed().next().is_some() { [second, first] } else { [first, second] };
        let unfit = [&first, &second].into_iter().find_map(super::save::objection);
        let note = match unfit {
            Some(why) => format!("no baseline was recorded, since {why}"),
            None => {
                let path = places.store().save(&self.baseline, &first)?.path;
                workflow::keep_software(&first).iter().for_each(|text| progress.note(text));
                format!(
                    "both sides are the same code. The first is now the baseline, {}; the next `check` compares with it",
                    path.display()
                )
            }
        };
        Ok((
            Base { name: Some(self.baseline.to_string()), recordings: vec![Summary::from(first)] },
            second,
            vec![note],
        ))
    }
}
