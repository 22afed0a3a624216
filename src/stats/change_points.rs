//! Steps and slow creep in a series, in time that grows as n log n.
//!
//! Candidates come from seeded binary segmentation (Kovács, Bühlmann, Li and Munk, 2023). Each must then hold
//! up between its neighbours: by ranks, which assume nothing of the noise, and against a straight line, so
//! that creep is not reported as a series of steps.

use std::ops::Range;

use super::descriptive::{estimate_local_variance, mean, median};

/// A step needs two points on each side.
pub const MIN_POINT_COUNT: usize = 4;
/// A rank statistic must exceed this many standard deviations. Over every position of a few
/// hundred points, noise does so in about one series in 3,000.
const RANK_LIMIT: f64 = 4.3;
/// A step or a creep must be at least this many standard deviations of the noise.
const MIN_DEVIATIONS: f64 = 1.5;
/// Where there are too few points for the rank test, a gap of this many standard deviations still makes a
/// step.
const CLEAR_GAP: f64 = 5.0;
/// Without the rank test, eight points or more still creep if their slope is this many standard errors.
const CLEAR_SLOPE: f64 = 8.0;
/// A boundary is tested on this many points on each side at most.
const MAX_POINTS_PER_SIDE: usize = 100;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChangePoints {
    /// The index of the first point after each step, and the step's height.
    pub steps: Vec<(usize, f64)>,
    /// Stretches between steps that drift, and by how much from end to end.
    pub trends: Vec<(Range<usize>, f64)>,
}

/// Changes smaller than `min_change` are not reported. The noise of a point is taken to be at
/// least `min_deviation`, which short series need, as they say little about their own.
pub fn detect_changes(series: &[f64], min_change: f64, min_deviation: f64) -> ChangePoints {
    if series.len() < MIN_POINT_COUNT {
        return ChangePoints::default();
    }
    let min_deviation = min_deviation.max(min_change / 20.0).max(1e-9);
    let deviation = estimate_local_variance(series, min_deviation.powi(2)).0.sqrt().max(min_deviation);
    let segmenter = Segmenter {
        raw: series,
        despiked: without_spikes(series, deviation),
        deviation,
        min_height: min_change.max(MIN_DEVIATIONS * deviation),
    };
    let mut cuts = [vec![0], segmenter.find_candidates(), vec![series.len()]].concat();
    segmenter.prune(&mut cuts);
    for i in 1..cuts.len() - 1 {
        cuts[i] = segmenter.locate(cuts[i - 1], cuts[i], cuts[i + 1]);
    }
    segmenter.prune(&mut cuts);
    ChangePoints {
        steps: cuts
            .windows(3)
            .map(|cut| (cut[1], segmenter.test_boundary(cut[0], cut[1], cut[2]).height))
            .collect(),
        trends: cuts
            .windows(2)
            .filter_map(|cut| Some((cut[0]..cut[1], segmenter.find_trend(cut[0]..cut[1])?)))
            .collect(),
    }
}

/// Pulls each point to within two deviations of the median of itself and its neighbours.
/// A step survives that, and a one-point spike does not.
fn without_spikes(series: &[f64], deviation: f64) -> Vec<f64> {
    let despiked = |(index, &value): (usize, &f64)| {
        let near = &series[index.clamp(1, series.len() - 2) - 1..];
        let middle = near[2].clamp(near[0].min(near[1]), near[0].max(near[1]));
        value.clamp(middle - 2.0 * deviation, middle + 2.0 * deviation)
    };
    series.iter().enumerate().map(despiked).collect()
}

struct Segmenter<'a> {
    raw: &'a [f64],
    despiked: Vec<f64>,
    deviation: f64,
    min_height: f64,
}

#[derive(Clone, Copy)]
struct Boundary {
    height: f64,
    is_significant: bool,
    /// Of the boundaries that are not significant, the weakest is removed first.
    strength: f64,
}

impl Segmenter<'_> {
    fn find_candidates(&self) -> Vec<usize> {
        let count = self.despiked.len();
        let sums: Vec<f64> = [0.0]
            .into_iter()
            .chain(self.despiked.iter().scan(0.0, |sum, value| {
                *sum += value;
                Some(*sum)
            }))
            .collect();
        let mut found = Vec::new();
        for width in std::iter::successors(Some(4), |width| (*width < count).then_some(width * 2)) {
            for start in (0..count - 3).step_by(width / 2) {
                let end = (start + width).min(count);
                let splits = (start + 2..end - 1).map(|cut| {
                    let (left, right) = ((cut - start) as f64, (end - cut) as f64);
                    let height = ((sums[end] - sums[cut]) / right - (sums[cut] - sums[start]) / left).abs();
                    (height * (left * right / (left + right)).sqrt(), height, cut)
                });
                let best = splits.max_by(|a, b| a.0.total_cmp(&b.0));
                let best = best.filter(|&(score, height, _)| {
                    score > 3.5 * self.deviation && height > 0.8 * self.min_height
                });
                found.extend(best.map(|(score, _, cut)| (score, start, cut, end)));
            }
        }
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut cuts = std::collections::BTreeSet::new();
        for (_, start, cut, end) in found {
            if cuts.range(start + 1..end).next().is_none() {
                cuts.insert(cut);
            }
        }
        cuts.into_iter().collect()
    }

    /// Removes boundaries that are not significant, weakest first, since each removal helps its neighbours.
    fn prune(&self, cuts: &mut Vec<usize>) {
        let mut boundaries: Vec<_> =
            cuts.windows(3).map(|cut| self.test_boundary(cut[0], cut[1], cut[2])).collect();
        while let Some(weakest) = (0..boundaries.len())
            .filter(|&i| !boundaries[i].is_significant)
            .min_by(|&a, &b| boundaries[a].strength.total_cmp(&boundaries[b].strength))
        {
            boundaries.remove(weakest);
            cuts.remove(weakest + 1);
            for i in weakest.saturating_sub(1)..(weakest + 1).min(boundaries.len()) {
                boundaries[i] = self.test_boundary(cuts[i], cuts[i + 1], cuts[i + 2]);
            }
        }
    }

    fn split_range(start: usize, cut: usize, end: usize) -> [Range<usize>; 2] {
        [start.max(cut.saturating_sub(MAX_POINTS_PER_SIDE))..cut, cut..end.min(cut + MAX_POINTS_PER_SIDE)]
    }

    fn test_boundary(&self, start: usize, cut: usize, end: usize) -> Boundary {
        let [left, right] = Self::split_range(start, cut, end);
        let (before, after) = (&self.despiked[left.clone()], &self.despiked[right.clone()]);
        let shift = median(self.raw[right].iter().copied()) - median(self.raw[left].iter().copied());
        let weight = ((before.len() * after.len()) as f64 / (before.len() + after.len()) as f64).sqrt();
        let trend = Trend::fit(&[before, after]);
        // What is left of the shift once a slope that both sides share is allowed for.
        let apart = (before.len() + after.len()) as f64 / 2.0;
        let jump = mean(after) - mean(before) - trend.slope * apart;
        let jump_error =
            trend.deviation.max(self.deviation) * (weight.powi(-2) + apart * apart / trend.leverage).sqrt();
        let is_sloped = trend.slope.abs() * trend.leverage.sqrt() > 3.0 * self.deviation;
        let height = if is_sloped { jump } else { shift };

        let range = |side: &[f64]| {
            side.iter().fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)))
        };
        let gap = (range(after).0 - range(before).1).max(range(before).0 - range(after).1);
        let is_clear = gap > CLEAR_GAP * self.deviation && height.abs() > 2.0 * self.min_height;
        let passes_rank_test =
            || mann_whitney_z(before, after).abs() > RANK_LIMIT * trend.variance_inflation();
        let is_abrupt = !is_sloped || jump * shift.signum() > 4.0 * jump_error;
        let is_significant = before.len().min(after.len()) >= 2
            && height.abs() >= self.min_height
            && is_abrupt
            && (is_clear || passes_rank_test());
        Boundary { height, is_significant, strength: height.abs() * weight }
    }

    /// The cut that leaves the points nearest to the level of their side.
    fn locate(&self, start: usize, cut: usize, end: usize) -> usize {
        let near = |side: Range<usize>| median(self.raw[side].iter().copied());
        let (start, end) = (start.max(cut.saturating_sub(20)), end.min(cut + 20));
        let (before, after) = (near(start..cut), near(cut..end));
        let (mut cost, mut best) = (0.0, (f64::MAX, cut));
        for (index, value) in (start + 1..end - 1).zip(&self.raw[start..]) {
            cost += (value - before).abs() - (value - after).abs();
            if cost < best.0 && index >= start + 2 {
                best = (cost, index);
            }
        }
        best.1
    }

    fn find_trend(&self, stretch: Range<usize>) -> Option<f64> {
        let values = &self.despiked[stretch];
        let trend = Trend::fit(&[values]);
        let total = trend.slope * (values.len() - 1) as f64;
        if total.abs() < 2.0 * self.min_height {
            return None;
        }
        let slope_error = trend.variance_inflation() * trend.deviation / trend.leverage.sqrt();
        if values.len() >= 8 && trend.slope.abs() > CLEAR_SLOPE * slope_error {
            return Some(total);
        }
        // Spearman's correlation with time, as a normal deviate.
        let ranked = Trend::fit(&[&compute_ranks(values)]);
        (ranked.slope.abs() * ((values.len() - 1) as f64).sqrt() > RANK_LIMIT * trend.variance_inflation())
            .then_some(total)
    }
}

/// Parallel least-squares lines through some stretches.
struct Trend {
    slope: f64,
    /// The sum of squared distances of the positions from their stretch's middle.
    leverage: f64,
    deviation: f64,
    autocorrelation: f64,
}

impl Trend {
    fn fit(stretches: &[&[f64]]) -> Self {
        let centered = stretches.iter().flat_map(|values| {
            let (middle, level) = ((values.len() - 1) as f64 / 2.0, mean(values));
            values.iter().enumerate().map(move |(index, value)| (index as f64 - middle, value - level))
        });
        let points: Vec<_> = centered.collect();
        let leverage = points.iter().map(|(x, _)| x * x).sum::<f64>().max(1e-9);
        let slope = points.iter().map(|(x, y)| x * y).sum::<f64>() / leverage;
        let residuals: Vec<_> = points.iter().map(|(x, y)| y - slope * x).collect();
        let squares = residuals.iter().map(|residual| residual * residual).sum::<f64>().max(1e-300);
        let lagged: f64 = residuals.windows(2).map(|pair| pair[0] * pair[1]).sum();
        Self {
            slope,
            leverage,
            deviation: (squares / points.len() as f64).sqrt(),
            autocorrelation: lagged / squares,
        }
    }

    /// How much wider a mean's error is when neighbours are alike, as in a first-order
    /// autoregression. A correlation of up to 0.15 is put down to chance.
    fn variance_inflation(&self) -> f64 {
        let correlation = (self.autocorrelation - 0.15).clamp(0.0, 0.6);
        ((1.0 + correlation) / (1.0 - correlation)).sqrt()
    }
}

/// Ranks from 0, with ties sharing their mean.
fn compute_ranks(values: &[f64]) -> Vec<f64> {
    let mut order: Vec<_> = (0..values.len()).collect();
    order.sort_unstable_by(|&a, &b| values[a].total_cmp(&values[b]));
    let (mut ranks, mut next) = (vec![0.0; values.len()], 0);
    for tied in order.chunk_by(|&a, &b| values[a] == values[b]) {
        tied.iter().for_each(|&index| ranks[index] = next as f64 + (tied.len() - 1) as f64 / 2.0);
        next += tied.len();
    }
    ranks
}

/// The Mann-Whitney statistic as a normal deviate, positive if `after` is larger.
fn mann_whitney_z(before: &[f64], after: &[f64]) -> f64 {
    let (m, n) = (before.len() as f64, after.len() as f64);
    let sum: f64 = compute_ranks(&[before, after].concat())[before.len()..].iter().sum();
    (sum - n * (m + n - 1.0) / 2.0) / (m * n * (m + n + 1.0) / 12.0).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 200 points of noise with deviation 0.01, on top of `level`.
    fn detect(level: impl Fn(usize) -> f64) -> ChangePoints {
        let mut random = fastrand::Rng::with_seed(3);
        let mut noise = || ((0..12).map(|_| random.f64()).sum::<f64>() - 6.0) * 0.01;
        detect_changes(&(0..200).map(|index| level(index) + noise()).collect::<Vec<_>>(), 0.01, 0.0)
    }

    fn list_step_indices(shape: &ChangePoints) -> Vec<usize> {
        shape.steps.iter().map(|(index, _)| *index).collect()
    }

    #[test]
    fn the_rank_statistic_matches_hand_calculation() {
        // U is 8 of 9, against a mean of 4.5 and a variance of 5.25.
        super::super::assert_close(mann_whitney_z(&[1.0, 2.0, 4.0], &[3.0, 5.0, 6.0]), 3.5 / 5.25f64.sqrt());
    }

    #[test]
    fn noise_and_spikes_are_nothing() {
        assert_eq!(detect(|_| 0.0), ChangePoints::default());
        for spike in [0, 77, 199] {
            assert_eq!(
                detect(|index| if index == spike { 1.0 } else { 0.0 }),
                ChangePoints::default(),
                "{spike}"
            );
        }
        assert_eq!(detect_changes(&[1.0; 50], 0.01, 0.0), ChangePoints::default());
    }

    #[test]
    fn several_steps_are_each_placed_and_sized() {
        let found = detect(|index| {
            [(40, 0.08), (55, -0.08), (120, 0.2), (160, 0.06)]
                .iter()
                .filter(|(at, _)| index >= *at)
                .map(|(_, by)| by)
                .sum()
        });
        assert_eq!(list_step_indices(&found), [40, 55, 120, 160]);
        assert!((found.steps[2].1 - 0.2).abs() < 0.01 && found.trends.is_empty(), "{found:?}");
    }

    #[test]
    fn a_large_step_shows_after_two_points() {
        assert_eq!(list_step_indices(&detect(|index| if index >= 198 { 0.2 } else { 0.0 })), [198]);
        assert_eq!(
            list_step_indices(&detect_changes(&[0.0, 0.002, -0.001, 0.1, 0.101, 0.099], 0.01, 0.003)),
            [3]
        );
    }

    #[test]
    fn creep_shows_in_a_short_and_quiet_series() {
        for length in [10, 25, 60] {
            let ramp: Vec<_> =
                (0..length).map(|index| (0.2 * f64::from(index) / f64::from(length - 1)).ln_1p()).collect();
            let found = detect_changes(&ramp, 0.01, 0.0);
            assert!(found.steps.is_empty() && (found.trends[0].1 - 1.2f64.ln()).abs() < 0.005, "{found:?}");
        }
    }

    #[test]
    fn creep_is_not_a_staircase() {
        let found = detect(|index| index as f64 * 0.0005);
        assert_eq!(list_step_indices(&found), [0usize; 0]);
        assert!((found.trends[0].1 - 0.1).abs() < 0.01, "{found:?}");
        let both = detect(|index| index as f64 * 0.0005 + if index >= 100 { 0.1 } else { 0.0 });
        assert_eq!((list_step_indices(&both), both.trends.len()), (vec![100], 2));
    }
}
