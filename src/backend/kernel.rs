//! Our kernels with their arguments, and what must hold of those before a launch.

use std::time::Duration;

use super::{Fault, Result, Span};
use crate::model::{Bytes, DataType, MAX_RANKS, ReduceOp};

/// The widest access of a kernel's thread.
pub(super) const VECTOR: Bytes = Bytes(16);

#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub destination: Span<'a>,
    pub source: Span<'a>,
}

pub struct Reduction<'a> {
    /// The input of each rank.
    pub sources: Vec<Span<'a>>,
    /// The index of a chunk of the sources, and every place that its reduction goes to. A place may
    /// be that very chunk of a source.
    pub results: Vec<(usize, Vec<Span<'a>>)>,
    pub dtype: DataType,
    pub op: ReduceOp,
}

/// A launch takes up to [`MAX_RANKS`] pieces, places, sources and destinations.
pub enum Kernel<'a> {
    Copy(Piece<'a>),
    /// Each thread does this many steps of arithmetic first, of about 8 ns each.
    SlowCopy {
        piece: Piece<'a>,
        steps: u32,
    },
    /// Copies pieces that are all equally long.
    CopyPieces(Vec<Piece<'a>>),
    /// Copies each source to all of its destinations. All spans are equally long, and all sources have
    /// equally many destinations.
    FanOut(Vec<(Span<'a>, Vec<Span<'a>>)>),
    /// In each of these equally long cycles, every place gets the data of the next.
    Rotate(Vec<Vec<Span<'a>>>),
    Reduce(Reduction<'a>),
    /// Spins until the first of two mapped `u32` flags is set; sets the second if it gives up.
    Gate {
        flags: Span<'a>,
        timeout: Duration,
    },
}

/// A kernel that stays within its spans. Checking it beforehand keeps that work off the clock.
pub struct CheckedKernel<'a>(pub(super) Kernel<'a>);

impl<'a> Kernel<'a> {
    pub fn checked(self) -> Result<CheckedKernel<'a>> {
        self.check().map(|()| CheckedKernel(self))
    }

    fn check(&self) -> Result<()> {
        let fits = match self {
            Self::Copy(piece) | Self::SlowCopy { piece, .. } => {
                return piece.destination.expect_length(piece.source.bytes);
            }
            Self::Gate { flags, .. } => return flags.expect_length(Bytes(8)),
            Self::CopyPieces(pieces) => {
                let spans = pieces.iter().flat_map(|piece| [piece.destination, piece.source]);
                fits_a_table(pieces.len()) && all_equal(spans.map(|span| span.bytes))
            }
            Self::FanOut(rows) => {
                let destinations = || rows.iter().flat_map(|(_, destinations)| destinations);
                let sources = rows.iter().map(|(source, _)| source);
                fits_a_table(destinations().count())
                    && all_equal(rows.iter().map(|(_, destinations)| destinations.len()))
                    && all_equal(sources.chain(destinations()).map(|span| span.bytes))
                    && rows.iter().all(|(_, destinations)| are_aligned_alike(destinations))
            }
            Self::Rotate(cycles) => {
                let places = || cycles.iter().flatten();
                fits_a_table(places().count())
                    && all_equal(cycles.iter().map(Vec::len))
                    && all_equal(places().map(|place| place.bytes))
                    && places().all(|place| place.is_made_of(Bytes(2)))
                    && cycles
                        .iter()
                        .flat_map(|cycle| cycle.windows(2))
                        .all(|pair| are_apart(pair[0], pair[1]))
            }
            Self::Reduce(reduction) => reduction.fits(),
        };
        if fits { Ok(()) } else { Err(Fault::Device("the buffers of a kernel do not fit each other".into())) }
    }
}

impl Reduction<'_> {
    fn fits(&self) -> bool {
        let Self { sources, results, dtype, .. } = self;
        let places = || results.iter().flat_map(|(_, places)| places);
        let is_sound = |(chunk, places): &(usize, Vec<Span>)| {
            let holds_it = |source: &Span| source.chunk(*chunk, places[0].bytes).is_ok();
            *chunk < MAX_RANKS && sources.iter().all(holds_it) && are_aligned_alike(places)
        };
        fits_a_table(sources.len())
            && fits_a_table(places().count())
            && sources.iter().all(|source| source.misalignment(VECTOR) == 0)
            && all_equal(results.iter().map(|(_, places)| places.len()))
            && all_equal(places().map(|place| place.bytes))
            && places().all(|place| place.is_made_of(dtype.size()))
            && results.iter().all(is_sound)
    }
}

fn fits_a_table(entries: usize) -> bool {
    (1..=MAX_RANKS).contains(&entries)
}

fn are_aligned_alike(spans: &[Span]) -> bool {
    all_equal(spans.iter().map(|span| span.misalignment(VECTOR)))
}

/// Whether two equally long spans do not overlap.
fn are_apart(one: Span, other: Span) -> bool {
    one.address.0.abs_diff(other.address.0) >= one.length()
}

pub(super) fn all_equal<T: PartialEq>(mut values: impl Iterator<Item = T>) -> bool {
    values.next().is_none_or(|first| values.all(|value| value == first))
}
