//! Verdicts on the metrics other than time.

use super::*;
use crate::compare::ReplaySummary;
use crate::compare::{NoiseModel, Verdict};
use crate::model::{
    Acceptance, Allowed, CaseResult, Figures, FixedSamples, MetricKind, Nanos, Outcome, Policy, Run,
};

use CaseVerdict::{Accepted, Faster, Inconclusive, New, Slower, Unchanged};
use MetricKind::{Blocking, CpuTime, DeviceMemory, HostMemory, Stall};

/// What an H100's soak shows.
fn healthy(kind: MetricKind) -> f64 {
    match kind {
        Stall => 60e3,
        Blocking => 2e3,
        CpuTime => 1.0,
        HostMemory | DeviceMemory => 0.0,
    }
}

/// Ten runs of each case, whose times never change. `value` is given the case, the metric and the run.
fn with_metrics(name: &str, value: impl Fn(&str, MetricKind, u32) -> Option<f64>) -> Summary {
    let mut random = fastrand::Rng::with_seed(CaseId::new(name).seed(0));
    let results = cases().into_iter().map(|(case, time)| {
        let mut run = |index| {
            let mut near = |value: f64| value * (0.995 + 0.01 * random.f64());
            let metric =
                |&kind: &MetricKind| Some((kind.into(), near(value(case.id.as_str(), kind, index)?)));
            let metrics = MetricKind::ALL.iter().filter_map(metric).collect();
            let figures = Figures { samples: vec![Nanos(near(time))], metrics, ..Figures::default() };
            Run { index, outcome: Outcome::Measured(figures) }
        };
        CaseResult { runs: (0..10).map(&mut run).collect(), case }
    });
    Recording { cases: results.collect(), ..recording(name, &[]).metadata }.into()
}

fn sound(name: &str) -> Summary {
    with_metrics(name, |_, kind, _| Some(healthy(kind)))
}

/// One metric of `call` has this value.
fn faulty(name: &str, faulty: MetricKind, value: f64) -> Summary {
    with_metrics(name, |id, kind, _| Some(if (id, kind) == ("call", faulty) { value } else { healthy(kind) }))
}

fn in_pairs(base: Summary, head: &Summary, policy: Policy) -> Comparison {
    compare(
        &base.into(),
        head,
        &Options { noise_model: NoiseModel::Interleaved, policy, ..Options::default() },
    )
}

fn verdict(comparison: &Comparison, kind: MetricKind) -> CaseVerdict {
    comparison.case("call").find_metric(kind).unwrap().result.verdict
}

#[test]
fn each_metric_fails_the_gate_past_its_floor_and_not_before() {
    let values = [
        (Stall, 1e6, 20e6),
        (Blocking, 9e3, 1e6),
        (CpuTime, 1.2, 2.0),
        (HostMemory, 8.0, 32.0),
        (DeviceMemory, 64.0, 256.0),
    ];
    for (kind, harmless, harmful) in values {
        let judges = [
            |head: &Summary| in_pairs(sound("base"), head, Policy::default()),
            |head: &Summary| against_stored(sound("base"), head),
        ];
        for judge in judges {
            assert_eq!(judge(&faulty("head", kind, harmless)).verdict(), Verdict::Pass, "{kind}");
            let comparison = judge(&faulty("head", kind, harmful));
            let [finding] = &comparison.findings[..] else { panic!("{kind}: {:?}", comparison.findings) };
            assert_eq!(
                (finding.metric, finding.title.as_str(), finding.label()),
                (Some(kind), "Call", "worse")
            );
            assert_eq!(format_headline(&comparison), "1 of 7 cases is worse, in 1 finding; 6 unchanged.");
            assert_eq!(comparison.case("call").time.verdict, Unchanged, "its time is as it was");
            assert!((comparison.case("call").find_metric(kind).unwrap().head() / harmful - 1.0).abs() < 0.01);
        }
    }
}

#[test]
fn a_pass_says_what_the_metrics_ruled_out_and_a_mended_leak_is_better() {
    let comparison = in_pairs(faulty("base", HostMemory, 1024.0), &sound("head"), Policy::default());
    assert_eq!((comparison.verdict(), verdict(&comparison, HostMemory)), (Verdict::Pass, Faster));
    assert!(
        format_summary(&comparison)
            .ends_with("Of 35 figures for stalls, blocking, CPU use or memory growth, none is worse.")
    );
}

#[test]
fn a_machine_that_stalls_both_sides_at_random_raises_no_alarm() {
    let alarms = (0..300).filter(|trial| {
        let [base, head] = ["base", "head"].map(|side| {
            with_metrics(&format!("{side}{trial}"), |id, kind, run| {
                let mut random =
                    fastrand::Rng::with_seed(CaseId::new(format!("{side}{id}{run}")).seed(*trial));
                let is_struck = kind == Stall && random.f64() < 0.3;
                Some(if is_struck { 30e6 * random.f64() } else { healthy(kind) })
            })
        });
        in_pairs(base, &head, Policy::default()).metrics().any(|(_, metric)| metric.result.verdict == Slower)
    });
    assert_eq!(alarms.count(), 0);
}

#[test]
fn a_stall_in_some_runs_asks_for_more_and_a_quiet_metric_does_not() {
    let head = with_metrics("head", |id, kind, run| {
        Some(if (id, kind, run % 2) == ("call", Stall, 0) { 20e6 } else { healthy(kind) })
    });
    let comparison = in_pairs(sound("base"), &head, Policy::default());
    assert_eq!(verdict(&comparison, Stall), Inconclusive);
    assert_eq!(
        format_headline(&comparison),
        "Suspected regression in “Call” (a far worse longest stall in 5 of 10 runs); 1 inconclusive, 6 unchanged."
    );
    assert_eq!(comparison.decided().0, 6.0 / 7.0);
    assert_eq!(comparison.select_pending().candidates, [CaseId::new("call")].into());
    assert!(in_pairs(sound("base"), &sound("head"), Policy::default()).select_pending().cases.is_empty());
}

#[test]
fn a_baseline_without_metrics_passes_and_says_so() {
    let comparison =
        against_stored(with_metrics("base", |_, _, _| None), &faulty("head", HostMemory, 1024.0));
    assert_eq!((comparison.verdict(), verdict(&comparison, HostMemory)), (Verdict::Pass, New));
    assert!(
        comparison.notes[0].to_string().starts_with("the base has no figures for stalls"),
        "{:?}",
        comparison.notes
    );
}

#[test]
fn load_excuses_a_stored_stall_but_no_leak_and_a_replay_settles_it() {
    let busy = |kind, value| {
        let mut head = faulty("head", kind, value);
        head.metadata.environment.foreign_load = Some(0.5);
        head
    };
    assert_eq!(verdict(&against_stored(sound("base"), &busy(HostMemory, 1024.0)), HostMemory), Slower);
    let unreplayed = against_stored(sound("base"), &busy(Stall, 20e6));
    assert!(verdict(&unreplayed, Stall) == Inconclusive && needs_replay(unreplayed.case("call")));

    for (kept, expected) in [(sound("kept"), Slower), (faulty("kept", Stall, 20e6), Unchanged)] {
        let (mut head, sides) = (busy(Stall, 20e6), [kept, faulty("today", Stall, 20e6)]);
        head.replays.push(ReplaySummary { baseline: RecordingId::of_content("base"), sides });
        assert_eq!(verdict(&against_stored(sound("base"), &head), Stall), expected);
    }
}

#[test]
fn only_an_acceptance_of_that_metric_and_amount_covers_it() {
    let judged = |up_to| {
        let entry = Acceptance {
            cases: "call".parse().unwrap(),
            up_to,
            reason: "known".into(),
            until: None,
            has_ended: false,
        };
        let policy = Policy { accepted: vec![entry], ..Policy::default() };
        verdict(&in_pairs(sound("base"), &faulty("head", HostMemory, 1024.0), policy), HostMemory)
    };
    let bounds = [
        Allowed::Metric(HostMemory, 2048.0),
        Allowed::Metric(HostMemory, 512.0),
        Allowed::Metric(DeviceMemory, 2048.0),
        Allowed::MoreTime("9000%".parse().unwrap()),
    ];
    assert_eq!(bounds.map(judged), [Accepted, Slower, Slower, Slower]);
}

#[test]
fn load_on_the_base_excuses_no_stall_and_no_idle_spin() {
    for (kind, before, after) in [(Stall, 60e3, 20e6), (CpuTime, 0.001, 1.0)] {
        let mut base = faulty("base", kind, before);
        base.metadata.environment.foreign_load = Some(0.5);
        assert_eq!(verdict(&against_stored(base, &faulty("head", kind, after)), kind), Slower, "{kind}");
    }
}

#[test]
fn a_replay_that_is_too_noisy_takes_back_no_stall() {
    let today = with_metrics("today", |id, kind, run| {
        Some(if (id, kind) == ("call", Stall) && run < 4 { 200e6 } else { healthy(kind) })
    });
    let mut head = faulty("head", Stall, 20e6);
    head.replays
        .push(ReplaySummary { baseline: RecordingId::of_content("base"), sides: [sound("kept"), today] });
    let comparison = against_stored(sound("base"), &head);
    assert!(verdict(&comparison, Stall) == Slower && !is_resolved(comparison.case("call")));
}

#[test]
fn an_operation_that_only_waits_less_does_not_use_more_cpu_time() {
    let base = faulty("base", CpuTime, 0.1);
    let slow = base.cases().iter().cloned().map(|case| {
        let factor: f64 = if case.info.id.as_str() == "call" { 10.0 } else { 1.0 };
        let logs = case.log_times().unwrap().logs.iter().map(|log| log + factor.ln()).collect();
        CaseSummary { metrics: case.metrics, ..CaseSummary::from_times(case.info, LogTimes::from_logs(logs)) }
    });
    let comparison =
        in_pairs(Summary::new(base.metadata.clone(), slow.collect()), &sound("head"), Policy::default());
    assert_eq!((comparison.verdict(), verdict(&comparison, CpuTime)), (Verdict::Pass, Unchanged));
}

#[test]
fn half_a_second_is_found_however_long_a_start_takes() {
    for seconds in [0.3, 4.0] {
        let [base, head] = [seconds, seconds + 0.5].map(|seconds: f64| {
            let fixed_samples = Some(FixedSamples { samples: 1, batches: 1 });
            let info = CaseInfo { fixed_samples, ..CaseInfo::named(CaseId::new("start")) };
            let logs = (0..6).map(|run| (seconds * 1e9).ln() + 0.002 * f64::from(run)).collect();
            Summary::new(
                recording(&seconds.to_string(), &[]).metadata,
                vec![CaseSummary::from_times(info, LogTimes::from_logs(logs))],
            )
        });
        assert_eq!(
            in_pairs(base, &head, Policy::default()).case("start").time.verdict,
            Slower,
            "{seconds} s"
        );
    }
}
