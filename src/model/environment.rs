//! What may differ between comparable recordings: the things people change on purpose.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Bytes;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Environment {
    /// Driver, kernel, CPU and the like.
    pub system: BTreeMap<String, String>,
    /// Environment variables from the allow-list.
    pub settings: BTreeMap<String, String>,
    /// The files that settings name, by the setting's name, and the libraries' default configuration files, by
    /// their paths.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, SettingFile>,
    pub libraries: Vec<Library>,
    /// Every library that workers had mapped, such as HSA and comgr, except the C library. These entries have
    /// no versions, and their paths are those by which they were found.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mapped: Vec<Library>,
    /// One entry for each logical device.
    pub gpus: Vec<Gpu>,
    /// The share of the machine's CPU time that other programs used during the recording.
    #[serde(default)]
    pub foreign_load: Option<f64>,
    #[serde(default)]
    pub warnings: Vec<Warning>,
}

impl Environment {
    /// The entry of `system` that names the format which a recording was imported from.
    pub const IMPORTED_FROM: &str = "imported from";
    /// The value in `settings` of a variable that may be a secret.
    pub const HIDDEN: &str = "(hidden)";
    /// The prefixes of the variables of the network transports below the collective library.
    pub const TRANSPORT_PREFIXES: [&str; 8] =
        ["UCX_", "UCC_", "FI_", "OFI_", "IBV_", "MLX5_", "RDMAV_", "SHARP_"];

    /// The kernel driver's version or, where that is not known, the runtime's.
    pub fn driver(&self) -> &str {
        self.system
            .get("driver")
            .or(self.libraries.first().map(|runtime| &runtime.version))
            .map_or("unknown", String::as_str)
    }

    /// The mapped files other than `libraries` that both environments have in different builds, each as its
    /// name and its two builds.
    pub fn changed_dependencies<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a str, [String; 2])> {
        let is_unmatched = |library: &&Library, among: &Self| {
            among.libraries.iter().chain(&among.mapped).all(|known| known.sha256 != library.sha256)
        };
        let is_dependency = |own: &&Library| self.libraries.iter().all(|known| known.sha256 != own.sha256);
        self.mapped.iter().filter(is_dependency).filter(move |own| is_unmatched(own, other)).filter_map(
            move |own| {
                let theirs = other
                    .mapped
                    .iter()
                    .find(|theirs| theirs.name == own.name && is_unmatched(theirs, self))?;
                Some((own.name.as_str(), [own.build(), theirs.build()]))
            },
        )
    }

    /// The name of a difference that can reach any work on a GPU: the driver, the kernel, the
    /// runtime or a setting of it. The collective library, its transports and their settings cannot.
    pub fn change_below_the_libraries(&self, other: &Self) -> Option<String> {
        let is_collective = |name: &str| {
            name.to_ascii_lowercase().contains("ccl")
                || Self::TRANSPORT_PREFIXES.iter().any(|it| name.starts_with(it))
        };
        let (own, theirs) = (self.entries(), other.entries());
        let facts = self.system.keys().chain(other.system.keys()).filter(|name| {
            let name = name.to_ascii_lowercase();
            name == "kernel" || ["driver", "runtime", "rocm"].iter().any(|word| name.contains(word))
        });
        let libraries = self.libraries.iter().chain(&other.libraries).map(|library| &library.name);
        let names = facts.chain(libraries).chain(self.settings.keys()).chain(other.settings.keys());
        let changed = names.filter(|name| own.get(*name) != theirs.get(*name)).map(String::as_str);
        let mut changed = changed.chain(self.changed_dependencies(other).map(|(name, _)| name));
        changed.find(|name| !is_collective(name)).map(str::to_owned)
    }

    /// Everything worth comparing, as a name and a value.
    pub fn entries(&self) -> BTreeMap<String, String> {
        let libraries = self
            .libraries
            .iter()
            .map(|library| (library.name.clone(), format!("{} ({})", library.version, library.build())));
        let files = self
            .files
            .iter()
            .map(|(name, file)| (format!("contents of {name}"), file.sha256.chars().take(8).collect()));
        self.system.clone().into_iter().chain(libraries).chain(self.settings.clone()).chain(files).collect()
    }
}

/// A file that steers a library. Its content may hold a secret, and is not recorded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SettingFile {
    pub path: String,
    pub sha256: String,
}

/// A shared library that a worker had mapped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Library {
    pub name: String,
    pub path: String,
    pub version: String,
    pub sha256: String,
}

impl Library {
    /// The start of the library's hash, which identifies its build.
    fn build(&self) -> String {
        self.sha256.chars().take(8).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Gpu {
    pub name: String,
    pub architecture: String,
    pub uuid: String,
    pub pci_address: String,
    pub memory: Bytes,
    pub last_level_cache: Bytes,
    pub multiprocessors: usize,
    /// Whether its memory is the host's.
    #[serde(rename = "integrated", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_integrated: bool,
}

impl Gpu {
    /// Whether this is a desktop CPU's integrated GPU, on a machine that also has a discrete one. RCCL has no
    /// code for such a GPU. An MI300A is integrated too, but then all of `gpus` are.
    pub fn is_incidental_among(&self, gpus: &[Self]) -> bool {
        self.is_integrated && gpus.iter().any(|gpu| !gpu.is_integrated)
    }

    /// The GPU's PCI address without the function, which the partitions of a GPU share.
    pub fn card(&self) -> &str {
        self.pci_address.rsplit_once('.').map_or(&self.pci_address, |(card, _)| card)
    }
}

/// Something about the machine that may distort its figures.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Warning {
    pub cause: String,
    pub remedy: String,
}

impl Warning {
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause: cause.into(), remedy: remedy.into() }
    }
}

impl std::fmt::Display for Warning {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}; {}", self.cause, self.remedy)
    }
}
