//! `memory`: other kinds of memory and of copy than `stream_memcpy` has. This file plans the cases.

mod memset;

use memset::Memset;

use super::planner::{Case, Planner, Tiers};
use super::timer::Timer;
use super::transfer::{CopyMethod, TransferShape};
use crate::backend::{CopyCall, Memory, Rows};
use crate::model::{Bytes, CaseId, Clock, DeviceId, End, LinkKind, Profile, Route};

const NAME: &str = "memory";
const DEVICE: DeviceId = DeviceId(0);
const ON_DEVICE: Memory = Memory::Device(DEVICE);

const SWEEP: Tiers<Bytes> = Tiers {
    quick: &[Bytes::mib(4)],
    standard: &[Bytes::kib(4), Bytes::kib(256), Bytes(1_000_003), Bytes::mib(64)],
    full: &[],
};
const ROWS: Tiers<Bytes> =
    Tiers { quick: &[Bytes::kib(256)], standard: &[Bytes::kib(16), Bytes::mib(4)], full: &[] };
const PIECES: Tiers<Bytes> =
    Tiers { quick: &[Bytes::kib(4)], standard: &[Bytes(64), Bytes::kib(256)], full: &[] };
const PIECES_IN_A_BATCH: usize = 64;
/// `--sizes` cannot take a 2D copy or a batch past this, or its buffers would be many times as large again.
const MOST_IN_PIECES: Bytes = Bytes::mib(16);
/// This size is more than 31 bits can count, and more than a runtime pins at once.
const HUGE: Tiers<Bytes> = Tiers { quick: &[], standard: &[Bytes::gib(3)], full: &[] };
/// Moving more managed memory at once has hung a GPU.
const MOST_MANAGED: Bytes = Bytes::mib(64);

pub fn plan(planner: &mut Planner) -> Result<(), String> {
    kinds(planner);
    rows(planner);
    batches(planner);
    for size in planner.sizes(&SWEEP) {
        let timer = Timer::new(Clock::Host, planner.batch(size, 1, true));
        let case = Case::timed(&id("set"), timer, size, move |context| Memset::new(context, ON_DEVICE, size));
        planner.add(case.with_route(Route::between(End::device(DEVICE), End::device(DEVICE))));
    }
    if planner.reaches(Profile::Standard) {
        for size in planner.sizes(&HUGE) {
            for (from, to) in both_ways(Memory::Pageable) {
                let shape = TransferShape::new(from, to, size);
                let series = id("copy").with("dir", shape.direction()).with("memory", "pageable");
                planner.add(Case::transfer(&series, Timer::new(Clock::Host, 1), shape).with_samples(1, 1));
            }
        }
    }
    Ok(())
}

fn id(op: &str) -> CaseId {
    CaseId::new(NAME).with("op", op)
}

fn both_ways(memory: Memory) -> [(Memory, Memory); 2] {
    [(memory, ON_DEVICE), (ON_DEVICE, memory)]
}

/// The directions of `ways` that the profile measures. `quick` has only the first.
fn in_profile<'a, T>(planner: &Planner, ways: &'a [T]) -> &'a [T] {
    if planner.reaches(Profile::Standard) { ways } else { &ways[..1] }
}

fn case(planner: &Planner, series: &CaseId, shape: TransferShape) -> Case {
    let batch = planner.batch(shape.size, 1, shape.route().stays_among_devices());
    Case::transfer(series, Timer::new(Clock::Host, batch), shape)
}

fn kinds(planner: &mut Planner) {
    let within = |memory| vec![(memory, memory), (Memory::Pinned, memory), (memory, Memory::Pinned)];
    // Each kind has a name, its directions and, if only AMD has it, its description in the reason to skip.
    let mut kinds = vec![
        ("registered", both_ways(Memory::Registered).to_vec(), None),
        ("file", vec![(Memory::File, ON_DEVICE)], None),
    ];
    if !planner.platform.is_host() {
        kinds.extend([
            ("non_coherent", both_ways(Memory::NonCoherent).to_vec(), Some("non-coherent memory")),
            ("fine_grained", within(Memory::FineGrained(DEVICE)), Some("fine-grained memory")),
            ("uncached", within(Memory::Uncached(DEVICE)), Some("uncached memory")),
        ]);
        for size in planner.sizes(&SWEEP) {
            let shape = TransferShape::new(ON_DEVICE, ON_DEVICE, size).by(CopyMethod::Call(CopyCall::NoCu));
            planner.add(
                case(planner, &id("copy_no_cu"), shape)
                    .skip_if(planner.lacks_amd_feature("the NoCU kind of copy")),
            );
        }
        if planner.reaches(Profile::Full) {
            managed(planner);
        }
    }
    for (name, ways, amd_feature) in kinds {
        for &(from, to) in in_profile(planner, &ways) {
            for shape in planner.sizes(&SWEEP).into_iter().map(|size| TransferShape::new(from, to, size)) {
                let series = id("copy").with("dir", shape.direction()).with("memory", name);
                let case = case(planner, &series, shape)
                    .skip_if(amd_feature.and_then(|what| planner.lacks_amd_feature(what)));
                planner.add(ensure_memory_kind(
                    planner,
                    case,
                    if from == Memory::Pinned { to } else { from },
                ));
            }
        }
    }
}

/// Makes sure that `case` gets the kind of memory that it names, or is skipped. Where a GPU has no pool of
/// that kind, HIP silently gives ordinary memory.
fn ensure_memory_kind(planner: &Planner, mut case: Case, memory: Memory) -> Case {
    let platform = planner.platform;
    let has_xgmi = platform.hardware.links.iter().any(|link| link.kind == LinkKind::Xgmi);
    case.needs.fine_grained_memory =
        memory == Memory::FineGrained(DEVICE) && platform.rocm.is_some() && !has_xgmi;
    let lacks_it = memory == Memory::Uncached(DEVICE) && architecture(planner).starts_with("gfx120");
    case.skip_if(lacks_it.then(|| "RDNA 4 has no uncached memory".into()))
}

fn architecture<'a>(planner: &Planner<'a>) -> &'a str {
    planner.platform.gpus.first().map_or("", |gpu| &gpu.architecture)
}

fn managed(planner: &mut Planner) {
    for (op, method) in [("copy", CopyMethod::Call(CopyCall::Async)), ("copy_by_kernel", CopyMethod::Kernel)]
    {
        for (from, to) in both_ways(Memory::Managed) {
            for size in planner.sizes(&SWEEP).into_iter().filter(|&size| size <= MOST_MANAGED) {
                let shape = TransferShape::new(from, to, size).by(method);
                let mut case =
                    case(planner, &id(op).with("dir", shape.direction()).with("memory", "managed"), shape);
                if planner.platform.rocm.is_some() && !architecture(planner).contains("xnack+") {
                    case.info.facts.insert("pages".into(), "stay on the host, since XNACK is off".into());
                }
                planner.add(case);
            }
        }
    }
}

fn too_large_in_pieces(size: Bytes) -> Option<String> {
    (size > MOST_IN_PIECES).then(|| format!("2D and batched copies end at {}", MOST_IN_PIECES.rounded()))
}

/// A runtime may copy narrow rows, and those whose pitch four does not divide, one by one.
fn rows(planner: &mut Planner) {
    let [upload, download] = both_ways(Memory::Pinned);
    let within = (ON_DEVICE, ON_DEVICE);
    // Each shape has a name, the width of a row with both pitches, and its directions.
    let shapes = [
        ("narrow", [16, 64, 32], [within, upload, download]),
        ("odd_pitch", [1000, 1003, 1021], [upload, within, download]),
        ("wide", [4096, 8192, 4096], [download, upload, within]),
    ];
    for (name, lengths, ways) in shapes {
        let [width, source_pitch, destination_pitch] = lengths.map(Bytes);
        for &(from, to) in in_profile(planner, &ways) {
            for size in planner.sizes(&ROWS) {
                let rows = Rows {
                    count: (size.0 / width.0).max(1) as usize,
                    width,
                    source_pitch,
                    destination_pitch,
                };
                let shape = TransferShape::new(from, to, size).by(CopyMethod::Rows(rows));
                let series = id("copy_2d").with("rows", name).with("dir", shape.direction());
                let mut case = Case::transfer(&series, Timer::new(Clock::Host, 4), shape);
                let whole = Some(width.times(rows.count));
                (case.info.work.bytes, case.info.axes.effective_size) = (whole, whole);
                planner.add(case.skip_if(too_large_in_pieces(size)));
            }
        }
    }
}

fn batches(planner: &mut Planner) {
    let [upload, download] = both_ways(Memory::Pinned);
    for &(from, to) in in_profile(planner, &[upload, download, (ON_DEVICE, ON_DEVICE)]) {
        for size in planner.sizes(&PIECES) {
            let shape = TransferShape::new(from, to, size).by(CopyMethod::Batch(PIECES_IN_A_BATCH));
            let series = id("copy_batch").with("dir", shape.direction()).with("copies", PIECES_IN_A_BATCH);
            planner.add(
                Case::transfer(&series, Timer::new(Clock::Host, 2), shape)
                    .with_transfers(PIECES_IN_A_BATCH)
                    .skip_if(too_large_in_pieces(size)),
            );
        }
    }
}
