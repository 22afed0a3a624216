//! Copies between devices that run at once, each on a non-blocking stream of its own.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::backend::{CopyCall, Event, Memory, Pattern, Result, Span, Stream};
use crate::model::{Bytes, DeviceId, Rank, choice};
use crate::suites::SetupContext;
use crate::suites::buffer::{Buffer, Expected};
use crate::suites::timer::Launch;
use crate::suites::workload::{Operation, Routine};

choice! {
    pub enum Engine {
        /// The copy is `hipMemcpyPeerAsync`.
        Api = "api",
        /// The copy is our kernel, from kernels/copy.hip.
        Kernel = "kernel",
        /// The copy goes through pinned host memory. An API copy that is no faster has fallen back to this.
        Staged = "staged",
    }
}

choice! {
    /// Whether the source or the destination does the copy. That is the device of the copy's stream.
    pub enum Drive {
        Push = "push",
        Pull = "pull",
    }
}

#[derive(Clone, Copy)]
pub struct Method {
    pub engine: Engine,
    pub drive: Drive,
    pub peer_access: bool,
}

#[derive(Clone, Copy)]
pub struct Flow {
    pub source: DeviceId,
    pub destination: DeviceId,
}

impl Flow {
    fn driver(&self, method: Method) -> DeviceId {
        if method.drive == Drive::Push { self.source } else { self.destination }
    }

    /// The device of each of the flow's streams.
    pub fn streams(&self, method: Method) -> impl Iterator<Item = DeviceId> + use<> {
        [self.driver(method)].into_iter().chain((method.engine == Engine::Staged).then_some(self.destination))
    }

    pub fn both_ways(&self) -> [(DeviceId, DeviceId); 2] {
        [(self.source, self.destination), (self.destination, self.source)]
    }
}

pub struct Flows {
    engine: Engine,
    call: CopyCall,
    seed: u64,
    sources: BTreeMap<DeviceId, Buffer>,
    flow_states: Vec<FlowState>,
}

struct FlowState {
    source: DeviceId,
    destination: Buffer,
    stream: Stream,
    staging: Option<Staging>,
}

/// The second half of a staged copy, on the destination's device.
struct Staging {
    buffer: Buffer,
    stream: Stream,
    filled: Event,
    drained: Event,
}

impl Flows {
    pub fn new(
        context: &mut SetupContext,
        flows: &[Flow],
        method: Method,
        launch: Launch,
        size: Bytes,
    ) -> Result<Self> {
        context.set_peer_access(flows.iter().flat_map(Flow::both_ways), method.peer_access)?;
        let runtime = context.runtime;
        // HIP 6.3 does not capture a peer copy, but runs it at once.
        let call = if launch == Launch::Graph { CopyCall::Async } else { CopyCall::Peer };
        let mut this = Self {
            engine: method.engine,
            call,
            seed: context.seed(),
            sources: BTreeMap::new(),
            flow_states: Vec::new(),
        };
        for flow @ &Flow { source, destination } in flows {
            let data = this.data(source);
            if let Entry::Vacant(entry) = this.sources.entry(source) {
                entry
                    .insert(context.buffer(
                        Memory::Device(source),
                        size,
                        format!("the source on device {source}"),
                    )?)
                    .fill(data)?;
            }
            let owner = format!("device {source} → {destination}");
            let staging = match method.engine {
                Engine::Staged => Some(Staging {
                    buffer: context.buffer(Memory::Pinned, size, format!("{owner}, on the host"))?,
                    stream: Stream::non_blocking(runtime, destination)?,
                    filled: Event::ordering(runtime, source)?,
                    drained: Event::ordering(runtime, destination)?,
                }),
                Engine::Api | Engine::Kernel => None,
            };
            let stream = Stream::non_blocking(runtime, flow.driver(method))?;
            let destination = context.buffer(Memory::Device(destination), size, owner)?;
            this.flow_states.push(FlowState { source, destination, stream, staging });
        }
        Ok(this)
    }

    fn data(&self, source: DeviceId) -> Pattern {
        Pattern::noise(self.seed, Rank(source.0))
    }
}

impl FlowState {
    fn written(&self) -> impl Iterator<Item = &Buffer> {
        self.staging.iter().map(|staging| &staging.buffer).chain([&self.destination])
    }

    fn copy(&self, engine: Engine, call: CopyCall, source: Span) -> Result<()> {
        let destination = self.destination.span();
        match &self.staging {
            None if engine == Engine::Kernel => self.stream.copy_by_kernel(destination, source),
            None => self.stream.copy(call, destination, source),
            Some(staging) => {
                self.stream.copy(CopyCall::Async, staging.buffer.span(), source)?;
                staging.filled.record(&self.stream)?;
                staging.stream.wait(&staging.filled)?;
                staging.stream.copy(CopyCall::Async, destination, staging.buffer.span())?;
                staging.drained.record(&staging.stream)?;
                self.stream.wait(&staging.drained)
            }
        }
    }
}

impl Operation for Flows {
    /// A staged flow's first stream waits for its second.
    fn streams(&self) -> Vec<&Stream> {
        self.flow_states.iter().map(|flow_state| &flow_state.stream).collect()
    }

    fn routine(&self) -> Result<Routine<'_>> {
        let flow_states: Vec<_> = self
            .flow_states
            .iter()
            .map(|flow_state| (flow_state, self.sources[&flow_state.source].span()))
            .collect();
        Ok(Box::new(move || {
            flow_states
                .iter()
                .try_for_each(|(flow_state, source)| flow_state.copy(self.engine, self.call, *source))
        }))
    }

    fn inputs(&self) -> Vec<Expected<'_>> {
        self.sources.iter().map(|(&device, source)| source.holding(self.data(device))).collect()
    }

    fn outputs(&self) -> Vec<Expected<'_>> {
        let written = self
            .flow_states
            .iter()
            .flat_map(|flow_state| flow_state.written().map(|buffer| (buffer, flow_state.source)));
        written.map(|(buffer, source)| buffer.holding(self.data(source))).collect()
    }
}
