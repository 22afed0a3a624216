//! Nodes as they are now, against their limits and their peers.

use std::collections::{HashMap, HashSet};

use super::criteria::Criteria;
use super::environment::EnvironmentCounts;
use super::fault_localization;
use super::limits::LimitChecker;
use super::node::Scope;
use super::node::{LostFile, NodeCaseResult, NodeFinding, NodeResult, ReferenceKind};
use super::peer_outliers::{Column, PeerResult};
use super::result::NO_RECORDING;
use super::result::{Fleet, FleetMode, disambiguate_names};
use super::staleness::StalenessCheck;
use super::{hardware, missing_cases, peer_outliers};
use crate::compare::compact_summary::{CaseInterner, CompactSummary};
use crate::compare::machine_grouping::{WEEK, group_recordings, has_no_gpus, is_still_current};
use crate::compare::policy_diagnostics::find_unmatched_globs;
use crate::compare::repro_command::ReproCommandBuilder;
use crate::compare::summary::Summary;
use crate::compare::verdict::CaseVerdict;
use crate::model::{Hardware, Machine, Percent, Titles, count};

pub fn compare_peers(recordings: Vec<CompactSummary>, lost: &[LostFile], criteria: &Criteria) -> Fleet {
    let all = recordings.len();
    let latest = |recordings: Vec<CompactSummary>| recordings.into_iter().rev().reduce(merge_older_cases);
    let machines = group_recordings(recordings, |node| &node.metadata);
    let corruption = machines.iter().filter_map(|own| {
        Some((own[0].metadata.machine.id.clone(), missing_cases::find_earlier_corruption(own)?))
    });
    let mut corruption: HashMap<_, _> = corruption.collect();
    let nodes: Vec<_> = machines.into_iter().filter_map(latest).collect();
    let staleness = StalenessCheck::new(nodes.iter().map(|node| node.metadata.time), criteria.max_age);
    let mut comparer = PeerComparer {
        criteria,
        checker: LimitChecker::new(&criteria.limits),
        staleness,
        is_single_node: nodes.len() == 1,
    };
    let mut evaluated: Vec<_> = hardware::group_by_hardware(&nodes)
        .iter()
        .flat_map(|family| comparer.evaluate_group(family))
        .collect();
    evaluated.iter_mut().for_each(|(result, node)| {
        result.inconclusive_reasons.extend(corruption.remove(&node.metadata.machine.id).map(Into::into))
    });
    disambiguate_names(evaluated.iter_mut().map(|(result, node)| (result, &node.metadata)));
    let mut results: Vec<_> = evaluated.into_iter().map(|(result, _)| result).collect();
    let on_limits =
        [comparer.checker.report_gaps(&mut results), LimitChecker::report_loose_limits(&results)].concat();

    let present: HashSet<_> =
        nodes.iter().flat_map(|node| node.metadata.machine.hosts()).map(Machine::short_name).collect();
    let absent = criteria.expected.iter().filter(|name| !present.contains(&Machine::short_name(name)));
    results.extend(absent.map(|name| {
        NodeResult::from_name(name).with_missing(format!("it was expected, and {NO_RECORDING}"))
    }));
    // A node that has fallen back to the host backend shows no figures among GPU nodes.
    let has_gpus = nodes.iter().any(|node| !has_no_gpus(&node.metadata));
    let shown =
        nodes.iter().map(|node| &node.metadata).filter(|metadata| !has_gpus || !has_no_gpus(metadata));
    let mut fleet = Fleet::new(FleetMode::Survey, results, lost, shown);
    let ids: HashSet<_> = nodes.iter().flat_map(|node| &node.cases).map(|(info, _)| &info.id).collect();
    fleet.notes.extend(on_limits.into_iter().map(Into::into));
    fleet.notes.extend(find_unmatched_globs(&criteria.policy, ids.iter().copied()));
    fleet.notes.extend(comparer.staleness.note().map(Into::into));
    if all > nodes.len() {
        let older = count(all - nodes.len(), "older recording");
        fleet.notes.push(format!("of {older}, only the cases that were not measured again count").into());
    }
    fleet
}

/// The GPUs and links of one machine that are slower than its like ones.
pub fn find_outlier_components(recording: &Summary) -> Vec<NodeFinding> {
    let alone = compare_peers(vec![CaseInterner::default().summarize(recording)], &[], &Criteria::default());
    let findings = alone.nodes.into_iter().flat_map(|node| node.findings);
    findings.filter(|finding| finding.standard == Some(ReferenceKind::Peers)).collect()
}

/// Adds the cases of an older recording of the machine that the new one was not asked for. Logs do not say
/// what was asked for, so from logs, the other tests of the preceding week are added.
fn merge_older_cases(mut new: CompactSummary, mut old: CompactSummary) -> CompactSummary {
    let own: HashSet<_> = new.cases.iter().map(|(info, _)| &info.id).collect();
    let tests: HashSet<_> = own.iter().map(|id| missing_cases::get_test_key(id)).collect();
    let are_recent_logs =
        [&old, &new].iter().all(|it| it.metadata.sampling.is_none() && it.metadata.build.is_none())
            && new.metadata.time.duration_since(old.metadata.time) <= WEEK;
    old.cases.retain(|(info, _)| {
        let is_another_test = are_recent_logs && !tests.contains(&missing_cases::get_test_key(&info.id));
        !own.contains(&info.id)
            && (is_another_test || is_still_current(&info.id, &old.metadata, &new.metadata))
    });
    if new.metadata.hardware == Hardware::unknown() && !old.cases.is_empty() {
        new.metadata.hardware = old.metadata.hardware.clone();
    }
    new.merge(old);
    new
}

struct PeerComparer<'a> {
    criteria: &'a Criteria,
    checker: LimitChecker,
    staleness: StalenessCheck,
    /// Whether there is only one node, so that only its links can be compared with each other.
    is_single_node: bool,
}

impl PeerComparer<'_> {
    fn evaluate_group<'n>(&mut self, family: &[&'n CompactSummary]) -> Vec<(NodeResult, &'n CompactSummary)> {
        let standard = hardware::find_reference(family);
        let (whole, unlike): (Vec<_>, Vec<_>) =
            family.iter().partition(|node| node.metadata.hardware == standard.hardware);
        let (columns, typical) =
            (peer_outliers::build_columns(&whole, self.criteria), EnvironmentCounts::new(&whole));
        let common: Vec<_> = columns.iter().filter(|column| 2 * column.cells.len() >= whole.len()).collect();
        let mut results = Vec::new();
        for ((index, &node), peer_result) in
            whole.iter().enumerate().zip(peer_outliers::evaluate(&columns, &whole, self.criteria))
        {
            let lacks =
                |column: &&Column| column.cells.binary_search_by_key(&index, |cell| cell.node).is_err();
            let unmeasured: Vec<_> = common.iter().copied().filter(lacks).collect();
            let mut result = self.evaluate_node(node, peer_result);
            result.findings.extend(missing_cases::find_missing(node, &unmeasured, &whole));
            result.findings.extend(missing_cases::find_lost_ranks(node, &unmeasured));
            result
                .inconclusive_reasons
                .extend(missing_cases::check_case_coverage(node, &unmeasured, common.len()).map(Into::into));
            results.push((
                NodeResult { differences: typical.differences(&node.metadata, true), ..result },
                node,
            ));
        }
        for node in unlike {
            let mut result = self.evaluate_node(node, PeerResult::from_unevaluated(node));
            let is_known = node.metadata.hardware != Hardware::unknown();
            result.findings.extend(
                is_known.then(|| hardware::report_hardware_loss(&node.metadata, standard, "its peers")),
            );
            results.push((
                NodeResult { differences: typical.differences(&node.metadata, false), ..result },
                node,
            ));
        }
        results
    }

    fn evaluate_node(&mut self, node: &CompactSummary, mut peer_result: PeerResult) -> NodeResult {
        let mut result = NodeResult::new(&node.metadata);
        let at = |indices: &[usize], figures: &[NodeCaseResult]| -> Vec<_> {
            indices.iter().map(|&at| figures[at].clone()).collect()
        };
        let [links, cases] =
            [&peer_result.slow_links, &peer_result.slow_cases].map(|slow| at(slow, &peer_result.figures));
        result.inconclusive_reasons.extend(
            self.staleness
                .check_age(&node.metadata)
                .into_iter()
                .chain(self.check_peer_coverage(node, &peer_result))
                .map(Into::into),
        );
        if let Some(spike) = peer_result.spikes.first().map(|&at| &peer_result.figures[at]) {
            let (id, change) = (&spike.info.id, spike.change().unwrap_or(Percent(0.0)));
            result.warnings.push(format!(
                "{id} takes {change} more time, but no neighbouring size does; more runs would confirm or \
                 clear it"
            ).into());
        }
        if let Some((case, lead)) = peer_result.faster_peers {
            let remark = format!(
                "it is like most, but several others take {lead} less time in {}",
                peer_result.figures[case].info.id
            );
            // Some pairs are nearer to each other than the rest by design.
            if result.scope == Scope::Group {
                &mut result.warnings
            } else {
                &mut result.inconclusive_reasons
            }
            .push(remark.into());
        }
        let too_slow =
            at(&self.checker.check(node, &mut peer_result.figures, &mut result), &peer_result.figures);
        if !links.is_empty() || !cases.is_empty() || !too_slow.is_empty() {
            let repro_commands = ReproCommandBuilder::for_recording(
                &node.metadata,
                node.cases.iter().map(|(info, _)| &info.id),
            );
            let titles = Titles::new(&node.metadata.hardware);
            result.findings = fault_localization::localize_faults(links, cases, &repro_commands, titles);
            if !too_slow.is_empty() {
                let finding = fault_localization::build_finding(
                    too_slow,
                    ReferenceKind::Limit,
                    &repro_commands,
                    titles,
                );
                let duplicate =
                    result.findings.extract_if(.., |other| other.subject == finding.subject).last();
                let peers = duplicate.map(|duplicate| {
                    format!(", and {} more time than its peers", Percent(duplicate.relative_slowdown()))
                });
                result.findings.push(fault_localization::with_explanation(
                    finding,
                    "its limits",
                    &peers.unwrap_or_default(),
                ));
            }
        }
        result.findings.extend(missing_cases::find_failures(node));
        NodeResult { figures: peer_result.figures, ..result }
    }

    /// Why the comparison with its peers says too little about a node, if it does.
    fn check_peer_coverage(&self, node: &CompactSummary, peer_result: &PeerResult) -> Option<String> {
        let having = |verdict| {
            peer_result.figures.iter().filter(|it| it.verdict == verdict && !it.info.is_brief()).count()
        };
        let (cleared, open) = (having(CaseVerdict::Unchanged), having(CaseVerdict::Inconclusive));
        let is_evaluated = peer_result.figures.iter().any(|case_result| case_result.base.is_some());
        if let Some(inconclusive) = peer_result.inconclusive.first().map(|&at| &peer_result.figures[at]) {
            Some(format!(
                "{} seems to take {} more time, but its runs vary too much to tell",
                inconclusive.info.id,
                inconclusive.change()?
            ))
        } else if open > cleared {
            Some(format!("its runs vary too much to judge {open} of its {}", count(open + cleared, "case")))
        } else if peer_result.has_peers
            || self.is_single_node && is_evaluated
            || !self.criteria.limits.is_empty()
            || self.criteria.is_known_good
        {
            None
        } else if self.is_single_node {
            Some("it has no peer and too few like links; --limits judges a node by itself".to_owned())
        } else {
            Some(format!(
                "it has no peer: no other node with {} measured its cases; --limits judges a node by itself",
                node.metadata.hardware
            ))
        }
    }
}
