//! The third stage: estimates each change, and how much of it may have another cause than the software.

use std::collections::HashMap;

use super::baseline_lookup::BaselineMatch;
use super::case_matching::{MatchedCase, collect_machine_times};
use super::controls::{DriftAllowance, MachineChange};
use super::evidence::{Analysis, Evidence, Observation};
use super::log_times::LogTimes;
use super::metric_scale::MetricScale;
use super::noise_model::{self, ChangeEstimate, NoiseModel};
use super::paired_test;
use super::summary::Summary;
use crate::model::{Bytes, MetricKind, RecordingId};
use crate::stats::{Estimate, Residuals};

/// The standard deviation by which a whole machine's CPUs are assumed to drift between two recordings.
const HOST_DRIFT: f64 = 0.08;
/// If other programs used over this share of the CPUs, they may have caused a recording's stalls and waits.
const MIN_CONFOUNDING_LOAD: f64 = 0.1;
/// No load brings a busy thread down to this share of a CPU.
const MAX_IDLE_CPU_USE: f64 = 0.1;

/// Another possible cause of a change.
#[derive(Clone)]
pub enum Confounder {
    Drift(DriftAllowance),
    ForeignLoad,
    /// The CPU time of an operation is unchanged, and only its waiting time differs.
    SameCpuTime,
}

pub struct EstimatedChange {
    pub change: ChangeEstimate,
    /// A further standard deviation that a change must stand out from, though the interval does not show it.
    pub extra_std_dev: f64,
    /// For an interleaved time: what it needs to have covariates, and to be one.
    pub covariate: Option<Covariate>,
    /// The confounder of a change in each direction.
    pub confounders: [Option<Confounder>; 2],
}

/// The two-sample estimate from all of a case's runs, including outliers.
pub struct Covariate {
    pub estimate: Estimate,
    pub residuals: Residuals,
    pub rounds: [Vec<u32>; 2],
}

impl Covariate {
    fn new(base: &LogTimes, head: &LogTimes) -> Option<Self> {
        Some(Self {
            estimate: noise_model::estimate_two_sample(base, head),
            residuals: Residuals::new(&base.logs, &head.logs)?,
            rounds: [base.rounds.clone(), head.rounds.clone()],
        })
    }
}

/// The standard deviation between machines at each size of each series.
pub struct MachineSpreads<'a>(HashMap<&'a str, Vec<(Option<Bytes>, f64)>>);

impl<'a> MachineSpreads<'a> {
    pub fn new(cases: &[MatchedCase<'a>]) -> Self {
        let mut spreads = HashMap::<_, Vec<_>>::new();
        for case in cases.iter().filter(|case| case.head.is_some()) {
            if let BaselineMatch::OtherMachines(entries) = &case.baseline {
                let spread = collect_machine_times(entries, case.info).map(|times| times.noise());
                spreads
                    .entry(case.info.series())
                    .or_default()
                    .extend(spread.map(|it| (case.info.axes.size, it)));
            }
        }
        Self(spreads)
    }
}

/// Estimates the changes of one analysis.
pub struct Estimator<'a> {
    head: &'a Summary,
    analysis: Analysis<'a>,
    noise_model: NoiseModel,
    /// The comparison's share of the error rate, which in a fleet is the share of the nodes that changed.
    rate_share: f64,
    spreads: &'a MachineSpreads<'a>,
    machine_changes: HashMap<&'a RecordingId, MachineChange<'a>>,
}

impl<'a> Estimator<'a> {
    pub fn new(
        head: &'a Summary,
        analysis: Analysis<'a>,
        noise_model: NoiseModel,
        rate_share: f64,
        spreads: &'a MachineSpreads<'a>,
    ) -> Self {
        Self { head, analysis, noise_model, rate_share, spreads, machine_changes: HashMap::new() }
    }

    /// Returns `None` if there are too few runs. `time_change` is the log change of the case's time, for a
    /// test of another metric.
    pub fn estimate_change(
        &mut self,
        observation: &Observation<'a>,
        time_change: Option<f64>,
    ) -> Option<EstimatedChange> {
        let Observation { case, entry, evidence, base, head, .. } = observation;
        let metric = observation.family.metric();
        let change = match (evidence, metric) {
            (Evidence::Paired | Evidence::Replayed, _) => paired_test::estimate_interleaved(base, head)?,
            (Evidence::OtherMachines, _) => self.estimate_other_machines(observation)?,
            (Evidence::Stored | Evidence::Confirmed, None) => {
                noise_model::estimate_stored(base, head, &entry.history)?
            }
            (Evidence::Stored | Evidence::Confirmed, Some(kind)) => {
                let change = noise_model::estimate_stored(base, head, &[base])?;
                ChangeEstimate { estimate: change.estimate.widened(MetricScale::new(kind).drift), ..change }
            }
        };
        let mut estimated =
            EstimatedChange { change, extra_std_dev: 0.0, covariate: None, confounders: [None, None] };
        match (evidence, metric) {
            (_, Some(kind)) => {
                estimated.confounders =
                    self.find_metric_confounders(observation, kind, &estimated.change, time_change);
            }
            (Evidence::Paired | Evidence::Replayed, None) => estimated.covariate = Covariate::new(base, head),
            (Evidence::OtherMachines, None) => {
                estimated.extra_std_dev = self.estimate_host_drift(observation)
            }
            (Evidence::Stored | Evidence::Confirmed, None) => {
                let host_drift = self.estimate_host_drift(observation);
                let machine = self.machine_changes.entry(&entry.source.metadata.id).or_insert_with(|| {
                    MachineChange::new(entry.source, self.head, |round| self.analysis.includes_round(round))
                });
                estimated.extra_std_dev =
                    host_drift.hypot(machine.estimate_unmeasured_drift(case.info, base.time()));
                estimated.confounders = [
                    machine.find_slowdown_allowance(case.info, &estimated.change),
                    machine.find_speedup_allowance(case.info, &estimated.change),
                ]
                .map(|allowance| allowance.map(Confounder::Drift));
            }
        }
        Some(estimated)
    }

    fn estimate_other_machines(&self, observation: &Observation) -> Option<ChangeEstimate> {
        let Observation { case, base, head, .. } = observation;
        let larger =
            self.spreads.0.get(case.info.series())?.iter().filter(|(size, _)| *size >= case.info.axes.size);
        let is_device_work = !self.head.is_host() && case.info.is_long_among_devices(base.time());
        let max_spread = larger.map(|(_, spread)| *spread).fold(0.0, f64::max);
        noise_model::estimate_other_machines(base, head, is_device_work, max_spread)
    }

    /// The standard deviation of the host's drift that the runs do not show.
    fn estimate_host_drift(&self, Observation { case, entry, head, .. }: &Observation) -> f64 {
        if self.noise_model == NoiseModel::Interleaved {
            0.0
        } else if self.head.is_host() {
            HOST_DRIFT + 0.5 * entry.source.foreign_load().max(self.head.foreign_load())
        } else if case.info.is_long_among_devices(head.time()) {
            0.0
        } else {
            // Hosts do not shift together, so this fades as more nodes show a change.
            noise_model::DRIFT_AMONG_NODES * (1.0 - self.rate_share).powi(4)
        }
    }

    fn find_metric_confounders(
        &self,
        observation: &Observation,
        kind: MetricKind,
        change: &ChangeEstimate,
        time_change: Option<f64>,
    ) -> [Option<Confounder>; 2] {
        let scale = MetricScale::new(kind);
        let is_load_sensitive = scale.is_machine_dependent()
            && matches!(observation.evidence, Evidence::Stored | Evidence::Confirmed);
        let [base_load, head_load] = [observation.entry.source, self.head].map(|variant| {
            (is_load_sensitive && variant.foreign_load() > MIN_CONFOUNDING_LOAD)
                .then_some(Confounder::ForeignLoad)
        });
        if kind != MetricKind::CpuTime {
            // Load lengthens a variant's stalls and waits.
            return [head_load, base_load];
        }
        // Load lowers the share of a CPU that a busy thread gets. An operation that only waits less keeps the
        // CPU busier, and one that waits longer leaves it freer.
        let base = scale.to_value(change.base.mean());
        let head = scale.to_value(change.head.mean()) * time_change.unwrap_or(0.0).exp();
        [
            (head <= base * scale.factor)
                .then_some(Confounder::SameCpuTime)
                .or(base_load.filter(|_| base > MAX_IDLE_CPU_USE)),
            (head * scale.factor >= base).then_some(Confounder::SameCpuTime).or(head_load),
        ]
    }
}
