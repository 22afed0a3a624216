//! Streams and events that destroy themselves, and the checked calls that queue work.

use super::{CheckedKernel, CopyBatch, CopyCall, Fault, Handle, Kernel, Piece, Result, Rows, Runtime, Span};
use crate::model::{DeviceId, Nanos, choice};

choice! {
    pub enum StreamKind {
        Null = "null",
        Legacy = "legacy",
        /// The stream of whichever thread makes the call.
        PerThread = "per_thread",
        Created = "created",
        NonBlocking = "non_blocking",
    }
}

impl StreamKind {
    /// Whether the runtime makes a new stream for this kind, rather than naming a built-in one.
    pub fn is_created(self) -> bool {
        matches!(self, Self::Created | Self::NonBlocking)
    }
}

pub struct Stream {
    runtime: Runtime,
    pub(super) device: DeviceId,
    pub(super) kind: StreamKind,
    pub(super) handle: Handle,
}

impl Stream {
    pub fn new(runtime: Runtime, device: DeviceId, kind: StreamKind) -> Result<Self> {
        Ok(Self { runtime, device, kind, handle: runtime.create_stream(device, kind)? })
    }

    pub fn non_blocking(runtime: Runtime, device: DeviceId) -> Result<Self> {
        Self::new(runtime, device, StreamKind::NonBlocking)
    }

    pub fn device(&self) -> DeviceId {
        self.device
    }

    pub fn as_ptr(&self) -> *mut std::ffi::c_void {
        self.handle.raw()
    }

    pub fn synchronize(&self) -> Result<()> {
        self.runtime.synchronize(self)
    }

    /// Makes later work on this stream wait for the event's latest recording.
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.runtime.wait(self, event)
    }

    pub fn copy(&self, call: CopyCall, destination: Span, source: Span) -> Result<()> {
        destination.expect_length(source.bytes)?;
        // SAFETY: the lengths were just compared.
        unsafe { self.runtime.copy(call, destination, source, self) }
    }

    pub fn copy_rows(&self, destination: Span, source: Span, rows: Rows) -> Result<()> {
        if rows.width > rows.source_pitch.min(rows.destination_pitch) {
            return Err(Fault::Device("the rows of a copy overlap".into()));
        }
        destination.expect_length(rows.destination_pitch.times(rows.count))?;
        source.expect_length(rows.source_pitch.times(rows.count))?;
        // SAFETY: that was just checked.
        unsafe { self.runtime.copy_rows(destination, source, rows, self) }
    }

    pub fn copy_batch(&self, batch: &CopyBatch) -> Result<()> {
        self.runtime.copy_batch(batch, self)
    }

    pub fn set_bytes(&self, span: Span, value: u8) -> Result<()> {
        self.runtime.set_bytes(span, value, self)
    }

    pub fn copy_by_kernel(&self, destination: Span, source: Span) -> Result<()> {
        self.launch(&Kernel::Copy(Piece { destination, source }).checked()?)
    }

    pub fn launch(&self, CheckedKernel(kernel): &CheckedKernel) -> Result<()> {
        // SAFETY: it has been checked.
        unsafe { self.runtime.launch(kernel, self) }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: this is the stream's last use.
        let _ = unsafe { self.runtime.destroy_stream(self) };
    }
}

/// A point in a stream of the event's own device.
pub struct Event {
    runtime: Runtime,
    pub(super) device: DeviceId,
    pub(super) handle: Handle,
}

impl Event {
    /// An event that can measure time.
    pub fn timed(runtime: Runtime, device: DeviceId) -> Result<Self> {
        Ok(Self { runtime, device, handle: runtime.create_event(device, true)? })
    }

    /// An event that only orders streams, which is cheaper.
    pub fn ordering(runtime: Runtime, device: DeviceId) -> Result<Self> {
        Ok(Self { runtime, device, handle: runtime.create_event(device, false)? })
    }

    pub fn record(&self, stream: &Stream) -> Result<()> {
        self.runtime.record(self, stream)
    }

    /// The time from `start` to this event. Both must have completed. Tiny intervals can come back zero or
    /// negative.
    pub fn since(&self, start: &Self) -> Result<Nanos> {
        self.runtime.elapsed(start, self)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is the event's last use.
        let _ = unsafe { self.runtime.destroy_event(self) };
    }
}
