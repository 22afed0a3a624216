//! Tests each three adjacent sizes of a scan together. A slowdown over a range of sizes then shows at a lower
//! threshold than one size's few samples allow.

use std::collections::BTreeMap;

use super::error_budget::{ADJACENT_SIZES_THRESHOLD, SCREENING_THRESHOLD};
use super::estimation::{Confounder, EstimatedChange};
use super::hypothesis_test::Hypothesis;
use super::log_times::LogTimes;
use super::noise_model::{self, ChangeEstimate};
use super::paired_test;
use super::reason::Reason;
use super::test_result::TestResult;
use super::verdict::{Basis, CaseVerdict, Direction};
use crate::model::{CaseInfo, Percent};
use crate::stats::Estimate;

pub const WINDOW_SIZE: usize = 3;
/// A window's sizes get more runs if each is slower by this share of the window's threshold...
const MIN_CANDIDATE_SIZE_SHARE: f64 = 0.5;
/// ...and their mean by this share.
const MIN_CANDIDATE_MEAN_SHARE: f64 = 0.75;

/// The indices among `cases` of each three adjacent sizes of a scan.
pub fn list_windows<'a>(cases: impl Iterator<Item = &'a CaseInfo>) -> Vec<[usize; WINDOW_SIZE]> {
    let mut by_series = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (index, case) in cases.enumerate().filter(|(_, case)| case.is_scan) {
        by_series.entry(case.series()).or_default().insert(case.axes.size, index);
    }
    let series = by_series.into_values().map(|sizes| sizes.into_values().collect::<Vec<_>>());
    series.flat_map(|indices| indices.array_windows().copied().collect::<Vec<_>>()).collect()
}

/// The threshold of a window whose sizes would have `configured` as other cases do.
pub fn select_threshold(configured: Percent, is_host: bool) -> Percent {
    Percent(if is_host { SCREENING_THRESHOLD } else { ADJACENT_SIZES_THRESHOLD }.0.max(configured.0))
}

/// The mean of `sizes` in each round that all of them have.
fn average_runs(sizes: [&LogTimes; WINDOW_SIZE]) -> LogTimes {
    let average = |&round: &u32| {
        let logs =
            sizes.iter().map(|size| Some(size.logs[size.rounds.iter().position(|&own| own == round)?]));
        Some((round, logs.sum::<Option<f64>>()? / WINDOW_SIZE as f64))
    };
    let (rounds, logs) = sizes[0].rounds.iter().filter_map(average).unzip();
    LogTimes { rounds, logs, ..LogTimes::default() }
}

/// The hypothesis that the mean of `sizes` has changed. Adjacent sizes drift together, so only their sampling
/// noise averages out. Returns `None` if they have too few rounds in common.
pub fn combine_sizes(
    sizes: [&EstimatedChange; WINDOW_SIZE],
    threshold: Percent,
    is_paired: bool,
) -> Option<Hypothesis> {
    let base = average_runs(sizes.map(|size| &size.change.base));
    let head = average_runs(sizes.map(|size| &size.change.head));
    if base.runs().min(head.runs()) < noise_model::MIN_RUN_COUNT {
        return None;
    }
    let estimate = if is_paired { paired_test::estimate_interleaved } else { noise_model::estimate_unpaired };
    let change = estimate(&base, &head)?;
    let drift_variances =
        sizes.map(|it| (it.change.estimate.standard_error.powi(2) - it.change.sampling_variance).max(0.0));
    let drift = (drift_variances.iter().sum::<f64>() / WINDOW_SIZE as f64).sqrt();
    let select_largest_confounder = |direction: Direction| {
        let allowances = sizes.iter().filter_map(|size| match &size.confounders[direction as usize] {
            Some(Confounder::Drift(allowance)) => Some(allowance),
            _ => None,
        });
        allowances.max_by(|a, b| a.amount.total_cmp(&b.amount)).cloned().map(Confounder::Drift)
    };
    let estimated = EstimatedChange {
        change: ChangeEstimate { estimate: change.estimate.widened(drift), ..change },
        extra_std_dev: sizes.iter().map(|size| size.extra_std_dev).fold(0.0, f64::max),
        covariate: None,
        confounders: Direction::BOTH.map(select_largest_confounder),
    };
    Some(Hypothesis { estimated, threshold })
}

/// Gives `sizes` what their `window` shows. One size must not carry its neighbours, so each needs an estimate
/// beyond the window's threshold, and an interval that excludes zero.
pub fn apply_window(window: &TestResult, sizes: [&mut TestResult; WINDOW_SIZE]) {
    let (threshold, change) = (window.threshold.log(), window.log_change().unwrap_or(0.0));
    let all_sizes =
        |test: &dyn Fn(Estimate) -> bool| sizes.iter().all(|size| size.estimate.is_some_and(test));
    let is_shared = all_sizes(&|size| {
        let size = size.signed(change.signum());
        size.value > threshold && size.interval()[0] > 0.0
    });
    let is_decided = is_shared && (window.verdict.is_change() || window.basis == Basis::Confounded);
    let is_candidate = change > MIN_CANDIDATE_MEAN_SHARE * threshold
        && window.upper_bound() > Some(window.threshold)
        && all_sizes(&|size| size.value > MIN_CANDIDATE_SIZE_SHARE * threshold);
    for size in sizes {
        if size.verdict.is_change() && !matches!(size.reason, Some(Reason::AdjacentSizes)) {
            continue;
        }
        if is_decided && (window.verdict.is_change() || !size.verdict.is_change()) {
            (size.verdict, size.basis, size.threshold) = (window.verdict, window.basis, window.threshold);
            size.significance = size.significance.max(window.significance);
            size.reason = window
                .reason
                .clone()
                .filter(|_| window.verdict == CaseVerdict::Inconclusive)
                .or(Some(Reason::AdjacentSizes));
            size.more_runs = None;
        }
        size.is_in_candidate_window =
            (size.is_in_candidate_window || is_candidate) && !size.verdict.is_change();
    }
}
