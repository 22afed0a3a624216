//! How far apart two measurements of unchanged code can be, for each way of measuring them.
//! docs/statistics.md gives the evidence for each constant; `cargo xtask evaluate` re-measures it.

use super::log_times::LogTimes;
use crate::model::choice;
use crate::stats::{self, Estimate};

choice! {
    /// How the two sides were measured, which sets how much noise is allowed for.
    #[derive(Default)]
    pub enum NoiseModel {
        /// In pairs: in lockstep, or as alternating runs.
        Interleaved = "interleaved",
        #[default]
        Stored = "stored",
        /// Stored, and from other machines of the same hardware.
        OtherMachines = "other_machines",
    }
}

/// Fewer runs than this on a side say nothing about their noise.
pub const MIN_RUN_COUNT: usize = 3;
pub const MIN_MACHINE_COUNT: usize = 3;
/// The least standard deviation that is assumed. Clocks are no finer than this, so identical runs do not mean
/// certainty.
pub const MIN_DEVIATION: f64 = 1e-4;

/// Without a history, the prior variance of drift between two recordings is this share of the variance
/// between runs.
const DRIFT_SHARE: f64 = 0.15;
/// The prior also has this standard deviation, in cases that are noisy enough to show it.
const DRIFT_DEVIATION: f64 = 0.012;
/// Weight of that prior, in recordings.
const PRIOR_WEIGHT: f64 = 4.0;

/// A side whose runs spread this many times as much as the other's is erratic, as when a fault strikes only
/// some processes. Its variance is not pooled, and says nothing of drift.
const OVERDISPERSION_RATIO: f64 = 5.0;

/// Among dozens of nodes, one host's copies will have shifted by themselves, by up to 9%. A lone
/// node's change must stand out from this deviation too, unless its work stays among the GPUs.
pub const DRIFT_AMONG_NODES: f64 = 0.03;

/// The least standard deviation that is assumed between machines, for work that stays among the GPUs.
const MIN_DEVICE_WORK_DEVIATION: f64 = 0.015;
/// The least standard deviation that is assumed between machines, for work that depends on the host. Healthy
/// hosts have been 61% apart.
const MIN_HOST_WORK_DEVIATION: f64 = 0.25;

/// A change, the runs that it rests on, and how much of its variance more runs would remove.
#[derive(Clone, Debug)]
pub struct ChangeEstimate {
    pub base: LogTimes,
    pub head: LogTimes,
    /// How many runs were left out as outliers.
    pub outlier_run_count: usize,
    pub estimate: Estimate,
    pub sampling_variance: f64,
}

impl ChangeEstimate {
    /// The pooled standard deviation of one run.
    pub fn noise(&self) -> f64 {
        pool_variance(&[&self.base, &self.head]).0.sqrt()
    }
}

/// The pooled variance of one run, and its degrees of freedom.
fn pool_variance(sides: &[&LogTimes]) -> (f64, f64) {
    let degrees_of_freedom: usize = sides.iter().map(|side| side.runs() - 1).sum();
    let squares: f64 = sides.iter().map(|side| stats::variance(&side.logs) * (side.runs() - 1) as f64).sum();
    ((squares / degrees_of_freedom.max(1) as f64).max(MIN_DEVIATION.powi(2)), degrees_of_freedom as f64)
}

fn invert_run_count(times: &LogTimes) -> f64 {
    1.0 / times.runs() as f64
}

fn has_enough_runs(base: &LogTimes, head: &LogTimes) -> bool {
    base.runs().min(head.runs()) >= MIN_RUN_COUNT
}

/// Whether `side`'s runs spread far more than `other`'s.
pub fn is_overdispersed(side: &LogTimes, other: &LogTimes) -> bool {
    has_enough_runs(side, other) && side.noise() > OVERDISPERSION_RATIO * other.noise().max(DRIFT_DEVIATION)
}

/// Student's two-sample t.
pub fn estimate_two_sample(base: &LogTimes, head: &LogTimes) -> Estimate {
    let (variance, degrees_of_freedom) = pool_variance(&[base, head]);
    // Against a side without any spread, this is a one-sample test.
    let degrees_of_freedom = match [base, head].map(|side| side.noise() > 1e-12) {
        [true, false] => pool_variance(&[base]).1,
        [false, true] => pool_variance(&[head]).1,
        _ => degrees_of_freedom,
    };
    let standard_error = (variance * (invert_run_count(base) + invert_run_count(head))).sqrt();
    Estimate { value: head.mean() - base.mean(), standard_error, degrees_of_freedom }
}

/// The change between runs that alternated, which cancels drift. Their pairing is not used.
pub fn estimate_unpaired(base: &LogTimes, head: &LogTimes) -> Option<ChangeEstimate> {
    let (runs, base, head) = (base.runs() + head.runs(), base.without_outliers(), head.without_outliers());
    let outlier_run_count = runs - base.runs() - head.runs();
    let estimate = estimate_two_sample(&base, &head);
    let sampling_variance = estimate.standard_error.powi(2);
    has_enough_runs(&base, &head).then_some(ChangeEstimate {
        base,
        head,
        outlier_run_count,
        estimate,
        sampling_variance,
    })
}

/// The change between stored recordings, allowing for drift between them. The drift is learned from
/// `history`, whose last entry is `base`.
pub fn estimate_stored(base: &LogTimes, head: &LogTimes, history: &[&LogTimes]) -> Option<ChangeEstimate> {
    let (runs, base, head) = (base.runs() + head.runs(), &base.without_outliers(), &head.without_outliers());
    let overdispersed =
        [(base, head), (head, base)].into_iter().find(|(side, other)| is_overdispersed(side, other));
    let (variance, degrees_of_freedom, excess) = match overdispersed {
        None => {
            let (variance, degrees_of_freedom) = pool_variance(&[base, head]);
            (variance, degrees_of_freedom, 0.0)
        }
        Some((overdispersed, regular)) => {
            let ((wide, degrees_of_freedom), (narrow, _)) =
                (pool_variance(&[overdispersed]), pool_variance(&[regular]));
            (narrow, degrees_of_freedom, (wide - narrow) * invert_run_count(overdispersed))
        }
    };
    let sampling_variance = variance * (invert_run_count(base) + invert_run_count(head));
    let prior = sampling_variance + DRIFT_SHARE * variance + DRIFT_DEVIATION.powi(2).min(2.0 * variance);

    let means: Vec<_> = history.iter().map(|times| times.mean()).collect();
    let (level_variance, differences) = stats::estimate_local_variance(&means, prior / 2.0);
    // The history's means hold their own sampling noise; a head of fewer runs has more.
    let median_inverse_runs = stats::median(history.iter().map(|times| invert_run_count(times)));
    let learned = 2.0 * level_variance + variance * (invert_run_count(head) - median_inverse_runs).max(0.0);
    let weight = differences as f64;

    let (total, degrees_of_freedom) = if has_enough_runs(base, head) {
        ((PRIOR_WEIGHT * prior + weight * learned) / (PRIOR_WEIGHT + weight), degrees_of_freedom)
    } else if weight >= PRIOR_WEIGHT {
        // Successive differences overlap, which leaves two thirds of their number as degrees of freedom.
        (learned, weight * 2.0 / 3.0)
    } else {
        return None;
    };
    let estimate = Estimate {
        value: head.mean() - base.mean(),
        standard_error: (total.max(sampling_variance) + excess).sqrt(),
        degrees_of_freedom,
    };
    Some(ChangeEstimate {
        base: base.clone(),
        head: head.clone(),
        outlier_run_count: runs - base.runs() - head.runs(),
        estimate,
        sampling_variance: sampling_variance + excess,
    })
}

/// The least deviation to assume between healthy machines, given the largest one seen in the
/// case's family. A family that is seen to vary is not steady, whatever kind of work it is.
fn select_min_deviation(on_devices: bool, seen: f64) -> f64 {
    if on_devices && seen <= MIN_DEVICE_WORK_DEVIATION {
        MIN_DEVICE_WORK_DEVIATION
    } else {
        MIN_HOST_WORK_DEVIATION
    }
}

/// The change of the head from the mean of `machines`, which holds one mean log time for each machine.
/// `family_deviation` is the largest spread between machines among the case and its larger sizes.
pub fn estimate_other_machines(
    machines: &LogTimes,
    head: &LogTimes,
    on_devices: bool,
    family_deviation: f64,
) -> Option<ChangeEstimate> {
    let (runs, head, count) = (head.runs(), &head.without_outliers(), machines.runs() as f64);
    // A few machines say little about the next one, so the floor gives way only slowly.
    let floor = select_min_deviation(on_devices, family_deviation).powi(2);
    let seen = family_deviation.powi(2);
    let between = seen.max((12.0 * floor + (count - 1.0) * seen) / (11.0 + count));
    let sampling_variance = stats::variance(&head.logs) * invert_run_count(head);
    let standard_error = (between * (1.0 + 1.0 / count) + sampling_variance).sqrt();
    let estimate =
        Estimate { value: head.mean() - machines.mean(), standard_error, degrees_of_freedom: 30.0 };
    (head.runs() >= MIN_RUN_COUNT).then(|| ChangeEstimate {
        base: machines.clone(),
        head: head.clone(),
        outlier_run_count: runs - head.runs(),
        estimate,
        sampling_variance,
    })
}
