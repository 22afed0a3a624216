//! Where a node's software and settings differ from its fleet's.

use std::collections::{BTreeMap, BTreeSet};

use super::node::NodeResult;
use crate::compare::compact_summary::CompactSummary;
use crate::compare::variant::Difference;
use crate::model::{Recording, grouped};

/// How many nodes have each value of each entry of the environment.
pub struct EnvironmentCounts {
    nodes: usize,
    counts: BTreeMap<String, BTreeMap<String, usize>>,
}

impl EnvironmentCounts {
    pub fn new(nodes: &[&CompactSummary]) -> Self {
        let mut counts = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (name, value) in nodes.iter().flat_map(|node| node.metadata.environment.entries()) {
            *counts.entry(name).or_default().entry(value).or_default() += 1;
        }
        Self { nodes: nodes.len(), counts }
    }

    /// The entries on which most other nodes agree and this one does not. `is_counted` says whether it is
    /// among the nodes that were counted.
    pub fn differences(&self, metadata: &Recording, is_counted: bool) -> Vec<Difference> {
        let (own, others) = (metadata.environment.entries(), self.nodes - usize::from(is_counted));
        let names: BTreeSet<_> = self.counts.keys().chain(own.keys()).collect();
        let difference = |name: &String| {
            let values =
                self.counts.get(name).into_iter().flatten().map(|(value, nodes)| (Some(value), *nodes));
            let unset = (None, self.nodes - values.clone().map(|(_, nodes)| nodes).sum::<usize>());
            let (typical, _) =
                values.chain([unset]).find(|&(value, nodes)| value != own.get(name) && 2 * nodes > others)?;
            Some(Difference { name: name.clone(), base: typical.cloned(), head: own.get(name).cloned() })
        };
        // A node that could not open its GPUs has said nothing of them.
        names.into_iter().filter_map(difference).filter(|it| is_counted || it.head.is_some()).collect()
    }
}

/// Removes from the nodes the changes that most of them share, and returns those. A node that still has the
/// old value has missed the upgrade.
pub fn extract_shared_changes(nodes: &mut [NodeResult], after_metadata: &[&Recording]) -> Vec<Difference> {
    let changes = grouped(nodes.iter().flat_map(|node| &node.differences).map(|change| (change.clone(), ())));
    let is_shared = |(change, having): (_, Vec<()>)| (2 * having.len() > nodes.len()).then_some(change);
    let shared: Vec<Difference> = changes.into_iter().filter_map(is_shared).collect();
    for (node, metadata) in nodes.iter_mut().zip(after_metadata) {
        let entries = metadata.environment.entries();
        // A node that could not open its GPUs has said nothing of them.
        let missed = shared
            .iter()
            .filter(|change| !entries.is_empty() && entries.get(&change.name) == change.base.as_ref());
        let missed = missed
            .map(|change| format!("{} is still {}", change.name, change.base.as_deref().unwrap_or("unset")));
        let missed = missed.reduce(|first, next| format!("{first}, {next}"));
        node.inconclusive_reasons.extend(missed.map(|what| format!("it missed the upgrade: {what}").into()));
        node.differences.retain(|change| !shared.contains(change));
    }
    shared
}
