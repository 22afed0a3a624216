//! Large slowdowns that a test has neither proven nor ruled out. A pass must rule them out.

use super::error_budget::SuspicionLimits;
use super::log_times::{LogTimes, MAX_DISTURBANCE};
use super::reason::Suspicion;
use super::test_result::TestResult;
use super::verdict::CaseVerdict;
use crate::model::Percent;
use crate::stats;

/// Fewer far slower runs than this may be outliers.
const MIN_INTERMITTENT_RUN_COUNT: usize = 4;
/// A slowdown is intermittent if it is in this share of the head's runs...
const MIN_INTERMITTENT_SHARE: f64 = 0.4;
/// ...and in this many times the share of the base's...
const MIN_SHARE_RATIO: f64 = 4.0;
/// ...or if Fisher's exact test of the two shares gives at most this.
const MAX_INTERMITTENT_P_VALUE: f64 = 0.001;
/// A run of a time is far slower than others if it takes this much more, or the threshold if that is more.
const MIN_FAR_SLOWDOWN: Percent = Percent(0.25);
/// The difference of the trimmed means is noisier than that of the means, so its log limit is this much higher.
const TRIMMED_LIMIT_FACTOR: f64 = 1.3;

/// Returns `result` with its suspicion, if it has one. `runs` are all runs of the base and of the head,
/// including outliers.
pub fn add_suspicion(result: TestResult, runs: [&LogTimes; 2], limits: SuspicionLimits) -> TestResult {
    if result.verdict == CaseVerdict::Slower {
        return result;
    }
    let min_gap = MIN_FAR_SLOWDOWN.log().max(limits.lower_bound);
    // The reason for an unchanged verdict explains any slow runs too.
    let is_explained = result.verdict == CaseVerdict::Unchanged && result.reason.is_some();
    let intermittent = find_intermittent_slowdown(runs, min_gap).filter(|_| !is_explained);
    match intermittent.or_else(|| find_large_slowdown(&result, runs, limits)) {
        None => result,
        suspicion => TestResult { verdict: CaseVerdict::Inconclusive, suspicion, ..result },
    }
}

/// Outliers that the test has kept pull the mean, so the trimmed means are compared too.
fn find_large_slowdown(
    result: &TestResult,
    runs: [&LogTimes; 2],
    limits: SuspicionLimits,
) -> Option<Suspicion> {
    let change = result.log_change().filter(|_| result.verdict == CaseVerdict::Inconclusive)?;
    let [base, head] = runs.map(|runs| stats::trimmed_mean(&mut runs.logs.clone()));
    let exceeds_lower_limit = result.interval.is_some_and(|[low, _]| low.log() > limits.lower_bound);
    let estimate = Some(change).filter(|&change| exceeds_lower_limit || change > limits.estimate);
    let estimate =
        estimate.or(Some(head - base).filter(|&change| change > TRIMMED_LIMIT_FACTOR * limits.estimate))?;
    Some(Suspicion::LargeSlowdown(Percent::from_log(estimate)))
}

/// Counts the head's runs that are `min_gap` slower than every run of the base, and than the head's own lower
/// quartile. The base's outliers hide none that exceed its other runs by [`MAX_DISTURBANCE`]. A head that is slower
/// throughout is left to the test.
fn find_intermittent_slowdown([base, head]: [&LogTimes; 2], min_gap: f64) -> Option<Suspicion> {
    let count_above = |runs: &LogTimes, bound: f64| runs.logs.iter().filter(|&&log| log > bound).count();
    let [base_min, _] = base.log_range();
    if count_above(head, base_min + min_gap) < MIN_INTERMITTENT_RUN_COUNT {
        return None;
    }
    let (regular, run_count) = (base.without_outliers(), head.runs());
    let lower_quartile = *head.logs.clone().select_nth_unstable_by(run_count / 4, f64::total_cmp).1;
    let [base_max, regular_max] = [base, &regular].map(|runs| runs.log_range()[1]);
    let base_bound = (base_max + min_gap).min(regular_max + min_gap.max(MAX_DISTURBANCE));
    let bound = base_bound.max(lower_quartile + min_gap);
    let [base_count, slow_count] = [base, head].map(|runs| count_above(runs, bound));
    let (base_share, share) = (base_count as f64 / base.runs() as f64, slow_count as f64 / run_count as f64);
    let is_frequent = share >= MIN_INTERMITTENT_SHARE.max(MIN_SHARE_RATIO * base_share)
        || stats::compute_fisher_p_value([base_count, slow_count], [base.runs(), run_count])
            <= MAX_INTERMITTENT_P_VALUE;
    (slow_count >= MIN_INTERMITTENT_RUN_COUNT && is_frequent).then(|| {
        let slow_time = stats::median(head.logs.iter().copied().filter(|&log| log > bound));
        Suspicion::Intermittent {
            slow_count,
            run_count,
            change: Percent::from_log(slow_time - regular.mean()),
        }
    })
}
