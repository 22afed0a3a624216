//! A child process: it reads its job, and as a worker opens the backend and carries out requests.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::meter::Meter;
use super::protocol::{self, Job, Reply, Request, RunPlan, WORKER_VARIABLE, WorkerEvent};
use super::sampler;
use crate::backend::{self, Fault, JobRanks, Platform, Result, Runtime, Target};
use crate::model::{CaseId, DeviceId, Rank, Route};
use crate::suites::{self, Case, SetupContext, Workload};
use crate::system::{self, Cpu, CpuPin};

/// The child's end of the socket. If the parent is gone, the child ends too.
pub(super) struct Parent(RefCell<BufReader<UnixStream>>);

impl Parent {
    fn connect() -> io::Result<Self> {
        let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        socket.local_addr()?;
        // A helper that a vendor's library starts would hold the socket open after a crash.
        rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
        Ok(Self(RefCell::new(BufReader::new(socket))))
    }

    pub fn send(&self, message: &impl Serialize) {
        if protocol::send(self.0.borrow().get_ref(), message).is_err() {
            system::exit_now(1);
        }
    }

    pub fn receive<T: DeserializeOwned>(&self) -> T {
        let mut line = String::new();
        let message =
            self.0.borrow_mut().read_line(&mut line).ok().and_then(|_| serde_json::from_str(&line).ok());
        message.unwrap_or_else(|| system::exit_now(1))
    }
}

/// If this process was started as one of our children, does its job and ends it.
pub fn serve_if_worker() -> anyhow::Result<()> {
    if std::env::var_os(WORKER_VARIABLE).is_none() {
        return Ok(());
    }
    let Ok(parent) = Parent::connect() else {
        anyhow::bail!("{WORKER_VARIABLE} is for hiplab's own use; unset it");
    };
    system::end_with_parent();
    // Unwinding would free device memory, which waits for a device that may never answer.
    let describe = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        describe(panic);
        system::exit_now(101);
    }));
    let parent: &'static Parent = Box::leak(Box::new(parent));
    let last_event = match parent.receive() {
        Job::Survey(target) => backend::open(&target)
            .and_then(|(choice, runtime)| Ok(WorkerEvent::Surveyed(choice, Box::new(runtime.survey()?)))),
        Job::Inspect { target, vendor, architectures } => {
            let lines = backend::inspect(vendor, target.lib_dir.as_deref(), &architectures).into_iter();
            Ok(WorkerEvent::Inspected(lines.map(|line| line.map_err(|fault| fault.to_string())).collect()))
        }
        Job::Run(target, plan) => run(parent, &target, &plan).map(WorkerEvent::Done),
        Job::Sample(sampling) => sampler::serve(parent, sampling),
    };
    parent.send(&last_event.unwrap_or_else(WorkerEvent::Fault));
    system::exit_now(0);
}

/// The other ranks, reached through this worker's parent.
struct ThroughParent {
    rank: Rank,
    parent: &'static Parent,
}

impl JobRanks for ThroughParent {
    fn rank(&self) -> Rank {
        self.rank
    }

    fn gather(&self, own: &[u8]) -> Result<Vec<Vec<u8>>> {
        self.parent.send(&WorkerEvent::Gather(own.to_vec()));
        match self.parent.receive() {
            Request::Gathered(said) => said.map_err(Fault::Unsupported),
            _ => Err(out_of_order()),
        }
    }
}

fn out_of_order() -> Fault {
    Fault::Device("the worker's requests came out of order".into())
}

/// Carries out requests, and gives the reply to the last one.
fn run(parent: &'static Parent, target: &Target, plan: &RunPlan) -> Result<Reply> {
    let RunPlan { platform, selection, data_seed, skips_refusals, rank, .. } = plan;
    let job_ranks = rank.map(|rank| Box::leak(Box::new(ThroughParent { rank, parent })) as &dyn JobRanks);
    let placement = selection.overrides.placement.resolve(platform.device_count()).map_err(Fault::Device)?;
    let device = placement.zip(*rank).map_or(DeviceId(0), |(placement, rank)| placement.device_of(rank));
    // Pin to the NUMA node before the runtime starts its threads, which inherit the binding.
    platform.home_node(device).into_iter().for_each(system::numa::pin_to);
    let mut cases = suites::plan(platform, selection).map_err(Fault::Device)?;
    cases.extend(
        suites::controls(platform, selection).map_err(Fault::Device)?.into_iter().map(|(_, case)| case),
    );
    let began = Instant::now();
    let (_, runtime) = backend::open(target)?;
    let mut context = SetupContext::new(runtime, platform, job_ranks, *data_seed);
    context.open_device(device, began)?;
    parent.send(&WorkerEvent::Done(Reply::Started));

    let cases = cases.iter().map(|case| (&case.info.id, case)).collect();
    // The state is never dropped. After a fault, dropping it would wait for the device, and at the end it
    // would only cost time.
    let mut state = std::mem::ManuallyDrop::new(State {
        runtime,
        platform,
        own_device: rank.map(|_| device),
        context,
        cases,
        held: None,
    });
    loop {
        let reply = match parent.receive() {
            Request::Connect(id) => match state.connect(&id) {
                Err(Fault::Refused(_)) if *skips_refusals => Ok(Reply::Connected),
                Ok(()) | Err(Fault::Unsupported(_) | Fault::NoRoom(_)) => Ok(Reply::Connected),
                Err(fault) => Err(fault),
            },
            Request::Prepare(id) => state.prepare(&id).map_err(|fault| match fault {
                Fault::Refused(how) if *skips_refusals => {
                    Fault::Unsupported(format!("the library refuses it: {how}"))
                }
                other => other,
            }),
            Request::Sample { batches, cpu, needs_warming } => state.sample(batches, cpu, needs_warming),
            Request::Release => state.release(),
            Request::Gathered(_) => Err(out_of_order()),
            Request::Exit => return Ok(Reply::Exiting(system::mapped_libraries())),
        };
        match reply {
            Ok(reply) => parent.send(&WorkerEvent::Done(reply)),
            Err(fault @ (Fault::Unsupported(_) | Fault::NoRoom(_))) => {
                state.held = None;
                parent.send(&WorkerEvent::Fault(fault));
            }
            Err(fault) => return Err(fault),
        }
    }
}

struct State<'a> {
    runtime: Runtime,
    platform: &'a Platform,
    /// The device of the one rank that this process drives, if it drives only one.
    own_device: Option<DeviceId>,
    context: SetupContext<'a>,
    cases: HashMap<&'a CaseId, &'a Case>,
    held: Option<HeldCase<'a>>,
}

struct HeldCase<'a> {
    case: &'a Case,
    workload: Box<dyn Workload>,
    meter: Meter,
    /// The CPU is pinned after the set-up, so that no thread which the runtime starts there inherits the pin.
    pin: Option<CpuPin>,
}

impl State<'_> {
    /// A device for each GPU on which this process has work in `case`.
    fn gpus_of(&self, Case { info, .. }: &Case) -> Vec<DeviceId> {
        if let Some(device) = self.own_device {
            return vec![device];
        }
        let named = info.route.into_iter().flat_map(Route::devices).chain(info.axes.rank_map.iter().copied());
        let gpu = |device: DeviceId| Some((*self.platform.hardware.devices.get(device.0)?, device));
        let gpus: BTreeMap<_, _> = named.filter_map(gpu).collect();
        if gpus.is_empty() { vec![DeviceId(0)] } else { gpus.into_values().collect() }
    }

    fn connect(&mut self, id: &CaseId) -> Result<()> {
        self.held = None;
        let group = self.cases.get(id).and_then(|case| case.group.as_ref());
        group.map_or(Ok(()), |map| self.context.communicators(map).map(drop))
    }

    fn prepare(&mut self, id: &CaseId) -> Result<Reply> {
        self.held = None;
        let case =
            self.cases.get(id).ok_or_else(|| Fault::Unsupported("this build has no such case".into()))?;
        self.held = Some(HeldCase {
            case,
            workload: self.context.prepare(case)?,
            meter: Meter::new(self.runtime, self.gpus_of(case), case),
            pin: None,
        });
        Ok(Reply::Prepared(self.context.setup_info().clone()))
    }

    fn sample(&mut self, batches: u64, cpu: Option<Cpu>, needs_warming: bool) -> Result<Reply> {
        let HeldCase { case, workload, meter, pin } = self.held.as_mut().ok_or_else(out_of_order)?;
        if case.has_one_thread && pin.is_none() {
            *pin = CpuPin::new(cpu.unwrap_or_else(Cpu::current));
        }
        // On the host backend, the previous check has pushed the sources out of the CPU's caches.
        if needs_warming || self.platform.is_host() {
            workload.time_batch()?;
        }
        workload.reset()?;
        let sum = meter.sample(&mut **workload, batches)?;
        workload.check()?;
        Ok(Reply::Sampled(sum, pin.as_ref().map(CpuPin::cpu)))
    }

    fn release(&mut self) -> Result<Reply> {
        let HeldCase { workload, meter, pin, .. } = self.held.take().ok_or_else(out_of_order)?;
        drop(pin);
        workload.finish().map(|()| Reply::Released(meter.metrics()))
    }
}
