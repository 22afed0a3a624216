//! The result for one metric of one case. A time is a metric like the others here.

use super::error_budget::{GPU_THRESHOLD, TestFamily};
use super::log_times::LogTimes;
use super::noise_model;
use super::reason::{Reason, Suspicion};
use super::verdict::{Basis, CaseVerdict};
use crate::model::Percent;
use crate::stats::Estimate;

/// The smallest change that a single run a side can show.
pub const MIN_SINGLE_RUN_CHANGE: Percent = Percent(0.20);

/// How strongly a test rejected its null hypothesis, in either direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Significance {
    /// The case was not tested.
    Untested,
    None,
    Significant,
    /// So far beyond the cutoff that an interim analysis may stop measuring the case.
    Overwhelming,
}

/// What a replay of the base found that calls for more pairs than the result's own runs do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplayState {
    /// The replay is too noisy to refute the stored result, so this is still that result.
    TooNoisy,
    /// The stored result had outlier runs.
    AfterOutliers,
}

/// How much the replayed base differs from the stored one.
#[derive(Clone, Copy, Debug)]
pub struct MachineShift {
    pub change: Percent,
    pub is_fault: bool,
}

#[derive(Clone, Debug)]
pub struct TestResult {
    pub family: TestFamily,
    /// For a metric, `Slower` stands for worse, and `Faster` for better.
    pub verdict: CaseVerdict,
    pub basis: Basis,
    pub reason: Option<Reason>,
    pub suspicion: Option<Suspicion>,
    /// The runs that the verdict rests on.
    pub base: Option<LogTimes>,
    pub head: Option<LogTimes>,
    /// How many other runs were excluded as outliers.
    pub outlier_run_count: usize,
    pub threshold: Percent,
    /// The estimate of the logarithm of head over base, where the case was tested.
    pub estimate: Option<Estimate>,
    /// The 95% interval of the change, where the case was tested.
    pub interval: Option<[Percent; 2]>,
    pub significance: Significance,
    /// The slowdown that the test would detect with 80% power.
    pub detectable: Option<Percent>,
    /// For an inconclusive case that more runs would decide: how many more, on each side.
    pub more_runs: Option<usize>,
    /// How much of a slowdown could be masked because the machine is faster now.
    pub hidden_by_drift: Option<Percent>,
    pub machine_change: Option<MachineShift>,
    pub replay_state: Option<ReplayState>,
    /// Whether the case and the sizes next to it lean slower together, though that is not proven.
    pub is_in_candidate_window: bool,
}

impl TestResult {
    /// A result that rests on no test.
    pub fn new(
        family: TestFamily,
        verdict: CaseVerdict,
        threshold: Percent,
        [base, head]: [Option<LogTimes>; 2],
    ) -> Self {
        Self {
            family,
            verdict,
            basis: Basis::Runs,
            reason: None,
            suspicion: None,
            base,
            head,
            outlier_run_count: 0,
            threshold,
            estimate: None,
            interval: None,
            significance: Significance::Untested,
            detectable: None,
            more_runs: None,
            hidden_by_drift: None,
            machine_change: None,
            replay_state: None,
            is_in_candidate_window: false,
        }
    }

    /// The logarithm of head over base.
    pub fn log_change(&self) -> Option<f64> {
        Some(self.head.as_ref()?.mean() - self.base.as_ref()?.mean())
    }

    /// Head over base, minus 1.
    pub fn change(&self) -> Option<Percent> {
        self.log_change().map(Percent::from_log)
    }

    pub fn run_count(&self) -> usize {
        self.head.as_ref().map_or(0, LogTimes::runs)
    }

    /// Whether some of the head's runs took far longer than the rest, as when a fault strikes only some
    /// processes.
    pub fn has_outlier_runs(&self) -> bool {
        let runs = self.head.as_ref().zip(self.base.as_ref());
        self.outlier_run_count > 0
            || runs.is_some_and(|(head, base)| noise_model::is_overdispersed(head, base))
    }

    /// The largest slowdown that the interval allows, including any that drift could mask.
    pub fn upper_bound(&self) -> Option<Percent> {
        let [_, high] = self.interval?;
        Some(Percent::from_log(high.log() + self.hidden_by_drift.map_or(0.0, Percent::log)))
    }

    /// For an inconclusive result, the larger of its upper bound and the slowdown detectable with 80% power.
    pub fn max_undetected_slowdown(&self) -> Option<Percent> {
        let (upper_bound, detectable) = self.upper_bound().zip(self.detectable)?;
        (self.verdict == CaseVerdict::Inconclusive).then_some(Percent(upper_bound.0.max(detectable.0)))
    }

    /// Whether the result would be slower without the correction for multiple tests. The interval of a time
    /// must exclude zero, and that of another metric its threshold.
    pub fn is_nominally_slower(&self) -> bool {
        let is_metric = self.family.metric().is_some();
        let bound = if is_metric { self.threshold } else { Percent(0.0) };
        self.interval.is_some_and(|[low, _]| low > bound)
            && self.change() > Some(self.threshold)
            && self.verdict != CaseVerdict::Accepted
            && !(is_metric && self.verdict.is_cleared())
    }

    /// Whether it is a screening result with no sign of a change, and so is worth no more runs.
    pub fn is_quiet_screening(&self) -> bool {
        self.family == TestFamily::Screening
            && !self.is_in_candidate_window
            && self.suspicion.is_none()
            && self.log_change().is_some_and(|change| change.abs() < self.threshold.log() / 2.0)
            // Outliers that the base has kept can cancel a slowdown of the mean, but not of the median.
            && self.base.as_ref().zip(self.head.as_ref()).is_some_and(|(base, head)| head.median() - base.median() < self.threshold.log())
    }

    /// Whether it is a screening result that looks changed, though that is not proven.
    pub fn is_screening_candidate(&self) -> bool {
        self.family == TestFamily::Screening
            && !self.verdict.is_change()
            && self.log_change().is_some()
            && !self.is_quiet_screening()
    }

    /// Whether it is inconclusive, and either suspected or with an estimate over half of its threshold.
    pub fn is_undecided_candidate(&self) -> bool {
        self.verdict == CaseVerdict::Inconclusive
            && (self.suspicion.is_some()
                || self.estimate.is_some_and(|estimate| estimate.value > self.threshold.log() / 2.0))
    }

    pub fn is_single_run(&self) -> bool {
        matches!(self.basis, Basis::SingleRun | Basis::Unconfirmed)
    }

    /// The change, if the strictest default threshold would call it slower and its own does not.
    pub fn tolerated_change(&self) -> Option<Percent> {
        let is_significant = match self.interval {
            Some([low, _]) => low > GPU_THRESHOLD,
            None => self.basis == Basis::SingleRun && self.change() > Some(MIN_SINGLE_RUN_CHANGE),
        };
        let is_tolerated = matches!(self.verdict, CaseVerdict::Unchanged | CaseVerdict::Inconclusive);
        self.change().filter(|&change| is_significant && is_tolerated && change <= self.threshold)
    }
}
