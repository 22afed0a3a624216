//! The one GPU backend. AMD and NVIDIA run the same code over tables filled from their own
//! libraries: `symbols` lists the raw functions, `table` checks calls, and this file makes them.

mod ccl;
mod compiler;
mod copies;
mod devices;
mod launch;
mod loader;
mod memory;
mod survey;
mod symbols;
mod table;
mod vendor;

use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::time::Instant;

pub use ccl::{BYTE_TYPE, Ccl, CclCode, UniqueId, WaitDescriptor, ccl_op, ccl_type};
use compiler::Compiler;
use devices::Devices;
use launch::Kernels;
pub use loader::supplier;
pub use survey::inspect;
use table::{Table, call};
pub use vendor::Vendor;

use super::{
    Backend, CopyBatch, CopyCall, Event, Fault, Graph, Handle, Kernel, Memory, Pattern, Platform, Result,
    Rows, Runtime, Span, Stream, StreamKind, Target,
};
use crate::model::{Bytes, DeviceId, Nanos};

/// Host memory belongs to no device, but is allocated, filled and checked through this one.
const FIRST: DeviceId = DeviceId(0);

struct GpuBackend {
    devices: &'static Devices,
    compiler: Compiler,
    lib_dir: Option<PathBuf>,
    load_time: Nanos,
    /// The kernels of each physical device, which are loaded on first use.
    kernels: Vec<OnceLock<Result<Kernels>>>,
    ccl: OnceLock<Result<Ccl>>,
}

pub fn open(vendor: Vendor, target: &Target) -> Result<Runtime> {
    let lib_dir = target.lib_dir.as_deref();
    lib_dir.map(|directory| supplier(directory, &[vendor])).transpose()?;
    let began = Instant::now();
    let (table, compiler) = (Table::load(vendor, lib_dir)?, Compiler::load(vendor, lib_dir));
    let load_time = began.elapsed().into();
    let devices = Devices::new(table, &target.devices)?;
    let physical = devices.ordinals.iter().max().map_or(0, |last| last + 1);
    Ok(Box::leak(Box::new(GpuBackend {
        devices: Box::leak(Box::new(devices)),
        compiler: compiler?,
        load_time,
        lib_dir: target.lib_dir.clone(),
        kernels: (0..physical).map(|_| OnceLock::new()).collect(),
        ccl: OnceLock::new(),
    })))
}

impl GpuBackend {
    /// Makes `device` current, and gives its kernels.
    fn kernels(&self, device: DeviceId) -> Result<(&Table, &Kernels)> {
        let table = self.devices.on(device)?;
        let load = || Kernels::load(table, &self.compiler.cached(&self.devices.gpus[device.0].architecture)?);
        let kernels = self.kernels[self.devices.ordinals[device.0]].get_or_init(load);
        Ok((table, kernels.as_ref().map_err(Fault::clone)?))
    }
}

impl Backend for GpuBackend {
    fn survey(&self) -> Result<Platform> {
        survey::platform(self)
    }

    fn load_time(&self) -> Nanos {
        self.load_time
    }

    fn set_peer_access(&self, from: DeviceId, to: DeviceId, on: bool) -> Result<()> {
        let peer = self.devices.ordinal(to);
        if self.devices.ordinal(from) == peer || !(on || self.devices.link(from, to)?.peer_capable) {
            return Ok(());
        }
        let table = self.devices.on(from)?;
        let (enable, disable) = (table.functions.enable_peer, table.functions.disable_peer);
        // SAFETY: both take integers.
        let (name, code) = unsafe {
            if on { (enable.name, (enable.call)(peer, 0)) } else { (disable.name, (disable.call)(peer)) }
        };
        if matches!(code, symbols::PEER_ALREADY_ENABLED | symbols::PEER_NOT_ENABLED) {
            table.clear_error();
            return Ok(());
        }
        table.check(name, code)
    }

    fn allocate(&self, memory: Memory, bytes: Bytes) -> Result<Handle> {
        self.allocate_memory(memory, bytes)
    }

    unsafe fn free(&self, whole: Span) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.free_memory(whole) }
    }

    fn memory_in_use(&self, device: DeviceId) -> Result<Bytes> {
        self.memory_in_use_on(device)
    }

    fn create_stream(&self, device: DeviceId, kind: StreamKind) -> Result<Handle> {
        let flags = match kind {
            StreamKind::Null => return Ok(Handle::NULL),
            StreamKind::Legacy => return Ok(Handle(symbols::LEGACY_STREAM)),
            StreamKind::PerThread => return Ok(Handle(symbols::PER_THREAD_STREAM)),
            StreamKind::Created => 0,
            StreamKind::NonBlocking => symbols::STREAM_NON_BLOCKING,
        };
        let (table, mut stream) = (self.devices.on(device)?, null_mut());
        // SAFETY: it writes one pointer.
        unsafe { call!(table, stream_create(&mut stream, flags)) }?;
        Ok(Handle::from_raw(stream))
    }

    unsafe fn destroy_stream(&self, stream: &Stream) -> Result<()> {
        if !stream.kind.is_created() {
            return Ok(());
        }
        let table = self.devices.on(stream.device)?;
        // SAFETY: we created the stream, and this is its last use.
        unsafe { call!(table, stream_destroy(stream.handle.raw())) }
    }

    fn synchronize(&self, stream: &Stream) -> Result<()> {
        let table = self.devices.on(stream.device)?;
        // SAFETY: the stream is alive.
        unsafe { call!(table, stream_synchronize(waitable(stream))) }
    }

    fn create_event(&self, device: DeviceId, timed: bool) -> Result<Handle> {
        let (table, mut event) = (self.devices.on(device)?, null_mut());
        // SAFETY: it writes one pointer.
        unsafe {
            call!(table, event_create(&mut event, if timed { 0 } else { symbols::EVENT_DISABLE_TIMING }))
        }?;
        Ok(Handle::from_raw(event))
    }

    unsafe fn destroy_event(&self, event: &Event) -> Result<()> {
        let table = self.devices.on(event.device)?;
        // SAFETY: this is the event's last use.
        unsafe { call!(table, event_destroy(event.handle.raw())) }
    }

    fn record(&self, event: &Event, stream: &Stream) -> Result<()> {
        let table = self.devices.on(stream.device)?;
        // SAFETY: both are alive.
        unsafe { call!(table, event_record(event.handle.raw(), waitable(stream))) }
    }

    fn wait(&self, stream: &Stream, event: &Event) -> Result<()> {
        let table = self.devices.on(stream.device)?;
        // SAFETY: both are alive.
        unsafe { call!(table, stream_wait_event(waitable(stream), event.handle.raw(), 0)) }
    }

    fn elapsed(&self, start: &Event, stop: &Event) -> Result<Nanos> {
        let (table, mut milliseconds) = (self.devices.on(start.device)?, 0.0);
        // SAFETY: both are alive, and it writes one float.
        unsafe { call!(table, event_elapsed(&mut milliseconds, start.handle.raw(), stop.handle.raw())) }?;
        Ok(Nanos(f64::from(milliseconds) * 1e6))
    }

    unsafe fn copy(&self, call: CopyCall, destination: Span, source: Span, stream: &Stream) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.devices.copy(call, destination, source, stream) }
    }

    unsafe fn copy_rows(&self, destination: Span, source: Span, rows: Rows, stream: &Stream) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.devices.copy_rows(destination, source, rows, stream) }
    }

    fn copy_batch(&self, batch: &CopyBatch, stream: &Stream) -> Result<()> {
        self.devices.copy_batch(batch, stream)
    }

    fn set_bytes(&self, span: Span, value: u8, stream: &Stream) -> Result<()> {
        self.devices.set_bytes(span, value, stream)
    }

    unsafe fn launch(&self, kernel: &Kernel, stream: &Stream) -> Result<()> {
        let (table, kernels) = self.kernels(stream.device)?;
        // SAFETY: passed on to the caller.
        unsafe { kernels.launch(table, kernel, stream.handle) }
    }

    fn begin_capture(&self, stream: &Stream) -> Result<()> {
        let table = self.devices.on(stream.device)?;
        // SAFETY: the stream is alive.
        unsafe { call!(table, begin_capture(stream.handle.raw(), symbols::CAPTURE_RELAXED)) }
    }

    fn end_capture(&self, stream: &Stream) -> Result<Handle> {
        let (table, mut captured, mut ready) = (self.devices.on(stream.device)?, null_mut(), null_mut());
        // SAFETY: the first two calls write one pointer each, and what is instantiated from a graph
        // does not need it any more.
        unsafe {
            call!(table, end_capture(stream.handle.raw(), &mut captured))?;
            let instantiated = call!(table, graph_instantiate(&mut ready, captured, 0));
            instantiated.and(call!(table, graph_destroy(captured)))?;
        }
        Ok(Handle::from_raw(ready))
    }

    fn launch_graph(&self, graph: &Graph) -> Result<()> {
        let table = self.devices.on(graph.device)?;
        // SAFETY: both are alive.
        unsafe { call!(table, graph_launch(graph.handle.raw(), graph.stream.raw())) }
    }

    unsafe fn destroy_graph(&self, graph: &Graph) -> Result<()> {
        // SAFETY: this is the graph's last use.
        unsafe { call!(self.devices.table, graph_exec_destroy(graph.handle.raw())) }
    }

    fn fill(&self, span: Span, pattern: Pattern) -> Result<()> {
        if span.memory.is_checked_on_the_cpu() {
            // SAFETY: the CPU can address it, and all earlier work has finished.
            pattern.write(unsafe { span.as_slice() });
            return Ok(());
        }
        let (table, kernels) = self.kernels(span.memory.device().unwrap_or(FIRST))?;
        kernels.fill(table, span, pattern)
    }

    fn first_wrong(&self, span: Span, pattern: Pattern) -> Result<Option<u64>> {
        if span.memory.is_checked_on_the_cpu() {
            // SAFETY: as in `fill`.
            return Ok(pattern.first_wrong(unsafe { span.as_slice() }));
        }
        let (table, kernels) = self.kernels(span.memory.device().unwrap_or(FIRST))?;
        kernels.first_wrong(table, span, pattern)
    }

    fn collectives(&self) -> Result<&Ccl> {
        self.ccl
            .get_or_init(|| Ccl::load(self.devices, self.lib_dir.as_deref()))
            .as_ref()
            .map_err(Fault::clone)
    }
}

/// HIP has crashed when given the legacy stream anywhere but in a copy. The null stream is the
/// same stream to wait on.
fn waitable(stream: &Stream) -> symbols::Raw {
    if stream.kind == StreamKind::Legacy { null_mut() } else { stream.handle.raw() }
}
