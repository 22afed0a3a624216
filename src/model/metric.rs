//! Figures of a run other than its samples. A recording defines each one that it uses.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Bytes, Nanos, Percent, choice};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct MetricName(Cow<'static, str>);

impl MetricName {
    /// How long a case took in a run, including its set-up, its checks and, in lockstep, the other side's
    /// turn. It is used to estimate the cost of further runs, and is not judged.
    pub const WALL_TIME: Self = Self(Cow::Borrowed("wall_time"));
}

impl std::fmt::Display for MetricName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.0)
    }
}

choice! {
    /// Which way a metric improves.
    pub enum Better {
        Lower = "lower",
        Higher = "higher",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Metric {
    pub unit: Cow<'static, str>,
    pub better: Better,
}

impl Metric {
    /// The metrics that hiplab's own runs have.
    pub fn measured() -> impl Iterator<Item = (MetricName, Self)> {
        let judged = MetricKind::ALL.iter().map(|&kind| (kind.into(), kind.unit()));
        let all = judged.chain([(MetricName::WALL_TIME, "s")]);
        all.map(|(name, unit)| (name, Self { unit: unit.into(), better: Better::Lower }))
    }
}

choice! {
    /// The metrics that are judged beside a case's time.
    pub enum MetricKind {
        /// How much longer the slowest batch of a soak took than the usual one.
        Stall = "stall",
        /// How long the calls that queue one asynchronous operation take to return.
        Blocking = "blocking",
        /// The CPU time of all threads per second, which is how many CPUs are kept busy.
        CpuTime = "cpu_time",
        /// How much the memory in use grows with each operation.
        HostMemory = "host_memory",
        DeviceMemory = "device_memory",
    }
}

impl From<MetricKind> for MetricName {
    fn from(kind: MetricKind) -> Self {
        Self(kind.name().into())
    }
}

impl MetricKind {
    pub fn unit(self) -> &'static str {
        match self {
            Self::Stall | Self::Blocking => "ns",
            Self::CpuTime => "s/s",
            Self::HostMemory | Self::DeviceMemory => "B",
        }
    }

    /// The metric's name in reports.
    pub fn title(self) -> &'static str {
        match self {
            Self::Stall => "longest stall",
            Self::Blocking => "blocking time per operation",
            Self::CpuTime => "use of a CPU",
            Self::HostMemory => "host memory growth per operation",
            Self::DeviceMemory => "device memory growth per operation",
        }
    }

    /// "20.1 ms", "1.02 KiB" or "98%"
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Stall | Self::Blocking => Nanos(value).to_string(),
            Self::CpuTime => Percent(value).to_string(),
            Self::HostMemory | Self::DeviceMemory => Bytes(value.round() as u64).rounded(),
        }
    }
}
