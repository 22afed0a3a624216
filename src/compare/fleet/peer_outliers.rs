//! Each link against the like links of its node, and each node against the other nodes of its hardware.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::component::{Component, classify_link};
use super::criteria::Criteria;
use super::node::NodeCaseResult;
use super::tolerance::{Tolerances, WorkKind};
use crate::compare::compact_summary::{CaseLevel, CompactSummary, Level};
use crate::compare::error_budget::SCREENING_THRESHOLD;
use crate::compare::noise_model::MIN_RUN_COUNT;
use crate::compare::verdict::CaseVerdict;
use crate::model::{BackendKind, CaseInfo, Nanos, Percent, grouped};
use crate::stats::{self, lower_median};

/// With fewer like links than this, a slow one cannot be told from the rest.
const MIN_LINKS: usize = 3;
/// A series of fewer sizes than this cannot tell a spike from a slowdown.
const MIN_SIZES: usize = 3;

/// What one node measured for a case.
pub struct Cell {
    pub node: usize,
    /// The case's position among that node's cases.
    index: usize,
    level: Level,
}

/// A case, and the nodes that measured it, in order.
pub struct Column<'a> {
    pub info: &'a Arc<CaseInfo>,
    pub cells: Vec<Cell>,
}

pub fn build_columns<'a>(nodes: &[&'a CompactSummary], criteria: &Criteria) -> Vec<Column<'a>> {
    let (mut columns, mut indices) = (Vec::new(), HashMap::new());
    for (node, trace) in nodes.iter().enumerate() {
        for (index, (info, level_or_status)) in trace.cases.iter().enumerate() {
            let &CaseLevel::Measured(level) = level_or_status else { continue };
            let column_index = *indices.entry(Arc::as_ptr(info)).or_insert_with(|| {
                columns.push(Column { info, cells: Vec::new() });
                columns.len() - 1
            });
            columns[column_index].cells.push(Cell { node, index, level });
        }
    }
    columns.retain(|column| !criteria.policy.ignores(&column.info.id));
    columns
}

/// One node's figures, in the order of its cases, and the positions of those that need reporting.
#[derive(Default)]
pub struct PeerResult {
    pub figures: Vec<NodeCaseResult>,
    /// Whether some case was compared with other nodes.
    pub has_peers: bool,
    /// Slower than the like links of the node.
    pub slow_links: Vec<usize>,
    /// Slower than the same case on other nodes.
    pub slow_cases: Vec<usize>,
    /// The cases that seem slower, but whose runs vary too much to tell.
    pub inconclusive: Vec<usize>,
    /// The cases that are slower in a single log, while their neighbouring sizes are not.
    pub spikes: Vec<usize>,
    /// A case in which this node is like most, though several others take clearly less time, and how much
    /// less.
    pub faster_peers: Option<(usize, Percent)>,
}

impl PeerResult {
    pub fn from_unevaluated(node: &CompactSummary) -> Self {
        let figures = node
            .cases
            .iter()
            .map(|(info, level_or_status)| NodeCaseResult::from_unevaluated(info, level_or_status));
        Self { figures: figures.collect(), ..Self::default() }
    }

    /// One run says nothing of its noise, so a slow size counts only if a neighbouring size is slow too. The
    /// largest size is exempt, since it runs for longest.
    fn exclude_spikes(&mut self) {
        let is_slow = |case_result: &NodeCaseResult| case_result.verdict == CaseVerdict::Slower;
        if !self.figures.iter().any(|case_result| is_slow(case_result) && case_result.runs < MIN_RUN_COUNT) {
            return;
        }
        let figures = &self.figures;
        let measured = (0..figures.len()).filter(|&at| figures[at].time.is_some());
        for (_, mut series) in grouped(measured.map(|at| (figures[at].info.series(), at))) {
            series.sort_by_key(|&at| figures[at].info.axes.size);
            let stretches = series.chunk_by(|&a, &b| is_slow(&figures[a]) == is_slow(&figures[b]));
            let lone =
                stretches.rev().skip(1).filter(|it| it.len() == 1 && series.len() >= MIN_SIZES).flatten();
            self.spikes.extend(lone.filter(|&&at| is_slow(&figures[at]) && figures[at].runs < MIN_RUN_COUNT));
        }
        self.spikes.iter().for_each(|&at| self.figures[at].verdict = CaseVerdict::Inconclusive);
        for slow in [&mut self.slow_links, &mut self.slow_cases] {
            slow.retain(|&at| is_slow(&self.figures[at]));
        }
    }
}

/// Judges the speed of each of `nodes`. `columns` holds their measurements.
pub fn evaluate(columns: &[Column], nodes: &[&CompactSummary], criteria: &Criteria) -> Vec<PeerResult> {
    let mut classes = BTreeMap::<_, Vec<_>>::new();
    columns.iter().for_each(|column| classes.entry(classify_link(column.info)).or_default().push(column));
    let mut peer_results: Vec<_> = nodes.iter().map(|node| PeerResult::from_unevaluated(node)).collect();
    let tester = PeerTester { nodes, criteria };
    classes.values().for_each(|class| tester.test_class(class, &mut peer_results));
    peer_results.iter_mut().for_each(PeerResult::exclude_spikes);
    peer_results
}

/// The cases of one class on one node.
struct Links<'a> {
    node: usize,
    /// Each measurement, with the usual log time of its case.
    cells: Vec<(&'a Cell, f64)>,
    /// How far the node's log times as a whole lie above the usual ones.
    node_offset: f64,
}

impl Links<'_> {
    fn offsets(&self) -> impl Iterator<Item = f64> {
        self.cells.iter().map(|(cell, typical)| cell.level.log - typical)
    }
}

/// The lower median. Of two values the faster then sets the standard, and one bad GPU of four, which is on
/// half of its node's links, does not.
fn compute_lower_median(values: impl Iterator<Item = f64>) -> f64 {
    lower_median(&mut values.collect::<Vec<_>>()).unwrap_or(0.0)
}

struct PeerTester<'a> {
    nodes: &'a [&'a CompactSummary],
    criteria: &'a Criteria,
}

impl PeerTester<'_> {
    /// The lower median of the nodes' values. Where each value is from a pair of hosts, a few bad hosts spoil
    /// most of them, so the median is first taken for each host.
    fn compute_node_median(&self, values: impl Iterator<Item = (usize, f64)>) -> f64 {
        if self.nodes[0].metadata.machine.hosts().count() == 1 {
            return compute_lower_median(values.map(|(_, value)| value));
        }
        let of_hosts = values.flat_map(|(node, value)| {
            self.nodes[node].metadata.machine.hosts().map(move |host| (host, value))
        });
        compute_lower_median(
            grouped(of_hosts).into_iter().map(|(_, values)| compute_lower_median(values.into_iter())),
        )
    }

    /// For each case, the log time to subtract so that what is slower by design is not blamed. With peers,
    /// that is the case's usual log time. Without, only a GPU's path to a distant CPU is known to be slower
    /// by design, so each GPU is judged by its fastest path.
    fn find_reference_levels(&self, class: &[&Column], has_peers: bool) -> Vec<f64> {
        let own: Vec<_> = class
            .iter()
            .map(|it| self.compute_node_median(it.cells.iter().map(|cell| (cell.node, cell.level.log))))
            .collect();
        if has_peers {
            return own;
        }
        let host_link = |column: &Column| {
            Component::new(column.info).filter(|component| matches!(component, Component::HostLink(_)))
        };
        let mut best = BTreeMap::<_, f64>::new();
        for (component, &log) in
            class.iter().zip(&own).filter_map(|(column, log)| Some((host_link(column)?, log)))
        {
            best.entry(component).and_modify(|best| *best = best.min(log)).or_insert(log);
        }
        class
            .iter()
            .zip(own)
            .map(|(column, log)| host_link(column).map_or(0.0, |component| log - best[&component]))
            .collect()
    }

    fn build_tolerances(&self, class: &[&Column], nodes: usize) -> Tolerances {
        let info = class[0].info;
        let time = Nanos(
            compute_lower_median(class.iter().flat_map(|column| &column.cells).map(|cell| cell.level.log))
                .exp(),
        );
        let is_host = self.nodes[0].metadata.hardware.backend == BackendKind::Host;
        let configured = class.iter().filter_map(|column| self.criteria.policy.threshold_of(&column.info.id));
        let min_slowdown = configured
            .chain(info.is_brief().then_some(SCREENING_THRESHOLD))
            .fold(0.0, |max, it| it.0.max(max));
        Tolerances {
            kind: if is_host { WorkKind::Unsteady } else { WorkKind::new(info, time) },
            nodes,
            threshold: self.criteria.threshold,
            min_slowdown: Percent(min_slowdown),
        }
    }

    fn test_class(&self, class: &[&Column], peer_results: &mut [PeerResult]) {
        let has_peers = class.iter().any(|column| column.cells.len() > 1);
        let typical = self.find_reference_levels(class, has_peers);
        let cells = class
            .iter()
            .zip(typical)
            .flat_map(|(column, typical)| column.cells.iter().map(move |cell| (cell.node, (cell, typical))));
        let mut nodes: Vec<_> =
            grouped(cells).into_iter().map(|(node, cells)| Links { node, cells, node_offset: 0.0 }).collect();
        nodes.iter_mut().for_each(|links| links.node_offset = compute_lower_median(links.offsets()));

        let within_nodes =
            nodes.iter().flat_map(|links| links.offsets().map(|above| (above - links.node_offset).abs()));
        let center = self.compute_node_median(nodes.iter().map(|links| (links.node, links.node_offset)));
        let between_nodes = self
            .compute_node_median(nodes.iter().map(|links| (links.node, (links.node_offset - center).abs())));
        let tolerances = self.build_tolerances(class, nodes.len());
        let of_links = tolerances.for_links(stats::MAD_SCALE * compute_lower_median(within_nodes));
        let of_nodes = tolerances.for_nodes(stats::MAD_SCALE * between_nodes);
        let is_component = class[0].info.route.is_none() || Component::new(class[0].info).is_some();

        // Steady work cannot be too fast, so several nodes far below the usual time show that the rest are
        // slow.
        let is_ahead = |node_offset: f64| {
            matches!(tolerances.kind, WorkKind::Steady(_)) && -node_offset > of_nodes.min_slowdown(0.0)
        };
        let ahead: Vec<_> = nodes
            .iter()
            .map(|links| links.node_offset)
            .filter(|&node_offset| has_peers && is_ahead(node_offset))
            .collect();
        let are_several = ahead.len() >= (nodes.len() / 8).max(2);
        let lead = are_several.then(|| Percent(-Percent::from_log(stats::median(ahead)).0));

        for Links { node, cells, node_offset } in nodes {
            let has_like_links = is_component && cells.len() >= MIN_LINKS;
            if !has_like_links && !has_peers {
                continue;
            }
            let peer_result = &mut peer_results[node];
            peer_result.has_peers |= has_peers;
            peer_result.faster_peers = peer_result
                .faster_peers
                .or(lead.filter(|_| !is_ahead(node_offset)).map(|lead| (cells[0].0.index, lead)));
            let typical_error = stats::median(cells.iter().map(|(cell, _)| cell.level.standard_error));
            for (&Cell { index, level, .. }, typical) in cells {
                let above = level.log - typical;
                // Each test is a departure, its standard error, its tolerance, and the log time that it
                // departs from.
                let as_link = has_like_links.then_some((
                    above - node_offset,
                    level.standard_error,
                    of_links,
                    typical + node_offset,
                ));
                let (of_node, error) =
                    if has_like_links { (node_offset, typical_error) } else { (above, level.standard_error) };
                let as_node = has_peers.then_some((of_node, error, of_nodes, typical));
                let case_result = &mut peer_result.figures[index];
                case_result.verdict = CaseVerdict::Unchanged;
                let mut is_inconclusive = false;
                for (test, slow) in
                    [(as_link, &mut peer_result.slow_links), (as_node, &mut peer_result.slow_cases)]
                {
                    let Some((departure, error, tolerance, expected)) = test else { continue };
                    case_result.base = Some(Nanos(expected.exp()));
                    case_result.detectable.get_or_insert(Percent::from_log(tolerance.min_slowdown(error)));
                    if departure > tolerance.min_slowdown(error) {
                        (case_result.verdict, is_inconclusive) = (CaseVerdict::Slower, false);
                        slow.push(index);
                        break;
                    }
                    if departure + 2.0 * error > tolerance.min_slowdown(0.0) {
                        case_result.verdict = CaseVerdict::Inconclusive;
                    }
                    is_inconclusive |=
                        departure > tolerance.min_slowdown(0.0) && !case_result.info.is_brief();
                }
                peer_result.inconclusive.extend(is_inconclusive.then_some(index));
            }
        }
    }
}
