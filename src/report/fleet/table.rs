//! A fleet's result for a terminal.

use super::{
    check_figure, check_word, command, headline, reach, remarks, sheet, unjudged, upper_bound, word,
};
use crate::compare::CaseVerdict;
use crate::compare::fleet::{Fleet, NodeFinding, NodeResult};
use crate::model::{Titles, count};
use crate::report::figures;
use crate::report::terminal::{Text, style};

/// Unless it is asked for all, a terminal shows this many nodes that need attention...
const MOST_NODES: usize = 30;
/// ...this many of the limits that each has not met...
const MOST_LIMITS: usize = 5;
/// ...and this many notes.
const MOST_NOTES: usize = 30;

pub fn table(fleet: &Fleet, every_node: bool) -> String {
    let mut text = Text::default();
    let most = |usual: usize| if every_node { usize::MAX } else { usual };
    fleet.disclaimer.iter().for_each(|disclaimer| text.note("note", disclaimer));
    fleet.differences.iter().for_each(|difference| text.note("changed", &difference.to_string()));
    text.gap();
    let (shown, quiet): (Vec<_>, Vec<_>) =
        fleet.nodes.iter().partition(|node| every_node || !node.findings.is_empty());
    text.up_to(most(MOST_NODES), "more node", &shown, |text, node| add_node(text, fleet, node, every_node));
    if !every_node {
        text.up_to(MOST_NODES, "more unjudged node", &unjudged(fleet), |text, line| {
            text.tagged("unjudged", style(CaseVerdict::NotComparable), line)
        });
    }
    text.gap();
    let warned: Vec<_> = quiet.iter().filter(|node| !node.warnings.is_empty()).collect();
    if let Some(first) = warned.first() {
        let others = if warned.len() > 1 {
            format!("; --all shows the warnings of {}", count(warned.len(), "node"))
        } else {
            String::new()
        };
        text.tagged(
            "warning",
            style(CaseVerdict::Inconclusive),
            &format!("{}: {}{others}", first.name, first.warnings[0]),
        );
    }
    let rerun_notes =
        figures::rerun_notes(fleet.findings().filter_map(|(_, finding)| command(fleet, finding)));
    let notes: Vec<_> = rerun_notes.into_iter().chain(fleet.notes.iter().map(ToString::to_string)).collect();
    text.up_to(most(MOST_NOTES), "more note", &notes, |text, note| text.note("note", note));
    text.gap();
    reach(fleet).iter().for_each(|sentence| text.line(sentence));
    text.line(&crate::report::fleet::format_summary(fleet));
    text.0
}

/// Adds the lines below a finding's headline: what it rests on, and the case that its figures are from.
pub fn add_evidence(text: &mut Text, titles: Titles, finding: &NodeFinding) {
    finding.explanation.iter().for_each(|why| text.note("", &why.to_string()));
    upper_bound(titles, finding).iter().for_each(|(words, id)| text.note("", &format!("{words} {id}")));
}

fn add_node(text: &mut Text, fleet: &Fleet, node: &NodeResult, every_limit: bool) {
    for finding in &node.findings {
        text.tagged(
            finding.verdict.name(),
            style(finding.verdict),
            &format!("{}: {}", node.name, headline(finding)),
        );
        add_evidence(text, fleet.titles, finding);
        command(fleet, finding).iter().for_each(|rerun| text.command(rerun));
    }
    if node.findings.is_empty() {
        text.tagged(word(node), style(node.verdict()), &format!("{}: {}", node.name, node.hardware));
    }
    let mut checks = sheet(node);
    checks.retain(|check| every_limit || !check.verdict.is_passing());
    text.up_to(if every_limit { usize::MAX } else { MOST_LIMITS }, "more limit", &checks, |text, check| {
        let limit = &check.limit;
        text.note(
            "",
            &format!(
                "{}: {} for {}: {}",
                check_word(check),
                limit.bound,
                limit.cases.as_str(),
                check_figure(check)
            ),
        );
    });
    remarks(fleet, node).iter().for_each(|remark| text.note("", remark));
}
