//! `overlap`: work that should run at the same time, or not affect what follows it. This file plans the cases.

mod after_uploads;
mod beside;

use after_uploads::AfterUploads;
use beside::{Overlapped, Role, kernels_beside};

use super::chain::{Action, Chain, ChainShape, ChainStep};
use super::multithreaded::Multithreaded;
use super::planner::{Case, Planner, Precedence, Tiers};
use super::ranks::{Transport, placed};
use super::soak::{self, Soak};
use super::timer::Timer;
use super::transfer::{CopyMethod, Transfer, TransferShape};
use super::window::{Exchange, ExchangeKind};
use super::workload::Operation;
use super::{SetupContext, collectives};
use crate::backend::{self, CclFeature, CopyCall, Memory, StreamKind, WindowKind};
use crate::model::{Bytes, CaseId, Clock, DeviceId, End, Placement, Profile, Rank, Route, choice};

const NAME: &str = "overlap";
const DEVICE: DeviceId = DeviceId(0);
const ON_DEVICE: Memory = Memory::Device(DEVICE);

/// A copy of the `quick` size takes a GPU a few tenths of a millisecond.
const HOST_COPIES: Tiers<Bytes> =
    Tiers { quick: &[Bytes::mib(16)], standard: &[Bytes::kib(256), Bytes::mib(64)], full: &[] };
const AMONG_DEVICES: Tiers<Bytes> =
    Tiers { quick: &[Bytes::mib(128)], standard: &[Bytes::mib(1)], full: &[] };
const DOWNLOADS: Tiers<Bytes> =
    Tiers { quick: &[Bytes::mib(4)], standard: &[Bytes::kib(256), Bytes::mib(64)], full: &[] };
/// The size of a copy on a thread's own stream.
const SMALL: Tiers<Bytes> = Tiers::always(&[Bytes::kib(4)]);

choice! {
    /// The kernel that runs beside a transfer.
    enum Load {
        /// This kernel uses hardly any of the GPU, so it is slow only if something holds it up.
        Arithmetic = "kernel",
        /// This kernel competes for the compute units and for memory.
        Memory = "memory_kernel",
    }
}

impl Load {
    /// One launch, which takes about 0.2 ms.
    fn shape(self, device: DeviceId, size: Bytes) -> TransferShape {
        let within = |size| TransferShape::new(Memory::Device(device), Memory::Device(device), size);
        match self {
            Self::Arithmetic => within(Bytes::kib(4)).by(CopyMethod::SlowKernel(25_000)),
            Self::Memory => within(size.times(16).min(Bytes::mib(256))).by(CopyMethod::Kernel),
        }
    }
}

pub fn plan(planner: &mut Planner) -> Result<(), String> {
    if planner.nodes().is_some() {
        return Ok(());
    }
    downloads(planner);
    // The host backend does all work at once, so nothing overlaps there.
    if !planner.platform.is_host() {
        beside_kernels(planner);
        threads(planner);
        let series = soak::id(NAME).with("op", "copy_amid_kernels");
        planner.soak(Soak::Heavy, |_, timer, size| {
            let shape = kernel_and_download(0, StreamKind::NonBlocking, size);
            Case::timed(&series, timer, size, move |context| Chain::new(context, shape.clone()))
                .with_route(download_route())
        });
    }
    Ok(())
}

fn id(op: &str) -> CaseId {
    CaseId::new(NAME).with("op", op)
}

fn download_route() -> Route {
    Route::between(End::device(DEVICE), End::PINNED)
}

/// Uploads can leave a runtime's downloads on a slower engine for the rest of the process. So the downloads
/// without them come before all other cases, and those with them next.
fn downloads(planner: &mut Planner) {
    for (after, precedence) in [("nothing", Precedence::First), ("uploads", Precedence::Second)] {
        for size in planner.sizes(&DOWNLOADS) {
            let (series, batch) = (id("download").with("after", after), planner.batch(size, 1, false).min(4));
            let shape = TransferShape::new(ON_DEVICE, Memory::Pinned, size);
            let case = match precedence {
                Precedence::First => Case::transfer(&series, Timer::new(Clock::Host, batch), shape),
                _ => Case::new(&series, Clock::Host, Some(size), batch, move |context| {
                    AfterUploads::prepare(context, shape, batch)
                }),
            };
            planner.add(Case { precedence, ..case.with_route(download_route()) });
        }
    }
}

fn beside_kernels(planner: &mut Planner) {
    for (name, from, to) in [("upload", Memory::Pinned, ON_DEVICE), ("download", ON_DEVICE, Memory::Pinned)] {
        for size in planner.sizes(&HOST_COPIES) {
            let shape = TransferShape::new(from, to, size);
            for case in pairings(planner, name, None, size, move |context| Transfer::new(context, shape)) {
                planner.add(case.with_route(shape.route()));
            }
        }
    }
    for size in planner.sizes(&AMONG_DEVICES) {
        let (placement, map) = (planner.widest(), planner.widest().map());
        let all_reduce = move |context: &mut SetupContext| collectives::all_reduce(context, &map, size);
        for case in pairings(planner, "all_reduce", Some(placement), size, all_reduce) {
            // The kernel could land in the rank's queue, since RCCL's own streams hold all the others. The
            // worker of the windows has more queues, and makes these communicators anyway.
            let case =
                planner.with_symmetric_memory(planner.with_streams(case, [placement.device_of(Rank(0)); 4]));
            planner.add(planner.on_ranks(case, Transport::Ccl, &placement, CclFeature::Basics));
        }
        let (placement, map) = (planner.spread(2), planner.spread(2).map());
        let put = move |context: &mut SetupContext| {
            Exchange::new(
                context,
                Some(WindowKind::Symmetric),
                &map,
                ExchangeKind::Put { offset: Bytes(0) },
                size,
            )
        };
        for case in pairings(planner, "put", Some(placement), size, put) {
            planner.add(planner.on_ranks(case, Transport::Ccl, &placement, CclFeature::Puts));
        }
    }
}

/// The transfer beside each kind of kernel, and that kernel beside the transfer. `standard` has each alone too.
fn pairings<O: Operation + 'static>(
    planner: &Planner,
    name: &str,
    placement: Option<Placement>,
    size: Bytes,
    transfer: impl Fn(&mut SetupContext) -> backend::Result<O> + Clone + 'static,
) -> Vec<Case> {
    let is_standard = planner.reaches(Profile::Standard);
    let device = placement.map_or(DEVICE, |placement| placement.device_of(Rank(0)));
    let kernels =
        kernels_beside(size, placement.is_none_or(|placement| !planner.on_one_gpu(&placement.map())));
    let mut cases = Vec::new();
    for &load in if is_standard { Load::ALL } else { &[Load::Arithmetic] } {
        let mut roles = vec![(name, load.name(), Role::Transfer(kernels)), (load.name(), name, Role::Kernel)];
        roles.extend(is_standard.then_some((name, "nothing", Role::TransferAlone)));
        roles.extend((is_standard && placement.is_none()).then_some((
            load.name(),
            "nothing",
            Role::KernelAlone,
        )));
        for (op, other, role) in roles {
            let (series, transfer) = (id(op).with("beside", other), transfer.clone());
            let series = placement.map_or(series.clone(), |placement| {
                placed(&series.with("transport", Transport::Ccl), &placement)
            });
            let mut case = Case::new(&series, Clock::Host, Some(size), 1, move |context| {
                Overlapped::prepare(
                    transfer(context)?,
                    Transfer::new(context, load.shape(device, size))?,
                    role,
                )
            });
            case.info.work.bytes = (op == name).then_some(size);
            cases.push(case);
        }
    }
    cases
}

fn kernel_and_download(delay: u32, stream: StreamKind, size: Bytes) -> ChainShape {
    let steps = [(Action::Kernel(delay), ON_DEVICE), (Action::Copy(CopyCall::Async), Memory::Pinned)];
    let steps = steps.map(|(action, to)| ChainStep { action, to, stream: 0 }).to_vec();
    ChainShape { origin: ON_DEVICE, steps, streams: vec![(DEVICE, stream)], places: 1, size }
}

/// Each thread has kernels of 0.1 ms and copies on its own stream. If the streams run at once, four threads
/// take hardly longer than one.
fn threads(planner: &mut Planner) {
    const BATCH: u32 = 4;
    let counts = Tiers { quick: &[4], standard: &[1, 2, 8], full: &[] };
    let kinds = Tiers {
        quick: &[StreamKind::PerThread, StreamKind::NonBlocking],
        standard: &[StreamKind::Created],
        full: &[],
    };
    for kind in planner.pick(&kinds) {
        for threads in planner.pick_or_override(&planner.overrides.threads, &counts) {
            for size in planner.sizes(&SMALL) {
                let series = id("kernel_and_copy").with("stream", kind).with("threads", threads);
                let mut case = Case::new(&series, Clock::Host, Some(size), BATCH, move |context| {
                    Multithreaded::prepare(threads, BATCH, |_| {
                        Chain::new(context, kernel_and_download(12_500, kind, size))
                    })
                });
                (case.info.work.bytes, case.has_one_thread) = (None, threads == 1);
                planner.add(planner.with_streams(case.with_route(download_route()), vec![DEVICE; threads]));
            }
        }
    }
}
