//! Every node, with its findings, its limits and its figures.

use super::badge;
use super::picture::Picture;
use crate::compare::CaseVerdict;
use crate::compare::fleet::{Fleet, FleetMode, LimitCheck, NodeCaseResult, NodeResult, Scope};
use crate::model::{count, grouped, natural_order};
use crate::report::fleet::{check_figure, check_word, headline, remarks, sheet, upper_bound};
use crate::report::html::document::{Anchor, Badge, Block, Cell, Entry, Group, Listing, Row, Section, Table};
use crate::report::html::limits::{self, AS_CSV, AS_JSON, MOST_LIMIT_RESULTS, MOST_NODE_FIGURES};

const COLUMNS: [&str; 5] = ["Node", "Limits met", "Worst change in time", "Measured (UTC)", "Verdict"];
/// However many nodes there are, each may show at least this many figures.
const LEAST_FIGURES: usize = 6;
/// A group of up to this many nodes starts open.
const MOST_OPEN: usize = 64;

/// How many rows each node's tables may have.
struct Room {
    figures: usize,
    limits: usize,
}

pub fn section(fleet: &Fleet, picture: &Picture) -> Section {
    let nodes = fleet.nodes.len().max(1);
    let room = Room {
        figures: (MOST_NODE_FIGURES / nodes).max(LEAST_FIGURES),
        limits: (MOST_LIMIT_RESULTS / nodes).max(1),
    };
    let title = |node: &NodeResult| match (node.scope, node.verdict()) {
        (Scope::Fleet, _) => "The fleet as a whole",
        (Scope::Group, _) => "Jobs on several nodes",
        (Scope::Node, CaseVerdict::Unchanged) => "Nodes that are fine",
        (Scope::Node, _) => "Nodes that need attention",
    };
    let groups =
        grouped(fleet.nodes.iter().enumerate().map(|(position, node)| (title(node), (position, node))));
    let groups = groups.into_iter().map(|(title, mut members)| {
        members.sort_by_cached_key(|(_, node)| (node.verdict(), natural_order(&node.name)));
        let counts = Badge::tally(members.iter().map(|(_, node)| badge(node)));
        let entries = members.iter().map(|&(position, _)| entry(fleet, position, picture, &room));
        Group::new(title.to_owned(), counts, &COLUMNS, entries.collect()).open_if(members.len() <= MOST_OPEN)
    });
    let counts = Badge::tally(fleet.nodes.iter().map(badge));
    let listing = Listing {
        items: if fleet.nodes.iter().any(|node| node.scope == Scope::Group) {
            "nodes and jobs"
        } else {
            "nodes"
        },
        examples: "node12 or GPU 3",
        counts,
        groups: groups.collect(),
    };
    Section::new("all", "Each node", [Block::Listing(listing)])
}

fn entry(fleet: &Fleet, position: usize, picture: &Picture, room: &Room) -> Entry {
    let node = &fleet.nodes[position];
    let findings = node.findings.iter().map(|finding| {
        let case = upper_bound(fleet.titles, finding).map(|(words, id)| format!("{words} {id}"));
        let parts: Vec<_> =
            [Some(headline(finding)), finding.explanation.as_ref().map(ToString::to_string), case]
                .into_iter()
                .flatten()
                .collect();
        (Badge::of(finding.verdict), parts.join("; "))
    });
    let remarks = remarks(fleet, node).into_iter().map(|remark| (Badge::NOTE, remark));
    let mut blocks = Vec::new();
    blocks.extend((!node.hardware.is_empty()).then(|| Block::caption(&node.hardware)));
    blocks.extend(limits::remarks(findings.chain(remarks)));
    blocks.extend(figures(fleet, position, picture, room.figures));
    blocks.extend(limit_results(node, room.limits));

    let met = node.checks.iter().filter(|check| check.verdict.is_passing()).count();
    let changes =
        node.figures.iter().filter(|figure| !figure.info.is_brief()).filter_map(NodeCaseResult::change);
    let subjects: Vec<_> = node
        .findings
        .iter()
        .flat_map(|it| {
            [it.subject.clone()].into_iter().chain(it.explanation.as_ref().map(ToString::to_string))
        })
        .collect();
    Entry {
        anchor: Some(Anchor::Node(position)),
        keywords: format!("{} {}", node.hardware, subjects.join(" ")),
        item: Some((node.verdict(), None)),
        cells: vec![
            Cell::text(&node.name),
            Cell::maybe(Some(node.checks.len()).filter(|&all| all > 0), |all| {
                Cell::Figure(format!("{met} of {all}"))
            }),
            Cell::maybe(changes.max_by(|a, b| a.0.total_cmp(&b.0)), Cell::Change),
            Cell::maybe(node.time, Cell::Date),
            Cell::Verdict(badge(node)),
        ],
        is_open: false,
        blocks,
    }
}

/// The node's figures that the overview charts show, and then the worst of the others.
fn figures(fleet: &Fleet, position: usize, picture: &Picture, most: usize) -> Vec<Block> {
    let rank = |figure: &NodeCaseResult| {
        let urgency =
            if figure.time.is_none() { figure.verdict } else { figure.verdict.min(CaseVerdict::Accepted) };
        (!picture.shows(position, figure), urgency, -figure.change().map_or(0.0, |change| change.0))
    };
    let mut ranked: Vec<_> =
        fleet.nodes[position].figures.iter().map(|figure| (rank(figure), figure)).collect();
    ranked.sort_by(|(a, _), (b, _)| (a.0, a.1).cmp(&(b.0, b.1)).then(a.2.total_cmp(&b.2)));
    let (shown, left_out) = limits::first(&ranked, most, "node's figures", AS_CSV);
    let rows = shown.iter().map(|&(_, figure)| {
        let word = if figure.verdict == CaseVerdict::Unchanged { "fine" } else { figure.verdict.label() };
        Row::new([
            Cell::case(fleet.titles, &figure.info, None),
            Cell::quoted(&figure.info, figure.time),
            Cell::quoted(&figure.info, figure.base),
            Cell::maybe(figure.change(), Cell::Change),
            Cell::maybe(figure.limit, |limit| Cell::Figure(limit.to_string())),
            Cell::Verdict(Badge { verdict: figure.verdict, word }),
        ])
    });
    let base = if fleet.question == FleetMode::Upgrade { "Before" } else { "A healthy node" };
    let table = Table::new(["Case", "This node", base, "Change in time", "Limit", "Verdict"], rows);
    table.into_block().into_iter().chain(left_out).collect()
}

fn limit_results(node: &NodeResult, most: usize) -> Option<Block> {
    let checks = sheet(node);
    let (shown, left_out) = limits::first(&checks, most, "limits", AS_JSON);
    let row = |check: &&LimitCheck| {
        Row::new([
            Cell::text(format!("{} for {}", check.limit.bound, check.limit.cases.as_str())),
            Cell::Verdict(Badge { verdict: check.verdict, word: check_word(check) }),
            Cell::Text(check_figure(check)),
        ])
    };
    let table = Table::new(["Limit", "Result", "Worst figure"], shown.iter().map(row)).into_block()?;
    Some(Block::fold(format!("Its {}", count(checks.len(), "limit")), [table].into_iter().chain(left_out)))
}
