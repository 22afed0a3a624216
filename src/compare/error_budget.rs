//! The families of tests, and the table of each one's threshold, error rate and run count.
//! docs/statistics.md gives the evidence for each constant.

use super::metric_scale::MetricScale;
use crate::model::{CaseId, CaseInfo, FollowUp, MetricKind, Nanos, Percent, Policy};

/// The false discovery rate of the times of a comparison. The threshold makes the real rate far lower.
const FALSE_DISCOVERY_RATE: f64 = 0.04;
pub const GPU_THRESHOLD: Percent = Percent(0.01);
/// CPU timings move with whatever else a laptop or a shared machine is doing.
const HOST_THRESHOLD: Percent = Percent(0.10);
pub const SCREENING_THRESHOLD: Percent = Percent(0.25);
pub const ADJACENT_SIZES_THRESHOLD: Percent = Percent(0.10);
/// A screening case that slows by this much time is slower even below [`SCREENING_THRESHOLD`]. That matters
/// for long cases, such as starting eight GPUs.
const SCREENING_TIME_THRESHOLD: Nanos = Nanos(0.25e9);
/// A time is unchanged if its interval lies within this margin, or within its threshold if that is wider.
pub const MARGIN: Percent = Percent(0.05);
/// CPU timings on a shared machine spread by 15% and more between runs, so ten runs seldom give an interval
/// within [`MARGIN`]. On the host backend, this is the margin for a change within the threshold.
pub const HOST_MARGIN: Percent = Percent(0.30);

/// Tests that share an error rate, so that the number of tests in one family weakens no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestFamily {
    /// The times of the cases that have all their samples and runs.
    Time,
    /// The times of the cases that have few samples, such as a scan's.
    Screening,
    /// The mean time of three adjacent sizes of a scan.
    AdjacentSizes,
    Metric(MetricKind),
}

/// One family's row of the table.
#[derive(Clone, Copy, Debug)]
pub struct ErrorBudget {
    /// No setting lowers a test's threshold below this.
    pub min_threshold: Percent,
    /// The family's error rate, as a share of [`FALSE_DISCOVERY_RATE`].
    rate_share: f64,
    /// A changed case needs this many runs before measuring it stops. A process can stay in one of two states
    /// for all its life, and a few pairs then often agree by chance.
    pub min_run_count: usize,
}

/// An undecided result is a suspected regression if its estimate is above `estimate`, or if its whole interval is
/// above `lower_bound`. Both are logarithms.
#[derive(Clone, Copy, Debug)]
pub struct SuspicionLimits {
    pub estimate: f64,
    pub lower_bound: f64,
}

impl TestFamily {
    /// No limit is below the test's own `threshold`.
    pub fn select_suspicion_limits(self, threshold: Percent, is_host: bool) -> SuspicionLimits {
        let [estimate, lower_bound] = match self {
            Self::Metric(_) => [2.0 * threshold.log(), threshold.log()],
            Self::Time if !is_host => [0.25, 0.10].map(f64::ln_1p),
            _ => [0.75, 0.25].map(f64::ln_1p),
        };
        SuspicionLimits {
            estimate: estimate.max(threshold.log()),
            lower_bound: lower_bound.max(threshold.log()),
        }
    }

    /// The family of a case's time.
    pub fn for_time(case: &CaseInfo) -> Self {
        if case.is_brief() { Self::Screening } else { Self::Time }
    }

    /// The metric that the family tests, or `None` for a time.
    pub fn metric(self) -> Option<MetricKind> {
        if let Self::Metric(kind) = self { Some(kind) } else { None }
    }

    pub fn budget(self) -> ErrorBudget {
        let (min_threshold, rate_share, min_run_count) = match self {
            Self::Time => (Percent(0.0), 1.0, 10),
            Self::Screening => (SCREENING_THRESHOLD, 0.25, 10),
            Self::AdjacentSizes => (ADJACENT_SIZES_THRESHOLD, 0.25, 10),
            Self::Metric(kind) => {
                (Percent(MetricScale::new(kind).factor - 1.0), 0.25 / MetricKind::ALL.len() as f64, 10)
            }
        };
        ErrorBudget { min_threshold, rate_share, min_run_count }
    }

    /// The threshold of one test, given its case's [`find_threshold`] and the time of its base.
    pub fn adjust_threshold(self, configured: Percent, base_time: Option<Nanos>) -> Percent {
        let Percent(min) = self.budget().min_threshold;
        Percent(match (self, base_time) {
            (Self::Metric(_), _) => min,
            (Self::Screening, Some(time)) => min.min(SCREENING_TIME_THRESHOLD.0 / time.0).max(configured.0),
            _ => min.max(configured.0),
        })
    }
}

impl ErrorBudget {
    /// The family's false discovery rate in a comparison that has `share` of the whole error rate.
    pub fn compute_rate(self, share: f64, follow_up: Option<FollowUp>) -> f64 {
        let analyses = match follow_up {
            // Interim analyses of growing data overlap, so each needs less than a full share (Pocock, 1977).
            Some(FollowUp::Looks(count)) => f64::from(count.max(1)).powf(0.7),
            _ => 1.0,
        };
        FALSE_DISCOVERY_RATE * share * self.rate_share / analyses
    }
}

/// The threshold that `policy` gives the time of case `id`, or else the backend's default.
pub fn find_threshold(policy: &Policy, id: &CaseId, is_host: bool) -> Percent {
    policy.threshold_of(id).unwrap_or(if is_host { HOST_THRESHOLD } else { GPU_THRESHOLD })
}
