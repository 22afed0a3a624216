//! What a baseline would lose if a recording were added to it, or removed from it.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::baseline_lookup::{BaselineLookup, BaselineMatch};
use super::comparison::Comparison;
use super::diagnostic::Diagnostic;
use super::log_times::LogTimes;
use super::noise_model::{MIN_MACHINE_COUNT, MIN_RUN_COUNT};
use super::pipeline::Base;
use super::summary::{CaseSummary, Status, Summary};
use super::verdict::CaseVerdict;
use crate::model::CaseId;

/// How well a recording lets a case be judged.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Coverage {
    Unmeasured,
    FewRuns,
    Enough,
}

fn count_runs(case: &CaseSummary) -> usize {
    case.log_times().map_or(0, LogTimes::runs)
}

fn get_coverage(case: &CaseSummary) -> Coverage {
    match count_runs(case) {
        0 => Coverage::Unmeasured,
        runs if runs < MIN_RUN_COUNT => Coverage::FewRuns,
        runs if case.absence.as_ref().is_some_and(|absence| absence.absent_count > runs) => Coverage::FewRuns,
        _ => Coverage::Enough,
    }
}

/// Whether a recording is of our own suites. They list every case that they plan, measured or not, so one
/// that is absent was removed from them. Another tool's output lacks a case just as well because a log was
/// cut or forgotten.
fn is_exhaustive(summary: &Summary) -> bool {
    summary.metadata.selection.profile.is_some()
}

/// How a new recording is worse for a case than the one that it would replace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BaselineDegradation {
    /// The case was skipped or failed, for this reason.
    Unmeasured(String),
    Absent,
    FewRuns {
        now: usize,
        before: usize,
    },
    /// The settings that differ, the baseline's first.
    OtherSettings(String),
    /// The suites no longer have the case, so nothing is lost that could be measured.
    Retired,
}

/// The cases for which `new` would replace better figures of `stored`, which is oldest first.
pub fn find_degradations<'a>(
    stored: &[&'a Summary],
    new: &'a Summary,
) -> Vec<(&'a CaseId, BaselineDegradation)> {
    let is_same_build =
        |old: &&Summary| old.metadata.build.zip(new.metadata.build).is_none_or(|(old, new)| old == new);
    let mut pool: Vec<_> = stored.iter().copied().filter(is_same_build).collect();
    let before = BaselineLookup::new(&pool, new);
    pool.insert(pool.iter().take_while(|old| old.metadata.time <= new.metadata.time).count(), new);
    let after = BaselineLookup::new(&pool, new);

    let loss = |id: &CaseId| {
        let old = match before.find(id) {
            BaselineMatch::OtherMachines(entries) if entries.len() < MIN_MACHINE_COUNT => return None,
            found => found.newest()?.case,
        };
        let now = after.find(id).newest().map(|entry| entry.case);
        let settings = now.map(|now| old.info.setting_differences(&now.info)).unwrap_or_default();
        if !settings.is_empty() && count_runs(old) > 0 {
            return Some(BaselineDegradation::OtherSettings(settings.join(", ")));
        }
        if now.map_or(Coverage::Unmeasured, get_coverage) >= get_coverage(old) || new.has_control(id) {
            return None;
        }
        Some(match now.map(|case| &case.status) {
            None if is_exhaustive(new) => BaselineDegradation::Retired,
            None => BaselineDegradation::Absent,
            Some(Status::Skipped(why)) => BaselineDegradation::Unmeasured(why.clone()),
            Some(Status::Failed(failure)) => BaselineDegradation::Unmeasured(failure.to_string()),
            Some(Status::Measured(times)) if times.runs() >= count_runs(old) => return None,
            Some(Status::Measured(times)) => {
                BaselineDegradation::FewRuns { now: times.runs(), before: count_runs(old) }
            }
        })
    };
    let mut seen = HashSet::new();
    let ids = stored.iter().rev().flat_map(|old| old.cases()).map(|case| &case.info.id);
    ids.filter(|id| seen.insert(*id)).filter_map(|id| Some((id, loss(id)?))).collect()
}

/// Why a recording should stay in its baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RetentionReason {
    /// It has figures for a case that every later one skipped, lacks, has too few runs of, or ran
    /// with other settings.
    BetterMeasurements,
    /// Some case is compared with it, or it retired a case of a recording that stays.
    Decides,
}

/// The positions in `recordings`, which are oldest first, of those with at least the `min_reason` need.
pub fn find_retained(recordings: &[Summary], min_reason: RetentionReason) -> HashMap<usize, RetentionReason> {
    let mut machines = BTreeMap::<_, Vec<usize>>::new();
    for (index, summary) in recordings.iter().enumerate() {
        machines.entry(&summary.metadata.machine.id).or_default().push(index);
    }
    let mut needed = HashMap::new();
    for indices in machines.values() {
        let mut best = HashMap::<_, Coverage>::new();
        for (age, &index) in indices.iter().enumerate().rev() {
            let summary = &recordings[index];
            let (mut need, mut retirers) = (None, Vec::new());
            for case in summary.cases() {
                let id = &case.info.id;
                let work = (id, case.info.work.settings.as_ref().filter(|settings| !settings.is_empty()));
                let known = best.get(&work).copied();
                let selects_case = |&later: &usize| {
                    recordings[later].metadata.selection.covers(id, &summary.metadata.selection)
                };
                let later = indices[age + 1..].iter().copied();
                let retirer = known.is_none().then(|| later.rev().find(selects_case)).flatten();
                let is_retired = retirer.is_some_and(|retirer| is_exhaustive(&recordings[retirer]));
                let own = if is_retired { Coverage::Enough } else { get_coverage(case) };
                if known.is_none() && retirer.is_none() {
                    need = Some(RetentionReason::Decides);
                } else if !is_retired && own > known.unwrap_or(Coverage::Unmeasured) {
                    need = need.max(Some(RetentionReason::BetterMeasurements));
                }
                retirers.extend(retirer);
                best.insert(work, known.map_or(own, |known| known.max(own)));
            }
            if let Some(need) = need.filter(|&need| need >= min_reason) {
                needed.insert(index, need);
                needed.extend(retirers.into_iter().map(|retirer| (retirer, RetentionReason::Decides)));
            }
        }
    }
    needed
}

/// A note on the cases that pass as new only because a later recording of `base` has no figures for
/// them, as when that was saved by force, or in a store that did not hold the earlier one.
pub fn find_lapsed_cases(base: &Base, comparison: &Comparison) -> Option<Diagnostic> {
    let last_measured =
        |id| base.recordings.iter().rfind(|old| old.get(id).is_some_and(|case| count_runs(case) > 0));
    let new = comparison.cases.iter().filter(|case| case.time.verdict == CaseVerdict::New);
    let lapsed: Vec<_> =
        new.filter_map(|case| Some((&case.info.id, last_measured(&case.info.id)?))).collect();
    let (id, old) = lapsed.first()?;
    Some(Diagnostic::LapsedCases {
        case_count: lapsed.len(),
        id: (*id).clone(),
        recording: old.metadata.label(),
        time: old.metadata.time,
    })
}
