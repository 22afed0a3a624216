//! One buffer copied to another on one stream, between any kinds of memory and by any method.

use std::cell::Cell;

use super::SetupContext;
use super::buffer::{Buffer, Expected};
use super::workload::{Operation, Routine};
use crate::backend::{CopyBatch, CopyCall, Kernel, Memory, Pattern, Piece, Result, Rows, Stream, StreamKind};
use crate::model::{Bytes, DeviceId, End, Rank, Route};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CopyMethod {
    Call(CopyCall),
    Kernel,
    /// Our kernel, after this many steps of arithmetic.
    SlowKernel(u32),
    /// A 2D copy, which has its own size.
    Rows(Rows),
    /// This many copies in one call.
    Batch(usize),
    /// Each copy goes to the next of this many places, so a later one cannot hide what it did.
    /// The result is whole only after a copy to each.
    InTurn(CopyCall, usize),
}

#[derive(Clone, Copy)]
pub struct TransferShape {
    pub from: Memory,
    pub to: Memory,
    pub method: CopyMethod,
    /// The size of one copy.
    pub size: Bytes,
}

impl TransferShape {
    /// A plain asynchronous copy.
    pub fn new(from: Memory, to: Memory, size: Bytes) -> Self {
        Self { from, to, method: CopyMethod::Call(CopyCall::Async), size }
    }

    pub fn by(self, method: CopyMethod) -> Self {
        Self { method, ..self }
    }

    fn is_synchronous(self) -> bool {
        matches!(self.method, CopyMethod::Call(CopyCall::Sync) | CopyMethod::InTurn(CopyCall::Sync, _))
    }

    /// The direction as ids write it: "h2d", "d2h" or "d2d".
    pub fn direction(self) -> &'static str {
        match (self.from.device(), self.to.device()) {
            (None, _) => "h2d",
            (_, None) => "d2h",
            _ => "d2d",
        }
    }

    pub fn route(self) -> Route {
        Route::between(end(self.from), end(self.to))
    }
}

pub fn end(memory: Memory) -> End {
    match memory {
        Memory::Pageable | Memory::File | Memory::Managed => End::PAGEABLE,
        _ => memory.device().map_or(End::PINNED, End::device),
    }
}

pub struct Transfer {
    shape: TransferShape,
    source: Buffer,
    destination: Buffer,
    /// What the source holds, and what the destination should hold afterwards.
    data: [Pattern; 2],
    stream: Stream,
    next_place: Cell<usize>,
}

impl Transfer {
    /// The transfer's stream is on the source's device, or else on the destination's.
    pub fn new(context: &mut SetupContext, shape: TransferShape) -> Result<Self> {
        let (TransferShape { from, to, method, size }, seed) = (shape, context.seed());
        let noise = if from.is_checked_on_the_cpu() || to.is_checked_on_the_cpu() {
            Pattern::block_noise(seed)
        } else {
            Pattern::noise(seed, Rank(0))
        };
        let ([read, written], data) = match method {
            CopyMethod::Rows(rows) => (
                [rows.source_pitch, rows.destination_pitch].map(|pitch| pitch.times(rows.count)),
                [Pattern::noise(seed, Rank(0)), Pattern::rows_of_noise(seed, rows)],
            ),
            CopyMethod::Batch(places) | CopyMethod::InTurn(_, places) => {
                ([size.times(places); 2], [noise; 2])
            }
            _ => ([size; 2], [noise; 2]),
        };
        let kind = if shape.is_synchronous() { StreamKind::Null } else { StreamKind::NonBlocking };
        let this = Self {
            shape,
            source: context.buffer(from, read, "the source".into())?,
            destination: context.buffer(to, written, "the destination".into())?,
            data,
            stream: Stream::new(context.runtime, from.device().or(to.device()).unwrap_or(DeviceId(0)), kind)?,
            next_place: Cell::new(0),
        };
        this.source.fill(data[0]).map(|()| this)
    }

    /// Like [`Operation::routine`], but on another stream than the transfer's own.
    pub fn routine_on<'a>(&'a self, stream: &'a Stream) -> Result<Routine<'a>> {
        let (destination, source, size) = (self.destination.span(), self.source.span(), self.shape.size);
        let piece = move |place| {
            Ok(Piece { destination: destination.chunk(place, size)?, source: source.chunk(place, size)? })
        };
        Ok(match self.shape.method {
            CopyMethod::Call(call) => Box::new(move || stream.copy(call, destination, source)),
            CopyMethod::Kernel => Box::new(move || stream.copy_by_kernel(destination, source)),
            CopyMethod::SlowKernel(steps) => {
                let kernel = Kernel::SlowCopy { piece: piece(0)?, steps }.checked()?;
                Box::new(move || stream.launch(&kernel))
            }
            CopyMethod::Rows(rows) => Box::new(move || stream.copy_rows(destination, source, rows)),
            CopyMethod::Batch(places) => {
                // In reverse order, no runtime joins the pieces into one copy.
                let batch = CopyBatch::new(&(0..places).rev().map(piece).collect::<Result<Vec<_>>>()?)?;
                Box::new(move || stream.copy_batch(&batch))
            }
            CopyMethod::InTurn(call, places) => Box::new(move || {
                let piece = piece(self.next_place.replace((self.next_place.get() + 1) % places))?;
                stream.copy(call, piece.destination, piece.source)
            }),
        })
    }
}

impl Operation for Transfer {
    fn streams(&self) -> Vec<&Stream> {
        vec![&self.stream]
    }

    fn routine(&self) -> Result<Routine<'_>> {
        self.routine_on(&self.stream)
    }

    fn is_asynchronous(&self) -> bool {
        !self.shape.is_synchronous() && ![end(self.shape.from), end(self.shape.to)].contains(&End::PAGEABLE)
    }

    fn inputs(&self) -> Vec<Expected<'_>> {
        vec![self.source.holding(self.data[0])]
    }

    fn outputs(&self) -> Vec<Expected<'_>> {
        vec![self.destination.holding(self.data[1])]
    }
}
