//! The winners of a sweep.

use std::collections::{BTreeMap, HashMap};

use super::candidate::{Candidate, Combination};
use super::size_ranges::{SizeBand, split_into_ranges};
use super::swept_case::{SweepEntry, SweptCase};
use super::unsupported_settings::{Exclusion, find_exclusions};
use crate::compare::case_comparison::CaseComparison;
use crate::compare::comparison::Comparison;
use crate::compare::diagnostic::Diagnostic;
use crate::compare::pipeline::Options;
use crate::compare::policy_diagnostics::find_unmatched_globs;
use crate::compare::summary::Summary;
use crate::compare::variant::Variant;
use crate::compare::verdict::{CaseVerdict, Verdict};
use crate::model::{Percent, Titles, grouped};

/// The chance that a sweep of settings that change nothing names any winner, before the threshold
/// lowers it further.
const SWEEP_RATE: f64 = 0.025;
/// The probability in one tail of a 95% interval.
const INTERVAL_TAIL: f64 = 0.025;

/// The cases that differ only in size.
pub struct SweptSeries {
    pub name: String,
    /// In order of size.
    pub cases: Vec<SweptCase>,
    /// The bands cover the cases, in order.
    pub bands: Vec<SizeBand>,
}

impl SweptSeries {
    /// The case with the largest of a combination's clear slowdowns against the default, if it has any.
    pub fn find_worst_slowdown(&self, combination: usize) -> Option<(&SweptCase, &SweepEntry)> {
        let entries = self.cases.iter().filter_map(|case| Some((case, case.entries[combination].as_ref()?)));
        let losses = entries.filter(|(_, entry)| entry.interval[0].log() > entry.threshold);
        losses.max_by(|a, b| a.1.change.0.total_cmp(&b.1.change.0))
    }
}

pub struct Sweep {
    pub combinations: Vec<Combination>,
    /// Where the sweep was measured, and the most pairs that a case had.
    pub side: Variant,
    pub series: Vec<SweptSeries>,
    pub exclusions: Vec<Exclusion>,
    pub warnings: Vec<Diagnostic>,
}

impl Sweep {
    /// `candidates` must not be empty.
    pub fn new(candidates: &[Candidate], options: &Options) -> Self {
        let comparisons: Vec<_> =
            candidates.iter().map(|candidate| candidate.compare_with_default(options)).collect();
        let tests =
            comparisons.iter().flat_map(|it| &it.cases).filter(|case| case.time.estimate.is_some()).count();
        let exclusions = find_exclusions(candidates, &comparisons);
        let cases = build_swept_cases(candidates, &comparisons, &exclusions, tests, options);
        let longest = candidates.iter().map(|it| &it.default).max_by_key(|default| default.runs());
        let has_effect = |SweepEntry { estimate, threshold, .. }: &SweepEntry| {
            estimate.value.abs() - estimate.half_width(INTERVAL_TAIL / tests as f64) > *threshold
        };
        let is_inert = tests > 0
            && exclusions.iter().all(|it| it.combination.is_none())
            && !cases.iter().flat_map(SweptCase::measured).any(has_effect);
        let no_effect = is_inert.then_some(Diagnostic::IneffectiveSweep);
        Self {
            combinations: candidates.iter().map(|candidate| candidate.combination.clone()).collect(),
            side: Variant::new(None, longest.expect("a sweep has a combination")),
            series: into_series(cases),
            exclusions,
            warnings: collect_warnings(candidates, options).into_iter().chain(no_effect).collect(),
        }
    }

    pub fn titles(&self) -> Titles {
        Titles::new(&self.side.metadata.hardware)
    }

    /// Each case that a combination wins, with that combination.
    pub fn winners(&self) -> impl Iterator<Item = (&SweptCase, &Combination, &SweepEntry)> {
        let bands = self.series.iter().flat_map(|series| series.bands.iter().map(move |band| (series, band)));
        bands.filter_map(|(series, band)| Some((&series.cases[band.cases.clone()], band.winner?))).flat_map(
            move |(cases, winner)| {
                cases.iter().filter_map(move |case| {
                    Some((case, &self.combinations[winner], case.entries[winner].as_ref()?))
                })
            },
        )
    }

    /// A setting that wins or loses is no regression. Wrong data under any setting is a failure.
    pub fn verdict(&self) -> Verdict {
        if self.exclusions.iter().any(|exclusion| exclusion.verdict == CaseVerdict::Failed) {
            Verdict::Broken
        } else if self.series.is_empty() {
            Verdict::NotComparable
        } else {
            Verdict::Pass
        }
    }

    /// Whether any case has figures for the combination.
    pub fn has_compared(&self, combination: usize) -> bool {
        self.series.iter().flat_map(|series| &series.cases).any(|case| case.entries[combination].is_some())
    }
}

/// `tests` is the number of pairs of a case and a combination that share the error rate.
fn build_swept_cases(
    candidates: &[Candidate],
    comparisons: &[Comparison],
    exclusions: &[Exclusion],
    tests: usize,
    options: &Options,
) -> Vec<SweptCase> {
    let (mut cases, mut indices) = (Vec::new(), HashMap::new());
    for (index, (candidate, comparison)) in candidates.iter().zip(comparisons).enumerate() {
        // A setting that gave wrong data, crashed or leaked anywhere has no time that is worth knowing.
        if exclusions.iter().any(|it| it.combination == Some(index) && it.verdict.fails_gate()) {
            continue;
        }
        let has_suspected_metric =
            |case: &CaseComparison| case.metrics.iter().any(|it| it.result.suspicion.is_some());
        let is_complete =
            |case: &&CaseComparison| case.absence.as_ref().is_none_or(|absence| !absence.is_in_head);
        for case in comparison.cases.iter().filter(is_complete).filter(|case| !has_suspected_metric(case)) {
            let (Some(estimate), Some(base), Some(head)) =
                (case.time.estimate, &case.time.base, &case.time.head)
            else {
                continue;
            };
            let case_index = *indices.entry(&case.info.id).or_insert_with(|| {
                cases.push(SweptCase { info: case.info.clone(), entries: vec![None; candidates.len()] });
                cases.len() - 1
            });
            let threshold = candidate.find_log_threshold(&case.info, options);
            let half_width = estimate.half_width(INTERVAL_TAIL / candidates.len() as f64);
            cases[case_index].entries[index] = Some(SweepEntry {
                times: [base.time(), head.time()],
                change: Percent::from_log(estimate.value),
                interval: [-half_width, half_width].map(|side| Percent::from_log(estimate.value + side)),
                pairs: head.runs(),
                beats_default: estimate.signed(-1.0).p_above(threshold) * tests as f64 <= SWEEP_RATE,
                estimate,
                threshold,
            });
        }
    }
    cases
}

fn collect_warnings(candidates: &[Candidate], options: &Options) -> Vec<Diagnostic> {
    let sides = candidates.iter().flat_map(|it| [&it.default, &it.runs]);
    // Warnings of one kind have one remedy, though their figures differ.
    let warnings: BTreeMap<_, _> = sides
        .clone()
        .flat_map(|side| &side.metadata.environment.warnings)
        .map(|it| (&it.remedy, Diagnostic::MachineWarning(it.clone())))
        .collect();
    let unmatched = find_unmatched_globs(&options.policy, sides.flat_map(Summary::ids));
    warnings.into_values().chain(unmatched).collect()
}

fn into_series(cases: Vec<SweptCase>) -> Vec<SweptSeries> {
    let series = |(name, mut cases): (String, Vec<SweptCase>)| {
        cases.sort_by_key(|case| case.info.axes.size);
        SweptSeries { name, bands: split_into_ranges(&cases), cases }
    };
    let named = cases.into_iter().map(|case| (case.info.series().to_owned(), case));
    grouped(named).into_iter().map(series).collect()
}
