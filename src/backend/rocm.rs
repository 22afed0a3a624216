//! How ROCm behaves where its versions and settings differ.

use serde::{Deserialize, Serialize};

use super::needs::VIRTUAL_MEMORY;
use crate::model::Bytes;

/// HIP's version numbers.
const ROCM_7_1: i32 = 70_100_000;
const ROCM_7_2: i32 = 70_200_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rocm {
    hip_version: i32,
    /// A kernel does a peer copy of up to this size.
    most_by_kernel: Bytes,
    /// Without copy engines, the runtime's own kernels do all copies.
    has_copy_engines: bool,
    /// Whether RCCL can be told to map its own memory, or the user has said whether it should. It would try even where that fails.
    pub can_map_memory: bool,
    /// Whether RCCL has the MSCCL paths, which it takes only with a process for each rank.
    pub has_msccl: bool,
}

impl Rocm {
    /// `kernel` is Linux's release, and `setting` reads a variable.
    pub(super) fn new(
        hip_version: i32,
        rccl_version: Option<&str>,
        kernel: &str,
        setting: impl Fn(&str) -> Option<u64>,
    ) -> Self {
        Self {
            hip_version,
            most_by_kernel: Bytes(setting("ROC_P2P_SDMA_SIZE").unwrap_or(1024).saturating_mul(1024)),
            has_copy_engines: ["HSA_ENABLE_SDMA", "HSA_ENABLE_PEER_SDMA"]
                .iter()
                .all(|name| setting(name) != Some(0)),
            can_map_memory: hip_version >= ROCM_7_2 && major_and_minor(kernel) >= [6, 8]
                || setting(VIRTUAL_MEMORY).is_some(),
            has_msccl: rccl_version.is_some_and(|version| major_and_minor(version) < [2, 28]),
        }
    }

    /// Describes what carries out an API copy over a link. Until September 2025 the source always did a large
    /// copy, whichever stream asked. We do not know whether ROCm 7.1 has that change.
    pub fn copier(&self, size: Bytes, is_on_the_sources_stream: bool) -> String {
        let is_small = size <= self.most_by_kernel;
        let gpu = match self.hip_version {
            _ if is_on_the_sources_stream => "the source",
            _ if is_small => "the destination",
            ..ROCM_7_1 => "the source",
            ROCM_7_1..ROCM_7_2 => "either GPU",
            ROCM_7_2.. => "the destination",
        };
        format!("a {} of {gpu}", if is_small || !self.has_copy_engines { "kernel" } else { "copy engine" })
    }
}

fn major_and_minor(version: &str) -> [u32; 2] {
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse().unwrap_or(0));
    [(); 2].map(|()| numbers.next().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_pull_is_a_push_until_the_runtime_changed() {
        let pull = |version, setting: Option<(&str, u64)>, size| {
            let read = |name: &str| setting.filter(|(set, _)| *set == name).map(|(_, value)| value);
            Rocm::new(version, None, "", read).copier(Bytes(size), false)
        };
        assert_eq!(pull(60_342_134, None, 1 << 20), "a kernel of the destination");
        assert_eq!(pull(60_342_134, None, (1 << 20) + 4), "a copy engine of the source");
        assert_eq!(pull(70_125_424, None, 2 << 20), "a copy engine of either GPU");
        assert_eq!(pull(70_226_015, None, 2 << 20), "a copy engine of the destination");
        assert_eq!(pull(60_342_134, Some(("HSA_ENABLE_SDMA", 0)), 2 << 20), "a kernel of the source");
        assert_eq!(
            pull(60_342_134, Some(("ROC_P2P_SDMA_SIZE", 4096)), 2 << 20),
            "a kernel of the destination"
        );
    }

    #[test]
    fn rccl_maps_memory_only_with_a_recent_runtime_and_kernel() {
        let can = |(hip, kernel)| Rocm::new(hip, None, kernel, |_| None).can_map_memory;
        let systems = [
            (ROCM_7_2, "6.8.0-45-generic"),
            (ROCM_7_2, "6.12.1"),
            (ROCM_7_2, "5.14.0-427.el9"),
            (ROCM_7_1, "6.8"),
        ];
        assert_eq!(systems.map(can), [true, true, false, false]);
    }

    #[test]
    fn a_user_who_sets_virtual_memory_on_and_off_compares_the_same_work() {
        let can = |value| Rocm::new(ROCM_7_1, None, "6.8", |_| Some(value)).can_map_memory;
        assert_eq!([0, 1].map(can), [true, true]);
    }

    #[test]
    fn only_older_versions_of_rccl_have_msccl() {
        let has = |rccl| Rocm::new(ROCM_7_2, rccl, "", |_| None).has_msccl;
        assert_eq!([Some("2.27.7"), Some("2.28.3"), None].map(has), [true, false, false]);
    }
}
