//! Finding a few values that lie far from all the others: Rosner's generalised extreme Studentised
//! deviate test (1983).

use super::descriptive::{mean, variance};
use super::inference::Estimate;

/// At least this many values must remain, to estimate what is usual.
const MIN_INLIER_COUNT: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tails {
    High,
    Both,
}

/// The indices of the outliers. `false_positive_rate` gives the accepted chance of finding one that far out among
/// normally distributed values, for its distance from the mean of the rest and for whether it exceeds a quota of
/// one in ten.
///
/// In each direction, there is at most one outlier for every five values, or one if there are fewer values.
/// More than that mask each other from the test, so values that fall into two groups all stay.
pub fn find_outliers(
    values: &[f64],
    tails: Tails,
    false_positive_rate: impl Fn(f64, bool) -> f64,
) -> Vec<usize> {
    let mut inliers: Vec<_> = (0..values.len()).collect();
    inliers.sort_unstable_by(|&a, &b| values[a].total_cmp(&values[b]));
    let quota = (values.len() / 5).max(1);
    let (mut highs_left, mut lows_left) = (quota, if tails == Tails::Both { quota } else { 0 });
    let (mut removed, mut outlier_count) = (Vec::new(), 0);
    let select_values =
        |indices: &[usize]| -> Vec<_> { indices.iter().map(|&index| values[index]).collect() };
    while highs_left + lows_left > 0 && inliers.len() > MIN_INLIER_COUNT {
        let center = mean(&select_values(&inliers));
        let is_high_farther = values[inliers[inliers.len() - 1]] - center >= center - values[inliers[0]];
        let takes_high = highs_left > 0 && (is_high_farther || lows_left == 0);
        let candidate = inliers.remove(if takes_high { inliers.len() - 1 } else { 0 });
        let quota_left = if takes_high { &mut highs_left } else { &mut lows_left };
        *quota_left -= 1;
        let is_extra = quota - *quota_left > (values.len() / 10).max(1);
        removed.push(candidate);

        let (others, count) = (select_values(&inliers), inliers.len() as f64);
        let gap = Estimate {
            value: (values[candidate] - mean(&others)).abs(),
            standard_error: (variance(&others) * (1.0 + 1.0 / count)).sqrt(),
            degrees_of_freedom: count - 1.0,
        };
        // No outlier is nearer than three standard errors, and that saves computing the p-value.
        if gap.value > 3.0 * gap.standard_error
            && gap.p_above(0.0) < false_positive_rate(gap.value, is_extra) / (count + 1.0)
        {
            outlier_count = removed.len();
        }
    }
    removed.truncate(outlier_count);
    removed
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ten values with a standard deviation of 1, and with `changes` added.
    fn find_after_changes(changes: &[(usize, f64)], tails: Tails) -> Vec<usize> {
        let mut values = [0.3, -1.2, 0.8, 1.5, -0.4, 0.1, -1.6, 0.9, -0.7, 0.3];
        changes.iter().for_each(|&(index, change)| values[index] += change);
        find_outliers(&values, tails, |_, _| 0.002)
    }

    /// By SciPy, the limit for value 5 is t.isf(0.0002, 8) = 5.81 errors of 1.09, or 6.33.
    #[test]
    fn the_limit_matches_scipy() {
        assert_eq!(find_after_changes(&[(5, 6.1)], Tails::High), [0; 0]);
        assert_eq!(find_after_changes(&[(5, 6.4)], Tails::High), [5]);
    }

    #[test]
    fn one_in_each_direction_goes_and_a_group_stays() {
        assert_eq!(find_after_changes(&[(2, 50.0), (4, -60.0)], Tails::Both), [4, 2]);
        assert_eq!(find_after_changes(&[(4, -60.0)], Tails::High), [0; 0]);
        assert_eq!(find_after_changes(&[(1, 50.0), (2, 50.0), (3, 50.0), (4, 50.0)], Tails::Both), [0; 0]);
    }

    #[test]
    fn two_in_ten_go_only_if_the_second_may_exceed_the_quota() {
        assert_eq!(find_after_changes(&[(2, 50.0), (7, 40.0)], Tails::High), [2, 7]);
        let values = [0.3, -1.2, 50.0, 1.5, -0.4, 0.1, -1.6, 50.0, -0.7, 0.3];
        assert_eq!(
            find_outliers(&values, Tails::High, |_, is_extra| if is_extra { 0.0 } else { 0.002 }),
            [0; 0]
        );
    }

    #[test]
    fn among_equal_values_only_the_distance_counts() {
        let significance = |gap, _| if gap < 0.1 { 0.0 } else { 0.002 };
        assert_eq!(find_outliers(&[1.0, 1.0, 1.0, 1.5], Tails::High, significance), [3]);
        assert_eq!(find_outliers(&[1.0, 1.0, 1.0, 1.05], Tails::High, significance), [0; 0]);
    }
}
