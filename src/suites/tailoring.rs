//! Fitting the plan to the machine: which devices and pairs it tries, and which cases it leaves out.
//! A case that is left out can still be asked for by its id.

use super::planner::{Case, Planner};
use super::ranks::devices_of;
use crate::backend::Platform;
use crate::model::{DeviceId, IdGlob, MAX_RANKS, Placement, Profile};

/// Up to this many devices, each is tried with every other.
const MOST_IN_FULL: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Tailored,
    /// The plan includes all that tailoring would leave out.
    Complete,
}

/// A kind of case that a tailored plan leaves out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Omission {
    SharedGpus,
    LikePartitions,
}

impl Omission {
    pub fn reason(self) -> &'static str {
        match self {
            Self::SharedGpus => {
                "the library's ranks that share a GPU, which RCCL may refuse; `standard` and `--mode` have them"
            }
            Self::LikePartitions => {
                "most pairs of partitions, since one pair tries each link; `--devices` with up to 8 has all of theirs"
            }
        }
    }

    /// Globs that match every id that is left out, and may match others.
    pub fn globs(self) -> impl Iterator<Item = IdGlob> {
        let globs: &[_] = match self {
            Self::SharedGpus => &["*=ccl/*mode=same", "*=ccl/*mode=contiguous", "*=ccl/*mode=round_robin"],
            Self::LikePartitions => &["peer_copy", "stream_memcpy/*/device=*", "*/mode=*/devices=*-*"],
        };
        globs.iter().map(|glob| glob.parse().expect("these are globs"))
    }
}

/// The distance from one device of [`Planner::gpus`] to the next.
pub(super) fn stride(platform: &Platform, scope: Scope) -> usize {
    partitions(platform).filter(|_| scope == Scope::Tailored).unwrap_or(1)
}

/// How many devices in a row each GPU has, if there are too many to try them all.
fn partitions(platform: &Platform) -> Option<usize> {
    let cards: Vec<_> = platform.gpus.chunk_by(|one, next| one.card() == next.card()).collect();
    let each = cards.first()?.len();
    let are_alike = cards.iter().all(|card| card.len() == each);
    let are_distinct = platform.hardware.physical_count() == platform.device_count();
    (platform.device_count() > MOST_IN_FULL && each > 1 && are_alike && are_distinct).then_some(each)
}

impl Planner<'_> {
    pub fn omissions(&self) -> Vec<Omission> {
        let leaves_shared =
            self.has_several_gpus() && self.placement.is_none() && !self.reaches(Profile::Standard);
        let omissions = [
            (leaves_shared && self.scope == Scope::Tailored).then_some(Omission::SharedGpus),
            (self.stride > 1).then_some(Omission::LikePartitions),
        ];
        omissions.into_iter().flatten().collect()
    }

    /// Whether `case` is left out because its ranks share a GPU. Each set of communicators costs seconds in
    /// every run, and real jobs have a GPU for each rank.
    pub(super) fn leaves_out(&self, case: &Case) -> bool {
        let shares = |map: &Vec<DeviceId>| devices_of(map).len() < map.len();
        case.group.as_ref().is_some_and(shares) && self.omissions().contains(&Omission::SharedGpus)
    }

    pub fn has_several_gpus(&self) -> bool {
        !self.platform.is_host() && self.platform.hardware.physical_count() > 1
    }

    /// Every device or, of many partitions, the first of each GPU.
    pub fn gpus(&self) -> Vec<DeviceId> {
        (0..self.platform.device_count()).step_by(self.stride).map(DeviceId).collect()
    }

    /// Every ordered pair of `devices`. Of many partitions, one pair for each link between GPUs and one
    /// within each GPU, chosen so that the partitions take turns.
    pub fn pairs(&self, devices: usize) -> Vec<(DeviceId, DeviceId)> {
        let (stride, gpus) = (self.stride, devices / self.stride);
        let device = |gpu: usize, partition: usize| DeviceId(gpu * stride + partition % stride);
        let pair = |from, to| (device(from, to), device(to, from + usize::from(from == to)));
        let all = (0..gpus).flat_map(|from| (0..gpus).map(move |to| pair(from, to)));
        all.filter(|(from, to)| from != to).collect()
    }

    /// `ranks` ranks on a device each, and on GPUs of their own if there are enough.
    pub fn distinct(&self, ranks: usize) -> Placement {
        Placement::distinct(ranks).every(if ranks <= self.gpus().len() { self.stride } else { 1 })
    }

    pub fn most_ranks(&self) -> usize {
        self.gpus().len().clamp(2, MAX_RANKS / 2)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::backend::{BackendChoice, Target, open};
    use crate::model::{BackendKind, Bytes, Gpu, Selection};
    use crate::suites::{all_cases, omissions};

    fn platform(cards: usize, partitions: usize) -> Platform {
        let target = Target {
            backend: BackendChoice::Host,
            devices: (0..cards * partitions).collect(),
            lib_dir: None,
        };
        let mut platform = open(&target).unwrap().1.survey().unwrap();
        platform.hardware.backend = BackendKind::Amd;
        let gpu = |device: &usize| Gpu {
            name: String::new(),
            architecture: String::new(),
            uuid: String::new(),
            pci_address: format!("0000:{:02x}:00.{}", device / partitions, device % partitions),
            memory: Bytes(0),
            last_level_cache: Bytes(0),
            multiprocessors: 0,
            is_integrated: false,
        };
        platform.gpus = target.devices.iter().map(gpu).collect();
        platform
    }

    #[test]
    fn the_recorded_globs_match_all_that_is_left_out_and_profiles_still_nest() {
        for platform in [platform(2, 1), platform(8, 1), platform(2, 6), platform(8, 2)] {
            let mut of_the_last_profile = HashSet::new();
            for &profile in Profile::ALL {
                let mut selection = Selection { profile: Some(profile), ..Selection::default() };
                selection.overrides.sizes = vec![Bytes::kib(4)];
                let [tailored, complete] = [Scope::Tailored, Scope::Complete].map(|scope| {
                    let cases = all_cases(&platform, &selection, scope).unwrap();
                    cases.into_iter().map(|case| case.info.id).collect::<HashSet<_>>()
                });
                let globs: Vec<_> =
                    omissions(&platform, &selection).unwrap().into_iter().flat_map(Omission::globs).collect();
                let unmatched =
                    complete.difference(&tailored).find(|id| !globs.iter().any(|glob| glob.matches(id)));
                assert_eq!(unmatched, None);
                assert_eq!(of_the_last_profile.difference(&tailored).next(), None);
                of_the_last_profile = tailored;
            }
        }
    }
}
