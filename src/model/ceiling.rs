//! What the hardware could do at best, from its makers' data sheets and from its driver.

use super::{CaseInfo, Hardware, Rate, choice};

/// The end of a model's name, and then in GB/s its memory bandwidth and the one-way rates of its host link
/// and its peer link.
const DATA_SHEETS: [(&str, f64, Option<f64>, Option<f64>); 7] = [
    ("MI300X", 5300.0, Some(63.0), Some(64.0)),
    ("MI300A", 5300.0, None, Some(128.0)),
    ("MI325X", 6000.0, Some(63.0), Some(64.0)),
    ("MI210", 1638.0, Some(31.5), None),
    ("NVIDIA H100 80GB HBM3", 3350.0, Some(63.0), Some(450.0)),
    ("NVIDIA H200", 4800.0, Some(63.0), Some(450.0)),
    ("NVIDIA A100-SXM4-80GB", 2039.0, Some(31.5), Some(300.0)),
];

choice! {
    pub enum Bottleneck {
        HostLink = "PCIe",
        Memory = "memory",
        PeerLink = "link",
    }
}

impl Bottleneck {
    /// What its ceiling is called.
    pub fn ceiling_name(self) -> &'static str {
        match self {
            Self::HostLink => "PCIe's rate",
            Self::Memory => "half the memory's rate",
            Self::PeerLink => "the link's rate",
        }
    }
}

/// The highest rate that `case` could reach, and what sets it.
pub fn ceiling(hardware: &Hardware, case: &CaseInfo) -> Option<(Rate, Bottleneck)> {
    if hardware.partition.as_deref().is_some_and(|mode| !mode.starts_with("SPX")) {
        return None;
    }
    let mut sheets = DATA_SHEETS.into_iter().filter(|_| hardware.disclaimer().is_none());
    let sheet = sheets.find(|(model, ..)| hardware.model.ends_with(model));
    let is_one_copy = case.work.transfers.is_none() && case.id.get("engine") != Some("staged");
    match (case.id.get("dir"), case.facts.get(CaseInfo::LINK).filter(|_| is_one_copy).map(String::as_str)) {
        (Some("h2d" | "d2h"), _) => Some((Rate(sheet?.2?), Bottleneck::HostLink)),
        // Each byte is read and written.
        (_, Some("same_device")) => Some((Rate(sheet?.1 / 2.0), Bottleneck::Memory)),
        (_, Some("xgmi" | "nvlink")) => {
            // The data sheet comes first, since older drivers state too low a rate for the MI300 series.
            let stated = || case.facts.get(CaseInfo::LINK_RATE)?.parse().ok();
            Some((sheet.and_then(|sheet| sheet.3).map(Rate).or_else(stated)?, Bottleneck::PeerLink))
        }
        _ => None,
    }
}
