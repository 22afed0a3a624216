//! Describing a GPU platform, and inspecting a vendor's libraries without a device.

use std::path::Path;

use super::GpuBackend;
use super::compiler::Compiler;
use super::loader::supplied;
use super::table::{Table, call};
use super::vendor::{Role, Vendor};
use crate::backend::platform::all_links;
use crate::backend::rocm::Rocm;
use crate::backend::{Backend, CclFeature, Fault, Platform, Result};
use crate::model::{BackendKind, Bytes, Gpu, Hardware, Library};
use crate::system;

/// A library that only imitates a GPU exports this symbol, so that its figures are never taken for a GPU's.
const STAND_IN_MARK: &str = "hiplabStandIn";
const FIRST_HIP_WITH_LEGACY_STREAM: i32 = 60_300_000;

pub fn platform(backend: &GpuBackend) -> Result<Platform> {
    let devices = backend.devices;
    let (table, vendor) = (&devices.table, devices.table.vendor);
    // The compiler may not know an integrated GPU, and would crash on it.
    let wanted = devices.gpus.iter().filter(|gpu| !gpu.is_incidental_among(&devices.gpus));
    for architecture in distinct(wanted.map(|gpu| gpu.architecture.clone())) {
        backend.compiler.cached(&architecture)?;
    }

    let mut libraries = runtime_libraries(table)?;
    libraries.push(backend.compiler.library.clone());
    let asked_for =
        backend.lib_dir.as_deref().is_some_and(|dir| supplied(dir, vendor, Role::Collectives).is_some());
    let missing_ccl = match backend.collectives() {
        Ok(ccl) => {
            libraries.push(ccl.library.clone());
            ccl.api.missing()
        }
        Err(Fault::Unsupported(reason)) if !asked_for => [(CclFeature::Basics, reason)].into(),
        Err(fault) => return Err(fault),
    };

    if let Some(directory) = &backend.lib_dir {
        libraries.extend(layers(directory, vendor, &libraries));
    }

    let is_stand_in = table.libraries.runtime.has(STAND_IN_MARK);
    let rccl_version = backend.collectives().ok().map(|ccl| ccl.library.version.as_str());
    let setting = |name: &str| std::env::var(name).ok()?.trim().parse().ok();
    let mut rocm = Rocm::new(
        table.runtime_version()?,
        rccl_version,
        &system::kernel_release().unwrap_or_default(),
        setting,
    );
    // The stand-in does not depend on this machine's Linux kernel.
    rocm.can_map_memory |= is_stand_in;

    let real = vendor.pick(BackendKind::Amd, BackendKind::Nvidia);
    let partitions = distinct(devices.gpus.iter().filter_map(|gpu| system::partition_mode(&gpu.pci_address)));
    let too_old = vendor == Vendor::Amd && table.runtime_version()? < FIRST_HIP_WITH_LEGACY_STREAM;
    let is_on = |name: &&&str| std::env::var(name).is_ok_and(|value| !matches!(value.trim(), "" | "0"));
    let kfd = system::Kfd::current();
    let addresses: Vec<_> = devices.gpus.iter().map(|gpu| gpu.pci_address.as_str()).collect();
    Ok(Platform {
        hardware: Hardware {
            backend: if is_stand_in { BackendKind::StandIn } else { real },
            model: distinct(devices.gpus.iter().map(|gpu| gpu.name.clone())).join(" + "),
            devices: devices.ordinals.clone(),
            links: all_links(devices.ordinals.len(), |from, to| devices.link(from, to))?,
            partition: (!partitions.is_empty()).then(|| partitions.join(" + ")),
        },
        gpus: devices.gpus.iter().map(|gpu| with_infinity_cache(gpu.clone(), &kfd)).collect(),
        link_rates: addresses.iter().map(|from| kfd.link_rates(from, &addresses)).collect(),
        numa_nodes: system::numa::numa_nodes(),
        gpu_nodes: devices.gpus.iter().map(|gpu| system::numa::numa_node_of_gpu(&gpu.pci_address)).collect(),
        libraries,
        driver_version: system::driver_version(vendor.pick("amdgpu", "nvidia")),
        rocm: vendor.pick(Some(rocm), None),
        no_legacy_stream: too_old.then(|| "HIP has the legacy stream only from ROCm 6.3".to_owned()),
        no_device_clock: vendor
            .blocking_settings()
            .iter()
            .find(is_on)
            .map(|name| format!("{name} makes calls wait, so nothing can be queued behind a gate")),
        missing_ccl,
    })
}

/// Takes the Infinity Cache as the GPU's last level. The runtime does not report it, and older drivers do not
/// list that of the MI300 and MI350 series.
fn with_infinity_cache(gpu: Gpu, kfd: &system::Kfd) -> Gpu {
    let is_mi300 = gpu.architecture.starts_with("gfx94") || gpu.architecture.starts_with("gfx95");
    let infinity_cache = kfd.level_3_cache(&gpu.pci_address).or(is_mi300.then(|| Bytes::mib(256)));
    Gpu { last_level_cache: infinity_cache.unwrap_or(gpu.last_level_cache), ..gpu }
}

/// The libraries in `directory` that forward their functions to one of `beneath`, and so are not among those.
fn layers(directory: &Path, vendor: Vendor, beneath: &[Library]) -> Vec<Library> {
    let layer = |library: &Library| {
        let role = Role::ALL.into_iter().find(|&role| vendor.library(role).0 == library.name)?;
        let path = supplied(directory, vendor, role)?.canonicalize().ok()?.display().to_string();
        let name = format!("{}-layer", library.name);
        (path != library.path).then(|| Library { name, path, ..library.clone() })
    };
    beneath.iter().filter_map(layer).collect()
}

fn distinct(names: impl Iterator<Item = String>) -> Vec<String> {
    names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

fn runtime_libraries(table: &Table) -> Result<Vec<Library>> {
    let (vendor, functions) = (table.vendor, &table.functions);
    let version = vendor.version(table.runtime_version()?);
    let mut libraries = vec![table.libraries.runtime.describe(functions.malloc.call as *const _, version)];
    if vendor == Vendor::Nvidia {
        let mut version = 0;
        // SAFETY: it writes one integer.
        unsafe { call!(table, driver_version(&mut version)) }?;
        libraries.push(
            table.libraries.driver.describe(functions.launch.call as *const _, vendor.version(version)),
        );
    }
    Ok(libraries)
}

/// Reports which of a vendor's libraries work, whether or not there is a device: a line for the runtime, one
/// for the compiler, and one for each of `architectures` that the kernels are compiled for.
pub fn inspect(vendor: Vendor, lib_dir: Option<&Path>, architectures: &[String]) -> Vec<Result<String>> {
    let show = |library: &Library| format!("{} {} at {}", library.name, library.version, library.path);
    let runtime = Table::load(vendor, lib_dir).and_then(|table| {
        let devices = crate::model::count(table.device_count()?, "device");
        let absent = Some(table.absent().join(", ")).filter(|names| !names.is_empty());
        let absent =
            absent.map_or(String::new(), |names| format!("; it lacks {names}, whose cases are skipped"));
        Ok(format!(
            "{}: every required symbol resolves{absent}; {devices}",
            show(&runtime_libraries(&table)?[0])
        ))
    });
    let compiler = Compiler::load(vendor, lib_dir);
    let compiled = architectures.iter().map(|architecture| {
        let code = compiler.as_ref().map_err(Fault::clone)?.compile(architecture)?;
        Ok(format!("the kernels compile for {architecture} ({} bytes)", code.len()))
    });
    let described = compiler.as_ref().map(|compiler| show(&compiler.library)).map_err(Fault::clone);
    [runtime, described].into_iter().chain(compiled).collect()
}
