//! The figures of docs/statistics.md: the rules, tried on recorded runs whose truth is known.
//!
//! `HIPLAB_TRIALS` gives the number of trials on each host. Each test has a seed of its own, and prints a row
//! for each of its rates.

mod change_points;
mod comparisons;
mod fleet;
mod fleet_history;
mod hosts;
mod rate;
mod sequential;
mod suspicion;
mod sweep;
mod upgrade;

/// Runs a side, as `run` and `ab` default to.
const RUN_COUNT: usize = 10;
/// Few enough for every run of the tests.
const DEFAULT_TRIAL_COUNT: usize = 30;

/// The number of trials for a simulation whose trials cost `relative_cost` times as much as the cheapest.
fn get_trial_count(relative_cost: usize) -> usize {
    let count =
        std::env::var("HIPLAB_TRIALS").map(|text| text.parse().expect("HIPLAB_TRIALS must be a number"));
    count.unwrap_or(DEFAULT_TRIAL_COUNT).div_ceil(relative_cost)
}

/// A factor for each case's times, which is 1 except for `cases`.
fn scale_cases(cases: &[usize], factor: f64) -> impl Fn(usize) -> f64 {
    move |case| if cases.contains(&case) { factor } else { 1.0 }
}
