//! Which stored recording each case is compared with, and what else the baseline knows of it.

use std::collections::{BTreeMap, HashSet};

use super::log_times::LogTimes;
use super::summary::{CaseSummary, Summary};
use crate::model::CaseId;

/// Noise is learned from this many recordings at most, so that old conditions fade.
const MAX_HISTORY: usize = 60;

/// The recordings of one machine, oldest first.
#[derive(Default)]
struct Timeline<'a>(Vec<&'a Summary>);

/// What a machine's timeline says about one case.
pub struct BaselineEntry<'a> {
    pub source: &'a Summary,
    pub case: &'a CaseSummary,
    /// The measurements of the same work up to and including this one, oldest first.
    pub history: Vec<&'a LogTimes>,
}

impl<'a> Timeline<'a> {
    /// The newest recording that holds the case, unless a later one asked for it and lacks it.
    fn find_entry(&self, id: &CaseId) -> Option<BaselineEntry<'a>> {
        let (index, case) =
            self.0.iter().enumerate().rev().find_map(|(index, summary)| Some((index, summary.get(id)?)))?;
        let (source, later) = (self.0[index], &self.0[index + 1..]);
        if later.iter().any(|summary| summary.metadata.selection.covers(id, &source.metadata.selection)) {
            return None;
        }
        let earlier = self.0[..=index].iter().rev().filter_map(|summary| summary.get(id));
        let mut history: Vec<_> = earlier
            .filter(|old| old.info.same_work(&case.info))
            .filter_map(CaseSummary::log_times)
            .take(MAX_HISTORY)
            .collect();
        history.reverse();
        Some(BaselineEntry { source, case, history })
    }
}

/// A baseline, seen from the machine that made the head.
pub struct BaselineLookup<'a> {
    own: Timeline<'a>,
    others: Vec<Timeline<'a>>,
    head: &'a Summary,
}

pub enum BaselineMatch<'a> {
    Nothing,
    SameMachine(BaselineEntry<'a>),
    /// One entry for each other machine that has measured the case, newest last.
    OtherMachines(Vec<BaselineEntry<'a>>),
}

impl<'a> BaselineMatch<'a> {
    pub fn newest(&self) -> Option<&BaselineEntry<'a>> {
        match self {
            Self::Nothing => None,
            Self::SameMachine(entry) => Some(entry),
            Self::OtherMachines(entries) => entries.last(),
        }
    }
}

impl<'a> BaselineLookup<'a> {
    /// `recordings` are oldest first.
    pub fn new(recordings: &[&'a Summary], head: &'a Summary) -> Self {
        let mut machines = BTreeMap::<_, Timeline>::new();
        recordings
            .iter()
            .for_each(|summary| machines.entry(&summary.metadata.machine.id).or_default().0.push(summary));
        Self {
            own: machines.remove(&head.metadata.machine.id).unwrap_or_default(),
            others: machines.into_values().collect(),
            head,
        }
    }

    pub fn find(&self, id: &CaseId) -> BaselineMatch<'a> {
        if let Some(entry) = self.own.find_entry(id) {
            return BaselineMatch::SameMachine(entry);
        }
        let selects_case = |summary: &&Summary, origin: &Summary| {
            summary.metadata.selection.covers(id, &origin.metadata.selection)
        };
        if self.own.0.iter().any(|summary| selects_case(summary, self.head)) {
            return BaselineMatch::Nothing;
        }
        let mut entries: Vec<_> = self.others.iter().filter_map(|timeline| timeline.find_entry(id)).collect();
        entries.sort_by_key(|entry| entry.source.metadata.time);
        let Some(newest) = entries.last() else { return BaselineMatch::Nothing };
        // A case that has been removed stays in the last recording of each machine that has since left.
        let mut all_recordings = self.others.iter().flat_map(|timeline| &timeline.0);
        if all_recordings.any(|later| {
            later.metadata.time > newest.source.metadata.time && selects_case(later, newest.source)
        }) {
            return BaselineMatch::Nothing;
        }
        BaselineMatch::OtherMachines(entries)
    }

    /// The cases that the baseline has measured and the head asked for, but does not hold.
    pub fn find_missing(&self) -> Vec<BaselineMatch<'a>> {
        let timelines = [&self.own].into_iter().chain(&self.others);
        let mut seen = HashSet::new();
        let ids = timelines
            .flat_map(|timeline| timeline.0.iter().rev())
            .flat_map(|summary| summary.cases())
            .map(|case| &case.info.id);
        let absent = ids.filter(|id| self.head.get(id).is_none() && seen.insert(*id));
        let is_selected = |entry: &BaselineEntry| {
            entry.case.log_times().is_some()
                && self.head.metadata.selection.covers(&entry.case.info.id, &entry.source.metadata.selection)
        };
        absent.map(|id| self.find(id)).filter(|found| found.newest().is_some_and(is_selected)).collect()
    }
}
