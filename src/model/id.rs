//! Case ids, and the globs that select them.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::DeviceId;

/// The name of one benchmark: `suite/key=value/…`. A size, where there is one, comes last.
/// Imported cases keep their tool's names, so a segment need not have a key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CaseId(String);

impl CaseId {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// This id with one more axis.
    pub fn with(&self, key: &str, value: impl Display) -> Self {
        Self(format!("{}/{key}={value}", self.0))
    }

    /// This id with one more axis if there is a value, and otherwise unchanged.
    pub fn with_any(&self, key: &str, value: Option<impl Display>) -> Self {
        value.map_or_else(|| self.clone(), |value| self.with(key, value))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn segments(&self) -> std::str::Split<'_, char> {
        self.0.split('/')
    }

    pub fn suite(&self) -> &str {
        self.segments().next().unwrap_or_default()
    }

    /// The value of the axis `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.segments().find_map(|segment| segment.strip_prefix(key)?.strip_prefix('='))
    }

    /// A seed of this case's own, which depends on `seed` too.
    pub fn seed(&self, seed: u64) -> u64 {
        self.0.bytes().fold(seed, |seed, byte| fastrand::Rng::with_seed(seed ^ u64::from(byte)).u64(..))
    }

    /// The GPU that a segment like `device=3` or `gpu3` names.
    pub fn named_gpu(&self) -> Option<DeviceId> {
        self.segments().find_map(Self::gpu_in)
    }

    /// The GPU that one segment names, by a key of hiplab's or of an imported tool's.
    pub fn gpu_in(segment: &str) -> Option<DeviceId> {
        let number = |key| segment.strip_prefix(key)?.trim_start_matches('=').parse().ok();
        ["device", "gpu", "dev", "column"].into_iter().find_map(number).map(DeviceId)
    }
}

impl Display for CaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Selects the ids it matches and everything below them. `*` crosses `/`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct IdGlob(glob::Pattern);

impl IdGlob {
    pub fn exact(id: &CaseId) -> Self {
        Self(glob::Pattern::new(&glob::Pattern::escape(id.as_str())).expect("an escaped pattern is valid"))
    }

    pub fn matches(&self, id: &CaseId) -> bool {
        let id = id.as_str();
        self.0.matches(id) || id.match_indices('/').any(|(end, _)| self.0.matches(&id[..end]))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

impl FromStr for IdGlob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut single = text.trim_end_matches('/').to_owned();
        while single.contains("**") {
            single = single.replace("**", "*");
        }
        let pattern = glob::Pattern::new(&single);
        pattern.map(Self).map_err(|error| format!("`{text}` is not a glob: {}", error.msg))
    }
}

impl TryFrom<String> for IdGlob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<IdGlob> for String {
    fn from(glob: IdGlob) -> Self {
        glob.as_str().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_cross_slashes_and_select_what_is_below() {
        let id = CaseId::new("reduce_scatter").with("ranks", 16).with("size", "4KiB");
        let matches = |glob: &str| glob.parse::<IdGlob>().unwrap().matches(&id);
        for glob in ["*", "reduce_scatter", "reduce_scatter/", "*4KiB", "*/ranks=16", "red**KiB"] {
            assert!(matches(glob), "{glob}");
        }
        for glob in ["scatter", "scatter/*", "reduce", "*/ranks=1"] {
            assert!(!matches(glob), "{glob}");
        }
        assert_eq!(id.get("ranks"), Some("16"));
        assert_eq!(id.get("rank"), None);
    }
}
