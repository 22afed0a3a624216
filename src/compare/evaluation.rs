//! Runs the stages from `select_evidence` to `test_family` for each family of tests and each analysis.

use std::collections::HashMap;
use std::sync::Arc;

use super::baseline_lookup::BaselineMatch;
use super::case_comparison::{CaseComparison, MetricComparison};
use super::case_matching::MatchedCase;
use super::controls::MachineChange;
use super::error_budget::{TestFamily, find_threshold};
use super::estimation::{Estimator, MachineSpreads};
use super::evidence::{Analysis, Evidence, Observation, get_runs, select_evidence};
use super::hypothesis_test::{FamilyDesign, Hypothesis, test_family};
use super::log_times::LogTimes;
use super::metric_scale::MetricScale;
use super::noise_model::NoiseModel;
use super::reason::Reason;
use super::summary::{ReplaySummary, Summary};
use super::test_result::TestResult;
use super::verdict::CaseVerdict;
use super::{adjacent_sizes, paired_test, replay, single_run, suspicion};
use crate::model::{FollowUp, MetricKind, Percent, Policy};

/// A test to make: one metric of the case at `index`.
#[derive(Clone, Copy)]
struct Subject {
    index: usize,
    threshold: Percent,
    /// The log change of the case's time, for a test of another metric.
    time_change: Option<f64>,
}

pub struct Evaluator<'a> {
    head: &'a Summary,
    cases: &'a [MatchedCase<'a>],
    policy: &'a Policy,
    noise_model: NoiseModel,
    rate_share: f64,
    spreads: MachineSpreads<'a>,
}

impl<'a> Evaluator<'a> {
    /// `rate_share` is the comparison's share of the error rate.
    pub fn new(
        head: &'a Summary,
        cases: &'a [MatchedCase<'a>],
        policy: &'a Policy,
        noise_model: NoiseModel,
        rate_share: f64,
    ) -> Self {
        let rate_share =
            rate_share * if noise_model == NoiseModel::Interleaved { paired_test::RATE_SHARE } else { 1.0 };
        Self { head, cases, policy, noise_model, rate_share, spreads: MachineSpreads::new(cases) }
    }

    /// Returns the results for each case, before the policy's waivers.
    pub fn evaluate_cases(&self) -> Vec<CaseComparison> {
        let times = self.evaluate_times();
        let mut metrics = vec![Vec::new(); times.len()];
        for &kind in MetricKind::ALL {
            for (index, result) in self.evaluate_metric(kind, &times) {
                metrics[index].push(MetricComparison { kind, result });
            }
        }
        let build = |((case, time), metrics): ((&MatchedCase, TestResult), _)| CaseComparison {
            info: Arc::clone(case.info),
            source: match &case.baseline {
                BaselineMatch::SameMachine(entry) => Some(entry.source.metadata.id.clone()),
                _ => None,
            },
            absence: case.absence().filter(|_| time.verdict != CaseVerdict::Missing),
            time,
            metrics,
        };
        self.cases.iter().zip(times).zip(metrics).map(build).collect()
    }

    fn evaluate_times(&self) -> Vec<TestResult> {
        let (mut results, mut subjects) = (Vec::new(), Vec::new());
        for (index, case) in self.cases.iter().enumerate() {
            let (family, base) = (TestFamily::for_time(case.info), case.base_times.as_deref());
            let configured = find_threshold(self.policy, &case.info.id, self.head.is_host());
            let threshold = family.adjust_threshold(configured, base.map(LogTimes::time));
            match case.untestable.clone() {
                None => subjects.push(Subject { index, threshold, time_change: None }),
                Some((verdict, reason)) => {
                    let runs = [base, case.head.and_then(|head| head.log_times())].map(|runs| runs.cloned());
                    results.push((
                        index,
                        TestResult { reason, ..TestResult::new(family, verdict, threshold, runs) },
                    ));
                }
            }
        }
        let (screening, others) =
            subjects.iter().partition(|subject| self.cases[subject.index].info.is_brief());
        results.extend(self.evaluate_family(TestFamily::Time, others));
        results.extend(self.evaluate_family(TestFamily::Screening, screening));
        results.sort_unstable_by_key(|(index, _)| *index);
        let mut results: Vec<_> = results.into_iter().map(|(_, result)| result).collect();
        for (index, result) in single_run::evaluate_single_runs(self.head, self.cases, &results) {
            results[index] = result;
        }
        results
    }

    /// Returns a result, by index, for each case whose head has this metric.
    fn evaluate_metric(&self, kind: MetricKind, times: &[TestResult]) -> Vec<(usize, TestResult)> {
        let family = TestFamily::Metric(kind);
        let threshold = family.budget().min_threshold;
        let (mut results, mut subjects) = (Vec::new(), Vec::new());
        for (index, (case, time)) in self.cases.iter().zip(times).enumerate() {
            let head = case.head.and_then(|head| get_runs(head, family));
            if head.is_none() || time.verdict <= CaseVerdict::Missing {
                continue;
            }
            let base = case.base().and_then(|base| get_runs(base, family));
            let is_machine_specific = matches!(case.baseline, BaselineMatch::OtherMachines(_))
                && MetricScale::new(kind).is_machine_dependent();
            if base.is_some() && time.verdict != CaseVerdict::NotComparable && !is_machine_specific {
                subjects.push(Subject { index, threshold, time_change: time.log_change() });
            } else {
                let verdict = if base.is_some() { CaseVerdict::NotComparable } else { CaseVerdict::New };
                results.push((
                    index,
                    TestResult::new(family, verdict, threshold, [base.cloned(), head.cloned()]),
                ));
            }
        }
        results.extend(self.evaluate_family(family, subjects));
        results
    }

    /// Returns a result, by index, for each of `subjects`, from the latest analysis that can decide it.
    fn evaluate_family(&self, family: TestFamily, mut subjects: Vec<Subject>) -> Vec<(usize, TestResult)> {
        subjects.sort_by_key(|subject| &self.cases[subject.index].info.id);
        let follow_up = self.head.metadata.follow_up;
        let design =
            FamilyDesign { family, rate_share: self.rate_share, follow_up, is_host: self.head.is_host() };
        let until_round =
            if let Some(FollowUp::ConfirmedFrom(round)) = follow_up { Some(round) } else { None };
        let initial = self.analyze(design, Analysis::Initial { until_round }, &subjects);
        let mut results: Vec<_> =
            subjects.into_iter().zip(initial).filter_map(|(it, result)| Some((it, result?))).collect();
        let subjects: Vec<_> = results.iter().map(|(subject, _)| *subject).collect();
        if let Some(from_round) = until_round {
            let confirmed = self.analyze(design, Analysis::Confirmation { from_round }, &subjects);
            for ((_, result), confirmed) in results.iter_mut().zip(confirmed) {
                if let Some(confirmed) = confirmed {
                    *result = replay::resolve_confirmation(result, confirmed);
                }
            }
        }
        for replay in &self.head.replays {
            self.apply_replay(design, replay, &mut results);
        }
        results.into_iter().map(|(subject, result)| (subject.index, result)).collect()
    }

    /// Resolves each tested result that `replay` has pairs for. Each gets an equal part of the replays' rate.
    fn apply_replay(
        &self,
        design: FamilyDesign,
        replay: &ReplaySummary,
        results: &mut [(Subject, TestResult)],
    ) {
        let analysis = Analysis::Replay(replay);
        let mut tested: Vec<_> = results.iter_mut().filter(|(_, result)| result.estimate.is_some()).collect();
        let tested_count = tested.len();
        tested.retain(|(subject, _)| {
            select_evidence(&self.cases[subject.index], design.family, analysis, self.noise_model).is_some()
        });
        let design = FamilyDesign {
            rate_share: replay::RATE_SHARE * tested.len() as f64 / tested_count.max(1) as f64,
            follow_up: replay.sides[1].metadata.follow_up,
            ..design
        };
        let replayed =
            self.analyze(design, analysis, &tested.iter().map(|(subject, _)| *subject).collect::<Vec<_>>());
        let mut machine = None;
        for ((subject, stored), replayed) in tested.into_iter().zip(replayed) {
            let Some(replayed) = replayed.filter(|result| result.estimate.is_some()) else { continue };
            let mut resolved = replay::resolve_replay(stored, replayed);
            if let (Some(entry), None) = (self.cases[subject.index].baseline.newest(), design.family.metric())
            {
                let machine =
                    machine.get_or_insert_with(|| MachineChange::new(entry.source, self.head, |_| true));
                resolved = replay::attribute_to_machine(stored, resolved, entry, machine);
            }
            *stored = resolved;
        }
    }

    /// Returns a result for each of `subjects` that has runs in `analysis`.
    fn analyze(
        &self,
        design: FamilyDesign,
        analysis: Analysis,
        subjects: &[Subject],
    ) -> Vec<Option<TestResult>> {
        let mut estimator =
            Estimator::new(self.head, analysis, self.noise_model, self.rate_share, &self.spreads);
        let select =
            |it: &Subject| select_evidence(&self.cases[it.index], design.family, analysis, self.noise_model);
        let observations: Vec<_> = subjects.iter().map(select).collect();
        let mut results = vec![None; subjects.len()];
        let (mut tested, mut hypotheses) = (Vec::new(), Vec::new());
        for (subject_index, (subject, observation)) in subjects.iter().zip(&observations).enumerate() {
            let Some(observation) = observation else { continue };
            if let Some(estimated) = estimator.estimate_change(observation, subject.time_change) {
                tested.push((subject_index, subject.index, observation));
                hypotheses.push(Hypothesis { estimated, threshold: subject.threshold });
            } else {
                let runs = [observation.base, &observation.head].map(|runs| Some(runs.clone()));
                let untested =
                    TestResult::new(design.family, CaseVerdict::Inconclusive, subject.threshold, runs);
                results[subject_index] = Some(TestResult { reason: Some(Reason::TooFewRuns), ..untested });
            }
        }
        let (windows, window_hypotheses) = self.build_windows(design.family, &tested, &hypotheses);
        let mut tested_results = test_family(design, hypotheses);
        let window_results =
            test_family(FamilyDesign { family: TestFamily::AdjacentSizes, ..design }, window_hypotheses);
        for (sizes, window) in windows.into_iter().zip(window_results) {
            adjacent_sizes::apply_window(
                &window,
                tested_results.get_disjoint_mut(sizes).expect("a window's sizes differ"),
            );
        }
        for ((subject_index, ..), result) in tested.into_iter().zip(tested_results) {
            results[subject_index] = Some(result);
        }
        let add_suspicion = |(result, observation): (Option<TestResult>, &Option<Observation>)| {
            let (result, Observation { base, head, evidence, .. }) = result.zip(observation.as_ref())?;
            let mut limits = design.family.select_suspicion_limits(result.threshold, design.is_host);
            // Healthy machines differ by more than the limit, and no number of runs would change that.
            if let (Evidence::OtherMachines, Some(estimate)) = (evidence, result.estimate) {
                limits.estimate += estimate.standard_error;
            }
            Some(suspicion::add_suspicion(result, [base, head], limits))
        };
        results.into_iter().zip(&observations).map(add_suspicion).collect()
    }

    /// For each window of a scan whose sizes are all `tested`: their indices there, and its hypothesis. `tested`
    /// has the subject's index, the case's index and the runs for each of `hypotheses`.
    fn build_windows(
        &self,
        family: TestFamily,
        tested: &[(usize, usize, &Observation)],
        hypotheses: &[Hypothesis],
    ) -> (Vec<[usize; adjacent_sizes::WINDOW_SIZE]>, Vec<Hypothesis>) {
        if family != TestFamily::Screening {
            return Default::default();
        }
        let by_case: HashMap<_, _> =
            tested.iter().map(|&(_, case_index, _)| case_index).zip(0usize..).collect();
        let is_host = self.head.is_host();
        let build = |cases: [usize; adjacent_sizes::WINDOW_SIZE]| {
            let sizes = cases
                .iter()
                .all(|case| by_case.contains_key(case))
                .then(|| cases.map(|case| by_case[&case]))?;
            let configured =
                cases.map(|case| find_threshold(self.policy, &self.cases[case].info.id, is_host).0);
            let threshold = adjacent_sizes::select_threshold(
                Percent(configured.into_iter().fold(0.0, f64::max)),
                is_host,
            );
            let is_paired = matches!(tested[sizes[0]].2.evidence, Evidence::Paired | Evidence::Replayed);
            Some((
                sizes,
                adjacent_sizes::combine_sizes(
                    sizes.map(|size| &hypotheses[size].estimated),
                    threshold,
                    is_paired,
                )?,
            ))
        };
        adjacent_sizes::list_windows(self.cases.iter().map(|case| &**case.info))
            .into_iter()
            .filter_map(build)
            .unzip()
    }
}
