//! Devices. One object-safe trait, which a GPU runtime and the host implement, and owning
//! handles on top of it. Nothing here knows a suite or Criterion.

mod collective;
mod copies;
mod fault;
mod gate;
mod gpu;
mod graph;
mod host;
mod kernel;
mod memory;
mod needs;
mod open;
mod pattern;
mod platform;
mod ranks;
mod rocm;
mod stream;
mod window;

use std::ffi::c_void;

pub use collective::{Call, Communicators};
pub use copies::{CopyBatch, CopyCall, Rows};
pub use fault::{Fault, Result};
pub use gate::Gate;
pub use gpu::{Vendor, inspect};
pub use graph::Graph;
pub use kernel::{CheckedKernel, Kernel, Piece, Reduction};
pub use memory::{Allocation, Memory, Span};
pub use needs::{HARDWARE_QUEUES, WorkerNeeds, default_settings};
pub use open::{BackendChoice, Target, open};
pub use pattern::Pattern;
pub use platform::{CclFeature, Platform};
pub use ranks::{JobRanks, PerRank, of_this_process};
pub use stream::{Event, Stream, StreamKind};
pub use window::{WindowKind, WindowMemory, Windows};

use crate::model::{Bytes, DeviceId, Nanos};

/// A backend lives as long as its process: vendor libraries cannot safely be unloaded.
pub type Runtime = &'static dyn Backend;

/// A pointer that only the backend that made it can interpret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Handle(usize);

impl Handle {
    const NULL: Self = Self(0);

    fn from_raw<T>(pointer: *mut T) -> Self {
        Self(pointer.expose_provenance())
    }

    fn raw(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

/// What a device can do. Calls that take a stream may return before the work is done.
/// Suites reach most of these through the owning handles, which check sizes and free things.
pub trait Backend: Send + Sync {
    /// Describes the devices and libraries, and makes sure that our kernels compile for them.
    fn survey(&self) -> Result<Platform>;

    /// How long the runtime and its compiler took to load.
    fn load_time(&self) -> Nanos;

    /// Lets `from` address the memory of `to`, or stops it. A physical device can always address its own
    /// memory.
    fn set_peer_access(&self, from: DeviceId, to: DeviceId, on: bool) -> Result<()>;

    fn allocate(&self, memory: Memory, bytes: Bytes) -> Result<Handle>;
    /// # Safety
    /// `whole` is one entire allocation, which is not used again.
    unsafe fn free(&self, whole: Span) -> Result<()>;
    /// The memory that all processes together use on the device.
    fn memory_in_use(&self, device: DeviceId) -> Result<Bytes>;

    fn create_stream(&self, device: DeviceId, kind: StreamKind) -> Result<Handle>;
    /// # Safety
    /// The stream is not used again.
    unsafe fn destroy_stream(&self, stream: &Stream) -> Result<()>;
    fn synchronize(&self, stream: &Stream) -> Result<()>;

    fn create_event(&self, device: DeviceId, timed: bool) -> Result<Handle>;
    /// # Safety
    /// The event is not used again.
    unsafe fn destroy_event(&self, event: &Event) -> Result<()>;
    fn record(&self, event: &Event, stream: &Stream) -> Result<()>;
    fn wait(&self, stream: &Stream, event: &Event) -> Result<()>;
    fn elapsed(&self, start: &Event, stop: &Event) -> Result<Nanos>;

    /// # Safety
    /// The spans are equally long.
    unsafe fn copy(&self, call: CopyCall, destination: Span, source: Span, stream: &Stream) -> Result<()>;
    /// # Safety
    /// The rows lie within both spans.
    unsafe fn copy_rows(&self, destination: Span, source: Span, rows: Rows, stream: &Stream) -> Result<()>;
    fn copy_batch(&self, batch: &CopyBatch, stream: &Stream) -> Result<()>;
    fn set_bytes(&self, span: Span, value: u8, stream: &Stream) -> Result<()>;
    /// # Safety
    /// The kernel has passed [`Kernel::check`].
    unsafe fn launch(&self, kernel: &Kernel, stream: &Stream) -> Result<()>;

    /// From now on, the stream's work is captured instead of being run.
    fn begin_capture(&self, stream: &Stream) -> Result<()>;
    /// Returns the captured work as a graph that is ready to launch.
    fn end_capture(&self, stream: &Stream) -> Result<Handle>;
    fn launch_graph(&self, graph: &Graph) -> Result<()>;
    /// # Safety
    /// The graph is not used again.
    unsafe fn destroy_graph(&self, graph: &Graph) -> Result<()>;

    /// Writes `pattern` and waits. Earlier work must have finished.
    fn fill(&self, span: Span, pattern: Pattern) -> Result<()>;
    /// The offset of the first byte that is not `pattern`'s. Earlier work must have finished.
    fn first_wrong(&self, span: Span, pattern: Pattern) -> Result<Option<u64>>;

    /// The vendor's collective library, or why there is none.
    fn collectives(&self) -> Result<&gpu::Ccl>;
}
