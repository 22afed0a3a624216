//! Verdicts from a replay, and the machine's change as it shows it.

use super::*;
use crate::compare::ReplaySummary;
use crate::compare::{Basis, Verdict};

/// Since the baseline, the machine has changed by `machine` and the software by `software`.
fn replayed_against(baseline: &str, machine: Factors, software: Factors) -> Comparison {
    let both = [machine, software].concat();
    let mut head = recording("head", &both);
    let sides = [recording("kept", machine), recording("today", &both)];
    head.replays.push(ReplaySummary { baseline: RecordingId::of_content(baseline), sides });
    against_stored(recording("base", &[]), &head)
}

fn replayed(machine: Factors, software: Factors) -> Comparison {
    replayed_against("base", machine, software)
}

#[test]
fn a_drift_that_no_control_shows_is_the_machines() {
    assert_eq!(after(&[("call", 1.3)]).verdict(), Verdict::Regressed);
    let comparison = replayed(&[("call", 1.3)], &[]);
    let call = comparison.case("call");
    assert_eq!(
        (comparison.verdict(), call.time.verdict, call.time.basis),
        (Verdict::Pass, CaseVerdict::Unchanged, Basis::Replayed)
    );
    assert_eq!(
        comparison.machine_changes(),
        [
            "Replayed, the baseline's own software takes up to 30% more time than when it was saved, in 1 case (Call). \
          This does not fail the gate."
        ]
    );
}

#[test]
fn a_slowdown_is_found_whichever_way_the_machine_drifted() {
    for drift in [1.4, 0.7] {
        let comparison = replayed(&[("cpu", drift), ("call", drift), ("threads", drift)], &[("call", 1.1)]);
        assert_eq!(comparison.with(CaseVerdict::Slower), ["call"]);
        assert!((comparison.case("call").change().unwrap().0 - 0.1).abs() < 0.005);
        assert!(find_next_step(&comparison).is_none());
    }
}

#[test]
fn a_gpu_that_has_slowed_fails_the_gate_though_the_software_is_as_it_was() {
    let comparison = replayed(&[("on_device", 1.1)], &[]);
    let case = comparison.case("on_device");
    assert_eq!((case.time.verdict, case.time.basis), (CaseVerdict::Slower, Basis::Machine));
    assert!(comparison.drift[0].fails_gate());
    assert_eq!(
        format_summary(&comparison),
        "The machine is slower in 1 case; 6 unchanged. The machine's own change fails the gate."
    );
}

#[test]
fn a_replay_of_another_baseline_settles_nothing() {
    let comparison = replayed_against("other", &[("call", 1.3)], &[]);
    assert_eq!((comparison.verdict(), comparison.case("call").time.basis), (Verdict::Regressed, Basis::Runs));
}

#[test]
fn a_replay_that_is_too_noisy_takes_back_no_slowdown() {
    for (software, verdict) in [(1.3, CaseVerdict::Slower), (1.0, CaseVerdict::Inconclusive)] {
        let side = |level: f64, flip: usize| {
            let logs = (0..6).map(|pair| (level * [0.8, 1.25][(pair + flip) % 2]).ln());
            let call = CaseSummary::from_times(cases().remove(0).0, LogTimes::from_logs(logs.collect()));
            Summary::new(recording("any", &[]).metadata, vec![call])
        };
        let mut head = recording("head", &[("call", 1.3)]);
        let sides = [side(3900.0 / software, 0), side(3900.0, 1)];
        head.replays.push(ReplaySummary { baseline: RecordingId::of_content("base"), sides });
        assert_eq!(against_stored(recording("base", &[]), &head).case("call").time.verdict, verdict);
    }
}

#[test]
fn a_noisy_replay_keeps_its_own_suspicion() {
    let side = |level: f64, flip: usize| {
        let logs = (0..6).map(|pair| (level * [0.8, 1.25][(pair + flip) % 2]).ln());
        let call = CaseSummary::from_times(cases().remove(0).0, LogTimes::from_logs(logs.collect()));
        Summary::new(recording("any", &[]).metadata, vec![call])
    };
    let mut head = recording("head", &[("cpu", 1.08), ("call", 1.08)]);
    assert_eq!(against_stored(recording("base", &[]), &head).verdict(), Verdict::Pass);
    let sides = [side(3000.0, 0), side(4050.0, 1)];
    head.replays.push(ReplaySummary { baseline: RecordingId::of_content("base"), sides });
    assert_eq!(against_stored(recording("base", &[]), &head).verdict(), Verdict::Suspected);
}
