//! Comparisons whose truth is known, cut from runs of unchanged code. They show how often the rule raises a
//! false alarm, and what it finds.

use std::ops::Range;
use std::sync::Arc;

use super::log_times::LogTimes;
use super::paired_test;
use super::summary::{CaseSummary, Summary};
use crate::model::{CaseInfo, ControlKind, FollowUp, MetricKind, Recording, RecordingId};

/// A case, and the log time of each of its runs.
type CaseRuns = (Arc<CaseInfo>, Vec<f64>);

/// Runs of unchanged code in time order: the cases of one recording that every run measured.
pub struct RunResampler {
    metadata: Recording,
    cases: Vec<CaseRuns>,
    controls: Vec<(ControlKind, CaseRuns)>,
    runs: usize,
}

fn build_case(info: &Arc<CaseInfo>, logs: impl Iterator<Item = f64>, factor: f64) -> CaseSummary {
    let times = LogTimes::from_logs(logs.map(|log| log + factor.ln()).collect());
    CaseSummary::from_times(info.clone(), times)
}

impl RunResampler {
    pub fn new(summary: &Summary) -> Self {
        let runs = summary.runs();
        let complete = |case: &CaseSummary| {
            Some((case.info.clone(), case.log_times().filter(|times| times.logs.len() == runs)?.logs.clone()))
        };
        Self {
            metadata: Recording { follow_up: None, interleaved_with: None, ..summary.metadata.clone() },
            cases: summary.cases().iter().filter_map(complete).collect(),
            controls: summary
                .controls
                .iter()
                .filter_map(|(kind, control)| Some((*kind, complete(control)?)))
                .collect(),
            runs,
        }
    }

    pub fn run_count(&self) -> usize {
        self.runs
    }

    pub fn cases(&self) -> impl ExactSizeIterator<Item = &Arc<CaseInfo>> {
        self.cases.iter().map(|(info, _)| info)
    }

    /// The relative standard deviation of a case between all runs.
    pub fn compute_noise(&self, case: usize) -> f64 {
        crate::stats::variance(&self.cases[case].1).sqrt()
    }

    /// The mean log time of a case over all runs.
    #[cfg(test)]
    pub fn compute_level(&self, case: usize) -> f64 {
        crate::stats::mean(&self.cases[case].1)
    }

    /// The indices of the cases that are bandwidth-bound and stay among the GPUs.
    #[cfg(test)]
    pub fn list_device_cases(&self) -> impl Iterator<Item = usize> {
        let get_time = |case| crate::model::Nanos(self.compute_level(case).exp());
        (0..self.cases.len()).filter(move |&case| self.cases[case].0.is_long_among_devices(get_time(case)))
    }

    /// A recording of other cases. Each takes `runs` runs of a case of some pool, from a start of its own,
    /// and multiplies them by its factor.
    #[cfg(test)]
    pub fn resample_cases<'a>(
        &self,
        cases: impl Iterator<Item = (&'a Arc<CaseInfo>, (&'a Self, usize), f64)>,
        runs: usize,
        random: &mut fastrand::Rng,
    ) -> Summary {
        let cases = cases.map(|(info, (pool, source), factor)| {
            build_case(info, pool.cases[source].1[pool.draw_window(runs, random)].iter().copied(), factor)
        });
        Summary::new(self.metadata.clone(), cases.collect())
    }

    /// A recording of the given runs, with each case's times multiplied by its factor.
    pub fn build_summary(&self, runs: &[usize], factor: impl Fn(usize) -> f64) -> Summary {
        let cut = |(info, all): &(Arc<CaseInfo>, Vec<f64>), factor| {
            build_case(info, runs.iter().map(|&run| all[run]), factor)
        };
        let cases = self.cases.iter().enumerate().map(|(index, case)| cut(case, factor(index)));
        let metadata =
            Recording { id: RecordingId::of_content(format!("{runs:?}")), ..self.metadata.clone() };
        let mut summary = Summary::new(metadata, cases.collect());
        summary.controls = self.controls.iter().map(|(kind, control)| (*kind, cut(control, 1.0))).collect();
        summary
    }

    /// `length` consecutive runs from a random start.
    pub fn draw_window(&self, length: usize, random: &mut fastrand::Rng) -> Range<usize> {
        let start = random.usize(..=self.runs - length);
        start..start + length
    }

    /// Two sides of `each` runs as `ab` takes them: in pairs, with a random side first.
    pub fn draw_interleaved(&self, each: usize, random: &mut fastrand::Rng) -> [Vec<usize>; 2] {
        let pairs = self
            .draw_window(2 * each, random)
            .step_by(2)
            .map(|run| if random.bool() { (run, run + 1) } else { (run + 1, run) });
        <(Vec<_>, Vec<_>)>::into(pairs.unzip())
    }

    /// Two sides of `each` consecutive runs that do not overlap, as a stored baseline and a head are.
    pub fn draw_disjoint(&self, each: usize, random: &mut fastrand::Rng) -> [Vec<usize>; 2] {
        loop {
            let sides = [(); 2].map(|()| self.draw_window(each, random));
            if sides[0].start.abs_diff(sides[1].start) >= each {
                return sides.map(|runs| runs.collect());
            }
        }
    }
}

/// A figure for each pair.
type BothSides = [Vec<f64>; 2];

/// Pairs of runs of unchanged code: the cases that every pair measured.
pub struct PairResampler {
    metadata: Recording,
    cases: Vec<(Arc<CaseInfo>, BothSides)>,
    /// For each case, the metrics that every pair has.
    metrics: Vec<Vec<(MetricKind, BothSides)>>,
    pairs: usize,
}

/// One of a pool's pairs, perhaps with its sides swapped.
#[derive(Clone, Copy)]
pub struct PairDraw {
    pair: usize,
    is_swapped: bool,
}

impl PairResampler {
    pub fn new(base: &Summary, head: &Summary) -> Self {
        let pairs = head.runs();
        let complete = |case: &CaseSummary| {
            let (old, new) = (base.get(&case.info.id)?.log_times()?, case.log_times()?);
            let sides = (old.rounds == new.rounds && new.runs() == pairs)
                .then(|| paired_test::compute_run_times(old, new))?;
            let metric = |(kind, new): &(MetricKind, LogTimes)| {
                let sides = [base.get(&case.info.id)?.find_metric(*kind)?, new];
                sides
                    .iter()
                    .all(|side| side.runs() == pairs)
                    .then(|| (*kind, sides.map(|side| side.logs.clone())))
            };
            Some((
                (case.info.clone(), sides.map(|side| side.logs)),
                case.metrics.iter().filter_map(metric).collect(),
            ))
        };
        let (cases, metrics) = head.cases().iter().filter_map(complete).unzip();
        Self { metadata: head.metadata.clone(), cases, metrics, pairs }
    }

    #[cfg(test)]
    pub fn cases(&self) -> impl ExactSizeIterator<Item = &Arc<CaseInfo>> {
        self.cases.iter().map(|(info, _)| info)
    }

    /// The pairs as they were measured.
    #[cfg(test)]
    pub fn list_in_order(&self) -> Vec<PairDraw> {
        (0..self.pairs).map(|pair| PairDraw { pair, is_swapped: false }).collect()
    }

    /// `count` different pairs, each swapped at random.
    pub fn draw_distinct(&self, count: usize, random: &mut fastrand::Rng) -> Vec<PairDraw> {
        random
            .choose_multiple(0..self.pairs, count)
            .into_iter()
            .map(|pair| PairDraw { pair, is_swapped: random.bool() })
            .collect()
    }

    /// `count` pairs, drawn with replacement and each swapped at random.
    #[cfg(test)]
    pub fn draw_with_replacement(&self, count: usize, random: &mut fastrand::Rng) -> Vec<PairDraw> {
        (0..count).map(|_| PairDraw { pair: random.usize(..self.pairs), is_swapped: random.bool() }).collect()
    }

    /// The base and the head. Each case has the rounds that `get_rounds` gives, of which round n is
    /// `draws[n]`, and its head's times are multiplied by its factor.
    pub fn build_summaries<'a>(
        &self,
        draws: &[PairDraw],
        get_rounds: impl Fn(usize) -> &'a [u32],
        factor: impl Fn(usize) -> f64,
        follow_up: Option<FollowUp>,
    ) -> [Summary; 2] {
        [false, true].map(|is_head| {
            let cases = self.cases.iter().enumerate().map(|(case, (info, sides))| {
                let shift = if is_head { factor(case).ln() } else { 0.0 };
                let runs = |sides: &BothSides, shift: f64| {
                    let drawn = get_rounds(case).iter().map(|&round| draws[round as usize]);
                    let logs =
                        drawn.map(|draw| sides[usize::from(is_head != draw.is_swapped)][draw.pair] + shift);
                    LogTimes { rounds: get_rounds(case).to_vec(), ..LogTimes::from_logs(logs.collect()) }
                };
                CaseSummary {
                    metrics: self.metrics[case]
                        .iter()
                        .map(|(kind, sides)| (*kind, runs(sides, 0.0)))
                        .collect(),
                    ..CaseSummary::from_times(info.clone(), runs(sides, shift))
                }
            });
            let id = RecordingId::of_content(is_head.to_string());
            Summary::new(Recording { id, follow_up, ..self.metadata.clone() }, cases.collect())
        })
    }
}
