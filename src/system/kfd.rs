//! AMD's GPUs as their compute driver, KFD, lists them: caches, links and processes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::read;
use super::sysfs::{self, children, number};
use crate::model::{Bytes, Rate};

/// The kernel's fixed name for the host's own namespace of process ids.
const HOSTS_NAMESPACE: &str = "pid:[4026531836]";
/// The driver lists a process for a while after it has ended.
const LINGERING: Duration = Duration::from_secs(3);

pub struct Kfd {
    directory: PathBuf,
    /// The node of each GPU, by its PCI domain and location.
    gpus: HashMap<(u64, u64), PathBuf>,
}

/// The lines `name number` in the file `properties` of `directory`.
fn properties(directory: &Path) -> HashMap<String, u64> {
    let property = |line: &str| {
        let (name, value) = line.split_once(' ')?;
        Some((name.to_owned(), value.parse().ok()?))
    };
    read(directory.join("properties")).unwrap_or_default().lines().filter_map(property).collect()
}

impl Kfd {
    pub fn current() -> Self {
        Self::below(&sysfs::root())
    }

    pub(super) fn below(root: &Path) -> Self {
        let directory = root.join("class/kfd/kfd");
        let gpu = |node: PathBuf| {
            let own = properties(&node);
            // The other nodes are CPUs.
            (*own.get("simd_count")? > 0)
                .then_some(((*own.get("domain").unwrap_or(&0), *own.get("location_id")?), node))
        };
        Self { gpus: children(directory.join("topology/nodes")).filter_map(gpu).collect(), directory }
    }

    pub(super) fn has_a_gpu(&self) -> bool {
        !self.gpus.is_empty()
    }

    fn node(&self, pci_address: &str) -> Option<&PathBuf> {
        let parts = pci_address.split([':', '.']).map(|part| u64::from_str_radix(part, 16).ok());
        let [domain, bus, device, function] = parts.collect::<Option<Vec<_>>>()?[..] else { return None };
        self.gpus.get(&(domain, bus << 8 | device << 3 | function))
    }

    /// The size of the Infinity Cache, which the runtime does not report.
    pub fn level_3_cache(&self, pci_address: &str) -> Option<Bytes> {
        let mut caches = children(self.node(pci_address)?.join("caches")).map(|cache| properties(&cache));
        let size = *caches.find(|cache| cache.get("level") == Some(&3))?.get("size")?;
        (size > 0).then(|| Bytes::kib(size))
    }

    /// The line rate from one GPU to each of `others`. The driver states none where there is no direct
    /// link, nor from a partition to another GPU.
    pub fn link_rates(&self, from: &str, others: &[&str]) -> Vec<Option<Rate>> {
        let links = self.node(from).into_iter().flat_map(|node| children(node.join("io_links")));
        let stated = |link: PathBuf| {
            let link = properties(&link);
            Some((link.get("node_to")?.to_string(), *link.get("max_bandwidth")?))
        };
        let megabytes: HashMap<_, _> = links.filter_map(stated).filter(|(_, rate)| *rate > 0).collect();
        let rate =
            |to: &&str| Some(Rate(*megabytes.get(self.node(to)?.file_name()?.to_str()?)? as f64 / 1e3));
        others.iter().map(rate).collect()
    }

    /// The processes that hold memory on a GPU, by the ids that the host knows them by.
    fn users(&self, pci_address: &str) -> Vec<PathBuf> {
        let Some(id) = self.node(pci_address).and_then(|node| read(node.join("gpu_id"))) else {
            return Vec::new();
        };
        let holds_memory = |process: &PathBuf| number(process.join(format!("vram_{id}"))) > Some(0);
        children(self.directory.join("proc")).filter(holds_memory).collect()
    }

    /// Whether a live process uses a GPU, given that our workers had all ended by `ended`.
    pub(super) fn is_in_use(&self, pci_address: &str, ended: Instant) -> bool {
        let namespace = std::fs::read_link("/proc/self/ns/pid");
        if namespace.is_ok_and(|name| name == Path::new(HOSTS_NAMESPACE)) {
            let is_alive = |pid: &std::ffi::OsStr| Path::new("/proc").join(pid).exists();
            return self.users(pci_address).iter().any(|process| process.file_name().is_some_and(is_alive));
        }
        self.stays_in_use(pci_address, ended + LINGERING)
    }

    /// Whether the GPU still has a user at `until`. In a container the host's process ids mean nothing, so
    /// only waiting tells our ended workers from other processes.
    fn stays_in_use(&self, pci_address: &str, until: Instant) -> bool {
        while !self.users(pci_address).is_empty() {
            if Instant::now() >= until {
                return true;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_sees_a_user_whose_id_it_does_not_know() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            let path = root.path().join("class/kfd/kfd").join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        };
        for (partition, id) in [(0, "700"), (1, "701")] {
            let location = 0x2600 + partition;
            write(
                &format!("topology/nodes/{id}/properties"),
                &format!("simd_count 152\nlocation_id {location}"),
            );
            write(&format!("topology/nodes/{id}/gpu_id"), id);
        }
        // No process can have this id.
        write("proc/99999999/vram_700", "0");
        write("proc/99999999/vram_701", "4096");
        let is_in_use = |address| Kfd::below(root.path()).stays_in_use(address, Instant::now());
        assert_eq!(["0000:26:00.0", "0000:26:00.1"].map(is_in_use), [false, true]);
    }
}
