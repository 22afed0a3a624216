//! Diagnostics about the policy: the globs that did nothing, and the slowdowns that it let pass.

use super::case_comparison::CaseComparison;
use super::diagnostic::Diagnostic;
use super::error_budget::MARGIN;
use crate::model::{CaseId, Policy};

const MAX_NAMED_CASES: usize = 5;

/// A diagnostic for each glob of the configuration that matches none of `ids`, as a misspelt one would.
pub fn find_unmatched_globs<'a>(
    policy: &Policy,
    ids: impl Iterator<Item = &'a CaseId> + Clone,
) -> Vec<Diagnostic> {
    let thresholds = policy.thresholds.iter().map(|(glob, _)| ("[thresholds]", glob));
    let accepted = policy.accepted.iter().map(|entry| ("[[accept]]", &entry.cases));
    let globs = policy.ignore.iter().map(|glob| ("ignore", glob)).chain(thresholds).chain(accepted);
    let has_cases = ids.clone().next().is_some();
    globs
        .filter(|(_, glob)| has_cases && !ids.clone().any(|id| glob.matches(id)))
        .map(|(key, glob)| Diagnostic::UnmatchedGlob { key, glob: glob.clone() })
        .collect()
}

/// The largest slowdowns that only their thresholds keep from failing the gate. Slowdowns within the margin
/// appear only in their own rows, since no pass claims to have ruled them out. Screening cases are excluded too.
pub fn find_tolerated_slowdowns(cases: &[CaseComparison]) -> Vec<Diagnostic> {
    let cases = cases.iter().filter(|case| !case.info.is_brief());
    let tolerated = cases.filter_map(|case| Some((case, case.time.tolerated_change()?)));
    let mut tolerated: Vec<_> = tolerated.filter(|(_, change)| *change > MARGIN).collect();
    tolerated.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
    let named = tolerated.iter().take(MAX_NAMED_CASES).map(|&(case, change)| Diagnostic::ToleratedSlowdown {
        id: case.info.id.clone(),
        change,
        threshold: case.time.threshold,
    });
    let others = tolerated.get(MAX_NAMED_CASES).map(|&(_, max_change)| Diagnostic::MoreToleratedSlowdowns {
        case_count: tolerated.len() - MAX_NAMED_CASES,
        max_change,
    });
    named.chain(others).collect()
}
