//! Pairing, stalled runs, and when a case has had enough pairs.

use super::*;
use crate::compare::NoiseModel;
use crate::model::FollowUp;

/// The comparison of one case that has these times.
fn judged(noise_model: NoiseModel, base: &[f64], head: &[f64]) -> CaseComparison {
    judged_by_logs(
        noise_model,
        [base, head].map(|times| LogTimes::from_logs(times.iter().map(|time| time.ln()).collect())),
    )
}

fn judged_by_logs(noise_model: NoiseModel, sides: [LogTimes; 2]) -> CaseComparison {
    let mut names = ["base", "head"].into_iter();
    let [base, head] = sides.map(|times| {
        let follow_up = Some(FollowUp::UntilClear(57));
        let metadata = Recording { follow_up, ..recording(names.next().unwrap(), &[]).metadata };
        Summary::new(metadata, vec![CaseSummary::from_times(CaseInfo::named(CaseId::new("copy")), times)])
    });
    compare(&base.into(), &head, &Options { noise_model, ..Options::default() }).cases.remove(0)
}

/// `runs` times that lie evenly within `spread` of `level`.
fn times(runs: usize, level: f64, spread: f64, seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..runs).map(|_| level * (1.0 + spread * (2.0 * random.f64() - 1.0))).collect()
}

fn times_each(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}

#[test]
fn one_stalled_run_of_either_side_hides_no_slowdown() {
    for noise_model in [NoiseModel::Stored, NoiseModel::Interleaved] {
        for seed in 0..30 {
            let mut sides = [times(10, 100.0, 0.02, seed), times(10, 120.0, 0.02, seed + 100)];
            sides[seed as usize % 2][seed as usize % 10] *= 2.0;
            let case = judged(noise_model, &sides[0], &sides[1]);
            assert_eq!(
                (case.time.verdict, case.time.outlier_run_count),
                (CaseVerdict::Slower, 1),
                "{noise_model}, seed {seed}"
            );
            assert!((case.change().unwrap().0 - 0.2).abs() < 0.025);
            assert_eq!(format_remark(&case).as_deref(), Some("1 stalled run left out"));
        }
    }
}

#[test]
fn pairs_cancel_the_drift_that_both_sides_share() {
    let drift = times(10, 100.0, 0.3, 1);
    let [base, head] =
        [(1.0, 2), (1.1, 3)].map(|(level, seed)| times_each(&drift, &times(10, level, 0.01, seed)));
    assert_eq!(judged(NoiseModel::Interleaved, &base, &head).time.verdict, CaseVerdict::Slower);
    assert_eq!(judged(NoiseModel::Interleaved, &base, &head[..8]).time.verdict, CaseVerdict::Slower);
    assert_eq!(judged(NoiseModel::Stored, &base, &head).time.verdict, CaseVerdict::Inconclusive);
}

#[test]
fn independent_runs_keep_the_degrees_of_freedom_that_pairing_would_cost() {
    let is_unpaired = |&seed: &u64| {
        let [base, head] = [seed, seed + 1000].map(|seed| LogTimes::from_logs(times(5, 1.0, 0.05, seed)));
        judged_by_logs(NoiseModel::Interleaved, [base, head]).time.estimate.unwrap().degrees_of_freedom > 4.0
    };
    assert!((0..200).filter(is_unpaired).count() >= 180);
}

#[test]
fn samples_in_lockstep_cancel_a_change_of_speed_within_a_pair() {
    // The machine slows down halfway through each pair, just before one side's sample or just after it.
    let side = |extra_slow_samples: usize| {
        let samples =
            (0..8).map(|sample| if sample + extra_slow_samples >= 4 { 5.4 } else { 5.0 }).collect::<Vec<_>>();
        let typical = crate::stats::interquartile_mean(&mut samples.clone());
        LogTimes { samples: vec![samples; 6], ..LogTimes::from_logs(vec![typical; 6]) }
    };
    assert!(side(1).mean() - side(0).mean() > 0.09);
    assert_eq!(
        judged_by_logs(NoiseModel::Interleaved, [side(0), side(1)]).time.verdict,
        CaseVerdict::Unchanged
    );
}

#[test]
fn only_a_case_that_is_clearly_changed_or_quiet_stops_early() {
    let after = |pairs, level, spread| {
        let [base, head] = [times(pairs, 100.0, spread, 1), times(pairs, level, spread, 2)];
        let case = judged(NoiseModel::Interleaved, &base, &head);
        (case.time.verdict, is_resolved(&case))
    };
    assert_eq!(after(4, 100.0, 0.005), (CaseVerdict::Unchanged, true));
    assert_eq!(after(10, 110.0, 0.005), (CaseVerdict::Slower, true));
    // These two could still turn out otherwise, or hide 3%.
    assert_eq!(after(10, 101.5, 0.005), (CaseVerdict::Slower, false));
    assert_eq!(after(4, 100.0, 0.035), (CaseVerdict::Unchanged, false));
    assert_eq!(after(4, 100.0, 0.2), (CaseVerdict::Inconclusive, false));
}

#[test]
fn a_suspect_leans_slower_or_is_erratic_and_mere_noise_is_none() {
    let is_a_suspect = |head: [f64; 4]| {
        let case = judged(NoiseModel::Interleaved, &[96.0, 104.0, 98.0, 102.0], &head);
        assert!(!is_resolved(&case), "{head:?}");
        !StoppingRule::NextPair.select_pending(&[case]).candidates.is_empty()
    };
    assert!(!is_a_suspect([104.0, 96.0, 102.0, 98.0]));
    assert!(!is_a_suspect([106.0, 98.0, 104.0, 100.0]));
    assert!(is_a_suspect([110.0, 102.0, 108.0, 104.0]));
    assert!(is_a_suspect([200.0, 96.0, 102.0, 98.0]));
    assert!(is_a_suspect([52.0, 48.0, 51.0, 49.0]));
    // Surely slower, but perhaps by less than the threshold.
    assert!(is_a_suspect([97.4, 105.0, 98.7, 103.6]));
}

#[test]
fn processes_that_fall_into_a_slow_state_by_chance_do_not_end_the_measuring() {
    // Either side's processes are in that state half of the time, but at first only the head's are.
    let side = |states: &str, seed| {
        let levels: Vec<_> = states.chars().map(|state| if state == 's' { 107.0 } else { 100.0 }).collect();
        times_each(&levels, &times(levels.len(), 1.0, 0.002, seed))
    };
    let [base, head] = [side("......ssss.s.sss.s.s", 1), side("ssssss..s...s..s.s..", 2)];
    for pairs in 4..=base.len() {
        let case = judged(NoiseModel::Interleaved, &base[..pairs], &head[..pairs]);
        assert!(!(case.time.verdict == CaseVerdict::Slower && is_resolved(&case)), "after {pairs} pairs");
    }
}

#[test]
fn a_stall_among_few_pairs_calls_for_more() {
    for (pairs, is_settled) in [(6, false), (13, true)] {
        let mut head = times(pairs, 100.0, 0.002, 2);
        head[0] *= 2.0;
        let case = judged(NoiseModel::Interleaved, &times(pairs, 100.0, 0.002, 1), &head);
        assert_eq!((case.time.verdict, is_resolved(&case)), (CaseVerdict::Unchanged, is_settled));
    }
}
