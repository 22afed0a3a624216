//! The series of all cases over the recordings of a baseline.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::change_points::{Event, build_events};
use super::fleet_wide::Days;
use super::series::{Point, Series};
use super::stopped_series::RecordingIndex;
use crate::compare::compact_summary::{CaseLevel, CompactSummary};
use crate::compare::error_budget::{TestFamily, find_threshold};
use crate::compare::machine_grouping::is_fleet;
use crate::compare::variant::Difference;
use crate::model::{BackendKind, CaseId, CaseInfo, Policy, Recording, Titles, grouped, natural_order};

/// Outside a fleet, a machine with fewer recordings than this has no history of its own. Such machines share
/// one history, which ephemeral CI runners need.
const MIN_OWN_RECORDING_COUNT: usize = 5;

/// A baseline's history on one kind of hardware.
pub struct History {
    /// Oldest first, and without their cases.
    pub recordings: Vec<Recording>,
    pub series: Vec<Series>,
    /// For a fleet, each case's series of the median node on each day.
    pub fleet_series: Vec<Series>,
    /// Oldest first.
    pub events: Vec<Event>,
}

impl History {
    /// `summaries` are of one kind of hardware, oldest first.
    pub fn new(summaries: Vec<CompactSummary>, policy: &Policy) -> Self {
        let is_fleet = is_fleet(summaries.iter().map(|summary| &summary.metadata));
        let mut counts = HashMap::<_, usize>::new();
        summaries
            .iter()
            .for_each(|summary| *counts.entry(summary.metadata.machine.id.clone()).or_default() += 1);
        let mut machines = BTreeMap::<_, HashMap<(CaseId, bool), Series>>::new();
        let mut recordings = Vec::new();
        for (index, CompactSummary { metadata, cases: case_levels, .. }) in summaries.into_iter().enumerate()
        {
            let has_own =
                is_fleet || counts.len() == 1 || counts[&metadata.machine.id] >= MIN_OWN_RECORDING_COUNT;
            let cases = machines.entry(has_own.then(|| metadata.machine.id.clone())).or_default();
            for (info, level_or_status) in case_levels {
                let CaseLevel::Measured(level) = level_or_status else { continue };
                let series = cases
                    .entry((info.id.clone(), info.is_brief()))
                    .or_insert_with(|| Series::new(Arc::clone(&info), Vec::new()));
                // Different work under one id starts a new history.
                let work = |info: &CaseInfo| (info.work.bytes, info.work.batch, info.work.revision);
                if work(&series.info) != work(&info) {
                    let excluded_point_count = series.excluded_point_count + series.points.len();
                    *series = Series { excluded_point_count, ..Series::new(info, Vec::new()) };
                }
                series.points.push(Point { index, level });
            }
            recordings.push(metadata);
        }

        let is_host = recordings.first().is_some_and(|first| first.hardware.backend == BackendKind::Host);
        let names = build_machine_names(&recordings);
        let mut cases = BTreeMap::<_, Vec<_>>::new();
        let recording_index = RecordingIndex::new(&recordings);
        for (machine, own) in machines {
            for (key, series) in own.into_iter().filter(|((id, _), _)| !policy.ignores(id)) {
                let has_stopped = recording_index.has_stopped(&series, machine.as_deref());
                let machine = machine.as_ref().map(|id| names[id].clone());
                cases.entry(key).or_default().push(Series { machine, has_stopped, ..series });
            }
        }
        let days = is_fleet.then(|| Days::new(&recordings));
        let (mut series, mut fleet_series) = (Vec::new(), Vec::new());
        for ((id, is_brief), mut machines) in cases {
            let threshold = find_threshold(policy, &id, is_host);
            let threshold =
                if is_brief { TestFamily::Screening.adjust_threshold(threshold, None) } else { threshold };
            machines.sort_by_cached_key(|series| series.machine.as_deref().map(natural_order));
            match &days {
                Some(days) => fleet_series.push(days.find_changes(&mut machines, threshold)),
                None => machines.iter_mut().for_each(|series| series.find_changes(threshold.log())),
            }
            series.append(&mut machines);
        }
        let events = build_events(&recordings, &series, &fleet_series, days.as_ref());
        Self { recordings, series, fleet_series, events }
    }

    pub fn titles(&self) -> Titles {
        Titles::new(&self.recordings[0].hardware)
    }

    /// Whether the history has too few points to show a step, however large.
    pub fn is_too_short(&self) -> bool {
        self.series.iter().all(Series::is_too_short)
    }

    /// What changed in the environment over a step or a creep.
    pub fn differences(&self, from: usize, to: usize) -> Vec<Difference> {
        Difference::between(&self.recordings[from].environment, &self.recordings[to].environment)
    }
}

/// The latest name of each machine, by its id.
fn build_machine_names(recordings: &[Recording]) -> HashMap<&String, String> {
    let latest: HashMap<_, _> = recordings.iter().map(|it| (&it.machine.id, &it.machine)).collect();
    let same_name = grouped(latest.into_values().map(|machine| (&machine.name, machine)));
    let named = same_name.into_iter().flat_map(|(_, machines)| {
        let is_alone = machines.len() == 1;
        machines
            .into_iter()
            .map(move |it| (&it.id, if is_alone { it.name.clone() } else { it.name_with_id() }))
    });
    named.collect()
}
