//! The CPU side of the machine: its name, processor, memory and directories.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use sha2::{Digest, Sha256};

use super::read;
use crate::model::Bytes;

/// The value of the first `key: value` or `key=value` line.
fn field(path: &str, key: &str) -> Option<String> {
    let text = read(path)?;
    let mut pairs = text.lines().filter_map(|line| line.split_once([':', '=']));
    pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim().trim_matches('"').to_owned())
}

pub fn host_name() -> String {
    read("/proc/sys/kernel/hostname").unwrap_or_else(|| "unknown".into())
}

/// Text that stays the same on this machine. It is hashed before it is recorded.
pub fn machine_identity() -> String {
    read("/etc/machine-id").or_else(|| read("/var/lib/dbus/machine-id")).unwrap_or_else(host_name)
}

pub fn cpu_model() -> String {
    let arm = || Some(format!("{} part {}", std::env::consts::ARCH, field("/proc/cpuinfo", "CPU part")?));
    field("/proc/cpuinfo", "model name").or_else(arm).unwrap_or_else(|| std::env::consts::ARCH.into())
}

pub fn kernel_release() -> Option<String> {
    read("/proc/sys/kernel/osrelease")
}

/// The facts about the system that go into every recording.
pub fn describe() -> BTreeMap<String, String> {
    let facts = [
        ("cpu", Some(cpu_model())),
        ("cpus", std::thread::available_parallelism().ok().map(|cpus| cpus.to_string())),
        ("cpu governor", read("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")),
        ("kernel", kernel_release()),
        ("os", field("/etc/os-release", "PRETTY_NAME")),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

/// What can be allocated without swapping, within the control group's limit if there is one.
pub fn available_memory() -> Option<Bytes> {
    let kib: u64 = field("/proc/meminfo", "MemAvailable")?.trim_end_matches(" kB").parse().ok()?;
    let own_group = read("/proc/self/cgroup")
        .and_then(|text| Some(text.lines().last()?.strip_prefix("0::/")?.to_owned()));
    let group = Path::new("/sys/fs/cgroup").join(own_group.unwrap_or_default());
    let room = group.ancestors().filter_map(|group| {
        let limit: u64 = read(group.join("memory.max"))?.parse().ok()?;
        // Cached files count as used but can be evicted, so only anonymous memory is subtracted.
        let held: u64 = read(group.join("memory.stat"))?
            .lines()
            .find_map(|line| line.strip_prefix("anon "))?
            .parse()
            .ok()?;
        Some(Bytes(limit.saturating_sub(held)))
    });
    room.chain([Bytes::kib(kib)]).min()
}

/// Where compiled kernels and the baselines' software are kept.
pub fn cache_directory() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let shared = || variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    variable("HIPLAB_CACHE").or_else(|| Some(shared()?.join("hiplab")))
}

/// The SHA-256 of a file. The libraries can be a gigabyte long, so a file that has not changed is read only
/// once.
pub fn file_hash(path: impl AsRef<Path>) -> std::io::Result<String> {
    static KNOWN: Mutex<BTreeMap<[u64; 5], String>> = Mutex::new(BTreeMap::new());
    let file = File::open(path)?;
    let about = file.metadata()?;
    let identity = [about.dev(), about.ino(), about.len(), about.ctime() as u64, about.ctime_nsec() as u64];
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(hash) = known.get(&identity) {
        return Ok(hash.clone());
    }
    let mut hash = digest_io::IoWrapper(Sha256::new());
    std::io::copy(&mut std::io::BufReader::with_capacity(1 << 20, file), &mut hash)?;
    Ok(known.entry(identity).or_insert(hex::encode(hash.0.finalize())).clone())
}
