//! Cases that failed on a node, or that its peers measured and it did not.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::component::classify_link;
use super::node::{NodeCaseResult, NodeFinding};
use super::peer_outliers::Column;
use crate::compare::compact_summary::{CaseLevel, CompactSummary};
use crate::compare::machine_grouping::find_recent_corruption;
use crate::compare::verdict::CaseVerdict;
use crate::model::{CaseId, CaseInfo, Titles, count};

/// The test that a case belongs to: one run of another tool's program or, for hiplab's own cases, the suite.
pub fn get_test_key(id: &CaseId) -> (&str, Option<&str>) {
    (id.suite(), id.get("collective").or(id.get("test")))
}

fn build_finding(
    node: &CompactSummary,
    verdict: CaseVerdict,
    cases: Vec<(&Arc<CaseInfo>, impl ToString)>,
) -> Option<NodeFinding> {
    let (first, why) = cases.first()?;
    let titles = Titles::new(&node.metadata.hardware);
    let subject = match cases.len() {
        1 => titles.case(first),
        several => format!("{}, and {}", titles.case(first), count(several - 1, "more case")),
    };
    let (explanation, cases) = (
        why.to_string(),
        cases.iter().map(|(info, _)| NodeCaseResult::from_verdict(info, verdict)).collect(),
    );
    Some(NodeFinding { explanation: Some(explanation.into()), cases, ..NodeFinding::new(verdict, subject) })
}

pub fn find_failures(node: &CompactSummary) -> Option<NodeFinding> {
    build_finding(node, CaseVerdict::Failed, node.failures().collect())
}

/// A doubt, if one of a machine's `recordings` before the newest recently had wrong data. The recordings are
/// oldest first.
pub fn find_earlier_corruption(recordings: &[CompactSummary]) -> Option<String> {
    let (newest, older) = recordings.split_last()?;
    older.iter().find_map(|old| {
        let failures = old.failures().map(|(info, failure)| (&info.id, failure));
        let id = find_recent_corruption(failures, old.metadata.time, newest.metadata.time)?;
        let day = old.metadata.time.strftime("%F");
        Some(format!("it had wrong data in {id} on {day}; once the cause is repaired, remove that result"))
    })
}

/// A log shows a lost GPU only by its number of ranks.
pub fn find_lost_ranks(node: &CompactSummary, unmeasured: &[&Column]) -> Option<NodeFinding> {
    unmeasured.first().filter(|_| node.metadata.sampling.is_none())?;
    let ranks = |id: &CaseId| id.get("ranks")?.parse::<usize>().ok();
    let mut max = HashMap::new();
    for (info, _) in &node.cases {
        let own = max.entry(get_test_key(&info.id)).or_insert(None);
        *own = ranks(&info.id).max(*own);
    }
    let mut both = unmeasured
        .iter()
        .filter_map(|column| max.get(&get_test_key(&column.info.id))?.zip(ranks(&column.info.id)));
    let (own, typical) = both.find(|(own, typical)| own < typical)?;
    Some(NodeFinding::new(
        CaseVerdict::Missing,
        format!("it ran with {}, and its peers with {typical}", count(own, "rank")),
    ))
}

/// A doubt, if `node` lacks a whole test or most of the `common` cases that most nodes measured.
pub fn check_case_coverage(node: &CompactSummary, unmeasured: &[&Column], common: usize) -> Option<String> {
    unmeasured.first()?;
    if 2 * unmeasured.len() > common {
        return Some(format!(
            "it has only {} of the {} that its peers have",
            common - unmeasured.len(),
            count(common, "case")
        ));
    }
    let own: HashSet<_> = node.cases.iter().map(|(info, _)| get_test_key(&info.id)).collect();
    let (suite, name) =
        unmeasured.iter().map(|column| get_test_key(&column.info.id)).find(|test| !own.contains(test))?;
    Some(format!("it has no result of {}, which its peers ran", name.unwrap_or(suite)))
}

/// A finding for the cases of `unmeasured` that `node` was asked for. Most of `peers` measured them.
pub fn find_missing(
    node: &CompactSummary,
    unmeasured: &[&Column],
    peers: &[&CompactSummary],
) -> Option<NodeFinding> {
    unmeasured.first()?;
    let own: HashMap<_, _> =
        node.cases.iter().map(|(info, level_or_status)| (&info.id, level_or_status)).collect();
    // An import does not say what was asked for, so only a gap among like links shows a loss.
    let classes: HashSet<_> = node.cases.iter().map(|(info, _)| classify_link(info)).collect();
    let was_asked_for = |case: &CaseInfo, peer: &CompactSummary| match node.metadata.selection.profile {
        Some(_) => node.covers(&case.id, peer),
        None => classes.contains(&classify_link(case)) || !node.metadata.cut_runs.is_empty(),
    };
    let lacking = unmeasured.iter().filter_map(|column| match own.get(&column.info.id) {
        Some(CaseLevel::Skipped(why)) => Some((column.info, &**why)),
        None if was_asked_for(column.info, peers[column.cells[0].node]) => {
            Some((column.info, "its peers measured that, and it did not"))
        }
        _ => None,
    });
    build_finding(node, CaseVerdict::Missing, lacking.collect())
}
