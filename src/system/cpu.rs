//! Keeping a thread on one CPU for a while.

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cpu(pub usize);

impl Cpu {
    /// The CPU that the kernel has chosen for this thread, which on a busy machine is among the least loaded.
    pub fn current() -> Self {
        Self(sched_getcpu())
    }
}

/// Pins the calling thread to one CPU. Dropping it restores the thread's former CPUs.
pub struct CpuPin {
    cpu: Cpu,
    before: CpuSet,
}

impl CpuPin {
    /// Returns `None` if the thread may not use `cpu`: a launcher's binding is never widened.
    pub fn new(cpu: Cpu) -> Option<Self> {
        let before =
            sched_getaffinity(None).ok().filter(|all| cpu.0 < CpuSet::MAX_CPU && all.is_set(cpu.0))?;
        let mut only = CpuSet::new();
        only.set(cpu.0);
        sched_setaffinity(None, &only).ok().map(|()| Self { cpu, before })
    }

    pub fn cpu(&self) -> Cpu {
        self.cpu
    }
}

impl Drop for CpuPin {
    fn drop(&mut self) {
        let _ = sched_setaffinity(None, &self.before);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pin_holds_one_cpu_and_then_gives_the_others_back() {
        let allowed = || sched_getaffinity(None).unwrap();
        let (before, pin) = (allowed(), CpuPin::new(Cpu::current()).unwrap());
        assert_eq!((allowed().count(), Cpu::current()), (1, pin.cpu()));
        drop(pin);
        assert!(allowed() == before && CpuPin::new(Cpu(usize::MAX)).is_none());
    }
}
