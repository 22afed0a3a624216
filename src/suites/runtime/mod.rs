//! `runtime`: what the runtime and the collective library cost apart from moving data. This file plans the cases.

mod creating;
mod passive;

use creating::{Creating, Object};
use passive::Passive;

use super::SetupContext;
use super::allocating::Allocating;
use super::planner::{Case, Planner, Precedence, Prepared, Tiers};
use super::probe::Probe;
use super::ranks::{Transport, placed};
use super::soak::{self, Soak};
use super::timer::Timer;
use super::transfer::{CopyMethod, TransferShape};
use crate::backend::{CclFeature, Memory, Result};
use crate::model::{Bytes, CaseId, Clock, DeviceId, Nanos, Profile, Route};

const NAME: &str = "runtime";
const DEVICE: DeviceId = DeviceId(0);

const ALLOCATIONS: Tiers<Bytes> =
    Tiers { quick: &[Bytes::mib(4)], standard: &[Bytes::kib(4), Bytes::kib(256), Bytes::mib(64)], full: &[] };

pub fn plan(planner: &mut Planner) -> std::result::Result<(), String> {
    if planner.nodes().is_some() {
        return Ok(());
    }
    if !planner.platform.is_host() {
        start_up(planner);
        idle(planner);
        for &object in Object::ALL {
            let case = Case::new(&id(object.name()), Clock::Host, None, Creating::BATCH, move |context| {
                Creating::prepare(context, object)
            });
            let case = if object == Object::Event { bookkeeping(case, 256) } else { case };
            planner.add(case.with_route(Route::ON_THE_CPU).with_probes(Probe::MEMORY));
        }
    }
    allocations(planner);
    launches(planner);
    Ok(())
}

fn id(op: &str) -> CaseId {
    CaseId::new(NAME).with("op", op)
}

/// Makes a case brief, for operations that are only a microsecond of the runtime's bookkeeping. A few more
/// instructions would slow one by several percent, which does not matter.
fn bookkeeping(case: Case, batches: u32) -> Case {
    case.with_samples(5, batches)
}

/// A case of one sample, which moves no data.
fn once(id: &CaseId, setup: impl Fn(&mut SetupContext) -> Prepared + 'static) -> Case {
    Case::new(id, Clock::Host, None, 1, setup).with_samples(1, 1).with_route(Route::ON_THE_CPU)
}

/// Each step happens once in a process, and would happen for the other cases anyway. So its case only reports
/// the time that it took then.
fn start_up(planner: &mut Planner) {
    let step = |id: CaseId, time: fn(&mut SetupContext) -> Result<Nanos>| {
        once(&id, move |context| Passive::Recorded(time(context)?).prepared()).with_probes(&[])
    };
    planner.add(step(id("load_runtime"), |context| Ok(context.runtime.load_time())));
    planner.add(step(id("start_runtime"), |context| {
        Ok(Nanos(context.start_up_time.0 - context.runtime.load_time().0))
    }));
    let load = step(id("load_library").with("transport", Transport::Ccl), |context| {
        Ok(context.runtime.collectives()?.load_time)
    });
    planner.add(load.skip_if(planner.lacks_feature(CclFeature::Basics)));

    let (placement, map) = (planner.widest(), planner.widest().map());
    let make = once(
        &placed(&id("make_communicators").with("transport", Transport::Ccl), &placement),
        move |context| {
            context.communicators(&map)?;
            Passive::Recorded(context.communicators_time).prepared()
        },
    );
    // A process's first communicators also start the library, so these are always the first.
    let make = Case { precedence: Precedence::First, ..make.with_probes(&[]) };
    planner.add(planner.on_ranks(make, Transport::Ccl, &placement, CclFeature::Basics));
}

/// The CPU time of an idle process, with the runtime alone and with communicators too.
fn idle(planner: &mut Planner) {
    let (placement, map) = (planner.widest(), planner.widest().map());
    planner.add(once(&id("idle"), Passive::idle).with_probes(&[Probe::CpuTime]));
    let case = once(&placed(&id("idle").with("transport", Transport::Ccl), &placement), move |context| {
        context.communicators(&map).and_then(|_| Passive::idle(context))
    });
    planner.add(planner.on_ranks(
        case.with_probes(&[Probe::CpuTime]),
        Transport::Ccl,
        &placement,
        CclFeature::Basics,
    ));
}

fn allocations(planner: &mut Planner) {
    let kinds = [
        ("device", Memory::Device(DEVICE)),
        ("pool", Memory::Pool(DEVICE)),
        ("pinned", Memory::Pinned),
        ("registered", Memory::Registered),
    ];
    // On the host backend all these kinds of memory are the same.
    for (name, memory) in kinds.into_iter().take(if planner.platform.is_host() { 1 } else { kinds.len() }) {
        for size in planner.sizes(&ALLOCATIONS) {
            let case = Allocating::case(&id("allocate").with("memory", name), memory, size);
            planner.add(if memory == Memory::Pool(DEVICE) { bookkeeping(case, 16) } else { case });
        }
    }
}

/// A kernel of one block.
fn small_kernel(size: Bytes) -> TransferShape {
    TransferShape::new(Memory::Device(DEVICE), Memory::Device(DEVICE), size).by(CopyMethod::Kernel)
}

/// A case that launches a small kernel. It moves too few bytes for a rate to mean anything.
fn launch(series: &CaseId, timer: Timer, size: Bytes) -> Case {
    let mut case = Case::transfer(series, timer, small_kernel(size));
    case.info.work.bytes = None;
    case
}

fn launches(planner: &mut Planner) {
    let size = Bytes(256);
    planner.add(launch(&id("launch"), Timer::new(Clock::Host, 32), size));
    if planner.reaches(Profile::Standard) {
        planner.add(launch(&id("launch_and_wait"), Timer::one_by_one(8), size));
    }
    let series = soak::id(NAME).with("op", "launch");
    planner.soak(Soak::Light, |_, timer, size| launch(&series, timer, size));
}
