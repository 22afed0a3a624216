//! The result for a whole fleet.

use std::collections::{HashMap, HashSet};

use super::multi_node_jobs;
use super::node::{LostFile, NodeFinding, NodeResult, Scope};
use super::tolerance::WorkKind;
use crate::compare::diagnostic::Diagnostic;
use crate::compare::variant::Difference;
use crate::compare::verdict::{CaseVerdict, Verdict};
use crate::model::{Machine, Percent, Recording, Titles, grouped, natural_order};
use crate::stats;

pub const NO_RECORDING: &str = "sent no recording";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FleetMode {
    /// Which node, GPU or link misses its limit, or is unlike its peers?
    Survey,
    /// Is every node as good as it was?
    Upgrade,
}

/// How small a slowdown would have shown in one kind of work.
#[derive(Clone, Debug)]
pub struct Sensitivity {
    pub work: &'static str,
    /// The median over all nodes' cases.
    pub typical: Percent,
    pub worst: Percent,
}

#[derive(Clone, Debug)]
pub struct Fleet {
    pub question: FleetMode,
    /// Worst first.
    pub nodes: Vec<NodeResult>,
    /// What an upgrade changed on most nodes. These are left out of the nodes' own differences.
    pub differences: Vec<Difference>,
    pub notes: Vec<Diagnostic>,
    pub disclaimer: Option<&'static str>,
    pub titles: Titles,
}

impl Fleet {
    pub(super) fn new<'a>(
        question: FleetMode,
        mut nodes: Vec<NodeResult>,
        lost: &[LostFile],
        sources: impl Iterator<Item = &'a Recording>,
    ) -> Self {
        add_lost_files(&mut nodes, lost);
        multi_node_jobs::attribute_to_hosts(&mut nodes);
        for node in &mut nodes {
            node.findings.sort_by(|a, b| {
                a.verdict.cmp(&b.verdict).then(b.relative_slowdown().total_cmp(&a.relative_slowdown()))
            });
        }
        let relative_slowdown =
            |node: &NodeResult| node.findings.first().map_or(-1.0, NodeFinding::relative_slowdown);
        nodes.sort_by_cached_key(|node| natural_order(&node.name));
        nodes.sort_by(|a, b| {
            a.verdict().cmp(&b.verdict()).then(relative_slowdown(b).total_cmp(&relative_slowdown(a)))
        });
        let hardware: Vec<_> = sources.map(|metadata| &metadata.hardware).collect();
        let disclaimer = hardware.iter().find_map(|hardware| hardware.disclaimer());
        let titles = hardware.into_iter().map(Titles::new);
        let titles =
            titles.reduce(|all, own| if all == own { all } else { Titles::default() }).unwrap_or_default();
        Self { question, nodes, differences: Vec::new(), notes: Vec::new(), disclaimer, titles }
    }

    pub fn findings(&self) -> impl Iterator<Item = (&NodeResult, &NodeFinding)> {
        self.nodes.iter().flat_map(|node| node.findings.iter().map(move |finding| (node, finding)))
    }

    /// Whether most nodes have failed or sent nothing since they were last measured. The fault then lies with
    /// the job, and not with the nodes.
    pub fn has_failed_job(&self) -> bool {
        let nodes = || self.nodes.iter().filter(|node| node.scope == Scope::Node);
        let broken = nodes().filter(|node| node.verdict() < CaseVerdict::Slower).count();
        self.question == FleetMode::Upgrade && broken > 2 && 2 * broken > nodes().count()
    }

    /// The hosts that have a finding of their own, in order.
    pub fn hosts_to_drain(&self) -> Vec<&str> {
        let has_failed_job = self.has_failed_job();
        let own =
            self.findings().filter(|(_, finding)| !has_failed_job || finding.verdict == CaseVerdict::Slower);
        let hosts: HashSet<_> = own.flat_map(|(node, _)| &node.hosts).map(String::as_str).collect();
        let mut hosts: Vec<_> = hosts.into_iter().collect();
        hosts.sort_by_cached_key(|host| natural_order(host));
        hosts
    }

    pub fn verdict(&self) -> Verdict {
        match self.nodes.first().map(NodeResult::verdict) {
            Some(CaseVerdict::Failed | CaseVerdict::Missing) => Verdict::Broken,
            Some(CaseVerdict::Slower) => Verdict::Regressed,
            Some(CaseVerdict::Unchanged) => Verdict::Pass,
            _ => Verdict::NotComparable,
        }
    }

    /// The sensitivity of each kind of work that was compared with peers or with an earlier recording.
    pub fn sensitivities(&self) -> Vec<Sensitivity> {
        let nodes = self.nodes.iter().filter(|node| node.scope != Scope::Fleet);
        let figures = nodes.flat_map(|node| &node.figures).filter(|case_result| !case_result.info.is_brief());
        let mut kinds = grouped(
            figures.filter_map(|it| Some((WorkKind::new(&it.info, it.base?).label(), it.detectable?.0))),
        );
        kinds.sort_by_key(|(work, _)| std::cmp::Reverse(*work));
        let sensitivity = |(work, all): (_, Vec<f64>)| Sensitivity {
            work,
            worst: Percent(all.iter().copied().fold(0.0, f64::max)),
            typical: Percent(stats::median(all)),
        };
        kinds.into_iter().map(sensitivity).collect()
    }
}

/// Makes each lost file a finding of its host, which replaces the finding that the host sent nothing. A file
/// of no known host is listed as a node.
fn add_lost_files(nodes: &mut Vec<NodeResult>, files: &[LostFile]) {
    let mut indices: HashMap<_, _> =
        nodes.iter().map(|node| Machine::short_name(&node.name)).zip(0..).collect();
    for LostFile { path, host, why } in files {
        let Some(host) = host else {
            nodes.push(
                NodeResult { hosts: Vec::new(), scope: Scope::Node, ..NodeResult::from_name(path) }
                    .with_missing(why),
            );
            continue;
        };
        let index = *indices.entry(Machine::short_name(host)).or_insert_with(|| {
            nodes.push(NodeResult::from_name(host));
            nodes.len() - 1
        });
        let node = &mut nodes[index];
        node.findings.retain(|finding| !finding.subject.contains(NO_RECORDING));
        node.findings.push(NodeFinding::new(CaseVerdict::Missing, format!("{path}: {why}")));
    }
}

/// Adds the machine id to names that several nodes have.
pub fn disambiguate_names<'a>(nodes: impl Iterator<Item = (&'a mut NodeResult, &'a Recording)>) {
    let same_name =
        grouped(nodes.map(|(node, metadata)| (&metadata.machine.name, (node, &metadata.machine))));
    for (node, machine) in
        same_name.into_iter().filter(|(_, nodes)| nodes.len() > 1).flat_map(|(_, nodes)| nodes)
    {
        node.name = machine.name_with_id();
    }
}
