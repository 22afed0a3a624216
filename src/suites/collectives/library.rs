//! A collective by RCCL or NCCL: by its own call, or by sends and receives.

use std::rc::Rc;

use super::buffers::{Buffers, Place, Shape};
use crate::backend::{Call, Communicators, Memory, PerRank, Result, Span};
use crate::model::{Chunk, Rank};
use crate::suites::SetupContext;
use crate::suites::buffer::Buffer;
use crate::suites::ranks::rank_buffers;
use crate::suites::workload::Routine;

pub struct Library {
    pub communicators: Rc<Communicators>,
    /// The library cannot permute chunks in place, so there each rank sends from a copy of its input.
    pub temporaries: PerRank<Rc<Buffer>>,
}

impl Library {
    pub fn new(context: &mut SetupContext, communicators: Rc<Communicators>, shape: &Shape) -> Result<Self> {
        let size = shape.chunk.times(shape.collective.chunks_in_size(shape.map.len()));
        let temporaries = if shape.place == Place::In && shape.collective.permutes() {
            rank_buffers(context, &shape.map, Memory::Device, size, "'s temporary")?
        } else {
            PerRank::default()
        };
        Ok(Self { communicators, temporaries })
    }

    fn temporary(&self, rank: Rank) -> Option<Span<'_>> {
        self.temporaries.has(rank).then(|| self.temporaries[rank].span())
    }

    fn fill_temporaries(&self, buffers: &Buffers) -> Result<()> {
        self.temporaries.iter().try_for_each(|(rank, temporary)| {
            let stream = &self.communicators.streams()[rank];
            buffers
                .input(rank)
                .into_iter()
                .try_for_each(|input| stream.copy_by_kernel(temporary.span(), input))
        })
    }

    pub fn by_its_own_call<'a>(&'a self, buffers: &'a Buffers) -> Routine<'a> {
        let Shape { collective, root, chunk, dtype, op, .. } = buffers.shape;
        let call = |(rank, stream)| {
            let (send, receive) = (self.temporary(rank).or(buffers.input(rank)), buffers.output(rank));
            Call { collective, rank, root, send, receive, chunk, dtype, op, stream }
        };
        let calls: Vec<_> = self.communicators.streams().iter().map(call).collect();
        Box::new(move || {
            self.fill_temporaries(buffers)?;
            self.communicators.group(|group| calls.iter().try_for_each(|call| group.collective(call)))
        })
    }

    pub fn by_sends_and_receives<'a>(&'a self, buffers: &'a Buffers) -> Result<Routine<'a>> {
        let Shape { chunk, dtype, .. } = buffers.shape;
        let source = |from: Chunk| match self.temporary(from.rank) {
            Some(temporary) => temporary.chunk(from.index, chunk),
            None => buffers.input_chunk(from),
        };
        let (mut sends, mut receives) = (Vec::new(), Vec::new());
        for (from, to) in buffers.shape.copies() {
            if buffers.has(from.rank) {
                sends.push((from.rank, to.rank, source(from)?));
            }
            if buffers.has(to.rank) {
                receives.push((from.rank, to.rank, buffers.output_chunk(to)?));
            }
        }
        Ok(Box::new(move || {
            self.fill_temporaries(buffers)?;
            self.communicators.group(|group| {
                sends.iter().try_for_each(|&(from, to, data)| group.send(from, to, data, dtype))?;
                receives.iter().try_for_each(|&(from, to, data)| group.receive(to, from, data, dtype))
            })
        }))
    }
}
