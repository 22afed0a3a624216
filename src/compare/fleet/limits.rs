//! Nodes against the limits that an operator has stated, and such limits made from good nodes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::component::classify_link;
use super::node::{LimitCheck, NodeCaseResult, NodeFinding, NodeResult};
use super::tolerance::WorkKind;
use crate::compare::compact_summary::{CaseLevel, CompactSummary, Level};
use crate::compare::verdict::CaseVerdict;
use crate::model::{Bound, Bytes, CaseInfo, IdGlob, Limit, Nanos, Percent, Rate, count, grouped};
use crate::stats;

/// A miss that the runs' noise explains still passes, up to this size...
const MAX_TOLERATED_EXCESS: Percent = Percent(0.02);
/// ...and no case passes whose noise leaves room for a miss of this.
const MAX_UNDETECTED_SLOWDOWN: Percent = Percent(0.20);
/// A limit is suspect if every node takes under this share of the time that it allows.
const LOOSE_SHARE: f64 = 0.15;
/// How much more time than the slowest good node a generated limit allows by default.
const DEFAULT_MARGIN: Percent = Percent(0.10);
/// Healthy hosts have been 61% apart, and a host at half speed must still fail clearly.
const MAX_HOST_FACTOR: f64 = 1.7;

/// Noise is allowed for by a one-sided t test at 95%. One run shows no noise, and counts as it is. With
/// two, that test would excuse almost any miss, so a large one needs only two standard errors.
fn test_limit(level: Level, most_time: Nanos) -> CaseVerdict {
    let excess = level.log - most_time.0.ln();
    let noise = if level.runs > 1 {
        stats::t_quantile(0.05, (level.runs - 1) as f64) * level.standard_error
    } else {
        0.0
    };
    // A figure that equals the limit to its last digit must not fail by rounding.
    if excess > noise + 1e-5 || excess - 2.0 * level.standard_error > MAX_UNDETECTED_SLOWDOWN.log() {
        CaseVerdict::Slower
    } else if excess > MAX_TOLERATED_EXCESS.log() || excess + noise > MAX_UNDETECTED_SLOWDOWN.log() {
        CaseVerdict::Inconclusive
    } else {
        CaseVerdict::Unchanged
    }
}

pub(super) struct LimitChecker {
    limits: Vec<Arc<Limit>>,
    /// For each case, the positions of the limits whose globs match it. All nodes share one `CaseInfo` for a
    /// case.
    matches: HashMap<*const CaseInfo, Vec<usize>>,
}

impl LimitChecker {
    pub fn new(limits: &[Limit]) -> Self {
        Self { limits: limits.iter().cloned().map(Arc::new).collect(), matches: HashMap::new() }
    }

    /// Gives `result` its checks and `figures` their limits. Returns the positions of those that miss one.
    pub fn check(
        &mut self,
        node: &CompactSummary,
        figures: &mut [NodeCaseResult],
        result: &mut NodeResult,
    ) -> Vec<usize> {
        let unmet = |limit: &Arc<Limit>| LimitCheck {
            limit: Arc::clone(limit),
            verdict: CaseVerdict::Missing,
            cases: 0,
            misses: 0,
            worst: None,
        };
        let mut checks: Vec<_> = self.limits.iter().map(|limit| (unmet(limit), f64::MIN)).collect();
        let (mut misses, mut inconclusive, mut tolerated, mut skipped) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (index, ((info, level_or_status), case_result)) in node.cases.iter().zip(figures).enumerate() {
            let matching = self.matches.entry(Arc::as_ptr(info)).or_insert_with(|| {
                (0..self.limits.len()).filter(|&limit| self.limits[limit].cases.matches(&info.id)).collect()
            });
            let &CaseLevel::Measured(level) = level_or_status else {
                skipped.extend(
                    (!matching.is_empty() && case_result.verdict == CaseVerdict::Skipped).then_some(info),
                );
                continue;
            };
            let mut strictest = None;
            for &limit in &*matching {
                let (check, max_excess) = &mut checks[limit];
                let bound = check.limit.bound;
                let Some(most_time) = bound.most_time(info) else { continue };
                let (verdict, excess) = (test_limit(level, most_time), level.time().0 / most_time.0);
                check.verdict = if check.cases == 0 { verdict } else { check.verdict.min(verdict) };
                check.cases += 1;
                check.misses += usize::from(verdict == CaseVerdict::Slower);
                if excess > *max_excess {
                    (*max_excess, check.worst) =
                        (excess, bound.reached(info, level.time()).map(|it| (Arc::clone(info), it)));
                }
                if strictest.is_none_or(|(max, _)| excess > max) {
                    (strictest, case_result.limit) = (Some((excess, verdict)), Some(bound));
                }
            }
            let Some((excess, verdict)) = strictest else { continue };
            case_result.verdict =
                if case_result.base.is_some() { case_result.verdict.min(verdict) } else { verdict };
            match verdict {
                CaseVerdict::Slower => misses.push(index),
                CaseVerdict::Inconclusive => inconclusive.push(&info.id),
                _ => tolerated.extend((excess > 1.0 + 1e-5).then_some(&info.id)),
            }
        }
        let describe = |what: &str, ids: Vec<_>| {
            ids.first().map(|id| format!("{what} {}, such as {id}", count(ids.len(), "case")).into())
        };
        result
            .inconclusive_reasons
            .extend(describe("its runs vary too much to tell whether it meets the limit of", inconclusive));
        result.warnings.extend(describe("by less than its runs' noise, it misses the limit of", tolerated));
        // A library may lack a whole kind of case, but one link of many is not skipped without a cause.
        let measured = node.cases.iter().filter(|(_, level_or_status)| {
            !skipped.is_empty() && matches!(level_or_status, CaseLevel::Measured(_))
        });
        let classes: HashSet<_> = measured.map(|(info, _)| classify_link(info)).collect();
        let links = skipped.iter().filter(|info| classes.contains(&classify_link(info)));
        result.inconclusive_reasons.extend(describe(
            "it skipped some of the links that have a limit:",
            links.map(|info| &info.id).collect(),
        ));
        result.warnings.extend(describe(
            "its limits also match skipped cases:",
            skipped.iter().map(|info| &info.id).collect(),
        ));
        result.checks = checks.into_iter().map(|(check, _)| check).collect();
        misses
    }

    /// A limit that applies to no case that a node measured is never a pass. If other nodes measured such a
    /// case, this node lacks it. If none did, the limit may be misspelt, and gets a note.
    pub fn report_gaps(&self, nodes: &mut [NodeResult]) -> Vec<String> {
        let mut met = HashMap::<String, HashSet<usize>>::new();
        // A host's single log and the logs of its pairs hold different tests.
        let hosts = |node: &NodeResult| {
            if node.hosts.is_empty() { vec![node.name.clone()] } else { node.hosts.clone() }
        };
        let mut is_used = vec![false; self.limits.len()];
        for node in &*nodes {
            let own = (0..node.checks.len()).filter(|&limit| node.checks[limit].cases > 0);
            own.clone().for_each(|limit| is_used[limit] = true);
            hosts(node).into_iter().for_each(|host| met.entry(host).or_default().extend(own.clone()));
        }
        for node in &mut *nodes {
            let (hosts, checks) = (hosts(node), std::mem::take(&mut node.checks));
            let (mut unmeasured, mut unused) = (Vec::new(), Vec::new());
            for (limit, check) in checks.into_iter().enumerate() {
                let is_met_elsewhere =
                    check.cases == 0 && hosts.iter().all(|host| met[host].contains(&limit));
                if check.cases == 0 && !is_met_elsewhere {
                    if is_used[limit] { &mut unmeasured } else { &mut unused }.push(Arc::clone(&check.limit));
                }
                node.checks.extend((!is_met_elsewhere).then_some(check));
            }
            let describe = |limits: &[Arc<Limit>]| match limits {
                [] => None,
                [only] => Some(format!("it measured nothing for the limit on `{}`", only.cases.as_str())),
                [first, ..] => Some(format!(
                    "it measured nothing for {} limits, such as that on `{}`",
                    limits.len(),
                    first.cases.as_str()
                )),
            };
            let is_broken = node.verdict() < CaseVerdict::Slower;
            node.findings.extend(
                describe(&unmeasured)
                    .filter(|_| !is_broken)
                    .map(|why| NodeFinding::new(CaseVerdict::Missing, why)),
            );
            node.inconclusive_reasons.extend(describe(&unused).map(Into::into));
        }
        let matched: HashSet<_> = self.matches.values().flatten().collect();
        let unused = self.limits.iter().enumerate().filter(|(limit, _)| !is_used[*limit]);
        let note = |(index, limit): (usize, &Arc<Limit>)| {
            let why = match limit.bound {
                _ if !matched.contains(&index) => "matches no case; `hiplab report FILE` shows the ids",
                Bound::MinBusRate(_) => {
                    "matches no measured case that has a busbw; `min` limits the plain rate"
                }
                Bound::MinRate(_) => "matches no measured case that has a size; `max` limits the time",
                Bound::MaxTime(_) => "matches no measured case",
            };
            format!("the limit on `{}` {why}", limit.cases.as_str())
        };
        unused.map(note).collect()
    }

    /// A note on each limit that no node comes near, as when Gb/s was written for GB/s.
    pub fn report_loose_limits(nodes: &[NodeResult]) -> Vec<String> {
        let shares = nodes.iter().flat_map(|node| &node.checks).filter_map(|check| {
            let (info, case_result) = check.worst.as_ref()?;
            Some((
                Arc::as_ptr(&check.limit),
                (check, case_result.most_time(info)?.0 / check.limit.bound.most_time(info)?.0),
            ))
        });
        let loose = grouped(shares)
            .into_iter()
            .filter(|(_, nodes)| nodes.iter().all(|(_, share)| *share < LOOSE_SHARE));
        let note = |(_, nodes): (_, Vec<(&LimitCheck, _)>)| {
            let Limit { cases, bound } = &*nodes[0].0.limit;
            format!(
                "every node is far within the limit on `{}`, {bound}; see that its unit is right",
                cases.as_str()
            )
        };
        loose.map(note).collect()
    }
}

/// A limit for each case that all of `good` measured, apart from brief ones. `margin` is how much more time
/// than the slowest of them it allows. By default, work that depends on the host also gets room for the
/// differences between healthy hosts.
pub fn generate_limits(good: &[&NodeResult], margin: Option<Percent>) -> Vec<Limit> {
    let figures =
        good.iter().flat_map(|node| node.figures.iter().map(move |case_result| (node.scope, case_result)));
    let cases =
        grouped(figures.filter_map(|(scope, it)| Some(((&it.info.id, scope), (&it.info, it.time?.0)))));
    let mut max_times = Vec::new();
    for ((_, scope), times) in cases {
        let info = times[0].0;
        if info.is_brief() || times.len() < good.iter().filter(|node| node.scope == scope).count() {
            continue;
        }
        let (slowest, typical) =
            (times.iter().fold(0.0, |max, it| it.1.max(max)), stats::median(times.iter().map(|it| it.1)));
        let room = match WorkKind::new(info, Nanos(typical)) {
            kind @ (WorkKind::Upload | WorkKind::Unsteady) if margin.is_none() => {
                kind.healthy_factor().min(MAX_HOST_FACTOR)
            }
            _ => 1.0,
        };
        max_times
            .push((info, Nanos((slowest * (1.0 + margin.unwrap_or(DEFAULT_MARGIN).0)).max(typical * room))));
    }
    // A glob also selects the ids below it, so a case's limit would wrongly apply to the cases below that
    // case.
    let above: HashSet<_> = max_times
        .iter()
        .flat_map(|(info, _)| {
            let id = info.id.as_str();
            id.match_indices('/').map(move |(end, _)| &id[..end])
        })
        .collect();
    let limit = |&(info, time): &(&Arc<CaseInfo>, Nanos)| {
        let rates = [Bound::MinBusRate(Rate(1.0)), Bound::MinRate(Rate(1.0))];
        let rate = rates
            .into_iter()
            .find_map(|bound| bound.reached(info, time))
            .filter(|_| info.work.bytes >= Some(Bytes::mib(1)));
        Limit { cases: IdGlob::exact(&info.id), bound: rate.unwrap_or(Bound::MaxTime(time)) }
    };
    max_times.iter().filter(|(info, _)| !above.contains(info.id.as_str())).map(limit).collect()
}
