//! A case's runs as judging sees them. Samples within a run are not independent, so each run
//! counts once.

use crate::model::Nanos;
use crate::stats::{self, Tails};

/// The log of the largest factor by which a passing disturbance of the host is taken to slow several runs.
pub(super) const MAX_DISTURBANCE: f64 = 0.38;

/// The false positive rate of the outlier test, for a run whose log time is `gap` from the others. Hosts have
/// slow spells of up to 20%, and one run of such a spell shows that the next may be like it. So more than
/// one run in ten is excluded only if it takes nearly 1.5 times as long as the others.
pub(super) fn select_outlier_significance(gap: f64, is_extra: bool) -> f64 {
    match gap {
        ..0.02 => 0.0,
        ..MAX_DISTURBANCE if is_extra => 0.0,
        ..0.25 => 0.0001,
        _ => 0.002,
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LogTimes {
    /// The pair that each run belongs to or, if it belongs to none, its index.
    pub rounds: Vec<u32>,
    /// The logarithm of each run's time in nanoseconds, so that differences are ratios.
    pub logs: Vec<f64>,
    /// The logarithms of each run's samples, where they may have been taken in lockstep. Otherwise this is
    /// empty.
    pub samples: Vec<Vec<f64>>,
    pub slowest_thread: Option<Nanos>,
}

impl LogTimes {
    /// Makes runs of `logs`, numbered from 0.
    pub fn from_logs(logs: Vec<f64>) -> Self {
        Self { rounds: (0..logs.len() as u32).collect(), logs, ..Self::default() }
    }

    pub fn runs(&self) -> usize {
        self.logs.len()
    }

    pub fn mean(&self) -> f64 {
        stats::mean(&self.logs)
    }

    /// The geometric mean over runs.
    pub fn time(&self) -> Nanos {
        Nanos(self.mean().exp())
    }

    pub fn times(&self) -> impl Iterator<Item = Nanos> {
        self.logs.iter().map(|log| Nanos(log.exp()))
    }

    /// The fastest and the slowest run.
    pub fn range(&self) -> [Nanos; 2] {
        self.log_range().map(|log| Nanos(log.exp()))
    }

    /// The smallest and the largest logarithm.
    pub(super) fn log_range(&self) -> [f64; 2] {
        self.logs.iter().fold([f64::MAX, f64::MIN], |[low, high], &log| [low.min(log), high.max(log)])
    }

    pub(super) fn median(&self) -> f64 {
        stats::median(self.logs.iter().copied())
    }

    /// The relative standard deviation between runs.
    pub fn noise(&self) -> f64 {
        stats::variance(&self.logs).sqrt()
    }

    /// The standard error of [`Self::mean`], were the runs independent.
    pub fn standard_error(&self) -> f64 {
        self.noise() / (self.runs() as f64).sqrt()
    }

    /// The runs whose round passes `keep`, if there are any.
    pub(super) fn filter_rounds(&self, keep: impl Fn(u32) -> bool) -> Option<Self> {
        Some(self.select_runs((0..self.runs()).filter(|&run| keep(self.rounds[run]))))
            .filter(|kept| kept.runs() > 0)
    }

    /// The runs at these positions.
    pub(super) fn select_runs(&self, indices: impl Iterator<Item = usize>) -> Self {
        let mut chosen = Self { slowest_thread: self.slowest_thread, ..Self::default() };
        for index in indices {
            chosen.rounds.push(self.rounds[index]);
            chosen.logs.push(self.logs[index]);
            chosen.samples.extend(self.samples.get(index).cloned());
        }
        chosen
    }

    /// The runs without any outlier that was far slower than all the others. Such an outlier would widen the
    /// interval enough to hide a slowdown in every run.
    pub(super) fn without_outliers(&self) -> Self {
        let outliers = stats::find_outliers(&self.logs, Tails::High, select_outlier_significance);
        self.select_runs((0..self.runs()).filter(|run| !outliers.contains(run)))
    }
}
