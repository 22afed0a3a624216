//! `peer_copy`: copies from device to device. This file plans the cases.

mod flows;

use std::collections::BTreeSet;

use flows::{Drive, Engine, Flow, Flows, Method};

use super::planner::{Case, Planner, Tiers};
use super::ranks::all_pairs;
use super::scan::Scan;
use super::soak::{self, Soak};
use super::timer::Timer;
use crate::model::{BackendKind, Bytes, CaseId, CaseInfo, Clock, DeviceId, End, Profile, Route, Via};

pub const NAME: &str = "peer_copy";

/// HIP changes its copy engine above 1 MiB.
const SWEEP: Tiers<Bytes> = Tiers {
    quick: &[Bytes::kib(4), Bytes::kib(256), Bytes::mib(1), Bytes::mib(2), Bytes::mib(64), Bytes::gib(1)],
    standard: &[
        Bytes::kib(16),
        Bytes::kib(64),
        Bytes(1_000_003),
        Bytes((1 << 20) + 4),
        Bytes::mib(6),
        Bytes::mib(16),
        Bytes::mib(256),
    ],
    full: &[
        Bytes::kib(8),
        Bytes::kib(32),
        Bytes::kib(128),
        Bytes::kib(512),
        Bytes::mib(4),
        Bytes::mib(8),
        Bytes::mib(32),
        Bytes::mib(128),
        Bytes::mib(512),
    ],
};
const SPOT: Tiers<Bytes> = Tiers {
    quick: &[Bytes::mib(64)],
    standard: &[Bytes::kib(256)],
    full: &[Bytes::kib(4), Bytes::mib(2), Bytes::gib(1)],
};
const GRAPHS: Tiers<Bytes> =
    Tiers { quick: &[Bytes::kib(256)], standard: &[Bytes::kib(4), Bytes::mib(64)], full: &[Bytes::mib(2)] };

const FIRST: DeviceId = DeviceId(0);
const SECOND: DeviceId = DeviceId(1);
const API: Method = Method { engine: Engine::Api, drive: Drive::Push, peer_access: true };
const KERNEL: Method = Method { engine: Engine::Kernel, ..API };
const API_WITHOUT_ACCESS: Method = Method { peer_access: false, ..API };
const STAGED: Method = Method { engine: Engine::Staged, ..API_WITHOUT_ACCESS };
/// A kernel cannot reach a peer without access, and staging has no use for it.
const METHODS: [Method; 7] = [
    API,
    KERNEL,
    Method { drive: Drive::Pull, ..API },
    Method { drive: Drive::Pull, ..KERNEL },
    API_WITHOUT_ACCESS,
    Method { drive: Drive::Pull, ..API_WITHOUT_ACCESS },
    STAGED,
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum TrafficPattern {
    Itself(DeviceId),
    Pair(DeviceId, DeviceId),
    Bidirectional(DeviceId, DeviceId),
    OneToAll(DeviceId),
    AllToOne(DeviceId),
    AllToAll,
}

impl TrafficPattern {
    fn name_and_ends(self) -> (&'static str, Option<DeviceId>, Option<DeviceId>) {
        match self {
            Self::Itself(device) => ("self", Some(device), Some(device)),
            Self::Pair(from, to) => ("pair", Some(from), Some(to)),
            Self::Bidirectional(from, to) => ("bidirectional", Some(from), Some(to)),
            Self::OneToAll(from) => ("one_to_all", Some(from), None),
            Self::AllToOne(to) => ("all_to_one", None, Some(to)),
            Self::AllToAll => ("all_to_all", None, None),
        }
    }

    fn flows(self, planner: &Planner) -> Vec<Flow> {
        let flow = |source, destination| Flow { source, destination };
        let all = || {
            all_pairs(&planned_gpus(planner)).filter(|(from, to)| from != to).map(|(from, to)| flow(from, to))
        };
        match self {
            Self::Itself(device) => vec![flow(device, device)],
            Self::Pair(from, to) => vec![flow(from, to)],
            Self::Bidirectional(from, to) => vec![flow(from, to), flow(to, from)],
            Self::OneToAll(from) => all().filter(|flow| flow.source == from).collect(),
            Self::AllToOne(to) => all().filter(|flow| flow.destination == to).collect(),
            Self::AllToAll => all().collect(),
        }
    }
}

/// With one device, the patterns are planned for two, so that each is listed as skipped.
fn planned_gpus(planner: &Planner) -> Vec<DeviceId> {
    Some(planner.gpus()).filter(|gpus| gpus.len() > 1).unwrap_or(vec![FIRST, SECOND])
}

pub fn plan(planner: &mut Planner) -> Result<(), String> {
    let pairs = planner.pairs(planner.platform.device_count().max(2));
    let (clocks, best) = (planner.clocks(), &[planner.best_clock()]);
    if !planner.platform.is_host() {
        reference(planner);
    }

    let own = [API_WITHOUT_ACCESS, Method { peer_access: false, ..KERNEL }];
    sweep(planner, TrafficPattern::Itself(FIRST), &own, clocks, &SWEEP);
    sweep(planner, TrafficPattern::Itself(FIRST), &[STAGED], clocks, &SPOT);
    let link_sweep = Tiers { quick: &SWEEP.quick[..5], ..SWEEP };
    sweep(planner, TrafficPattern::Pair(FIRST, SECOND), &[API], clocks, &link_sweep);
    sweep(planner, TrafficPattern::Pair(FIRST, SECOND), &METHODS, &[Clock::Host], &SPOT);
    let deep = planner.reaches(Profile::Standard);
    // The pairs of a fan-out are always planned, so that it can be compared with its single links.
    let from_the_first = planned_gpus(planner).into_iter().skip(1).map(|to| (FIRST, to));
    for (from, to) in from_the_first.chain(pairs.iter().copied()) {
        sweep(planner, TrafficPattern::Pair(from, to), if deep { &METHODS } else { &[API] }, best, &SPOT);
    }
    for pattern in [
        TrafficPattern::Bidirectional(FIRST, SECOND),
        TrafficPattern::OneToAll(FIRST),
        TrafficPattern::AllToOne(FIRST),
        TrafficPattern::AllToAll,
    ] {
        sweep(
            planner,
            pattern,
            if deep { &METHODS } else { &[API, KERNEL] },
            if deep { clocks } else { best },
            &SPOT,
        );
    }
    if deep {
        sweep(planner, TrafficPattern::Pair(FIRST, SECOND), &METHODS, clocks, &SWEEP);
        for device in planner.gpus().into_iter().skip(1) {
            sweep(planner, TrafficPattern::Itself(device), &own, best, &SPOT);
        }
    }
    if planner.reaches(Profile::Full) {
        for (from, to) in pairs.into_iter().filter(|(from, to)| from < to) {
            sweep(planner, TrafficPattern::Bidirectional(from, to), &[API, KERNEL], best, &SPOT);
        }
        for device in planned_gpus(planner).into_iter().skip(1) {
            sweep(planner, TrafficPattern::OneToAll(device), &[API], best, &SPOT);
            sweep(planner, TrafficPattern::AllToOne(device), &[API], best, &SPOT);
        }
    }
    graphs(planner);
    scans(planner);
    let (pattern, method) = first_copy(planner);
    planner.soak(Soak::Light, |planner, timer, size| {
        case(planner, &soak::id(NAME), pattern, method, timer, size)
    });
    Ok(())
}

/// The first link or, where there is none, the copy within the only device.
fn first_copy(planner: &Planner) -> (TrafficPattern, Method) {
    match planner.platform.device_count() {
        1 => (TrafficPattern::Itself(FIRST), API_WITHOUT_ACCESS),
        _ => (
            TrafficPattern::Pair(FIRST, SECOND),
            Method { peer_access: planner.platform.peer_capable(FIRST, SECOND), ..API },
        ),
    }
}

fn graphs(planner: &mut Planner) {
    let (pattern, method) = first_copy(planner);
    for size in planner.graph_sizes(&GRAPHS) {
        let timer = Timer::graph(planner.batch(size, 1, matches!(pattern, TrafficPattern::Itself(_))));
        add(planner, &CaseId::new(NAME), pattern, method, timer, size);
    }
}

fn scans(planner: &mut Planner) {
    let (pattern, method) = first_copy(planner);
    let crosses_the_host = via(planner, &pattern.flows(planner), method) == Via::HostLink;
    for scan in Scan::OF_COPIES {
        let suite = scan.id(NAME);
        planner.scan(scan, crosses_the_host, |planner, timer, size| {
            case(planner, &suite, pattern, method, timer, size)
        });
    }
}

/// Ten copies to each other device in turn, then ten rounds to all of them at once.
fn reference(planner: &mut Planner) {
    let suite = CaseId::new(NAME).with("scenario", "reference");
    for size in planner.sizes(&Tiers::always(&[Bytes::gib(1)])) {
        for to in planned_gpus(planner).into_iter().skip(1) {
            add(
                planner,
                &suite,
                TrafficPattern::Pair(FIRST, to),
                API_WITHOUT_ACCESS,
                Timer::new(Clock::Host, 10),
                size,
            );
        }
        add(
            planner,
            &suite,
            TrafficPattern::OneToAll(FIRST),
            API_WITHOUT_ACCESS,
            Timer::one_by_one(10),
            size,
        );
    }
}

fn sweep(
    planner: &mut Planner,
    pattern: TrafficPattern,
    methods: &[Method],
    clocks: &[Clock],
    sizes: &Tiers<Bytes>,
) {
    let flows = pattern.flows(planner);
    let ends: Vec<_> = flows.iter().flat_map(|flow| [flow.source, flow.destination]).collect();
    for &method in methods {
        // Without peer access a runtime may stage the copy, and staging can block the host.
        let may_block = method.engine == Engine::Staged
            || !(method.peer_access || matches!(pattern, TrafficPattern::Itself(_)));
        let on_one_gpu = planner.on_one_gpu(&ends) && method.engine != Engine::Staged;
        for &clock in if may_block { &[Clock::Host] } else { clocks } {
            for size in planner.sizes(sizes) {
                let batch = planner.batch(size.times(flows.len()), flows.len(), on_one_gpu);
                add(planner, &CaseId::new(NAME), pattern, method, Timer::new(clock, batch), size);
            }
        }
    }
}

/// CUDA stages a copy through the host unless peer access is on. HIP does so only without a link.
fn via(planner: &Planner, flows: &[Flow], method: Method) -> Via {
    let ends: Vec<_> = flows.iter().flat_map(|flow| [flow.source, flow.destination]).collect();
    let needs_access = planner.platform.hardware.backend == BackendKind::Nvidia;
    match planner.via(&ends) {
        _ if method.engine == Engine::Staged => Via::HostLink,
        Via::PeerLink if needs_access && !method.peer_access => Via::HostLink,
        via => via,
    }
}

fn add(
    planner: &mut Planner,
    suite: &CaseId,
    pattern: TrafficPattern,
    method: Method,
    timer: Timer,
    size: Bytes,
) {
    planner.add(case(planner, suite, pattern, method, timer, size));
}

fn case(
    planner: &Planner,
    suite: &CaseId,
    pattern: TrafficPattern,
    method: Method,
    timer: Timer,
    size: Bytes,
) -> Case {
    let (name, source, destination) = pattern.name_and_ends();
    let is_local = matches!(pattern, TrafficPattern::Itself(_));
    let mut id = suite
        .with("pattern", name)
        .with("engine", method.engine)
        .with_any("src", source)
        .with_any("dst", destination)
        .with_any(
            "stride",
            Some(planner.stride).filter(|&stride| stride > 1 && source.and(destination).is_none()),
        );
    if !is_local && method.engine != Engine::Staged {
        id = id.with("drive", method.drive);
    }
    id = id.with("peer", if method.peer_access { "on" } else { "off" });

    let flows = pattern.flows(planner);
    let pairs = || flows.iter().flat_map(Flow::both_ways);
    let lacks_devices = planner.lacks_devices(if is_local { 1 } else { 2 });
    let facts = lacks_devices.is_none().then(|| link_facts(planner, &flows));
    let lacks_access = planner.lacks_peer_access(pairs()).filter(|_| method.peer_access);
    let route =
        Route { from: End::device(source), to: End::device(destination), via: via(planner, &flows, method) };
    let transfers = flows.len();
    // The reference is what an application gets by default.
    let is_reference = suite.get("scenario") == Some("reference");
    let streams: Vec<_> =
        flows.iter().filter(|_| !is_reference).flat_map(|flow| flow.streams(method)).collect();
    let mut case =
        Case::timed(&id, timer, size, move |context| Flows::new(context, &flows, method, timer.launch, size));
    case.info.axes.source = source;
    case.info.axes.destination = destination;
    case.info.facts.extend(facts.into_iter().flatten());
    if let Some(rocm) =
        planner.platform.rocm.filter(|_| method.engine == Engine::Api && route.via == Via::PeerLink)
    {
        case.info.facts.insert("copied_by".into(), rocm.copier(size, method.drive == Drive::Push));
    }
    planner
        .with_streams(case, streams)
        .with_transfers(transfers)
        .with_route(route)
        .skip_if(lacks_devices)
        .skip_if(lacks_access)
}

/// The kinds of the links that `flows` cross, and their line rate if all have the same.
fn link_facts(planner: &Planner, flows: &[Flow]) -> Vec<(String, String)> {
    let (platform, pairs) = (planner.platform, || flows.iter().flat_map(Flow::both_ways));
    let kinds: BTreeSet<_> = pairs().map(|(from, to)| platform.link_kind(from, to).name()).collect();
    let capable = if planner.lacks_peer_access(pairs()).is_none() { "yes" } else { "no" };
    let rate_of = |flow: &Flow| platform.link_rate(flow.source, flow.destination);
    let rate = rate_of(&flows[0]).filter(|&rate| flows.iter().all(|flow| rate_of(flow) == Some(rate)));
    let mut facts = vec![
        (CaseInfo::LINK.to_owned(), kinds.into_iter().collect::<Vec<_>>().join(", ")),
        ("peer_capable".to_owned(), capable.to_owned()),
    ];
    facts.extend(rate.map(|rate| (CaseInfo::LINK_RATE.to_owned(), format!("{} GB/s", rate.0))));
    facts
}
