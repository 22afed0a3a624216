//! How far a healthy link or node may lie from its peers, learned from how far the others lie.
//! docs/statistics.md gives the evidence for each figure.

use crate::model::{Bytes, CaseInfo, End, Nanos, Percent, Via};

/// The least slowdown of steady work that is a finding, unless the user says otherwise.
const DEFAULT_THRESHOLD: Percent = Percent(0.10);
/// No healthy link has taken this many times as long as the like links of its node...
const LINK_FACTOR: f64 = 1.4;
/// ...nor a healthy node this many times as long as its fleet, in uploads...
const UPLOAD_FACTOR: f64 = 1.45;
/// ...or in anything.
const NODE_FACTOR: f64 = 1.9;
/// A departure must be this many robust standard deviations...
const DEVIATIONS: f64 = 5.0;
/// ...or, where the factors above already allow for the differences between hosts, this many.
const DEVIATIONS_AMONG_HOSTS: f64 = 3.0;
/// The weight of the prior for the nodes' spread, in nodes. A few nodes alone say little of their spread.
const PRIOR_WEIGHT: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WorkKind {
    /// Long work on a GPU, over a link between GPUs, or over the network. The value is the prior standard
    /// deviation between healthy nodes.
    Steady(f64),
    /// A bulk copy from pinned memory.
    Upload,
    /// Other copies to and from the host, and operations so short that the calls dominate their time.
    Unsteady,
}

impl WorkKind {
    pub fn new(case: &CaseInfo, time: Nanos) -> Self {
        let is_one_copy = case.axes.rank_map.is_empty() && case.work.transfers.is_none();
        let is_bulk_copy = is_one_copy && !case.is_brief() && case.axes.size >= Some(Bytes::mib(16));
        let is_over_pcie = case.facts.get(CaseInfo::LINK).is_some_and(|link| link == "pcie");
        match case.route.map(|route| (route.via, route.from)) {
            Some((Via::HostLink, End::PINNED)) if is_bulk_copy => Self::Upload,
            Some((Via::HostLink | Via::Host, _)) => Self::Unsteady,
            _ if !case.is_long(time) => Self::Unsteady,
            Some((Via::Device | Via::PeerLink, _)) if !is_over_pcie => Self::Steady(0.03),
            _ => Self::Steady(0.06),
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Steady(_) => "long device, link and collective work",
            Self::Upload | Self::Unsteady => "host copies and short operations",
        }
    }

    /// How many times its fleet's usual time a healthy node may take, whatever that fleet's spread.
    pub fn healthy_factor(self) -> f64 {
        if self == Self::Upload { UPLOAD_FACTOR } else { NODE_FACTOR }
    }
}

/// What a departure has to exceed to be a finding. Both are logarithms.
#[derive(Clone, Copy)]
pub struct Tolerance {
    /// A departure must exceed this by more than its runs' noise.
    floor: f64,
    /// This bound comes from the departures of the others, which already include their runs' noise.
    spread: f64,
}

impl Tolerance {
    /// The least departure that is a finding, for runs of this standard error.
    pub fn min_slowdown(self, standard_error: f64) -> f64 {
        (self.floor + 2.0 * standard_error).max(self.spread)
    }
}

/// What is known of one class of cases before their spread is measured.
pub struct Tolerances {
    pub kind: WorkKind,
    pub nodes: usize,
    /// The user's threshold for steady work. It replaces the prior for the spread, but not the observed
    /// spread.
    pub threshold: Option<Percent>,
    /// The slowdown that the configuration always tolerates.
    pub min_slowdown: Percent,
}

impl Tolerances {
    /// The tolerance for a link among the like links of its node, given their robust standard deviation.
    pub fn for_links(&self, deviation: f64) -> Tolerance {
        Tolerance { floor: self.floor(deviation, LINK_FACTOR), spread: DEVIATIONS * deviation }
    }

    /// The tolerance for a node among its peers, given their robust standard deviation.
    pub fn for_nodes(&self, deviation: f64) -> Tolerance {
        let deviations =
            if matches!(self.kind, WorkKind::Steady(_)) { DEVIATIONS } else { DEVIATIONS_AMONG_HOSTS };
        Tolerance { floor: self.floor(deviation, self.kind.healthy_factor()), spread: deviations * deviation }
    }

    fn floor(&self, deviation: f64, healthy_factor: f64) -> f64 {
        let own = match (self.kind, self.threshold) {
            (WorkKind::Steady(_), Some(threshold)) => threshold.log(),
            (WorkKind::Steady(prior), None) => {
                let seen = (self.nodes.max(1) - 1) as f64;
                let variance =
                    (PRIOR_WEIGHT * prior.powi(2) + seen * deviation.powi(2)) / (PRIOR_WEIGHT + seen);
                (DEVIATIONS * variance.sqrt()).clamp(DEFAULT_THRESHOLD.log(), healthy_factor.ln())
            }
            (_, threshold) => healthy_factor.ln().max(threshold.map_or(0.0, Percent::log)),
        };
        own.max(self.min_slowdown.log())
    }
}
