//! The change between two sides whose runs were made in pairs.
//!
//! Differences within pairs are free of whatever drift the sides share, but they have half the
//! degrees of freedom. So the pairing is used only where that gives the narrower interval.

use super::log_times::{LogTimes, select_outlier_significance};
use super::noise_model::{self, ChangeEstimate, MIN_DEVIATION, MIN_RUN_COUNT};
use crate::stats::{self, Estimate, Tails};

/// The tail probability at which the two intervals are compared, which is about where a suite's verdicts are
/// reached.
const TAIL: f64 = 0.001;
/// The paired interval must be narrower by this factor. Taking whichever is narrower by chance would raise
/// the rate of false alarms.
const MIN_GAIN: f64 = 1.25;
/// The choice still costs something, so pairs get this share of the suite's error rate.
pub const RATE_SHARE: f64 = 0.7;

/// Estimates the change. The sides may have different numbers of runs.
pub fn estimate_interleaved(base: &LogTimes, head: &LogTimes) -> Option<ChangeEstimate> {
    let pairs = match_pairs(base, head);
    let [base, head] = adjust_by_sample_ratios(base, head, &pairs);
    let unpaired = noise_model::estimate_unpaired(&base, &head)?;
    let half_width = |change: &ChangeEstimate| change.estimate.half_width(TAIL);
    Some(
        estimate_paired(&base, &head, pairs)
            .filter(|paired| half_width(paired) * MIN_GAIN < half_width(&unpaired))
            .unwrap_or(unpaired),
    )
}

/// The time of each run, as the paired estimate takes it.
pub fn compute_run_times(base: &LogTimes, head: &LogTimes) -> [LogTimes; 2] {
    adjust_by_sample_ratios(base, head, &match_pairs(base, head))
}

/// The positions of the runs of each pair. There are none if a side has several runs in one round.
fn match_pairs(base: &LogTimes, head: &LogTimes) -> Vec<[usize; 2]> {
    if ![base, head].iter().all(|side| side.rounds.is_sorted_by(|a, b| a < b)) {
        return Vec::new();
    }
    let partner = |(index, round)| Some([index, head.rounds.binary_search(round).ok()?]);
    base.rounds.iter().enumerate().filter_map(partner).collect()
}

/// In lockstep the samples are pairs too, and a machine can change speed between one and the next.
/// This moves the two runs of each pair apart by the typical ratio of their samples.
fn adjust_by_sample_ratios(base: &LogTimes, head: &LogTimes, pairs: &[[usize; 2]]) -> [LogTimes; 2] {
    let [mut new_base, mut new_head] = [base, head].map(|side| LogTimes {
        rounds: side.rounds.clone(),
        logs: side.logs.clone(),
        samples: Vec::new(),
        slowest_thread: side.slowest_thread,
    });
    for &[b, h] in pairs {
        let both = base.samples.get(b).zip(head.samples.get(h));
        let Some((old, new)) = both.filter(|(old, new)| old.len() == new.len()) else { continue };
        let mut ratios: Vec<_> = new.iter().zip(old).map(|(new, old)| new - old).collect();
        let (middle, half) =
            (base.logs[b].midpoint(head.logs[h]), stats::interquartile_mean(&mut ratios) / 2.0);
        (new_base.logs[b], new_head.logs[h]) = (middle - half, middle + half);
    }
    [new_base, new_head]
}

/// Student's paired t, without any outlying pair in which one side stalled.
fn estimate_paired(base: &LogTimes, head: &LogTimes, pairs: Vec<[usize; 2]>) -> Option<ChangeEstimate> {
    let differences = |pairs: &[[usize; 2]]| -> Vec<_> {
        pairs.iter().map(|&[b, h]| head.logs[h] - base.logs[b]).collect()
    };
    let outliers = stats::find_outliers(&differences(&pairs), Tails::Both, select_outlier_significance);
    let kept: Vec<_> =
        (0..pairs.len()).filter(|pair| !outliers.contains(pair)).map(|pair| pairs[pair]).collect();
    if kept.len() < MIN_RUN_COUNT {
        return None;
    }
    let (differences, count) = (differences(&kept), kept.len() as f64);
    let sampling_variance = stats::variance(&differences).max(2.0 * MIN_DEVIATION.powi(2)) / count;
    Some(ChangeEstimate {
        base: base.select_runs(kept.iter().map(|&[b, _]| b)),
        head: head.select_runs(kept.iter().map(|&[_, h]| h)),
        outlier_run_count: outliers.len(),
        estimate: Estimate {
            value: stats::mean(&differences),
            standard_error: sampling_variance.sqrt(),
            degrees_of_freedom: count - 1.0,
        },
        sampling_variance,
    })
}
