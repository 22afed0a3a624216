//! What the nodes' changes say together. Hosts drift independently, so every node's change counts as one
//! independent run: a slowdown that is too small to prove on one node is plain on many, and their spread
//! shows how far one node drifts.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::node::{NodeCaseResult, NodeResult};
use super::tolerance::WorkKind;
use crate::compare::comparison::Comparison;
use crate::compare::log_times::LogTimes;
use crate::compare::noise_model::NoiseModel;
use crate::compare::pipeline::{Options, compare_with_rate_share};
use crate::compare::summary::{CaseSummary, Summary};
use crate::compare::verdict::CaseVerdict;
use crate::model::{CaseId, CaseInfo, Percent, Recording, RecordingId, grouped};
use crate::stats;

const MIN_NODES: usize = 8;
/// This test's share of the error rate. The nodes' own comparisons use much less than the rest.
const SHARE: f64 = 0.1;
/// To stand out from its fleet, a node must differ by this many robust standard deviations of the changes...
const DEVIATIONS: f64 = 5.0;
/// ...and, where the whole fleet has slowed, by this much more time.
const MIN_EXCESS: Percent = Percent(0.05);

/// The lowest decile of a normal distribution lies this many standard deviations below its mean.
const DECILE_Z: f64 = 1.28;
/// No host has drifted further than this.
const MAX_DRIFT: Percent = Percent(0.50);

/// One case's change over the nodes, in logarithms.
struct Spread {
    typical: f64,
    /// A node within this of the usual change has changed with its fleet.
    tolerance: f64,
    /// The standard deviation of drift, estimated from the nodes that got faster. Slowdowns do not inflate
    /// it, on however many nodes. Nor does a gain that all share, or that of a few repaired nodes.
    drift: f64,
}

impl Spread {
    fn new(mut changes: Vec<f64>) -> Self {
        changes.sort_unstable_by(f64::total_cmp);
        let (typical, lower_decile) = (changes[(changes.len() - 1) / 2], changes[changes.len().div_ceil(10)]);
        Self {
            typical,
            tolerance: MIN_EXCESS.log().max(DEVIATIONS * stats::robust_deviation(&changes)),
            drift: (typical.min(0.0) - lower_decile).max(0.0) / DECILE_Z,
        }
    }
}

/// What explains a node's slowdown in one case.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// Hosts drift that far, as the other nodes show.
    Drift,
    Fleet,
    Node,
}

/// The joint comparison of the nodes that have the same hardware.
pub struct PooledComparison {
    /// The usual node before against the usual node afterwards.
    pub comparison: Comparison,
    /// The spread of each case, keyed by its address, since the nodes share one `CaseInfo` for each case.
    spreads: HashMap<*const CaseInfo, Spread>,
    slower: HashSet<CaseId>,
}

impl PooledComparison {
    /// One joint comparison for each kind of hardware, by the hardware's key.
    pub fn for_each_hardware(
        nodes: &[NodeResult],
        after_metadata: &[&Recording],
        options: &Options,
    ) -> BTreeMap<String, Self> {
        let kinds = grouped(
            after_metadata
                .iter()
                .zip(nodes)
                .map(|(metadata, node)| (metadata.hardware.key(), (*metadata, node))),
        );
        kinds.into_iter().map(|(key, nodes)| (key, Self::new(&nodes, options))).collect()
    }

    /// A base without noise makes the two-sample test a test of the mean change.
    fn new(nodes: &[(&Recording, &NodeResult)], options: &Options) -> Self {
        let compared = nodes.iter().flat_map(|(_, node)| &node.figures).filter(|case_result| {
            case_result.verdict.is_change()
                || matches!(case_result.verdict, CaseVerdict::Inconclusive | CaseVerdict::Unchanged)
        });
        let mut cases =
            grouped(compared.filter_map(|it| {
                Some((Arc::as_ptr(&it.info), (&it.info, it.base?.0.ln(), it.change()?.log())))
            }));
        cases.retain(|(_, nodes)| nodes.len() >= MIN_NODES);
        let mut spreads = HashMap::new();
        for (case, nodes) in &mut cases {
            let spread = Spread::new(nodes.iter().map(|(.., change)| *change).collect());
            // A few bad nodes would widen the interval enough to hide the change of all the others.
            nodes.retain(|(.., change)| (change - spread.typical).abs() <= spread.tolerance);
            spreads.insert(*case, spread);
        }
        let [base, head] = [0.0, 1.0].map(|weight| {
            let cases = cases.iter().map(|(_, nodes)| {
                let level = stats::median(nodes.iter().map(|(_, level, _)| *level));
                let logs = nodes.iter().map(|(.., change)| level + weight * change).collect();
                CaseSummary::from_times(CaseInfo::clone(nodes[0].0), LogTimes::from_logs(logs))
            });
            let id = RecordingId::of_content(weight.to_string());
            Summary::new(Recording { id, follow_up: None, ..nodes[0].0.clone() }, cases.collect())
        });
        let options = Options { noise_model: NoiseModel::Interleaved, ..options.clone() };
        let comparison = compare_with_rate_share(&base.into(), &head, &options, SHARE);
        let slower = comparison.cases.iter().filter(|case| case.time.verdict == CaseVerdict::Slower);
        Self { spreads, slower: slower.map(|case| case.info.id.clone()).collect(), comparison }
    }

    /// How much slower than it was `case_result` may be by drift alone. Steady work does not drift.
    pub fn drift(&self, case_result: &NodeCaseResult) -> Option<Percent> {
        let is_steady = matches!(WorkKind::new(&case_result.info, case_result.base?), WorkKind::Steady(_));
        let spread = self.spreads.get(&Arc::as_ptr(&case_result.info)).filter(|_| !is_steady)?;
        Some(Percent::from_log((DEVIATIONS * spread.drift).min(MAX_DRIFT.log())))
    }

    /// What explains the slowdown of `case_result`, which must be slower than it was.
    pub fn cause(&self, case_result: &NodeCaseResult) -> Cause {
        let Some((spread, change)) =
            self.spreads.get(&Arc::as_ptr(&case_result.info)).zip(case_result.change())
        else {
            return Cause::Node;
        };
        if self.slower.contains(&case_result.info.id) && change.log() - spread.typical <= spread.tolerance {
            Cause::Fleet
        } else if self.drift(case_result) >= Some(change) {
            Cause::Drift
        } else {
            Cause::Node
        }
    }
}
