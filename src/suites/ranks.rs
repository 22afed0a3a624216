//! What the suites that have ranks share: transports, placements, and their part of a case.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::SetupContext;
use super::buffer::Buffer;
use super::planner::{Case, Planner, Revision, Tiers};
use crate::backend::{CclFeature, Event, Memory, PerRank, Result, Stream, WorkerNeeds};
use crate::model::{Bytes, CaseId, Clock, DeviceId, Mode, Placement, Route, choice};

/// A rank has our stream and, while a call is under way, one of the library's own.
const STREAMS_OF_A_RANK: usize = 2;

choice! {
    /// What moves the data. A case never falls back from one transport to the other.
    pub enum Transport {
        /// RCCL or NCCL.
        Ccl = "ccl",
        /// Our kernels and copies.
        Direct = "direct",
    }
}

/// The devices in `map`, each once and in order.
pub fn devices_of(map: &[DeviceId]) -> Vec<DeviceId> {
    map.iter().copied().collect::<BTreeSet<_>>().into_iter().collect()
}

/// Every ordered pair of the devices in `map`.
pub fn all_pairs(map: &[DeviceId]) -> impl Iterator<Item = (DeviceId, DeviceId)> + use<> {
    let devices = devices_of(map);
    let pairs: Vec<_> = devices.iter().flat_map(|&from| devices.iter().map(move |&to| (from, to))).collect();
    pairs.into_iter()
}

/// A buffer for each rank of this process, on its device. `role` goes after "rank 3" in messages.
pub fn rank_buffers(
    context: &mut SetupContext,
    map: &[DeviceId],
    memory: fn(DeviceId) -> Memory,
    bytes: Bytes,
    role: &str,
) -> Result<PerRank<Rc<Buffer>>> {
    context.per_rank(map, |context, rank, device| {
        context.buffer(memory(device), bytes, format!("rank {rank}{role}")).map(Rc::new)
    })
}

pub fn rank_streams(context: &mut SetupContext, map: &[DeviceId]) -> Result<PerRank<Stream>> {
    context.per_rank(map, |context, _, device| Stream::non_blocking(context.runtime, device))
}

pub fn rank_events(context: &mut SetupContext, map: &[DeviceId]) -> Result<PerRank<Event>> {
    context.per_rank(map, |context, _, device| Event::ordering(context.runtime, device))
}

pub fn placed(id: &CaseId, placement: &Placement) -> CaseId {
    id.with_any("nodes", placement.nodes())
        .with("mode", placement.mode)
        .with("devices", placement.device_range())
        .with_any("stride", (placement.stride > 1).then_some(placement.stride))
        .with("ranks", placement.ranks())
}

impl Planner<'_> {
    /// The user's placement, or the profile's. Each one costs the library half a second a run, or on AMD several.
    pub fn placements(&self) -> Vec<Placement> {
        let all = self.most_ranks();
        let blocks =
            |devices| [Mode::Contiguous, Mode::RoundRobin].map(|mode| Placement::new(mode, 0, devices, 2));
        let spread = [self.distinct(2), self.distinct(all)];
        let tiers = Tiers {
            quick: &[&spread[..], &[2, 4].map(Placement::same), &blocks(2)].concat(),
            standard: &[
                &[3, 7, 8].map(Placement::same)[..],
                &[3, 4, 7].map(|n| self.distinct(all.min(n))),
                // The partitions of one GPU, where there are such.
                &[Placement::distinct(self.stride.max(2))],
                &blocks(all.min(4)),
            ]
            .concat(),
            full: &[&[5, 6, 16].map(Placement::same)[..], &blocks(all)].concat(),
        };
        self.pick_or_override(self.placement.as_slice(), &tiers)
    }

    /// The user's placement, or `ranks` ranks on a device each if there are enough, and else on one.
    pub fn spread(&self, ranks: usize) -> Placement {
        let enough = self.platform.device_count() >= ranks;
        self.placement.unwrap_or(if enough { self.distinct(ranks) } else { Placement::same(ranks) })
    }

    /// The user's placement, or a rank on every device, or two ranks on the only one.
    pub fn widest(&self) -> Placement {
        self.spread(self.most_ranks())
    }

    /// Four to eight ranks and, where those would share one of several GPUs, a rank on each GPU too.
    pub fn wide(&self) -> Vec<Placement> {
        let wide = self.spread(self.most_ranks().clamp(4, 8));
        let widest = (self.has_several_gpus() && wide.mode == Mode::Same).then(|| self.widest());
        [wide].into_iter().chain(widest).collect()
    }

    /// The library can block the host, so it has the host clock only.
    pub fn clocks_of(&self, transport: Transport) -> &'static [Clock] {
        if transport == Transport::Ccl { &[Clock::Host] } else { self.clocks() }
    }

    pub fn lacks_feature(&self, feature: CclFeature) -> Option<String> {
        let missing = &self.platform.missing_ccl;
        missing.get(&CclFeature::Basics).or_else(|| missing.get(&feature)).cloned()
    }

    /// Has `case` measured by the worker in which RCCL's windows can be symmetric, if there is one.
    /// That worker always has queues to spare, so that there need not be a second.
    pub fn with_symmetric_memory(&self, mut case: Case) -> Case {
        let can_be_had = self.platform.rocm.is_some_and(|rocm| rocm.can_map_memory);
        if !can_be_had || self.lacks_feature(CclFeature::Windows).is_some() {
            return case;
        }
        case.needs.symmetric_memory = true;
        case.needs.hardware_queues = case.needs.hardware_queues.max(Some(WorkerNeeds::FEWEST_QUEUES));
        case.revised(Revision::SymmetricMemory)
    }

    /// The case with its rank map and its route, skipped if the devices or the library cannot run it.
    pub fn on_ranks(
        &self,
        mut case: Case,
        transport: Transport,
        placement: &Placement,
        needs: CclFeature,
    ) -> Case {
        let map = placement.map();
        let lacks = match transport {
            Transport::Ccl => self.lacks_feature(needs),
            Transport::Direct => self.lacks_peer_access(all_pairs(&map)),
        };
        if transport == Transport::Ccl && self.nodes().is_none() {
            case = self.with_streams(case, map.repeat(STREAMS_OF_A_RANK));
        }
        if transport == Transport::Ccl && matches!(needs, CclFeature::Windows | CclFeature::Puts) {
            case = self.with_symmetric_memory(case);
        }
        case.group = (transport == Transport::Ccl).then(|| map.clone());
        case.info.route.get_or_insert(Route::among_devices(self.via(&map)));
        case.info.axes.rank_map = map;
        case.skip_if(self.lacks_devices(placement.devices_needed())).skip_if(lacks)
    }
}
