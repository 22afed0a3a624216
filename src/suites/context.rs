//! What a case is set up on: the backend, fresh seeds, and communicators kept from case to case.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::buffer::Buffer;
use super::planner::{Case, Prepared};
use super::pool::Pool;
use super::rank_sync::RankSynchronized;
use crate::backend::{
    Communicators, Fault, JobRanks, Memory, PerRank, Platform, Result, Runtime, of_this_process,
};
use crate::model::{Bytes, DeviceId, Nanos, Rank, Route};

pub struct SetupContext<'a> {
    pub(super) runtime: Runtime,
    pub(super) platform: &'a Platform,
    job_ranks: Option<&'static dyn JobRanks>,
    /// The time from loading the runtime until the first device was ready.
    pub(super) start_up_time: Nanos,
    /// How long the current communicators took to make.
    pub(super) communicators_time: Nanos,
    run_seed: u64,
    /// The seeds of test data. They start afresh with each case, so that all processes of a job draw the
    /// same.
    seeds: fastrand::Rng,
    guard_seeds: fastrand::Rng,
    /// The current group's rank map with its communicators, or with why the library would not make them.
    communicators: Option<(Vec<DeviceId>, Result<Rc<Communicators>>)>,
    /// The bytes that the current case has allocated on each physical device.
    held: BTreeMap<usize, u64>,
    /// The pool of allocations, which exists while one scan case follows another.
    pool: Option<Pool>,
    /// How far past an aligned address the case's next buffer starts.
    skew: Bytes,
    pub(super) setup_info: SetupInfo,
}

/// What is known of a case only once it is set up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SetupInfo {
    pub facts: BTreeMap<String, String>,
    /// The case's route, where its suite could not declare it beforehand.
    pub route: Option<Route>,
}

impl<'a> SetupContext<'a> {
    /// `seed` must differ from run to run, so that data left by another run cannot pass this one's checks.
    pub fn new(
        runtime: Runtime,
        platform: &'a Platform,
        job_ranks: Option<&'static dyn JobRanks>,
        seed: u64,
    ) -> Self {
        let rank = job_ranks.map_or(0, |job_ranks| job_ranks.rank().0 as u64);
        Self {
            runtime,
            platform,
            job_ranks,
            start_up_time: Nanos::default(),
            communicators_time: Nanos::default(),
            run_seed: seed,
            seeds: fastrand::Rng::with_seed(seed),
            guard_seeds: fastrand::Rng::with_seed(!seed ^ rank << 32),
            communicators: None,
            held: BTreeMap::new(),
            pool: None,
            skew: Bytes(0),
            setup_info: SetupInfo::default(),
        }
    }

    /// Makes the runtime take `device` and load our kernels there, which it puts off until first use. `began`
    /// is when opening the backend started.
    pub fn open_device(&mut self, device: DeviceId, began: Instant) -> Result<()> {
        self.buffer(Memory::Device(device), Bytes(8), "the first buffer".into())?;
        self.start_up_time = began.elapsed().into();
        Ok(())
    }

    pub fn prepare(&mut self, case: &Case) -> Prepared {
        // Idle communicators keep threads and peer mappings, which would disturb other cases.
        self.communicators.take_if(|(map, _)| Some(&*map) != case.group.as_ref());
        self.held.clear();
        self.pool = case.info.is_scan.then(|| self.pool.take().unwrap_or_default());
        self.skew = Bytes(case.has_odd_addresses.into());
        self.setup_info = SetupInfo::default();
        self.seeds.seed(case.info.id.seed(self.run_seed));
        let workload = case.setup.as_ref().map_err(|reason| Fault::Unsupported(reason.clone()))?(self)?;
        let cache = self.platform.gpus.iter().map(|gpu| gpu.last_level_cache).min();
        if let (Some(cache), Some(&most)) = (cache, self.held.values().max())
            && most <= cache.0
            && case.info.route != Some(Route::ON_THE_CPU)
        {
            self.setup_info.facts.insert("fits_cache".into(), cache.rounded());
        }
        match (self.job_ranks, &case.group) {
            (Some(job_ranks), Some(map)) => Ok(Box::new(RankSynchronized::new(
                workload,
                self.runtime,
                job_ranks,
                self.communicators(map)?,
            )?)),
            _ => Ok(workload),
        }
    }

    /// A value for each rank of `map` that this process drives, given the rank and its device.
    pub(super) fn per_rank<T>(
        &mut self,
        map: &[DeviceId],
        mut make: impl FnMut(&mut Self, Rank, DeviceId) -> Result<T>,
    ) -> Result<PerRank<T>> {
        PerRank::build(of_this_process(map.len(), self.job_ranks), |rank| make(self, rank, map[rank.0]))
    }

    /// Waits until all processes have set the case up. Call it between a case's allocations and its first
    /// collective call, in which this process would wait for ever if another had to skip the case.
    pub(super) fn agree(&self) -> Result<()> {
        self.job_ranks.map_or(Ok(()), |job_ranks| job_ranks.gather(&[]).map(drop))
    }

    /// What setting up the latest case has found.
    pub fn setup_info(&self) -> &SetupInfo {
        &self.setup_info
    }

    pub fn communicators(&mut self, map: &[DeviceId]) -> Result<Rc<Communicators>> {
        self.communicators.take_if(|(cached, _)| cached != map);
        let create = || {
            let began = Instant::now();
            let made = Communicators::new(self.runtime, map, self.job_ranks);
            self.communicators_time = began.elapsed().into();
            (map.to_vec(), made.map(Rc::new))
        };
        let communicators = self.communicators.get_or_insert_with(create).1.clone()?;
        self.setup_info
            .facts
            .extend(communicators.max_ctas().map(|limit| ("max_ctas".into(), limit.to_string())));
        Ok(communicators)
    }

    pub(super) fn seed(&mut self) -> u64 {
        self.seeds.u64(..)
    }

    /// `owner` names the buffer in messages: "rank 3".
    pub(super) fn buffer(&mut self, memory: Memory, bytes: Bytes, owner: String) -> Result<Buffer> {
        if let Some(device) = memory.device() {
            *self.held.entry(self.platform.hardware.devices[device.0]).or_default() += bytes.0;
        }
        let mut buffer =
            Buffer::reserve_from(self.pool.as_ref(), self.runtime, memory, self.skew, bytes, owner)?;
        // Buffers at odd addresses each get another skew, so that they are not aligned with each other
        // either.
        self.skew.0 += 2 * (self.skew.0 % 2);
        buffer.arm(self.guard_seeds.u64(..))?;
        Ok(buffer)
    }

    pub(super) fn set_peer_access(
        &self,
        pairs: impl IntoIterator<Item = (DeviceId, DeviceId)>,
        on: bool,
    ) -> Result<()> {
        pairs.into_iter().try_for_each(|(from, to)| self.runtime.set_peer_access(from, to, on))
    }
}
