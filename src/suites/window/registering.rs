//! Timing the registration of memory as a window.

use std::rc::Rc;
use std::time::Instant;

use super::exchange::as_windows;
use crate::backend::{Communicators, Memory, Pattern, PerRank, Result, WindowKind, Windows};
use crate::model::{Bytes, DeviceId};
use crate::suites::buffer::Buffer;
use crate::suites::planner::Prepared;
use crate::suites::ranks::rank_buffers;
use crate::suites::{SetupContext, Timing, Workload};

/// Registers a window on every rank and deregisters it. Each must be a real window, and the
/// memory must come through unchanged.
pub struct Registering {
    communicators: Rc<Communicators>,
    kind: WindowKind,
    seed: u64,
    buffers: PerRank<Rc<Buffer>>,
}

impl Registering {
    pub fn prepare(context: &mut SetupContext, map: &[DeviceId], kind: WindowKind, size: Bytes) -> Prepared {
        let communicators = context.communicators(map)?;
        let buffers = rank_buffers(context, map, Memory::Collective, size, "")?;
        context.agree()?;
        let mut this = Self { communicators, kind, seed: context.seed(), buffers };
        this.time_batch()?;
        Ok(Box::new(this))
    }

    fn with_data(&self, action: impl Fn(&Buffer, Pattern) -> Result<()>) -> Result<()> {
        self.buffers.iter().try_for_each(|(rank, buffer)| action(buffer, Pattern::noise(self.seed, rank)))
    }
}

impl Workload for Registering {
    fn reset(&mut self) -> Result<()> {
        self.with_data(Buffer::fill)
    }

    fn time_batch(&mut self) -> Result<Timing> {
        let buffers = as_windows(&self.buffers);
        let start = Instant::now();
        Windows::register(&self.communicators, buffers, self.kind)?.deregister()?;
        Ok(Timing::of(start.elapsed()))
    }

    fn check(&mut self) -> Result<()> {
        self.with_data(Buffer::expect)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
