//! Work that the software under test hardly touches, measured in every run to show how the
//! machine itself is doing.

use serde::{Deserialize, Serialize};

use super::{CaseInfo, CaseResult, Via, choice};

choice! {
    /// The part of the machine that a control measures.
    pub enum ControlKind {
        Cpu = "cpu",
        HostMemory = "host_memory",
        /// Work on a GPU, such as a kernel that reads pinned memory. A driver or a runtime can
        /// change it.
        Gpu = "gpu",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Control {
    pub kind: ControlKind,
    pub result: CaseResult,
}

impl ControlKind {
    /// The kind of an imported case that the user has marked as a control. Unless its route or id shows work
    /// on the host, it counts as a GPU control, which excuses the fewest slowdowns.
    pub fn of_imported(case: &CaseInfo) -> Self {
        let id = case.id.as_str().to_ascii_lowercase();
        let has_word =
            |words: &[&str]| id.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| words.contains(&word));
        match case.route.map(|route| route.via) {
            Some(Via::Host) => Self::HostMemory,
            Some(_) => Self::Gpu,
            None if has_word(&["gpu", "device", "kernel", "link", "pinned", "upload", "download"]) => {
                Self::Gpu
            }
            None if has_word(&["host", "cpu"]) && has_word(&["memcpy", "copy", "memory"]) => Self::HostMemory,
            None if has_word(&["cpu"]) => Self::Cpu,
            None => Self::Gpu,
        }
    }
}
