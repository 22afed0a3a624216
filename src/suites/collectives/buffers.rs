//! The ranks' buffers in one collective, and what they hold before and after it.

use crate::backend::{Fault, Memory, Pattern, PerRank, Result, Span};
use crate::model::{
    Bytes, Chunk, Collective, DataType, DeviceId, Origin, Participants, Rank, ReduceOp, choice,
};
use crate::suites::SetupContext;
use crate::suites::buffer::{Buffer, Expected};

choice! {
    pub enum Place {
        Out = "out",
        /// A rank has one buffer. The smaller of its input and its output is its own chunk of that.
        In = "in",
    }
}

/// What a collective is to do, however that is done.
#[derive(Clone)]
pub struct Shape {
    pub collective: Collective,
    /// The device of each rank.
    pub map: Vec<DeviceId>,
    pub root: Rank,
    pub dtype: DataType,
    pub op: ReduceOp,
    pub place: Place,
    pub chunk: Bytes,
}

impl Shape {
    pub fn participants(&self) -> Participants {
        Participants { ranks: self.map.len(), root: self.root }
    }

    /// Every chunk of every rank's output, with where it comes from.
    pub fn results(&self) -> impl Iterator<Item = (Chunk, Origin)> + use<> {
        self.collective.results(self.participants())
    }

    /// Each chunk of an output that is a copy, as a pair of the input's chunk and the output's.
    pub fn copies(&self) -> impl Iterator<Item = (Chunk, Chunk)> + use<> {
        self.results().filter_map(|(to, origin)| match origin {
            Origin::Copied(from) => Some((from, to)),
            Origin::Reduced(_) => None,
        })
    }

    /// Whether a result replaces an input, so that a second pass would start from other data.
    pub fn overwrites_its_input(&self) -> bool {
        self.place == Place::In && (self.collective.reduces() || self.collective.permutes())
    }
}

/// A run of chunks in one of a rank's buffers.
#[derive(Clone, Copy)]
struct Region {
    first: usize,
    chunks: usize,
}

impl Region {
    /// The index within the region of the buffer's chunk `slot`, if it lies in the region.
    fn index_of(self, slot: usize) -> Option<usize> {
        slot.checked_sub(self.first).filter(|&index| index < self.chunks)
    }
}

struct RankBuffers {
    input: Region,
    output: Region,
    /// Holds the output if there is one and, in place, the input too.
    written: Option<Buffer>,
    /// Holds any other input.
    read: Option<Buffer>,
}

pub struct Buffers {
    pub shape: Shape,
    seed: u64,
    ranks: PerRank<RankBuffers>,
}

impl Buffers {
    pub fn new(context: &mut SetupContext, shape: Shape) -> Result<Self> {
        let (descriptor, among) = (shape.collective.descriptor(), shape.participants());
        let ranks = context.per_rank(&shape.map, |context, rank, device| {
            let [input, output] =
                [descriptor.input, descriptor.output].map(|extent| extent.chunks(rank, among));
            let is_shared = shape.place == Place::In && input > 0 && output > 0;
            let (read, written) = if is_shared { (0, input.max(output)) } else { (input, output) };
            let region =
                |chunks| Region { first: if is_shared && chunks < written { rank.0 } else { 0 }, chunks };
            let mut buffer = |chunks: usize, role: &str| {
                let owner = format!("rank {rank}{role}");
                (chunks > 0).then(|| context.buffer(Memory::Device(device), shape.chunk.times(chunks), owner))
            };
            Ok(RankBuffers {
                input: region(input),
                output: region(output),
                read: buffer(read, "'s input").transpose()?,
                written: buffer(written, "").transpose()?,
            })
        })?;
        let this = Self { seed: context.seed(), shape, ranks };
        this.fill().map(|()| this)
    }

    /// The ranks of this process.
    pub fn ranks(&self) -> impl Iterator<Item = Rank> + use<> {
        self.ranks.ranks()
    }

    pub fn has(&self, rank: Rank) -> bool {
        self.ranks.has(rank)
    }

    /// The rank's input, or `None` if it has none.
    pub fn input(&self, rank: Rank) -> Option<Span<'_>> {
        let own = &self.ranks[rank];
        self.span(own.read.as_ref().or(own.written.as_ref()), own.input)
    }

    /// The rank's output, or `None` if it has none.
    pub fn output(&self, rank: Rank) -> Option<Span<'_>> {
        self.span(self.ranks[rank].written.as_ref(), self.ranks[rank].output)
    }

    fn span<'a>(&self, buffer: Option<&'a Buffer>, region: Region) -> Option<Span<'a>> {
        let [offset, bytes] = [region.first, region.chunks].map(|chunks| self.shape.chunk.times(chunks));
        buffer.filter(|_| region.chunks > 0)?.span().part(offset, bytes).ok()
    }

    pub fn input_chunk(&self, chunk: Chunk) -> Result<Span<'_>> {
        self.chunk_of(self.input(chunk.rank), chunk)
    }

    pub fn output_chunk(&self, chunk: Chunk) -> Result<Span<'_>> {
        self.chunk_of(self.output(chunk.rank), chunk)
    }

    fn chunk_of<'a>(&self, span: Option<Span<'a>>, Chunk { rank, index }: Chunk) -> Result<Span<'a>> {
        span.ok_or_else(|| Fault::Device(format!("rank {rank} lacks a buffer")))?
            .chunk(index, self.shape.chunk)
    }

    /// A rank's input, from this chunk on.
    pub fn data(&self, Chunk { rank, index }: Chunk) -> Pattern {
        let Shape { collective, dtype, op, chunk, .. } = self.shape;
        let whole = if collective.reduces() {
            Pattern::share(self.seed, dtype, op, rank, self.shape.map.len())
        } else {
            Pattern::noise(self.seed, rank)
        };
        whole.skip(chunk.times(index))
    }

    fn result(&self, to: Chunk) -> Pattern {
        let Shape { collective, dtype, op, chunk, .. } = self.shape;
        match (collective.descriptor().origin)(to, self.shape.participants()) {
            Origin::Copied(from) => self.data(from),
            Origin::Reduced(index) => {
                Pattern::reduced(self.seed, dtype, op, self.shape.map.len()).skip(chunk.times(index))
            }
        }
    }

    /// The buffers that are only read.
    pub fn unwritten(&self) -> Vec<Expected<'_>> {
        let expected =
            |rank| Some(self.ranks[rank].read.as_ref()?.holding(self.data(Chunk { rank, index: 0 })));
        self.ranks().filter_map(expected).collect()
    }

    /// The buffers that are written, with what they hold afterwards.
    pub fn after(&self) -> Vec<Expected<'_>> {
        self.written(|rank, slot| {
            self.ranks[rank].output.index_of(slot).map(|index| self.result(Chunk { rank, index }))
        })
    }

    /// The buffers that are written. Each chunk holds its `result` if that gives one, or else the input that
    /// it has, or else the poison.
    fn written(&self, result: impl Fn(Rank, usize) -> Option<Pattern>) -> Vec<Expected<'_>> {
        let expected = |rank| {
            let own = &self.ranks[rank];
            let input = if own.read.is_none() { own.input } else { Region { first: 0, chunks: 0 } };
            let part = |slot| {
                let data = input.index_of(slot).map(|index| self.data(Chunk { rank, index }));
                (self.shape.chunk, result(rank, slot).or(data).unwrap_or(Pattern::POISON))
            };
            Some(
                own.written
                    .as_ref()?
                    .holding_parts((0..input.chunks.max(own.output.chunks)).map(part).collect()),
            )
        };
        self.ranks().filter_map(expected).collect()
    }

    /// Poisons the outputs, and restores the inputs that share their buffers.
    pub fn reset(&self) -> Result<()> {
        self.written(|_, _| None).iter().try_for_each(Expected::write)
    }

    fn fill(&self) -> Result<()> {
        self.unwritten().iter().try_for_each(Expected::write).and_then(|()| self.reset())
    }

    pub fn fill_with_new_data(&mut self) -> Result<()> {
        self.seed = !self.seed;
        self.fill()
    }
}
