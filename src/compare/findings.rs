//! Changed cases, merged for a reader: "Uploads from pinned memory, 4 MiB to 1 GiB".

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::case_comparison::CaseComparison;
use super::grouping::{Group, GroupIndex, LinkDirection, compute_effect, find_common_gpu};
use super::latency_bandwidth_fit::{CostChange, SizeSeries};
use super::reason::Reason;
use super::repro_command::{ReproCommand, ReproCommandBuilder};
use super::size_range::{AffectedSizes, SizeIndex};
use super::verdict::{Basis, CaseVerdict};
use crate::model::{CaseId, DeviceId, FailureKind, MetricKind, Titles, count, grouped};

/// What kind of change a finding is, or why its cases failed.
#[derive(Clone, Debug)]
pub enum Explanation {
    Reason(Reason),
    Cost(CostChange),
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub verdict: CaseVerdict,
    /// None if the finding is about the cases' times or their results, and not about a metric.
    pub metric: Option<MetricKind>,
    /// Which cases these are, in plain words.
    pub title: String,
    /// Positions among the comparison's cases.
    pub members: Vec<usize>,
    /// The member with the median change, whose figures are shown for the finding.
    pub typical: usize,
    pub band: Option<AffectedSizes>,
    pub explanation: Option<Explanation>,
    /// A command that measures just these cases.
    pub repro_command: ReproCommand,
}

impl Finding {
    /// Its verdict, for a reader.
    pub fn label(&self) -> &'static str {
        if self.metric.is_some() { self.verdict.metric_label() } else { self.verdict.name() }
    }
}

/// Returns the findings, worst first. `create_builder` is called only if there are any.
pub(super) fn group_findings<'a>(
    cases: &'a [CaseComparison],
    titles: Titles,
    create_builder: impl FnOnce() -> ReproCommandBuilder<'a>,
) -> Vec<Finding> {
    let is_finding = |verdict: CaseVerdict| verdict.fails_gate() || verdict.is_change();
    let has_finding = |kind: &MetricKind| {
        cases
            .iter()
            .filter_map(|case| case.find_metric(*kind))
            .any(|metric| is_finding(metric.result.verdict))
    };
    let kinds: Vec<_> = MetricKind::ALL.iter().copied().filter(has_finding).collect();
    if kinds.is_empty() && !cases.iter().any(|case| is_finding(case.time.verdict)) {
        return Vec::new();
    }
    let repro_commands = &create_builder();
    // A metric is the narrower diagnosis, so it comes before the times that it may explain.
    let mut findings = Vec::new();
    for kind in kinds {
        let view = |(index, case): (usize, &CaseComparison)| Some((index, case.to_metric_view(kind)?));
        let (indices, views): (Vec<_>, Vec<_>) = cases.iter().enumerate().filter_map(view).unzip();
        findings.extend(
            group_cases(&Context::new(titles, &views, Some(kind), repro_commands)).into_iter().map(
                |finding| Finding {
                    members: finding.members.iter().map(|&case| indices[case]).collect(),
                    typical: indices[finding.typical],
                    ..finding
                },
            ),
        );
    }
    findings.extend(group_cases(&Context::new(titles, cases, None, repro_commands)));
    findings.sort_by_key(|finding| finding.verdict);
    findings
}

/// The findings among the context's cases. Their members are positions in `context.cases`.
fn group_cases(context: &Context) -> Vec<Finding> {
    let (cases, mut findings) = (context.cases, group_by_cause(context));
    if cases.iter().any(|case| matches!(case.time.verdict, CaseVerdict::Slower | CaseVerdict::Faster)) {
        let index = context.metric.is_none().then(|| GroupIndex::new(cases));
        for verdict in [CaseVerdict::Slower, CaseVerdict::Faster] {
            let groups = index
                .as_ref()
                .map_or_else(|| group_by_work(cases, verdict), |index| index.build_groups(verdict));
            let mut changed: Vec<_> =
                groups.into_iter().map(|group| build_finding(context, verdict, group)).collect();
            changed.sort_by(|a, b| {
                compute_effect(&cases[b.typical], verdict)
                    .total_cmp(&compute_effect(&cases[a.typical], verdict))
            });
            findings.extend(changed);
        }
    }
    findings
}

/// Groups the cases whose metric changed. One leak or stall affects many cases, each in proportion to its
/// calls, so the amounts do not tell faults apart as changes in time do. The groups are by suite, except that
/// all transfers among ranks share one.
fn group_by_work(cases: &[CaseComparison], verdict: CaseVerdict) -> Vec<Group<'_>> {
    let changed = cases.iter().enumerate().filter(|(_, case)| case.time.verdict == verdict);
    let kinds = changed.map(|(index, CaseComparison { info, .. })| {
        let moves_data = info.axes.size.is_some();
        let is_among_ranks = moves_data && !info.axes.rank_map.is_empty();
        (((!is_among_ranks).then(|| info.id.suite()), moves_data), index)
    });
    grouped(kinds)
        .into_iter()
        .map(|(_, members)| Group { members, distinguishing_axes: None, others: Vec::new() })
        .collect()
}

/// Look-up tables that are built once, since there can be as many findings as cases.
struct Context<'a> {
    titles: Titles,
    /// The comparison's cases, in terms of `metric` if there is one.
    cases: &'a [CaseComparison],
    metric: Option<MetricKind>,
    repro_commands: &'a ReproCommandBuilder<'a>,
    size_series: SizeSeries<'a>,
    size_index: SizeIndex<'a>,
    /// The brief cases of each series that look changed, which a finding's command measures again too.
    candidates: HashMap<&'a str, Vec<&'a CaseId>>,
    /// The devices at the other end of each GPU's pairs.
    peers: HashMap<(LinkDirection, DeviceId), BTreeSet<DeviceId>>,
}

impl<'a> Context<'a> {
    fn new(
        titles: Titles,
        cases: &'a [CaseComparison],
        metric: Option<MetricKind>,
        repro_commands: &'a ReproCommandBuilder,
    ) -> Self {
        let mut peers = HashMap::<_, BTreeSet<_>>::new();
        for way in [LinkDirection::Into, LinkDirection::OutOf] {
            for (gpu, peer) in cases.iter().filter_map(|case| way.ends(case)) {
                peers.entry((way, gpu)).or_default().insert(peer);
            }
        }
        let mut candidates = HashMap::<_, Vec<_>>::new();
        for case in cases.iter().filter(|case| case.time.is_screening_candidate()) {
            candidates.entry(case.info.series()).or_default().push(&case.info.id);
        }
        // Only a time can be split into a latency and a cost per byte.
        let size_series = SizeSeries::new(if metric.is_none() { cases } else { &[] });
        Self {
            titles,
            cases,
            metric,
            repro_commands,
            size_series,
            size_index: SizeIndex::new(cases),
            candidates,
            peers,
        }
    }
}

/// Failed, missing and accepted cases, by suite and by their cause or reason.
fn group_by_cause(context: &Context) -> Vec<Finding> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    let has_cause = |verdict| verdict <= CaseVerdict::Missing || verdict == CaseVerdict::Accepted;
    for (index, case) in context.cases.iter().enumerate().filter(|(_, case)| has_cause(case.time.verdict)) {
        // Failures of one kind have one cause, wherever in their cases they were. Reasons hold floats, so the
        // key of any other is its debug form.
        let (failure_kind, reason) = match &case.time.reason {
            Some(Reason::Failed(failure)) => (Some(failure.kind), String::new()),
            reason => (None, format!("{reason:?}")),
        };
        // Where a suite is a list of operations, corruption in two of them is two faults.
        let is_corrupt = failure_kind == Some(FailureKind::Corrupt);
        let operation =
            case.info.id.segments().nth(1).filter(|segment| is_corrupt && segment.starts_with("op="));
        groups
            .entry((case.time.verdict, case.info.id.suite(), operation, (failure_kind, reason)))
            .or_default()
            .push(index);
    }
    let finding = |((verdict, _, _, _), members)| {
        build_finding(context, verdict, Group { members, distinguishing_axes: None, others: Vec::new() })
    };
    groups.into_iter().map(finding).collect()
}

fn build_finding(context: &Context, verdict: CaseVerdict, group: Group) -> Finding {
    let cases = context.cases;
    let mut by_effect = group.members.clone();
    by_effect
        .sort_by(|&a, &b| compute_effect(&cases[a], verdict).total_cmp(&compute_effect(&cases[b], verdict)));
    let typical = by_effect[by_effect.len() / 2];
    let explanation = match verdict {
        CaseVerdict::Slower | CaseVerdict::Faster if cases[typical].time.basis != Basis::Machine => {
            context.size_series.find_cost_change(&cases[typical]).map(Explanation::Cost)
        }
        _ => cases[typical].time.reason.clone().map(Explanation::Reason),
    };
    let own: Vec<_> = group.members.iter().map(|&case| &cases[case]).collect();
    let band = context.size_index.find_range(&own, verdict);
    // Only a scan's sizes lie close enough together to mark the edges.
    let edges = band.and_then(|band| band.edges()).filter(|_| own.iter().any(|case| case.info.is_scan));
    let title =
        format_title(context, &group, band) + &edges.map_or(String::new(), |edges| format!(", {edges}"));
    let mut members = [group.members, group.others].concat();
    members.sort_unstable();
    let series: BTreeSet<_> = own.iter().map(|case| case.info.series()).collect();
    let candidates = series.into_iter().filter_map(|name| context.candidates.get(name)).flatten().copied();
    let ids: Vec<_> = members.iter().map(|&case| &cases[case].info.id).chain(candidates).collect();
    Finding {
        verdict,
        metric: context.metric,
        title,
        typical,
        band,
        explanation,
        repro_command: context.repro_commands.build(&ids),
        members,
    }
}

fn format_title(context: &Context, group: &Group, band: Option<AffectedSizes>) -> String {
    let titles = context.titles;
    let members: Vec<_> = group.members.iter().map(|&case| &context.cases[case]).collect();
    if let [only] = members[..] {
        return titles.case(&only.info);
    }
    let series: Vec<_> = grouped(members.iter().map(|case| (case.info.series(), ())))
        .into_iter()
        .map(|(name, _)| name)
        .collect();
    let gpu = find_common_gpu(context.cases, &group.members);
    let omitted_keys: &[&str] = if gpu.is_some() { &["src", "dst", "row", "column"] } else { &[] };
    let mut parts =
        vec![titles.shared(&series, group.distinguishing_axes.as_deref().unwrap_or_default(), omitted_keys)];

    if let Some((way, gpu)) = gpu {
        let changed = members.iter().filter_map(|case| way.ends(case)).collect::<BTreeSet<_>>().len();
        let all = context.peers.get(&(way, gpu)).map_or(0, BTreeSet::len);
        let (which, way) = (
            if changed == all { "every pair" } else { "pairs" },
            if way == LinkDirection::Into { "into" } else { "out of" },
        );
        parts.push(format!("{which} {way} {} {gpu} ({})", titles.device(), count(changed, "pair")));
    }
    parts.extend(band.map(|band| band.to_string()));
    parts.extend(
        (!group.others.is_empty())
            .then(|| format!("and {} over those links", count(group.others.len(), "more case"))),
    );
    parts.join(", ")
}
