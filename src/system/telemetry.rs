//! The state of the GPUs around a measurement, as warnings with a remedy. It is read between
//! runs, never during one, since the queries take locks in the driver.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use nvml_wrapper::Nvml;
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::Clock;

use super::sysfs::{self, children, number};
use super::{Kfd, read};
use crate::model::{BackendKind, Gpu, Warning};

/// The state that one GPU reports. A field is `None` if the GPU does not report it.
#[derive(Debug, Default, PartialEq)]
struct Reading {
    /// Settings that people change, for the environment diff.
    settings: Vec<(&'static str, String)>,
    /// The current number of lanes, and the maximum.
    link_width: Option<(u32, u32)>,
    throttled_by: Option<&'static str>,
    /// How the clocks are held below their default.
    held_clocks: Option<String>,
    is_used_by_another: bool,
}

enum Source {
    Nothing,
    Nvml(Box<Nvml>),
    /// The root of sysfs, and the compute driver's view of the GPUs.
    Sysfs(PathBuf, Kfd),
}

pub struct Telemetry(Source);

impl Telemetry {
    pub fn new(backend: BackendKind) -> Self {
        Self(match backend {
            BackendKind::Amd | BackendKind::StandIn => Source::Sysfs(sysfs::root(), Kfd::current()),
            BackendKind::Nvidia => Nvml::builder()
                .lib_path("libnvidia-ml.so.1".as_ref())
                .init()
                .map_or(Source::Nothing, |nvml| Source::Nvml(nvml.into())),
            _ => Source::Nothing,
        })
    }

    /// Adds the GPUs' settings to `facts`, and any new warning. None of our workers may be alive.
    pub fn read_into(&self, gpus: &[Gpu], facts: &mut BTreeMap<String, String>, warnings: &mut Vec<Warning>) {
        let ended = Instant::now();
        for (device, gpu) in gpus.iter().enumerate().filter(|(device, gpu)| !gpus[..*device].contains(gpu)) {
            let reading = match &self.0 {
                Source::Nothing => None,
                Source::Nvml(nvml) => from_nvml(nvml, &gpu.pci_address),
                Source::Sysfs(root, kfd) => {
                    // The card's state is read only for the first of a GPU's partitions.
                    let is_first = gpus[..device].iter().all(|other| other.card() != gpu.card());
                    let card = if is_first { from_sysfs(root, &gpu.pci_address) } else { Reading::default() };
                    Some(Reading { is_used_by_another: kfd.is_in_use(&gpu.pci_address, ended), ..card })
                }
            };
            let reading = reading.unwrap_or_default();
            for warning in reading.warnings(device) {
                warnings.extend((!warnings.contains(&warning)).then_some(warning));
            }
            facts.extend(
                reading.link_width.map(|(lanes, _)| (format!("GPU {device} host link"), format!("x{lanes}"))),
            );
            facts.extend(
                reading.settings.into_iter().map(|(name, value)| (format!("GPU {device} {name}"), value)),
            );
        }
    }
}

impl Reading {
    fn warnings(&self, device: usize) -> Vec<Warning> {
        let narrow = self.link_width.filter(|(lanes, most)| lanes < most);
        let found = [
            (
                narrow.map(|(lanes, most)| format!("has a host link of x{lanes}, not x{most}")),
                "reseat it, or check the slot and its bifurcation",
            ),
            (
                self.throttled_by.map(|cause| format!("was throttled by {cause}")),
                "check its cooling and power supply, then measure again",
            ),
            (self.held_clocks.clone(), "restore the default clocks, or hold them the same on both sides"),
            (
                self.is_used_by_another.then(|| "was in use by another process".to_owned()),
                "stop that process, or choose other GPUs with --devices",
            ),
        ];
        found
            .into_iter()
            .filter_map(|(cause, remedy)| Some(Warning::new(format!("GPU {device} {}", cause?), remedy)))
            .collect()
    }
}

fn from_nvml(nvml: &Nvml, pci_address: &str) -> Option<Reading> {
    let gpu = nvml.device_by_pci_bus_id(pci_address).ok()?;
    let reasons = gpu.current_throttle_reasons().unwrap_or(ThrottleReasons::empty());
    let causes = [
        (ThrottleReasons::HW_THERMAL_SLOWDOWN | ThrottleReasons::SW_THERMAL_SLOWDOWN, "heat"),
        (ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN | ThrottleReasons::HW_SLOWDOWN, "its power brake"),
        (ThrottleReasons::SW_POWER_CAP, "its power limit"),
    ];
    let clock = |clock| gpu.applications_clock(clock).ok();
    let held = [Clock::Graphics, Clock::Memory].into_iter().find_map(|kind| {
        clock(kind).zip(gpu.default_applications_clock(kind).ok()).filter(|(set, usual)| set < usual)
    });
    let settings = [
        (
            "clocks",
            clock(Clock::Graphics)
                .zip(clock(Clock::Memory))
                .map(|(core, memory)| format!("{core} MHz, memory {memory} MHz")),
        ),
        ("power limit", gpu.enforced_power_limit().ok().map(|milliwatts| format!("{} W", milliwatts / 1000))),
    ];
    Some(Reading {
        settings: settings.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
        link_width: gpu.current_pcie_link_width().ok().zip(gpu.max_pcie_link_width().ok()),
        throttled_by: causes
            .into_iter()
            .find(|(flags, _)| reasons.intersects(*flags))
            .map(|(_, cause)| cause),
        held_clocks: held.map(|(set, usual)| format!("has a clock set to {set} MHz, not {usual}")),
        is_used_by_another: gpu.running_compute_processes().is_ok_and(|processes| !processes.is_empty()),
    })
}

fn from_sysfs(root: &Path, pci_address: &str) -> Reading {
    let device = sysfs::pci_device(root, pci_address);
    let monitor = children(device.join("hwmon")).next().unwrap_or_default();
    let is_hot = (1..=3).any(|n| {
        number(monitor.join(format!("temp{n}_input")))
            .zip(number(monitor.join(format!("temp{n}_crit"))))
            .is_some_and(|(now, limit)| now + 5000 >= limit)
    });
    let level = read(device.join("power_dpm_force_performance_level"));
    let settings = [
        ("performance level", level.clone()),
        (
            "power limit",
            number(monitor.join("power1_cap")).map(|microwatts| format!("{} W", microwatts / 1_000_000)),
        ),
    ];
    let slot = sysfs::device_in_the_slot(&device);
    let width = |file: &str| Some(number(slot.as_ref()?.join(file))? as u32);
    Reading {
        settings: settings.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
        link_width: width("current_link_width").zip(width("max_link_width")),
        throttled_by: is_hot.then_some("heat"),
        held_clocks: level
            .filter(|level| !["auto", "high", "profile_peak"].contains(&level.as_str()))
            .map(|level| format!("has its performance level set to {level}")),
        ..Reading::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Bytes;

    #[test]
    fn an_ailing_amd_gpu_gets_a_warning_for_each_ailment() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            let path = root.path().join(path.replace("GPU", "bus/pci/devices/0000:26:00.0"));
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        };
        let gpu = Gpu {
            name: String::new(),
            architecture: String::new(),
            uuid: String::new(),
            pci_address: "0000:26:00.0".into(),
            memory: Bytes(0),
            last_level_cache: Bytes(0),
            multiprocessors: 0,
            is_integrated: false,
        };
        let causes = || -> Vec<_> {
            let (telemetry, mut warnings) =
                (Telemetry(Source::Sysfs(root.path().into(), Kfd::below(root.path()))), Vec::new());
            telemetry.read_into(std::slice::from_ref(&gpu), &mut BTreeMap::new(), &mut warnings);
            warnings.into_iter().map(|warning| warning.cause).collect()
        };
        write("GPU/max_link_width", "16\n");
        write("GPU/current_link_width", "16\n");
        write("GPU/power_dpm_force_performance_level", "auto\n");
        write("GPU/hwmon/hwmon4/temp2_crit", "100000\n");
        write("GPU/hwmon/hwmon4/temp2_input", "45000\n");
        write("class/kfd/kfd/topology/nodes/2/properties", "simd_count 1216\nlocation_id 9728\ndomain 0\n");
        write("class/kfd/kfd/topology/nodes/2/gpu_id", "51499\n");
        assert_eq!(causes(), [""; 0]);

        write("GPU/current_link_width", "8\n");
        write("GPU/power_dpm_force_performance_level", "low\n");
        write("GPU/hwmon/hwmon4/temp2_input", "99000\n");
        write(&format!("class/kfd/kfd/proc/{}/vram_51499", std::process::id()), "4096\n");
        let expected = [
            "has a host link of x8, not x16",
            "was throttled by heat",
            "has its performance level set to low",
            "was in use by another process",
        ];
        assert_eq!(causes(), expected.map(|cause| format!("GPU 0 {cause}")));
    }
}
