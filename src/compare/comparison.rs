//! The result of a comparison, complete enough that renderers have nothing left to decide.

use super::case_comparison::{CaseComparison, MetricComparison};
use super::diagnostic::Diagnostic;
use super::drift::Drift;
use super::findings::Finding;
use super::gate::{Gate, Tallies};
use super::noise_model::NoiseModel;
use super::reason::Suspicion;
use super::repro_command::{Invocation, ReproCommand, ReproCommandBuilder};
use super::test_result::TestResult;
use super::variant::{Difference, Variant};
use super::verdict::{Basis, CaseVerdict, Verdict};
use crate::model::{Percent, Titles};

#[derive(Clone, Debug)]
pub struct Comparison {
    /// None if there was no baseline at all.
    pub base: Option<Variant>,
    pub head: Variant,
    pub noise_model: NoiseModel,
    /// Both sides are known to be the same code.
    pub is_self_check: bool,
    pub gate: Gate,
    /// In the head's order, with missing cases last.
    pub cases: Vec<CaseComparison>,
    /// Worst first.
    pub findings: Vec<Finding>,
    pub differences: Vec<Difference>,
    /// The machine's own changes.
    pub drift: Vec<Drift>,
    /// False if `check` has already found that the baseline cannot be replayed.
    pub may_replay: bool,
    pub invocation: Invocation,
    /// What a reader must know to interpret the verdict.
    pub notes: Vec<Diagnostic>,
    pub policy_warnings: Vec<Diagnostic>,
}

/// Slowdowns that the controls may explain, and that nothing has resolved since.
#[derive(Clone, Debug)]
pub struct Confounding {
    pub case_count: usize,
    /// The `check` that would resolve them, if the baseline can be replayed.
    pub command: Option<ReproCommand>,
}

impl Comparison {
    pub fn verdict(&self) -> Verdict {
        self.gate.verdict
    }

    pub fn titles(&self) -> Titles {
        Titles::new(&self.head.metadata.hardware)
    }

    /// How many cases have this verdict on their time.
    pub fn count_by_verdict(&self, verdict: CaseVerdict) -> usize {
        self.cases.iter().filter(|case| case.time.verdict == verdict).count()
    }

    /// How many cases have this overall verdict, which takes their metrics into account.
    pub fn count_overall(&self, verdict: CaseVerdict) -> usize {
        self.cases.iter().filter(|case| case.overall_verdict() == verdict).count()
    }

    /// Every metric of every case, each with its case.
    pub fn metrics(&self) -> impl Iterator<Item = (&CaseComparison, &MetricComparison)> {
        self.cases.iter().flat_map(|case| case.metrics.iter().map(move |metric| (case, metric)))
    }

    pub fn tallies(&self) -> Tallies<'_> {
        Tallies::new(&self.cases)
    }

    /// Of the cases that a pass rests on, the share that is known to be slower, or known not to be.
    pub fn decided(&self) -> Percent {
        self.tallies().counted.decided()
    }

    /// Whether this only lists a recording, with nothing to compare it with and nothing wrong.
    pub fn is_listing(&self) -> bool {
        self.base.is_none() && self.verdict() != Verdict::Broken
    }

    pub(super) fn command_builder(&self) -> ReproCommandBuilder<'_> {
        let ids = self.cases.iter().map(|case| &case.info.id);
        ReproCommandBuilder::for_comparison(self.base.as_ref(), &self.head.metadata, &self.invocation, ids)
    }

    /// The cases that are suspected regressions, each with its suspected result, the largest slowdown first.
    pub fn list_suspected(&self) -> Vec<(&CaseComparison, &TestResult)> {
        let mut suspected: Vec<_> =
            self.cases.iter().filter_map(|case| Some((case, case.find_suspected()?))).collect();
        let get_size = |result: &TestResult| result.suspicion.map_or(0.0, |it| it.get_change().0);
        suspected.sort_by(|a, b| get_size(b.1).total_cmp(&get_size(a.1)));
        suspected
    }

    /// The command that measures the suspected regressions in pairs, with more runs than they have had.
    pub fn build_deciding_command(&self) -> ReproCommand {
        let suspected = self.list_suspected();
        let (builder, head) = (self.command_builder(), &self.head.metadata);
        let is_paired = self.noise_model == NoiseModel::Interleaved;
        let can_replay = self.can_replay() && self.noise_model != NoiseModel::OtherMachines;
        let builder = match &self.base {
            Some(base) if self.invocation.variants.is_none() && !can_replay => {
                builder.with_both_variants(&base.metadata, head, &self.invocation)
            }
            _ => builder,
        };
        let paired = suspected
            .iter()
            .filter(|(_, it)| is_paired || it.basis == Basis::Replayed || it.replay_state.is_some());
        let paired =
            paired.filter(|(_, result)| !matches!(result.suspicion, Some(Suspicion::SlowMachine(_))));
        let run_count = paired.map(|(_, result)| (2 * result.run_count()).clamp(20, 10_000)).max();
        let ids: Vec<_> = suspected.iter().map(|(case, _)| &case.info.id).collect();
        builder.build_short(&ids).with_run_count(run_count)
    }

    fn can_replay(&self) -> bool {
        self.may_replay && self.base.as_ref().is_some_and(|base| base.is_checkable(&self.head.metadata))
    }

    pub fn confounding(&self) -> Option<Confounding> {
        let confounded = self.cases.iter().filter(|case| case.time.basis == Basis::Confounded);
        let ids: Vec<_> = confounded.map(|case| &case.info.id).collect();
        (!ids.is_empty()).then(|| Confounding {
            case_count: ids.len(),
            command: self.can_replay().then(|| self.command_builder().build_short(&ids)),
        })
    }
}
