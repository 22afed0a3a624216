//! Recordings that are too old to represent their nodes.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::compare::diagnostics::is_older;
use crate::compare::machine_grouping::WEEK;
use crate::compare::summary::Summary;
use crate::model::{Recording, count};

const DAY: SignedDuration = SignedDuration::from_hours(24);
/// After 18 months, a recording says nothing of a machine, whatever its fleet has done.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(548 * 24);

fn format_duration(duration: SignedDuration) -> String {
    match duration.as_hours() as usize {
        hours if duration < 2 * DAY => count(hours, "hour"),
        hours => count(hours / 24, "day"),
    }
}

/// When a fleet was last measured. This is about the upper quartile of the times, so that measuring one node
/// again does not move it.
fn find_fleet_time(times: impl Iterator<Item = Timestamp>) -> Option<Timestamp> {
    let mut times: Vec<_> = times.collect();
    times.sort_unstable();
    times.get((3 * times.len().saturating_sub(1) / 4).max(times.len() / 2)).copied()
}

pub(super) struct StalenessCheck {
    now: Timestamp,
    fleet_time: Timestamp,
    /// The value of `--max-age`, which replaces both default limits.
    max_age: Option<Duration>,
}

impl StalenessCheck {
    pub fn new(times: impl Iterator<Item = Timestamp>, max_age: Option<Duration>) -> Self {
        let now = Timestamp::now();
        Self { now, fleet_time: find_fleet_time(times).map_or(now, |time| time.min(now)), max_age }
    }

    /// Why `metadata` is stale, if it is.
    pub fn check_age(&self, metadata: &Recording) -> Option<String> {
        let [age, lag] = [self.now, self.fleet_time].map(|time| time.duration_since(metadata.time));
        let why = match self.max_age {
            Some(max) if age.is_positive() && age.unsigned_abs() > max => {
                format!("{} ago, which is over --max-age", format_duration(age))
            }
            None if lag > WEEK => format!("{} before the other nodes", format_duration(lag)),
            None if age > MAX_AGE => format!("{} ago", format_duration(age)),
            _ => return None,
        };
        Some(format!("it is stale: it was measured on {}, {why}", metadata.time.strftime("%F")))
    }

    /// A note if the whole fleet's figures are old.
    pub fn note(&self) -> Option<String> {
        let age = self.now.duration_since(self.fleet_time);
        (self.max_age.is_none() && age > WEEK).then(|| {
            format!("these figures are {} old; --max-age sets how old they may be", format_duration(age))
        })
    }

    /// Why `before` cannot serve as the base for `after`, if it cannot.
    pub fn check_base(&self, before: &Recording, after: &Recording) -> Option<String> {
        let gap = after.time.duration_since(before.time);
        let too_old = (self.max_age.is_none() && gap > MAX_AGE)
            .then(|| format!("its base is stale: it was measured {} earlier", format_duration(gap)));
        let is_swapped = is_older(after, before);
        too_old.or(is_swapped.then(|| {
            "its head is older than its base: the sides are swapped, or it was not measured again".to_owned()
        }))
    }
}

/// Removes from `before` the nodes that left a baseline's fleet over a week ago, and returns a note if there
/// are any. Until then, each comparison reports them as missing.
pub fn retire_machines(before: &mut Vec<Vec<Summary>>, after: &[Vec<Summary>]) -> Option<String> {
    let newest = |recordings: &[Summary]| recordings.last().map(|summary| summary.metadata.time);
    let find_fleet_time = find_fleet_time(before.iter().filter_map(|recordings| newest(recordings)))?;
    let present: std::collections::HashSet<_> =
        after.iter().flatten().map(|it| &it.metadata.machine.name).collect();
    let has_left = |recordings: &mut Vec<Summary>| {
        let is_behind = newest(recordings).is_some_and(|time| find_fleet_time.duration_since(time) > WEEK);
        is_behind && !present.contains(&recordings[0].metadata.machine.name)
    };
    let names: Vec<_> = before
        .extract_if(.., has_left)
        .map(|recordings| recordings[0].metadata.machine.name.clone())
        .collect();
    (!names.is_empty()).then(|| {
        format!(
            "the baseline has had nothing for over {} from these, which count as retired: {}",
            format_duration(WEEK),
            names.join(", ")
        )
    })
}
