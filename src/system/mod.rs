//! The machine we run on: what it is, how it is set up, and its processes and signals.

mod cpu;
mod descendants;
mod host;
mod interrupt;
mod kfd;
mod launcher;
mod load;
mod lock;
mod mapped;
mod network;
pub mod numa;
mod process;
mod secrets;
mod setting_files;
mod settings;
mod sysfs;
mod telemetry;
mod topology;
mod usage;

pub use cpu::{Cpu, CpuPin};
pub use descendants::{Descendants, Watchdog};
pub use host::{
    available_memory, cache_directory, cpu_model, describe, file_hash, host_name, kernel_release,
    machine_identity,
};
pub use interrupt::{catch_interrupts, interrupted, unless_interrupted};
pub use kfd::Kfd;
pub use launcher::Launch;
pub use load::LoadMeter;
pub use lock::lock_gpus;
pub use mapped::mapped_libraries;
pub use network::own_addresses;
pub use process::{cpu_time, end_group, end_with_parent, exit_now, set_suspended};
pub use secrets::{Secrets, without_secrets};
pub use setting_files::hash_setting_files;
pub use settings::{given_settings, own_variables, recorded_settings, setting_warnings, withheld_settings};
pub use telemetry::Telemetry;
pub use topology::{driver_version, has_amd_gpu, has_nvidia_gpu, partition_mode};
pub use usage::{CpuTimes, heap_in_use, resident_memory};

/// The trimmed text of a small file of /proc, /sys or /etc, or `None` if it is absent or empty.
fn read(path: impl AsRef<std::path::Path>) -> Option<String> {
    let text = std::fs::read_to_string(path).ok()?;
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
