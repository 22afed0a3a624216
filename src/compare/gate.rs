//! The last stage: the verdict of a whole comparison.

use super::case_comparison::CaseComparison;
use super::drift::Drift;
use super::reason::{IncomparableReason, Reason};
use super::test_result::MIN_SINGLE_RUN_CHANGE;
use super::verdict::{Basis, CaseVerdict, Verdict};
use crate::model::Percent;

#[derive(Clone, Debug)]
pub struct Gate {
    pub verdict: Verdict,
    /// Whether enough was decided for a pass, provided that no case fails the gate or is suspected.
    pub has_enough_evidence: bool,
    /// The share of the cases that had to be decided, if fewer were.
    pub unmet_minimum: Option<Percent>,
    /// Whether the variants ran some test with different settings, which could hide a slowdown of any size.
    pub has_other_settings: bool,
    /// Whether single runs show a large slowdown that they cannot confirm.
    pub has_unconfirmed_slowdown: bool,
    /// Whether a threshold is below what the single runs of its case can show.
    pub has_unresolvable_threshold: bool,
    pub has_machine_fault: bool,
}

pub fn decide_gate(cases: &[CaseComparison], drift: &[Drift], min_decided: Option<Percent>) -> Gate {
    let counted = Tallies::new(cases).counted;
    let times = || cases.iter().map(|case| &case.time);
    // In floating point, a parsed 90% need not equal 9 / 10.
    let unmet_minimum = min_decided.filter(|min| counted.decided().0 < min.0 - 1e-9);
    let has_other_settings = times()
        .any(|time| matches!(time.reason, Some(Reason::Incomparable(IncomparableReason::OtherSettings(_)))));
    let has_unconfirmed_slowdown = times().any(|time| time.basis == Basis::Unconfirmed);
    let has_unresolvable_threshold =
        times().any(|time| time.is_single_run() && time.threshold < MIN_SINGLE_RUN_CHANGE);
    let has_passed_test = times().any(|time| time.verdict.is_passing() && !time.is_single_run());
    let has_enough_evidence = counted.0.iter().any(|case| case.time.verdict.is_passing())
        && !has_other_settings
        && !has_unconfirmed_slowdown
        && (!has_unresolvable_threshold || has_passed_test)
        && unmet_minimum.is_none();
    let has_machine_fault = drift.iter().any(Drift::fails_gate);
    let verdict = match cases.iter().map(CaseComparison::overall_verdict).min() {
        Some(CaseVerdict::Failed | CaseVerdict::Missing) => Verdict::Broken,
        Some(CaseVerdict::Slower) => Verdict::Regressed,
        _ if has_machine_fault => Verdict::Regressed,
        _ if cases.iter().any(|case| case.find_suspected().is_some()) => Verdict::Suspected,
        _ if has_enough_evidence => Verdict::Pass,
        _ => Verdict::NotComparable,
    };
    Gate {
        verdict,
        has_enough_evidence,
        unmet_minimum,
        has_other_settings,
        has_unconfirmed_slowdown,
        has_unresolvable_threshold,
        has_machine_fault,
    }
}

/// Some of a comparison's cases, without those that were skipped.
pub struct Tally<'a>(pub Vec<&'a CaseComparison>);

impl Tally<'_> {
    /// How many cases have this overall verdict.
    pub fn count_overall(&self, verdict: CaseVerdict) -> usize {
        self.0.iter().filter(|case| case.overall_verdict() == verdict).count()
    }

    /// The share of the cases that are known to be slower, or known not to be.
    pub fn decided(&self) -> Percent {
        let undecided = [CaseVerdict::Inconclusive, CaseVerdict::NotComparable, CaseVerdict::New];
        let undecided: usize = undecided.map(|verdict| self.count_overall(verdict)).iter().sum();
        Percent((self.0.len() - undecided) as f64 / self.0.len().max(1) as f64)
    }
}

pub struct Tallies<'a> {
    /// The cases that a pass rests on. If all cases are screening cases, it rests on those.
    pub counted: Tally<'a>,
    /// The screening cases, unless they are in `counted`.
    pub screening: Tally<'a>,
}

impl<'a> Tallies<'a> {
    pub fn new(cases: &'a [CaseComparison]) -> Self {
        let cases = cases.iter().filter(|case| case.time.verdict != CaseVerdict::Skipped);
        let (screening, others): (Vec<_>, Vec<_>) = cases.partition(|case| case.info.is_brief());
        let [counted, screening] =
            if others.is_empty() { [screening, others] } else { [others, screening] }.map(Tally);
        Self { counted, screening }
    }
}
