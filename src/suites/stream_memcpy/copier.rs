//! One thread's copies between its own buffers.

use std::fmt;

use crate::backend::{CopyCall, Fault, Memory, Pattern, Platform, Result, Stream, StreamKind};
use crate::model::{Bytes, DeviceId, End, NumaNode, Rank, Route, choice};
use crate::suites::SetupContext;
use crate::suites::buffer::{Buffer, Expected};
use crate::suites::workload::{Operation, Routine};

/// The suite uses the first device of the list, except to time each GPU's link to the host.
pub const DEVICE: DeviceId = DeviceId(0);

choice! {
    pub enum Direction {
        HostToDevice = "h2d",
        DeviceToHost = "d2h",
        Both = "both",
    }
}

impl Direction {
    pub fn ways(self) -> &'static [Self] {
        match self {
            Self::HostToDevice => &Self::ALL[..1],
            Self::DeviceToHost => &Self::ALL[1..2],
            Self::Both => &Self::ALL[..2],
        }
    }
}

choice! {
    pub enum HostMemory {
        Pinned = "pinned",
        Pageable = "pageable",
    }
}

choice! {
    pub enum Call {
        Async = "async",
        Sync = "sync",
    }
}

choice! {
    /// Where host memory lies, seen from the GPU.
    pub enum Locality {
        Local = "local",
        Remote = "remote",
    }
}

/// Which ends a case copies between, where that is its subject.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Endpoints {
    Usual,
    /// This device, and the memory nearest to it.
    Device(DeviceId),
    Numa(Locality),
}

impl Endpoints {
    pub fn device(self) -> DeviceId {
        if let Self::Device(device) = self { device } else { DEVICE }
    }

    pub fn node(self, platform: &Platform) -> Option<NumaNode> {
        match self {
            Self::Usual => None,
            Self::Numa(Locality::Remote) => platform.remote_node(DEVICE),
            Self::Device(_) | Self::Numa(Locality::Local) => platform.home_node(self.device()),
        }
    }
}

/// Which stream each thread uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Streams {
    All(StreamKind),
    Mixed,
}

impl Streams {
    pub fn of(self, thread: usize) -> StreamKind {
        match self {
            Self::All(kind) => kind,
            Self::Mixed if thread == 0 => StreamKind::Null,
            Self::Mixed => [StreamKind::Legacy, StreamKind::PerThread, StreamKind::Created][thread % 3],
        }
    }
}

impl fmt::Display for Streams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All(kind) => kind.fmt(f),
            Self::Mixed => f.pad("mixed"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    pub direction: Direction,
    pub memory: HostMemory,
    pub call: Call,
    pub streams: Streams,
    pub endpoints: Endpoints,
    /// How often one operation copies each buffer.
    pub copies: usize,
}

impl Shape {
    pub fn route(self) -> Route {
        let device = End::device(self.endpoints.device());
        let host = if self.memory == HostMemory::Pageable { End::PAGEABLE } else { End::PINNED };
        match self.direction {
            Direction::DeviceToHost => Route::between(device, host),
            Direction::HostToDevice | Direction::Both => Route::between(host, device),
        }
    }
}

pub struct Copier {
    shape: Shape,
    ways: Vec<Way>,
}

/// Each direction has a stream of its own where streams are created, so that the two overlap.
struct Way {
    source: Buffer,
    destination: Buffer,
    data: Pattern,
    stream: Stream,
}

impl Copier {
    pub fn new(context: &mut SetupContext, shape: Shape, thread: usize, size: Bytes) -> Result<Self> {
        let (device, node) = (shape.endpoints.device(), shape.endpoints.node(context.platform));
        let host = match shape.memory {
            HostMemory::Pinned => node.map_or(Memory::Pinned, Memory::PinnedOn),
            HostMemory::Pageable => Memory::Pageable,
        };
        let ways = shape.direction.ways().iter().map(|&direction| {
            let (from, to) = match direction {
                Direction::DeviceToHost => (Memory::Device(device), host),
                _ => (host, Memory::Device(device)),
            };
            let way = Way {
                source: context.buffer(from, size, format!("thread {thread}, the source of {direction}"))?,
                destination: context.buffer(to, size, format!("thread {thread}, {direction}"))?,
                data: match shape.memory {
                    HostMemory::Pinned => Pattern::noise(context.seed(), Rank(thread)),
                    HostMemory::Pageable => Pattern::block_noise(context.seed()),
                },
                stream: Stream::new(context.runtime, device, shape.streams.of(thread))?,
            };
            let on_host = if from == host { &way.source } else { &way.destination };
            if let (Endpoints::Numa(_), Some(node)) = (shape.endpoints, node)
                && on_host.span().numa_node() != Some(node)
            {
                return Err(Fault::Unsupported(format!(
                    "pinned memory cannot be placed on NUMA node {node}, or the kernel does not say where it is"
                )));
            }
            way.source.fill(way.data).map(|()| way)
        });
        Ok(Self { shape, ways: ways.collect::<Result<_>>()? })
    }
}

impl Operation for Copier {
    fn streams(&self) -> Vec<&Stream> {
        self.ways.iter().map(|way| &way.stream).collect()
    }

    fn routine(&self) -> Result<Routine<'_>> {
        let call = if self.shape.call == Call::Sync { CopyCall::Sync } else { CopyCall::Async };
        let once = self.ways.iter().map(|way| (&way.stream, way.destination.span(), way.source.span()));
        let copies = once.collect::<Vec<_>>().repeat(self.shape.copies);
        Ok(Box::new(move || copies.iter().try_for_each(|&(stream, to, from)| stream.copy(call, to, from))))
    }

    fn is_asynchronous(&self) -> bool {
        (self.shape.call, self.shape.memory) == (Call::Async, HostMemory::Pinned)
    }

    fn inputs(&self) -> Vec<Expected<'_>> {
        self.ways.iter().map(|way| way.source.holding(way.data)).collect()
    }

    fn outputs(&self) -> Vec<Expected<'_>> {
        self.ways.iter().map(|way| way.destination.holding(way.data)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mix_is_the_reference_scenarios() {
        let kinds = (0..9).map(|thread| Streams::Mixed.of(thread).name()).collect::<Vec<_>>().join(" ");
        assert_eq!(kinds, "null per_thread created legacy per_thread created legacy per_thread created");
    }
}
