//! Which cases get more runs, and which of them need those runs most.

use std::collections::HashSet;

use super::case_comparison::{CaseComparison, MetricComparison};
use super::reason::Suspicion;
use super::test_result::{ReplayState, Significance, TestResult};
use super::verdict::{Basis, CaseVerdict};
use crate::model::CaseId;

/// An unchanged case stops once a slowdown is ruled out that exceeds its threshold by this much, or by the
/// threshold again if that is more.
const RESOLUTION: f64 = 0.02;
/// The chance of error, at each interim analysis, in ruling out such a slowdown.
const RESOLUTION_TAIL: f64 = 0.025;
/// With fewer runs than this, an outlier may be the first sign of a fault that some processes have.
const MIN_RUNS_AFTER_OUTLIER: usize = 12;
/// An inconclusive case that does not lean towards slower stops for futility if it needs more runs than this.
const MAX_USEFUL_RUNS: usize = 100;

/// The decisions that a comparison makes about further measuring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoppingRule {
    /// Whether a case that is measured in pairs gets another.
    NextPair,
    /// Whether a stored comparison leaves a case open to a degree that a replay would remove.
    StartReplay,
    /// Whether a case that no replay has decided is measured again. A passing disturbance rarely comes twice.
    StartConfirmation,
    /// Whether such a case gets further runs. A fault that strikes only some processes takes many to show.
    ContinueConfirmation,
}

#[derive(Default)]
pub struct PendingCases {
    pub cases: HashSet<CaseId>,
    /// The cases that show signs of a change. The others only have yet to rule one out.
    pub candidates: HashSet<CaseId>,
    /// The candidates that are suspected regressions, which keep the comparison from passing.
    pub suspected: HashSet<CaseId>,
}

impl PendingCases {
    /// Makes candidates of all cases. It is for cases that are being measured again because an earlier analysis
    /// left them open, whatever they show now.
    pub fn with_all_as_candidates(self) -> Self {
        Self { candidates: self.cases.clone(), ..self }
    }
}

impl StoppingRule {
    pub fn select_pending(self, cases: &[CaseComparison]) -> PendingCases {
        let pending = || cases.iter().filter(|case| self.needs_more_runs(case));
        let get_id = |case: &CaseComparison| case.info.id.clone();
        PendingCases {
            cases: pending().map(get_id).collect(),
            candidates: pending().filter(|case| is_candidate(case)).map(get_id).collect(),
            suspected: pending().filter(|case| case.results().any(is_open_suspicion)).map(get_id).collect(),
        }
    }

    pub fn needs_more_runs(self, case: &CaseComparison) -> bool {
        let time = &case.time;
        let mut metric_candidates = case.metrics.iter().filter(|metric| metric.is_candidate());
        let is_unexplained = time.basis == Basis::Runs
            && time.verdict != CaseVerdict::Slower
            && time.estimate.is_some()
            && (time.has_outlier_runs() || time.suspicion.is_some())
            && is_unresolved(time);
        match self {
            Self::NextPair => {
                is_unresolved(time) || metric_candidates.any(|metric| is_unresolved(&metric.result))
            }
            Self::StartReplay => {
                let is_replayable = time.estimate.is_some() && case.source.is_some();
                is_replayable && (needs_paired_evidence(time) || metric_candidates.next().is_some())
            }
            Self::StartConfirmation => {
                (time.verdict, time.basis) == (CaseVerdict::Slower, Basis::Runs)
                    || is_unexplained
                    || time.basis == Basis::Confounded && time.suspicion.is_some()
                    || metric_candidates.any(|metric| metric.result.basis != Basis::Replayed)
            }
            Self::ContinueConfirmation => is_unexplained,
        }
    }
}

/// Whether `result` is suspected in a way that more runs can resolve.
fn is_open_suspicion(result: &TestResult) -> bool {
    !matches!(result.suspicion, None | Some(Suspicion::SlowMachine(_)))
}

/// Whether more runs could still change `result`. Stopping a case without a change early can only lower the
/// rate of false positives.
fn is_unresolved(result: &TestResult) -> bool {
    let run_count = result.run_count();
    match (result.replay_state, result.significance) {
        _ if result.basis == Basis::Machine => false,
        _ if is_open_suspicion(result) || result.is_in_candidate_window => true,
        (Some(ReplayState::TooNoisy), _) => true,
        (Some(ReplayState::AfterOutliers), _) if run_count < MIN_RUNS_AFTER_OUTLIER => true,
        (_, Significance::Untested) => result.verdict == CaseVerdict::Inconclusive,
        (_, Significance::Overwhelming) => run_count < result.family.budget().min_run_count,
        (_, Significance::Significant) => true,
        (_, Significance::None) if result.family.metric().is_some() => true,
        (_, Significance::None) => !result.is_quiet_screening() && !is_resolved_without_change(result),
    }
}

fn is_resolved_without_change(time: &TestResult) -> bool {
    let Some(estimate) = time.estimate else { return false };
    let (threshold, run_count) = (time.threshold.log(), time.run_count());
    if time.outlier_run_count > 0 && run_count < MIN_RUNS_AFTER_OUTLIER {
        return false;
    }
    if time.verdict == CaseVerdict::Unchanged {
        let resolution = threshold + RESOLUTION.max(threshold);
        return !time.is_nominally_slower()
            && estimate.value + estimate.half_width(RESOLUTION_TAIL) < resolution;
    }
    run_count >= MIN_RUNS_AFTER_OUTLIER
        && estimate.value < estimate.standard_error
        && time.more_runs.is_none_or(|more| more > MAX_USEFUL_RUNS)
}

fn needs_paired_evidence(time: &TestResult) -> bool {
    let may_be_masked = time.hidden_by_drift > Some(time.threshold);
    let is_cleared = time.verdict == CaseVerdict::Unchanged && !time.is_nominally_slower();
    may_be_masked
        || time.is_in_candidate_window
        || (!is_cleared || time.has_outlier_runs()) && !time.is_quiet_screening()
}

/// Whether the case shows signs of a change. A time leans slower if it is past its threshold by a quarter of
/// its interval's width, which is a little over one standard error.
fn is_candidate(case: &CaseComparison) -> bool {
    let time = &case.time;
    let leans_slower = time
        .log_change()
        .zip(time.interval)
        .is_some_and(|(change, [low, _])| change.midpoint(low.log()) > time.threshold.log());
    leans_slower
        || time.suspicion.is_some()
        || time.is_in_candidate_window
        || case.metrics.iter().any(MetricComparison::is_candidate)
        || time.is_nominally_slower()
        || time.has_outlier_runs()
        || time.verdict == CaseVerdict::Faster
}
