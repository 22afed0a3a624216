//! What a project has decided about its cases: their thresholds, which slowdowns it accepts, and which cases
//! not to judge.

use std::fmt;

use jiff::civil::Date;

use super::{CaseId, IdGlob, MetricKind, Percent};

/// A known slowdown, which does not fail the gate while it stays within its bound.
#[derive(Clone, Debug)]
pub struct Acceptance {
    pub cases: IdGlob,
    pub up_to: Allowed,
    pub reason: String,
    /// The last day on which it holds.
    pub until: Option<Date>,
    pub has_ended: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allowed {
    MoreTime(Percent),
    /// A metric may reach this value, in the metric's unit.
    Metric(MetricKind, f64),
}

/// "up to 30% until 2027-01-31: the fix for a hang costs this"
impl fmt::Display for Acceptance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.up_to {
            Allowed::MoreTime(change) => write!(f, "up to {change}")?,
            Allowed::Metric(kind, value) => write!(f, "for {kind} up to {}", kind.show(value))?,
        }
        self.until.iter().try_for_each(|last_day| write!(f, " until {last_day}"))?;
        write!(f, ": {}", self.reason)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// The threshold for cases that no glob of `thresholds` matches.
    pub threshold: Option<Percent>,
    pub thresholds: Vec<(IdGlob, Percent)>,
    /// The times of these cases are not judged. Wrong data in them still fails the gate.
    pub ignore: Vec<IdGlob>,
    pub accepted: Vec<Acceptance>,
    /// The share of the cases that a pass must have decided.
    pub min_decided: Option<Percent>,
}

impl Policy {
    /// The threshold of a case. Of several matching globs, the longest decides.
    pub fn threshold_of(&self, id: &CaseId) -> Option<Percent> {
        let matching = self.thresholds.iter().filter(|(glob, _)| glob.matches(id));
        matching
            .max_by_key(|(glob, _)| glob.as_str().len())
            .map(|(_, threshold)| *threshold)
            .or(self.threshold)
    }

    pub fn ignores(&self, id: &CaseId) -> bool {
        self.ignore.iter().any(|glob| glob.matches(id))
    }
}
