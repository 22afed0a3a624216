//! `baseline save`: adding recordings, unless that would weaken the baseline.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use clap::Args;

use super::console::{print_lines, say, say_notes};
use super::exit::Exit;
use super::flags::Places;
use super::log_flags::LogFlags;
use super::sides::{Reader, Source};
use crate::compare::{self, BaselineDegradation, MIN_RUN_COUNT, Summary};
use crate::model::{CaseId, Recording, Turn, count};
use crate::store::{self, BaselineName, Collection, Member, Saved, Store};
use crate::workflow;

/// Add a recording to a baseline, or one for each host and day of a directory
#[derive(Args)]
pub struct Save {
    name: BaselineName,
    /// A recording, a log, or a directory of either [default: the latest recording that is not of an `ab`]
    file: Option<String>,
    /// Even if it has failed cases, was interrupted, lost a GPU or a link, or covers some case less well than the baseline does
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    logs: LogFlags,
}

impl Save {
    pub fn run(self, places: &Places) -> Result<Exit> {
        let (store, mut reader) = (places.store(), Reader::new(places, self.logs.hints()));
        // Our own recordings are large, and are read again when their turn comes.
        let slim = |recording: Recording| {
            if recording.sampling.is_some() {
                Recording { cases: Vec::new(), ..recording }
            } else {
                recording
            }
        };
        if let Some(Source::Path(path)) =
            self.file.as_deref().map(|text| Source::new(text, &store)).transpose()?
            && let Some(several) = reader.split(&path, slim)?.filter(|split| split.all.members.len() > 1)
        {
            return self.save_several(several.all, &store);
        }
        let recording = match self.file.as_deref() {
            None => reader.read_latest_measurement()?,
            file => reader.recording(file)?,
        };
        say_notes(reader.notes.into_iter().chain(recording.notes.iter().cloned()));
        self.save_one(recording, store)
    }

    /// Saves several recordings. Each is checked only against those of its own machine, and one that is
    /// refused does not keep the others out.
    fn save_several(&self, found: Collection<Recording>, store: &Store) -> Result<Exit> {
        let stored = store.read(&self.name, Summary::from)?;
        say_notes([found.notes(), stored.notes()].concat());
        let mut hosts = HashMap::<_, Vec<_>>::new();
        for old in stored.into_contents() {
            hosts.entry(old.metadata.machine.name.clone()).or_default().push(old);
        }
        let old_hosts: BTreeSet<_> = hosts.keys().cloned().collect();
        let (mut saved, mut known, mut refused) = (Vec::new(), 0, found.unreadable.len());
        let mut has_failures = false;
        for Member { path, content, .. } in found.members {
            let stored = hosts.entry(content.machine.name.clone()).or_default();
            if stored.iter().any(|old| old.metadata.id == content.id) {
                known += 1;
                continue;
            }
            let recording = if content.sampling.is_some() { store::read_recording(&path)? } else { content };
            let new = Summary::from(recording.clone());
            let objections = objections_from_history(
                &recording,
                &new,
                stored,
                old_hosts.contains(&recording.machine.name),
            )
            .join(", and ");
            let what = format!(
                "{} of {} ({})",
                recording.machine.name,
                recording.time.strftime("%F"),
                path.display()
            );
            if !objections.is_empty() && !self.force {
                say(&format!("not saved: {what}, since {objections}"));
                refused += 1;
                has_failures |= recording.failed().next().is_some();
                continue;
            }
            store.save(&self.name, &recording)?;
            if !objections.is_empty() {
                say(&format!("warning: {what} was saved although {objections}"));
            }
            say_notes(super::fleet::node_notes(&recording));
            saved.push(recording.machine.id);
            stored.insert(stored.partition_point(|old| old.metadata.time <= new.metadata.time), new);
        }
        let machines = saved.iter().collect::<BTreeSet<_>>().len();
        let mut line = format!(
            "saved {} of {} in `{}`",
            count(saved.len(), "recording"),
            count(machines, "machine"),
            self.name
        );
        line.extend((known > 0).then(|| format!("; it had {known} already")));
        line.extend(
            (refused > 0)
                .then(|| format!("; {refused} not saved, of which --force saves those that can be read")),
        );
        print_lines([line])?;
        Ok(match (has_failures, refused) {
            (true, _) => Exit::Broken,
            (false, 1..) => Exit::BadInput,
            (false, _) => Exit::Pass,
        })
    }

    fn save_one(&self, recording: Recording, store: Store) -> Result<Exit> {
        let new = Summary::from(recording.clone());
        // Reading can stop at a recording of the same machine, build and selection, since nothing older
        // counts for its cases.
        let has_same_selection = |old: &Summary| {
            let [old, new] = [old, &new].map(|summary| {
                (&summary.metadata.machine.id, summary.metadata.build, &summary.metadata.selection)
            });
            old == new
        };
        let stored = store.on_hardware(&self.name, &recording.hardware)?;
        let stored =
            stored.map(|stored| stored.read_back_to(Summary::from, has_same_selection)).unwrap_or_default();
        say_notes(stored.notes());
        let age = note_on_age(&recording, &stored.members);
        let stored = stored.into_contents();
        // Once the machine has a recording as it is now, its loss has been accepted.
        let is_accepted = stored.iter().any(|old| old.metadata.machine.id == recording.machine.id);
        let lost_hardware = if is_accepted { None } else { lost_hardware(&store, &self.name, &recording)? };
        let (retired, losses): (Vec<_>, Vec<_>) =
            compare::find_degradations(&stored.iter().collect::<Vec<_>>(), &new)
                .into_iter()
                .partition(|(_, loss)| *loss == BaselineDegradation::Retired);

        let objections = objections(&recording, lost_hardware, &losses);
        if !objections.is_empty() && !self.force {
            say(&format!("not saved, since {}; --force saves it all the same", objections.join(", and ")));
            return Ok(if recording.failed().next().is_some() { Exit::Broken } else { Exit::BadInput });
        }
        workflow::replay_limit()?;
        let Saved { path, replaced_damaged } = store.save(&self.name, &recording)?;
        objections.iter().for_each(|why| say(&format!("warning: it was saved although {why}")));
        let notes = [
            retired.first().map(|(id, _)| {
                format!(
                    "this retires {} that the suites no longer have, such as {id}",
                    count(retired.len(), "case")
                )
            }),
            replaced_damaged.then(|| "this replaces a damaged file of the same recording".into()),
            age,
            (stored.is_empty() && new.runs() < MIN_RUN_COUNT).then(|| {
                format!(
                    "it has {}; a baseline without a history needs {MIN_RUN_COUNT}",
                    count(new.runs(), "run")
                )
            }),
            recording.sampling.filter(|sampling| sampling.turn == Turn::Sample).map(|_| {
                "it shared the caches with another side, which can slow host copies; `hiplab run` makes a \
                 stricter baseline"
                    .into()
            }),
        ];
        say_notes(notes.into_iter().flatten());
        workflow::keep_software(&recording).iter().for_each(|text| say(text));
        let (label, tally) = (recording.label(), recording.tally("measured"));
        print_lines([format!("saved {label} on {} ({tally}) as {}", recording.hardware, path.display())])?;
        Ok(Exit::Pass)
    }
}

/// Why `recording`, of which `new` is the summary, should not join its host's `stored` ones. Unless the host
/// `was_there`, those are earlier days of the same directory, which may well have had more runs.
fn objections_from_history(
    recording: &Recording,
    new: &Summary,
    stored: &[Summary],
    was_there: bool,
) -> Vec<String> {
    let own: Vec<_> = stored
        .iter()
        .filter(|old| {
            (&old.metadata.machine.id, &old.metadata.hardware) == (&recording.machine.id, &recording.hardware)
        })
        .collect();
    let lost_hardware =
        stored.iter().filter(|_| own.is_empty()).find_map(|old| hardware_loss(&old.metadata, recording));
    let mut losses = compare::find_degradations(&own, new);
    losses.retain(|(_, loss)| {
        *loss != BaselineDegradation::Retired
            && (was_there || !matches!(loss, BaselineDegradation::FewRuns { .. }))
    });
    objections(recording, lost_hardware, &losses)
}

fn objections(
    recording: &Recording,
    lost_hardware: Option<String>,
    losses: &[(&CaseId, BaselineDegradation)],
) -> Vec<String> {
    [objection(recording), lost_hardware, weakening(losses)].into_iter().flatten().collect()
}

fn hardware_loss(old: &Recording, new: &Recording) -> Option<String> {
    compare::find_hardware_loss(old, new).map(|what| format!("its machine has {what}"))
}

/// Why `recording` is not fit to be a baseline, if it is not.
pub fn objection(recording: &Recording) -> Option<String> {
    let failed = recording.failed().next().map(|(id, why)| {
        format!("{} failed, such as {id} ({why})", count(recording.failed().count(), "case"))
    });
    let empty = (recording.most_runs() == 0).then(|| "no case was measured".to_owned());
    let early = store::is_in_the_future(recording.time)
        .then(|| format!("it is dated {}, in the future", recording.time.strftime("%F")));
    failed.or(recording.interrupted.then(|| "measuring was interrupted".to_owned())).or(empty).or(early)
}

/// What the machine has lost since it made a recording that the baseline keeps under other hardware.
fn lost_hardware(store: &Store, name: &BaselineName, recording: &Recording) -> Result<Option<String>> {
    let others =
        store.contents(name)?.into_iter().filter(|stored| stored.hardware_key != recording.hardware.key());
    let mut losses =
        others.flat_map(|stored| stored.read(|old| hardware_loss(&old, recording)).into_contents());
    Ok(losses.find_map(|loss| loss))
}

/// Says so if `recording` is older than the newest of `stored`, which is oldest first. An import can
/// carry its log's date, so the one that was saved last need not be the one that decides.
fn note_on_age(recording: &Recording, stored: &[Member<Summary>]) -> Option<String> {
    let later = || stored.iter().rev().take_while(|old| old.plausible_time() > Some(recording.time));
    let (newest, effect) = match later().find(|old| old.machine.id == recording.machine.id) {
        Some(own) => (
            own,
            "so it joins the history, and replaces no figures of a later one. To make it the newest, give it \
             a later date with `hiplab import FILE --time`",
        ),
        None => (later().next()?, "but it is the newest of its own machine"),
    };
    let [own_date, newest_date] = [recording.time, newest.time].map(|time| time.strftime("%F %T UTC"));
    Some(format!(
        "it is dated {own_date}, and the baseline has a later recording, of {newest_date}; {effect}"
    ))
}

/// A clause that says how the baseline would get weaker, with an example of each kind of loss.
fn weakening(losses: &[(&CaseId, BaselineDegradation)]) -> Option<String> {
    let mut kinds = std::collections::HashSet::new();
    let examples = losses.iter().filter(|(_, loss)| kinds.insert(std::mem::discriminant(loss)));
    let examples = examples.map(|(id, loss)| match loss {
        BaselineDegradation::Unmeasured(why) => format!("{id} (not measured: {why})"),
        BaselineDegradation::Absent | BaselineDegradation::Retired => format!("{id} (absent)"),
        BaselineDegradation::OtherSettings(settings) => format!("{id} (other work: {settings})"),
        BaselineDegradation::FewRuns { now, before } => {
            format!("{id} ({} in place of {before})", count(*now, "run"))
        }
    });
    let (cases, examples) = (count(losses.len(), "case"), examples.collect::<Vec<_>>().join(" and "));
    (!losses.is_empty())
        .then(|| format!("it weakens the baseline, which has better figures for {cases}, such as {examples}"))
}
