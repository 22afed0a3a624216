//! What the controls excuse, what they leave in doubt, and when the machine fails the gate.

use super::*;
use crate::compare::{Basis, Verdict};
use crate::model::Policy;

#[test]
fn a_slower_cpu_excuses_calls_but_never_clears_them() {
    let comparison = after(&[("cpu", 1.2), ("call", 1.2)]);
    let call = comparison.case("call");
    assert_eq!((call.time.verdict, call.time.basis), (CaseVerdict::Inconclusive, Basis::Confounded));
    assert_eq!(
        format_note(call).as_deref(),
        Some("suspected regression: 20% more time, but the CPU is 20% slower than in the baseline")
    );
    assert_eq!(comparison.verdict(), Verdict::Suspected);
    assert_eq!(
        comparison.machine_changes(),
        ["The CPU is 20% slower than when the baseline was saved. This does not fail the gate."]
    );
    let small = after(&[("cpu", 1.08), ("call", 1.08)]);
    assert_eq!(small.verdict(), Verdict::Pass);
    assert!(format_summary(&small).contains("The controls slowed enough to excuse 1 case"));
}

#[test]
fn a_control_excuses_only_what_leans_on_it_and_only_so_far() {
    let slower =
        |factors| after(factors).with(CaseVerdict::Slower).into_iter().map(str::to_owned).collect::<Vec<_>>();
    assert_eq!(slower(&[("call", 1.2)]), ["call"]);
    assert_eq!(slower(&[("cpu", 1.1), ("call", 1.6)]), ["call"]);
    assert_eq!(slower(&[("cpu", 1.2), ("upload0", 1.1)]), ["upload0"]);
    assert_eq!(slower(&[("link1", 1.1), ("upload0", 1.1), ("upload1", 1.1)]), ["upload0"]);
    assert_eq!(slower(&[("cpu", 3.9), ("link", 1.5), ("on_device", 1.05)]), ["on_device"]);
}

#[test]
fn the_cpu_never_fails_the_gate() {
    assert_eq!(after(&[("cpu", 3.9), ("call", 3.9), ("threads", 3.9)]).verdict(), Verdict::Suspected);
    assert_eq!(after(&[("cpu", 3.9)]).count_by_verdict(CaseVerdict::Slower), 0);
}

#[test]
fn a_new_driver_that_slows_every_host_link_fails_the_gate() {
    let slower_links = [("link", 1.3), ("upload", 1.3)];
    assert_eq!(after(&slower_links).verdict(), Verdict::Suspected);

    let with = |change: fn(&mut Recording)| {
        let mut head = recording("head", &slower_links);
        change(&mut head.metadata);
        against_stored(recording("base", &[]), &head)
    };
    let driver = with(|metadata| drop(metadata.environment.system.insert("driver".into(), "7.0".into())));
    assert_eq!(driver.with(CaseVerdict::Slower), ["upload0", "upload1", "upload2", "upload3"]);
    assert!(
        driver.machine_changes()[0]
            .ends_with("but driver has changed and may be the cause. It excuses no case.")
    );
    let kernel = with(|metadata| drop(metadata.environment.system.insert("kernel".into(), "6.8".into())));
    let runtime =
        with(|metadata| drop(metadata.environment.settings.insert("HSA_ENABLE_SDMA".into(), "0".into())));
    let collectives =
        with(|metadata| drop(metadata.environment.settings.insert("NCCL_ALGO".into(), "Ring".into())));
    assert_eq!(
        [kernel, runtime, collectives].map(|comparison| comparison.verdict()),
        [Verdict::Regressed, Verdict::Regressed, Verdict::Suspected]
    );
}

#[test]
fn one_gpus_link_that_slows_unlike_its_siblings_fails_the_gate() {
    let comparison = after(&[("link2", 1.4), ("upload2", 1.4)]);
    assert_eq!(comparison.with(CaseVerdict::Slower), ["upload2"]);
    assert_eq!(
        comparison.machine_changes(),
        [
            "The host link to GPU 2 is 40% slower than when the baseline was saved. This fails the gate: the other \
          GPUs' links have not slowed alike."
        ]
    );
    assert!(format_summary(&after(&[("link2", 1.4)])).starts_with("The machine is slower"));
    // As when one socket's memory is busy.
    let half = after(&[("link0", 1.4), ("upload0", 1.4), ("link1", 1.4), ("upload1", 1.4)]);
    assert_eq!(half.verdict(), Verdict::Suspected);
}

#[test]
fn a_gpu_that_no_case_uses_fails_nothing() {
    let policy = Policy { ignore: vec!["upload2".parse().unwrap()], ..Policy::default() };
    let (base, head) = (recording("base", &[]), recording("head", &[("link2", 1.4)]));
    let comparison = compare(&base.into(), &head, &Options { policy, ..Options::default() });
    assert_eq!((comparison.verdict(), comparison.drift.len()), (Verdict::Pass, 1));
}

#[test]
fn host_links_at_half_their_rate_fail_the_gate_unless_there_is_more_load() {
    for (then, now, verdict) in
        [(0.0, 0.01, Verdict::Regressed), (0.5, 0.5, Verdict::Regressed), (0.0, 0.5, Verdict::Suspected)]
    {
        let (mut base, mut head) =
            (recording("base", &[]), recording("head", &[("link", 2.0), ("upload", 2.0)]));
        (base.metadata.environment.foreign_load, head.metadata.environment.foreign_load) =
            (Some(then), Some(now));
        assert_eq!(against_stored(base, &head).verdict(), verdict);
    }
}

#[test]
fn foreign_load_excuses_cases_of_many_threads() {
    let mut head = recording("head", &[("threads", 1.8), ("call", 1.3)]);
    head.metadata.environment.foreign_load = Some(0.9);
    let comparison = against_stored(recording("base", &[]), &head);
    assert_eq!(comparison.with(CaseVerdict::Slower), ["call"]);
    assert!(comparison.machine_changes()[0].starts_with("Other programs use more of the CPUs (0% → 90%)"));
}

#[test]
fn a_faster_machine_leaves_what_leans_on_it_undecided() {
    let under_load = recording("base", &[("cpu", 1.2), ("call", 1.2), ("threads", 1.2)]);
    let comparison = against_stored(under_load, &recording("head", &[("call", 1.2)]));
    assert_eq!(comparison.with(CaseVerdict::Inconclusive), ["call", "threads"]);
    let call = comparison.case("call");
    assert!(needs_replay(call) && call.time.max_undetected_slowdown().unwrap().0 > 0.15);
    assert!(!needs_replay(comparison.case("on_device")));
}
