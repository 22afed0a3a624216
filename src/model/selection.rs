//! Which cases were asked for. A recording keeps it, to tell "not asked for" from "gone".

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Bytes, CaseId, DataType, IdGlob, PlacementRequest, Rank, ReduceOp, choice};

choice! {
    /// How much to measure. Each profile holds every case of the one before.
    pub enum Profile {
        Quick = "quick",
        Standard = "standard",
        Full = "full",
    }
}

/// Values that replace a profile's own. An empty list leaves the profile's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Overrides {
    pub sizes: Vec<Bytes>,
    pub threads: Vec<usize>,
    pub dtypes: Vec<DataType>,
    pub ops: Vec<ReduceOp>,
    pub placement: PlacementRequest,
    pub root: Option<Rank>,
    pub rows: Option<u64>,
}

/// A filter like Criterion's: a regular expression that may match anywhere in the id.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct IdFilter(regex::Regex);

impl IdFilter {
    pub fn exact(id: &str) -> Result<Self, String> {
        format!("^{}$", regex::escape(id)).try_into()
    }
}

impl PartialEq for IdFilter {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl TryFrom<String> for IdFilter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        regex::Regex::new(&text).map(Self).map_err(|_| format!("`{text}` is not a regular expression"))
    }
}

impl From<IdFilter> for String {
    fn from(filter: IdFilter) -> Self {
        filter.0.as_str().to_owned()
    }
}

/// The cases of some profiles, each as the top 48 bits of the XXH3-64 hash of its id. The ids themselves would
/// take ten times the room, in each of a fleet's thousands of recordings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ProfileCases(BTreeMap<Profile, BTreeSet<u64>>);

impl ProfileCases {
    pub fn new(profiles: impl Iterator<Item = (Profile, Vec<CaseId>)>) -> Self {
        Self(profiles.map(|(profile, ids)| (profile, ids.iter().map(Self::hash_id).collect())).collect())
    }

    fn hash_id(id: &CaseId) -> u64 {
        xxh3_64(id.as_str().as_bytes()) >> 16
    }

    fn contains(&self, profile: Profile, id: &CaseId) -> bool {
        self.0.get(&profile).is_some_and(|hashes| hashes.contains(&Self::hash_id(id)))
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Selection {
    /// The profile that was asked for. Imports have none.
    pub profile: Option<Profile>,
    pub overrides: Overrides,
    /// The one suite of `cargo bench --bench SUITE`.
    pub suite: Option<String>,
    /// An id must match one of these, if there are any.
    pub globs: Vec<IdGlob>,
    pub filter: Option<IdFilter>,
    /// `--devices` and `--lib-dir` as they were given, for the command that measures a case again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lib_dir: Option<String>,
    /// The plan for this hardware may have left out ids that match these. Those are not missing
    /// against a recording that had another plan.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<IdGlob>,
    /// Ids that match these were asked for although the plan leaves them out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub beyond_plan: Vec<IdGlob>,
    /// Which of the recording's cases each smaller profile has, so that a run of that profile can miss them.
    #[serde(skip_serializing_if = "ProfileCases::is_empty")]
    pub smaller_profiles: ProfileCases,
    /// Ids that match these have since been removed from the suites. A migration sets this.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub retired: Vec<IdGlob>,
}

impl Selection {
    /// Whether the suite, the globs and the filter let `id` through.
    pub fn admits(&self, id: &CaseId) -> bool {
        self.suite.as_ref().is_none_or(|suite| id.suite() == suite)
            && (self.globs.is_empty() || self.globs.iter().any(|glob| glob.matches(id)))
            && self.filter.as_ref().is_none_or(|filter| filter.0.is_match(id.as_str()))
    }

    /// Whether this selection asked for `id`, a case that `origin` once produced.
    pub fn covers(&self, id: &CaseId, origin: &Self) -> bool {
        let is_retired = origin.retired.iter().any(|glob| glob.matches(id) && !self.retired.contains(glob));
        (self.profile >= origin.profile
            || self.profile.is_some_and(|own| origin.smaller_profiles.contains(own, id)))
            && !is_retired
            && self.overrides == origin.overrides
            && self.admits(id)
            && !self.may_have_left_out(id, origin)
    }

    /// Whether this selection's plan may have left `id` out. The globs of `left_out` also match ids that are
    /// planned. An id is known to be planned if `origin` had all those globs too, and still planned it.
    fn may_have_left_out(&self, id: &CaseId, origin: &Self) -> bool {
        let is_among = |globs: &[IdGlob]| globs.iter().any(|glob| glob.matches(id));
        let is_planned =
            self.left_out.iter().all(|glob| origin.left_out.contains(glob)) && !is_among(&origin.beyond_plan);
        is_among(&self.left_out) && !is_planned && !is_among(&self.beyond_plan)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selection_covers_only_what_it_would_have_planned() {
        let id = CaseId::new("window/size=4KiB");
        let of = |profile| Selection { profile: Some(profile), ..Selection::default() };
        let (quick, standard) = (of(Profile::Quick), of(Profile::Standard));
        assert!(standard.covers(&id, &quick) && quick.covers(&id, &quick));
        assert!(!quick.covers(&id, &standard));

        let other_suite = Selection { suite: Some("scatter".into()), ..quick.clone() };
        let other_glob = Selection { globs: vec!["*1MiB".parse().unwrap()], ..quick.clone() };
        let mut other_sizes = quick.clone();
        other_sizes.overrides.sizes = vec![Bytes(8)];
        for narrower in [other_suite, other_glob, other_sizes] {
            assert!(!narrower.covers(&id, &quick), "{narrower:?}");
        }
    }
}
