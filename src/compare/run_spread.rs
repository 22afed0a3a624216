//! What the order of few runs shows, where their variance misleads the t test.
//!
//! Processes can fall into two states, so a few runs a side can split by chance and then look very precise.
//! And runs that are all far slower can vary so much that they look imprecise.

use super::log_times::LogTimes;
use super::noise_model::{ChangeEstimate, MIN_RUN_COUNT};
use super::verdict::Direction;
use crate::model::Percent;
use crate::stats;

/// With this many runs on both sides together, a chance split has a probability of under one in a million.
const MIN_RUNS_WITHOUT_CHANCE_SPLIT: usize = 20;
/// The spread of a case's processes is taken from this many cases of the most similar times.
const NEIGHBOUR_COUNT: usize = 16;
/// No two states of healthy processes have been further apart than this.
const MAX_STATE_GAP: Percent = Percent(0.25);
/// Separated runs count only if the medians differ by this factor.
const MIN_SEPARATION_FACTOR: f64 = 2.0;

/// How far apart runs of the same software lie in the cases most like one case, as logarithms.
#[derive(Clone, Copy, Default)]
pub struct RunSpread {
    /// The largest range of either variant's runs, up to [`MAX_STATE_GAP`].
    pub state_gap: f64,
    /// The median range of the base's runs.
    base_range: f64,
}

fn count_runs(change: &ChangeEstimate) -> usize {
    change.base.runs() + change.head.runs()
}

/// Returns a spread for each of `changes`. It is zero for a case with many runs.
pub fn estimate_spreads(changes: &[&ChangeEstimate]) -> Vec<RunSpread> {
    let mut spreads = vec![RunSpread::default(); changes.len()];
    let has_few_runs = |change: &ChangeEstimate| count_runs(change) < MIN_RUNS_WITHOUT_CHANCE_SPLIT;
    if !changes.iter().any(|change| has_few_runs(change)) {
        return spreads;
    }
    let measure_range = |runs: &LogTimes| runs.log_range()[1] - runs.log_range()[0];
    let describe = |(index, it): (usize, &&ChangeEstimate)| {
        (it.base.mean(), index, [&it.base, &it.head].map(measure_range))
    };
    let mut by_time: Vec<_> = changes.iter().enumerate().map(describe).collect();
    by_time.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (rank, &(_, index, _)) in by_time.iter().enumerate().filter(|(_, it)| has_few_runs(changes[it.1])) {
        let first =
            rank.saturating_sub(NEIGHBOUR_COUNT / 2).min(by_time.len().saturating_sub(NEIGHBOUR_COUNT));
        let ranges = by_time[first..].iter().take(NEIGHBOUR_COUNT).map(|(.., ranges)| *ranges);
        spreads[index] = RunSpread {
            state_gap: ranges.clone().flatten().fold(0.0, f64::max).min(MAX_STATE_GAP.log()),
            base_range: stats::median(ranges.map(|[base, _]| base)),
        };
    }
    spreads
}

/// The probability that all of the base's processes are in one state and all of the head's in the other, for
/// the two equally likely states that make it largest.
pub fn compute_split_probability(change: &ChangeEstimate) -> f64 {
    0.5f64.powi(count_runs(change) as i32)
}

/// Whether the variants' runs are over `min_gap` apart in `direction`, and their medians far apart, after
/// `allowance` is taken off. Both are logarithms.
pub fn is_separated(
    change: &ChangeEstimate,
    direction: Direction,
    spread: RunSpread,
    min_gap: f64,
    allowance: f64,
) -> bool {
    let [faster, slower] = match direction {
        Direction::Slower => [&change.base, &change.head],
        Direction::Faster => [&change.head, &change.base],
    };
    let gap = slower.log_range()[0] - faster.log_range()[1] - allowance;
    faster.runs().min(slower.runs()) >= MIN_RUN_COUNT
        && gap > min_gap.max(spread.base_range)
        && slower.median() - faster.median() - allowance > MIN_SEPARATION_FACTOR.ln()
}
