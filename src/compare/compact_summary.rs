//! A recording reduced to one mean time for each case, so that fleets and histories can hold thousands.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use super::log_times::LogTimes;
use super::summary::{Status, Summary};
use crate::model::{CaseId, CaseInfo, Failure, IdGlob, Nanos, Recording, Selection};

/// A summary of a case's runs, without any that stalled.
#[derive(Clone, Copy, Debug)]
pub struct Level {
    /// The mean of the logarithms of the runs' times.
    pub(super) log: f64,
    pub(super) standard_error: f64,
    pub runs: usize,
}

impl Level {
    pub(super) fn from_times(times: &LogTimes) -> Self {
        Self { log: times.mean(), standard_error: times.standard_error(), runs: times.runs() }
    }

    pub fn time(self) -> Nanos {
        Nanos(self.log.exp())
    }
}

pub(super) enum CaseLevel {
    Measured(Level),
    Skipped(Box<str>),
    Failed(Box<Failure>),
}

pub struct CompactSummary {
    /// The recording without its cases.
    pub metadata: Recording,
    pub(super) cases: Vec<(Arc<CaseInfo>, CaseLevel)>,
    /// Where the cases are from several recordings, the selection of each and the cases that it gave.
    parts: Vec<(Selection, HashSet<CaseId>)>,
}

impl CompactSummary {
    /// Whether any of its recordings asked for `id`, a case of `other`.
    pub(super) fn covers(&self, id: &CaseId, other: &Self) -> bool {
        let part = other.parts.iter().find(|(_, ids)| ids.contains(id));
        let origin = part.map_or(&other.metadata.selection, |(selection, _)| selection);
        let mut own = self.parts.iter().map(|(selection, _)| selection).chain([&self.metadata.selection]);
        own.any(|selection| selection.covers(id, origin))
    }

    /// Takes over the cases of `other`, which is one recording, and also its selection if it has more cases.
    pub(super) fn merge(&mut self, mut other: Self) {
        if other.cases.is_empty() {
            return;
        }
        if self.parts.is_empty() {
            self.parts.push(self.as_part());
        }
        self.parts.push(other.as_part());
        if other.cases.len() > self.cases.len() {
            self.metadata.selection = other.metadata.selection;
        }
        self.cases.append(&mut other.cases);
    }

    fn as_part(&self) -> (Selection, HashSet<CaseId>) {
        (self.metadata.selection.clone(), self.cases.iter().map(|(info, _)| info.id.clone()).collect())
    }

    pub(super) fn failures(&self) -> impl Iterator<Item = (&Arc<CaseInfo>, &Failure)> {
        self.cases.iter().filter_map(|(info, level_or_status)| match level_or_status {
            CaseLevel::Failed(failure) => Some((info, &**failure)),
            _ => None,
        })
    }

    /// Keeps the cases that match one of `globs`, or all if there are none.
    pub fn select(&mut self, globs: &[IdGlob]) {
        self.cases.retain(|(info, _)| globs.is_empty() || globs.iter().any(|glob| glob.matches(&info.id)));
    }
}

impl AsMut<Recording> for CompactSummary {
    fn as_mut(&mut self) -> &mut Recording {
        &mut self.metadata
    }
}

/// Keeps each case's description once. Traces share a description if and only if they did the same work.
#[derive(Default)]
pub struct CaseInterner(Mutex<HashMap<CaseId, Vec<Arc<CaseInfo>>>>);

impl CaseInterner {
    pub(super) fn intern(&self, case: &CaseInfo) -> Arc<CaseInfo> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_same = |info: &&Arc<CaseInfo>| {
            info.same_work(case)
                && (info.is_scan, info.fixed_samples) == (case.is_scan, case.fixed_samples)
                && info.facts.get(CaseInfo::LINK) == case.facts.get(CaseInfo::LINK)
        };
        if let Some(info) = known.get(&case.id).and_then(|variants| variants.iter().find(is_same)) {
            return Arc::clone(info);
        }
        let info = Arc::new(case.clone());
        known.entry(case.id.clone()).or_default().push(Arc::clone(&info));
        info
    }

    pub fn summarize(&self, summary: &Summary) -> CompactSummary {
        let cases = summary.cases().iter().map(|case| {
            let level_or_status = match &case.status {
                Status::Measured(times) => CaseLevel::Measured(Level::from_times(&times.without_outliers())),
                Status::Skipped(why) => CaseLevel::Skipped(why.as_str().into()),
                Status::Failed(failure) => CaseLevel::Failed(failure.clone().into()),
            };
            (self.intern(&case.info), level_or_status)
        });
        CompactSummary { metadata: summary.metadata.clone(), cases: cases.collect(), parts: Vec::new() }
    }
}
