//! A series of a collective's cases, which differ only in size: its id, and how it is planned.

use super::buffers::{Place, Shape};
use super::direct;
use super::operation::{Algorithm, CollectiveOperation};
use crate::backend::CclFeature;
use crate::model::{
    Bytes, CaseId, Clock, Collective, DataType, Participants, Placement, Rank, ReduceOp, count,
};
use crate::suites::planner::{Case, Planner, Revision, Tiers};
use crate::suites::ranks::{Transport, devices_of, placed};
use crate::suites::scan::Scan;
use crate::suites::soak;
use crate::suites::timer::{Launch, Timer};

/// The size of the reference scenarios.
pub const REFERENCE_SIZE: Tiers<Bytes> = Tiers::always(&[Bytes::mib(128)]);

/// This gives most rank counts and types chunks that are not 16-byte aligned.
pub const UNALIGNED_SIZE: Bytes = Bytes(1_000_008);

pub const SIZES: Tiers<Bytes> = Tiers {
    quick: &[Bytes::kib(256), Bytes::mib(128)],
    standard: &[Bytes::kib(4), Bytes::kib(32), UNALIGNED_SIZE, Bytes::mib(4), Bytes::mib(16), Bytes::mib(48)],
    full: &[Bytes::kib(1), Bytes::mib(1), Bytes::mib(64), Bytes::mib(256), Bytes::gib(1)],
};

/// What a series is for. Unless it is `Usual`, it follows the suite's name in the id.
#[derive(Clone, Copy)]
pub enum Purpose {
    Usual,
    Reference,
    Scan(Scan),
    Soak,
}

#[derive(Clone, Copy)]
pub struct Series {
    pub collective: Collective,
    pub purpose: Purpose,
    pub algorithm: Algorithm,
    pub placement: Placement,
    pub dtype: DataType,
    pub op: ReduceOp,
    pub place: Place,
    pub root: Rank,
}

/// The values that [`Series::each`] goes through. The user's flags replace the types and the operations.
#[derive(Clone, Copy)]
pub struct Variations {
    pub dtypes: &'static [DataType],
    pub ops: &'static [ReduceOp],
    pub places: &'static [Place],
}

impl Variations {
    pub const USUAL: Self = Self { dtypes: &[DataType::F32], ops: &[ReduceOp::Sum], places: &[Place::Out] };
    pub const EACH_TYPE: Self = Self { dtypes: DataType::ALL, ..Self::USUAL };
    pub const EACH_WAY: Self = Self { ops: ReduceOp::ALL, places: Place::ALL, ..Self::USUAL };
    pub const EVERYTHING: Self = Self { dtypes: DataType::ALL, ..Self::EACH_WAY };
}

impl Series {
    pub fn new(
        planner: &Planner,
        collective: Collective,
        transport: Transport,
        placement: Placement,
    ) -> Self {
        Self {
            collective,
            purpose: Purpose::Usual,
            algorithm: Algorithm::usual(collective, transport),
            placement,
            dtype: DataType::F32,
            op: ReduceOp::Sum,
            place: Place::Out,
            root: planner.overrides.root.unwrap_or(Rank(0)),
        }
    }

    pub fn as_reference(self) -> Self {
        Self { purpose: Purpose::Reference, ..self }
    }

    pub fn each(self, planner: &Planner, variations: Variations) -> Vec<Self> {
        let mut all = Vec::new();
        for dtype in planner.pick_or_override(&planner.overrides.dtypes, &Tiers::always(variations.dtypes)) {
            for op in planner.pick_or_override(&planner.overrides.ops, &Tiers::always(variations.ops)) {
                all.extend(variations.places.iter().map(|&place| Self { dtype, op, place, ..self }));
            }
        }
        all
    }

    /// The library can block the host, so it has the host clock only.
    fn best_clock(&self, planner: &Planner) -> Clock {
        if self.algorithm.transport() == Transport::Ccl { Clock::Host } else { planner.best_clock() }
    }

    /// The number of operations in a batch. It depends on the hardware's shape, never on timing.
    pub fn batch(&self, planner: &Planner, size: Bytes) -> u32 {
        let map = self.placement.map();
        if matches!(self.algorithm, Algorithm::Native | Algorithm::SendRecv) {
            return self.library_batch(size, planner.on_one_gpu(&map));
        }
        let participants = Participants { ranks: map.len(), root: self.root };
        let launches = devices_of(&map).len().max(direct::least_launches(self.collective, participants));
        planner.batch(size.times(map.len()), launches, planner.on_one_gpu(&map))
    }

    /// The library takes tens of microseconds to start and end a batch, and overlaps the operations
    /// within it. So this is the batch of nccl-tests, unless a few operations take milliseconds.
    fn library_batch(&self, size: Bytes, on_one_gpu: bool) -> u32 {
        let is_slow = match self.collective {
            Collective::SendRecv => true,
            // Starting costs more with more ranks, so a short batch is enough only for two.
            Collective::Gather | Collective::AllToAll => on_one_gpu && self.placement.ranks() <= 2,
            _ => false,
        };
        let bytes = if is_slow { Bytes::mib(512) } else { Bytes::gib(10) };
        (bytes.0 / size.0).clamp(4, 20) as u32
    }

    fn id(&self, rows: Option<u64>) -> CaseId {
        let Self { collective, algorithm, .. } = *self;
        let is_scatter = collective == Collective::Scatter;
        let broadcast_stream = if let Algorithm::BroadcastSlice(_, broadcast_stream) = algorithm {
            Some(broadcast_stream)
        } else {
            None
        };
        let suite = match self.purpose {
            Purpose::Usual => CaseId::new(collective.name()),
            Purpose::Reference => CaseId::new(collective.name()).with("scenario", "reference"),
            Purpose::Scan(scan) => scan.id(collective.name()),
            Purpose::Soak => soak::id(collective.name()),
        };
        let method = suite
            .with("transport", algorithm.transport())
            .with_any("algo", is_scatter.then_some(algorithm.name()))
            .with_any("stream", broadcast_stream);
        placed(&method, &self.placement)
            .with("dtype", self.dtype)
            .with_any("op", collective.reduces().then_some(self.op))
            .with_any("root", collective.has_a_root().then_some(self.root))
            .with_any("place", (!is_scatter).then_some(self.place))
            .with_any("rows", rows)
    }

    /// The case of one size. Its rates are computed as nccl-tests does it: algbw over the largest buffer, and
    /// busbw from that.
    pub fn case(&self, planner: &Planner, timer: Timer, size: Bytes) -> Case {
        let Self { collective, algorithm, placement, dtype, op, place, root, .. } = *self;
        let (ranks, width) = (placement.ranks(), dtype.size().0);
        let chunks = collective.chunks_in_size(ranks);
        let given_rows = planner.overrides.rows.filter(|_| collective == Collective::Scatter);
        let rows = given_rows.unwrap_or(chunks as u64);
        let columns = size.0 / width / rows;
        let chunk = Bytes(rows / chunks as u64 * columns * width);
        let shape = Shape { collective, map: placement.map(), root, dtype, op, place, chunk };
        let mut case = Case::timed(&self.id(given_rows), timer, size, move |context| {
            CollectiveOperation::new(context, algorithm, shape.clone())
        });

        case.has_one_thread = timer.launch == Launch::Eager
            || algorithm == Algorithm::Kernel
            || planner.nodes().is_some()
            || planner.on_one_gpu(&placement.map());
        let (info, whole) = (&mut case.info, chunk.times(chunks));
        (info.work.bytes, info.axes.effective_size) = (Some(whole), Some(whole));
        info.work.bus_factor = Some(collective.bus_factor(ranks));
        let mut method = vec!["transport", "mode", "devices", "stride", "launch"];
        if collective == Collective::Scatter {
            // A broadcast writes the whole tensor on every rank before the rows are copied out.
            let copies = if matches!(algorithm, Algorithm::BroadcastSlice(..)) { ranks + 1 } else { 1 };
            info.work.moved = Some(whole.times(copies));
            info.facts.insert("shape".into(), format!("{rows} × {columns}"));
            method = vec!["transport", "algo", "stream"];
        }
        info.axes.method = method.into_iter().map(str::to_owned).collect();
        let too_small = match chunks {
            1 => format!("the size is too small for one element of {dtype}"),
            _ => format!("the size is too small to split among {ranks} ranks"),
        };
        let could_hang = (collective, algorithm, ranks) == (Collective::AllToAll, Algorithm::Native, 1);
        let lacks_the_root = collective.has_a_root() && root.0 >= ranks;
        let case = case
            .skip_if(lacks_the_root.then(|| format!("--root {root} is not among {}", count(ranks, "rank"))))
            .skip_if((chunk.0 == 0).then_some(too_small))
            .skip_if(could_hang.then(|| "with one rank, RCCL's all-to-all can hang".to_owned()));
        let had_other_batch = matches!(collective, Collective::ReduceScatter | Collective::Scatter)
            && matches!(algorithm, Algorithm::Native | Algorithm::SendRecv)
            && matches!(self.purpose, Purpose::Usual | Purpose::Reference)
            && timer.launch == Launch::Eager;
        let case = if had_other_batch { case.revised(Revision::LibraryBatch) } else { case };
        let case = self.with_own_streams(planner, case);
        let needs =
            if algorithm == Algorithm::Native { CclFeature::of(collective) } else { CclFeature::Basics };
        planner.on_ranks(case, algorithm.transport(), &placement, needs)
    }

    /// Our kernels have a stream on each device, and a broadcast by copies has two for each rank.
    fn with_own_streams(&self, planner: &Planner, case: Case) -> Case {
        let (map, devices) = (self.placement.map(), devices_of(&self.placement.map()));
        match (self.algorithm, self.purpose) {
            (Algorithm::Kernel, _) if devices.len() > 1 => {
                planner.with_streams(case.revised(Revision::AllLinksAtOnce), devices)
            }
            // The reference is what an application gets by default.
            (_, Purpose::Reference) => case,
            (Algorithm::BroadcastSlice(Transport::Direct, _), _) => planner.with_streams(case, map.repeat(2)),
            _ => case,
        }
    }

    /// Adds the cases of every series of the variety, on the transport's best clock.
    pub fn add_each(self, planner: &mut Planner, variations: Variations, sizes: &Tiers<Bytes>) {
        for series in self.each(planner, variations) {
            series.add(planner, series.best_clock(planner), sizes);
        }
    }

    /// Adds a case for each size, with batches that are queued back to back.
    pub fn add(&self, planner: &mut Planner, clock: Clock, sizes: &Tiers<Bytes>) {
        for size in planner.sizes(sizes) {
            planner.add(self.case(planner, Timer::new(clock, self.batch(planner, size)), size));
        }
    }
}
