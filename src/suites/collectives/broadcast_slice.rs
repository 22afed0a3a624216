//! Scatter as frameworks do it: broadcast into a full-size temporary on every rank, then copy this
//! rank's rows out.

use std::rc::Rc;

use super::buffers::{Buffers, Shape};
use crate::backend::{Call, Communicators, CopyCall, Event, Memory, PerRank, Result, Stream};
use crate::model::{Collective, Rank, choice};
use crate::suites::SetupContext;
use crate::suites::buffer::Buffer;
use crate::suites::ranks::{all_pairs, rank_buffers, rank_events, rank_streams};

choice! {
    /// Which of a rank's two streams carries the broadcast.
    pub enum BroadcastStream {
        Communication = "comm",
        Compute = "compute",
    }
}

pub struct BroadcastSlice {
    /// Without communicators, each rank copies from the root's temporary.
    communicators: Option<Rc<Communicators>>,
    broadcast_stream: BroadcastStream,
    pub temporaries: PerRank<Rc<Buffer>>,
    pub compute: PerRank<Stream>,
    /// The communication streams, where the library does not bring its own.
    own_streams: PerRank<Stream>,
    computed: PerRank<Event>,
    received: PerRank<Event>,
}

impl BroadcastSlice {
    pub fn new(
        context: &mut SetupContext,
        communicators: Option<Rc<Communicators>>,
        broadcast_stream: BroadcastStream,
        Shape { map, chunk, .. }: &Shape,
    ) -> Result<Self> {
        if communicators.is_none() {
            context.set_peer_access(all_pairs(map), true)?;
        }
        Ok(Self {
            broadcast_stream,
            temporaries: rank_buffers(context, map, Memory::Device, chunk.times(map.len()), "'s temporary")?,
            compute: rank_streams(context, map)?,
            own_streams: if communicators.is_none() {
                rank_streams(context, map)?
            } else {
                PerRank::default()
            },
            computed: rank_events(context, map)?,
            received: rank_events(context, map)?,
            communicators,
        })
    }

    pub fn run(&self, buffers: &Buffers) -> Result<()> {
        let Shape { root, dtype, op, chunk, .. } = buffers.shape;
        let broadcast_streams = match (self.broadcast_stream, &self.communicators) {
            (BroadcastStream::Compute, _) => &self.compute,
            (BroadcastStream::Communication, Some(communicators)) => communicators.streams(),
            (BroadcastStream::Communication, None) => &self.own_streams,
        };
        let hand_over = |from: &PerRank<Stream>, events: &PerRank<Event>, to: &PerRank<Stream>| {
            let mut crossing =
                buffers.ranks().filter(|_| self.broadcast_stream == BroadcastStream::Communication);
            crossing.try_for_each(|rank| {
                events[rank].record(&from[rank]).and_then(|()| to[rank].wait(&events[rank]))
            })
        };
        let temporary = |rank: Rank| self.temporaries[rank].span();

        let mut tensor = buffers.ranks().filter_map(|rank| buffers.input(rank));
        tensor.try_for_each(|tensor| self.compute[root].copy(CopyCall::Async, temporary(root), tensor))?;
        hand_over(&self.compute, &self.computed, broadcast_streams)?;
        if let Some(communicators) = &self.communicators {
            let call = |rank| Call {
                collective: Collective::Broadcast,
                rank,
                root,
                send: Some(temporary(rank)),
                receive: Some(temporary(rank)),
                chunk: chunk.times(communicators.size()),
                dtype,
                op,
                stream: &broadcast_streams[rank],
            };
            communicators
                .group(|group| buffers.ranks().try_for_each(|rank| group.collective(&call(rank))))?;
        } else {
            self.computed[root].record(&broadcast_streams[root])?;
            for rank in buffers.ranks().filter(|&rank| rank != root) {
                broadcast_streams[rank].wait(&self.computed[root])?;
                broadcast_streams[rank].copy(CopyCall::Peer, temporary(rank), temporary(root))?;
            }
        }
        hand_over(broadcast_streams, &self.received, &self.compute)?;
        let mut outputs = buffers.ranks().filter_map(|rank| Some((rank, buffers.output(rank)?)));
        outputs.try_for_each(|(rank, output)| {
            self.compute[rank].copy(CopyCall::Async, output, temporary(rank).chunk(rank.0, chunk)?)
        })
    }
}
