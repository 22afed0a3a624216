//! Which part of a node a case exercises, and which cases do the same work on like parts.

use std::fmt;

use crate::model::{CaseId, CaseInfo, DeviceId, MemoryKind, Via};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Component {
    HostLink(DeviceId),
    /// The lower device first, whichever way the data goes.
    PeerLink(DeviceId, DeviceId),
    Gpu(DeviceId),
}

/// The key that cases share if they do the same work over like links.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkClass<'a> {
    /// The id without its source and destination.
    shape: String,
    /// The link's kind and rate. An MI250X's GPUs are joined by one, two or four links, or by none.
    link: [Option<&'a String>; 2],
    is_within_a_device: bool,
    /// One table of a tool may hold links, host copies and copies within a GPU.
    route: Option<(Via, [MemoryKind; 2])>,
}

pub fn classify_link(case: &CaseInfo) -> LinkClass<'_> {
    let is_an_end = |segment: &&str| {
        CaseId::gpu_in(segment).is_some()
            || ["src=", "dst=", "row="].iter().any(|key| segment.starts_with(key))
    };
    let shape = case.id.segments().map(|segment| if is_an_end(&segment) { "*" } else { segment });
    LinkClass {
        shape: shape.collect::<Vec<_>>().join("/"),
        link: [CaseInfo::LINK, CaseInfo::LINK_RATE].map(|fact| case.facts.get(fact)),
        is_within_a_device: case.axes.source == case.axes.destination,
        route: case.route.map(|route| (route.via, [route.from.memory, route.to.memory])),
    }
}

impl Component {
    /// The GPUs at which the data starts and ends.
    pub fn ends(case: &CaseInfo) -> (Option<DeviceId>, Option<DeviceId>) {
        case.route
            .map_or((case.axes.source, case.axes.destination), |route| (route.from.device, route.to.device))
    }

    pub fn new(case: &CaseInfo) -> Option<Self> {
        let (source, destination) = Self::ends(case);
        let gpu = source.or(destination).or_else(|| case.id.named_gpu());
        let has_host_end = case.route.is_some_and(|route| route.from.is_host() || route.to.is_host());
        match source.zip(destination) {
            _ if case.route.is_some_and(|route| route.from.is_host() && route.to.is_host()) => None,
            Some((from, to)) if from != to => Some(Self::PeerLink(from.min(to), from.max(to))),
            _ if has_host_end => gpu.map(Self::HostLink),
            _ => gpu.map(Self::Gpu),
        }
    }

    /// Whether this part's being slow could slow `case`.
    pub fn is_used_by(self, case: &CaseInfo) -> bool {
        let (own, ranks) = (Self::new(case), &case.axes.rank_map);
        let fans_out = case.work.transfers.is_some()
            && matches!(own, None | Some(Self::Gpu(_)))
            && case.axes.threads.is_none();

        own == Some(self)
            || match self {
                // A copy between devices that is staged through the host.
                Self::HostLink(gpu) if case.route.is_some_and(|route| route.via == Via::HostLink) => {
                    fans_out || case.route.is_some_and(|route| route.devices().any(|end| end == gpu))
                }
                Self::HostLink(gpu) => {
                    gpu == DeviceId(0) && own.is_none() && case.id.as_str().contains("threads")
                }
                Self::PeerLink(a, b) => fans_out || ranks.contains(&a) && ranks.contains(&b),
                Self::Gpu(gpu) => fans_out || ranks.contains(&gpu),
            }
    }
}

impl fmt::Display for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::HostLink(gpu) => write!(f, "the host link of GPU {gpu}"),
            Self::PeerLink(a, b) => write!(f, "the link GPU {a} ↔ GPU {b}"),
            Self::Gpu(gpu) => write!(f, "GPU {gpu}"),
        }
    }
}
