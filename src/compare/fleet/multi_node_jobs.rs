//! From jobs that ran on several nodes, such as every pair of them, to the nodes that are at fault.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::node::{NodeDiagnostic, NodeFinding, NodeResult, Scope};
use crate::compare::verdict::CaseVerdict;
use crate::model::count;

/// Gives each host of a group a result of its own. A host is blamed in place of its groups if most of them,
/// and at least two, have a finding, and if in one of those every other host is known to be good. Without
/// that, a good node between two bad ones would be blamed too.
pub fn attribute_to_hosts(nodes: &mut Vec<NodeResult>) {
    let mut groups: Vec<_> = nodes.extract_if(.., |node| node.scope == Scope::Group).collect();
    let mut hosts = BTreeMap::<String, Vec<usize>>::new();
    for (index, group) in groups.iter().enumerate() {
        group.hosts.iter().for_each(|host| hosts.entry(host.clone()).or_default().push(index));
    }
    let mut indices: HashMap<_, _> = nodes.iter().map(|node| node.name.clone()).zip(0..).collect();
    for (host, own) in &hosts {
        indices.entry(host.clone()).or_insert_with(|| {
            let NodeResult { hardware, time, commit, .. } = &groups[own[0]];
            nodes.push(NodeResult {
                hardware: hardware.clone(),
                time: *time,
                commit: commit.clone(),
                ..NodeResult::from_name(host)
            });
            nodes.len() - 1
        });
    }
    let is_bad: Vec<_> = groups.iter().map(|group| !group.findings.is_empty()).collect();
    let cleared: HashSet<_> = hosts
        .iter()
        .filter(|(_, own)| own.iter().any(|&group| !is_bad[group]))
        .map(|(host, _)| host)
        .collect();
    let has_good_group = |host: &String| cleared.contains(host);
    let mut faulty_hosts = BTreeMap::<_, Vec<_>>::new();
    for (host, own) in &hosts {
        let bad: Vec<_> = own.iter().copied().filter(|&group| is_bad[group]).collect();
        let has_healthy_peers =
            |&group: &usize| groups[group].hosts.iter().all(|other| other == host || has_good_group(other));
        if bad.len() < 2 || 2 * bad.len() <= own.len() || !bad.iter().any(has_healthy_peers) {
            continue;
        }
        let noun = if groups[bad[0]].hosts.len() == 2 { "pair" } else { "job" };
        let why = format!("in {} of its {}", bad.len(), count(own.len(), noun));
        let findings = select_worst_findings(bad.iter().flat_map(|&group| &groups[group].findings));
        nodes[indices[host]].findings.extend(findings.map(|finding| {
            let explanation = NodeDiagnostic::List(
                finding.explanation.iter().cloned().chain([why.clone().into()]).collect(),
            );
            NodeFinding { explanation: Some(explanation), ..finding.clone() }
        }));
        bad.into_iter().for_each(|group| faulty_hosts.entry(group).or_default().push(host.as_str()));
    }
    for (group, faulty_hosts) in faulty_hosts {
        groups[group].findings.clear();
        groups[group].inconclusive_reasons =
            vec![format!("what is wrong with it is put down to {}", faulty_hosts.join(" and ")).into()];
    }
    for (host, own) in &hosts {
        let node = &mut nodes[indices[host]];
        let quiet = || own.iter().filter(|&&group| !is_bad[group]).map(|&group| &groups[group]);
        node.is_slower_with_fleet |= quiet().any(|group| group.is_slower_with_fleet);
        node.inconclusive_reasons.extend(quiet().find_map(|group| {
            Some(NodeDiagnostic::InJob(
                group.name.clone(),
                group.inconclusive_reasons.first()?.clone().into(),
            ))
        }));
        if !has_good_group(host) && node.findings.is_empty() {
            node.inconclusive_reasons.push(
                "every job that it was in has a finding; run it with a node that is fine".to_owned().into(),
            );
        }
    }
    for group in groups.iter_mut().filter(|group| !group.findings.is_empty()) {
        group.hosts.retain(|host| !has_good_group(host));
        let advice = match &group.hosts[..] {
            [] => "its nodes are fine in other jobs, so look at the network between them".to_owned(),
            suspects => format!("no other job clears {}", suspects.join(" or ")),
        };
        group.warnings.push(advice.into());
    }
    nodes.append(&mut groups);
}

fn select_worst_findings<'a>(
    findings: impl Iterator<Item = &'a NodeFinding>,
) -> impl Iterator<Item = &'a NodeFinding> {
    let mut worst = BTreeMap::<CaseVerdict, &NodeFinding>::new();
    for finding in findings {
        if worst
            .get(&finding.verdict)
            .is_none_or(|known| finding.relative_slowdown() > known.relative_slowdown())
        {
            worst.insert(finding.verdict, finding);
        }
    }
    worst.into_values()
}
