//! Collects the cases that suites declare, and applies the profile and its overrides.

use std::collections::HashSet;

use super::probe::Probe;
use super::ranks::all_pairs;
use super::tailoring::{self, Scope};
use super::timer::{Launch, Timer};
use super::transfer::{Transfer, TransferShape};
use super::workload::Operation;
use super::{SetupContext, Workload};
use crate::backend::{self, Platform, WorkerNeeds};
use crate::model::{
    Axes, BackendKind, Bytes, CaseId, CaseInfo, Clock, DeviceId, FixedSamples, LinkKind, Overrides,
    Placement, Profile, Route, Selection, Via, Work, count, grouped,
};

pub type Prepared = backend::Result<Box<dyn Workload>>;
type Setup = Box<dyn Fn(&mut SetupContext) -> Prepared>;

pub struct Case {
    pub info: CaseInfo,
    /// The rank map of the communicators that it uses. Such cases run together, and share them.
    pub group: Option<Vec<DeviceId>>,
    pub needs: WorkerNeeds,
    /// Whether the calling thread does all the work, so that it can keep to one CPU.
    pub has_one_thread: bool,
    pub has_odd_addresses: bool,
    pub probes: &'static [Probe],
    pub precedence: Precedence,
    /// What sets the case up, or the reason why it cannot run here.
    pub setup: Result<Setup, String>,
}

/// When a case comes among those of its group. A group whose first case is not `Any` comes before the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    First,
    Second,
    Any,
}

/// The fixes that have changed a case's time. Recordings hold the number of a case's last one.
#[derive(Clone, Copy)]
pub enum Revision {
    /// Our kernels used their links one after another.
    AllLinksAtOnce = 1,
    MoreQueues = 2,
    SymmetricMemory = 3,
    /// The library's reduce-scatter and scatter queued fewer operations than rccl-tests does.
    LibraryBatch = 4,
}

impl Case {
    /// One point of `series`. An operation moves `size` unless the caller says otherwise.
    pub(super) fn new(
        series: &CaseId,
        clock: Clock,
        size: Option<Bytes>,
        batch: u32,
        setup: impl Fn(&mut SetupContext) -> Prepared + 'static,
    ) -> Self {
        let info = CaseInfo {
            work: Work { bytes: size, batch: Some(batch), ..Work::default() },
            axes: Axes { size, ..Axes::default() },
            clock: Some(clock),
            ..CaseInfo::named(series.with("clock", clock).with_any("size", size))
        };
        Self {
            info,
            group: None,
            needs: WorkerNeeds::default(),
            has_one_thread: true,
            has_odd_addresses: false,
            probes: Probe::USUAL,
            precedence: Precedence::Any,
            setup: Ok(Box::new(setup)),
        }
    }

    /// One point of `series`, whose operation `timer` times.
    pub(super) fn timed<O: Operation + 'static>(
        series: &CaseId,
        timer: Timer,
        size: Bytes,
        operation: impl Fn(&mut SetupContext) -> backend::Result<O> + 'static,
    ) -> Self {
        let series = series.with_any("launch", (timer.launch == Launch::Graph).then_some("graph"));
        Self::new(&series, timer.clock, Some(size), timer.batch, move |context| {
            timer.prepare(operation(context)?, context)
        })
    }

    /// Like [`Self::timed`] for a transfer, which also gives the case its route.
    pub(super) fn transfer(series: &CaseId, timer: Timer, shape: TransferShape) -> Self {
        Self::timed(series, timer, shape.size, move |context| Transfer::new(context, shape))
            .with_route(shape.route())
    }

    /// Says that an operation is this many transfers of the case's size.
    pub(super) fn with_transfers(mut self, transfers: usize) -> Self {
        self.info.work.bytes = self.info.axes.size.map(|size| size.times(transfers));
        self.info.work.transfers = (transfers > 1).then_some(transfers as u32);
        self
    }

    pub(super) fn with_route(mut self, route: Route) -> Self {
        self.info.route = Some(route);
        self
    }

    pub(super) fn with_probes(mut self, probes: &'static [Probe]) -> Self {
        self.probes = probes;
        self
    }

    /// Makes it a brief case, with this many samples of this many batches.
    pub(super) fn with_samples(mut self, samples: u32, batches: u32) -> Self {
        self.info.fixed_samples = Some(FixedSamples { samples, batches });
        self
    }

    /// Says that a fix has changed the case's time, so that earlier baselines do not judge it.
    pub(super) fn revised(mut self, revision: Revision) -> Self {
        self.info.work.revision = self.info.work.revision.max(Some(revision as u32));
        self
    }

    /// Skips the case if there is a reason. The first reason given stands.
    pub(super) fn skip_if(mut self, reason: Option<String>) -> Self {
        if let (Ok(_), Some(reason)) = (&self.setup, reason) {
            self.setup = Err(reason);
        }
        self
    }
}

/// What each profile adds to the one before.
pub struct Tiers<'a, T> {
    pub quick: &'a [T],
    pub standard: &'a [T],
    pub full: &'a [T],
}

impl<'a, T> Tiers<'a, T> {
    pub const fn always(values: &'a [T]) -> Self {
        Self { quick: values, standard: &[], full: &[] }
    }
}

pub struct Planner<'a> {
    pub platform: &'a Platform,
    pub overrides: &'a Overrides,
    /// The user's placement, which replaces every profile's own.
    pub placement: Option<Placement>,
    pub(super) scope: Scope,
    /// The distance between the devices that are tried. It is over 1 where only the first of each GPU's
    /// partitions stands for the GPU.
    pub stride: usize,
    selection: &'a Selection,
    profile: Profile,
    cases: Vec<Case>,
    seen: HashSet<CaseId>,
}

impl<'a> Planner<'a> {
    pub fn new(platform: &'a Platform, selection: &'a Selection, scope: Scope) -> Result<Self, String> {
        Ok(Self {
            platform,
            overrides: &selection.overrides,
            placement: selection.overrides.placement.resolve(platform.device_count())?,
            scope,
            stride: tailoring::stride(platform, scope),
            selection,
            profile: selection.profile.unwrap_or(Profile::Quick),
            cases: Vec::new(),
            seen: HashSet::new(),
        })
    }

    pub fn reaches(&self, profile: Profile) -> bool {
        self.profile >= profile
    }

    /// The profile's values.
    pub fn pick<T: Clone>(&self, tiers: &Tiers<T>) -> Vec<T> {
        [tiers.quick, tiers.standard, tiers.full][..=self.profile as usize].concat()
    }

    /// The user's values if there are any, and else the profile's.
    pub fn pick_or_override<T: Clone>(&self, overridden: &[T], tiers: &Tiers<T>) -> Vec<T> {
        if overridden.is_empty() { self.pick(tiers) } else { overridden.to_vec() }
    }

    /// The sizes of a sweep, in order. The host's memory is far slower than a GPU's, so there the
    /// large `quick` sizes shrink 64 times, and other profiles stop at 128 MiB.
    pub fn sizes(&self, tiers: &Tiers<Bytes>) -> Vec<Bytes> {
        let mut sizes = self.pick_or_override(&self.overrides.sizes, tiers);
        if self.platform.is_host() && self.overrides.sizes.is_empty() {
            sizes[..tiers.quick.len()]
                .iter_mut()
                .filter(|size| **size > Bytes::mib(16))
                .for_each(|size| size.0 /= 64);
            sizes.retain(|&size| size <= Bytes::mib(128));
        }
        sizes.sort();
        sizes
    }

    /// The clocks of work that cannot block the host. On the host backend, the two clocks are the same.
    pub fn clocks(&self) -> &'static [Clock] {
        if self.platform.is_host() && !self.reaches(Profile::Standard) { &[Clock::Host] } else { Clock::ALL }
    }

    /// The sizes of a series that is launched as a graph. The host backend has no graphs.
    pub fn graph_sizes(&self, tiers: &Tiers<Bytes>) -> Vec<Bytes> {
        if self.platform.is_host() { Vec::new() } else { self.sizes(tiers) }
    }

    /// The one clock to use where two would be too many cases.
    pub fn best_clock(&self) -> Clock {
        if self.platform.is_host() { Clock::Host } else { Clock::Device }
    }

    /// A batch that takes about a millisecond and fits behind the start gate, for an operation of
    /// `calls` calls that move `bytes` in all. It depends on the hardware's shape, never on timing.
    pub fn batch(&self, bytes: Bytes, calls: usize, on_one_gpu: bool) -> u32 {
        let budget = match (self.platform.is_host(), on_one_gpu) {
            (true, _) => Bytes::mib(1),
            (false, true) => Bytes::gib(2),
            (false, false) => Bytes::mib(64),
        };
        (budget.0 / bytes.0.max(1)).min(32).min(64 / calls.max(1) as u64).max(1) as u32
    }

    /// How many nodes the job spans, if each rank is a process.
    pub fn nodes(&self) -> Option<usize> {
        self.placement.and_then(|placement| placement.nodes())
    }

    pub fn on_one_gpu(&self, devices: &[DeviceId]) -> bool {
        self.nodes() <= Some(1)
            && devices
                .iter()
                .all(|&device| self.platform.link_kind(devices[0], device) == LinkKind::SameDevice)
    }

    /// What carries data among `devices`, given peer access wherever it can be had.
    pub fn via(&self, devices: &[DeviceId]) -> Via {
        let mut pairs = all_pairs(devices);
        match self.nodes() {
            Some(2..) => Via::Network,
            _ if self.on_one_gpu(devices) => Via::Device,
            _ if pairs.all(|(from, to)| self.platform.peer_capable(from, to)) => Via::PeerLink,
            _ => Via::HostLink,
        }
    }

    /// Gives `case` enough hardware queues to keep a stream busy on each of `devices`, which may repeat.
    /// Streams that share a queue take turns, and ranks that share one deadlock.
    pub fn with_streams(&self, mut case: Case, devices: impl IntoIterator<Item = DeviceId>) -> Case {
        let gpus = devices.into_iter().map(|device| (self.platform.hardware.devices.get(device.0), ()));
        let streams = grouped(gpus).iter().map(|(_, streams)| streams.len()).max().unwrap_or(0);
        let Some(queues) = WorkerNeeds::queues_for(streams).filter(|_| self.platform.rocm.is_some()) else {
            return case;
        };
        if streams >= queues {
            case.info.facts.insert("streams".into(), format!("{streams} on one GPU, which share its queues"));
        }
        case.needs.hardware_queues = case.needs.hardware_queues.max(Some(queues));
        case.revised(Revision::MoreQueues)
    }

    pub fn lacks_devices(&self, needed: usize) -> Option<String> {
        let present = self.platform.device_count();
        (needed > present)
            .then(|| format!("needs {needed} devices, and this run has {}", count(present, "device")))
    }

    /// The reason to skip `what` on NVIDIA's platform.
    pub fn lacks_amd_feature(&self, what: &str) -> Option<String> {
        (self.platform.hardware.backend == BackendKind::Nvidia)
            .then(|| format!("only AMD's runtime has {what}"))
    }

    pub fn lacks_peer_access(&self, pairs: impl IntoIterator<Item = (DeviceId, DeviceId)>) -> Option<String> {
        let (from, to) = pairs.into_iter().find(|&(from, to)| !self.platform.peer_capable(from, to))?;
        Some(format!("device {from} cannot be given peer access to device {to}"))
    }

    /// Adds a case, unless an earlier series has already declared it. Between processes there is
    /// only the collective library.
    pub fn add(&mut self, case: Case) {
        if self.nodes().is_some() && case.group.is_none() || self.leaves_out(&case) {
            return;
        }
        // The host backend has no GPU runtime, whose faults the metrics are there to find.
        let case = if self.platform.is_host() { case.with_probes(&[]) } else { case };
        let needs_gate = case.info.clock == Some(Clock::Device);
        if self.seen.insert(case.info.id.clone()) {
            self.cases.push(case.skip_if(self.platform.no_device_clock.clone().filter(|_| needs_gate)));
        }
    }

    pub fn has(&self, id: &CaseId) -> bool {
        self.seen.contains(id)
    }

    /// Whether the user has asked for any case of `suite` that is planned so far.
    pub fn has_selected(&self, suite: &str) -> bool {
        self.seen.iter().any(|id| id.suite() == suite && self.selection.admits(id))
    }

    pub fn finish(self) -> Vec<Case> {
        self.cases
    }
}
