//! Compares a recording with a baseline:
//!
//! ```text
//! match_cases → select_evidence → estimate_change → test_family → apply_policy → decide_gate
//! ```

use super::case_matching::{Matching, match_cases};
use super::comparison::Comparison;
use super::controls::MachineChange;
use super::diagnostic::Diagnostic;
use super::diagnostics::{diagnose_incomparable, diagnose_variants};
use super::drift::find_drift;
use super::evaluation::Evaluator;
use super::findings::group_findings;
use super::gate::decide_gate;
use super::hardware_loss::{build_missing_case, find_hardware_loss};
use super::noise_model::NoiseModel;
use super::policy_diagnostics::{find_tolerated_slowdowns, find_unmatched_globs};
use super::repro_command::Invocation;
use super::summary::Summary;
use super::variant::{Difference, Variant};
use super::waivers::apply_policy;
use crate::model::{Policy, Titles};

/// What the head is compared with.
#[derive(Default)]
pub struct Base {
    /// The baseline's name, if it is one.
    pub name: Option<String>,
    /// The recordings, oldest first.
    pub recordings: Vec<Summary>,
}

impl From<Summary> for Base {
    fn from(summary: Summary) -> Self {
        Self { name: None, recordings: vec![summary] }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub policy: Policy,
    /// The noise model for two recordings of one machine that do not say how they were made.
    pub noise_model: NoiseModel,
    pub invocation: Invocation,
    /// Whether the two variants are known to run the same commands with the same libraries and settings.
    pub is_same_software: bool,
}

pub fn compare(base: &Base, head: &Summary, options: &Options) -> Comparison {
    let mut comparison = compare_with_rate_share(base, head, options, 1.0);
    comparison.notes.extend(find_tolerated_slowdowns(&comparison.cases));
    // The base's cases count too, so that measuring a few of them again raises no warning.
    let ids = [head].into_iter().chain(&base.recordings).flat_map(Summary::ids);
    Comparison { policy_warnings: find_unmatched_globs(&options.policy, ids), ..comparison }
}

/// Like [`compare`], with `rate_share` of the error rate. For one node of a fleet, that is the share of the
/// nodes that show a slowdown.
pub(super) fn compare_with_rate_share(
    base: &Base,
    head: &Summary,
    options: &Options,
    rate_share: f64,
) -> Comparison {
    let comparison = run_pipeline(base, head, options, rate_share);
    let findings = group_findings(&comparison.cases, comparison.titles(), || comparison.command_builder());
    Comparison { findings, ..comparison }
}

/// A recording by itself: every measured case is new.
pub fn summarize_recording(recording: &Summary) -> Comparison {
    compare(&Base::default(), recording, &Options::default())
}

/// The verdicts without the findings, for callers that compare many times.
pub fn compare_cases(base: &Base, head: &Summary, options: &Options) -> Comparison {
    run_pipeline(base, head, options, 1.0)
}

fn run_pipeline(base: &Base, head: &Summary, options: &Options, rate_share: f64) -> Comparison {
    let policy = &options.policy;
    let Matching { cases, ignored_count, mismatch, source, is_paired } =
        match_cases(&base.recordings, head, policy, options.is_same_software);
    let noise_model = if is_paired { NoiseModel::Interleaved } else { options.noise_model };
    let cases = Evaluator::new(head, &cases, policy, noise_model, rate_share).evaluate_cases();
    let (mut cases, waiver_notes) = apply_policy(policy, cases);

    let loss =
        source.filter(|_| mismatch.is_some()).and_then(|it| find_hardware_loss(&it.metadata, &head.metadata));
    cases.extend(loss.map(build_missing_case));
    let is_other_machine =
        source.is_some_and(|source| source.metadata.machine.id != head.metadata.machine.id);
    let noise_model = if is_other_machine { NoiseModel::OtherMachines } else { noise_model };
    let drift = source.filter(|_| noise_model == NoiseModel::Stored && mismatch.is_none()).map(|source| {
        find_drift(&MachineChange::new(source, head, |_| true), &cases, Titles::new(&head.metadata.hardware))
    });
    let drift = drift.unwrap_or_default();
    let notes = [
        mismatch.into_iter().map(Diagnostic::Mismatch).collect(),
        diagnose_incomparable(&cases),
        waiver_notes,
        diagnose_variants(&cases, source, head, noise_model, ignored_count),
    ];
    Comparison {
        gate: decide_gate(&cases, &drift, policy.min_decided),
        base: source.map(|source| Variant::new(base.name.as_deref(), source)),
        head: Variant::new(None, head),
        differences: source.map_or_else(Vec::new, |source| {
            Difference::between(&source.metadata.environment, &head.metadata.environment)
        }),
        notes: notes.into_iter().flatten().collect(),
        noise_model,
        cases,
        drift,
        invocation: options.invocation.clone(),
        may_replay: true,
        is_self_check: false,
        findings: Vec::new(),
        policy_warnings: Vec::new(),
    }
}
