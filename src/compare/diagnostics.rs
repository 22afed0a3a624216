//! Finds the diagnostics about a comparison's variants, and about whatever in them was not evaluated.

use jiff::SignedDuration;

use super::case_comparison::CaseComparison;
use super::diagnostic::Diagnostic;
use super::noise_model::NoiseModel;
use super::reason::Reason;
use super::summary::Summary;
use super::verdict::CaseVerdict;
use crate::model::Recording;

/// The most reasons for not comparing that get a diagnostic. Each case still has its own reason.
const MAX_INCOMPARABLE_REASONS: usize = 8;

/// Whether `head` was measured before `base`. An undated import gets the time of its import, so the order of
/// two that were imported together says nothing.
pub fn is_older(head: &Recording, base: &Recording) -> bool {
    let are_native = head.sampling.and(base.sampling).is_some() && head.interleaved_with.is_none();
    base.time.duration_since(head.time) > SignedDuration::from_hours(if are_native { 0 } else { 1 })
}

/// A diagnostic for each distinct reason that has kept a case from being compared.
pub fn diagnose_incomparable(cases: &[CaseComparison]) -> Vec<Diagnostic> {
    let mut reasons = Vec::new();
    for case in cases {
        if let Some(Reason::Incomparable(reason)) = &case.time.reason
            && reasons.len() < MAX_INCOMPARABLE_REASONS
            && !reasons.contains(reason)
        {
            reasons.push(reason.clone());
        }
    }
    reasons.into_iter().map(Diagnostic::Incomparable).collect()
}

/// `base` is the recording that most cases were compared with.
pub fn diagnose_variants(
    cases: &[CaseComparison],
    base: Option<&Summary>,
    head: &Summary,
    noise_model: NoiseModel,
    ignored_count: usize,
) -> Vec<Diagnostic> {
    let has_single_runs = cases.iter().any(|case| case.time.is_single_run());
    let other_machine =
        base.map(|base| &base.metadata.machine).filter(|it| it.id != head.metadata.machine.id);
    let is_unnamed =
        noise_model == NoiseModel::Stored && base.is_some() && head.metadata.machine.is_unnamed();
    let mut absences = cases.iter().filter_map(|case| Some((&case.info.id, case.absence.as_ref()?)));
    let diagnostics = [
        has_single_runs.then_some(Diagnostic::SingleRunLimits),
        other_machine.filter(|_| has_single_runs).map(|base| Diagnostic::SingleRunOnOtherNodes {
            base: base.name.clone(),
            head: head.metadata.machine.name.clone(),
        }),
        cases
            .iter()
            .any(|case| matches!(case.time.reason, Some(Reason::TooFewRuns)))
            .then_some(Diagnostic::TooFewRuns),
        is_unnamed.then_some(Diagnostic::UnnamedMachine),
        absences.next().map(|(id, absence)| Diagnostic::AbsentInRuns {
            case_count: 1 + absences.count(),
            id: id.clone(),
            absence: absence.clone(),
        }),
        base.filter(|base| is_older(&head.metadata, &base.metadata)).map(|_| Diagnostic::HeadIsOlder),
        base.and_then(diagnose_failures),
        diagnose_outliers(cases),
        diagnose_disjoint_ids(cases),
        base.and_then(|base| diagnose_new_metrics(cases, &base.metadata)),
        head.metadata.interrupted.then_some(Diagnostic::Interrupted),
        (ignored_count > 0).then_some(Diagnostic::IgnoredCases(ignored_count)),
    ];
    let file_notes =
        base.into_iter().chain([head]).flat_map(|variant| variant.metadata.notes.iter().cloned());
    let has_more_controls =
        |one: &Summary, other: &Summary| other.cases().iter().any(|case| one.has_control(&case.info.id));
    let unequal_controls = base.filter(|base| has_more_controls(base, head) || has_more_controls(head, base));
    let diagnostics = diagnostics.into_iter().flatten().chain(file_notes.map(Diagnostic::Message));
    diagnostics.chain(unequal_controls.map(|_| Diagnostic::UnequalControls)).collect()
}

fn diagnose_failures(base: &Summary) -> Option<Diagnostic> {
    let mut failures = base.cases().iter().filter_map(|case| Some((&case.info.id, case.failure()?)));
    let (id, failure) = failures.next()?;
    Some(Diagnostic::FailuresInBase {
        case_count: 1 + failures.count(),
        id: id.clone(),
        failure: failure.clone(),
    })
}

/// A diagnostic if any case had an outlier run. It names the case with the most.
fn diagnose_outliers(cases: &[CaseComparison]) -> Option<Diagnostic> {
    let tested_count = cases.iter().filter(|case| case.time.interval.is_some()).count();
    let affected = || cases.iter().filter(|case| case.time.outlier_run_count > 0);
    let worst = affected().rev().max_by_key(|case| case.time.outlier_run_count)?;
    Some(Diagnostic::OutlierRuns {
        case_count: affected().count(),
        tested_count,
        id: worst.info.id.clone(),
        run_count: worst.time.outlier_run_count,
    })
}

/// A diagnostic if the variants share no case, as when their logs have different numbers of ranks.
fn diagnose_disjoint_ids(cases: &[CaseComparison]) -> Option<Diagnostic> {
    let find_id =
        |verdict| cases.iter().find(|case| case.time.verdict == verdict).map(|case| case.info.id.clone());
    let (base, head) = find_id(CaseVerdict::Missing).zip(find_id(CaseVerdict::New))?;
    let is_disjoint = cases.iter().all(|case| case.time.base.is_none() || case.time.head.is_none());
    is_disjoint.then_some(Diagnostic::NoCommonCases { base, head })
}

/// A diagnostic if the base was recorded before hiplab measured the head's metrics.
fn diagnose_new_metrics(cases: &[CaseComparison], base: &Recording) -> Option<Diagnostic> {
    let mut metrics = cases.iter().filter(|case| case.time.base.is_some()).flat_map(|case| &case.metrics);
    metrics
        .any(|metric| {
            metric.result.verdict == CaseVerdict::New && !base.metrics.contains_key(&metric.kind.into())
        })
        .then_some(Diagnostic::NoMetricsInBase)
}
