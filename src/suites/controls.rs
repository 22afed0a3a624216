//! The controls: CPU loops, a copy in host memory, and for each GPU a kernel that reads pinned
//! memory and one that writes it. None goes through the runtime's copy calls or the collective
//! library, so a change in them is the machine's.

use std::hint::black_box;
use std::time::Instant;

use super::planner::{Case, Planner, Prepared};
use super::timer::Timer;
use super::transfer::{CopyMethod, TransferShape};
use super::{Timing, Workload};
use crate::backend::{Memory, Result};
use crate::model::{BackendKind, Bytes, CaseId, Clock, ControlKind, DeviceId, End, Route};

const NAME: &str = "control";
const LOOP_STEPS: u32 = 20_000;

pub fn plan(planner: &Planner) -> Vec<(ControlKind, Case)> {
    // The size is larger than a core's own caches. The stand-in's clock is virtual, so there any size will
    // do.
    let size = if planner.platform.hardware.backend == BackendKind::StandIn {
        Bytes::kib(48)
    } else {
        Bytes::mib(8)
    };
    let id = |work: &str| CaseId::new(NAME).with("work", work);
    let on_cpu = |work, size, prepare: fn(Bytes) -> Prepared| {
        Case::new(&id(work), Clock::Host, size, 1, move |_| prepare(size.unwrap_or(Bytes(0))))
            .with_route(Route::between(End::PAGEABLE, End::PAGEABLE))
    };
    let mut controls = vec![
        (ControlKind::Cpu, on_cpu("cpu_latency", None, |_| OnCpu::prepare(arithmetic::<1>))),
        (ControlKind::Cpu, on_cpu("cpu_throughput", None, |_| OnCpu::prepare(arithmetic::<8>))),
        (ControlKind::HostMemory, on_cpu("host_copy", Some(size), host_copy)),
    ];

    // A job across ranks gets no GPU controls, since its ranks would all use each GPU's link at once.
    let physical = &planner.platform.hardware.devices;
    let has_own_links = !planner.platform.is_host() && planner.nodes().is_none();
    let is_first =
        |&DeviceId(device): &DeviceId| has_own_links && !physical[..device].contains(&physical[device]);
    let clock = if planner.platform.no_device_clock.is_some() { Clock::Host } else { Clock::Device };
    for device in planner.gpus().into_iter().filter(is_first) {
        let pinned = planner.platform.home_node(device).map_or(Memory::Pinned, Memory::PinnedOn);
        let on_device = Memory::Device(device);
        for (work, from, to) in [("kernel_upload", pinned, on_device), ("kernel_download", on_device, pinned)]
        {
            let shape = TransferShape::new(from, to, size).by(CopyMethod::Kernel);
            controls.push((
                ControlKind::Gpu,
                Case::transfer(&id(work).with("device", device), Timer::new(clock, 2), shape),
            ));
        }
    }
    controls.into_iter().map(|(kind, case)| (kind, case.with_probes(&[]))).collect()
}

/// One chain of dependent steps follows the CPU's clock. Many chains are also slowed by another thread on the
/// same core.
fn arithmetic<const CHAINS: usize>() {
    let mut chains = black_box([1u64; CHAINS]);
    for _ in 0..LOOP_STEPS {
        chains = chains.map(|value| (value ^ value >> 7).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(5));
    }
    black_box(chains);
}

fn host_copy(size: Bytes) -> Prepared {
    let (source, mut destination) = (vec![1u8; size.0 as usize], vec![2u8; size.0 as usize]);
    OnCpu::prepare(move || black_box(&mut destination).copy_from_slice(black_box(&source)))
}

/// Work of our own on the CPU, in which there is nothing of a vendor's to check.
struct OnCpu<F>(F);

impl<F: FnMut() + 'static> OnCpu<F> {
    fn prepare(mut work: F) -> Prepared {
        work();
        Ok(Box::new(Self(work)))
    }
}

impl<F: FnMut()> Workload for OnCpu<F> {
    fn reset(&mut self) -> Result<()> {
        Ok(())
    }

    fn time_batch(&mut self) -> Result<Timing> {
        let start = Instant::now();
        self.0();
        Ok(Timing::of(start.elapsed()))
    }

    fn check(&mut self) -> Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
