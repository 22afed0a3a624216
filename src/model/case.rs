//! What a recording says about a case, so that judging needs no knowledge of suites.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Bytes, CaseId, Clock, DeviceId, Nanos, Route, Setting};

/// An operation that takes longer than this is not dominated by the latency of starting it.
const LONG: Nanos = Nanos(20_000.0);
/// Many small calls take long too, so by the host clock an operation must also be this large.
const BULK: Bytes = Bytes::mib(4);

/// The description of a case, without its results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CaseInfo {
    pub id: CaseId,
    pub work: Work,
    pub axes: Axes,
    /// Absent where an imported tool does not say what it measures.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<Route>,
    /// Absent where an imported tool does not say how it times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock: Option<Clock>,
    /// Whether it is one of a scan's many sizes.
    #[serde(rename = "scan", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_scan: bool,
    /// Present where its suite, and not Criterion, says how it is sampled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fixed_samples: Option<FixedSamples>,
    /// Things a reader should know, such as the link type.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub facts: BTreeMap<String, String>,
}

impl CaseInfo {
    /// The key in `facts` for the kinds of link that a copy crosses.
    pub const LINK: &str = "link";
    /// The key in `facts` for each such link's line rate in one direction, as the driver states it.
    pub const LINK_RATE: &str = "link_rate";
    /// A tool that gives a rate and no size is recorded as the time that this much would take.
    pub const NOMINAL_BYTES: Bytes = Bytes(1_000_000_000);

    /// A case of which only the name is known.
    pub fn named(id: CaseId) -> Self {
        Self {
            id,
            work: Work::default(),
            axes: Axes::default(),
            route: None,
            clock: None,
            is_scan: false,
            fixed_samples: None,
            facts: BTreeMap::new(),
        }
    }

    /// Whether it has few samples and few runs, so that only a large change of its time can show.
    pub fn is_brief(&self) -> bool {
        self.is_scan || self.fixed_samples.is_some()
    }

    /// The name of the size series that this case belongs to: its id without the size.
    pub fn series(&self) -> &str {
        let id = self.id.as_str();
        match (self.axes.size, id.rsplit_once('/')) {
            (Some(_), Some((series, _))) => series,
            _ => id,
        }
    }

    /// The bytes behind the rate that people quote, which for a collective is busbw. With one rank
    /// that is zero, so algbw stands in.
    pub fn rated_bytes(&self) -> Option<f64> {
        Some(self.work.bytes?.0 as f64 * self.work.bus_factor.filter(|&factor| factor > 0.0).unwrap_or(1.0))
    }

    /// The label that goes before the quoted rate: "busbw ", "algbw " or nothing.
    pub fn rate_label(&self) -> &'static str {
        self.work.bus_factor.map_or("", |factor| if factor > 0.0 { "busbw " } else { "algbw " })
    }

    /// Whether moving the data dominates an operation's `time`, and not the calls that start it.
    pub fn is_long(&self, time: Nanos) -> bool {
        time.0 > LONG.0
            && (self.clock == Some(Clock::Device) || self.axes.size.or(self.work.bytes) >= Some(BULK))
    }

    /// Whether it is long work that the host has no part in, so that no host can excuse a slowdown.
    pub fn is_long_among_devices(&self, time: Nanos) -> bool {
        self.route.is_some_and(Route::stays_among_devices) && self.is_long(time)
    }

    /// Whether its tool gave a rate and no size, so that its time is only that of a nominal amount.
    pub fn has_only_a_rate(&self) -> bool {
        self.work.bytes == Some(Self::NOMINAL_BYTES) && self.axes.size.is_none()
    }

    /// Whether times of the two can be compared.
    pub fn same_work(&self, other: &Self) -> bool {
        self.work.bytes == other.work.bytes
            && self.work.batch == other.work.batch
            && self.work.revision == other.work.revision
            && self.axes.rank_map == other.axes.rank_map
            && self.setting_differences(other).is_empty()
    }

    /// Each setting that differs, like "graph: 20 against graph: 0". There is none if either case's settings
    /// are unknown.
    pub fn setting_differences(&self, other: &Self) -> Vec<String> {
        let (Some(ours), Some(theirs)) = (&self.work.settings, &other.work.settings) else {
            return Vec::new();
        };
        let difference = |setting: &Setting| {
            let [ours, theirs] =
                [ours, theirs].map(|all| all.get(setting).map_or(setting.default_value(), String::as_str));
            (ours != theirs).then(|| format!("{setting}: {ours} against {setting}: {theirs}"))
        };
        Setting::ALL.iter().filter_map(difference).collect()
    }
}

/// How many samples each run takes, whatever the profile is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FixedSamples {
    pub samples: u32,
    /// The number of batches in each sample.
    pub batches: u32,
}

/// What one operation does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Work {
    /// Useful bytes: the rate (for a collective, algbw) is this over the time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<Bytes>,
    /// Operations in one Criterion iteration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<u32>,
    /// Bytes really copied, where an algorithm may copy more than is useful.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved: Option<Bytes>,
    /// How many equal transfers run at once and share `bytes`, if more than one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transfers: Option<u32>,
    /// busbw over algbw, for a collective.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bus_factor: Option<f64>,
    /// Present where hiplab has changed how it measures the case, in a way that changes its time. Times of
    /// different revisions are not compared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u32>,
    /// An imported tool's settings that are not at their defaults. Absent where it does not show them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<BTreeMap<Setting, String>>,
}

/// The roles that parts of the id play.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Axes {
    /// The size asked for, which is the id's last segment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<Bytes>,
    /// The size used, where it had to be rounded down to whole elements for each rank.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effective_size: Option<Bytes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<DeviceId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub destination: Option<DeviceId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threads: Option<usize>,
    /// The device of each rank.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rank_map: Vec<DeviceId>,
    /// Keys that choose a method. Cases that differ only in these do the same job, and compete.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub method: Vec<String>,
}
