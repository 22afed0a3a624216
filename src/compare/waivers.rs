//! The fifth stage: applies the slowdowns and worse metrics that the project has accepted.

use super::case_comparison::CaseComparison;
use super::diagnostic::Diagnostic;
use super::reason::{Reason, Suspicion};
use super::test_result::TestResult;
use super::verdict::{Basis, CaseVerdict};
use crate::model::{Acceptance, Allowed, CaseId, Policy};

/// Returns the cases with the changes that `policy` covers as accepted, and a diagnostic for each entry that
/// no longer covers one of its cases.
pub fn apply_policy(
    policy: &Policy,
    mut cases: Vec<CaseComparison>,
) -> (Vec<CaseComparison>, Vec<Diagnostic>) {
    let mut insufficient = Vec::new();
    for case in cases.iter_mut().filter(|_| !policy.accepted.is_empty()) {
        let change =
            case.time.suspicion.map(Suspicion::get_change).or(case.change()).map_or(0.0, |change| change.0);
        apply_waiver(policy, &case.info.id, &mut case.time, change, &mut insufficient);
        for metric in &mut case.metrics {
            let value = metric.head();
            apply_waiver(policy, &case.info.id, &mut metric.result, value, &mut insufficient);
        }
    }
    let is_insufficient = |entry: &&Acceptance| insufficient.iter().any(|other| std::ptr::eq(*other, *entry));
    let entries = policy.accepted.iter().filter(is_insufficient);
    (cases, entries.cloned().map(Diagnostic::InsufficientWaiver).collect())
}

/// Accepts `result` if an entry covers `amount`, which is the value of a metric or the change of a time.
/// Otherwise this adds the entries that fall short to `insufficient`.
fn apply_waiver<'a>(
    policy: &'a Policy,
    id: &CaseId,
    result: &mut TestResult,
    amount: f64,
    insufficient: &mut Vec<&'a Acceptance>,
) {
    // A case that is only nominally slower would make a bisection skip its commit.
    let is_slower = match result.verdict {
        CaseVerdict::Inconclusive => result.is_nominally_slower() || result.basis == Basis::Unconfirmed,
        verdict => verdict == CaseVerdict::Slower,
    };
    if !is_slower && result.suspicion.is_none() {
        return;
    }
    let get_bound = |entry: &Acceptance| match entry.up_to {
        Allowed::MoreTime(change) => result.family.metric().is_none().then_some(change.0),
        Allowed::Metric(kind, value) => (result.family.metric() == Some(kind)).then_some(value),
    };
    let entries = policy.accepted.iter().filter(|entry| entry.cases.matches(id));
    let (expired, current): (Vec<_>, Vec<_>) =
        entries.filter_map(|entry| Some((entry, get_bound(entry)?))).partition(|(entry, _)| entry.has_ended);
    let most_specific = current
        .into_iter()
        .max_by(|a, b| a.0.cases.as_str().len().cmp(&b.0.cases.as_str().len()).then(a.1.total_cmp(&b.1)));
    match most_specific {
        Some((entry, bound)) if amount <= bound => {
            (result.verdict, result.reason) =
                (CaseVerdict::Accepted, Some(Reason::Accepted(entry.clone().into())));
            result.suspicion = None;
            if result.basis == Basis::Unconfirmed {
                result.basis = Basis::SingleRun;
            }
        }
        _ => insufficient.extend(most_specific.into_iter().chain(expired).map(|(entry, _)| entry)),
    }
}
