//! Where sysfs is, and what it says of a GPU as a PCI device.

use std::path::{Path, PathBuf};

use super::read;

const AMD: &str = "0x1002";

/// The root of sysfs. `HIPLAB_SYSFS` names another, such as a copy of another machine's.
pub(super) fn root() -> PathBuf {
    std::env::var_os("HIPLAB_SYSFS").filter(|path| !path.is_empty()).map_or("/sys".into(), PathBuf::from)
}

/// The entries of `directory`, of which there are none if it is absent.
pub(super) fn children(directory: PathBuf) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub(super) fn number(file: PathBuf) -> Option<u64> {
    read(file)?.parse().ok()
}

/// The directory of a GPU. The runtime gives its partitions the functions `.0` to `.7`, but the bus
/// knows only the first.
pub(super) fn pci_device(root: &Path, address: &str) -> PathBuf {
    let devices = root.join("bus/pci/devices");
    match address.rsplit_once('.') {
        Some((whole, _)) if !devices.join(address).exists() => devices.join(format!("{whole}.0")),
        _ => devices.join(address),
    }
}

/// The device that sits in the slot. An AMD card has a switch of its own before its GPU, whose link
/// is as wide in any slot.
pub(super) fn device_in_the_slot(gpu: &Path) -> Option<PathBuf> {
    let gpu = gpu.canonicalize().ok()?;
    let is_on_the_card = |device: &&Path| read(device.join("vendor")).as_deref() == Some(AMD);
    Some(gpu.ancestors().skip(1).take_while(is_on_the_card).last().unwrap_or(&gpu).to_owned())
}
