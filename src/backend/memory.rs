//! Allocations that free themselves, and bounds-checked views of them.

use std::cell::Cell;
use std::marker::PhantomData;

use super::{Fault, Handle, Pattern, Result, Runtime};
use crate::model::{Bytes, DeviceId, NumaNode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Device(DeviceId),
    /// Device memory from the collective library, which windows need.
    Collective(DeviceId),
    /// Device memory from the runtime's pool, allocated in the order of the null stream. No other stream may
    /// use it.
    Pool(DeviceId),
    /// AMD's device memory that is coherent while a kernel runs.
    FineGrained(DeviceId),
    /// AMD's device memory that bypasses the caches.
    Uncached(DeviceId),
    Pinned,
    /// Pinned, and on this NUMA node if the system allows.
    PinnedOn(NumaNode),
    Pageable,
    /// Pinned, and coherent with a kernel while it runs.
    Mapped,
    /// AMD's pinned memory that a device may cache.
    NonCoherent,
    /// Ordinary memory that was pinned afterwards.
    Registered,
    /// The pages of a file.
    File,
    /// Managed memory, which the driver moves to wherever it is used.
    Managed,
}

impl Memory {
    pub fn device(self) -> Option<DeviceId> {
        match self {
            Self::Device(device)
            | Self::Collective(device)
            | Self::Pool(device)
            | Self::FineGrained(device)
            | Self::Uncached(device) => Some(device),
            _ => None,
        }
    }

    /// Whether the CPU writes and checks the test data in this memory. A kernel cannot reach such memory, may
    /// know it by another address, or would move it.
    pub fn is_checked_on_the_cpu(self) -> bool {
        matches!(self, Self::Pageable | Self::Registered | Self::File | Self::Managed)
    }
}

/// Memory of some kind. Its contents are reached through spans, by one thread at a time.
pub struct Allocation {
    runtime: Runtime,
    memory: Memory,
    address: Handle,
    bytes: Bytes,
    /// Whether a span of it has ever been given out. Work that was queued on one outlives it.
    was_lent: Cell<bool>,
}

impl Allocation {
    pub fn new(runtime: Runtime, memory: Memory, bytes: Bytes) -> Result<Self> {
        let address = runtime.allocate(memory, bytes)?;
        Ok(Self { runtime, memory, address, bytes, was_lent: Cell::new(false) })
    }

    pub fn memory(&self) -> Memory {
        self.memory
    }

    pub fn bytes(&self) -> Bytes {
        self.bytes
    }

    pub fn span(&self) -> Span<'_> {
        self.was_lent.set(true);
        self.whole()
    }

    fn whole(&self) -> Span<'_> {
        Span { memory: self.memory, address: self.address, bytes: self.bytes, owner: PhantomData }
    }

    /// Writes `pattern` over `bytes` at `offset`, and waits.
    pub fn fill(&self, offset: Bytes, bytes: Bytes, pattern: Pattern) -> Result<()> {
        self.runtime.fill(self.whole().part(offset, bytes)?, pattern)
    }

    /// Like [`Self::fill`], but the CPU writes the data, as an application that prepares its data would. This
    /// must come before the first span is taken, since a copy could be using the memory from then on.
    pub fn fill_on_cpu(&mut self, offset: Bytes, bytes: Bytes, pattern: Pattern) -> Result<()> {
        if self.memory.device().is_some() {
            return Err(Fault::Device("the CPU cannot write device memory".into()));
        }
        if self.was_lent.get() {
            return Err(Fault::Device("the CPU cannot write memory that queued work may be using".into()));
        }
        let span = self.whole().part(offset, bytes)?;
        // SAFETY: this is host memory on which no work was ever queued, and `self` is borrowed exclusively.
        pattern.write(unsafe { span.as_slice() });
        Ok(())
    }

    /// Like dropping, but a failure is reported.
    pub fn free(self) -> Result<()> {
        let this = std::mem::ManuallyDrop::new(self);
        // SAFETY: the span is the whole allocation, and `this` is never dropped or used again.
        unsafe { this.runtime.free(this.span()) }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the span is the whole allocation, and no other span outlives its owner.
        let _ = unsafe { self.runtime.free(self.span()) };
    }
}

/// A range of a live allocation.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub(super) memory: Memory,
    pub(super) address: Handle,
    pub(super) bytes: Bytes,
    owner: PhantomData<&'a Allocation>,
}

impl Span<'_> {
    pub fn as_ptr(self) -> *mut std::ffi::c_void {
        self.address.raw()
    }

    /// Where host memory really lies, if the kernel will say.
    pub fn numa_node(self) -> Option<NumaNode> {
        crate::system::numa::numa_node_of_memory(self.address.0)
    }

    pub fn part(self, offset: Bytes, bytes: Bytes) -> Result<Self> {
        if offset.0.checked_add(bytes.0).is_none_or(|end| end > self.bytes.0) {
            return Err(Fault::Device(format!(
                "{bytes} at offset {offset} reach outside a buffer of {}",
                self.bytes
            )));
        }
        Ok(Self { address: Handle(self.address.0 + offset.0 as usize), bytes, ..self })
    }

    /// Chunk number `index`, if the span is divided into chunks of `bytes`.
    pub fn chunk(self, index: usize, bytes: Bytes) -> Result<Self> {
        self.part(bytes.times(index), bytes)
    }

    pub(super) fn expect_length(self, bytes: Bytes) -> Result<()> {
        if self.bytes == bytes {
            return Ok(());
        }
        Err(Fault::Device(format!("a buffer of {} was given where {bytes} are needed", self.bytes)))
    }

    /// How far the span starts past a multiple of `unit`.
    pub(super) fn misalignment(self, unit: Bytes) -> u64 {
        self.address.0 as u64 % unit.0
    }

    /// Whether the span consists of whole, aligned units of this size.
    pub(super) fn is_made_of(self, unit: Bytes) -> bool {
        self.misalignment(unit) == 0 && self.bytes.0.is_multiple_of(unit.0)
    }

    pub(super) fn length(self) -> usize {
        self.bytes.0 as usize
    }
}

impl<'a> Span<'a> {
    /// # Safety
    /// The CPU can address the memory, and nothing else uses it while the slice lives.
    pub(super) unsafe fn as_slice(self) -> &'a mut [u8] {
        // SAFETY: the range lies in a live allocation; the caller vouches for the rest.
        unsafe { std::slice::from_raw_parts_mut(self.address.raw().cast(), self.length()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::host::Host;
    use crate::model::Rank;

    #[test]
    fn the_cpu_writes_only_memory_that_no_stream_has_seen() {
        let runtime: Runtime = Box::leak(Box::new(Host::new(&[])));
        let (size, data) = (Bytes::kib(4), Pattern::noise(1, Rank(0)));
        let mut memory = Allocation::new(runtime, Memory::Pinned, size).unwrap();
        memory.fill(Bytes(0), size, Pattern::POISON).unwrap();
        memory.fill_on_cpu(Bytes(0), size, data).unwrap();
        assert_eq!(runtime.first_wrong(memory.span(), data).unwrap(), None);
        let refusal = memory.fill_on_cpu(Bytes(0), size, Pattern::POISON).unwrap_err();
        assert!(refusal.to_string().contains("queued work may be using"), "{refusal}");
    }
}
