//! From a node's slow cases to the link, GPU or test that explains them.

use std::collections::{BTreeMap, BTreeSet};

use super::component::Component;
use super::node::{NodeCaseResult, NodeFinding, ReferenceKind};
use crate::compare::repro_command::ReproCommandBuilder;
use crate::model::{DeviceId, Titles, count, grouped};

/// Beyond this many, a node's slow parts share one finding, which bounds the running time and the page's
/// size.
const MAX_PARTS: usize = 64;
const MAX_NAMED: usize = 3;

/// One finding for each part that is slower than like parts, with the other cases that it explains, and one
/// for the rest of `cases`, which are slower than on other nodes.
pub fn localize_faults(
    mut links: Vec<NodeCaseResult>,
    mut cases: Vec<NodeCaseResult>,
    repro_commands: &ReproCommandBuilder,
    titles: Titles,
) -> Vec<NodeFinding> {
    let mut findings = Vec::new();
    while let Some(components) = find_faulty_components(&links).filter(|_| findings.len() < MAX_PARTS) {
        let is_carried =
            |case: &mut NodeCaseResult| components.iter().any(|component| component.is_used_by(&case.info));
        let own = links.extract_if(.., |case| {
            Component::new(&case.info).is_some_and(|component| components.contains(&component))
        });
        let mut found = build_finding(own.collect(), ReferenceKind::Peers, repro_commands, titles);
        found.cases.extend(links.extract_if(.., is_carried).chain(cases.extract_if(.., is_carried)));
        findings.push(with_explanation(found, "the like links of this node", ""));
    }
    let standard = if cases.is_empty() { "the like links of this node" } else { "the other nodes" };
    cases.append(&mut links);
    findings.extend((!cases.is_empty()).then(|| {
        with_explanation(build_finding(cases, ReferenceKind::Peers, repro_commands, titles), standard, "")
    }));
    findings
}

pub fn build_finding(
    cases: Vec<NodeCaseResult>,
    standard: ReferenceKind,
    repro_commands: &ReproCommandBuilder,
    titles: Titles,
) -> NodeFinding {
    let repro_command = repro_commands.build(&cases.iter().map(|case| &case.info.id).collect::<Vec<_>>());
    NodeFinding {
        repro_command: Some(repro_command),
        ..NodeFinding::from_slowdown(format_subject(&cases, titles), standard, cases)
    }
}

pub fn with_explanation(finding: NodeFinding, reference: &str, suffix: &str) -> NodeFinding {
    NodeFinding {
        explanation: Some(
            format!("against {reference}, in {}{suffix}", count(finding.cases.len(), "case")).into(),
        ),
        ..finding
    }
}

fn collect_components(cases: &[NodeCaseResult]) -> BTreeSet<Component> {
    cases.iter().filter_map(|case| Component::new(&case.info)).collect()
}

/// The GPU that most of the peer links among `components` end at, and those links.
fn find_hub(components: &BTreeSet<Component>) -> Option<(DeviceId, Vec<Component>)> {
    let mut links = BTreeMap::<_, Vec<_>>::new();
    for &component in components {
        if let Component::PeerLink(a, b) = component {
            [a, b].into_iter().for_each(|gpu| links.entry(gpu).or_default().push(component));
        }
    }
    links.into_iter().max_by_key(|(_, links)| links.len())
}

/// Host links go first, since they can explain slow copies between GPUs.
fn find_faulty_components(slow: &[NodeCaseResult]) -> Option<Vec<Component>> {
    let components = collect_components(slow);
    match *components.first()? {
        Component::PeerLink(..) => find_hub(&components).map(|(_, links)| links),
        component => Some(vec![component]),
    }
}

fn format_subject(cases: &[NodeCaseResult], titles: Titles) -> String {
    let components = collect_components(cases);
    let ends = cases.iter().map(|case| Component::ends(&case.info)).collect::<BTreeSet<_>>();
    let has_other_work = cases.iter().any(|case| Component::new(&case.info).is_none());
    match (components.first(), find_hub(&components)) {
        (Some(&Component::PeerLink(a, b)), _) if ends.len() == 1 => {
            let (from, to) = if ends.contains(&(Some(a), Some(b))) { (a, b) } else { (b, a) };
            format!("the link GPU {from} → GPU {to}")
        }
        (Some(component), _) if components.len() == 1 && !has_other_work => component.to_string(),
        (_, Some((gpu, links))) if links.len() == components.len() && !has_other_work => {
            let way = match (
                ends.iter().all(|ends| ends.0 == Some(gpu)),
                ends.iter().all(|ends| ends.1 == Some(gpu)),
            ) {
                (true, _) => "out of",
                (_, true) => "into",
                _ => "of",
            };
            format!("{} {way} GPU {gpu}", count(links.len(), "link"))
        }
        _ if cases.len() == 1 => titles.case(&cases[0].info),
        _ if components.len() <= MAX_NAMED && !has_other_work => {
            components.iter().map(Component::to_string).collect::<Vec<_>>().join(" and ")
        }
        _ => list_work_kinds(cases, titles),
    }
}

fn list_work_kinds(cases: &[NodeCaseResult], titles: Titles) -> String {
    let kinds = cases.iter().map(|case| match (Component::new(&case.info), &case.info.id) {
        (Some(Component::HostLink(_)), _) => "host copies",
        (Some(Component::PeerLink(..)), _) => "peer copies",
        (_, id) if case.info.clock.is_some_and(|clock| clock.name() == id.suite()) => {
            id.segments().nth(1).unwrap_or_default()
        }
        (_, id) => id.get("collective").unwrap_or(id.suite()),
    });
    match kinds.collect::<BTreeSet<_>>().into_iter().take(2 * MAX_NAMED).collect::<Vec<_>>()[..] {
        [_] => {
            let series = grouped(cases.iter().map(|case| (case.info.series(), ())));
            titles.shared(&series.into_iter().map(|(name, _)| name).collect::<Vec<_>>(), &[], &[])
        }
        ref kinds => format!("the whole node, in {}", kinds.join(", ").replace('_', "-")),
    }
}
