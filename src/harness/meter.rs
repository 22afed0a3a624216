//! Taking a case's samples, and reading its other metrics around them.

use std::collections::BTreeMap;

use super::growth::{self, MemoryUse};
use crate::backend::{Result, Runtime};
use crate::model::{DeviceId, MetricKind, MetricName, Nanos, six_digits};
use crate::suites::{Case, Probe, Timing, Workload};
use crate::system::{self, CpuTimes};

/// The kinds of memory that are read, in order. The heap comes last, so that its reading is closest to the
/// batches.
const MEMORIES: [(Probe, MetricKind); 3] = [
    (Probe::DeviceMemory, MetricKind::DeviceMemory),
    (Probe::ResidentMemory, MetricKind::HostMemory),
    (Probe::Heap, MetricKind::HostMemory),
];

/// What was read around one sample.
struct Reading {
    batches: f64,
    timing: Timing,
    cpu_time: CpuTimes,
    /// The bytes in use of each of [`MEMORIES`], before the batches and after them.
    memories: [[Option<i64>; 3]; 2],
}

pub struct Meter {
    probes: &'static [Probe],
    runtime: Runtime,
    /// One device for each GPU that the case uses.
    devices: Vec<DeviceId>,
    /// The number of operations in a batch.
    batch: f64,
    /// The heap's counter wraps around, so readings are taken relative to this first one.
    heap_at_first: u32,
    readings: Vec<Reading>,
    /// The time of every batch, kept only if a probe needs their median.
    batch_times: Vec<f64>,
}

impl Meter {
    pub fn new(runtime: Runtime, devices: Vec<DeviceId>, case: &Case) -> Self {
        Self {
            probes: case.probes,
            runtime,
            devices,
            batch: case.info.work.batch.unwrap_or(1).into(),
            heap_at_first: system::heap_in_use(),
            readings: Vec::new(),
            batch_times: Vec::new(),
        }
    }

    fn has(&self, probe: Probe) -> bool {
        self.probes.contains(&probe)
    }

    fn memories(&self) -> [Option<i64>; 3] {
        MEMORIES.map(|(probe, _)| match probe {
            _ if !self.has(probe) => None,
            Probe::DeviceMemory => self
                .devices
                .iter()
                .map(|&device| Some(self.runtime.memory_in_use(device).ok()?.0 as i64))
                .sum(),
            Probe::ResidentMemory => system::resident_memory().map(|bytes| bytes as i64),
            _ => Some((system::heap_in_use().wrapping_sub(self.heap_at_first) as i32).into()),
        })
    }

    /// Takes one sample, and returns the total time of its batches.
    pub fn sample(&mut self, workload: &mut dyn Workload, batches: u64) -> Result<Timing> {
        let reads_cpu_time = self.has(Probe::CpuTime);
        let cpu_time = || if reads_cpu_time { CpuTimes::now() } else { CpuTimes::default() };
        let (mut timing, keeps_batches) =
            (Timing::default(), self.has(Probe::Stall) || self.has(Probe::CpuTime));
        self.batch_times.reserve(if keeps_batches { batches as usize } else { 0 });
        let (before, cpu_before) = (self.memories(), cpu_time());
        for _ in 0..batches {
            let batch = workload.time_batch()?;
            timing += batch;
            self.batch_times.extend(keeps_batches.then_some(batch.total.0));
        }
        let (cpu_time, memories) = (cpu_time().since(cpu_before), [before, self.memories()]);
        self.readings.push(Reading { batches: batches as f64, timing, cpu_time, memories });
        Ok(timing)
    }

    /// The metrics that can be computed from the samples so far.
    pub fn metrics(&self) -> BTreeMap<MetricName, f64> {
        let each = [
            (Probe::Blocking, MetricKind::Blocking, self.blocking()),
            (Probe::Stall, MetricKind::Stall, self.stall()),
            (Probe::CpuTime, MetricKind::CpuTime, self.cpu_time()),
        ];
        let memories = (0..).zip(MEMORIES).map(|(memory, (probe, kind))| (probe, kind, self.growth(memory)));
        let mut metrics = BTreeMap::new();
        for (_, kind, value) in each.into_iter().chain(memories).filter(|(probe, ..)| self.has(*probe)) {
            if let Some(value) = value.filter(|value| value.is_finite()) {
                let largest = metrics.entry(kind.into()).or_insert(0.0);
                *largest = six_digits(value).max(*largest);
            }
        }
        metrics
    }

    fn blocking(&self) -> Option<f64> {
        let each = self
            .readings
            .iter()
            .map(|reading| Some(reading.timing.queueing?.0 / reading.batches / self.batch));
        upper_median(each.collect::<Option<_>>()?)
    }

    fn stall(&self) -> Option<f64> {
        Some(self.batch_times.iter().copied().reduce(f64::max)? - upper_median(self.batch_times.clone())?)
    }

    /// The CPU time as a share of one CPU. The calling thread's part is divided by the time without stalls.
    /// Otherwise, removing a stall in which it slept would make it seem busier.
    fn cpu_time(&self) -> Option<f64> {
        let sum =
            |part: fn(&Reading) -> Nanos| self.readings.iter().map(|reading| part(reading).0).sum::<f64>();
        let (own, all) = (
            sum(|reading| reading.cpu_time.this_thread.into()),
            sum(|reading| reading.cpu_time.all_threads.into()),
        );
        let without_stalls = upper_median(self.batch_times.clone())? * self.batch_times.len() as f64;
        Some((own / without_stalls).min(1.0) + (all - own).max(0.0) / sum(|reading| reading.timing.total))
    }

    fn growth(&self, memory: usize) -> Option<f64> {
        let memory_use = |reading: &Reading| {
            let (before, after) = reading.memories[0][memory].zip(reading.memories[1][memory])?;
            Some(MemoryUse { operations: reading.batches * self.batch, before, after })
        };
        let samples = self.readings.iter().map(memory_use).collect::<Option<Vec<_>>>()?;
        // A case that creates and destroys an object can leak all of it, which shows in a few operations. For
        // other cases, reporting no growth after so few operations would mislead.
        growth::per_operation(&samples)
            .filter(|_| self.has(Probe::DeviceMemory) || growth::shows_small_leaks(&samples))
    }
}

fn upper_median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}
