//! The hardware, which must match for two recordings to be compared, and the machine that made a recording.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{DeviceId, choice, count, digest};

choice! {
    /// Where a recording's figures came from.
    pub enum BackendKind {
        Amd = "amd",
        Nvidia = "nvidia",
        /// Ordinary memory and the CPU.
        Host = "host",
        /// Libraries that imitate a GPU, for tests.
        StandIn = "stand_in",
        /// Another tool's output.
        Imported = "imported",
    }
}

choice! {
    pub enum LinkKind {
        /// Two logical devices on one physical device.
        SameDevice = "same_device",
        Pcie = "pcie",
        Xgmi = "xgmi",
        Nvlink = "nvlink",
        Unknown = "unknown",
    }
}

/// The connection from one device to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Link {
    pub source: DeviceId,
    pub destination: DeviceId,
    pub kind: LinkKind,
    /// Whether the source can be given direct access to the destination's memory.
    pub peer_capable: bool,
}

impl Link {
    /// The link as messages describe it: "pcie without peer access".
    pub fn words(&self) -> String {
        format!("{}{}", self.kind, if self.peer_capable { "" } else { " without peer access" })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Hardware {
    pub backend: BackendKind,
    /// The GPU's model, the CPU's for the host backend, or the label given to an import.
    pub model: String,
    /// The physical device behind each logical one.
    pub devices: Vec<usize>,
    /// Every ordered pair of different logical devices.
    pub links: Vec<Link>,
    pub partition: Option<String>,
}

impl Hardware {
    /// Hardware that is known only by a name.
    pub fn imported(label: &str) -> Self {
        Self {
            backend: BackendKind::Imported,
            model: label.to_owned(),
            devices: Vec::new(),
            links: Vec::new(),
            partition: None,
        }
    }

    pub fn unknown() -> Self {
        Self::imported("unknown")
    }

    pub fn physical_count(&self) -> usize {
        self.devices.iter().collect::<std::collections::BTreeSet<_>>().len()
    }

    pub fn link(&self, source: DeviceId, destination: DeviceId) -> Option<&Link> {
        // 64 partitions have 4,032 links, so look first at the position that this link usually has.
        let usual = source.0 * self.devices.len().saturating_sub(1) + destination.0
            - usize::from(destination > source);
        let mut links = self.links.get(usual).into_iter().chain(&self.links);
        (source != destination)
            .then(|| links.find(|link| (link.source, link.destination) == (source, destination)))?
    }

    /// Why these figures must not be read as a GPU's, if they must not.
    pub fn disclaimer(&self) -> Option<&'static str> {
        match self.backend {
            BackendKind::Host => Some("host backend: these are CPU figures, not a GPU's"),
            BackendKind::StandIn => Some("stand-in libraries: these are simulated figures, not a GPU's"),
            _ => None,
        }
    }

    /// A directory name that is the same exactly when the hardware is. Stored baselines are filed
    /// under it, so it must never change for given fields.
    pub fn key(&self) -> String {
        let links = self
            .links
            .iter()
            .map(|l| format!("{}>{}:{}:{};", l.source, l.destination, l.kind, l.peer_capable));
        let partition = self.partition.as_deref().unwrap_or_default();
        let all = format!(
            "{}|{}|{:?}|{}|{partition}",
            self.backend,
            self.model,
            self.devices,
            links.collect::<String>()
        );
        let lower = self.model.to_ascii_lowercase();
        let words = lower.split(|c: char| !c.is_ascii_alphanumeric());
        let words: Vec<_> =
            words.filter(|w| (2..=16).contains(&w.len()) && *w != self.backend.name()).take(4).collect();
        format!("{}-{}-{}", self.backend, words.join("-"), digest(all, 8))
    }

    /// The first way in which `other` differs, for a reader who sees two similar names.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let names = (self.to_string(), other.to_string());
        if names.0 != names.1 {
            return Some(format!("{} against {}", names.0, names.1));
        }
        let link = self.links.iter().zip(&other.links).find(|(ours, theirs)| ours != theirs);
        match link {
            Some((ours, theirs)) => Some(format!(
                "link {} → {} is {} against {}",
                ours.source,
                ours.destination,
                ours.words(),
                theirs.words()
            )),
            None => (self != other).then(|| format!("{} against {}", self.key(), other.key())),
        }
    }
}

impl fmt::Display for Hardware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let model = &self.model;
        match self.backend {
            BackendKind::Imported if *self == Self::unknown() => return f.write_str("unknown hardware"),
            BackendKind::Imported => return write!(f, "{model} (imported)"),
            BackendKind::Host => {
                return write!(f, "{model} (not a GPU; {})", count(self.devices.len(), "virtual device"));
            }
            BackendKind::StandIn => write!(f, "{} × {model} (not a GPU)", self.physical_count())?,
            BackendKind::Amd | BackendKind::Nvidia => write!(f, "{} × {model}", self.physical_count())?,
        }
        if !self.devices.iter().copied().eq(0..self.devices.len()) {
            let list: Vec<_> = self.devices.iter().map(usize::to_string).collect();
            write!(f, " as devices {}", list.join(","))?;
        }
        self.partition.iter().try_for_each(|partition| write!(f, ", {partition}"))
    }
}

/// One physical instance of some hardware.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Machine {
    /// A hash of the GPUs' UUIDs, or of the machine id. It alone decides whether two machines are the same.
    pub id: String,
    /// The host name, for people.
    pub name: String,
}

impl Machine {
    /// The name of a machine that its log does not name.
    pub const UNNAMED: &str = "unknown";

    /// The separator between the host names of a job that ran on several hosts.
    pub const JOINER: &str = " + ";

    /// A machine that is known only by its name, as another tool's logs give it.
    pub fn named(name: &str) -> Self {
        Self::new(name, name)
    }

    /// The name with the start of the id, for when several machines have one name.
    pub fn name_with_id(&self) -> String {
        format!("{} ({:.8})", self.name, self.id)
    }

    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        self.name.split(Self::JOINER)
    }

    /// `name` without the domains of its hosts. Host files, logs and the hosts themselves disagree on those.
    pub fn short_name(name: &str) -> String {
        let short = |host: &str| {
            let is_address = host.parse::<std::net::IpAddr>().is_ok();
            host.split('.').next().filter(|_| !is_address).unwrap_or(host).to_lowercase()
        };
        name.split(Self::JOINER).map(short).collect::<Vec<_>>().join(Self::JOINER)
    }

    pub fn is_unnamed(&self) -> bool {
        self.name == Self::UNNAMED
    }

    pub fn new(identity: &str, name: impl Into<String>) -> Self {
        Self { id: digest(format!("hiplab machine {identity}"), 16), name: name.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_gpu_four_times_is_not_four_gpus() {
        let gpus = |devices: &[usize]| Hardware {
            backend: BackendKind::Amd,
            devices: devices.to_vec(),
            ..Hardware::imported("AMD Instinct MI300X")
        };
        let (shared, four) = (gpus(&[0, 0, 0, 0]), gpus(&[0, 1, 2, 3]));
        assert_ne!(shared.key(), four.key());
        assert_eq!(
            shared.difference(&four).unwrap(),
            "1 × AMD Instinct MI300X as devices 0,0,0,0 against 4 × AMD Instinct MI300X"
        );
    }

    #[test]
    fn a_label_cannot_lead_out_of_the_store() {
        assert!(Hardware::imported("../../etc").key().starts_with("imported-etc-"));
    }
}
