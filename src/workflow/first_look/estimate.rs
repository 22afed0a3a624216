//! How long `hiplab run` will take, from a first look at the machine. docs/performance.md says how near it comes.

use std::collections::HashSet;
use std::time::Duration;

use crate::harness::{Lab, PlannedCase, default_sampling};
use crate::model::{CaseInfo, CaseResult, MemoryKind, MetricName, Profile, Recording, Sampling, Via};
use crate::stats;

const RUNS: f64 = 10.0;
const RUNS_OF_BRIEF_CASES: f64 = 5.0;

// Times in seconds, and rates in bytes a second. These differ little between machines.
const SETTING_UP: f64 = 0.5e-3;
const AROUND_A_SAMPLE: f64 = 0.2e-3;
const A_CALL: f64 = 5e-6;
const A_RANKS_CALL: f64 = 10e-6;
const NEW_HOST_MEMORY: f64 = 2.5e9;
const PAGEABLE_COPIES: f64 = 10e9;

/// What a first look has shown of the machine, in seconds and in bytes a second.
pub struct MachineSpeeds {
    starting_a_worker: f64,
    /// The time of making communicators, or `None` if the library makes none here.
    making_communicators: Option<f64>,
    within_a_device: f64,
    host_link: f64,
    peer_link: f64,
}

impl MachineSpeeds {
    /// Returns `None` if not even a copy within the device was measured.
    pub fn of(lab: &Lab, look: &Recording) -> Option<Self> {
        let wall_time =
            |result: &CaseResult| result.measured().next()?.1.metrics.get(&MetricName::WALL_TIME).copied();
        let rate = |via: Via| {
            let on_route =
                look.cases.iter().filter(|result| result.case.route.is_some_and(|route| route.via == via));
            let rates = on_route.filter(|result| result.case.work.transfers.is_none()).filter_map(|result| {
                Some(result.case.work.bytes?.per(*result.measured().next()?.1.samples.first()?) * 1e9)
            });
            Some(rates.collect::<Vec<_>>()).filter(|rates| !rates.is_empty()).map(stats::median)
        };
        let outside_cases = look.runs.first()?.seconds - look.cases.iter().filter_map(wall_time).sum::<f64>();
        let connecting =
            look.cases.iter().find(|result| result.case.id.get("op") == Some("make_communicators"));
        let (within_a_device, workers) =
            (rate(Via::Device)?, workers(&runnable(&lab.plan(&look.selection).ok()?)));
        let host_link = rate(Via::HostLink).unwrap_or(within_a_device);
        Some(Self {
            starting_a_worker: outside_cases.max(0.0) / workers,
            making_communicators: connecting.and_then(wall_time),
            within_a_device,
            host_link,
            peer_link: rate(Via::PeerLink).unwrap_or(host_link),
        })
    }

    /// The estimated time of `hiplab run` with no other flag, given the plan of its `profile`.
    pub fn time_of(&self, lab: &Lab, profile: Profile, plan: &[PlannedCase]) -> Duration {
        let mut cases = runnable(plan);
        cases.retain(|case| case.group.is_none() || self.making_communicators.is_some());
        let groups: HashSet<_> =
            cases.iter().filter(|case| case.group.is_some()).map(|case| (case.needs, &case.group)).collect();
        let shared = workers(&cases) * self.starting_a_worker
            + groups.len() as f64 * self.making_communicators.unwrap_or(0.0);
        let sampling = default_sampling(profile, lab.is_host(), 0);
        let own = cases.iter().map(|PlannedCase { info, .. }| {
            self.one_run(info, sampling) * if info.is_brief() { RUNS_OF_BRIEF_CASES } else { RUNS }
        });
        Duration::from_secs_f64(RUNS * shared + own.sum::<f64>())
    }

    fn one_run(&self, case: &CaseInfo, sampling: Sampling) -> f64 {
        let (bytes, ranks) =
            (case.work.bytes.map_or(0.0, |bytes| bytes.0 as f64), case.axes.rank_map.len() as f64);
        let on_devices = bytes * ranks.max(1.0) / self.within_a_device;
        let is_pageable = case
            .route
            .is_some_and(|route| [route.from.memory, route.to.memory].contains(&MemoryKind::Pageable));
        // The time of moving the data once, of poisoning and checking it, and of allocating it.
        let (moving, checking, allocating) = match case.route.map(|route| route.via) {
            Some(Via::HostLink) => {
                let moving = bytes / if is_pageable { PAGEABLE_COPIES } else { self.host_link };
                (moving, 2.0 * moving, if case.is_scan { 0.0 } else { bytes / NEW_HOST_MEMORY })
            }
            Some(Via::PeerLink) => {
                let links = case.work.transfers.map_or((ranks - 1.0).max(1.0), f64::from);
                (case.rated_bytes().unwrap_or(0.0) / links / self.peer_link, 2.0 * on_devices, 0.0)
            }
            _ => (on_devices, 2.0 * on_devices, 0.0),
        };
        let calls = A_CALL * f64::from(case.work.transfers.unwrap_or(1)) + A_RANKS_CALL * ranks;
        let batch = f64::from(case.work.batch.unwrap_or(1)) * (calls + moving);
        let (samples, timed) = match case.fixed_samples {
            Some(fixed) => (f64::from(fixed.samples), f64::from(fixed.samples * fixed.batches) * batch),
            None if case.is_scan => (2.0, 2.0 * batch),
            None => {
                // Warming up takes a few more samples.
                let samples = sampling.least_samples.unwrap_or(sampling.samples) as f64 + 3.0;
                (samples, (sampling.warm_up_seconds + sampling.measurement_seconds).max(samples * batch))
            }
        };
        SETTING_UP + allocating + batch + timed + samples * (AROUND_A_SAMPLE + checking)
    }
}

fn runnable(plan: &[PlannedCase]) -> Vec<&PlannedCase> {
    plan.iter().filter(|case| case.skip.is_none()).collect()
}

fn workers(cases: &[&PlannedCase]) -> f64 {
    cases.iter().map(|case| case.needs).collect::<HashSet<_>>().len() as f64
}
