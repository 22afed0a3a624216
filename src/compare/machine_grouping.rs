//! Which recordings of a directory are of one machine, and what they say of it together.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::summary::Summary;
use crate::model::{
    BackendKind, CaseId, Environment, Failure, FailureKind, Hardware, ONE_DAYS_WORK, Recording, grouped,
};

/// A recording that is up to this much older than a machine's newest one still counts.
pub(super) const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Wrong data comes and goes, so a later run without any does not clear a machine. This is the first such case
/// among the `failures` of an older recording, made at `time`, if that was in the week before `newest`.
pub fn find_recent_corruption<'a>(
    mut failures: impl Iterator<Item = (&'a CaseId, &'a Failure)>,
    time: Timestamp,
    newest: Timestamp,
) -> Option<&'a CaseId> {
    let is_recent = newest.duration_since(time) <= WEEK;
    failures.find(|(_, failure)| is_recent && failure.kind == FailureKind::Corrupt).map(|(id, _)| id)
}

/// Whether the machine had no GPU, or could not open its GPUs.
pub(super) fn has_no_gpus(metadata: &Recording) -> bool {
    let is_imported = metadata.environment.system.contains_key(Environment::IMPORTED_FROM);
    metadata.hardware.backend == BackendKind::Host || metadata.hardware == Hardware::unknown() && !is_imported
}

/// The recordings of each machine, oldest first. A machine's id changes when it loses or regains
/// GPUs, so a host's recordings under such an earlier id are left out.
pub(super) fn group_recordings<T>(mut recordings: Vec<T>, metadata: fn(&T) -> &Recording) -> Vec<Vec<T>> {
    recordings.sort_by_key(|recording| metadata(recording).time);
    let mut hosts = BTreeMap::<_, BTreeMap<_, Vec<T>>>::new();
    for recording in recordings {
        let machine = metadata(&recording).machine.clone();
        hosts.entry(machine.name).or_default().entry(machine.id).or_default().push(recording);
    }
    let mut machines = Vec::new();
    for host in hosts.into_values() {
        let mut same_name: Vec<_> = host.into_values().collect();
        same_name.sort_by_key(|recordings| recordings.last().map(|newest| metadata(newest).time));
        if let [earlier @ .., latest] = &same_name[..]
            && earlier.iter().all(|old| is_same_node(metadata(&old[0]), metadata(&latest[0])))
        {
            same_name.drain(..same_name.len() - 1);
        }
        machines.extend(same_name);
    }
    machines
}

fn is_same_node(old: &Recording, new: &Recording) -> bool {
    let [before, now] = [old, new]
        .map(|metadata| metadata.environment.gpus.iter().map(|gpu| &gpu.uuid).collect::<BTreeSet<_>>());
    has_no_gpus(old) && !has_no_gpus(new) || !before.is_disjoint(&now)
}

/// Whether a case of `old` still stands beside `new`, which does not hold it: measuring a few cases
/// again says nothing of the others.
pub(super) fn is_still_current(id: &CaseId, old: &Recording, new: &Recording) -> bool {
    (&old.hardware, old.build) == (&new.hardware, new.build) && !new.selection.covers(id, &old.selection)
}

/// Merges one machine's recordings, which are oldest first. Each case comes from the newest recording that
/// was asked for it.
pub fn merge_latest_results(recordings: &[Summary]) -> Option<Summary> {
    let (newest, older) = recordings.split_last()?;
    Some(older.iter().rev().fold(newest.clone(), |new, old| {
        let kept = old.cases().iter().filter(|case| {
            new.get(&case.info.id).is_none() && is_still_current(&case.info.id, &old.metadata, &new.metadata)
        });
        let cases: Vec<_> = new.cases().iter().chain(kept).cloned().collect();
        let widest = if cases.len() > 2 * new.cases().len() { old } else { &new };
        let mut merged = Summary::new(
            Recording { selection: widest.metadata.selection.clone(), ..new.metadata.clone() },
            cases,
        );
        (merged.controls, merged.replays) = (new.controls, new.replays);
        merged
    }))
}

/// Whether machines measure side by side, as a fleet's nodes do, and do not take turns with the commits, as
/// CI runners do, or get thrown away after each. `recordings` are oldest first.
pub fn is_fleet<'a>(recordings: impl Iterator<Item = &'a Recording>) -> bool {
    let recordings: Vec<_> = recordings.collect();
    let is_one_batch =
        |a: &Recording, b: &Recording| a.commit == b.commit && b.time.duration_since(a.time) <= ONE_DAYS_WORK;
    let side_by_side = recordings
        .windows(2)
        .filter(|pair| pair[0].machine.id != pair[1].machine.id && is_one_batch(pair[0], pair[1]));
    let machines = grouped(recordings.iter().map(|recording| (&recording.machine.id, ())));
    let recur = 2 * machines.iter().filter(|(_, own)| own.len() > 1).count() >= machines.len();
    2 * side_by_side.count() >= recordings.len().max(1)
        && (recur || recordings.iter().all(|later| is_one_batch(recordings[0], later)))
}

/// The recordings of each machine, oldest first.
pub fn group_by_machine(recordings: Vec<Summary>) -> Vec<Vec<Summary>> {
    group_recordings(recordings, |summary| &summary.metadata)
}
