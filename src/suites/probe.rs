//! What is read around a case's samples, to give it metrics other than its time.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    Blocking,
    Stall,
    CpuTime,
    Heap,
    /// Unlike `Heap`, this also sees memory that did not come from `malloc`.
    ResidentMemory,
    DeviceMemory,
}

impl Probe {
    /// The probes that cost almost nothing, and need only a few operations.
    pub const USUAL: &[Self] = &[Self::Blocking, Self::Heap];
    /// The probes for operations that create and destroy something.
    pub const MEMORY: &[Self] = &[Self::Heap, Self::ResidentMemory, Self::DeviceMemory];
    /// The probes for cases of thousands of operations.
    pub const ALL: &[Self] =
        &[Self::Blocking, Self::Stall, Self::CpuTime, Self::Heap, Self::ResidentMemory, Self::DeviceMemory];
}
