//! Choosing and opening a backend.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::gpu::{self, Vendor};
use super::host::Host;
use super::{Fault, Result, Runtime};
use crate::model::choice;

choice! {
    #[derive(Default)]
    pub enum BackendChoice {
        #[default]
        Auto = "auto",
        Amd = "amd",
        Nvidia = "nvidia",
        Host = "host",
    }
}

/// What to measure on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub backend: BackendChoice,
    /// The physical device behind each logical one. Empty means every device.
    pub devices: Vec<usize>,
    /// A directory that is searched for vendor libraries before any other place.
    pub lib_dir: Option<PathBuf>,
}

/// Opens `target`, and says which backend that turned out to be. Call it once in a process.
pub fn open(target: &Target) -> Result<(BackendChoice, Runtime)> {
    let open_gpu = |vendor: Vendor| Ok((vendor.choice(), gpu::open(vendor, target)?));
    let open_host = || Ok((BackendChoice::Host, Box::leak(Box::new(Host::new(&target.devices))) as Runtime));
    match (target.backend, &target.lib_dir) {
        (BackendChoice::Host, None) => open_host(),
        (BackendChoice::Host, Some(_)) => {
            Err(Fault::Device("the host backend loads no library, so --lib-dir cannot apply".into()))
        }
        (BackendChoice::Amd, _) => open_gpu(Vendor::Amd),
        (BackendChoice::Nvidia, _) => open_gpu(Vendor::Nvidia),
        (BackendChoice::Auto, Some(directory)) => open_gpu(gpu::supplier(directory, &Vendor::ALL)?),
        (BackendChoice::Auto, None) => {
            // A GPU that is there but does not work is an error, never a quiet fall-back.
            let mut broken = None;
            for vendor in Vendor::ALL.into_iter().filter(|vendor| vendor.has_device_node()) {
                match open_gpu(vendor) {
                    Ok(opened) => return Ok(opened),
                    Err(fault) => {
                        let advice = "Fix that, or pass --backend host to measure without a GPU";
                        broken.get_or_insert(Fault::Device(format!(
                            "an {} GPU is present, but {fault}. {advice}",
                            vendor.name()
                        )));
                    }
                }
            }
            broken.map_or_else(open_host, Err)
        }
    }
}
