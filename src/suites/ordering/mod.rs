//! `ordering`: work whose order or whose every single copy matters, to find wrong data. This file plans the cases.

mod first_launch;
mod two_windows;

use first_launch::FirstLaunch;
use two_windows::TwoWindows;

use super::chain::{Action, Chain, ChainShape, ChainStep};
use super::planner::{Case, Planner, Tiers};
use super::ranks::{Transport, placed};
use super::timer::Timer;
use super::transfer::{CopyMethod, Transfer, TransferShape, end};
use crate::backend::{CclFeature, CopyCall, Memory, StreamKind};
use crate::model::{Bytes, CaseId, Clock, DeviceId, Profile, Route};

const NAME: &str = "ordering";
const FIRST: DeviceId = DeviceId(0);
const SECOND: DeviceId = DeviceId(1);
const ON_DEVICE: Memory = Memory::Device(FIRST);

const SAMPLES: u32 = 2;
/// The most places for copies that each have their own. Where fewer fit, there are more samples.
const MOST_PLACES: usize = 2048;
const MOST_SAMPLES: u32 = 64;
/// This kernel takes about 30 µs, in which a copy that did not wait for it is over.
const KERNEL: Action = Action::Kernel(4000);
/// Between devices, HIP copies the smaller `quick` size by a kernel and the larger by a copy engine, which
/// are ordered in different ways. Within a device it takes an engine only for the `NoCU` kind.
const DEPENDENT: Tiers<Bytes> = Tiers {
    quick: &[Bytes::kib(4), Bytes::mib(2)],
    standard: &[Bytes(4), Bytes::kib(256), Bytes(1_000_003)],
    full: &[],
};
const TINY: Tiers<Bytes> =
    Tiers { quick: &[Bytes(64)], standard: &[Bytes(1), Bytes(4), Bytes(1000), Bytes::kib(4)], full: &[] };
/// Device memory is cheap to fill and check, so there larger copies have places of their own too.
const TINY_ON_DEVICES: Tiers<Bytes> = Tiers { quick: &[Bytes(64), Bytes::kib(64), Bytes::mib(2)], ..TINY };
const ONE_SIZE: Tiers<Bytes> =
    Tiers { quick: &[Bytes::kib(256)], standard: &[Bytes::kib(4), Bytes::mib(4)], full: &[] };

pub fn plan(planner: &mut Planner) -> Result<(), String> {
    if planner.nodes().is_some() {
        return Ok(());
    }
    tiny_copies(planner);
    // The host backend does all work at once, and so in order.
    if !planner.platform.is_host() {
        dependent_copies(planner);
        first_launches(planner);
        two_windows(planner);
    }
    Ok(())
}

fn id(op: &str) -> CaseId {
    CaseId::new(NAME).with("op", op)
}

/// These cases look for wrong data and their times hardly matter, so they are brief and have no metrics.
fn brief(case: Case) -> Case {
    case.with_samples(SAMPLES, 1).with_probes(&[])
}

/// `most` places, or as many as fit in `room`.
fn places(most: usize, room: Bytes, size: Bytes) -> usize {
    ((room.0 / size.0) as usize).clamp(1, most)
}

fn tiny_copies(planner: &mut Planner) {
    let peer = if planner.platform.device_count() > 1 { SECOND } else { FIRST };
    let has_access = planner.platform.peer_capable(FIRST, peer);
    let mut ways = planner.pick(&Tiers {
        quick: &[
            ("pinned", "async", CopyCall::Async, Memory::Pinned, ON_DEVICE),
            ("device", "peer", CopyCall::Peer, ON_DEVICE, Memory::Device(peer)),
            ("pinned", "async", CopyCall::Async, ON_DEVICE, Memory::Pinned),
            ("pageable", "async", CopyCall::Async, Memory::Pageable, ON_DEVICE),
            ("pageable", "sync", CopyCall::Sync, Memory::Pageable, ON_DEVICE),
        ],
        standard: &[
            ("pageable", "async", CopyCall::Async, ON_DEVICE, Memory::Pageable),
            ("pageable", "sync", CopyCall::Sync, ON_DEVICE, Memory::Pageable),
            ("device", "async", CopyCall::Async, ON_DEVICE, ON_DEVICE),
        ],
        full: &[],
    });
    // On the host backend all these copies are the same.
    if planner.platform.is_host() {
        ways.truncate(1);
    }
    for (memory, name, call, from, to) in ways {
        let is_on_devices = from.device().and(to.device()).is_some();
        for size in planner.sizes(if is_on_devices { &TINY_ON_DEVICES } else { &TINY }) {
            let places =
                places(MOST_PLACES, if is_on_devices { Bytes::mib(128) } else { Bytes::mib(8) }, size);
            let shape = TransferShape::new(from, to, size).by(CopyMethod::InTurn(call, places));
            let series =
                id("tiny_copies").with("dir", shape.direction()).with("memory", memory).with("call", name);
            let case = Case::timed(&series, Timer::new(Clock::Host, places as u32), size, move |context| {
                if call == CopyCall::Peer {
                    context.set_peer_access([(FIRST, peer), (peer, FIRST)], has_access)?;
                }
                Transfer::new(context, shape)
            });
            let samples = (SAMPLES * (MOST_PLACES / places) as u32).min(MOST_SAMPLES);
            planner.add(brief(case).with_samples(samples, 1).with_route(shape.route()));
        }
    }
}

fn dependent_copies(planner: &mut Planner) {
    let own = (FIRST, StreamKind::NonBlocking);
    let mut crossings = vec![("nothing", vec![own]), ("streams", vec![own, own])];
    if planner.reaches(Profile::Standard) {
        let kinds = [StreamKind::Null, StreamKind::PerThread, StreamKind::Created];
        crossings.extend(kinds.map(|kind| ("nothing", vec![(FIRST, kind)])));
    }
    let (copy, is_amd) = (Action::Copy(CopyCall::Async), planner.platform.rocm.is_some());
    for (across, streams) in crossings {
        let mut add = |op, direction, origin, [first, second]: [Action; 2], to| {
            let steps = vec![
                ChainStep { action: first, to: ON_DEVICE, stream: 0 },
                ChainStep { action: second, to, stream: streams.len() - 1 },
            ];
            let series = id(op).with("across", across).with("stream", streams[0].1).with("dir", direction);
            add_chains(planner, &series, origin, &steps, &streams);
        };
        add("copy_after_kernel", "d2h", ON_DEVICE, [KERNEL, copy], Memory::Pinned);
        add("copy_after_kernel", "d2d", ON_DEVICE, [KERNEL, copy], ON_DEVICE);
        if is_amd && across == "nothing" {
            add(
                "copy_no_cu_after_kernel",
                "d2d",
                ON_DEVICE,
                [KERNEL, Action::Copy(CopyCall::NoCu)],
                ON_DEVICE,
            );
        }
        if across == "nothing" {
            add("kernel_after_copy", "h2d", Memory::Pinned, [copy, Action::Kernel(0)], ON_DEVICE);
        }
    }
    // The peer copy is on the kernel's stream, or on one of the device that it goes to.
    let peer = Action::Copy(CopyCall::Peer);
    for (drive, streams) in [("push", vec![own]), ("pull", vec![own, (SECOND, own.1)])] {
        let steps = [
            ChainStep { action: KERNEL, to: ON_DEVICE, stream: 0 },
            ChainStep { action: peer, to: Memory::Device(SECOND), stream: streams.len() - 1 },
        ];
        let series = id("copy_after_kernel").with("across", "devices").with("drive", drive);
        add_chains(planner, &series, ON_DEVICE, &steps, &streams);
    }
}

fn add_chains(
    planner: &mut Planner,
    series: &CaseId,
    origin: Memory,
    steps: &[ChainStep],
    streams: &[(DeviceId, StreamKind)],
) {
    let last = steps[steps.len() - 1].to;
    let peer = last.device().filter(|&device| device != FIRST);
    let lacks = peer.and_then(|_| planner.lacks_devices(2));
    let has_access = lacks.is_none() && planner.platform.peer_capable(FIRST, SECOND);
    for size in planner.sizes(&DEPENDENT) {
        let places = places(16, Bytes::mib(4), size);
        let shape = ChainShape { origin, steps: steps.to_vec(), streams: streams.to_vec(), places, size };
        let case = Case::timed(series, Timer::new(Clock::Host, places as u32), size, move |context| {
            context.set_peer_access(
                peer.into_iter().flat_map(|peer| [(FIRST, peer), (peer, FIRST)]),
                has_access,
            )?;
            Chain::new(context, shape.clone())
        });
        planner.add(brief(case).with_route(Route::between(end(origin), end(last))).skip_if(lacks.clone()));
    }
}

fn first_launches(planner: &mut Planner) {
    let copy = Action::Copy(CopyCall::Async);
    let actions = [
        (KERNEL, ON_DEVICE),
        (copy, ON_DEVICE),
        (KERNEL, ON_DEVICE),
        (copy, Memory::Pinned),
        (copy, ON_DEVICE),
    ];
    let steps = actions.map(|(action, to)| ChainStep { action, to, stream: 0 }).to_vec();
    for size in planner.sizes(&ONE_SIZE) {
        let streams = vec![(FIRST, StreamKind::NonBlocking)];
        let shape = ChainShape { origin: ON_DEVICE, steps: steps.clone(), streams, places: 1, size };
        let series = id("first_launch").with("launch", "graph");
        let case = Case::new(&series, Clock::Host, Some(size), 1, move |context| {
            FirstLaunch::prepare(context, shape.clone())
        });
        planner.add(brief(case).with_route(Route::between(end(ON_DEVICE), end(Memory::Pinned))));
    }
}

fn two_windows(planner: &mut Planner) {
    let placement = planner.spread(2);
    for size in planner.sizes(&ONE_SIZE) {
        let (series, map) = (id("two_windows").with("transport", Transport::Ccl), placement.map());
        let case =
            Case::timed(&placed(&series, &placement), Timer::new(Clock::Host, 1), size, move |context| {
                TwoWindows::new(context, &map, size)
            });
        planner.add(planner.on_ranks(
            brief(case).with_transfers(2),
            Transport::Ccl,
            &placement,
            CclFeature::Puts,
        ));
    }
}
