//! The settings that hiplab gives its workers. The libraries read each once in a process, so cases
//! with other needs are measured by other workers.

use serde::{Deserialize, Serialize};

use super::Platform;

pub const HARDWARE_QUEUES: &str = "GPU_MAX_HW_QUEUES";
pub(super) const DEFAULT_QUEUES: usize = 4;
/// The numbers of hardware queues that a worker can get. There are few, since each needs a worker of its own.
/// An AMD GPU schedules no more than the last number at once.
const QUEUE_COUNTS: [usize; 3] = [8, 16, 24];
pub(super) const VIRTUAL_MEMORY: &str = "NCCL_CUMEM_ENABLE";

/// What every worker on `platform` gets, unless the user has set it.
pub fn default_settings(platform: &Platform) -> Vec<(&'static str, &'static str)> {
    let settings = [
        // This allows several ranks on one GPU, in libraries that support it.
        (!platform.is_host()).then_some("NCCL_MULTI_RANK_GPU_ENABLE"),
        // Without this setting RCCL can take twice as long, and some versions refuse to start.
        platform.rocm.map(|_| "HSA_NO_SCRATCH_RECLAIM"),
    ];
    settings.into_iter().flatten().map(|name| (name, "1")).collect()
}

/// What a case needs of ROCm beyond its defaults.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorkerNeeds {
    /// RCCL has symmetric windows only in memory that it maps itself.
    pub symmetric_memory: bool,
    pub hardware_queues: Option<usize>,
    /// Without xGMI, HIP gives ordinary memory when it is asked for this kind.
    pub fine_grained_memory: bool,
}

impl WorkerNeeds {
    pub const FEWEST_QUEUES: usize = QUEUE_COUNTS[0];

    /// The number of hardware queues that gives each of `streams` streams on one GPU its own, or `None` if
    /// the default is enough. The null stream always holds one, and the main thread's own stream keeps
    /// another once a case has used it.
    pub fn queues_for(streams: usize) -> Option<usize> {
        let enough = QUEUE_COUNTS.into_iter().find(|&queues| queues > streams);
        (streams + 2 > DEFAULT_QUEUES).then_some(enough.unwrap_or(QUEUE_COUNTS[2]))
    }

    pub fn settings(self) -> impl Iterator<Item = (&'static str, usize)> {
        let settings = [
            self.symmetric_memory.then_some((VIRTUAL_MEMORY, 1)),
            self.hardware_queues.map(|queues| (HARDWARE_QUEUES, queues)),
            self.fine_grained_memory.then_some(("HSA_FORCE_FINE_GRAIN_PCIE", 1)),
        ];
        settings.into_iter().flatten()
    }
}
