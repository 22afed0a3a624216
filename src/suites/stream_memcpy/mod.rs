//! `stream_memcpy`: copies between host and device from many threads. This file plans the cases.

mod copier;
mod life_cycle;

use copier::{Call, Copier, Direction, Endpoints, HostMemory, Locality, Shape, Streams};
use life_cycle::LifeCycle;

use super::multithreaded::Multithreaded;
use super::planner::{Case, Planner, Tiers};
use super::scan::Scan;
use super::soak::{self, Soak};
use super::timer::Timer;
use crate::backend::StreamKind;
use crate::model::{Bytes, CaseId, Clock, Profile};

pub const NAME: &str = "stream_memcpy";

const SWEEP: Tiers<Bytes> = Tiers {
    quick: &[Bytes::kib(4), Bytes::kib(256), Bytes::mib(4), Bytes::mib(64)],
    standard: &[
        Bytes(4),
        Bytes(256),
        Bytes::kib(32),
        Bytes(1_000_003),
        Bytes::mib(1),
        Bytes::mib(24),
        Bytes::mib(256),
    ],
    full: &[
        Bytes(64),
        Bytes::kib(1),
        Bytes::kib(16),
        Bytes::kib(64),
        Bytes::mib(2),
        Bytes::mib(16),
        Bytes::gib(1),
    ],
};
/// Synchronous and pageable copies go through buffers of the runtime, whose cost shows at small sizes.
const SMALL: Tiers<Bytes> = Tiers { quick: &[Bytes(4), Bytes::kib(4)], ..SWEEP };
const PER_THREAD: Tiers<Bytes> =
    Tiers { quick: &[Bytes::kib(256)], standard: &[Bytes::kib(4)], full: &[Bytes::mib(4)] };
const ONE_SIZE: Tiers<Bytes> = Tiers::always(&[Bytes::mib(4)]);
const LARGE: Tiers<Bytes> = Tiers::always(&[Bytes::mib(64)]);
const ONE: Tiers<usize> = Tiers::always(&[1]);
const MANY: Tiers<usize> = Tiers { quick: &[2, 8], standard: &[1, 4, 16, 32, 64], full: &[3, 9, 48] };

const PLAIN: Shape = Shape {
    direction: Direction::HostToDevice,
    memory: HostMemory::Pinned,
    call: Call::Async,
    streams: Streams::All(StreamKind::NonBlocking),
    endpoints: Endpoints::Usual,
    copies: 1,
};
const REFERENCE: Shape = Shape { streams: Streams::Mixed, copies: 2, ..PLAIN };

pub fn plan(planner: &mut Planner) -> Result<(), String> {
    reference(planner);
    let deep = planner.reaches(Profile::Standard);
    let every_kind = || StreamKind::ALL.iter().map(|&kind| Streams::All(kind)).chain([Streams::Mixed]);
    for &direction in Direction::ALL {
        let pinned = Shape { direction, ..PLAIN };
        let pageable = Shape { memory: HostMemory::Pageable, ..pinned };
        let one_way = direction != Direction::Both;
        sweep(planner, pinned, &ONE, if one_way || deep { &SWEEP } else { &ONE_SIZE });
        if one_way || deep {
            sweep(
                planner,
                pageable,
                &ONE,
                &Tiers { quick: &SWEEP.quick[..if deep { 4 } else { 3 }], ..SWEEP },
            );
        }
        for shape in [pinned, pageable].into_iter().filter(|_| one_way) {
            let synchronous = Shape { call: Call::Sync, streams: Streams::All(StreamKind::Null), ..shape };
            sweep(planner, synchronous, &ONE, &SMALL);
            if deep {
                sweep(planner, synchronous, &ONE, &SWEEP);
                sweep(planner, synchronous, &Tiers::always(&[8]), &PER_THREAD);
            }
        }
        for streams in every_kind().filter(|_| deep || direction == Direction::HostToDevice) {
            sweep(planner, Shape { streams, ..pinned }, &MANY, &PER_THREAD);
            if deep {
                sweep(planner, Shape { streams, ..pageable }, &Tiers::always(&[8]), &PER_THREAD);
            }
        }
    }
    endpoint_choices(planner);
    graphs(planner);
    scans(planner);
    soaks(planner);
    Ok(())
}

fn graphs(planner: &mut Planner) {
    for &direction in Direction::Both.ways() {
        let shape = Shape { direction, ..PLAIN };
        for size in planner.graph_sizes(&PER_THREAD) {
            let timer = Timer::graph(planner.batch(size, 1, false));
            add(planner, one_thread(&series(shape, 1), shape, timer, size), shape, 1);
        }
    }
}

fn scans(planner: &mut Planner) {
    for scan in Scan::OF_COPIES {
        for &direction in Direction::Both.ways() {
            for &memory in HostMemory::ALL {
                let shape = Shape { direction, memory, ..PLAIN };
                let series = series_within(&scan.id(NAME), shape, 1);
                planner.scan(scan, true, |_, timer, size| {
                    described(one_thread(&series, shape, timer, size), shape, 1)
                });
            }
        }
    }
}

fn soaks(planner: &mut Planner) {
    for &direction in Direction::Both.ways() {
        let pinned = Shape { direction, ..PLAIN };
        let synchronous = Shape {
            memory: HostMemory::Pageable,
            call: Call::Sync,
            streams: Streams::All(StreamKind::Null),
            ..pinned
        };
        for (shape, length) in [(pinned, Soak::Light), (synchronous, Soak::Heavy)] {
            let series = series_within(&soak::id(NAME), shape, 1);
            planner
                .soak(length, |_, timer, size| described(one_thread(&series, shape, timer, size), shape, 1));
        }
    }
}

fn one_thread(series: &CaseId, shape: Shape, timer: Timer, size: Bytes) -> Case {
    Case::timed(series, timer, size, move |context| Copier::new(context, shape, 0, size))
}

/// Adds cases for each GPU's own link to the host, and for local and remote NUMA memory, where a machine has
/// such choices.
fn endpoint_choices(planner: &mut Planner) {
    let platform = planner.platform;
    let has_many = planner.has_several_gpus();
    let devices = planner.gpus().into_iter().map(Endpoints::Device).filter(|_| has_many);
    let localities = Locality::ALL
        .iter()
        .copied()
        .map(Endpoints::Numa)
        .filter(|endpoints| endpoints.node(platform).is_some());
    for endpoints in devices.chain(localities) {
        for &direction in Direction::Both.ways() {
            let shape = Shape { direction, endpoints, ..PLAIN };
            for size in planner.sizes(&LARGE) {
                let timer = Timer::new(Clock::Device, planner.batch(size, 1, false));
                let mut case = one_thread(&series(shape, 1), shape, timer, size);
                case.info
                    .facts
                    .extend(endpoints.node(platform).map(|node| ("numa_node".into(), node.to_string())));
                add(planner, case, shape, 1);
            }
        }
    }
}

/// Nine threads on a mix of streams, each copying its own buffer to the device twice.
fn reference(planner: &mut Planner) {
    for threads in planner.pick_or_override(&planner.overrides.threads, &Tiers::always(&[9])) {
        for size in planner.sizes(&Tiers::always(&[Bytes::kib(256)])) {
            let id = |timing| {
                CaseId::new(NAME)
                    .with("scenario", "reference")
                    .with("timing", timing)
                    .with("threads", threads)
            };
            let ready = Case::new(&id("ready"), Clock::Host, Some(size), 1, move |context| {
                Multithreaded::prepare(threads, 1, |thread| Copier::new(context, REFERENCE, thread, size))
            });
            add(planner, ready, REFERENCE, threads);
            let whole = Case::new(&id("life_cycle"), Clock::Host, Some(size), 1, move |context| {
                LifeCycle::prepare(context, REFERENCE, threads, size)
            });
            add(planner, whole, REFERENCE, threads);
        }
    }
}

fn series(shape: Shape, threads: usize) -> CaseId {
    series_within(&CaseId::new(NAME), shape, threads)
}

fn series_within(suite: &CaseId, shape: Shape, threads: usize) -> CaseId {
    let id = suite
        .with("dir", shape.direction)
        .with("memory", shape.memory)
        .with("call", shape.call)
        .with("stream", shape.streams);
    let id = match shape.endpoints {
        Endpoints::Usual => id,
        Endpoints::Device(device) => id.with("device", device),
        Endpoints::Numa(locality) => id.with("numa", locality),
    };
    id.with("threads", threads)
}

fn sweep(planner: &mut Planner, shape: Shape, threads: &Tiers<usize>, sizes: &Tiers<Bytes>) {
    let mut counts = planner.pick_or_override(&planner.overrides.threads, threads);
    counts.sort_unstable();
    for threads in counts {
        let never_blocks = threads == 1 && Shape { direction: PLAIN.direction, ..shape } == PLAIN;
        for &clock in if never_blocks { planner.clocks() } else { &[Clock::Host] } {
            for size in planner.sizes(sizes) {
                let ways = shape.direction.ways().len();
                let batch = planner.batch(size.times(threads * ways), threads * ways / 4, false);
                let case =
                    Case::new(
                        &series(shape, threads),
                        clock,
                        Some(size),
                        batch,
                        move |context| match threads {
                            1 => Timer::new(clock, batch)
                                .prepare(Copier::new(context, shape, 0, size)?, context),
                            _ => Multithreaded::prepare(threads, batch, |thread| {
                                Copier::new(context, shape, thread, size)
                            }),
                        },
                    );
                add(planner, case, shape, threads);
            }
        }
    }
}

fn described(case: Case, shape: Shape, threads: usize) -> Case {
    let mut case = case.with_transfers(threads * shape.direction.ways().len());
    case.info.work.bytes = case.info.work.bytes.map(|bytes| bytes.times(shape.copies));
    case.info.axes.threads = Some(threads);
    case.has_one_thread = threads == 1;
    case.info.route = Some(shape.route());
    case
}

fn add(planner: &mut Planner, case: Case, shape: Shape, threads: usize) {
    let case = described(case, shape, threads);
    let uses_legacy = (0..threads).any(|thread| shape.streams.of(thread) == StreamKind::Legacy);
    planner.add(case.skip_if(planner.platform.no_legacy_stream.clone().filter(|_| uses_legacy)));
}

#[cfg(test)]
mod tests {
    use crate::backend::{BackendChoice, Target, open};
    use crate::model::{BackendKind, NumaNode, Selection};

    #[test]
    fn near_and_far_memory_are_cases_only_where_there_are_two_nodes() {
        let mut platform =
            open(&Target { backend: BackendChoice::Host, ..Target::default() }).unwrap().1.survey().unwrap();
        platform.hardware.backend = BackendKind::Amd;
        platform.gpu_nodes = vec![Some(NumaNode(1)), Some(NumaNode(0))];
        let mut placed = |nodes: usize| {
            platform.numa_nodes = (0..nodes).map(NumaNode).collect();
            let cases = crate::suites::plan(&platform, &Selection::default())
                .unwrap()
                .into_iter()
                .map(|case| case.info);
            let placed = cases.filter(|case| case.id.get("dir") == Some("h2d")).filter_map(|case| {
                Some(format!(
                    "{} on {}",
                    case.id.get("numa").or(case.id.get("device"))?,
                    case.facts.get("numa_node")?
                ))
            });
            placed.collect::<Vec<_>>()
        };
        assert_eq!(placed(1), [""; 0]);
        assert_eq!(placed(2), ["0 on 1", "1 on 0", "local on 1", "remote on 0"]);
    }
}
