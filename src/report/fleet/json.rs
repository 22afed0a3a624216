//! A fleet's result as JSON. Programs rely on these fields: add to them, never change one.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::{check_word, remarks, summary};
use crate::compare::fleet::{Fleet, LimitCheck, NodeCaseResult, NodeResult, Scope};
use crate::compare::{CaseVerdict, Difference, ReproCommand};
use crate::model::{Nanos, Percent, six_digits};
use crate::report::json::Lines;

#[derive(Serialize)]
struct Case<'a> {
    id: &'a str,
    /// Present only where the case is not listed under its machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    machine: Option<&'a str>,
    verdict: CaseVerdict,
    base_ns: Option<Nanos>,
    head_ns: Option<Nanos>,
    change: Option<f64>,
    interval: Option<[f64; 2]>,
    gb_per_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    busbw_gb_per_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    limit: Option<String>,
}

impl<'a> Case<'a> {
    fn new(figure: &'a NodeCaseResult, machine: Option<&'a str>) -> Self {
        let rounded = |change: Percent| six_digits(change.0.min(1e300));
        Self {
            id: figure.info.id.as_str(),
            machine,
            verdict: figure.verdict,
            base_ns: figure.base.map(Nanos::stored),
            head_ns: figure.time.map(Nanos::stored),
            change: figure.change().map(rounded),
            interval: figure.interval.map(|ends| ends.map(rounded)),
            gb_per_s: figure.rate().map(six_digits),
            busbw_gb_per_s: figure.bus_rate().map(six_digits),
            limit: figure.limit.map(|bound| bound.to_string()),
        }
    }
}

fn check(check: &LimitCheck) -> Value {
    let (worst, figure) = check.worst.as_ref().map(|(info, figure)| (&info.id, figure.value())).unzip();
    json!({
        "cases": check.limit.cases, check.limit.bound.key(): check.limit.bound.value(),
        "result": check_word(check), "worst_case": worst, "figure": figure,
    })
}

#[derive(Serialize)]
struct Node<'a, Limits, Cases> {
    machine: &'a str,
    hardware: &'a str,
    time: Option<Timestamp>,
    verdict: CaseVerdict,
    remarks: Vec<String>,
    limits: Limits,
    cases: Cases,
}

fn nodes(fleet: &Fleet, are_groups: bool) -> Vec<impl Serialize> {
    let node = |node| {
        let node: &NodeResult = node;
        Node {
            machine: &node.name,
            hardware: &node.hardware,
            time: node.time,
            verdict: node.verdict(),
            remarks: remarks(fleet, node),
            limits: Lines(move || node.checks.iter().map(check)),
            cases: Lines(move || node.figures.iter().map(|figure| Case::new(figure, None))),
        }
    };
    fleet.nodes.iter().filter(|node| (node.scope == Scope::Group) == are_groups).map(node).collect()
}

#[derive(Serialize)]
struct Document<Findings, Cases, Nodes> {
    schema: u32,
    #[serde(flatten)]
    outcome: Value,
    findings: Findings,
    cases: Cases,
    nodes: Nodes,
    groups: Nodes,
}

#[derive(Serialize)]
struct Finding<'a, Cases> {
    #[serde(flatten)]
    about: Value,
    machine: &'a str,
    cases: Cases,
}

fn environment(differences: &[Difference]) -> Value {
    differences.iter().map(|it| json!({ "name": it.name, "base": it.base, "head": it.head })).collect()
}

pub fn document(fleet: &Fleet) -> String {
    let findings = fleet.findings().map(|(node, finding)| Finding {
        about: json!({
            "summary": summary(node, finding), "verdict": finding.verdict,
            "rerun": finding.repro_command.as_ref().map(ReproCommand::to_string),
            "rerun_note": finding.repro_command.as_ref().and_then(|rerun| rerun.note.as_ref()),
            "environment": environment(&node.differences), "warnings": node.warnings,
        }),
        machine: &node.name,
        cases: Lines(move || finding.cases.iter().map(|case| &case.info.id)),
    });
    let cases = || {
        fleet
            .findings()
            .flat_map(|(node, finding)| finding.cases.iter().map(|case| Case::new(case, Some(&node.name))))
    };
    let sensitivity = fleet
        .sensitivities()
        .into_iter()
        .map(|it| json!({ "work": it.work, "typical": it.typical, "worst": it.worst }));
    crate::report::json::text(&Document {
        schema: 1,
        outcome: json!({
            "verdict": fleet.verdict(), "summary": crate::report::fleet::format_summary(fleet), "disclaimer": fleet.disclaimer,
            "environment": environment(&fleet.differences), "notes": fleet.notes,
            "detectable": sensitivity.collect::<Value>(), "drain": fleet.hosts_to_drain(),
        }),
        findings: findings.collect::<Vec<_>>(),
        cases: Lines(cases),
        nodes: nodes(fleet, false),
        groups: nodes(fleet, true),
    })
}
