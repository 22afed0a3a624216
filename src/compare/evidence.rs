//! The second stage: chooses the runs on which one metric of one case is tested.

use std::borrow::Cow;

use super::baseline_lookup::{BaselineEntry, BaselineMatch};
use super::case_matching::MatchedCase;
use super::error_budget::TestFamily;
use super::log_times::LogTimes;
use super::noise_model::NoiseModel;
use super::summary::{CaseSummary, ReplaySummary};

/// One of the analyses that a head's runs allow.
#[derive(Clone, Copy)]
pub enum Analysis<'a> {
    /// The runs before this round, or all of them.
    Initial {
        until_round: Option<u32>,
    },
    /// The runs from this round on. The initial runs chose the cases that were measured again, so only these
    /// are unbiased evidence about them.
    Confirmation {
        from_round: u32,
    },
    Replay(&'a ReplaySummary),
}

impl Analysis<'_> {
    pub fn includes_round(self, round: u32) -> bool {
        match self {
            Self::Initial { until_round } => until_round.is_none_or(|end| round < end),
            Self::Confirmation { from_round } => round >= from_round,
            Self::Replay(_) => true,
        }
    }
}

/// How the runs of a test were made, which decides how its change is estimated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// The head's runs were interleaved with the base's.
    Paired,
    /// The base is a stored recording.
    Stored,
    /// The base is a stored recording, and the head's runs are those that were made to confirm a slowdown.
    Confirmed,
    /// The head's runs were interleaved with runs of the base's own software.
    Replayed,
    /// The base has one value for each of several other machines.
    OtherMachines,
}

/// The runs for one test.
pub struct Observation<'a> {
    pub case: &'a MatchedCase<'a>,
    /// The baseline's newest entry for the case.
    pub entry: &'a BaselineEntry<'a>,
    pub family: TestFamily,
    pub evidence: Evidence,
    pub base: &'a LogTimes,
    pub head: Cow<'a, LogTimes>,
}

/// The runs of the metric that `family` tests, if `case` has any.
pub fn get_runs(case: &CaseSummary, family: TestFamily) -> Option<&LogTimes> {
    family.metric().map_or(case.log_times(), |kind| case.find_metric(kind))
}

/// The runs that `analysis` has for a testable `case`, if it has any.
pub fn select_evidence<'a>(
    case: &'a MatchedCase<'a>,
    family: TestFamily,
    analysis: Analysis<'a>,
    noise_model: NoiseModel,
) -> Option<Observation<'a>> {
    let entry = case.baseline.newest()?;
    let is_same_machine = matches!(case.baseline, BaselineMatch::SameMachine(_));
    if let Analysis::Replay(replay) = analysis {
        let [base, head] = replay.sides.each_ref().map(|side| get_runs(side.get(&case.info.id)?, family));
        let (evidence, base, head) = (Evidence::Replayed, base?, Cow::Borrowed(head?));
        return (is_same_machine && entry.source.metadata.id == replay.baseline).then_some(Observation {
            case,
            entry,
            family,
            evidence,
            base,
            head,
        });
    }
    let is_time = family.metric().is_none();
    let base = if is_time { case.base_times.as_deref() } else { get_runs(entry.case, family) }?;
    let all_runs = get_runs(case.head?, family)?;
    let select_rounds = || all_runs.filter_rounds(|round| analysis.includes_round(round)).map(Cow::Owned);
    let head = match analysis {
        Analysis::Initial { until_round: None } => Cow::Borrowed(all_runs),
        Analysis::Initial { .. } => select_rounds().unwrap_or(Cow::Borrowed(all_runs)),
        _ => select_rounds()?,
    };
    let evidence = match (noise_model, analysis) {
        _ if is_time && !is_same_machine => Evidence::OtherMachines,
        (NoiseModel::Interleaved, _) => Evidence::Paired,
        (_, Analysis::Confirmation { .. }) => Evidence::Confirmed,
        _ => Evidence::Stored,
    };
    Some(Observation { case, entry, family, evidence, base, head })
}
