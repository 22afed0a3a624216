//! What a backend can do, as data, so that cases can be planned without touching a device.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Result;
use super::rocm::Rocm;
use crate::model::{
    BackendKind, Collective, DeviceId, Gpu, Hardware, Library, Link, LinkKind, NumaNode, Rate,
};

/// Parts of the collective library that older versions lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CclFeature {
    /// Communicators, send and receive, and the collectives that every version has.
    Basics,
    Scatter,
    Gather,
    AllToAll,
    Allocation,
    Windows,
    Puts,
}

impl CclFeature {
    /// The feature that has the library's own call for `collective`.
    pub fn of(collective: Collective) -> Self {
        match collective {
            Collective::Scatter => Self::Scatter,
            Collective::Gather => Self::Gather,
            Collective::AllToAll => Self::AllToAll,
            _ => Self::Basics,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Platform {
    pub hardware: Hardware,
    /// The GPU of each logical device. The host backend has none.
    pub gpus: Vec<Gpu>,
    /// The line rate that the driver states from each of `gpus` to each other one.
    pub link_rates: Vec<Vec<Option<Rate>>>,
    pub numa_nodes: Vec<NumaNode>,
    /// The node of each of `gpus`, where it is known.
    pub gpu_nodes: Vec<Option<NumaNode>>,
    /// The libraries in use. The caller fills in their hashes.
    pub libraries: Vec<Library>,
    pub driver_version: Option<String>,
    /// How ROCm behaves. This is present only on AMD's platform.
    pub rocm: Option<Rocm>,
    /// Why the legacy stream cannot be used, if it cannot.
    pub no_legacy_stream: Option<String>,
    /// Why work cannot be queued behind a gate, if it cannot.
    pub no_device_clock: Option<String>,
    /// The reason for each feature that is missing.
    pub missing_ccl: BTreeMap<CclFeature, String>,
}

impl Platform {
    pub fn device_count(&self) -> usize {
        self.hardware.devices.len()
    }

    pub fn is_host(&self) -> bool {
        self.hardware.backend == BackendKind::Host
    }

    /// The NUMA node of `device`, if the machine has others to keep away from.
    pub fn home_node(&self, device: DeviceId) -> Option<NumaNode> {
        let node = (*self.gpu_nodes.get(device.0)?)?;
        (self.numa_nodes.len() > 1 && self.numa_nodes.contains(&node)).then_some(node)
    }

    /// The node that is farthest from `device` by number, which is on another socket if any is.
    pub fn remote_node(&self, device: DeviceId) -> Option<NumaNode> {
        let home = self.home_node(device)?;
        self.numa_nodes.iter().copied().max_by_key(|node| node.0.abs_diff(home.0))
    }

    pub fn link_kind(&self, from: DeviceId, to: DeviceId) -> LinkKind {
        match self.hardware.link(from, to) {
            Some(link) => link.kind,
            None if from == to => LinkKind::SameDevice,
            None => LinkKind::Unknown,
        }
    }

    pub fn link_rate(&self, from: DeviceId, to: DeviceId) -> Option<Rate> {
        *self.link_rates.get(from.0)?.get(to.0)?
    }

    pub fn peer_capable(&self, from: DeviceId, to: DeviceId) -> bool {
        from == to || self.hardware.link(from, to).is_some_and(|link| link.peer_capable)
    }
}

/// Describes every ordered pair of different devices.
pub(super) fn all_links(
    devices: usize,
    describe: impl Fn(DeviceId, DeviceId) -> Result<Link>,
) -> Result<Vec<Link>> {
    let pairs = (0..devices).flat_map(|from| (0..devices).map(move |to| (DeviceId(from), DeviceId(to))));
    pairs.filter(|(from, to)| from != to).map(|(from, to)| describe(from, to)).collect()
}
