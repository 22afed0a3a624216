//! Centres and spreads. No value may be NaN, and a mean or a median needs at least one.

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The sample variance, with Bessel's correction. It is zero for one value.
pub fn variance(values: &[f64]) -> f64 {
    let center = mean(values);
    values.iter().map(|value| (value - center).powi(2)).sum::<f64>() / (values.len().max(2) - 1) as f64
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    let count = values.len();
    let (below, &mut upper, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    if count % 2 == 1 { upper } else { below.iter().copied().fold(f64::MIN, f64::max).midpoint(upper) }
}

/// The median, or the lower of the two middle values. This reorders `values`.
pub fn lower_median(values: &mut [f64]) -> Option<f64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// The mean of the middle half. This sorts `values`. The result ignores a few stalls as a median does, but
/// does not jump between the two modes that launch times often have.
pub fn interquartile_mean(values: &mut [f64]) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    let cut = (values.len() + 2) / 4;
    let cut = cut.min((values.len() - 1) / 2);
    mean(&values[cut..values.len() - cut])
}

/// The mean without the lowest and the highest fifth (Wilcox, 2005). This sorts `values`.
pub fn trimmed_mean(values: &mut [f64]) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    let cut = values.len() / 5;
    mean(&values[cut..values.len() - cut])
}

/// A normal distribution's standard deviation over its median absolute deviation.
pub const MAD_SCALE: f64 = 1.4826;

/// The median absolute deviation, scaled to a normal standard deviation (Hampel, 1974). Both medians are the lower
/// ones, so that the higher half of the values may be outliers.
pub fn robust_deviation(values: &[f64]) -> f64 {
    let center = lower_median(&mut values.to_vec()).unwrap_or(0.0);
    let mut distances: Vec<_> = values.iter().map(|value| (value - center).abs()).collect();
    MAD_SCALE * lower_median(&mut distances).unwrap_or(0.0)
}

/// The variance of a series about its local level, and how many differences it rests on: half the
/// mean square successive difference (von Neumann, 1941). Differences of more than four deviations
/// are taken for steps and left out; `min_variance` keeps that limit from being too tight.
pub fn estimate_local_variance(series: &[f64], min_variance: f64) -> (f64, usize) {
    let mut squares: Vec<_> = series.windows(2).map(|pair| (pair[1] - pair[0]).powi(2) / 2.0).collect();
    // A chi-squared variable with one degree of freedom has median 0.455. The median of fewer than three
    // differences is not robust to a step.
    let typical = if squares.len() < 3 { 0.0 } else { lower_median(&mut squares).unwrap_or(0.0) / 0.455 };
    squares.retain(|&square| square <= 16.0 * typical.max(min_variance));
    (if squares.is_empty() { 0.0 } else { mean(&squares) }, squares.len())
}

#[cfg(test)]
mod tests {
    use super::super::assert_close;
    use super::*;

    #[test]
    fn centres_and_spreads_match_hand_calculation() {
        let values = [2.0, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0, 9.0];
        assert_close(variance(&values), 32.0 / 7.0);
        assert_close(median(values), 4.5);
        assert_close(median([3.0, 1.0, 2.0]), 2.0);
        assert_eq!(lower_median(&mut [4.0, 1.0, 3.0, 2.0]), Some(2.0));
        assert_eq!(lower_median(&mut []), None);
        assert_close(robust_deviation(&values), 1.4826);
        assert_close(robust_deviation(&[1.0, 2.0, 90.0, 95.0]), 1.4826);
        assert_close(interquartile_mean(&mut [900.0, 1.0, 2.0, 3.0, 4.0, 6.0, 7.0, 8.0]), 5.0);
        assert_close(trimmed_mean(&mut [900.0, 1.0, 2.0, 3.0, 4.0, 6.0, 7.0, 8.0, 0.0, 50.0]), 5.0);
        assert_close(interquartile_mean(&mut [1.0, 3.0]), 2.0);
        assert_close(interquartile_mean(&mut [1.0, 3.0, 80.0]), 3.0);
    }

    #[test]
    fn a_step_does_not_count_as_noise() {
        assert_eq!(estimate_local_variance(&[0.0, 1.0, 0.0, 1.0, 50.0, 51.0, 50.0], 0.0), (0.5, 5));
        assert_eq!(estimate_local_variance(&[0.0, 50.0], 1.0), (0.0, 0));
    }
}
