//! A recording reduced to what judging uses: one figure for each case and run.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::log_times::LogTimes;
use super::metric_scale::MetricScale;
use super::reason::RunAbsence;
use crate::model::{
    BackendKind, CaseId, CaseInfo, CaseResult, ControlKind, Failure, Figures, MetricKind, Nanos, Overall,
    Recording, RecordingId, Replay,
};
use crate::stats;

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    Measured(LogTimes),
    Skipped(String),
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq)]
pub struct CaseSummary {
    pub info: Arc<CaseInfo>,
    pub status: Status,
    pub absence: Option<RunAbsence>,
    /// The runs of each other metric that the case has, on its [`MetricScale`].
    pub metrics: Vec<(MetricKind, LogTimes)>,
}

impl CaseSummary {
    pub fn from_times(info: impl Into<Arc<CaseInfo>>, times: LogTimes) -> Self {
        Self { info: info.into(), status: Status::Measured(times), absence: None, metrics: Vec::new() }
    }

    pub(super) fn find_metric(&self, kind: MetricKind) -> Option<&LogTimes> {
        self.metrics.iter().find(|(own, _)| *own == kind).map(|(_, runs)| runs)
    }

    pub fn failure(&self) -> Option<&Failure> {
        if let Status::Failed(failure) = &self.status { Some(failure) } else { None }
    }

    pub fn log_times(&self) -> Option<&LogTimes> {
        match &self.status {
            Status::Measured(times) => Some(times),
            _ => None,
        }
    }
}

/// What it takes to reduce the cases of one recording.
#[derive(Default)]
struct Reducer {
    /// The pair of each run that has one.
    pairs: HashMap<u32, u32>,
    /// Whether the recording's samples may have been taken in turns with another recording's.
    keeps_samples: bool,
    /// How many runs every case but a brief one should have, unless some were left out on purpose.
    expected_run_count: Option<usize>,
    cut_runs: BTreeSet<u32>,
}

impl Reducer {
    fn new(recording: &Recording) -> Self {
        let pairs: HashMap<_, _> =
            recording.runs.iter().filter_map(|run| Some((run.index, run.pair?))).collect();
        let is_native = recording.sampling.is_some();
        let is_uneven = recording.interrupted || is_native && recording.follow_up.is_some();
        Self {
            keeps_samples: is_native && !pairs.is_empty(),
            expected_run_count: (!is_uneven).then(|| recording.run_count() as usize),
            cut_runs: recording.cut_runs.clone(),
            pairs,
        }
    }

    fn reduce_case(&self, result: &CaseResult) -> CaseSummary {
        let status = match result.overall() {
            Overall::Measured => Status::Measured(self.reduce_times(result)),
            Overall::Skipped(reason) => Status::Skipped(reason.to_owned()),
            Overall::Failed(failure) => Status::Failed(failure.clone()),
        };
        let expected_run_count = self.expected_run_count.filter(|_| !result.case.is_brief());
        let measured_count = result.measured().count();
        let absent_count = expected_run_count.unwrap_or(result.runs.len()).saturating_sub(measured_count);
        let absence = (absent_count > 0 && result.overall() == Overall::Measured).then(|| RunAbsence {
            is_in_head: true,
            measured_count,
            absent_count,
            skip_reason: result.runs.iter().find_map(|run| run.outcome.skip_reason()).map(str::to_owned),
            is_truncated: result.runs.iter().filter(|run| self.cut_runs.contains(&run.index)).count()
                < self.cut_runs.len(),
        });
        let metrics =
            MetricKind::ALL.iter().filter_map(|&kind| Some((kind, self.reduce_metric(result, kind)?)));
        CaseSummary { info: result.case.clone().into(), status, absence, metrics: metrics.collect() }
    }

    fn get_round(&self, index: u32) -> u32 {
        self.pairs.get(&index).copied().unwrap_or(index)
    }

    fn reduce_metric(&self, result: &CaseResult, kind: MetricKind) -> Option<LogTimes> {
        let (name, scale) = (kind.into(), MetricScale::new(kind));
        let (rounds, logs): (Vec<_>, _) = result
            .measured()
            .filter_map(|(index, run)| Some((self.get_round(index), scale.to_log(*run.metrics.get(&name)?))))
            .unzip();
        (!rounds.is_empty()).then(|| LogTimes { rounds, logs, ..LogTimes::default() })
    }

    fn reduce_times(&self, result: &CaseResult) -> LogTimes {
        let mut scratch = Vec::new();
        let mut typical = |samples: &[Nanos]| {
            scratch.clear();
            scratch.extend(samples.iter().map(|sample| sample.0));
            (!scratch.is_empty()).then(|| stats::interquartile_mean(&mut scratch).ln())
        };
        let (mut times, mut slowest) = (LogTimes::default(), Vec::new());
        for (index, Figures { samples, slowest_thread, .. }) in result.measured() {
            times.rounds.push(self.get_round(index));
            times.logs.extend(typical(samples));
            slowest.extend(typical(slowest_thread));
            if self.keeps_samples {
                times.samples.push(samples.iter().map(|sample| sample.0.ln()).collect());
            }
        }
        times.slowest_thread = (!slowest.is_empty()).then(|| Nanos(stats::mean(&slowest).exp()));
        times
    }
}

#[derive(Clone, Debug)]
pub struct Summary {
    /// The recording, without its cases, controls and replays.
    pub metadata: Recording,
    cases: Vec<CaseSummary>,
    indices: HashMap<CaseId, usize>,
    pub controls: Vec<(ControlKind, CaseSummary)>,
    pub replays: Vec<ReplaySummary>,
}

#[derive(Clone, Debug)]
pub struct ReplaySummary {
    /// The recording whose software was replayed.
    pub baseline: RecordingId,
    /// The runs of the replayed software, and those of the head.
    pub sides: [Summary; 2],
}

impl Summary {
    pub fn new(metadata: Recording, cases: Vec<CaseSummary>) -> Self {
        let indices = cases.iter().enumerate().map(|(index, case)| (case.info.id.clone(), index)).collect();
        Self { metadata, cases, indices, controls: Vec::new(), replays: Vec::new() }
    }

    pub fn cases(&self) -> &[CaseSummary] {
        &self.cases
    }

    pub fn ids(&self) -> impl Iterator<Item = &CaseId> + Clone {
        self.cases.iter().map(|case| &case.info.id)
    }

    pub fn get(&self, id: &CaseId) -> Option<&CaseSummary> {
        self.indices.get(id).map(|&index| &self.cases[index])
    }

    pub fn is_host(&self) -> bool {
        self.metadata.hardware.backend == BackendKind::Host
    }

    /// The share of the CPUs that other programs used.
    pub fn foreign_load(&self) -> f64 {
        self.metadata.environment.foreign_load.unwrap_or(0.0)
    }

    pub fn find_control(&self, id: &CaseId) -> Option<&CaseSummary> {
        self.controls.iter().map(|(_, control)| control).find(|control| control.info.id == *id)
    }

    pub fn has_control(&self, id: &CaseId) -> bool {
        self.find_control(id).is_some()
    }

    /// The most runs that any case has.
    pub fn runs(&self) -> usize {
        self.cases.iter().filter_map(CaseSummary::log_times).map(|times| times.logs.len()).max().unwrap_or(0)
    }

    /// Whether the two are one recording, perhaps from two files.
    pub fn is_same_recording(&self, other: &Self) -> bool {
        self.metadata.id == other.metadata.id && self.cases == other.cases
    }
}

impl AsMut<Recording> for Summary {
    fn as_mut(&mut self) -> &mut Recording {
        &mut self.metadata
    }
}

impl From<Recording> for Summary {
    fn from(mut recording: Recording) -> Self {
        let reducer = Reducer::new(&recording);
        let cases =
            std::mem::take(&mut recording.cases).iter().map(|result| reducer.reduce_case(result)).collect();
        let controls = std::mem::take(&mut recording.controls);
        let controls =
            controls.iter().map(|control| (control.kind, reducer.reduce_case(&control.result))).collect();
        let replay = |Replay { baseline, follow_up, base, head }| {
            let in_lockstep = Reducer { keeps_samples: true, ..Reducer::default() };
            let side = |results: Vec<CaseResult>| {
                let metadata = Recording {
                    follow_up,
                    ..Recording::begin(recording.hardware.clone(), recording.machine.clone())
                };
                Self::new(metadata, results.iter().map(|result| in_lockstep.reduce_case(result)).collect())
            };
            ReplaySummary { baseline, sides: [base, head].map(side) }
        };
        let replays = std::mem::take(&mut recording.replays).into_iter().map(replay).collect();
        Self { controls, replays, ..Self::new(recording, cases) }
    }
}
