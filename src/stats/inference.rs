//! Student's t, and the correction for testing a whole suite.

use std::cell::RefCell;
use std::collections::HashMap;

use statrs::distribution::{ContinuousCDF, DiscreteCDF, Hypergeometric, StudentsT};

fn create_t_distribution(degrees_of_freedom: f64) -> StudentsT {
    StudentsT::new(0.0, 1.0, degrees_of_freedom.max(1.0))
        .expect("the scale and the degrees of freedom are positive")
}

/// The value that a t variable exceeds with probability `tail`.
pub fn t_quantile(tail: f64, degrees_of_freedom: f64) -> f64 {
    // Inverting the distribution is slow, and a suite asks for the same few values again and again.
    thread_local! {
        static KNOWN: RefCell<HashMap<[u64; 2], f64>> = RefCell::default();
    }
    let invert = || -create_t_distribution(degrees_of_freedom).inverse_cdf(tail);
    KNOWN.with_borrow_mut(|known| {
        *known.entry([tail, degrees_of_freedom].map(f64::to_bits)).or_insert_with(invert)
    })
}

/// The one-sided p-value of Fisher's exact test for "the second sample has the larger share of events".
pub fn compute_fisher_p_value(event_counts: [usize; 2], sample_sizes: [usize; 2]) -> f64 {
    let [[other_events, events], [other_size, size]] =
        [event_counts, sample_sizes].map(|it| it.map(|count| count as u64));
    let distribution = Hypergeometric::new(other_size + size, other_events + events, size)
        .expect("no sample has more events than its size");
    events.checked_sub(1).map_or(1.0, |fewer| distribution.sf(fewer))
}

/// A difference, with its standard error and that error's degrees of freedom.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub standard_error: f64,
    pub degrees_of_freedom: f64,
}

impl Estimate {
    /// The one-sided p-value for "the true difference is more than `bound`".
    pub fn p_above(self, bound: f64) -> f64 {
        create_t_distribution(self.degrees_of_freedom).sf((self.value - bound) / self.standard_error)
    }

    /// The half-width of the confidence interval that leaves probability `tail` on each side.
    pub fn half_width(self, tail: f64) -> f64 {
        t_quantile(tail, self.degrees_of_freedom) * self.standard_error
    }

    /// This estimate with a further, independent source of error.
    pub fn widened(self, standard_deviation: f64) -> Self {
        Self { standard_error: self.standard_error.hypot(standard_deviation), ..self }
    }

    /// The two-sided 95% interval.
    pub fn interval(self) -> [f64; 2] {
        let reach = self.half_width(0.025);
        [self.value - reach, self.value + reach]
    }

    /// This estimate with its value multiplied by `sign`, which is 1 or -1.
    pub fn signed(self, sign: f64) -> Self {
        Self { value: self.value * sign, ..self }
    }
}

/// The largest p-value to reject so that the false discovery rate is at most `rate` (Benjamini
/// and Hochberg, 1995). If nothing has changed, `rate` also bounds the chance of any rejection.
pub fn find_fdr_cutoff(p_values: &[f64], rate: f64) -> Option<f64> {
    let mut sorted = p_values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let passes = |&(index, p): &(usize, &f64)| *p <= rate * (index + 1) as f64 / sorted.len() as f64;
    sorted.iter().enumerate().rfind(passes).map(|(_, p)| *p)
}

#[cfg(test)]
mod tests {
    use super::super::assert_close;
    use super::*;

    #[test]
    fn fisher_p_value_matches_the_hypergeometric_tail() {
        assert_close(compute_fisher_p_value([0, 4], [10, 10]), 210.0 / 4845.0);
        assert_close(compute_fisher_p_value([1, 3], [4, 4]), 17.0 / 70.0);
        assert_close(compute_fisher_p_value([2, 0], [4, 4]), 1.0);
    }

    /// The expected values are SciPy's.
    #[test]
    fn tails_and_quantiles_match_scipy() {
        let estimate = Estimate { value: 0.05, standard_error: 0.016, degrees_of_freedom: 18.0 };
        assert_close(estimate.p_above(0.01), 0.011_154_010);
        assert_close(estimate.interval()[1], 0.05 + 2.100_922_04 * 0.016);
        assert_close(t_quantile(1e-5, 4.0), 23.332_182_701);
    }

    /// The example in section 4 of the paper, where four of fifteen are rejected.
    #[test]
    fn the_correction_matches_its_paper() {
        let p = [
            1.0, 0.0001, 0.0004, 0.0019, 0.0095, 0.0201, 0.0278, 0.0298, 0.0344, 0.0459, 0.324, 0.4262,
            0.5719, 0.6528, 0.759,
        ];
        assert_eq!(find_fdr_cutoff(&p, 0.05), Some(0.0095));
        assert_eq!(find_fdr_cutoff(&[0.04, 0.9], 0.05), None);
    }
}
