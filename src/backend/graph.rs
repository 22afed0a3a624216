//! Work that is captured from streams once, and then launched as graphs.

use super::{Handle, Result, Runtime, Stream};
use crate::model::DeviceId;

/// One stream's work, ready to launch on that stream from any thread. It must not be launched once
/// the stream or the work's buffers are gone.
pub struct Graph {
    runtime: Runtime,
    pub(super) handle: Handle,
    pub(super) device: DeviceId,
    pub(super) stream: Handle,
}

impl Graph {
    /// A graph for each of `streams`, of the work that `queue` gives it. None of that work is done
    /// now, and no stream may wait for another.
    pub fn capture(
        runtime: Runtime,
        streams: &[&Stream],
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<Vec<Self>> {
        let mut capturing = Vec::new();
        let begun = streams
            .iter()
            .try_for_each(|&stream| runtime.begin_capture(stream).map(|()| capturing.push(stream)));
        let queued = begun.and_then(|()| queue());
        // Every capture is ended, whatever has failed, or its stream would stay unusable.
        let end = |stream: &Stream| {
            Ok(Self {
                runtime,
                handle: runtime.end_capture(stream)?,
                device: stream.device,
                stream: stream.handle,
            })
        };
        let graphs: Vec<_> = capturing.into_iter().map(end).collect();
        queued.and_then(|()| graphs.into_iter().collect())
    }

    pub fn device(&self) -> DeviceId {
        self.device
    }

    pub fn launch(&self) -> Result<()> {
        self.runtime.launch_graph(self)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: this is the graph's last use.
        let _ = unsafe { self.runtime.destroy_graph(self) };
    }
}
