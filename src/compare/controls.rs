//! What the controls say of a machine between a stored recording and a new one: how much of a
//! slowdown may be the machine's, and how much a faster machine could hide.
//! docs/drift.md gives the rules, and docs/statistics.md the evidence for them.

use super::noise_model::{self, ChangeEstimate};
use super::reason::{ControlledComponent, DriftSource};
use super::summary::{CaseSummary, Summary};
use crate::model::{CaseInfo, Clock, ControlKind, DeviceId, MemoryKind, Nanos, Route, Via};

/// A case is taken to move by the control's change times the ratio of their standard deviations between runs.
/// This is the largest such ratio.
const MAX_SENSITIVITY: f64 = 1.5;
/// The relative standard error of that estimate of a case's movement.
const SENSITIVITY_ERROR: f64 = 0.3;
/// Calls by the host clock have drifted by 4% with no control following. They are allowed this extra standard
/// deviation.
const UNMEASURED_DRIFT: f64 = 0.02;
/// If other programs' share of the CPUs has grown by more than this, threads have to wait for a CPU.
pub const MIN_LOAD_CHANGE: f64 = 0.25;
/// If other programs' share of the CPUs has grown by less than this, it does not explain a broken link.
const NEGLIGIBLE_LOAD_CHANGE: f64 = 0.10;
/// No healthy, idle host's link has drifted by this factor.
pub const BROKEN_LINK_FACTOR: f64 = 1.8;
/// A GPU's host link is an outlier if it has slowed by this factor more than those of the other GPUs.
const OUTLIER_LINK_FACTOR: f64 = 1.2;

/// One control's change.
pub struct ControlChange<'a> {
    pub kind: ControlKind,
    pub control: &'a CaseInfo,
    /// The logarithm of the control's time now over its time in the baseline.
    pub change: f64,
    /// Whether the change is significant at the 95% level.
    pub is_significant: bool,
    noise: f64,
}

impl ControlChange<'_> {
    pub fn gpu(&self) -> Option<DeviceId> {
        self.control.route?.devices().next()
    }

    pub fn to_source(&self) -> DriftSource {
        let route = self.control.route.filter(|route| route.via == Via::HostLink);
        let component = match (self.kind, route.zip(self.gpu())) {
            (ControlKind::Cpu, _) => ControlledComponent::Cpu,
            (ControlKind::HostMemory, _) => ControlledComponent::HostMemory,
            (ControlKind::Gpu, Some((route, gpu))) if route.from.is_host() => {
                ControlledComponent::LinkToGpu(gpu)
            }
            (ControlKind::Gpu, Some((_, gpu))) => ControlledComponent::LinkFromGpu(gpu),
            (ControlKind::Gpu, None) => ControlledComponent::Other(self.control.id.clone()),
        };
        DriftSource::Control { component, change: self.change }
    }
}

/// How far the machine may have moved one case, as a logarithm, and what shows that.
#[derive(Clone)]
pub struct DriftAllowance {
    pub amount: f64,
    pub source: DriftSource,
}

impl DriftAllowance {
    pub fn standard_deviation(&self) -> f64 {
        SENSITIVITY_ERROR * self.amount
    }
}

pub struct MachineChange<'a> {
    pub changes: Vec<ControlChange<'a>>,
    /// The name of changed software that could have moved the GPUs' controls. Those then explain no slowdown.
    pub changed_software: Option<String>,
    /// Other programs' share of the CPUs, then and now.
    pub load: [f64; 2],
    /// The GPUs whose host links slowed unlike those of the others.
    pub outlier_gpus: Vec<DeviceId>,
    is_host: bool,
}

impl<'a> MachineChange<'a> {
    /// Compares the controls of two recordings, using the head's runs whose round passes `use_round`.
    pub fn new(base: &'a Summary, head: &'a Summary, use_round: impl Fn(u32) -> bool) -> Self {
        let control_change = |(kind, now): &'a (ControlKind, CaseSummary)| {
            let is_same_control =
                |then: &&CaseSummary| then.info.id == now.info.id && then.info.same_work(&now.info);
            let then = base.controls.iter().map(|(_, control)| control).find(is_same_control)?.log_times()?;
            let change =
                noise_model::estimate_stored(then, &now.log_times()?.filter_rounds(&use_round)?, &[then])?;
            let ChangeEstimate { estimate, .. } = change;
            let is_significant = estimate.value.abs() > estimate.half_width(0.025);
            Some(ControlChange {
                kind: *kind,
                control: &now.info,
                change: estimate.value,
                is_significant,
                noise: change.noise(),
            })
        };
        let changes: Vec<_> = head.controls.iter().filter_map(control_change).collect();
        Self {
            outlier_gpus: find_outlier_gpus(&changes),
            changes,
            changed_software: base
                .metadata
                .environment
                .change_below_the_libraries(&head.metadata.environment),
            load: [base, head].map(Summary::foreign_load),
            is_host: head.is_host(),
        }
    }

    /// The standard deviation of drift that neither the runs nor the controls show. It is allowed for only
    /// where there are controls, since those recordings can be replayed.
    pub fn estimate_unmeasured_drift(&self, case: &CaseInfo, time: Nanos) -> f64 {
        let applies = !self.changes.is_empty() && !self.is_host && self.depends_on_cpu(case, time);
        if applies { UNMEASURED_DRIFT } else { 0.0 }
    }

    /// How much of a slowdown may be the machine's.
    pub fn find_slowdown_allowance(
        &self,
        case: &CaseInfo,
        change: &ChangeEstimate,
    ) -> Option<DriftAllowance> {
        if self.is_fault(case, change.base.time(), change.estimate.value) {
            return None;
        }
        let may_confound = |control_change: &&ControlChange| {
            control_change.kind != ControlKind::Gpu || self.changed_software.is_none()
        };
        let slower =
            self.changes.iter().filter(|control_change| control_change.change > 0.0).filter(may_confound);
        self.find_largest_allowance(case, change, slower, self.load[1] - self.load[0])
    }

    /// How much of a slowdown a machine that is faster now could hide.
    pub fn find_speedup_allowance(&self, case: &CaseInfo, change: &ChangeEstimate) -> Option<DriftAllowance> {
        let faster = self
            .changes
            .iter()
            .filter(|control_change| control_change.change < 0.0 && control_change.is_significant);
        self.find_largest_allowance(case, change, faster, self.load[0] - self.load[1])
    }

    /// Whether the machine fails the gate if it is what slowed `case`, which took `time`, by the
    /// logarithm `change`.
    pub fn is_fault(&self, case: &CaseInfo, time: Nanos, change: f64) -> bool {
        let Some(route) = case.route.filter(|route| route.via == Via::HostLink && !self.is_host) else {
            return !self.is_host && case.is_long_among_devices(time);
        };
        let is_broken = change >= BROKEN_LINK_FACTOR.ln() && !self.has_more_load();
        !self.depends_on_cpu(case, time)
            && (is_broken || route.devices().any(|gpu| self.outlier_gpus.contains(&gpu)))
    }

    /// Whether other programs' load has grown enough to explain a slower machine.
    pub fn has_more_load(&self) -> bool {
        self.load[1] - self.load[0] >= NEGLIGIBLE_LOAD_CHANGE
    }

    pub fn involves_gpu(&self, case: &CaseInfo) -> bool {
        !self.is_host && case.route.is_none_or(|route| route.via != Via::Host)
    }

    fn find_largest_allowance<'m>(
        &self,
        case: &CaseInfo,
        change: &ChangeEstimate,
        changes: impl Iterator<Item = &'m ControlChange<'m>>,
        load_increase: f64,
    ) -> Option<DriftAllowance> {
        let relevant =
            changes.filter(|control_change| self.depends_on(control_change, case, change.base.time()));
        let amounts = relevant.map(|control_change| {
            (estimate_sensitivity(case, change, control_change) * control_change.change.abs(), control_change)
        });
        let by_control = amounts.max_by(|a, b| a.0.total_cmp(&b.0));
        let by_control = by_control
            .map(|(amount, control_change)| DriftAllowance { amount, source: control_change.to_source() });
        // A control has one thread, so it still finds a free CPU under a load that slows a case of many
        // threads.
        let by_load =
            (load_increase > MIN_LOAD_CHANGE && case.axes.threads > Some(1)).then_some(DriftAllowance {
                amount: MAX_SENSITIVITY * load_increase,
                source: DriftSource::Load(self.load),
            });
        by_control.into_iter().chain(by_load).max_by(|a, b| a.amount.total_cmp(&b.amount))
    }

    /// Whether `case` uses the part of the machine that a control measures. A case whose route is not known
    /// depends on every control.
    fn depends_on(&self, control_change: &ControlChange, case: &CaseInfo, time: Nanos) -> bool {
        match (control_change.kind, case.route) {
            (ControlKind::Cpu | ControlKind::HostMemory, _) => self.depends_on_cpu(case, time),
            (ControlKind::Gpu, None) => true,
            (ControlKind::Gpu, Some(route)) => {
                let is_case_gpu =
                    |gpu| route.devices().next().is_none() || route.devices().any(|end| end == gpu);
                route.via == Via::HostLink && control_change.gpu().is_none_or(is_case_gpu)
            }
        }
    }

    fn depends_on_cpu(&self, case: &CaseInfo, time: Nanos) -> bool {
        let cpu_moves_data = |route: Route| {
            route.via == Via::Host
                || [route.from, route.to].iter().any(|end| end.memory == MemoryKind::Pageable)
        };
        self.is_host
            || case.route.is_none_or(cpu_moves_data)
            || case.clock != Some(Clock::Device) && !case.is_long(time)
    }
}

fn estimate_sensitivity(case: &CaseInfo, change: &ChangeEstimate, control_change: &ControlChange) -> f64 {
    let path = |case: &CaseInfo| case.route.map(|route| (route.via, route.from.memory, route.to.memory));
    // A long copy over the very link that the control measures moves at least as much as the control.
    let is_same_path = path(case).is_some()
        && path(case) == path(control_change.control)
        && case.is_long(change.base.time());
    (change.noise() / control_change.noise).clamp(if is_same_path { 1.0 } else { 0.0 }, MAX_SENSITIVITY)
}

/// The GPUs whose host links have slowed far more than the others. Load on one socket slows half of the GPUs
/// together, so only a minority counts, or one of two.
fn find_outlier_gpus(changes: &[ControlChange]) -> Vec<DeviceId> {
    let mut worst = std::collections::BTreeMap::<DeviceId, f64>::new();
    for control_change in changes.iter().filter(|control_change| control_change.kind == ControlKind::Gpu) {
        let change = if control_change.is_significant { control_change.change.max(0.0) } else { 0.0 };
        if let Some(gpu) = control_change.gpu() {
            worst.entry(gpu).and_modify(|worst| *worst = worst.max(change)).or_insert(change);
        }
    }
    let mut changes: Vec<_> = worst.values().copied().collect();
    changes.sort_unstable_by(f64::total_cmp);
    let Some(typical) = changes.get(if changes.len() == 2 { 0 } else { changes.len() / 2 }) else {
        return Vec::new();
    };
    worst
        .iter()
        .filter(|(_, change)| **change - typical > OUTLIER_LINK_FACTOR.ln())
        .map(|(gpu, _)| *gpu)
        .collect()
}
