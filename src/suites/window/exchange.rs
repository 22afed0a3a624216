//! Puts, signals and waits, by the library or by our copy kernel and events.

use std::rc::Rc;

use crate::backend::{
    Communicators, Event, Memory, Pattern, PerRank, Result, Span, Stream, WindowKind, WindowMemory, Windows,
};
use crate::model::{Bytes, DeviceId, Rank};
use crate::suites::SetupContext;
use crate::suites::buffer::{Buffer, Expected};
use crate::suites::ranks::{all_pairs, rank_buffers, rank_events, rank_streams};
use crate::suites::workload::{Operation, Routine};

/// What one operation does. All but the ring are between rank 0 and the next one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ExchangeKind {
    Put {
        offset: Bytes,
    },
    /// A put to the other rank and, on its arrival, a put back. That returns what arrived if `forwards`, and
    /// otherwise the other rank's own data.
    PingPong {
        forwards: bool,
    },
    /// Every rank puts to the next at once.
    Ring,
    /// Puts to consecutive places, under one wait.
    Burst {
        puts: usize,
    },
    /// A signal without data.
    Signal,
}

#[derive(Clone, Copy)]
pub struct Put {
    from: Rank,
    to: Rank,
    source_offset: Bytes,
    offset: Bytes,
    /// Whether the put sends on what has arrived in the sender's window, which tests that the wait held.
    forwards: bool,
}

impl ExchangeKind {
    /// The puts of each round. After a round, every receiver waits for what it was sent.
    pub fn rounds(self, ranks: usize, size: Bytes) -> Vec<Vec<Put>> {
        let to_next = |from| Put {
            from: Rank(from),
            to: Rank((from + 1) % ranks),
            source_offset: Bytes(0),
            offset: Bytes(0),
            forwards: false,
        };
        let there = to_next(0);
        match self {
            Self::Put { offset } => vec![vec![Put { offset, ..there }]],
            Self::Signal => vec![vec![there]],
            Self::PingPong { forwards } => {
                vec![
                    vec![there],
                    vec![Put { from: there.to, to: there.from, forwards: forwards && ranks > 1, ..there }],
                ]
            }
            Self::Ring => vec![(0..ranks).map(to_next).collect()],
            Self::Burst { puts } => vec![
                (0..puts)
                    .map(|n| Put { source_offset: size.times(n), offset: size.times(n), ..there })
                    .collect(),
            ],
        }
    }

    /// Where a receiver's data lies in its window, and how long it is.
    fn destination_range(self, size: Bytes) -> (Bytes, Bytes) {
        match self {
            Self::Put { offset } => (offset, size),
            Self::Burst { puts } => (Bytes(0), size.times(puts)),
            Self::PingPong { .. } | Self::Ring | Self::Signal => (Bytes(0), size),
        }
    }
}

enum Engine {
    Ccl {
        communicators: Rc<Communicators>,
        windows: Windows,
        /// The library reads a put's source only from a symmetric window.
        sources: Windows,
    },
    /// A kernel that spun on a flag could block its own signaller's queue, so signals are events.
    Direct { streams: PerRank<Stream>, signals: PerRank<Event> },
}

pub struct Exchange {
    engine: Engine,
    exchange_kind: ExchangeKind,
    size: Bytes,
    seed: u64,
    ranks: usize,
    sources: PerRank<Rc<Buffer>>,
    windows: PerRank<Rc<Buffer>>,
}

pub fn as_windows(buffers: &PerRank<Rc<Buffer>>) -> Vec<Rc<dyn WindowMemory>> {
    buffers.values().iter().map(|buffer| Rc::clone(buffer) as _).collect()
}

/// The library sets itself up on a communicator's first signal, and needs every rank for it.
pub fn exchange_first_signals(communicators: &Communicators, windows: &Windows) -> Result<()> {
    let (streams, ranks) = (communicators.streams(), communicators.size());
    communicators.group(|group| {
        streams.ranks().try_for_each(|rank| windows.signal(group, rank, Rank((rank.0 + 1) % ranks)))
    })?;
    communicators.group(|group| {
        streams.ranks().try_for_each(|rank| windows.wait(group, rank, Rank((rank.0 + ranks - 1) % ranks), 1))
    })?;
    streams.values().iter().try_for_each(Stream::synchronize)
}

impl Exchange {
    /// Without a `kind` of window, the exchange uses the direct transport.
    pub fn new(
        context: &mut SetupContext,
        kind: Option<WindowKind>,
        map: &[DeviceId],
        exchange_kind: ExchangeKind,
        size: Bytes,
    ) -> Result<Self> {
        let communicators = kind.map(|_| context.communicators(map)).transpose()?;
        let memory = if kind.is_some() { Memory::Collective } else { Memory::Device };
        let (offset, length) = exchange_kind.destination_range(size);
        let sources = rank_buffers(context, map, memory, length, "'s source")?;
        let windows = rank_buffers(context, map, memory, Bytes(offset.0 + length.0), "")?;
        let seed = context.seed();
        sources.iter().try_for_each(|(rank, source)| source.fill(Pattern::noise(seed, rank)))?;
        context.agree()?;
        let engine = if let (Some(kind), Some(communicators)) = (kind, communicators) {
            let sources = Windows::register(&communicators, as_windows(&sources), WindowKind::Symmetric)?;
            let windows = Windows::register(&communicators, as_windows(&windows), kind)?;
            exchange_first_signals(&communicators, &windows)?;
            Engine::Ccl { communicators, windows, sources }
        } else {
            context.set_peer_access(all_pairs(map), true)?;
            Engine::Direct { streams: rank_streams(context, map)?, signals: rank_events(context, map)? }
        };
        Ok(Self { engine, exchange_kind, size, seed, ranks: map.len(), sources, windows })
    }

    fn rounds(&self) -> Vec<Vec<Put>> {
        self.exchange_kind.rounds(self.ranks, self.size)
    }

    /// What `put` sends, if anything.
    fn payload(&self, put: &Put) -> Result<Option<Span<'_>>> {
        let buffer = if put.forwards { &self.windows[put.from] } else { &self.sources[put.from] };
        (self.exchange_kind != ExchangeKind::Signal)
            .then(|| buffer.span().part(put.source_offset, self.size))
            .transpose()
    }

    fn round(&self, puts: &[Put]) -> Result<()> {
        let by_sender = || puts.chunk_by(|a, b| a.from == b.from).filter(|sent| self.windows.has(sent[0].to));
        match &self.engine {
            Engine::Ccl { communicators, windows, .. } => {
                communicators.group(|group| {
                    puts.iter().filter(|put| self.sources.has(put.from)).try_for_each(|put| {
                        match self.payload(put)? {
                            Some(source) => windows.put(group, put.from, source, put.to, put.offset),
                            None => windows.signal(group, put.from, put.to),
                        }
                    })
                })?;
                communicators.group(|group| {
                    by_sender().try_for_each(|sent| windows.wait(group, sent[0].to, sent[0].from, sent.len()))
                })
            }
            Engine::Direct { streams, signals } => {
                for put in puts {
                    if let Some(source) = self.payload(put)? {
                        streams[put.from].copy_by_kernel(
                            self.windows[put.to].span().part(put.offset, self.size)?,
                            source,
                        )?;
                    }
                    signals[put.from].record(&streams[put.from])?;
                }
                by_sender().try_for_each(|sent| streams[sent[0].to].wait(&signals[sent[0].from]))
            }
        }
    }
}

impl Operation for Exchange {
    fn streams(&self) -> Vec<&Stream> {
        match &self.engine {
            Engine::Ccl { communicators, .. } => communicators.streams().values().iter().collect(),
            Engine::Direct { streams, .. } => streams.values().iter().collect(),
        }
    }

    fn routine(&self) -> Result<Routine<'_>> {
        let rounds = self.rounds();
        Ok(Box::new(move || rounds.iter().try_for_each(|puts| self.round(puts))))
    }

    fn inputs(&self) -> Vec<Expected<'_>> {
        self.sources.iter().map(|(rank, source)| source.holding(Pattern::noise(self.seed, rank))).collect()
    }

    /// Whatever no put was aimed at must still hold the poison, which is the window's sentinel.
    fn outputs(&self) -> Vec<Expected<'_>> {
        let (puts, (offset, length)) =
            (self.rounds().concat(), self.exchange_kind.destination_range(self.size));
        let windows = self.windows.iter().map(|(rank, window)| {
            let arrived =
                puts.iter().find(|put| put.to == rank && self.exchange_kind != ExchangeKind::Signal);
            let data = arrived.map_or(Pattern::POISON, |put| {
                Pattern::noise(self.seed, if put.forwards { rank } else { put.from })
            });
            window.holding_within(offset, length, data)
        });
        windows.collect()
    }

    fn release(self) -> Result<()> {
        match self.engine {
            Engine::Ccl { windows, sources, .. } => windows.deregister().and(sources.deregister()),
            Engine::Direct { .. } => Ok(()),
        }
    }
}
