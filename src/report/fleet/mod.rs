//! A fleet's result: the wording that all its formats share, and Markdown and JUnit.

mod json;
mod table;

use anyhow::{Result, bail};

pub(super) use self::table::add_evidence;
use super::{Format, csv, figures, junit, markdown, prometheus, sheets};
use crate::compare::fleet::{
    Fleet, FleetMode, LimitCheck, NodeCaseResult, NodeDiagnostic, NodeFinding, NodeResult, ReferenceKind,
    Scope, Sensitivity,
};
use crate::compare::{CaseVerdict, ReproCommand, Verdict};
use crate::model::{CaseId, Titles, count, grouped};

pub const FORMATS: [Format; 7] = [
    Format::Table,
    Format::Json,
    Format::Markdown,
    Format::Junit,
    Format::Csv,
    Format::Prometheus,
    Format::Hosts,
];

/// The table leaves out the nodes that are fine, unless `every_node`.
pub fn render(fleet: &Fleet, format: Format, every_node: bool) -> Result<String> {
    Ok(match format {
        Format::Table => table::table(fleet, every_node),
        Format::Json => json::document(fleet),
        Format::Markdown => page(fleet),
        Format::Junit => tests(fleet),
        Format::Csv => csv::table(sheets::of_fleet(fleet)),
        Format::Prometheus => prometheus::sheets(&sheets::of_fleet(fleet)).0,
        Format::Hosts => super::hosts(fleet.hosts_to_drain().into_iter()),
        Format::Bmf | Format::Gab => {
            bail!("--format {format} holds one machine's figures; for many, use json, csv or prometheus")
        }
    })
}

/// The figures of a finding's worst case, and how much more time it takes, if it has them.
pub(super) fn measured(finding: &NodeFinding) -> [String; 2] {
    let words = |(standard, worst): (ReferenceKind, &NodeCaseResult)| {
        let (info, time) = (&worst.info, worst.time?);
        let (figures, change) = match standard {
            ReferenceKind::Before => {
                let [own, before] = [time, worst.base?].map(|time| figures::quoted(info, time));
                (format!("{own} where it was {before} before"), worst.change()?)
            }
            ReferenceKind::Peers => {
                let [own, healthy] = [time, worst.base?].map(|time| figures::quoted(info, time));
                (format!("{own} where {healthy} is usual"), worst.change()?)
            }
            ReferenceKind::Limit => {
                let (limit, own) = (worst.limit?, worst.limit?.reached(info, time)?);
                (format!("{} where the limit is {limit}", own.labelled(info)), worst.excess()?)
            }
        };
        Some([figures, figures::change_with_interval(change, worst.interval)])
    };
    finding.standard.zip(finding.cases.first()).and_then(words).unwrap_or_default()
}

/// The finding's command, to show to people. An import's command compares a good node's command with the bad
/// one's, so a survey leaves it out.
pub(super) fn command<'a>(fleet: &Fleet, finding: &'a NodeFinding) -> Option<&'a ReproCommand> {
    finding.repro_command.as_ref().filter(|rerun| fleet.question == FleetMode::Upgrade || !rerun.is_imported)
}

/// "the host link of GPU 4, 24.0 GB/s where 48.0 GB/s is usual, 100% more time"
pub(super) fn headline(finding: &NodeFinding) -> String {
    let parts =
        [finding.subject.clone()].into_iter().chain(measured(finding)).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join(", ")
}

fn is_the_worst_of_several(finding: &NodeFinding) -> bool {
    finding.standard.is_some() && finding.cases.len() > 1
}

/// The case that a finding's figures are from: words such as "worst case: Peer copies, 64 MiB", and its id.
/// The words lack the title if the finding's subject has it.
pub(super) fn upper_bound(titles: Titles, finding: &NodeFinding) -> Option<(String, &CaseId)> {
    let worst = &finding.cases.first()?.info;
    let which = match finding.cases.len() {
        1 => "case",
        _ if is_the_worst_of_several(finding) => "worst case",
        _ => "first case",
    };
    let title = Some(titles.case(worst)).filter(|title| !finding.subject.contains(title));
    Some((title.map_or(format!("{which}:"), |title| format!("{which}: {title},")), &worst.id))
}

/// A finding in one line, for the formats that programs read.
fn summary(node: &NodeResult, finding: &NodeFinding) -> String {
    let place = if is_the_worst_of_several(finding) { "worst in" } else { "in" };
    let worst = finding.cases.first().map(|worst| format!("{place} {}", worst.info.id));
    let why = finding
        .explanation
        .iter()
        .map(ToString::to_string)
        .chain(worst)
        .reduce(|first, next| format!("{first}; {next}"));
    format!("{}: {}{}", node.name, headline(finding), why.map_or(String::new(), |why| format!(" ({why})")))
}

/// What a reader should know of a node besides its findings.
pub(super) fn remarks(fleet: &Fleet, node: &NodeResult) -> Vec<String> {
    let differences = node.differences.iter().map(|difference| match fleet.question {
        FleetMode::Upgrade => format!("changed: {difference}"),
        FleetMode::Survey => {
            let [usual, own] =
                [&difference.base, &difference.head].map(|value| value.as_deref().unwrap_or("unset"));
            format!("{} is {own} here, and {usual} on most nodes", difference.name)
        }
    });
    // That a broken node could not be judged goes without saying.
    let doubts = node
        .inconclusive_reasons
        .iter()
        .filter(|_| node.verdict() >= CaseVerdict::Slower)
        .map(ToString::to_string);
    let with_the_fleet =
        node.is_slower_with_fleet.then(|| "it has slowed with the rest of the fleet".to_owned());
    let warnings = node.warnings.iter().map(|warning| format!("warning: {warning}"));
    doubts.chain(with_the_fleet).chain(differences).chain(warnings).collect()
}

pub(super) fn word(node: &NodeResult) -> &'static str {
    match node.verdict() {
        CaseVerdict::Unchanged => "fine",
        CaseVerdict::NotComparable => "unjudged",
        verdict => verdict.name(),
    }
}

pub(super) fn check_word(check: &LimitCheck) -> &'static str {
    match check.verdict {
        CaseVerdict::Unchanged => "met",
        CaseVerdict::Slower => "missed",
        CaseVerdict::Missing => "unmeasured",
        _ => "inconclusive",
    }
}

/// A node's checks of its limits, worst first.
pub(super) fn sheet(node: &NodeResult) -> Vec<&LimitCheck> {
    let mut checks: Vec<_> = node.checks.iter().collect();
    checks.sort_by_key(|check| check.verdict);
    checks
}

/// "22.4 GB/s in peer_copy/…/size=64MiB; it is missed in 56 of 56 cases"
pub(super) fn check_figure(check: &LimitCheck) -> String {
    let Some((info, figure)) = &check.worst else { return "no case was measured".to_owned() };
    match (check.cases, check.misses) {
        (1, _) if info.id.as_str() == check.limit.cases.as_str() => figure.labelled(info),
        (1, _) => format!("{} in {}", figure.labelled(info), info.id),
        (cases, 0) => format!("{} in {}, the worst of {cases} cases", figure.labelled(info), info.id),
        (cases, misses) => {
            format!("{} in {}; it is missed in {misses} of {cases} cases", figure.labelled(info), info.id)
        }
    }
}

/// How small a fault would have shown, and what kind would not have.
pub(super) fn reach(fleet: &Fleet) -> Vec<String> {
    let sensitivities = fleet.sensitivities();
    let words = |Sensitivity { work, typical, worst }: &Sensitivity| {
        let [typical, worst] = [typical, worst].map(|bound| bound.capped());
        let rest =
            if worst == typical { String::new() } else { format!(" ({worst} in the least sensitive case)") };
        format!("{typical} more time in {work}{rest}")
    };
    let kinds = sensitivities.iter().map(words).reduce(|first, next| format!("{first}, and {next}"));
    let limits = fleet.nodes.iter().map(|node| node.checks.len()).max().unwrap_or(0);
    let nodes = fleet.nodes.iter().filter(|node| !node.figures.is_empty()).count();
    let blind_spot = match fleet.question {
        FleetMode::Upgrade => None,
        FleetMode::Survey if limits > 0 => {
            let at_most =
                if fleet.nodes.iter().all(|node| node.checks.len() == limits) { "" } else { "up to " };
            Some(format!("Each node was checked against {at_most}{}.", count(limits, "limit")))
        }
        FleetMode::Survey if kinds.is_none() => None,
        FleetMode::Survey if nodes == 1 => {
            Some("One node shows only a link that is unlike its others; --limits judges the rest.".to_owned())
        }
        FleetMode::Survey => {
            Some("A fault that most nodes share does not show; --limits finds it.".to_owned())
        }
    };
    kinds.map(|kinds| format!("These runs could have shown {kinds}.")).into_iter().chain(blind_spot).collect()
}

/// The nodes that have no finding and are not fine, gathered by their reasons.
pub(super) fn unjudged(fleet: &Fleet) -> Vec<String> {
    const MOST_NAMED: usize = 8;
    let nodes = fleet
        .nodes
        .iter()
        .filter(|node| node.scope == Scope::Node && node.verdict() == CaseVerdict::NotComparable);
    let line = |(why, names): (String, Vec<&str>)| {
        let rest = names
            .len()
            .checked_sub(MOST_NAMED + 1)
            .map_or(String::new(), |rest| format!(" and {} more", rest + 1));
        format!("{}{rest}: {why}", names[..names.len().min(MOST_NAMED)].join(", "))
    };
    grouped(nodes.map(|node| {
        (NodeDiagnostic::List(node.inconclusive_reasons.clone()).to_string(), node.name.as_str())
    }))
    .into_iter()
    .map(line)
    .collect()
}

fn finding_item(titles: Titles, node: &NodeResult, finding: &NodeFinding) -> String {
    let why = finding.explanation.as_ref().map_or(String::new(), |why| format!(" ({why})"));
    let item = markdown::item(finding.verdict.name(), &format!("{}: {}{why}", node.name, headline(finding)));
    let case = upper_bound(titles, finding).map_or(String::new(), |(words, id)| {
        format!("<br><sub>{} {}</sub>", markdown::text(&words), markdown::code(id.as_str()))
    });
    format!("{}{case}\n", item.trim_end())
}

fn page(fleet: &Fleet) -> String {
    let mut page = markdown::title(fleet.verdict(), &crate::report::fleet::format_summary(fleet));
    page.extend(fleet.disclaimer.map(markdown::disclaimer));
    let findings = fleet.findings().map(|(node, finding)| finding_item(fleet.titles, node, finding));
    let unjudged = unjudged(fleet).into_iter().map(|line| markdown::item("unjudged", &line));
    markdown::add(&mut page, findings.chain(unjudged).collect::<Vec<_>>().into_iter(), 40_000, "finding");
    let changes =
        fleet.differences.iter().map(|difference| markdown::item("changed", &difference.to_string()));
    let notes = reach(fleet).into_iter().chain(fleet.notes.iter().map(ToString::to_string));
    let remarks: Vec<_> = changes.chain(notes.map(|note| markdown::item("note", &note))).collect();
    markdown::add(&mut page, remarks.into_iter(), 8000, "remark");
    page
}

fn tests(fleet: &Fleet) -> String {
    let test = |node: &NodeResult| {
        let element = match node.verdict() {
            CaseVerdict::Unchanged => None,
            CaseVerdict::Slower => Some("failure"),
            _ => Some("error"),
        };
        let said = node.findings.iter().map(|finding| summary(node, finding)).chain(remarks(fleet, node));
        junit::Test(node.name.clone(), element, said.collect::<Vec<_>>().join("; "))
    };
    let is_a_test = |node: &&NodeResult| node.scope == Scope::Node || !node.findings.is_empty();
    let name = fleet.disclaimer.map_or("hiplab".to_owned(), |disclaimer| format!("hiplab ({disclaimer})"));
    junit::document(&name, &[("nodes", fleet.nodes.iter().filter(is_a_test).map(test).collect())].into())
}

/// "No-go; of 64 nodes, 1 broken, 2 slower, 61 fine."
pub fn format_summary(fleet: &Fleet) -> String {
    let nodes: Vec<_> = fleet.nodes.iter().filter(|node| node.scope == Scope::Node).collect();
    let having = |verdict: CaseVerdict| nodes.iter().filter(|node| node.verdict() == verdict).count();
    let is_fleet_wide = fleet.nodes.iter().any(|node| node.scope == Scope::Fleet);
    let lead = match (fleet.question, fleet.verdict()) {
        (FleetMode::Upgrade, Verdict::Pass) => "Go".to_owned(),
        (FleetMode::Upgrade, Verdict::NotComparable) => "No decision".to_owned(),
        (FleetMode::Upgrade, _) if is_fleet_wide => "No-go: slower across the fleet".to_owned(),
        (FleetMode::Upgrade, _) => "No-go".to_owned(),
        (FleetMode::Survey, Verdict::Pass) => "No finding".to_owned(),
        (FleetMode::Survey, Verdict::NotComparable) => "No finding, and no pass".to_owned(),
        (FleetMode::Survey, _) => count(fleet.findings().count(), "finding"),
    };
    let with_the_fleet =
        nodes.iter().filter(|node| node.is_slower_with_fleet && node.findings.is_empty()).count();
    let counts = [
        (having(CaseVerdict::Failed) + having(CaseVerdict::Missing), "broken or missing"),
        (
            having(CaseVerdict::Slower) - with_the_fleet,
            if is_fleet_wide { "slower than the rest" } else { "slower" },
        ),
        (with_the_fleet, "slower with the fleet"),
        (having(CaseVerdict::NotComparable), "not judged"),
        (having(CaseVerdict::Unchanged), if is_fleet_wide { "with nothing to show alone" } else { "fine" }),
    ];
    let counts =
        counts.iter().filter(|(nodes, _)| *nodes > 0).map(|(nodes, words)| format!(", {nodes} {words}"));
    format!("{lead}; of {}{}.", count(nodes.len(), "node"), counts.collect::<String>())
}
