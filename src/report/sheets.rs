//! Any result as a sheet of figures for each machine, which is what CSV and Prometheus are made of.

use std::borrow::Cow;

use jiff::Timestamp;

use crate::compare::fleet::{Fleet, NodeCaseResult, Scope};
use crate::compare::{CaseInterner, CaseVerdict, Comparison, Verdict};
use crate::model::Recording;

pub struct Sheet<'a> {
    pub machine: &'a str,
    pub hardware: String,
    pub time: Option<Timestamp>,
    pub commit: Option<&'a str>,
    /// None where the machine was not judged, but only listed.
    pub verdict: Option<CaseVerdict>,
    pub figures: Cow<'a, [NodeCaseResult]>,
}

impl<'a> Sheet<'a> {
    pub fn listing(about: &'a Recording, figures: Vec<NodeCaseResult>) -> Self {
        Self {
            machine: &about.machine.name,
            hardware: about.hardware.to_string(),
            time: Some(about.time),
            commit: about.commit.as_deref(),
            verdict: None,
            figures: figures.into(),
        }
    }
}

pub fn of_comparison(comparison: &Comparison) -> Sheet<'_> {
    let catalogue = CaseInterner::default();
    let figures = comparison.cases.iter().map(|case| NodeCaseResult {
        verdict: case.overall_verdict(),
        ..NodeCaseResult::from_comparison(case, &catalogue)
    });
    let verdict = match comparison.verdict() {
        _ if comparison.is_listing() => None,
        Verdict::Pass => Some(CaseVerdict::Unchanged),
        Verdict::Regressed => Some(CaseVerdict::Slower),
        Verdict::Broken if comparison.count_by_verdict(CaseVerdict::Failed) > 0 => Some(CaseVerdict::Failed),
        Verdict::Broken => Some(CaseVerdict::Missing),
        Verdict::Suspected => Some(CaseVerdict::Inconclusive),
        Verdict::NotComparable => Some(CaseVerdict::NotComparable),
    };
    Sheet { verdict, ..Sheet::listing(&comparison.head.metadata, figures.collect()) }
}

pub fn of_fleet(fleet: &Fleet) -> Vec<Sheet<'_>> {
    let sheets = fleet.nodes.iter().map(|node| Sheet {
        machine: if node.scope == Scope::Fleet { "all nodes" } else { &node.name },
        hardware: node.hardware.clone(),
        time: node.time,
        commit: node.commit.as_deref(),
        verdict: Some(node.verdict()),
        figures: Cow::from(&node.figures),
    });
    sheets.collect()
}
