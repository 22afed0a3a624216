//! How one run of a case went.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{MetricName, Nanos, choice};

/// What one fresh process found for one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Run {
    /// The run's position in its recording, from 0.
    pub index: u32,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Measured(Figures),
    /// The case was skipped for this reason.
    Skipped(String),
    Failed(Failure),
}

impl Outcome {
    pub fn measured(samples: Vec<Nanos>) -> Self {
        Self::Measured(Figures { samples, ..Figures::default() })
    }

    pub fn failed(kind: FailureKind, message: impl Into<String>) -> Self {
        Self::Failed(Failure::new(kind, message))
    }

    pub fn figures(&self) -> Option<&Figures> {
        match self {
            Self::Measured(figures) => Some(figures),
            _ => None,
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) => Some(failure),
            _ => None,
        }
    }

    pub fn skip_reason(&self) -> Option<&str> {
        match self {
            Self::Skipped(reason) => Some(reason),
            _ => None,
        }
    }
}

/// What a run measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Figures {
    /// Time per operation, one figure for each Criterion sample.
    pub samples: Vec<Nanos>,
    /// Where threads share the work: the slowest thread's own time, for each sample.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub slowest_thread: Vec<Nanos>,
    /// Other figures of the whole run. The recording's `metrics` gives their units.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<MetricName, f64>,
}

choice! {
    pub enum FailureKind {
        Corrupt = "corrupt",
        Crashed = "crashed",
        TimedOut = "timed_out",
        DeviceError = "device_error",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind.name().replace('_', " "), self.message)
    }
}
