//! The one operation behind every collective: its buffers, and an algorithm that works on them.

use super::broadcast_slice::{BroadcastSlice, BroadcastStream};
use super::buffers::{Buffers, Shape};
use super::direct::Direct;
use super::library::Library;
use crate::backend::{Result, Stream};
use crate::model::{Chunk, Collective};
use crate::suites::SetupContext;
use crate::suites::buffer::Expected;
use crate::suites::ranks::Transport;
use crate::suites::workload::{Operation, Routine};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Algorithm {
    /// The library's own call.
    Native,
    SendRecv,
    Kernel,
    /// Only scatter has this algorithm.
    BroadcastSlice(Transport, BroadcastStream),
}

impl Algorithm {
    /// The plain way in which `transport` does `collective`.
    pub fn usual(collective: Collective, transport: Transport) -> Self {
        match (transport, collective) {
            (Transport::Direct, _) => Self::Kernel,
            (Transport::Ccl, Collective::SendRecv) => Self::SendRecv,
            (Transport::Ccl, _) => Self::Native,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::BroadcastSlice(..) => "broadcast_slice",
            Self::SendRecv => "send_recv",
            Self::Native => "native",
            Self::Kernel => "kernel",
        }
    }

    pub fn transport(self) -> Transport {
        match self {
            Self::BroadcastSlice(transport, _) => transport,
            Self::SendRecv | Self::Native => Transport::Ccl,
            Self::Kernel => Transport::Direct,
        }
    }
}

enum Engine {
    Native(Library),
    SendRecv(Library),
    Kernel(Direct),
    BroadcastSlice(BroadcastSlice),
}

pub struct CollectiveOperation {
    engine: Engine,
    buffers: Buffers,
}

impl CollectiveOperation {
    pub fn new(context: &mut SetupContext, algorithm: Algorithm, shape: Shape) -> Result<Self> {
        // Making communicators needs every rank, so it comes before anything that one rank could fail in.
        let needs_communicators = algorithm.transport() == Transport::Ccl;
        let communicators = needs_communicators.then(|| context.communicators(&shape.map)).transpose()?;
        let buffers = Buffers::new(context, shape)?;
        let shape = &buffers.shape;
        let engine = match (algorithm, communicators) {
            (Algorithm::BroadcastSlice(_, broadcast_stream), communicators) => {
                Engine::BroadcastSlice(BroadcastSlice::new(context, communicators, broadcast_stream, shape)?)
            }
            (_, None) => Engine::Kernel(Direct::new(context, &buffers)?),
            (Algorithm::SendRecv, Some(communicators)) => {
                Engine::SendRecv(Library::new(context, communicators, shape)?)
            }
            (_, Some(communicators)) => Engine::Native(Library::new(context, communicators, shape)?),
        };
        context.agree().map(|()| Self { engine, buffers })
    }

    /// The temporary buffers, each of which ends up as a copy of a rank's input.
    fn temporaries(&self) -> Vec<Expected<'_>> {
        let (temporaries, original) = match &self.engine {
            Engine::Native(library) | Engine::SendRecv(library) => (&library.temporaries, None),
            Engine::BroadcastSlice(engine) => (&engine.temporaries, Some(self.buffers.shape.root)),
            Engine::Kernel(_) => return Vec::new(),
        };
        let data = |rank| self.buffers.data(Chunk { rank: original.unwrap_or(rank), index: 0 });
        temporaries.iter().map(|(rank, temporary)| temporary.holding(data(rank))).collect()
    }
}

impl Operation for CollectiveOperation {
    fn streams(&self) -> Vec<&Stream> {
        let streams = match &self.engine {
            Engine::Native(library) | Engine::SendRecv(library) => library.communicators.streams().values(),
            Engine::Kernel(direct) => &direct.streams,
            Engine::BroadcastSlice(engine) => engine.compute.values(),
        };
        streams.iter().collect()
    }

    fn routine(&self) -> Result<Routine<'_>> {
        match &self.engine {
            Engine::Native(library) => Ok(library.by_its_own_call(&self.buffers)),
            Engine::SendRecv(library) => library.by_sends_and_receives(&self.buffers),
            Engine::Kernel(direct) => direct.routine(&self.buffers),
            Engine::BroadcastSlice(engine) => Ok(Box::new(|| engine.run(&self.buffers))),
        }
    }

    fn inputs(&self) -> Vec<Expected<'_>> {
        self.buffers.unwritten()
    }

    fn outputs(&self) -> Vec<Expected<'_>> {
        self.buffers.after().into_iter().chain(self.temporaries()).collect()
    }

    fn reset(&self) -> Result<()> {
        self.temporaries().iter().try_for_each(|temporary| temporary.buffer.poison())?;
        self.buffers.reset()
    }

    fn streams_are_interdependent(&self) -> bool {
        matches!(self.engine, Engine::Native(_) | Engine::SendRecv(_))
    }

    fn overwrites_its_input(&self) -> bool {
        self.buffers.shape.overwrites_its_input()
    }

    fn fill_with_new_data(&mut self) -> Result<()> {
        self.buffers.fill_with_new_data()
    }
}
