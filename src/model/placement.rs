//! Which device each rank of a collective sits on.

use serde::{Deserialize, Serialize};

use super::{DeviceId, Rank, choice, count};

/// The kernels' pointer tables hold this many ranks, and bf16 still sums exactly over them.
pub const MAX_RANKS: usize = 64;

choice! {
    /// A way to distribute ranks over devices. Its position here is its number.
    pub enum Mode {
        Distinct = "distinct",
        Same = "same",
        Contiguous = "contiguous",
        RoundRobin = "round_robin",
    }
}

impl Mode {
    /// Reads a mode's number or name.
    pub fn parse(text: &str) -> Result<Self, String> {
        let by_number = text.parse().ok().and_then(|n: usize| Self::ALL.get(n).copied());
        by_number.or_else(|| text.replace('-', "_").parse().ok()).ok_or_else(|| {
            let modes: Vec<_> =
                Self::ALL.iter().enumerate().map(|(n, mode)| format!("{n} or {mode}")).collect();
            format!("unknown mode `{text}`; the modes are {}", modes.join(", "))
        })
    }
}

/// An assignment of ranks to a range of devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    pub mode: Mode,
    start: usize,
    devices: usize,
    /// The distance from one of the devices to the next.
    pub stride: usize,
    ranks_per_device: usize,
    launched: Option<Launched>,
}

/// Where a launcher put one process of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Seat {
    pub node: usize,
    pub local_rank: usize,
}

/// Ranks that are separate processes. The mode places the ranks of each node by their local ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Launched {
    nodes: usize,
    ranks: usize,
    local_ranks: [u8; MAX_RANKS],
}

impl Placement {
    /// `distinct` ignores `ranks_per_device`, and `same` ignores `devices`.
    pub fn new(mode: Mode, start: usize, devices: usize, ranks_per_device: usize) -> Self {
        Self {
            mode,
            start,
            devices: if mode == Mode::Same { 1 } else { devices },
            ranks_per_device: if mode == Mode::Distinct { 1 } else { ranks_per_device },
            stride: 1,
            launched: None,
        }
    }

    pub fn distinct(devices: usize) -> Self {
        Self::new(Mode::Distinct, 0, devices, 1)
    }

    pub fn same(ranks: usize) -> Self {
        Self::new(Mode::Same, 0, 1, ranks)
    }

    pub fn every(self, stride: usize) -> Self {
        Self { stride, ..self }
    }

    pub fn ranks(&self) -> usize {
        self.launched.map_or(self.devices.saturating_mul(self.ranks_per_device), |launched| launched.ranks)
    }

    /// How many nodes the ranks span, if each is a process.
    pub fn nodes(&self) -> Option<usize> {
        self.launched.map(|launched| launched.nodes)
    }

    /// How many devices must exist.
    pub fn devices_needed(&self) -> usize {
        self.start.saturating_add(self.devices.saturating_sub(1) * self.stride + 1)
    }

    pub fn device_of(&self, rank: Rank) -> DeviceId {
        let place = self.launched.map_or(rank.0, |launched| launched.local_ranks[rank.0].into());
        let offset = match self.mode {
            Mode::RoundRobin => place % self.devices,
            _ => place / self.ranks_per_device,
        };
        DeviceId(self.start + offset * self.stride)
    }

    /// The device of each rank, in rank order.
    pub fn map(&self) -> Vec<DeviceId> {
        (0..self.ranks()).map(|rank| self.device_of(Rank(rank))).collect()
    }

    /// The devices used, as an id writes them: `4` or `4-5`.
    pub fn device_range(&self) -> String {
        match self.devices {
            1 => self.start.to_string(),
            _ => format!("{}-{}", self.start, self.devices_needed() - 1),
        }
    }
}

/// The placement flags, as the user gave them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PlacementRequest {
    pub mode: Option<Mode>,
    pub start_device: Option<usize>,
    pub num_devices: Option<usize>,
    pub ranks_per_device: Option<usize>,
    /// Where the launcher put each rank, under `--across-ranks`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seats: Vec<Seat>,
}

impl PlacementRequest {
    fn mode(&self) -> Mode {
        self.mode.unwrap_or(Mode::Distinct)
    }

    /// The placement asked for among `available` devices, or `None` if no flag was given.
    pub fn resolve(&self, available: usize) -> Result<Option<Placement>, String> {
        if *self == Self::default() {
            return Ok(None);
        }
        if self.num_devices == Some(0) || self.ranks_per_device == Some(0) {
            return Err("zero ranks: --num-devices and --ranks-per-device must be at least 1".into());
        }
        let placement = if self.seats.is_empty() {
            let (devices, each) = (self.num_devices.unwrap_or(2), self.ranks_per_device.unwrap_or(2));
            Placement::new(self.mode(), self.start_device.unwrap_or(0), devices, each)
        } else {
            self.over_seats(available)?
        };
        if placement.devices_needed() > available {
            return Err(format!(
                "mode {} needs device {}, but the last one is {} ({} in all). Lower --start-device or \
                 --num-devices, or let logical devices share a GPU with --devices 0,0,…",
                placement.mode,
                placement.devices_needed() - 1,
                available - 1,
                count(available, "device"),
            ));
        }
        if placement.ranks() > MAX_RANKS {
            return Err(format!("{} ranks were asked for, and {MAX_RANKS} is the most", placement.ranks()));
        }
        Ok(Some(placement))
    }

    /// The launcher has fixed the number of ranks, so the counts only say how they share devices.
    /// A process that sees one GPU, as under `srun --gpus-per-task=1`, takes that one.
    fn over_seats(&self, available: usize) -> Result<Placement, String> {
        let most = |of: fn(&Seat) -> usize| self.seats.iter().map(of).max().unwrap_or(0).saturating_add(1);
        let (nodes, local) = (most(|seat| seat.node), most(|seat| seat.local_rank));
        if self.seats.len().max(local) > MAX_RANKS {
            return Err(format!("a job has at most {MAX_RANKS} ranks"));
        }
        let mode = self.mode.unwrap_or(if available == 1 { Mode::Same } else { Mode::Distinct });
        let (devices, each) = match (mode, self.num_devices, self.ranks_per_device) {
            (Mode::Distinct, ..) => (local, 1),
            (Mode::Same, ..) => (1, local),
            (Mode::RoundRobin, Some(devices), _) => (devices.min(local), local.div_ceil(devices)),
            (_, Some(devices), None) => (local.div_ceil(local.div_ceil(devices)), local.div_ceil(devices)),
            (_, _, each) => (local.div_ceil(each.unwrap_or(2)), each.unwrap_or(2)),
        };
        if let Some(allowed) = self.num_devices.filter(|&allowed| allowed < devices) {
            return Err(format!(
                "{local} ranks on a node need {devices} devices in mode {mode}, and --num-devices is {allowed}"
            ));
        }
        let local_ranks =
            std::array::from_fn(|rank| self.seats.get(rank).map_or(0, |seat| seat.local_rank as u8));
        let launched = Some(Launched { nodes, ranks: self.seats.len(), local_ranks });
        Ok(Placement { launched, ..Placement::new(mode, self.start_device.unwrap_or(0), devices, each) })
    }

    /// What to tell the user about a flag that the mode ignores.
    pub fn ignored_flag(&self) -> Option<&'static str> {
        match self.mode() {
            Mode::Distinct if self.ranks_per_device.is_some_and(|ranks| ranks != 1) => {
                Some("mode distinct puts one rank on each device, so --ranks-per-device is ignored")
            }
            Mode::Same if self.num_devices.is_some_and(|devices| devices != 1) => {
                Some("mode same puts every rank on the start device, so --num-devices is ignored")
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(mode: &str, start: usize, devices: usize, ranks: usize) -> PlacementRequest {
        PlacementRequest {
            mode: Some(Mode::parse(mode).unwrap()),
            start_device: Some(start),
            num_devices: Some(devices),
            ranks_per_device: Some(ranks),
            seats: Vec::new(),
        }
    }

    #[test]
    fn a_launched_rank_takes_its_device_from_its_local_rank() {
        // Two nodes of four ranks each, which the launcher filled alternately.
        let seats: Vec<_> = (0..8).map(|rank| Seat { node: rank % 2, local_rank: rank / 2 }).collect();
        let map = |mode, devices| {
            let placement =
                PlacementRequest { seats: seats.clone(), ..request(mode, 4, devices, 2) }.resolve(8)?;
            Ok::<_, String>(placement.unwrap().map().iter().map(DeviceId::to_string).collect::<String>())
        };
        assert_eq!(map("distinct", 4).unwrap(), "44556677");
        assert_eq!(map("same", 1).unwrap(), "44444444");
        assert_eq!(map("contiguous", 2).unwrap(), "44445555");
        assert_eq!(map("round_robin", 2).unwrap(), "44554455");
        assert!(map("distinct", 2).unwrap_err().contains("need 4 devices"));
    }

    #[test]
    fn each_mode_counts_from_the_start_device() {
        let expected: [(&str, &str, &[usize]); 4] = [
            ("0", "distinct", &[4, 5]),
            ("1", "same", &[4, 4]),
            ("2", "contiguous", &[4, 4, 5, 5]),
            ("3", "round_robin", &[4, 5, 4, 5]),
        ];
        for (number, name, devices) in expected {
            assert_eq!(Mode::parse(number), Mode::parse(name));
            let request = request(name, 4, 2, 2);
            let map = request.resolve(8).unwrap().unwrap().map();
            assert_eq!(map.iter().map(|device| device.0).collect::<Vec<_>>(), devices);
            assert_eq!(request.ignored_flag().is_some(), devices.len() == 2);
        }
    }

    #[test]
    fn impossible_requests_name_the_cause() {
        let error = |request: PlacementRequest| request.resolve(8).unwrap_err();
        assert!(error(request("0", 7, 2, 1)).contains("needs device 8, but the last one is 7"));
        assert!(error(request("2", usize::MAX, 2, 1)).contains("the last one is 7"));
        assert!(error(request("1", 0, 1, 0)).contains("zero ranks"));
        assert!(error(request("2", 0, 8, 9)).contains("72 ranks"));
        assert!(Mode::parse("4").unwrap_err().contains("3 or round_robin"));
    }
}
