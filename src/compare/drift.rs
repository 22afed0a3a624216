//! The machine's own change since a baseline was saved, told apart from the software's.

use std::collections::HashSet;
use std::sync::Arc;

use super::case_comparison::CaseComparison;
use super::controls::{ControlChange, MIN_LOAD_CHANGE, MachineChange};
use super::reason::{DriftSource, Suspicion};
use super::verdict::CaseVerdict;
use crate::model::{CaseInfo, ControlKind, DeviceId, Percent, Route, Titles, Via};

/// A smaller change of a control is not reported as drift.
const MIN_REPORTED_CHANGE: f64 = 0.03;

#[derive(Clone, Debug)]
pub enum Drift {
    /// What a control or the load shows.
    Measured { source: DriftSource, consequence: Consequence },
    /// The replayed base differs from the stored one in `case_count` cases, and most in `case`.
    Replayed {
        case: Arc<CaseInfo>,
        titles: Titles,
        change: Percent,
        case_count: usize,
        consequence: Consequence,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Consequence {
    None,
    /// This software has changed too and may be the cause, so the control confounds no case.
    SoftwareChanged(String),
    /// One GPU's host link has slowed unlike the others.
    OutlierLink,
    /// Copies over the link are far slower, with no load to explain it.
    BrokenLink,
    /// A replay shows that a GPU or a link has slowed by more than a host's drift explains.
    SlowDevice,
    /// A replay shows a large slowdown of work that involves a GPU, with no load to explain it.
    Suspected,
}

impl Drift {
    pub fn fails_gate(&self) -> bool {
        let (Self::Measured { consequence, .. } | Self::Replayed { consequence, .. }) = self;
        matches!(consequence, Consequence::OutlierLink | Consequence::BrokenLink | Consequence::SlowDevice)
    }
}

/// What the controls and the replays show, with what fails the gate first.
pub fn find_drift(machine: &MachineChange, cases: &[CaseComparison], titles: Titles) -> Vec<Drift> {
    let mut drift = summarize_replays(cases, titles);
    let mut changes: Vec<_> = machine
        .changes
        .iter()
        .filter(|it| it.is_significant && it.change.abs() >= MIN_REPORTED_CHANGE)
        .collect();
    changes.sort_by(|a, b| b.change.abs().total_cmp(&a.change.abs()));
    let mut reported = HashSet::new();
    // Several host controls of one kind say the same, so only the largest change is reported.
    changes.retain(|control| control.kind == ControlKind::Gpu || reported.insert(control.kind));
    drift.extend(changes.into_iter().map(|control| Drift::Measured {
        source: control.to_source(),
        consequence: find_consequence(control, machine, cases),
    }));
    if (machine.load[1] - machine.load[0]).abs() > MIN_LOAD_CHANGE {
        drift.push(Drift::Measured {
            source: DriftSource::Load(machine.load),
            consequence: Consequence::None,
        });
    }
    drift.sort_by_key(|drift| !drift.fails_gate());
    drift
}

fn find_consequence(
    control: &ControlChange,
    machine: &MachineChange,
    cases: &[CaseComparison],
) -> Consequence {
    let is_broken_with_link = |case: &CaseComparison| {
        let uses_link = case.info.route.is_some_and(|route| {
            route.via == Via::HostLink
                && control.gpu().is_none_or(|gpu| route.devices().any(|end| end == gpu))
        });
        let slowdown =
            case.base_time().zip(case.log_change()).filter(|_| case.time.verdict == CaseVerdict::Slower);
        uses_link && slowdown.is_some_and(|(time, change)| machine.is_fault(&case.info, time, change))
    };
    // Another job may have the GPUs that no case uses.
    let is_used = |gpu: &DeviceId| {
        cases.iter().any(|CaseComparison { info, .. }| {
            let gpus: Vec<_> = info
                .route
                .into_iter()
                .flat_map(Route::devices)
                .chain(info.axes.rank_map.iter().copied())
                .collect();
            gpus.is_empty() || gpus.contains(gpu)
        })
    };
    match &machine.changed_software {
        _ if control.kind != ControlKind::Gpu || control.change <= 0.0 => Consequence::None,
        _ if control.gpu().filter(is_used).is_some_and(|gpu| machine.outlier_gpus.contains(&gpu)) => {
            Consequence::OutlierLink
        }
        Some(software) => Consequence::SoftwareChanged(software.clone()),
        None if cases.iter().any(is_broken_with_link) => Consequence::BrokenLink,
        None => Consequence::None,
    }
}

fn summarize_replays(cases: &[CaseComparison], titles: Titles) -> Vec<Drift> {
    let summarize = |(is_slower, consequence): (bool, Consequence)| {
        let select = |case: &'_ CaseComparison| {
            let shift = case.time.machine_change?;
            let own_consequence = match case.time.suspicion {
                _ if shift.is_fault => Consequence::SlowDevice,
                Some(Suspicion::SlowMachine(_)) => Consequence::Suspected,
                _ => Consequence::None,
            };
            ((shift.change.0 > 0.0) == is_slower && own_consequence == consequence)
                .then(|| (Arc::clone(&case.info), shift.change))
        };
        let members: Vec<_> = cases.iter().filter_map(select).collect();
        let case_count = members.len();
        let (case, change) = members.into_iter().max_by(|a, b| a.1.0.abs().total_cmp(&b.1.0.abs()))?;
        Some(Drift::Replayed { case, titles, change, case_count, consequence })
    };
    let groups = [
        (true, Consequence::SlowDevice),
        (true, Consequence::Suspected),
        (true, Consequence::None),
        (false, Consequence::None),
    ];
    groups.into_iter().filter_map(summarize).collect()
}
