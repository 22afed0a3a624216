//! Trials of `ab`: the real scheduler, fed with recorded pairs and charged their recorded times.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;

use super::comparisons::{
    choose_four_cases, compare_runs, count_detected, has_slower_case, repeat_quiet_hosts,
};
use super::hosts::{LOCKSTEP, LOCKSTEP_NAMES, read_pairs};
use super::rate::{Rate, assert_rates};
use super::{RUN_COUNT, get_trial_count, scale_cases};
use crate::compare::{
    CaseVerdict, Comparison, NoiseModel, Options, PairDraw, PairResampler, StoppingRule, compare_cases,
};
use crate::harness::{CaseCost, Cost, Focus, Group, Observer, Silent};
use crate::model::{CaseId, CaseInfo, MetricName, Recording};
use crate::stats;
use crate::workflow::{Experiment, Schedule, lockstep_schedule};

/// The number of pairs that are drawn, which is more than any schedule here asks for.
pub const DRAW_COUNT: usize = 100;

/// Whole pairs of one host, and what each part of a pair cost there, in seconds.
pub struct RecordedPairs {
    pub(super) pairs: PairResampler,
    costs: PairCosts,
}

#[derive(Default)]
struct PairCosts {
    /// The time of starting and ending the processes, and of the controls.
    fixed: f64,
    cases: HashMap<CaseId, f64>,
    /// The time of making the communicators of each group.
    groups: HashMap<Group, f64>,
}

/// Infers a case's group, since a recording does not say which cases shared communicators.
fn infer_group(case: &CaseInfo) -> Group {
    let map = &case.axes.rank_map;
    (!map.is_empty() && case.id.get("transport") == Some("ccl")).then(|| map.clone())
}

impl RecordedPairs {
    pub fn new([base, head]: [Recording; 2]) -> Self {
        let pair_seconds: Vec<_> = head.runs.iter().map(|run| run.seconds).collect();
        let mut costs = PairCosts { fixed: stats::mean(&pair_seconds), ..PairCosts::default() };
        for result in &head.cases {
            let seconds =
                result.measured().filter_map(|(_, figures)| figures.metrics.get(&MetricName::WALL_TIME));
            let seconds: Vec<_> = seconds.copied().collect();
            if seconds.is_empty() {
                continue;
            }
            // Now and then a case is the first of its group, and pays for the communicators.
            let (group, mean) = (infer_group(&result.case), stats::mean(&seconds));
            let own = if group.is_some() { stats::median(seconds) } else { mean };
            costs.fixed -= mean;
            costs.cases.insert(result.case.id.clone(), own);
            *costs.groups.entry(group).or_default() += mean - own;
        }
        Self { pairs: PairResampler::new(&base.into(), &head.into()), costs }
    }
}

struct SimulatedExperiment<'a> {
    pairs: &'a PairResampler,
    costs: &'a PairCosts,
    /// For each case, the rounds that it has been in.
    rounds: Vec<Vec<u32>>,
    next_round: u32,
}

impl Experiment for SimulatedExperiment<'_> {
    fn steps(&self, focus: &Focus) -> usize {
        self.pairs.cases().filter(|case| focus.admits(&case.id)).count()
    }

    fn brief_cases(&self) -> HashSet<CaseId> {
        self.pairs.cases().filter(|case| case.is_brief()).map(|case| case.id.clone()).collect()
    }

    fn round(&mut self, focus: &Focus, _: &mut dyn Observer) -> Result<Option<Cost>> {
        let mut selected = Vec::new();
        for (case, rounds) in self.pairs.cases().zip(&mut self.rounds) {
            if focus.admits(&case.id) {
                rounds.push(self.next_round);
                selected.push(case);
            }
        }
        // As in a real round, the cases come in a random order, and the first of a group pays for it.
        selected.sort_by_cached_key(|case| case.id.seed(self.next_round.into()));
        self.next_round += 1;
        let (mut unpaid, mut cases) = (self.costs.groups.clone(), HashMap::new());
        let duration = |seconds: f64| Duration::from_secs_f64(seconds.max(0.0));
        for case in selected {
            let Some(own) = self.costs.cases.get(&case.id) else { continue };
            let group = infer_group(case);
            let time = duration(own + unpaid.remove(&group).unwrap_or_default());
            cases.insert(case.id.clone(), CaseCost { time, group });
        }
        let total = duration(self.costs.fixed) + cases.values().map(|case| case.time).sum();
        Ok(Some(Cost { total, cases }))
    }
}

/// The result of `schedule` when `slowed` take `factor` times as long, and the time that it took.
pub fn run_trial(
    RecordedPairs { pairs, costs }: &RecordedPairs,
    schedule: &Schedule,
    draws: &[PairDraw],
    slowed: &[usize],
    factor: f64,
) -> (Comparison, Duration) {
    let compare = |experiment: &SimulatedExperiment| {
        let get_rounds = |case: usize| &experiment.rounds[case][..];
        let [base, head] =
            pairs.build_summaries(draws, get_rounds, scale_cases(slowed, factor), schedule.follow_up());
        compare_cases(
            &base.into(),
            &head,
            &Options { noise_model: NoiseModel::Interleaved, ..Options::default() },
        )
    };
    let select_pending = |it: &SimulatedExperiment| StoppingRule::NextPair.select_pending(&compare(it).cases);
    let mut experiment =
        SimulatedExperiment { pairs, costs, rounds: vec![Vec::new(); pairs.cases().len()], next_round: 0 };
    let ending = schedule.run(&mut experiment, &Focus::All, select_pending, &mut Silent).unwrap();
    (compare(&experiment), ending.spent)
}

/// Whole runs that alternate, with interim analyses at 10 and 20 runs.
#[test]
fn alternating_runs_meet_error_rates() {
    let (random, schedule) =
        (&mut Rng::with_seed(0x539b_1e74_232b_c541), Schedule::in_steps(RUN_COUNT, 3 * RUN_COUNT));
    let mut false_positives = Rate::new("ab, up to 30 runs: unchanged suites with any slower", 0.0..=1.0);
    let mut power_at_3 = Rate::new("ab, up to 30 runs: 3% slowdowns found", 67.7..=100.0);
    let mut power_at_5 = Rate::new("ab, up to 30 runs: 5% slowdowns found", 90.8..=100.0);
    for host in repeat_quiet_hosts(1) {
        let [base, head] =
            host.draw_interleaved(3 * RUN_COUNT, random).map(|runs| host.build_summary(&runs, |_| 1.0));
        let recorded = RecordedPairs { pairs: PairResampler::new(&base, &head), costs: PairCosts::default() };
        let slowed = choose_four_cases(host, random);
        let run =
            |factor| run_trial(&recorded, &schedule, &recorded.pairs.list_in_order(), &slowed, factor).0;
        false_positives.record(has_slower_case(&run(1.0)));
        power_at_3.add(count_detected(&run(1.03), &slowed), slowed.len());
        power_at_5.add(count_detected(&run(1.05), &slowed), slowed.len());
    }
    assert_rates([false_positives, power_at_3, power_at_5]);
}

#[test]
fn default_lockstep_meets_error_rates() {
    let (random, schedule) = (&mut Rng::with_seed(0x1ece_77ed_f81a_49af), lockstep_schedule(None));
    for (name, sides) in LOCKSTEP_NAMES.iter().zip(&*LOCKSTEP) {
        let recorded @ RecordedPairs { pairs, .. } = &RecordedPairs::new(sides.clone());
        let create_rate = |label, expected| Rate::new(format!("lockstep on {name}: {label}"), expected);
        let mut false_positives = create_rate("unchanged suites with any slower", 0.0..=1.0);
        let mut power_at_3 = create_rate("3% slowdowns found", 82.0..=100.0);
        let mut library_power = create_rate("the same in the collective library", 78.0..=100.0);
        let mut power_at_5 = create_rate("5% slowdowns found", 97.0..=100.0);
        let mut misattributed =
            create_rate("suites with 5% slowdowns in which another case is blamed", 0.0..=1.0);
        let mut inconclusive = create_rate("unchanged cases left inconclusive", 0.0..=2.0);
        let mut over_budget = create_rate("trials that measure for over 85 s", 0.0..=0.0);
        for _ in 0..get_trial_count(4) {
            let (draws, slowed) = (
                pairs.draw_with_replacement(DRAW_COUNT, random),
                random.choose_multiple(0..pairs.cases().len(), 4),
            );
            let [unchanged, at_3, at_5] = [1.0, 1.03, 1.05].map(|factor| {
                let (comparison, time) = run_trial(recorded, &schedule, &draws, &slowed, factor);
                over_budget.record(time > Duration::from_secs(85));
                comparison
            });
            let uses_library = |&case: &usize| infer_group(pairs.cases().nth(case).unwrap()).is_some();
            let library_cases: Vec<_> = slowed.iter().copied().filter(uses_library).collect();
            false_positives.record(has_slower_case(&unchanged));
            power_at_3.add(count_detected(&at_3, &slowed), slowed.len());
            library_power.add(count_detected(&at_3, &library_cases), library_cases.len());
            power_at_5.add(count_detected(&at_5, &slowed), slowed.len());
            misattributed.record(at_5.count_by_verdict(CaseVerdict::Slower) > count_detected(&at_5, &slowed));
            inconclusive.add(unchanged.count_by_verdict(CaseVerdict::Inconclusive), pairs.cases().len());
        }
        assert_rates([
            false_positives,
            power_at_3,
            library_power,
            power_at_5,
            misattributed,
            inconclusive,
            over_budget,
        ]);
    }
}

#[test]
fn metrics_meet_error_rates() {
    /// The runs that a default `run` gives a soak.
    const STORED_ROUNDS: [u32; 5] = [0, 1, 2, 3, 4];
    let (random, schedule) = (&mut Rng::with_seed(1), lockstep_schedule(None));
    let recorded @ RecordedPairs { pairs, .. } = &RecordedPairs::new(read_pairs("h100-f"));
    let count_metrics = |comparison: &Comparison, verdict| {
        comparison.metrics().filter(|(_, it)| it.result.verdict == verdict).count()
    };
    let create_rate = |label, expected| Rate::new(format!("metrics on h100-f: {label}"), expected);
    let mut false_positives = create_rate("unchanged suites with any worse metric", 0.0..=1.0);
    let mut any_false_positives = create_rate("the same, or with any slower case", 0.0..=2.0);
    let mut inconclusive = create_rate("unchanged metrics left inconclusive", 0.0..=1.0);
    let mut stored_false_positives = create_rate("stored: unchanged suites with any worse metric", 0.0..=1.0);
    for _ in 0..get_trial_count(4) {
        let (paired, _) =
            run_trial(recorded, &schedule, &pairs.draw_with_replacement(DRAW_COUNT, random), &[], 1.0);
        let has_worse_metric = count_metrics(&paired, CaseVerdict::Slower) > 0;
        false_positives.record(has_worse_metric);
        any_false_positives.record(has_worse_metric || has_slower_case(&paired));
        inconclusive.add(count_metrics(&paired, CaseVerdict::Inconclusive), paired.metrics().count());

        // The two sides come from different pairs, so that none of their runs were made at the same time.
        let draws = pairs.draw_distinct(2 * STORED_ROUNDS.len(), random);
        let build = |draws| pairs.build_summaries(draws, |_| &STORED_ROUNDS, |_| 1.0, None);
        let ([base, _], [_, head]) = (build(&draws), build(&draws[STORED_ROUNDS.len()..]));
        let stored = compare_runs(&[base], &head, NoiseModel::Stored);
        stored_false_positives.record(count_metrics(&stored, CaseVerdict::Slower) > 0);
    }
    assert_rates([false_positives, any_false_positives, inconclusive, stored_false_positives]);
}
