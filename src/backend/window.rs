//! Registered windows, and one-sided puts and signals.
//!
//! The library refuses what it does not offer with "invalid argument" or "invalid usage", which
//! become [`Fault::Unsupported`]. It does not check offsets, so they are checked here.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::rc::Rc;

use super::collective::CallGroup;
use super::gpu::{BYTE_TYPE, WaitDescriptor};
use super::{Communicators, Fault, Handle, Memory, Result, Span, Stream};
use crate::model::{Bytes, Rank, choice};

choice! {
    /// The variants are in the order of the library's flag values.
    pub enum WindowKind {
        Default = "default",
        Symmetric = "symmetric",
    }
}

/// An owner of memory that a window can cover.
pub trait WindowMemory {
    /// Always the same range, which starts on a multiple of 4096.
    fn span(&self) -> Span<'_>;
}

/// One window on each rank. The windows share ownership of their buffers and communicators, so that neither
/// is freed before them.
pub struct Windows {
    communicators: Rc<Communicators>,
    buffers: Vec<Rc<dyn WindowMemory>>,
    handles: Vec<Handle>,
}

impl Windows {
    /// Registers the buffer of each rank of this process. They must be [`Memory::Collective`], and
    /// equally long on all ranks.
    pub fn register(
        communicators: &Rc<Communicators>,
        buffers: Vec<Rc<dyn WindowMemory>>,
        kind: WindowKind,
    ) -> Result<Self> {
        let ccl = communicators.ccl;
        let register = ccl.api.window_register.clone()?;
        let own_memory = |(buffer, stream): (&Rc<dyn WindowMemory>, &Stream)| {
            buffer.span().memory == Memory::Collective(stream.device)
        };
        if buffers.iter().any(|buffer| buffer.span().bytes != buffers[0].span().bytes)
            || buffers.len() != communicators.handles.values().len()
            || !buffers.iter().zip(communicators.streams().values()).all(own_memory)
        {
            return Err(Fault::Device(
                "a window needs an equally long buffer from ncclMemAlloc on each rank's device".into(),
            ));
        }
        let mut handles = vec![null_mut(); buffers.len()];
        let registered = ccl.grouped(|| {
            for ((comm, buffer), handle) in
                communicators.handles.values().iter().zip(&buffers).zip(&mut handles)
            {
                let span = buffer.span();
                // SAFETY: the range is a live allocation, and the handle outlives the group.
                let code =
                    unsafe { register(comm.raw(), span.address.raw(), span.length(), handle, kind as c_int) };
                ccl.check("ncclCommWindowRegister", code)?;
            }
            Ok(())
        });
        let handles = handles.into_iter().map(Handle::from_raw).collect();
        let windows = Self { communicators: Rc::clone(communicators), buffers, handles };
        registered.map_err(|error| error.refusing(&format!("does not offer {kind} windows here")))?;
        if windows.handles.contains(&Handle::NULL) {
            return Err(Fault::Unsupported(format!(
                "{} gave a null {kind} window: it has none on these devices{}",
                ccl.name(),
                ccl.advice_on_windows()
            )));
        }
        let (comm, window) = (communicators.handles.values()[0].raw(), windows.handles[0].raw());
        // SAFETY: that window was just registered on that communicator.
        if kind == WindowKind::Symmetric && !unsafe { ccl.is_symmetric(comm, window) } {
            return Err(Fault::Unsupported(format!(
                "{} has no symmetric windows on these devices{}",
                ccl.name(),
                ccl.advice_on_windows()
            )));
        }
        Ok(windows)
    }

    /// Like dropping, but a failure is reported.
    pub fn deregister(mut self) -> Result<()> {
        self.release()
    }

    fn release(&mut self) -> Result<()> {
        let ccl = self.communicators.ccl;
        let deregister = ccl.api.window_deregister.clone()?;
        let mut outcome = Ok(());
        for ((rank, comm), window) in self.communicators.handles.iter().zip(std::mem::take(&mut self.handles))
        {
            if window != Handle::NULL {
                // RCCL does not choose the device for an ordinary window.
                ccl.select(self.communicators.streams()[rank].device)?;
                // SAFETY: the window was registered on this communicator, and is forgotten here.
                let code = unsafe { deregister(comm.raw(), window.raw()) };
                outcome = outcome.and(ccl.check("ncclCommWindowDeregister", code));
            }
        }
        Ok(outcome?)
    }

    /// Has `from` write `source`, which lies in a symmetric window, into the window of `to`, and
    /// then signal it. Like the calls below, it borrows what it uses until the group ends.
    pub fn put<'a>(
        &'a self,
        _: &CallGroup<'a>,
        from: Rank,
        source: Span<'a>,
        to: Rank,
        offset: Bytes,
    ) -> Result<()> {
        let own = from.0 - self.communicators.handles.range().start;
        self.buffers[own].span().part(offset, source.bytes)?;
        let ccl = self.communicators.ccl;
        let put = ccl.api.put_signal.clone()?;
        let (comm, stream) = self.communicators.raw(from);
        let (data, window) = (source.address.raw(), self.handles[own].raw());
        // SAFETY: the source is a live span, and the destination range was just checked.
        let code = unsafe {
            put(
                data,
                source.length(),
                BYTE_TYPE,
                to.0 as c_int,
                window,
                offset.0 as usize,
                0,
                0,
                0,
                comm,
                stream,
            )
        };
        ccl.check("ncclPutSignal", code).map_err(|error| error.refusing("does not offer this put"))
    }

    pub fn signal<'a>(&'a self, _: &CallGroup<'a>, from: Rank, to: Rank) -> Result<()> {
        let ccl = self.communicators.ccl;
        let signal = ccl.api.signal.clone()?;
        let (comm, stream) = self.communicators.raw(from);
        // SAFETY: the communicator and the stream are alive.
        let code = unsafe { signal(to.0 as c_int, 0, 0, 0, comm, stream) };
        ccl.check("ncclSignal", code).map_err(|error| error.refusing("does not offer signals here"))
    }

    /// Holds the stream of `rank` until `signals` more have come from `from`.
    pub fn wait<'a>(&'a self, _: &CallGroup<'a>, rank: Rank, from: Rank, signals: usize) -> Result<()> {
        let ccl = self.communicators.ccl;
        let wait = ccl.api.wait_signal.clone()?;
        let (comm, stream) = self.communicators.raw(rank);
        let mut descriptor =
            WaitDescriptor { count: signals as c_int, peer: from.0 as c_int, signal: 0, context: 0 };
        // SAFETY: the library copies the one descriptor before it returns.
        let code = unsafe { wait(1, &mut descriptor, comm, stream) };
        Ok(ccl.check("ncclWaitSignal", code)?)
    }
}

impl Drop for Windows {
    fn drop(&mut self) {
        let _ = self.release();
    }
}
