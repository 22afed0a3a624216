//! Using cases that rise and fall together to take their shared noise out of one of them.
//! This is analysis of covariance (Fisher, 1932), over the sum of a few correlated cases.

use super::descriptive::mean;
use super::inference::Estimate;

const MAX_COVARIATES: usize = 3;
const MIN_CORRELATION: f64 = 0.5;

/// How a case's runs lie about the mean of their own side, base runs first.
pub struct Residuals {
    /// Scaled to length 1, so that a dot product is a correlation.
    direction: Vec<f64>,
    length: f64,
}

impl Residuals {
    pub fn new(base: &[f64], head: &[f64]) -> Option<Self> {
        let centered = [base, head].into_iter().flat_map(|side| {
            let center = mean(side);
            side.iter().map(move |value| value - center)
        });
        let mut direction: Vec<_> = centered.collect();
        let length = dot_product(&direction, &direction).sqrt();
        direction.iter_mut().for_each(|value| *value /= length);
        (length > 1e-9).then_some(Self { direction, length })
    }
}

fn dot_product(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// A more precise estimate of a positive difference, from candidates measured in the same runs.
///
/// A covariate that has really changed would pass its change on. So covariates that look changed either way
/// are not used, and the estimate is never raised. Each covariate costs a degree of freedom, since it was
/// picked for its fit.
pub fn adjust_by_covariates<'a>(
    (own, residuals): (Estimate, &Residuals),
    candidates: impl Iterator<Item = (Estimate, &'a Residuals)>,
) -> Option<Estimate> {
    let looks_unchanged =
        candidates.filter(|(estimate, _)| (-2.0..2.5).contains(&(estimate.value / estimate.standard_error)));
    let scored = looks_unchanged.map(|(estimate, covariate)| {
        (dot_product(&covariate.direction, &residuals.direction), estimate, covariate)
    });
    let mut covariates: Vec<_> = scored.filter(|(correlation, ..)| *correlation > MIN_CORRELATION).collect();
    covariates.sort_by(|a, b| b.0.total_cmp(&a.0));
    covariates.truncate(MAX_COVARIATES);
    let degrees_of_freedom = own.degrees_of_freedom - 1.0 - covariates.len() as f64;
    if covariates.is_empty() || degrees_of_freedom < 8.0 {
        return None;
    }

    let runs = 0..residuals.direction.len();
    let combined: Vec<f64> =
        runs.map(|run| covariates.iter().map(|(.., covariate)| covariate.direction[run]).sum()).collect();
    let covariate_shift: f64 =
        covariates.iter().map(|(_, estimate, covariate)| estimate.value / covariate.length).sum();
    let (spread, overlap) = (dot_product(&combined, &combined), dot_product(&combined, &residuals.direction));
    let slope = overlap * residuals.length / spread;
    // The share of the case's own variation that the covariates do not explain.
    let unexplained = (1.0 - overlap * overlap / spread).max(1e-4);
    let from_runs = own.standard_error.powi(2) * own.degrees_of_freedom;
    let from_slope = (residuals.length * covariate_shift).powi(2) / spread;
    Some(Estimate {
        value: own.value.min(own.value - slope * covariate_shift),
        standard_error: (unexplained * (from_runs + from_slope) / degrees_of_freedom).sqrt(),
        degrees_of_freedom,
    })
}

#[cfg(test)]
mod tests {
    use super::super::{assert_close, variance};
    use super::*;

    fn compare(base: &[f64], head: &[f64]) -> (Estimate, Residuals) {
        let standard_error = ((variance(base) + variance(head)) / base.len() as f64).sqrt();
        let estimate = Estimate {
            value: mean(head) - mean(base),
            standard_error,
            degrees_of_freedom: (2 * base.len() - 2) as f64,
        };
        (estimate, Residuals::new(base, head).unwrap())
    }

    const COVARIATE: ([f64; 6], [f64; 6]) = ([1.0, 4.0, 2.0, 8.0, 5.0, 7.0], [3.0, 9.0, 2.0, 6.0, 4.0, 6.0]);
    const OWN: ([f64; 6], [f64; 6]) = ([1.2, 3.9, 2.3, 7.6, 5.1, 7.2], [5.1, 10.7, 4.2, 8.3, 5.8, 8.0]);

    /// The expected values are from NumPy's least squares on a constant, the side and the covariate,
    /// with the error rescaled from 9 degrees of freedom to 8.
    #[test]
    fn one_covariate_gives_the_analysis_of_covariance() {
        let (own, covariate) = (compare(&OWN.0, &OWN.1), compare(&COVARIATE.0, &COVARIATE.1));
        let adjusted =
            adjust_by_covariates((own.0, &own.1), [(covariate.0, &covariate.1)].into_iter()).unwrap();
        assert_close(adjusted.value, 1.993_645_084);
        assert_close(adjusted.standard_error, 0.129_955_520);
    }

    #[test]
    fn a_covariate_that_got_faster_is_not_used() {
        let (own, covariate) =
            (compare(&OWN.0, &OWN.1), compare(&COVARIATE.0, &COVARIATE.1.map(|value| value - 9.0)));
        assert_eq!(adjust_by_covariates((own.0, &own.1), [(covariate.0, &covariate.1)].into_iter()), None);
    }
}
