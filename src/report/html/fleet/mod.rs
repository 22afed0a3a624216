//! The page of a fleet: a picture of all nodes, the findings, and each node's own figures.

mod nodes;
mod picture;

use anyhow::Result;

use super::document::{Anchor, Badge, Block, Cell, Finding, Heading, Page, Prose, Row, Section, Table};
use super::limits::{self, AS_JSON, MOST_CASES_OF_A_FINDING, MOST_FINDINGS, MOST_ROWS};
use crate::compare::CaseVerdict;
use crate::compare::fleet::{Fleet, FleetMode, NodeFinding, NodeResult, Scope};
use crate::model::{count, grouped};
use crate::report::fleet::{command, measured, reach, unjudged, word};

const UNJUDGED: Badge = Badge { verdict: CaseVerdict::NotComparable, word: "unjudged" };

pub fn fleet(fleet: &Fleet) -> Result<String> {
    let picture = picture::Picture::of(fleet);
    let (differences, left_out) = limits::first(&fleet.differences, MOST_ROWS, "differences", AS_JSON);
    let differences = Block::differences(differences, ["Before", "After"]).into_iter().chain(left_out);
    let sections = vec![
        picture.section(),
        findings(fleet),
        Section::new(
            "unjudged",
            "Not judged",
            limits::remarks(unjudged(fleet).into_iter().map(|why| (UNJUDGED, why))),
        ),
        Section::new("changes", "Changed on most nodes", differences),
        Section::new(
            "notes",
            "Notes",
            limits::remarks(fleet.notes.iter().map(|it| (Badge::NOTE, it.to_string()))),
        ),
        nodes::section(fleet, &picture),
    ];
    Page { heading: heading(fleet), sections }.finish()
}

fn badge(node: &NodeResult) -> Badge {
    let is_slow = || node.figures.iter().any(|figure| figure.verdict.fails_gate());
    match node.verdict() {
        // The job's findings have gone to the host that is to blame.
        CaseVerdict::NotComparable if node.scope == Scope::Group && is_slow() => {
            Badge { verdict: CaseVerdict::Accepted, word: "with a bad node" }
        }
        verdict => Badge { verdict, word: word(node) },
    }
}

fn heading(fleet: &Fleet) -> Heading {
    let has_limits = fleet.nodes.iter().any(|node| !node.checks.is_empty());
    let question = match fleet.question {
        FleetMode::Survey if has_limits => {
            "Each node against its limits and its peers, and each link against similar ones"
        }
        FleetMode::Survey => "Each node against its peers, and each link against similar ones",
        FleetMode::Upgrade => "Each node against itself before",
    };
    let times = || fleet.nodes.iter().filter_map(|node| node.time);
    let dates = times().min().zip(times().max()).map(|(first, last)| {
        let [first, last] = [first, last].map(|time| time.strftime("%F %R").to_string());
        if first == last { format!("{first} UTC") } else { format!("{first} to {last} UTC") }
    });
    let nodes = || fleet.nodes.iter().filter(|node| node.scope == Scope::Node);
    let kinds = grouped(nodes().filter(|node| !node.hardware.is_empty()).map(|node| (&node.hardware, ())));
    let hardware = match &kinds[..] {
        [] => None,
        [(only, _)] => Some((*only).clone()),
        several => Some(format!("{} kinds", several.len())),
    };
    let facts = [("Question", Some(question.to_owned())), ("Hardware", hardware), ("Measured", dates)];
    Heading {
        kind: "fleet",
        verdict: Some(fleet.verdict()),
        title: crate::report::fleet::format_summary(fleet),
        conclusions: reach(fleet).into_iter().map(Prose).collect(),
        counts: Badge::tally(nodes().map(badge)),
        facts: facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
        disclaimer: fleet.disclaimer,
    }
}

/// Nodes whose findings have one subject share a card, as when a whole rack misses a limit.
fn findings(fleet: &Fleet) -> Section {
    let all = fleet.nodes.iter().enumerate().flat_map(|(position, node)| {
        node.findings.iter().map(move |it| ((it.verdict, &it.subject, it.standard), (position, it)))
    });
    let mut alike = grouped(all);
    for (_, findings) in &mut alike {
        findings.sort_by(|a, b| b.1.relative_slowdown().total_cmp(&a.1.relative_slowdown()));
    }
    let (shown, left_out) =
        limits::first(&alike, MOST_FINDINGS, "findings", "the list of nodes has them all");
    let cards = shown.iter().enumerate().map(|(rank, (_, findings))| card(fleet, findings, rank == 0));
    let shared = alike.iter().any(|(_, findings)| findings.len() > 1);
    let caption = shared.then(|| Block::caption("Nodes that have the same finding share a card."));
    Section::new("findings", "Findings", caption.into_iter().chain(cards).chain(left_out))
}

/// `findings` have their nodes' positions, and the worst is first.
fn card(fleet: &Fleet, findings: &[(usize, &NodeFinding)], is_open: bool) -> Block {
    let (worst_node, worst) = (&fleet.nodes[findings[0].0].name, findings[0].1);
    let figures = |finding: &NodeFinding| {
        let [values, change] = measured(finding);
        (!values.is_empty()).then(|| format!("{values}, {change}"))
    };
    let (shown, left_out) =
        limits::first(findings, MOST_CASES_OF_A_FINDING, "nodes", "the list of nodes has them all");
    let rows = shown.iter().map(|&(node, finding)| {
        let details: Vec<_> = figures(finding)
            .into_iter()
            .chain(finding.explanation.as_ref().map(ToString::to_string))
            .collect();
        Row::new([
            Cell::link(fleet.nodes[node].name.clone(), Some(Anchor::Node(node))),
            Cell::text(details.join("; ")),
            Cell::maybe(finding.cases.first(), |worst| Cell::case(fleet.titles, &worst.info, None)),
        ])
    });
    let table = Table::new(["Node", "What was found", "Worst case"], rows).into_block();
    let mut blocks: Vec<_> = table.into_iter().chain(left_out).collect();
    if let Some(rerun) = command(fleet, worst) {
        blocks.push(Block::caption(format!("To measure it again, on {worst_node}:")));
        blocks.extend(Block::command(rerun));
    }
    let (nodes, place) = match findings.len() {
        1 => (worst_node.clone(), String::new()),
        several => (count(several, "node"), format!("Worst on {worst_node}: ")),
    };
    Block::Finding(Finding {
        badge: Badge::of(worst.verdict),
        title: format!("{nodes}: {}", worst.subject),
        figures: figures(worst)
            .map(|figures| place + &figures)
            .or(worst.explanation.as_ref().map(ToString::to_string)),
        cases: Vec::new(),
        is_open,
        blocks,
    })
}
