//! A put into each of two windows that lie in one allocation.

use std::rc::Rc;

use crate::backend::{
    Communicators, Memory, Pattern, PerRank, Result, Span, Stream, WindowKind, WindowMemory, Windows,
};
use crate::model::{Bytes, DeviceId, Rank};
use crate::suites::SetupContext;
use crate::suites::buffer::{Buffer, Expected};
use crate::suites::ranks::rank_buffers;
use crate::suites::window::{as_windows, exchange_first_signals};
use crate::suites::workload::{Operation, Routine};

const SENDER: Rank = Rank(0);
const WINDOW_ALIGNMENT: u64 = 4096;

struct Half {
    buffer: Rc<Buffer>,
    index: usize,
    bytes: Bytes,
}

impl WindowMemory for Half {
    fn span(&self) -> Span<'_> {
        self.buffer.span().chunk(self.index, self.bytes).expect("the buffer has two halves")
    }
}

pub struct TwoWindows {
    communicators: Rc<Communicators>,
    halves: [Windows; 2],
    /// The library reads a put's source only from a symmetric window.
    source_windows: Windows,
    sources: PerRank<Rc<Buffer>>,
    destinations: PerRank<Rc<Buffer>>,
    receiver: Rank,
    size: Bytes,
    half: Bytes,
    data: Pattern,
}

impl TwoWindows {
    pub fn new(context: &mut SetupContext, map: &[DeviceId], size: Bytes) -> Result<Self> {
        let (communicators, half) =
            (context.communicators(map)?, Bytes(size.0.next_multiple_of(WINDOW_ALIGNMENT)));
        let sources = rank_buffers(context, map, Memory::Collective, size.times(2), "'s source")?;
        let destinations = rank_buffers(context, map, Memory::Collective, half.times(2), "'s two windows")?;
        let data = Pattern::noise(context.seed(), SENDER);
        sources[SENDER].fill(data)?;
        let register = |buffers| Windows::register(&communicators, buffers, WindowKind::Symmetric);
        let register_half = |index| {
            let part =
                |buffer: &Rc<Buffer>| Rc::new(Half { buffer: Rc::clone(buffer), index, bytes: half }) as _;
            register(destinations.values().iter().map(part).collect())
        };
        let (source_windows, halves) =
            (register(as_windows(&sources))?, [register_half(0)?, register_half(1)?]);
        exchange_first_signals(&communicators, &source_windows)?;
        let receiver = Rank(1 % map.len());
        Ok(Self { communicators, halves, source_windows, sources, destinations, receiver, size, half, data })
    }
}

impl Operation for TwoWindows {
    fn streams(&self) -> Vec<&Stream> {
        self.communicators.streams().values().iter().collect()
    }

    fn routine(&self) -> Result<Routine<'_>> {
        Ok(Box::new(|| {
            for (index, window) in self.halves.iter().enumerate() {
                let source = self.sources[SENDER].span().chunk(index, self.size)?;
                self.communicators
                    .group(|group| window.put(group, SENDER, source, self.receiver, Bytes(0)))?;
                self.communicators.group(|group| window.wait(group, self.receiver, SENDER, 1))?;
            }
            Ok(())
        }))
    }

    fn inputs(&self) -> Vec<Expected<'_>> {
        vec![self.sources[SENDER].holding(self.data)]
    }

    fn outputs(&self) -> Vec<Expected<'_>> {
        let rest = (Bytes(self.half.0 - self.size.0), Pattern::POISON);
        let arrived = [(self.size, self.data), rest, (self.size, self.data.skip(self.size)), rest];
        let each = self.destinations.iter().map(|(rank, buffer)| {
            if rank == self.receiver {
                buffer.holding_parts(arrived.to_vec())
            } else {
                buffer.holding(Pattern::POISON)
            }
        });
        each.collect()
    }

    fn release(self) -> Result<()> {
        self.halves.into_iter().chain([self.source_windows]).try_for_each(Windows::deregister)
    }
}
