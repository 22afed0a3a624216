//! Numbers in, numbers out. Nothing here imports the rest of hiplab.

mod change_points;
mod covariates;
mod descriptive;
mod inference;
mod linear_fit;
mod outliers;

pub use change_points::{MIN_POINT_COUNT, detect_changes};
pub use covariates::{Residuals, adjust_by_covariates};
pub use descriptive::{
    MAD_SCALE, estimate_local_variance, interquartile_mean, lower_median, mean, median, robust_deviation,
    trimmed_mean, variance,
};
pub use inference::{Estimate, compute_fisher_p_value, find_fdr_cutoff, t_quantile};
pub use linear_fit::Line;
pub use outliers::{Tails, find_outliers};

#[cfg(test)]
#[track_caller]
fn assert_close(actual: f64, expected: f64) {
    assert!((actual - expected).abs() <= 1e-6 * expected.abs(), "{actual} is not {expected}");
}
