//! What each collective does, as data: its buffers, where each part of its result comes from, and
//! its bus factor. Suites, the backend and importers all go by this.

use super::{Rank, choice};

choice! {
    /// The names are those of the programs of nccl-tests.
    pub enum Collective {
        AllReduce = "all_reduce",
        AllGather = "all_gather",
        ReduceScatter = "reduce_scatter",
        Broadcast = "broadcast",
        Reduce = "reduce",
        Scatter = "scatter",
        Gather = "gather",
        AllToAll = "alltoall",
        SendRecv = "sendrecv",
    }
}

/// The ranks of one operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Participants {
    pub ranks: usize,
    /// The root rank, which a collective without a root ignores.
    pub root: Rank,
}

/// One of the equally long parts of a rank's input or output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Chunk {
    pub rank: Rank,
    pub index: usize,
}

/// Where a chunk of an output comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// This chunk of an input.
    Copied(Chunk),
    /// The reduction of the chunk with this index in every rank's input.
    Reduced(usize),
}

/// Which ranks have a buffer, and how many chunks it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    only_on_the_root: bool,
    has_a_chunk_per_rank: bool,
}

const ONE: Extent = Extent { only_on_the_root: false, has_a_chunk_per_rank: false };
const MANY: Extent = Extent { has_a_chunk_per_rank: true, ..ONE };
const ONE_ON_ROOT: Extent = Extent { only_on_the_root: true, ..ONE };
const MANY_ON_ROOT: Extent = Extent { only_on_the_root: true, ..MANY };

impl Extent {
    /// The number of chunks in the buffer of `rank`, which is zero if it has no such buffer.
    pub fn chunks(self, rank: Rank, among: Participants) -> usize {
        match self.has_a_chunk_per_rank {
            _ if self.only_on_the_root && rank != among.root => 0,
            true => among.ranks,
            false => 1,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Descriptor {
    pub input: Extent,
    pub output: Extent,
    /// Says where a chunk of an output comes from.
    pub origin: fn(Chunk, Participants) -> Origin,
    /// busbw over algbw, as a function of (n − 1)/n for n ranks.
    bus_factor: fn(f64) -> f64,
}

fn copied(rank: usize, index: usize) -> Origin {
    Origin::Copied(Chunk { rank: Rank(rank), index })
}

impl Collective {
    pub fn descriptor(self) -> Descriptor {
        let of = |input, output, origin, bus_factor| Descriptor { input, output, origin, bus_factor };
        match self {
            Self::AllReduce => of(ONE, ONE, |_, _| Origin::Reduced(0), |others| 2.0 * others),
            Self::AllGather => of(ONE, MANY, |to, _| copied(to.index, 0), |others| others),
            Self::ReduceScatter => of(MANY, ONE, |to, _| Origin::Reduced(to.rank.0), |others| others),
            Self::Broadcast => of(ONE_ON_ROOT, ONE, |_, all| copied(all.root.0, 0), |_| 1.0),
            Self::Reduce => of(ONE, ONE_ON_ROOT, |_, _| Origin::Reduced(0), |_| 1.0),
            Self::Scatter => of(MANY_ON_ROOT, ONE, |to, all| copied(all.root.0, to.rank.0), |others| others),
            Self::Gather => of(ONE, MANY_ON_ROOT, |to, _| copied(to.index, 0), |others| others),
            Self::AllToAll => of(MANY, MANY, |to, _| copied(to.index, to.rank.0), |others| others),
            Self::SendRecv => {
                of(ONE, ONE, |to, all| copied((to.rank.0 + all.ranks - 1) % all.ranks, 0), |_| 1.0)
            }
        }
    }

    /// busbw over algbw, as nccl-tests defines them. There is at least one rank.
    pub fn bus_factor(self, ranks: usize) -> f64 {
        (self.descriptor().bus_factor)((ranks - 1) as f64 / ranks as f64)
    }

    /// How many chunks make up its size, which is that of its largest buffer.
    pub fn chunks_in_size(self, ranks: usize) -> usize {
        let Descriptor { input, output, .. } = self.descriptor();
        if input.has_a_chunk_per_rank || output.has_a_chunk_per_rank { ranks } else { 1 }
    }

    pub fn has_a_root(self) -> bool {
        let Descriptor { input, output, .. } = self.descriptor();
        input.only_on_the_root || output.only_on_the_root
    }

    pub fn reduces(self) -> bool {
        let (to, among) = (Chunk { rank: Rank(0), index: 0 }, Participants { ranks: 1, root: Rank(0) });
        matches!((self.descriptor().origin)(to, among), Origin::Reduced(_))
    }

    /// Whether it only moves each chunk of the inputs to the place of another.
    pub fn permutes(self) -> bool {
        let Descriptor { input, output, .. } = self.descriptor();
        input == output && !self.reduces()
    }

    /// Every chunk of every rank's output, in order, with where it comes from.
    pub fn results(self, among: Participants) -> impl Iterator<Item = (Chunk, Origin)> {
        let Descriptor { output, origin, .. } = self.descriptor();
        let chunks_of = move |rank| (0..output.chunks(rank, among)).map(move |index| Chunk { rank, index });
        (0..among.ranks).map(Rank).flat_map(chunks_of).map(move |chunk| (chunk, origin(chunk, among)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The outputs of three ranks with root 1. Rank 0's input is `abc` or `a`, rank 1's is `def` or
    /// `d`, and so on. A digit is the reduction of that chunk.
    #[test]
    fn each_collective_gives_the_result_that_mpi_defines() {
        let among = Participants { ranks: 3, root: Rank(1) };
        let outputs = |collective: Collective| {
            let mut outputs = [const { String::new() }; 3];
            for (to, origin) in collective.results(among) {
                outputs[to.rank.0].push(match origin {
                    Origin::Copied(from) => (b'a' + (3 * from.rank.0 + from.index) as u8).into(),
                    Origin::Reduced(index) => (b'0' + index as u8).into(),
                });
            }
            format!("{collective} {}", outputs.join("|"))
        };
        let all: Vec<_> = Collective::ALL.iter().copied().map(outputs).collect();
        let expected = [
            "all_reduce 0|0|0",
            "all_gather adg|adg|adg",
            "reduce_scatter 0|1|2",
            "broadcast d|d|d",
            "reduce |0|",
            "scatter d|e|f",
            "gather |adg|",
            "alltoall adg|beh|cfi",
            "sendrecv g|a|d",
        ];
        assert_eq!(all, expected);
    }

    /// The values are what the `GetBw` function of each program of nccl-tests gives.
    #[test]
    fn bus_factors_are_those_of_nccl_tests() {
        let factors: Vec<_> = Collective::ALL.iter().map(|collective| collective.bus_factor(8)).collect();
        assert_eq!(factors, [1.75, 0.875, 0.875, 1.0, 1.0, 0.875, 0.875, 0.875, 1.0]);
    }
}
