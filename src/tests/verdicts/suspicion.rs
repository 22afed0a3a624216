//! Large slowdowns never pass, whatever outliers, noise or drift surround them.

use super::*;
use crate::compare::{NoiseModel, ReplaySummary, Status, Suspicion, Verdict};
use crate::model::{Acceptance, Allowed, Failure, FailureKind, Percent, Policy};
use crate::report::summary::format_first_line;

const BOTH_MODELS: [NoiseModel; 2] = [NoiseModel::Interleaved, NoiseModel::Stored];

/// One case for each list of factors, and twenty quiet ones, with runs within `noise` of their level.
fn build_summary(name: &str, factors: &[Vec<f64>], noise: f64) -> Summary {
    let mut random = fastrand::Rng::with_seed(CaseId::new(name).seed(0));
    let quiet = vec![vec![1.0; factors[0].len()]; 20];
    let build_case = |(index, factors): (usize, &Vec<f64>)| {
        let logs = factors.iter().map(|factor| (1e4 * factor).ln() + noise * (2.0 * random.f64() - 1.0));
        CaseSummary::from_times(
            CaseInfo::named(CaseId::new(format!("case{index}"))),
            LogTimes::from_logs(logs.collect()),
        )
    };
    Summary::new(
        recording(name, &[]).metadata,
        factors.iter().chain(&quiet).enumerate().map(build_case).collect(),
    )
}

fn compare_factors(noise_model: NoiseModel, base: &[f64], head: &[f64], policy: Policy) -> Comparison {
    let [base, head] =
        [("base", base), ("head", head)].map(|(name, it)| build_summary(name, &[it.to_vec()], 0.02));
    compare(&base.into(), &head, &Options { noise_model, policy, ..Options::default() })
}

/// Ten runs at `level`, of which the first `count` are at `outlier` instead.
fn mix_runs(level: f64, count: usize, outlier: f64) -> Vec<f64> {
    (0..10).map(|run| if run < count { outlier } else { level }).collect()
}

#[test]
fn two_outliers_in_ten_hide_no_slowdown() {
    for noise_model in BOTH_MODELS {
        for (base, head) in
            [(mix_runs(1.0, 2, 5.0), mix_runs(1.5, 0, 0.0)), (mix_runs(1.0, 0, 0.0), mix_runs(2.0, 2, 40.0))]
        {
            let comparison = compare_factors(noise_model, &base, &head, Policy::default());
            let time = &comparison.cases[0].time;
            assert_eq!((time.verdict, time.outlier_run_count), (CaseVerdict::Slower, 2), "{noise_model}");
            assert!((time.change().unwrap().0 + 1.0 - head[9]).abs() < 0.04);
        }
    }
}

#[test]
fn two_slow_runs_in_ten_are_reported_and_four_never_pass() {
    for (noise_model, factor) in
        BOTH_MODELS.into_iter().flat_map(|model| [1.5, 3.0, 30.0].map(|it| (model, it)))
    {
        let compare = |count| {
            compare_factors(noise_model, &[1.0; 10], &mix_runs(1.0, count, factor), Policy::default())
        };
        let two = compare(2);
        assert_eq!(two.verdict(), Verdict::Pass, "{noise_model}, {factor}");
        assert!(
            two.notes[0].to_string().contains("left out of 1 of 21 tested cases, such as 2 runs of case0")
        );
        let four = compare(4);
        let Some(Suspicion::Intermittent { slow_count: 4, run_count: 10, change }) =
            four.cases[0].time.suspicion
        else {
            panic!("{noise_model}, {factor}: {:?}", four.cases[0].time.suspicion)
        };
        assert_eq!(four.verdict(), Verdict::Suspected);
        assert!(((1.0 + change.0) / factor - 1.0).abs() < 0.03);
        assert_eq!(four.select_pending().suspected, [CaseId::new("case0")].into());
    }
}

#[test]
fn separated_runs_are_slower_from_three_runs() {
    for (noise_model, run_count) in
        BOTH_MODELS.into_iter().flat_map(|model| [3, 4, 6, 10].map(|it| (model, it)))
    {
        let head: Vec<_> = [5.0, 10.0, 30.0].into_iter().cycle().take(run_count).collect();
        let compare = |policy| compare_factors(noise_model, &vec![1.0; run_count], &head, policy);
        assert_eq!(
            compare(Policy::default()).with(CaseVerdict::Slower),
            ["case0"],
            "{noise_model}, {run_count}"
        );
        let tolerant = Policy { threshold: Some(Percent(100.0)), ..Policy::default() };
        assert_eq!(compare(tolerant).verdict(), Verdict::Pass);
    }
}

#[test]
fn noisy_slowdown_is_suspected_unless_the_policy_covers_it() {
    let (base, head) = ([0.7, 1.4, 0.8, 1.3, 1.0], [1.9, 1.0, 1.8, 1.1, 1.4]);
    let compare = |policy| compare_factors(NoiseModel::Stored, &base, &head, policy);
    let first_line = format_first_line(&compare(Policy::default())).unwrap();
    assert_eq!(
        first_line,
        "Suspected regression in “Case0” (40% more time). This decides it: hiplab ab case0"
    );

    assert_eq!(
        compare(Policy { threshold: Some(Percent(0.5)), ..Policy::default() }).verdict(),
        Verdict::Pass
    );
    for (bound, expected) in [(0.5, Verdict::Pass), (0.3, Verdict::Suspected)] {
        let (cases, up_to) = ("case0".parse().unwrap(), Allowed::MoreTime(Percent(bound)));
        let accepted =
            vec![Acceptance { cases, up_to, reason: "known".into(), until: None, has_ended: false }];
        assert_eq!(compare(Policy { accepted, ..Policy::default() }).verdict(), expected);
    }
}

#[test]
fn two_level_noise_is_no_regression_with_few_runs() {
    for (noise_model, run_count) in BOTH_MODELS.into_iter().flat_map(|model| [3, 5].map(|it| (model, it))) {
        let fails = |&seed: &u64| {
            let mut random = fastrand::Rng::with_seed(seed);
            let [base, head] = ["base", "head"].map(|side| {
                let mut draw_case =
                    |_| (0..run_count).map(|_| if random.bool() { 1.07 } else { 1.0 }).collect();
                build_summary(
                    &format!("{side}{seed}"),
                    &(0..100).map(&mut draw_case).collect::<Vec<_>>(),
                    0.002,
                )
            });
            compare(&base.into(), &head, &Options { noise_model, ..Options::default() }).verdict()
                != Verdict::Pass
        };
        assert_eq!((0..100).filter(fails).count(), 0, "{noise_model}, {run_count} runs");
    }
    // Where no case shows two levels, three runs are evidence enough.
    let [base, head] =
        [("base", 1.0), ("head", 1.07)].map(|(name, level)| build_summary(name, &[vec![level; 3]], 0.002));
    assert_eq!(against_stored(base, &head).with(CaseVerdict::Slower), ["case0"]);
}

#[test]
fn control_does_not_excuse_a_large_slowdown() {
    let comparison = after(&[("cpu", 1.5), ("call", 1.7)]);
    assert_eq!(comparison.verdict(), Verdict::Suspected);
    assert!(needs_replay(comparison.case("call")));
}

/// The machine has changed by `machine` since the baseline, and other programs use `load` of the CPUs.
fn build_replayed_head(machine: Factors, load: f64) -> Summary {
    let mut head = recording("head", machine);
    head.metadata.environment.foreign_load = Some(load);
    let sides = [recording("kept", machine), recording("today", machine)];
    head.replays.push(ReplaySummary { baseline: RecordingId::of_content("base"), sides });
    head
}

#[test]
fn far_slower_replayed_base_is_no_pass_without_load() {
    for (factor, load, expected) in [
        (1.4, 0.0, Verdict::Pass),
        (1.6, 0.0, Verdict::Suspected),
        (1.6, 0.5, Verdict::Pass),
        (2.0, 0.0, Verdict::Regressed),
    ] {
        let head = build_replayed_head(&[("link", factor), ("upload", factor)], load);
        let comparison = against_stored(recording("base", &[]), &head);
        assert_eq!(comparison.verdict(), expected, "factor {factor}, load {load}");
        assert!(comparison.select_pending().suspected.is_empty(), "more pairs cannot resolve it");
    }
}

#[test]
fn only_corruption_of_a_replayed_base_fails_the_comparison() {
    for (kind, expected) in [(FailureKind::Corrupt, Verdict::Broken), (FailureKind::Crashed, Verdict::Pass)] {
        let mut head = build_replayed_head(&[], 0.0);
        let kept = &mut head.replays[0].sides[0];
        let failed =
            CaseSummary { status: Status::Failed(Failure::new(kind, "at 0")), ..kept.cases()[0].clone() };
        *kept = Summary::new(kept.metadata.clone(), vec![failed]);
        assert_eq!(against_stored(recording("base", &[]), &head).verdict(), expected);
    }
}

#[test]
fn an_outlier_in_the_base_hides_no_intermittent_slowdown() {
    for noise_model in BOTH_MODELS {
        let compare = |base_count| {
            compare_factors(
                noise_model,
                &mix_runs(1.0, base_count, 1.6),
                &mix_runs(1.0, 4, 1.6),
                Policy::default(),
            )
        };
        assert_eq!(
            [1, 4].map(|count| compare(count).verdict()),
            [Verdict::Suspected, Verdict::Pass],
            "{noise_model}"
        );
    }
}

#[test]
fn a_waiver_covers_an_intermittent_slowdown_only_up_to_its_bound() {
    let head: Vec<_> = (0..60).map(|run| if run % 5 == 0 { 10.0 } else { 1.0 }).collect();
    for (bound, expected) in [(0.02, Verdict::Suspected), (10.0, Verdict::Pass)] {
        let (cases, up_to) = ("case0".parse().unwrap(), Allowed::MoreTime(Percent(bound)));
        let accepted =
            vec![Acceptance { cases, up_to, reason: "known".into(), until: None, has_ended: false }];
        let policy = Policy { accepted, ..Policy::default() };
        assert_eq!(compare_factors(NoiseModel::Interleaved, &[1.0; 60], &head, policy).verdict(), expected);
    }
}
