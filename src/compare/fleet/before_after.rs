//! Each node against itself before, with one error rate for the whole fleet.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::hardware::report_hardware_loss;
use super::node::{LostFile, NodeCaseResult, NodeDiagnostic, NodeFinding, NodeResult, ReferenceKind, Scope};
use super::pooled_test::{Cause, PooledComparison};
use super::result::NO_RECORDING;
use super::result::{Fleet, FleetMode, disambiguate_names};
use super::staleness::StalenessCheck;
use super::{environment, missing_cases};
use crate::compare::case_comparison::CaseComparison;
use crate::compare::compact_summary::CaseInterner;
use crate::compare::comparison::Comparison;
use crate::compare::findings::Finding;
use crate::compare::hardware_loss::is_hardware_loss;
use crate::compare::machine_grouping::merge_latest_results;
use crate::compare::noise_model::NoiseModel;
use crate::compare::pipeline::{Base, Options, compare_with_rate_share, summarize_recording};
use crate::compare::policy_diagnostics::{find_tolerated_slowdowns, find_unmatched_globs};
use crate::compare::summary::Summary;
use crate::compare::verdict::{CaseVerdict, Verdict};
use crate::model::{CaseId, Hardware, Machine, Percent, Recording, count};

/// A node counts as barely judged if most of its cases are undecided and could hide a slowdown this large.
const MAX_UNDETECTED_SLOWDOWN: Percent = Percent(0.15);

fn get_newest(machine: &Base) -> &Summary {
    machine.recordings.last().expect("a machine is known by its recordings")
}

/// For each node of `before`, its position in `after`. A node that lost a GPU can be matched only by name.
fn match_machines(before: &[Base], after: &[Summary]) -> Vec<Option<usize>> {
    let (mut partners, mut is_taken) = (vec![None; before.len()], vec![false; after.len()]);
    let machine_keys: [fn(&Machine) -> String; 4] = [
        |it| format!("{} {}", it.id, it.name),
        |it| it.id.clone(),
        |it| it.name.clone(),
        |it| Machine::short_name(&it.name),
    ];
    for machine_key in machine_keys {
        let free = (0..after.len()).rev().filter(|&new| !is_taken[new]);
        let mut free: HashMap<_, _> =
            free.map(|new| (machine_key(&after[new].metadata.machine), new)).collect();
        for (old, partner) in before.iter().zip(&mut partners).filter(|(_, partner)| partner.is_none()) {
            *partner = free.remove(&machine_key(&get_newest(old).metadata.machine));
            partner.iter().for_each(|&new| is_taken[new] = true);
        }
    }
    partners
}

/// Each side has the recordings of each machine, oldest first.
pub fn compare_upgrade(
    before: Vec<Vec<Summary>>,
    after: &[Vec<Summary>],
    lost: &[LostFile],
    options: &Options,
    max_age: Option<Duration>,
) -> Fleet {
    let before: &Vec<_> = &before.into_iter().map(|recordings| Base { name: None, recordings }).collect();
    let older = after.iter().map(|recordings| recordings.len() - 1).sum();
    let interner = CaseInterner::default();
    let corruption = after.iter().filter(|recordings| recordings.len() > 1).filter_map(|recordings| {
        let traces: Vec<_> = recordings.iter().map(|summary| interner.summarize(summary)).collect();
        Some((&recordings[0].metadata.machine.id, missing_cases::find_earlier_corruption(&traces)?))
    });
    let mut corruption: HashMap<_, _> = corruption.collect();
    let after: &Vec<_> = &after.iter().filter_map(|recordings| merge_latest_results(recordings)).collect();
    let partners = match_machines(before, after);
    let pairs: Vec<_> =
        before.iter().zip(&partners).filter_map(|(old, &new)| Some((old, &after[new?]))).collect();
    let mut sources: Vec<_> = pairs.iter().map(|(_, new)| &new.metadata).collect();

    let mut nodes = compare_nodes(&pairs, options, &interner);
    let fleet_wide = attribute_to_fleet(&mut nodes, &sources, options, &interner);
    let shared = environment::extract_shared_changes(&mut nodes, &sources);
    let staleness = StalenessCheck::new(after.iter().map(|new| new.metadata.time), max_age);
    for (node, (old, new)) in nodes.iter_mut().zip(&pairs) {
        node.inconclusive_reasons.extend(corruption.remove(&new.metadata.machine.id).map(Into::into));
        node.inconclusive_reasons.extend(
            staleness
                .check_base(&get_newest(old).metadata, &new.metadata)
                .or_else(|| staleness.check_age(&new.metadata))
                .map(Into::into),
        );
    }
    for (old, _) in before.iter().zip(&partners).filter(|(_, new)| new.is_none()) {
        let node = NodeResult { warnings: Vec::new(), ..NodeResult::new(&get_newest(old).metadata) };
        nodes.push(node.with_missing(format!("it was measured before, and {NO_RECORDING} afterwards")));
        sources.push(&get_newest(old).metadata);
    }
    let known: HashSet<_> = partners.iter().flatten().collect();
    for (_, new) in after.iter().enumerate().filter(|(new, _)| !known.contains(new)) {
        let inconclusive_reasons = vec!["it has no recording from before".to_owned().into()];
        nodes.push(NodeResult {
            inconclusive_reasons,
            ..build_node_result(&new.metadata, &summarize_recording(new), &interner)
        });
        sources.push(&new.metadata);
    }
    disambiguate_names(nodes.iter_mut().zip(sources));
    nodes.extend(fleet_wide);
    let mut fleet =
        Fleet::new(FleetMode::Upgrade, nodes, lost, before.iter().map(|old| &get_newest(old).metadata));
    fleet.differences = shared;
    fleet.notes.extend(staleness.note().map(Into::into));
    let ids = after.iter().chain(before.iter().map(get_newest)).flat_map(Summary::ids);
    fleet.notes.extend(find_unmatched_globs(&options.policy, ids));
    if older > 0 {
        fleet.notes.push(
            format!(
                "of {} afterwards, only the cases that were not measured again count",
                count(older, "older recording")
            )
            .into(),
        );
    }
    let left_out = pairs.iter().map(|(old, new)| {
        let (old, is_asked) = (get_newest(old), |id: &&CaseId| {
            new.metadata.selection.covers(id, &get_newest(old).metadata.selection)
        });
        old.cases()
            .iter()
            .map(|case| &case.info.id)
            .filter(|id| new.get(id).is_none() && !is_asked(id))
            .count()
    });
    if let Some(max @ 1..) = left_out.max() {
        fleet.notes.push(
            format!(
                "up to {} of a node were measured before and not asked for afterwards, and are not judged",
                count(max, "case")
            )
            .into(),
        );
    }
    fleet
}

/// Benjamini and Hochberg's step-up over nodes: a slowdown on many needs less evidence from each.
fn compare_nodes(pairs: &[(&Base, &Summary)], options: &Options, interner: &CaseInterner) -> Vec<NodeResult> {
    let evaluate = |&(old, new): &(&Base, &Summary), suspects: usize| {
        let comparison = compare_with_rate_share(old, new, options, suspects as f64 / pairs.len() as f64);
        build_node_result(&get_newest(old).metadata, &comparison, interner)
    };
    let is_slower =
        |node: &NodeResult| node.findings.iter().any(|finding| finding.verdict == CaseVerdict::Slower);
    let mut suspects = pairs.len();
    let mut nodes: Vec<_> = pairs.iter().map(|pair| evaluate(pair, suspects)).collect();
    while let fewer @ 1.. = nodes.iter().filter(|node| is_slower(node)).count()
        && fewer < suspects
    {
        suspects = fewer;
        let again = nodes.iter_mut().zip(pairs).filter(|(node, _)| is_slower(node));
        again.for_each(|(node, pair)| *node = evaluate(pair, suspects));
    }
    nodes
}

/// Leaves each node only the findings in which it stands out. Returns a result for each kind of hardware that
/// has slowed as a whole.
fn attribute_to_fleet(
    nodes: &mut [NodeResult],
    after_metadata: &[&Recording],
    options: &Options,
    interner: &CaseInterner,
) -> Vec<NodeResult> {
    let kinds = PooledComparison::for_each_hardware(nodes, after_metadata, options);
    for (node, metadata) in nodes.iter_mut().zip(after_metadata) {
        let pooled = &kinds[&metadata.hardware.key()];
        for case_result in &mut node.figures {
            let drift = pooled.drift(case_result);
            case_result.detectable =
                case_result.detectable.map(|own| drift.filter(|&drift| drift > own).unwrap_or(own));
            match (case_result.verdict == CaseVerdict::Slower).then(|| pooled.cause(case_result)) {
                Some(Cause::Drift) => case_result.verdict = CaseVerdict::Inconclusive,
                Some(Cause::Fleet) => node.is_slower_with_fleet = true,
                Some(Cause::Node) | None => {}
            }
        }
        let cause = |finding: &NodeFinding| {
            finding.standard.and(finding.cases.iter().map(|case| pooled.cause(case)).max())
        };
        let drifted = node.findings.iter().filter(|finding| cause(finding) == Some(Cause::Drift));
        node.warnings.extend(drifted.map(|finding| {
            format!(
                "{} takes {} more time, but the other nodes show that hosts drift as far",
                finding.subject,
                Percent(finding.relative_slowdown())
            )
            .into()
        }));
        node.findings.retain(|finding| cause(finding).is_none_or(|cause| cause == Cause::Node));
    }
    let slower =
        kinds.values().map(|pooled| &pooled.comparison).filter(|it| it.verdict() == Verdict::Regressed);
    let result = |comparison: &Comparison| NodeResult {
        name: format!("{} together", count(comparison.head.runs, "node")),
        scope: Scope::Fleet,
        hosts: Vec::new(),
        warnings: Vec::new(),
        inconclusive_reasons: Vec::new(),
        ..build_node_result(&comparison.head.metadata, comparison, interner)
    };
    slower.map(result).collect()
}

/// Why a node's comparison says too little to call it fine, if it does.
fn check_evidence(comparison: &Comparison) -> Option<NodeDiagnostic> {
    if matches!(comparison.verdict(), Verdict::Suspected | Verdict::NotComparable)
        && !comparison.gate.has_enough_evidence
    {
        return Some(match comparison.noise_model {
            NoiseModel::OtherMachines if comparison.head.metadata.sampling.is_none() => {
                "its name is not spelt as it was before".to_owned().into()
            }
            NoiseModel::OtherMachines => {
                "its GPUs are not the ones that were measured before".to_owned().into()
            }
            _ => NodeDiagnostic::Undecided(comparison.clone().into()),
        });
    }
    let cases = comparison.tallies().counted.0;
    let is_open = |case: &&&CaseComparison| match case.time.verdict {
        CaseVerdict::Inconclusive => {
            case.time.upper_bound().is_none_or(|worst| worst > MAX_UNDETECTED_SLOWDOWN)
        }
        verdict => verdict == CaseVerdict::NotComparable,
    };
    let open: Vec<_> = cases.iter().filter(is_open).filter_map(|case| case.log_change()).collect();
    (2 * open.len() > cases.len()).then(|| {
        let change = Percent::from_log(crate::stats::mean(&open));
        format!(
            "it could hardly be judged: {} of its {} are undecided, and have \
             changed by {change:+} on average",
            open.len(),
            count(cases.len(), "case")
        )
        .into()
    })
}

fn build_node_result(before: &Recording, comparison: &Comparison, interner: &CaseInterner) -> NodeResult {
    let figures: Vec<_> =
        comparison.cases.iter().map(|case| NodeCaseResult::from_comparison(case, interner)).collect();
    let after = &comparison.head.metadata;
    let is_known = |metadata: &Recording| metadata.hardware != Hardware::unknown();
    let lost = (is_known(before) && is_known(after) && before.hardware != after.hardware)
        .then(|| report_hardware_loss(after, before, "it before"));
    let is_told = |finding: &Finding| is_hardware_loss(&comparison.cases[finding.typical].info.id);
    let findings =
        comparison.findings.iter().filter(|it| it.verdict.fails_gate() && !is_told(it)).map(|finding| {
            let (subject, cases) =
                (finding.title.clone(), finding.members.iter().map(|&case| figures[case].clone()).collect());
            let metric = finding.metric.and_then(|kind| comparison.cases[finding.typical].find_metric(kind));
            let found = match (finding.verdict, metric) {
                // The cases' figures are times, which would mislead in a finding about a metric.
                (verdict, Some(metric)) => {
                    NodeFinding::new(verdict, format!("{subject}: {}", metric.format_values()))
                }
                (CaseVerdict::Slower, None) => {
                    NodeFinding::from_slowdown(subject, ReferenceKind::Before, cases)
                }
                (verdict, None) => NodeFinding { cases, ..NodeFinding::new(verdict, subject) },
            };
            NodeFinding {
                explanation: finding.explanation.clone().map(NodeDiagnostic::Explanation),
                repro_command: is_known(after).then(|| finding.repro_command.clone()),
                ..found
            }
        });
    let faults = comparison.drift.iter().filter(|drift| drift.fails_gate()).map(|drift| NodeFinding {
        explanation: Some(NodeDiagnostic::Drift(drift.clone())),
        ..NodeFinding::new(CaseVerdict::Slower, "the machine")
    });
    let drift = comparison
        .drift
        .iter()
        .filter(|drift| !drift.fails_gate())
        .map(|drift| NodeDiagnostic::Drift(drift.clone()));
    let mut node = NodeResult::new(after);
    node.warnings.extend(comparison.confounding().map(NodeDiagnostic::Confounding).into_iter().chain(drift));
    if comparison.verdict() == Verdict::Suspected && comparison.gate.has_enough_evidence {
        node.warnings.insert(0, NodeDiagnostic::Undecided(comparison.clone().into()));
    }
    let accepted = comparison.findings.iter().filter(|finding| finding.verdict == CaseVerdict::Accepted);
    node.warnings.extend(accepted.filter_map(|it| {
        Some(NodeDiagnostic::Accepted {
            subject: it.title.clone(),
            is_metric: it.metric.is_some(),
            explanation: it.explanation.clone()?,
        })
    }));
    node.warnings.extend(find_tolerated_slowdowns(&comparison.cases).into_iter().map(NodeDiagnostic::from));
    NodeResult {
        findings: lost.into_iter().chain(findings).chain(faults).collect(),
        inconclusive_reasons: check_evidence(comparison).into_iter().collect(),
        figures,
        differences: comparison.differences.clone(),
        ..node
    }
}
