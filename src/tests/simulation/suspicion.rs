//! Trials of the rule that a pass needs evidence: large slowdowns must not pass, and unchanged code must.

use fastrand::Rng;

use super::comparisons::compare_runs;
use super::hosts::{DRIFTING, HELD_OUT, LOCKSTEP, LOCKSTEP_NAMES, QUIET, read_pairs};
use super::rate::{Rate, assert_rates};
use super::sequential::{DRAW_COUNT, RecordedPairs, run_trial};
use super::{RUN_COUNT, get_trial_count, scale_cases};
use crate::compare::{CaseSummary, NoiseModel, PairResampler, RunResampler, Status, Summary, Verdict};
use crate::workflow::lockstep_schedule;

/// The numbers of outlier runs in the base and in the head.
const OUTLIER_COUNTS: [[usize; 2]; 5] = [[0, 0], [1, 1], [2, 0], [0, 2], [2, 2]];

/// Makes `outlier_count` whole runs of `summary` take 1.3 to 30 times as long, uniformly on a log scale.
fn add_outliers(summary: &Summary, outlier_count: usize, random: &mut Rng) -> Summary {
    let runs = random.choose_multiple(0..RUN_COUNT, outlier_count);
    let shifts: Vec<_> =
        runs.into_iter().map(|run| (run, 1.3f64.ln() + random.f64() * (30.0f64 / 1.3).ln())).collect();
    let shift_runs = |case: &CaseSummary| {
        let mut times = case.log_times().unwrap().clone();
        shifts.iter().for_each(|&(run, shift)| times.logs[run] += shift);
        CaseSummary { status: Status::Measured(times), ..case.clone() }
    };
    let mut shifted =
        Summary::new(summary.metadata.clone(), summary.cases().iter().map(shift_runs).collect());
    shifted.controls = summary.controls.clone();
    shifted
}

/// `draw` gives a base and a head in which the cases that it is given take 50% more time. Returns the rate of
/// suspected regressions in unchanged code, and the rates of passes with one such case.
fn simulate(
    label: &str,
    noise_model: NoiseModel,
    max_suspected: f64,
    trial_count: usize,
    draw: impl Fn(bool, &mut Rng) -> [Summary; 2],
) -> Vec<Rate> {
    let random = &mut Rng::with_seed(1);
    let mut suspected =
        Rate::new(format!("{label}, {noise_model}: unchanged suites that exit 4"), 0.0..=max_suspected);
    let mut passes = OUTLIER_COUNTS.map(|[base, head]| {
        Rate::new(
            format!("{label}, {noise_model}: a 50% slowdown passes, with {base} and {head} outlier runs"),
            0.0..=2.0,
        )
    });
    for _ in 0..trial_count {
        let [base, head] = draw(false, random);
        let verdict = compare_runs(&[base], &head, noise_model).verdict();
        suspected.record(matches!(verdict, Verdict::Suspected | Verdict::NotComparable));
        let sides = draw(true, random);
        for (outlier_counts, rate) in OUTLIER_COUNTS.iter().zip(&mut passes) {
            let [base, head] = [0, 1].map(|side| add_outliers(&sides[side], outlier_counts[side], random));
            rate.record(compare_runs(&[base], &head, noise_model).verdict() == Verdict::Pass);
        }
    }
    [suspected].into_iter().chain(passes).collect()
}

fn simulate_runs(
    label: &str,
    hosts: &[RunResampler],
    max_suspected: [f64; 2],
    trial_count: usize,
) -> Vec<Rate> {
    let designs = [NoiseModel::Interleaved, NoiseModel::Stored].into_iter().zip(max_suspected);
    let simulate_design = |(noise_model, max_suspected)| {
        simulate(label, noise_model, max_suspected, trial_count, |is_slower, random| {
            let host = &hosts[random.usize(..hosts.len())];
            let [base, head] = match noise_model {
                NoiseModel::Interleaved => host.draw_interleaved(RUN_COUNT, random),
                _ => host.draw_disjoint(RUN_COUNT, random),
            };
            let slowed = random.choose_multiple(0..host.cases().len(), is_slower.into());
            [host.build_summary(&base, |_| 1.0), host.build_summary(&head, scale_cases(&slowed, 1.5))]
        })
    };
    designs.flat_map(simulate_design).collect()
}

#[test]
fn pass_needs_evidence_on_quiet_hosts() {
    assert_rates(simulate_runs("quiet hosts", &*QUIET, [1.0, 2.0], 2 * get_trial_count(1)));
}

#[test]
fn pass_needs_evidence_on_a_drifting_host() {
    assert_rates(simulate_runs("h200-c", &DRIFTING[1..], [1.0, 8.0], get_trial_count(1)));
}

#[test]
fn pass_needs_evidence_on_held_out_hosts() {
    // These are no quiet hosts: some of their cases drift by over 25% within minutes.
    let mut rates = simulate_runs("held-out hosts", &*HELD_OUT, [1.0, 25.0], get_trial_count(2));
    let hosts = LOCKSTEP.clone().map(|[base, head]| PairResampler::new(&base.into(), &head.into()));
    let rounds: Vec<_> = (0..RUN_COUNT as u32).collect();
    rates.extend(simulate(
        "held-out pairs",
        NoiseModel::Interleaved,
        1.0,
        get_trial_count(2),
        |is_slower, random| {
            let host = &hosts[random.usize(..hosts.len())];
            let slowed = random.choose_multiple(0..host.cases().len(), is_slower.into());
            host.build_summaries(
                &host.draw_distinct(RUN_COUNT, random),
                |_| &rounds,
                scale_cases(&slowed, 1.5),
                None,
            )
        },
    ));
    assert_rates(rates);
}

#[test]
fn default_lockstep_ends_with_a_verdict() {
    let (random, schedule) = (&mut Rng::with_seed(1), lockstep_schedule(None));
    let hosts = LOCKSTEP_NAMES.into_iter().zip(LOCKSTEP.clone()).chain([("h100-f", read_pairs("h100-f"))]);
    for (name, sides) in hosts {
        let recorded @ RecordedPairs { pairs, .. } = &RecordedPairs::new(sides);
        let mut suspected =
            Rate::new(format!("default `ab` on {name}: unchanged suites that exit 4"), 0.0..=1.0);
        let mut passes = Rate::new(format!("default `ab` on {name}: a 50% slowdown passes"), 0.0..=2.0);
        for _ in 0..get_trial_count(8) {
            let (draws, slowed) =
                (pairs.draw_with_replacement(DRAW_COUNT, random), [random.usize(..pairs.cases().len())]);
            let [unchanged, slower] =
                [1.0, 1.5].map(|it| run_trial(recorded, &schedule, &draws, &slowed, it).0.verdict());
            suspected.record(matches!(unchanged, Verdict::Suspected | Verdict::NotComparable));
            passes.record(slower == Verdict::Pass);
        }
        assert_rates([suspected, passes]);
    }
}
