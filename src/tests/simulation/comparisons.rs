//! Trials of `compare`, with a fixed number of runs.

use fastrand::Rng;

use super::hosts::{DRIFTING, QUIET, read_runs};
use super::rate::{Rate, assert_rates};
use super::{RUN_COUNT, get_trial_count, scale_cases};
use crate::compare::{
    Base, CaseVerdict, Comparison, NoiseModel, Options, RunResampler, Summary, Verdict, compare_cases,
};
use crate::import;
use crate::model::{Bytes, Machine};

pub fn compare_runs(recordings: &[Summary], head: &Summary, noise_model: NoiseModel) -> Comparison {
    let base = Base { name: None, recordings: recordings.to_vec() };
    compare_cases(&base, head, &Options { noise_model, ..Options::default() })
}

pub fn has_slower_case(comparison: &Comparison) -> bool {
    comparison.count_by_verdict(CaseVerdict::Slower) > 0
}

/// How many of `cases` are slower.
pub fn count_detected(comparison: &Comparison, cases: &[usize]) -> usize {
    cases.iter().filter(|&&case| comparison.cases[case].time.verdict == CaseVerdict::Slower).count()
}

pub fn choose_four_cases(host: &RunResampler, random: &mut Rng) -> Vec<usize> {
    random.choose_multiple(0..host.cases().len(), 4)
}

/// Each quiet host, once for each trial.
pub fn repeat_quiet_hosts(relative_cost: usize) -> impl Iterator<Item = &'static RunResampler> {
    QUIET.iter().flat_map(move |host| std::iter::repeat_n(host, get_trial_count(relative_cost)))
}

fn add_coverage(rate: &mut Rate, unchanged: &Comparison) {
    let intervals = unchanged.cases.iter().filter_map(|case| case.time.interval);
    rate.add(intervals.filter(|[low, high]| low.0 <= 0.0 && 0.0 <= high.0).count(), unchanged.cases.len());
}

#[test]
fn interleaved_runs_meet_error_rates() {
    let random = &mut Rng::with_seed(1);
    let mut false_positives = Rate::new("interleaved: unchanged suites with any slower", 0.0..=1.0);
    let mut beside_gains = Rate::new("interleaved: the same, when 4 other cases get 10% faster", 0.0..=1.0);
    let mut power = [(3, 49.7), (5, 80.8), (10, 92.9)].map(|(percent, min)| {
        (
            1.0 + f64::from(percent) / 100.0,
            Rate::new(format!("interleaved: {percent}% slowdowns found"), min..=100.0),
        )
    });
    let mut low_noise_power =
        Rate::new("interleaved: 10% slowdowns found, where noise is 5% or less", 98.0..=100.0);
    let mut broad_power = Rate::new("interleaved: found when every case slows by 5%", 83.5..=100.0);
    let mut coverage = Rate::new("interleaved: 95% intervals that cover the truth", 93.0..=97.0);
    let mut shuffled_false_positives =
        Rate::new("any balanced order: unchanged suites with any slower", 0.0..=1.5);
    let mut shuffled_power = Rate::new("any balanced order: 5% slowdowns found", 80.0..=100.0);
    for host in repeat_quiet_hosts(1) {
        let ([base, head], slowed) =
            (host.draw_interleaved(RUN_COUNT, random), choose_four_cases(host, random));
        let compare = |base: &[usize], head: &[usize], factor: &dyn Fn(usize) -> f64| {
            compare_runs(
                &[host.build_summary(base, |_| 1.0)],
                &host.build_summary(head, factor),
                NoiseModel::Interleaved,
            )
        };
        let unchanged = compare(&base, &head, &|_| 1.0);
        false_positives.record(has_slower_case(&unchanged));
        add_coverage(&mut coverage, &unchanged);
        beside_gains.record(has_slower_case(&compare(&base, &head, &scale_cases(&slowed, 0.9))));
        let [.., ten_percent] = power.each_mut().map(|(factor, rate)| {
            let comparison = compare(&base, &head, &scale_cases(&slowed, *factor));
            rate.add(count_detected(&comparison, &slowed), slowed.len());
            comparison
        });
        let low_noise: Vec<_> =
            slowed.iter().copied().filter(|&case| host.compute_noise(case) <= 0.05).collect();
        low_noise_power.add(count_detected(&ten_percent, &low_noise), low_noise.len());
        broad_power
            .add(compare(&base, &head, &|_| 1.05).count_by_verdict(CaseVerdict::Slower), host.cases().len());

        // This is harder than `ab`'s pairs: any ten of twenty runs against the other ten.
        let mut runs: Vec<_> = host.draw_window(2 * RUN_COUNT, random).collect();
        random.shuffle(&mut runs);
        let (base, head) = runs.split_at(RUN_COUNT);
        shuffled_false_positives.record(has_slower_case(&compare(base, head, &|_| 1.0)));
        shuffled_power
            .add(count_detected(&compare(base, head, &scale_cases(&slowed, 1.05)), &slowed), slowed.len());
    }
    let others = [low_noise_power, broad_power, coverage, shuffled_false_positives, shuffled_power];
    assert_rates(
        [false_positives, beside_gains].into_iter().chain(power.map(|(_, rate)| rate)).chain(others),
    );
}

#[test]
fn real_regression_is_found_in_exactly_its_cases() {
    let mut exact =
        Rate::new("good against spilled: exactly the six changed cases are slower", 100.0..=100.0);
    let has_changed = |id: &str| {
        id.contains("scatter4/134217728") || id.starts_with("device/") && id.ends_with("scatter4/262144")
    };
    for host in ["h100-b", "h100-c", "h200-a"] {
        let [good, spilled] = ["good", "spilled"].map(|variant| read_runs(&format!("{host}.{variant}")));
        let cases = compare_runs(&[good], &spilled, NoiseModel::Interleaved).cases;
        exact.record(
            cases
                .iter()
                .all(|case| (case.time.verdict == CaseVerdict::Slower) == has_changed(case.info.id.as_str())),
        );
    }
    assert_rates([exact]);
}

#[test]
fn stored_runs_meet_error_rates() {
    let random = &mut Rng::with_seed(0xa736_3ce8_4657_8a81);
    let [
        [mut false_positives, mut power, mut coverage],
        [mut step_false_positives, mut step_power, mut step_coverage],
    ] = ["stored, no history", "stored, 10 recordings with a step"].map(|base| {
        [
            Rate::new(format!("{base}: unchanged suites with any slower"), 0.0..=5.0),
            Rate::new(format!("{base}: 10% slowdowns found"), 85.0..=100.0),
            Rate::new(format!("{base}: 95% intervals that cover the truth"), 90.0..=98.0),
        ]
    });
    let mut small_power = Rate::new("stored, no history: 5% slowdowns found", 40.3..=100.0);
    for host in repeat_quiet_hosts(1) {
        let ([base, head], slowed) = (host.draw_disjoint(RUN_COUNT, random), choose_four_cases(host, random));
        let compare = |base: &[Summary], factor| {
            compare_runs(base, &host.build_summary(&head, scale_cases(&slowed, factor)), NoiseModel::Stored)
        };
        let newest = [host.build_summary(&base, |_| 1.0)];
        let unchanged = compare(&newest, 1.0);
        false_positives.record(has_slower_case(&unchanged));
        add_coverage(&mut coverage, &unchanged);
        small_power.add(count_detected(&compare(&newest, 1.05), &slowed), slowed.len());
        power.add(count_detected(&compare(&newest, 1.10), &slowed), slowed.len());

        // The first four of these were 30% faster: a step that was accepted.
        let windows = std::iter::repeat_with(|| host.draw_window(RUN_COUNT, random))
            .filter(|window| window.start.abs_diff(head[0]) >= RUN_COUNT);
        let earlier = windows.take(9).enumerate().map(|(index, window)| {
            host.build_summary(&window.collect::<Vec<_>>(), |_| if index < 4 { 0.7 } else { 1.0 })
        });
        let history: Vec<_> = earlier.chain(newest).collect();
        let unchanged = compare(&history, 1.0);
        step_false_positives.record(has_slower_case(&unchanged));
        add_coverage(&mut step_coverage, &unchanged);
        step_power.add(count_detected(&compare(&history, 1.10), &slowed), slowed.len());
    }
    assert_rates([
        false_positives,
        small_power,
        power,
        coverage,
        step_false_positives,
        step_power,
        step_coverage,
    ]);
}

#[test]
fn controls_remove_false_positives_on_a_drifting_host() {
    let (random, first) = (&mut Rng::with_seed(0xc3b7_5386_ddc2_85f8), &DRIFTING[0]);
    let mut rates = [("no controls", 7.5, 86.3), ("controls", 1.0, 80.3)].map(
        |(controls, max_false_positives, min_power)| {
            [
                ("unchanged suites with any slower", 0.0..=max_false_positives),
                ("20% slowdowns found", min_power..=100.0),
                ("5% slowdowns of long work on the device found", 97.0..=100.0),
            ]
            .map(|(label, expected)| Rate::new(format!("drifting host, {controls}: {label}"), expected))
        },
    );
    for _ in 0..get_trial_count(1) {
        let device_cases = random.choose_multiple(first.list_device_cases(), 4);
        let ([base, head], any_cases) =
            (first.draw_disjoint(RUN_COUNT, random), choose_four_cases(first, random));
        for (host, [false_positives, power, device_power]) in DRIFTING.iter().zip(&mut rates) {
            let compare = |slowed: &[usize], factor| {
                let head = host.build_summary(&head, scale_cases(slowed, factor));
                compare_runs(&[host.build_summary(&base, |_| 1.0)], &head, NoiseModel::Stored)
            };
            false_positives.record(has_slower_case(&compare(&[], 1.0)));
            power.add(count_detected(&compare(&any_cases, 1.20), &any_cases), any_cases.len());
            device_power
                .add(count_detected(&compare(&device_cases, 1.05), &device_cases), device_cases.len());
        }
    }
    assert_rates(rates.into_iter().flatten());
}

/// With only three hosts of one hardware, the baseline's three machines are drawn from the two that are not
/// the head's. They agree more than three real ones would, which is the hard case.
#[test]
fn other_machines_meet_error_rates() {
    let (random, hosts) = (&mut Rng::with_seed(0x1bed_548a_6420_0d84), &QUIET[..3]);
    let mut one_machine = Rate::new("one other machine: unchanged suites with any slower", 0.0..=0.0);
    let mut false_positives = Rate::new("three other machines: unchanged suites with any slower", 0.0..=1.0);
    let mut power =
        Rate::new("three other machines: 10% found on the device at 64 MiB or more", 99.0..=100.0);
    for host in hosts {
        let others: Vec<_> = hosts.iter().filter(|other| !std::ptr::eq(*other, host)).collect();
        let device_cases = host.cases().enumerate().filter(|(_, case)| {
            case.axes.size >= Some(Bytes::mib(64))
                && !["h2d", "d2h"].iter().any(|direction| case.id.as_str().contains(direction))
                && others.iter().all(|other| other.cases().any(|known| known.id == case.id))
        });
        let device_cases: Vec<_> = device_cases.map(|(case, _)| case).collect();
        for _ in 0..get_trial_count(1) {
            let machines = ["x", "y", "z"].map(|name| {
                let other = others[random.usize(..others.len())];
                let mut summary =
                    other.build_summary(&other.draw_window(RUN_COUNT, random).collect::<Vec<_>>(), |_| 1.0);
                summary.metadata.machine = Machine::new(name, name);
                summary
            });
            let head: Vec<_> = host.draw_window(RUN_COUNT, random).collect();
            let slowed = [random.choice(device_cases.iter().copied()).unwrap()];
            let compare = |base: &[Summary], factor| {
                compare_runs(
                    base,
                    &host.build_summary(&head, scale_cases(&slowed, factor)),
                    NoiseModel::Stored,
                )
            };
            one_machine.record(has_slower_case(&compare(&machines[..1], 1.0)));
            false_positives.record(has_slower_case(&compare(&machines, 1.0)));
            power.add(count_detected(&compare(&machines, 1.10), &slowed), 1);
        }
    }
    assert_rates([one_machine, false_positives, power]);
}

#[test]
#[ignore = "needs a directory of 6 to 16 unchanged runs in HIPLAB_SPLITS"]
fn splits_of_unchanged_runs_pass() {
    let directory = std::env::var_os("HIPLAB_SPLITS").expect("HIPLAB_SPLITS must name a directory");
    let host =
        RunResampler::new(&import::read(directory.as_ref(), &import::Hints::default()).unwrap().into());
    let run_count = host.run_count();
    assert!((6..=16).contains(&run_count), "HIPLAB_SPLITS holds {run_count} runs; expected 6 to 16");
    assert_rates([NoiseModel::Stored, NoiseModel::Interleaved].map(|noise_model| {
        let mut passes = Rate::new(format!("splits that pass, as {noise_model}"), 95.0..=100.0);
        for mask in (0u32..1 << run_count).filter(|mask| mask.count_ones() as usize == run_count / 2) {
            let [base, head] = [0, 1].map(|side| {
                host.build_summary(
                    &(0..run_count).filter(|run| mask >> run & 1 == side).collect::<Vec<_>>(),
                    |_| 1.0,
                )
            });
            passes.record(compare_runs(&[base], &head, noise_model).verdict() == Verdict::Pass);
        }
        passes
    }));
}
