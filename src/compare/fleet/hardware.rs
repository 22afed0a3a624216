//! Which nodes ought to be alike, and what one has lost of the hardware that the others have.

use std::collections::BTreeMap;

use super::node::NodeFinding;
use crate::compare::compact_summary::CompactSummary;
use crate::compare::machine_grouping::has_no_gpus;
use crate::compare::verdict::CaseVerdict;
use crate::model::{Hardware, LinkKind, Recording, count};

/// The number of GPUs and their model. An import's label may start with the number: `8 x H100`.
fn get_gpu_key(hardware: &Hardware) -> (usize, &str) {
    let model = hardware.model.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = hardware.model[..hardware.model.len() - model.len()].parse().ok();
    let model = model.trim_start().strip_prefix(['x', 'X', '×']).map(str::trim_start);
    number.zip(model).unwrap_or((hardware.physical_count(), &hardware.model))
}

/// Groups the nodes that ought to be alike: those of one GPU model, build and number of hosts. A node without
/// GPUs is taken to have lost them.
pub fn group_by_hardware(nodes: &[CompactSummary]) -> Vec<Vec<&CompactSummary>> {
    let (bare, equipped): (Vec<_>, Vec<_>) = nodes.iter().partition(|node| has_no_gpus(&node.metadata));
    let (members, strays) = if equipped.is_empty() { (bare, Vec::new()) } else { (equipped, bare) };
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for node in members {
        let metadata = &node.metadata;
        families
            .entry((
                metadata.hardware.backend,
                get_gpu_key(&metadata.hardware).1,
                metadata.build,
                metadata.machine.hosts().count(),
            ))
            .or_default()
            .push(node);
    }
    let mut families = families.into_values().collect::<Vec<_>>();
    families
        .iter_mut()
        .max_by_key(|family| family.len())
        .into_iter()
        .for_each(|largest| largest.extend(&strays));
    families
}

/// A node with the family's complete hardware: the best-equipped kind that at least a quarter of them have.
pub fn find_reference<'a>(family: &[&'a CompactSummary]) -> &'a Recording {
    let mut kinds = BTreeMap::<_, (usize, &Recording)>::new();
    family
        .iter()
        .for_each(|node| kinds.entry(node.metadata.hardware.key()).or_insert((0, &node.metadata)).0 += 1);
    let merit = |&(nodes, metadata): &(usize, &Recording)| {
        let links = metadata.hardware.links.iter();
        let links: usize = links
            .map(|link| {
                usize::from(link.peer_capable)
                    + usize::from(matches!(link.kind, LinkKind::Xgmi | LinkKind::Nvlink))
            })
            .sum();
        (
            !has_no_gpus(metadata),
            (4 * nodes >= family.len()).then(|| (get_gpu_key(&metadata.hardware).0, links)),
            nodes,
        )
    };
    kinds.into_values().max_by_key(merit).map_or(&family[0].metadata, |(_, metadata)| metadata)
}

/// How a node's hardware falls short of that of `standard`, which the message calls `whose`.
pub fn report_hardware_loss(metadata: &Recording, standard: &Recording, whose: &str) -> NodeFinding {
    let (own, target) = (
        if has_no_gpus(metadata) { 0 } else { get_gpu_key(&metadata.hardware).0 },
        get_gpu_key(&standard.hardware).0,
    );
    if own >= target || has_no_gpus(standard) {
        let difference = metadata.hardware.difference(&standard.hardware).unwrap_or_default();
        return NodeFinding::new(CaseVerdict::Missing, format!("other hardware: {difference} for {whose}"));
    }
    let is_gone = |address: &&str| metadata.environment.gpus.iter().all(|gpu| gpu.pci_address != *address);
    let gone = standard
        .environment
        .gpus
        .iter()
        .map(|gpu| gpu.pci_address.as_str())
        .filter(is_gone)
        .collect::<Vec<_>>();
    NodeFinding {
        explanation: (gone.len() == target - own)
            .then(|| format!("it has none at {}", gone.join(", ")).into()),
        ..NodeFinding::new(
            CaseVerdict::Missing,
            format!("lost {}: it has {own}, against {target} for {whose}", count(target - own, "GPU")),
        )
    }
}
