//! `window`: one-sided access to another rank's memory. This file plans the cases.

mod exchange;
mod registering;

pub(super) use exchange::{Exchange, ExchangeKind, as_windows, exchange_first_signals};
use registering::Registering;

use super::allocating::Allocating;
use super::planner::{Case, Planner, Tiers};
use super::probe::Probe;
use super::ranks::{Transport, placed};
use super::timer::Timer;
use crate::backend::{CclFeature, Memory, WindowKind};
use crate::model::{Bytes, CaseId, Clock, Placement, Profile, Rank, Route};

pub const NAME: &str = "window";

const PUTS: Tiers<Bytes> = Tiers {
    quick: &[Bytes::kib(4), Bytes::mib(1), Bytes::mib(256)],
    standard: &[Bytes::kib(64), Bytes(1_000_003), Bytes::mib(16), Bytes::mib(64)],
    full: &[Bytes::kib(16), Bytes::kib(256), Bytes::mib(4), Bytes::mib(128)],
};
const MEDIUM: Tiers<Bytes> =
    Tiers { quick: &[Bytes::mib(1)], standard: &[Bytes::kib(4), Bytes::mib(64)], full: &[Bytes::mib(256)] };
const SMALL: Tiers<Bytes> =
    Tiers { quick: &[Bytes(256)], standard: &[Bytes(8), Bytes::kib(4)], full: &[Bytes::kib(64)] };

/// This offset is a multiple of neither a page nor a vector.
const OFFSET: Bytes = Bytes(4100);
const BURST: usize = 100;

/// The library's two kinds of window, and our own copies and events, which need none.
const WINDOW_KINDS: [Option<WindowKind>; 3] = [Some(WindowKind::Symmetric), Some(WindowKind::Default), None];

pub fn plan(planner: &mut Planner) -> Result<(), String> {
    let pair = planner.spread(2);
    allocation(planner, &pair);
    registration(planner, &pair);
    for window in WINDOW_KINDS {
        exchange(planner, window, &pair, ExchangeKind::Put { offset: Bytes(0) }, Some(&PUTS));
        // The default window differs in how it is registered, so `quick` only tries a put on it.
        if window != Some(WindowKind::Default) || planner.reaches(Profile::Standard) {
            exchange(planner, window, &pair, ExchangeKind::Put { offset: OFFSET }, Some(&MEDIUM));
            // The library does not read a put's source from a default window.
            let forwards = window != Some(WindowKind::Default);
            exchange(planner, window, &pair, ExchangeKind::PingPong { forwards }, Some(&SMALL));
            exchange(planner, window, &pair, ExchangeKind::Burst { puts: BURST }, Some(&SMALL));
            exchange(planner, window, &pair, ExchangeKind::Signal, None);
            for placement in planner.wide() {
                exchange(planner, window, &placement, ExchangeKind::Ring, Some(&MEDIUM));
            }
        }
        if planner.reaches(Profile::Standard) {
            for placement in planner.placements() {
                exchange(planner, window, &placement, ExchangeKind::Ring, Some(&Tiers::always(MEDIUM.quick)));
            }
        }
    }
    Ok(())
}

fn start_id(transport: Transport, op: &str, window: Option<WindowKind>) -> CaseId {
    CaseId::new(NAME).with("transport", transport).with("op", op).with_any("window", window)
}

fn allocation(planner: &mut Planner, placement: &Placement) {
    let device = placement.device_of(Rank(0));
    for (transport, memory) in
        [(Transport::Ccl, Memory::Collective(device)), (Transport::Direct, Memory::Device(device))]
    {
        for size in planner.sizes(&MEDIUM) {
            let id = start_id(transport, "alloc_free", None).with("devices", device);
            let lacks = planner.lacks_feature(CclFeature::Allocation).filter(|_| transport == Transport::Ccl);
            let case = Allocating::case(&id, memory, size).skip_if(lacks);
            // Without symmetric memory, ncclMemAlloc is hipMalloc.
            planner.add(if transport == Transport::Ccl { planner.with_symmetric_memory(case) } else { case });
        }
    }
}

fn registration(planner: &mut Planner, placement: &Placement) {
    for &kind in WindowKind::ALL {
        for size in planner.sizes(&MEDIUM) {
            let (id, map) =
                (placed(&start_id(Transport::Ccl, "register", Some(kind)), placement), placement.map());
            let mut case = Case::new(&id, Clock::Host, Some(size), 1, move |context| {
                Registering::prepare(context, &map, kind, size)
            });
            case.info.work.bytes = None;
            // The library registers on a thread for each rank.
            case.has_one_thread = false;
            planner.add(planner.on_ranks(
                case.with_route(Route::ON_THE_CPU).with_probes(Probe::MEMORY),
                Transport::Ccl,
                placement,
                CclFeature::Windows,
            ));
        }
    }
}

fn exchange(
    planner: &mut Planner,
    window: Option<WindowKind>,
    placement: &Placement,
    exchange_kind: ExchangeKind,
    sizes: Option<&Tiers<Bytes>>,
) {
    let transport = if window.is_some() { Transport::Ccl } else { Transport::Direct };
    let start = |op| start_id(transport, op, window);
    let id = match exchange_kind {
        ExchangeKind::Put { offset } => start("put").with("offset", offset),
        ExchangeKind::PingPong { .. } => start("ping_pong"),
        ExchangeKind::Ring => start("ring"),
        ExchangeKind::Burst { puts } => start("burst").with("puts", puts),
        ExchangeKind::Signal => start("signal"),
    };
    let (map, puts) = (placement.map(), exchange_kind.rounds(placement.ranks(), Bytes(0)).concat().len());
    let clocks = if matches!(exchange_kind, ExchangeKind::Put { .. }) {
        planner.clocks_of(transport)
    } else {
        &[Clock::Host]
    };
    for &clock in clocks {
        for size in sizes.map_or(vec![None], |sizes| planner.sizes(sizes).into_iter().map(Some).collect()) {
            // A put is three calls: the copy, the signal and the wait.
            let timer = Timer::new(
                clock,
                planner.batch(size.unwrap_or(Bytes(0)).times(puts), 3 * puts, planner.on_one_gpu(&map)),
            );
            let map = map.clone();
            let mut case = Case::new(&placed(&id, placement), clock, size, timer.batch, move |context| {
                timer.prepare(
                    Exchange::new(context, window, &map, exchange_kind, size.unwrap_or(Bytes::kib(4)))?,
                    context,
                )
            });
            case.info.work.bytes = size.map(|size| size.times(puts));
            case.info.axes.method = vec!["transport".into(), "window".into()];
            let own_streams = placement.map().into_iter().filter(|_| transport == Transport::Direct);
            let case = planner.with_streams(case, own_streams);
            planner.add(planner.on_ranks(case, transport, placement, CclFeature::Puts));
        }
    }
}
