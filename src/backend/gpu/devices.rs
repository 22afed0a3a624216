//! The logical devices, and which of them is current on this thread.

use std::cell::Cell;
use std::ffi::c_int;

use super::loader::text_in;
use super::symbols::HIP_ATTRIBUTE_INTEGRATED;
use super::table::{Table, call};
use super::vendor::Vendor;
use crate::backend::{Fault, Result};
use crate::model::{Bytes, DeviceId, Gpu, Link, LinkKind, count};

thread_local! {
    /// This thread's current device. Remembering it saves a runtime call before each timed one. The
    /// collective library restores the device.
    static CURRENT: Cell<Option<c_int>> = const { Cell::new(None) };
}

pub struct Devices {
    pub table: Table,
    /// The physical device behind each logical one.
    pub ordinals: Vec<usize>,
    pub gpus: Vec<Gpu>,
}

impl Devices {
    pub fn new(table: Table, wanted: &[usize]) -> Result<Self> {
        let present = table.device_count()?;
        if present == 0 {
            let hiding =
                table.vendor.pick("HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES");
            let runtime = table.libraries.runtime.name();
            return Err(Fault::Device(format!(
                "{runtime} finds no device (check the driver, your access to it, and {hiding})"
            )));
        }
        if let Some(absent) = wanted.iter().find(|&&ordinal| ordinal >= present) {
            return Err(Fault::Device(format!(
                "--devices names device {absent}, but this machine has {}, counted from 0",
                count(present, "GPU")
            )));
        }
        let ordinals = if wanted.is_empty() { (0..present).collect() } else { wanted.to_vec() };
        let gpus =
            ordinals.iter().map(|&ordinal| describe(&table, ordinal as c_int)).collect::<Result<_>>()?;
        Ok(Self { table, ordinals, gpus })
    }

    pub fn ordinal(&self, device: DeviceId) -> c_int {
        self.ordinals[device.0] as c_int
    }

    /// Makes `device` this thread's current one, and gives the table to call.
    #[inline]
    pub fn on(&self, device: DeviceId) -> Result<&Table> {
        let ordinal = self.ordinal(device);
        if CURRENT.get() != Some(ordinal) {
            // SAFETY: it takes an integer.
            unsafe { call!(self.table, set_device(ordinal)) }?;
            CURRENT.set(Some(ordinal));
        }
        Ok(&self.table)
    }

    pub fn link(&self, source: DeviceId, destination: DeviceId) -> Result<Link> {
        let (table, from, to) = (&self.table, self.ordinal(source), self.ordinal(destination));
        if from == to {
            return Ok(Link { source, destination, kind: LinkKind::SameDevice, peer_capable: true });
        }
        let (mut capable, mut atomics, mut kind, mut hops) = (0, 0, 0, 0);
        // SAFETY: each call writes only the integers that it is given.
        let kind = unsafe {
            call!(table, can_access_peer(&mut capable, from, to))?;
            match table.link_type {
                Some(link_type) => match (link_type(from, to, &mut kind, &mut hops), kind) {
                    (0, 2) => LinkKind::Pcie,
                    (0, 4) => LinkKind::Xgmi,
                    _ => LinkKind::Unknown,
                },
                // CUDA does not name the link, but only NVLink has native atomics (attribute 3).
                None if table.vendor == Vendor::Nvidia => {
                    call!(table, peer_attribute(&mut atomics, 3, from, to))?;
                    if atomics == 0 { LinkKind::Pcie } else { LinkKind::Nvlink }
                }
                None => LinkKind::Unknown,
            }
        };
        table.clear_error();
        Ok(Link { source, destination, kind, peer_capable: capable != 0 })
    }
}

/// Both vendors' device properties start with the name, the UUID, the LUID and the memory size.
/// The buffer is several times as long as either struct.
#[repr(C, align(8))]
struct Properties([u8; 4096]);

const UUID_AT: usize = 256;
const MEMORY_AT: usize = 288;
const HIP_ARCHITECTURE_AT: usize = 1160;

fn describe(table: &Table, ordinal: c_int) -> Result<Gpu> {
    let (mut properties, mut pci) = (Properties([0; 4096]), [0u8; 32]);
    // SAFETY: both buffers are longer than what is written to them.
    unsafe {
        table.check(
            "the query for device properties",
            (table.properties)(properties.0.as_mut_ptr(), ordinal),
        )?;
        call!(table, pci_bus_id(pci.as_mut_ptr().cast(), 31, ordinal))?;
    }
    let attribute = |attribute: c_int| {
        let mut value = 0;
        // SAFETY: it writes one integer.
        unsafe { call!(table, attribute(&mut value, attribute, ordinal)) }.map(|()| value.max(0) as usize)
    };
    let (properties, vendor) = (&properties.0, table.vendor);
    let architecture = match vendor {
        Vendor::Amd => text_in(&properties[HIP_ARCHITECTURE_AT..]),
        Vendor::Nvidia => format!("sm_{}{}", attribute(75)?, attribute(76)?),
    };
    let (name, multiprocessors) =
        (text_in(&properties[..UUID_AT]), attribute(vendor.multiprocessors_attribute())?);
    Ok(Gpu {
        name: if name.is_empty() { architecture.clone() } else { name },
        uuid: properties[UUID_AT..][..16].iter().map(|byte| format!("{byte:02x}")).collect(),
        pci_address: text_in(&pci).to_ascii_lowercase(),
        is_integrated: vendor == Vendor::Amd
            && attribute(HIP_ATTRIBUTE_INTEGRATED).is_ok_and(|value| value != 0),
        memory: Bytes(u64::from_ne_bytes(std::array::from_fn(|i| properties[MEMORY_AT + i]))),
        // This is the L2 cache. The survey replaces it if the GPU has an Infinity Cache.
        last_level_cache: Bytes(attribute(vendor.l2_size_attribute())? as u64),
        multiprocessors,
        architecture,
    })
}
