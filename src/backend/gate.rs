//! The start gate of the device clock. kernels/gate.hip says why it exists.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use super::{Allocation, Kernel, Memory, Result, Runtime, Stream};
use crate::model::Bytes;

pub struct Gate {
    flags: Allocation,
}

impl Gate {
    pub fn new(runtime: Runtime) -> Result<Self> {
        Ok(Self { flags: Allocation::new(runtime, Memory::Mapped, Bytes(8))? })
    }

    /// Holds `stream` while `queue` runs, then lets it go and waits for it. `queue` should queue no more than
    /// about 64 operations. False if the gate gave up, as it does when `queue` waits for the device.
    pub fn hold(
        &self,
        stream: &Stream,
        timeout: Duration,
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<bool> {
        // SAFETY: the flags are eight bytes of page-aligned host memory that live as long as
        // `self`, and the host touches them only through these atomics.
        let [open, gave_up] = unsafe { &*self.flags.span().address.raw().cast::<[AtomicU32; 2]>() };
        open.store(0, SeqCst);
        gave_up.store(0, SeqCst);
        stream.launch(&Kernel::Gate { flags: self.flags.span(), timeout }.checked()?)?;
        let queued = queue();
        open.store(1, SeqCst);
        queued?;
        stream.synchronize()?;
        Ok(gave_up.load(SeqCst) == 0)
    }
}
