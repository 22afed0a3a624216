//! What this process is using: memory and CPU time.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// Bytes that `malloc` has handed out, modulo 2³². The call that counts further needs glibc 2.33.
pub fn heap_in_use() -> u32 {
    // SAFETY: it only reads the allocator's state.
    let heap = unsafe { libc::mallinfo() };
    heap.uordblks.wrapping_add(heap.hblkhd) as u32
}

/// Bytes in physical memory. Some kernels count them in steps of 2 MiB.
pub fn resident_memory() -> Option<u64> {
    let pages: u64 = super::read("/proc/self/statm")?.split(' ').nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size() as u64)
}

/// CPU time so far. Some kernels count it in steps of 10 ms.
#[derive(Clone, Copy, Default)]
pub struct CpuTimes {
    pub this_thread: Duration,
    pub all_threads: Duration,
}

impl CpuTimes {
    pub fn now() -> Self {
        let read = |clock| clock_gettime(clock).try_into().unwrap_or_default();
        Self { this_thread: read(ClockId::ThreadCPUTime), all_threads: read(ClockId::ProcessCPUTime) }
    }

    pub fn since(self, earlier: Self) -> Self {
        Self {
            this_thread: self.this_thread.saturating_sub(earlier.this_thread),
            all_threads: self.all_threads.saturating_sub(earlier.all_threads),
        }
    }
}
