//! NUMA nodes and CPU binding: where the GPUs are, and keeping threads and memory near them.

use std::collections::BTreeSet;
use std::ffi::{c_int, c_ulong, c_void};
use std::fmt;

use super::{read, sysfs};
use crate::model::{NumaNode, Warning};

/// A binding to fewer CPUs gets a warning. The reference scenario of `stream_memcpy` has this many threads.
const ENOUGH_CPUS: usize = 9;
const MPOL_PREFERRED: c_int = 1;
const MPOL_F_NODE_OF_ADDRESS: c_ulong = 3;

/// Numbers in the form in which the kernel lists CPUs: `0-3,8`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NumberList(BTreeSet<usize>);

impl NumberList {
    fn parse(text: &str) -> Self {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            Some(first.trim().parse::<usize>().ok()?..=last.trim().parse().ok()?)
        };
        Self(text.split(',').filter_map(range).flatten().collect())
    }

    fn read(path: impl AsRef<std::path::Path>) -> Self {
        Self::parse(&read(path).unwrap_or_default())
    }
}

impl Extend<usize> for NumberList {
    fn extend<I: IntoIterator<Item = usize>>(&mut self, numbers: I) {
        self.0.extend(numbers);
    }
}

impl fmt::Display for NumberList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers: Vec<_> = self.0.iter().collect();
        let ranges = numbers.chunk_by(|a, b| **a + 1 == **b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        f.pad(&ranges.collect::<Vec<_>>().join(","))
    }
}

fn allowed_cpus() -> NumberList {
    // SAFETY: all zeros is an empty set, which the call fills; every index is within its size.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        NumberList((0..libc::CPU_SETSIZE as usize).filter(|&cpu| libc::CPU_ISSET(cpu, &set)).collect())
    }
}

/// The CPUs that this process is bound to, unless it may use all. A warning comes with them if they are too
/// few.
pub fn cpu_binding() -> Option<(NumberList, Option<Warning>)> {
    binding(allowed_cpus(), NumberList::read("/sys/devices/system/cpu/online").0.len())
}

fn binding(allowed: NumberList, online: usize) -> Option<(NumberList, Option<Warning>)> {
    let bound = allowed.0.len();
    let warning = Warning::new(
        format!("the process is bound to {bound} of {online} CPUs, so its threads take turns"),
        "turn the launcher's binding off, as `mpirun --bind-to none` does, or `srun --cpu-bind=none` with enough --cpus-per-task",
    );
    (1..online).contains(&bound).then(|| (allowed, (bound < ENOUGH_CPUS).then_some(warning)))
}

/// The nodes that have both CPUs and memory. A GPU's own memory can be a node too.
pub fn numa_nodes() -> Vec<NumaNode> {
    let [cpus, memory] = ["has_cpu", "has_memory"]
        .map(|file| NumberList::read(sysfs::root().join("devices/system/node").join(file)));
    cpus.0.intersection(&memory.0).copied().map(NumaNode).collect()
}

/// The NUMA node of a GPU, or `None` where the kernel does not know, as in most virtual machines.
pub fn numa_node_of_gpu(pci_address: &str) -> Option<NumaNode> {
    read(sysfs::pci_device(&sysfs::root(), pci_address).join("numa_node"))?.parse().ok().map(NumaNode)
}

/// The CPUs of `node` that this process may use. A launcher's binding is never widened.
pub fn cpus_near(node: NumaNode) -> Option<NumberList> {
    let own = NumberList::read(sysfs::root().join(format!("devices/system/node/node{node}/cpulist")));
    Some(NumberList(&own.0 & &allowed_cpus().0)).filter(|cpus| !cpus.0.is_empty())
}

/// Keeps this thread, the threads that it starts and their new memory on `node`, where allowed.
pub fn pin_to(node: NumaNode) {
    if let Some(cpus) = cpus_near(node) {
        // SAFETY: all zeros is an empty set, and each CPU came out of a set of the same size.
        unsafe {
            let mut set: libc::cpu_set_t = std::mem::zeroed();
            cpus.0.iter().for_each(|&cpu| libc::CPU_SET(cpu, &mut set));
            libc::sched_setaffinity(0, size_of_val(&set), &set);
        }
    }
    MemoryPolicy::preferring(node).apply();
}

/// Runs `allocate` with this thread's new memory coming from `node`. Containers can forbid that,
/// so a caller to whom it matters asks [`numa_node_of_memory`].
pub fn allocating_on<T>(node: NumaNode, allocate: impl FnOnce() -> T) -> T {
    let before = MemoryPolicy::current();
    MemoryPolicy::preferring(node).apply();
    let allocated = allocate();
    before.apply();
    allocated
}

pub fn numa_node_of_memory(address: usize) -> Option<NumaNode> {
    let (mut node, no_mask) = (-1 as c_int, std::ptr::null_mut::<c_void>());
    // SAFETY: the kernel only looks the address up, and writes one integer.
    unsafe {
        libc::syscall(
            libc::SYS_get_mempolicy,
            &raw mut node,
            no_mask,
            0usize,
            address,
            MPOL_F_NODE_OF_ADDRESS,
        )
    };
    usize::try_from(node).ok().map(NumaNode)
}

/// A thread's NUMA memory policy. The default policy has mode 0 and no nodes.
#[derive(Default)]
struct MemoryPolicy {
    mode: c_int,
    nodes: [u64; 16],
}

impl MemoryPolicy {
    const BITS: usize = 1024;

    fn preferring(node: NumaNode) -> Self {
        let nodes = std::array::from_fn(|word| u64::from(word == node.0 / 64) << (node.0 % 64));
        Self { mode: MPOL_PREFERRED, nodes }
    }

    fn current() -> Self {
        let mut this = Self::default();
        // SAFETY: it writes one integer, and a mask of the length given.
        unsafe {
            libc::syscall(
                libc::SYS_get_mempolicy,
                &raw mut this.mode,
                &raw mut this.nodes,
                Self::BITS,
                0usize,
                0usize,
            )
        };
        this
    }

    fn apply(&self) {
        // SAFETY: it reads a mask of the length given.
        unsafe { libc::syscall(libc::SYS_set_mempolicy, self.mode, &raw const self.nodes, Self::BITS) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_binding_to_a_few_cpus_is_warned_about() {
        let seen = |cpus| {
            binding(NumberList::parse(cpus), 112).map(|(cpus, warning)| (cpus.to_string(), warning.is_some()))
        };
        assert_eq!(seen("0-111"), None);
        assert_eq!(seen("0-27,56-82,83"), Some(("0-27,56-83".into(), false)));
        assert_eq!(seen("0,56"), Some(("0,56".into(), true)));
    }

    #[test]
    fn a_preference_ends_with_its_allocation() {
        let before = MemoryPolicy::current();
        assert_eq!(MemoryPolicy::preferring(NumaNode(65)).nodes[..3], [0, 2, 0]);
        let memory = allocating_on(NumaNode(0), || vec![1u8; 1 << 20]);
        assert_eq!(
            (MemoryPolicy::current().mode, MemoryPolicy::current().nodes),
            (before.mode, before.nodes)
        );
        assert_ne!(numa_node_of_memory(memory.as_ptr().addr()), Some(NumaNode(65)));
    }
}
