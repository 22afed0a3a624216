//! What one log a side can show. With no runs to estimate noise from, the evidence is a large change at
//! several adjacent sizes, which noise does not make.

use std::collections::BTreeMap;

use super::case_matching::MatchedCase;
use super::reason::{IncomparableReason, Reason};
use super::summary::Summary;
use super::test_result::{MIN_SINGLE_RUN_CHANGE, TestResult};
use super::verdict::{Basis, CaseVerdict};
use crate::model::{BackendKind, CaseInfo, Machine, Percent, Via};

pub const MIN_ADJACENT_SIZE_COUNT: usize = 3;
/// Copies to and from the host differ by up to 61% between healthy hosts, and logs that name no machine may
/// be from two.
const MIN_CHANGE_ON_UNNAMED_HOST: Percent = Percent(0.65);

/// The evidence about one size of a series.
struct SingleRun<'a> {
    index: usize,
    info: &'a CaseInfo,
    log_change: f64,
    /// The change that it takes to count.
    min_change: Percent,
}

impl SingleRun<'_> {
    fn direction(&self) -> Option<CaseVerdict> {
        let verdict = if self.log_change > 0.0 { CaseVerdict::Slower } else { CaseVerdict::Faster };
        (self.log_change.abs() > self.min_change.log()).then_some(verdict)
    }

    /// `span` is how many adjacent sizes, including this one, have changed in its direction.
    fn build_result(&self, untested: &TestResult, span: usize, is_plausible: bool) -> TestResult {
        let is_within_threshold =
            untested.threshold >= MIN_SINGLE_RUN_CHANGE && self.log_change <= untested.threshold.log();
        let (verdict, reason) = match self.direction() {
            Some(verdict) if span >= MIN_ADJACENT_SIZE_COUNT => (verdict, None),
            _ if is_within_threshold => (CaseVerdict::Unchanged, None),
            Some(_) if self.info.axes.size.is_none() => {
                (CaseVerdict::Inconclusive, Some(Reason::NoOtherSizes))
            }
            Some(_) => (CaseVerdict::Inconclusive, Some(Reason::NoAdjacentSizes)),
            None => (CaseVerdict::Inconclusive, Some(Reason::BelowSingleRunLimit(self.min_change))),
        };
        let is_unconfirmed = verdict == CaseVerdict::Inconclusive
            && self.log_change > MIN_SINGLE_RUN_CHANGE.log()
            && is_plausible;
        let basis = if is_unconfirmed { Basis::Unconfirmed } else { Basis::SingleRun };
        TestResult { verdict, reason, basis, suspicion: None, ..untested.clone() }
    }
}

/// Returns new results, by index, for the times of an import that have too few runs for a test, or a base
/// from too few other machines. `results` correspond to `cases`.
pub fn evaluate_single_runs(
    head: &Summary,
    cases: &[MatchedCase],
    results: &[TestResult],
) -> Vec<(usize, TestResult)> {
    // Interleaved runs need no such rule, since more pairs are still to come.
    if head.metadata.hardware.backend != BackendKind::Imported || head.metadata.interleaved_with.is_some() {
        return Vec::new();
    }
    let select = |(index, (case, result)): (usize, (&'_ MatchedCase<'_>, &TestResult))| {
        let is_untested = matches!(
            result.reason,
            Some(Reason::TooFewRuns | Reason::Incomparable(IncomparableReason::TooFewMachines))
        );
        let base = case.baseline.newest().filter(|_| is_untested)?;
        let min_change = find_min_change(case.info, [&base.source.metadata.machine, &head.metadata.machine])?;
        let min_change = Percent(min_change.0.max(result.threshold.0));
        Some(SingleRun { index, info: cases[index].info, log_change: result.log_change()?, min_change })
    };
    let mut by_series = BTreeMap::<_, Vec<_>>::new();
    for run in cases.iter().zip(results).enumerate().filter_map(select) {
        by_series.entry(run.info.series()).or_default().push(run);
    }
    let mut evaluated = Vec::new();
    for mut series in by_series.into_values() {
        series.sort_by_key(|run| run.info.axes.size);
        let slower_count = series.iter().filter(|run| run.direction() == Some(CaseVerdict::Slower)).count();
        let mut larger_count = series.len();
        for span in series.chunk_by(|a, b| a.direction() == b.direction()) {
            larger_count -= span.len();
            // Noise often strikes one size of a series, but seldom two adjacent ones, several sizes or the
            // largest, where a slowdown from that size on would look the same.
            let is_plausible = span.len() > 1
                || slower_count >= MIN_ADJACENT_SIZE_COUNT
                || larger_count == 0
                || series.len() < MIN_ADJACENT_SIZE_COUNT;
            evaluated.extend(
                span.iter()
                    .map(|run| (run.index, run.build_result(&results[run.index], span.len(), is_plausible))),
            );
        }
    }
    evaluated
}

/// The smallest change that counts for `case`, or `None` if no change would show anything.
fn find_min_change(case: &CaseInfo, [base, head]: [&Machine; 2]) -> Option<Percent> {
    // A tool that says nothing of its cases may be timing anything.
    let may_depend_on_host =
        case.route.map_or(case.clock.is_none(), |route| matches!(route.via, Via::Host | Via::HostLink));
    match may_depend_on_host {
        true if base.id != head.id => None,
        true if head.is_unnamed() => Some(MIN_CHANGE_ON_UNNAMED_HOST),
        _ => Some(MIN_SINGLE_RUN_CHANGE),
    }
}
