//! Data that is handed on through kernels and copies, each of which depends on the one before.

use std::cell::Cell;
use std::ops::Range;

use super::SetupContext;
use super::buffer::{Buffer, Expected};
use super::workload::{Operation, Routine};
use crate::backend::{CopyCall, Event, Kernel, Memory, Pattern, Piece, Result, Stream, StreamKind};
use crate::model::{Bytes, DeviceId, Rank};

#[derive(Clone, Copy)]
pub enum Action {
    /// Our copy kernel, after this many steps of arithmetic. The delay lets any work that fails to wait for
    /// it overtake it.
    Kernel(u32),
    Copy(CopyCall),
}

#[derive(Clone, Copy)]
pub struct ChainStep {
    pub action: Action,
    pub to: Memory,
    /// The position of the step's stream among the chain's streams. A change of stream is ordered by an
    /// event.
    pub stream: usize,
}

#[derive(Clone)]
pub struct ChainShape {
    pub origin: Memory,
    pub steps: Vec<ChainStep>,
    pub streams: Vec<(DeviceId, StreamKind)>,
    /// The number of places in each buffer. Each operation uses the next one, since a repeat in the same
    /// place would find its data already there.
    pub places: usize,
    pub size: Bytes,
}

pub struct Chain {
    shape: ChainShape,
    /// The origin, and then the destination of each step.
    buffers: Vec<Buffer>,
    streams: Vec<(Stream, Event)>,
    data: Pattern,
    next_place: Cell<usize>,
}

impl Chain {
    pub fn new(context: &mut SetupContext, shape: ChainShape) -> Result<Self> {
        let bytes = shape.size.times(shape.places);
        let mut buffers = vec![context.buffer(shape.origin, bytes, "the origin".into())?];
        for (number, step) in (1..).zip(&shape.steps) {
            let action = if matches!(step.action, Action::Kernel(_)) { "a kernel" } else { "a copy" };
            buffers.push(context.buffer(step.to, bytes, format!("the result of step {number}, {action}"))?);
        }
        let (runtime, data) = (context.runtime, Pattern::noise(context.seed(), Rank(0)));
        let streams = shape.streams.iter().map(|&(device, kind)| {
            Ok((Stream::new(runtime, device, kind)?, Event::ordering(runtime, device)?))
        });
        let streams = streams.collect::<Result<_>>()?;
        buffers[0].fill(data)?;
        Ok(Self { shape, buffers, streams, data, next_place: Cell::new(0) })
    }

    /// Queues some of the steps, for one place.
    pub fn queue(&self, steps: Range<usize>, place: usize) -> Result<()> {
        for position in steps {
            let step = self.shape.steps[position];
            let (stream, _) = &self.streams[step.stream];
            if let Some(earlier) =
                self.shape.steps[..position].last().filter(|earlier| earlier.stream != step.stream)
            {
                let (other, done) = &self.streams[earlier.stream];
                done.record(other)?;
                stream.wait(done)?;
            }
            let part = |buffer: usize| self.buffers[buffer].span().chunk(place, self.shape.size);
            let piece = Piece { destination: part(position + 1)?, source: part(position)? };
            match step.action {
                Action::Kernel(delay) => {
                    stream.launch(&Kernel::SlowCopy { piece, steps: delay }.checked()?)?
                }
                Action::Copy(call) => stream.copy(call, piece.destination, piece.source)?,
            }
        }
        Ok(())
    }
}

impl Operation for Chain {
    /// The last stream comes first. Waiting for it then completes only the work that it depends on.
    fn streams(&self) -> Vec<&Stream> {
        self.streams.iter().rev().map(|(stream, _)| stream).collect()
    }

    fn routine(&self) -> Result<Routine<'_>> {
        Ok(Box::new(|| {
            let place = self.next_place.replace((self.next_place.get() + 1) % self.shape.places);
            self.queue(0..self.shape.steps.len(), place)
        }))
    }

    fn inputs(&self) -> Vec<Expected<'_>> {
        vec![self.buffers[0].holding(self.data)]
    }

    /// The outputs are in the order of the steps, so that a failure names the first step that went wrong.
    fn outputs(&self) -> Vec<Expected<'_>> {
        self.buffers[1..].iter().map(|buffer| buffer.holding(self.data)).collect()
    }
}
