//! Trials of `history` on one machine. Each recording is ten consecutive runs from a random start.

use fastrand::Rng;

use super::RUN_COUNT;
use super::comparisons::repeat_quiet_hosts;
use super::rate::{Rate, assert_rates};
use crate::compare::{CaseInterner, History, RunResampler};
use crate::model::Policy;
use crate::stats;

const RECORDING_COUNT: usize = 200;
/// A jump is hardest to tell from noise where few recordings show that noise.
const SHORT_RECORDING_COUNT: usize = 10;

/// A recording for each window. `factor` scales the times of a recording and a case.
fn build_history(
    host: &RunResampler,
    windows: &[Vec<usize>],
    factor: impl Fn(usize, usize) -> f64,
) -> History {
    let interner = CaseInterner::default();
    let summarize = |(index, runs): (usize, &Vec<_>)| {
        interner.summarize(&host.build_summary(runs, |case| factor(index, case)))
    };
    History::new(windows.iter().enumerate().map(summarize).collect(), &Policy::default())
}

/// The steps found in each case, in the host's order.
fn find_steps(
    host: &RunResampler,
    windows: &[Vec<usize>],
    factor: impl Fn(usize, usize) -> f64,
) -> Vec<Vec<usize>> {
    let history = build_history(host, windows, factor);
    let list_steps = |id| {
        let series = history.series.iter().filter(|series| series.info.id == id);
        series.flat_map(|series| &series.steps).map(|step| step.to).collect()
    };
    host.cases().map(|case| list_steps(case.id.clone())).collect()
}

fn is_near(actual: &[usize], expected: &[usize]) -> bool {
    actual.len() == expected.len()
        && actual.iter().zip(expected).all(|(actual, expected)| actual.abs_diff(*expected) <= 1)
}

#[test]
fn change_points_meet_error_rates() {
    let random = &mut Rng::with_seed(0xd548_bb5c_d67c_e704);
    let mut false_positives = Rate::new("history: unchanged histories with any step", 0.0..=3.0);
    let mut one_step = Rate::new("history: one step placed within a recording, and no other", 98.0..=100.0);
    let mut three_steps = Rate::new("history: three steps all placed, and no other", 98.0..=100.0);
    let mut spikes = Rate::new("history: one-point spikes taken for a step", 0.0..=1.0);
    let mut jumps = [
        (1.0, Rate::new("history: unchanged series with a jump", 0.0..=2.0)),
        (1.2, Rate::new("history: jumps of 20% that are noted", 89.9..=100.0)),
    ];
    for host in repeat_quiet_hosts(10) {
        let windows: Vec<Vec<_>> =
            (0..RECORDING_COUNT).map(|_| host.draw_window(RUN_COUNT, random).collect()).collect();
        let unchanged: Vec<_> = windows.iter().map(|runs| host.build_summary(runs, |_| 1.0)).collect();
        let compute_height = |case: usize| {
            let means: Vec<_> =
                unchanged.iter().map(|it| it.cases()[case].log_times().unwrap().mean()).collect();
            (5.0 * stats::variance(&means).sqrt()).exp().max(1.02)
        };
        let heights: Vec<_> = (0..host.cases().len()).map(compute_height).collect();
        false_positives.record(find_steps(host, &windows, |_, _| 1.0).iter().any(|steps| !steps.is_empty()));

        let starts: Vec<_> = heights.iter().map(|_| random.usize(10..RECORDING_COUNT - 10)).collect();
        let found =
            find_steps(host, &windows, |index, case| if index >= starts[case] { heights[case] } else { 1.0 });
        found.iter().zip(&starts).for_each(|(steps, start)| one_step.record(is_near(steps, &[*start])));

        let three = [random.usize(20..60), random.usize(80..120), random.usize(140..180)];
        let is_raised = |index| three.iter().filter(|&&start| index >= start).count() % 2 == 1;
        let found =
            find_steps(host, &windows, |index, case| if is_raised(index) { heights[case] } else { 1.0 });
        found.iter().for_each(|steps| three_steps.record(is_near(steps, &three)));

        let found = find_steps(host, &windows, |index, case| if index == starts[case] { 2.0 } else { 1.0 });
        found.iter().for_each(|steps| spikes.record(!steps.is_empty()));
        for (factor, rate) in &mut jumps {
            let scale_last = |index, _| if index + 1 == SHORT_RECORDING_COUNT { *factor } else { 1.0 };
            let history = build_history(host, &windows[..SHORT_RECORDING_COUNT], scale_last);
            history.series.iter().for_each(|series| rate.record(series.jump.is_some()));
        }
    }
    assert_rates(
        [false_positives, one_step, three_steps, spikes].into_iter().chain(jumps.map(|(_, rate)| rate)),
    );
}
