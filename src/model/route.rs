//! Which parts of a machine a case's data passes through. Suites and importers declare it, and
//! judging goes by it.

use serde::{Deserialize, Serialize};

use super::{DeviceId, choice};

choice! {
    pub enum MemoryKind {
        Device = "device",
        /// Page-locked host memory. Other tools' host buffers count as this.
        Pinned = "pinned",
        Pageable = "pageable",
    }
}

/// Where the data starts or ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct End {
    pub memory: MemoryKind,
    /// Absent for host memory, for several devices, and where the tool does not say which.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<DeviceId>,
}

impl End {
    pub const PINNED: Self = Self { memory: MemoryKind::Pinned, device: None };
    pub const PAGEABLE: Self = Self { memory: MemoryKind::Pageable, device: None };
    pub const DEVICES: Self = Self { memory: MemoryKind::Device, device: None };

    pub fn device(device: impl Into<Option<DeviceId>>) -> Self {
        Self { device: device.into(), ..Self::DEVICES }
    }

    pub fn is_host(self) -> bool {
        self.memory != MemoryKind::Device
    }
}

choice! {
    /// The outermost part of the machine that the work passes through.
    pub enum Via {
        /// The work stays within one physical device.
        Device = "device",
        PeerLink = "peer_link",
        /// The link between a device and the host. A staged peer copy crosses it twice.
        HostLink = "host_link",
        /// The CPU does the work, as when it copies host memory or allocates.
        Host = "host",
        Network = "network",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Route {
    /// For work in both directions, `from` and `to` are those of the first direction.
    pub from: End,
    pub to: End,
    pub via: Via,
}

impl Route {
    /// The route of work that moves no data, as allocating does: the driver does it on the CPU.
    pub const ON_THE_CPU: Self = Self::among_devices(Via::Host);

    /// The direct route between two ends. Device ends are taken to be different devices unless they name the
    /// same.
    pub fn between(from: End, to: End) -> Self {
        let via = match (from.is_host(), to.is_host()) {
            (true, true) => Via::Host,
            (false, false) if from.device.is_some() && from == to => Via::Device,
            (false, false) => Via::PeerLink,
            _ => Via::HostLink,
        };
        Self { from, to, via }
    }

    /// The route from several devices to several, as in a collective.
    pub const fn among_devices(via: Via) -> Self {
        Self { from: End::DEVICES, to: End::DEVICES, via }
    }

    /// Whether neither the host nor the network carries the data.
    pub fn stays_among_devices(self) -> bool {
        matches!(self.via, Via::Device | Via::PeerLink)
    }

    /// The devices that the ends name.
    pub fn devices(self) -> impl Iterator<Item = DeviceId> {
        self.from.device.into_iter().chain(self.to.device)
    }
}

choice! {
    pub enum Clock {
        /// The host's clock, which gives the time that the caller waits.
        Host = "host",
        /// The device's events around a batch, which is held back until all of it is queued.
        Device = "device",
    }
}
