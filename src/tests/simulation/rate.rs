//! A rate over the trials of a simulation, and the range that it must lie in.

use std::ops::RangeInclusive;

use super::get_trial_count;

/// From this many trials on each host, a rate must lie in its range exactly. With fewer, it may miss by
/// [`STANDARD_ERRORS`] of its sampling error.
const FULL_TRIAL_COUNT: usize = 600;
const STANDARD_ERRORS: f64 = 3.0;

pub struct Rate {
    label: String,
    /// In percent.
    expected: RangeInclusive<f64>,
    hit_count: usize,
    total_count: usize,
    trial_count: usize,
}

impl Rate {
    pub fn new(label: impl Into<String>, expected: RangeInclusive<f64>) -> Self {
        Self { label: label.into(), expected, hit_count: 0, total_count: 0, trial_count: 0 }
    }

    /// Adds a trial that has several observations.
    pub fn add(&mut self, hit_count: usize, total_count: usize) {
        self.hit_count += hit_count;
        self.total_count += total_count;
        self.trial_count += usize::from(total_count > 0);
    }

    pub fn record(&mut self, is_hit: bool) {
        self.add(is_hit.into(), 1);
    }

    fn percent(&self) -> f64 {
        100.0 * self.hit_count as f64 / self.total_count as f64
    }

    fn is_in_range(&self) -> bool {
        let errors = if get_trial_count(1) < FULL_TRIAL_COUNT { STANDARD_ERRORS } else { 0.0 };
        let allow = |bound: f64| errors * (bound * (100.0 - bound) / self.trial_count as f64).sqrt();
        let (&min, &max) = (self.expected.start(), self.expected.end());
        (min - allow(min)..=max + allow(max)).contains(&self.percent())
    }
}

/// Prints a Markdown row for each rate, and then asserts that all lie in their ranges.
#[track_caller]
pub fn assert_rates(rates: impl IntoIterator<Item = Rate>) {
    let rates: Vec<_> = rates.into_iter().collect();
    let format_row =
        |rate: &Rate| format!("\n| {} | {:.1}% | {} |", rate.label, rate.percent(), rate.total_count);
    println!("{}", rates.iter().map(format_row).collect::<String>());
    for rate in &rates {
        assert!(rate.is_in_range(), "{}: {:.2}% is outside {:?}", rate.label, rate.percent(), rate.expected);
    }
}
