//! One case over the nodes of a fleet: which changes are every node's, and which are one node's own.

use std::collections::BTreeMap;

use super::series::{Change, Point, Series};
use crate::compare::compact_summary::Level;
use crate::model::{Percent, Recording, by_day};
use crate::stats;

/// A fleet has thousands of series, of which some would step by chance. So a node's own change must also be
/// this many standard deviations of the median node's noise from day to day.
const DEVIATIONS: f64 = 4.0;
/// Noise can misplace a node's step by this many days.
const NEARBY_DAYS: usize = 2;
/// A node's level on each side of a step is the median of up to this many recordings.
const LEVEL_WINDOW: usize = 5;
/// A node's change counts as the fleet's if it is up to twice as large, or exceeds it by up to this much.
const MIN_EXCESS: Percent = Percent(0.05);

/// A node, and its recordings on either side of a step.
type Follower<'a> = (&'a Series, [usize; 2]);

/// The day of each recording, from 0.
pub struct Days(Vec<usize>);

impl Days {
    pub fn new(recordings: &[Recording]) -> Self {
        let mut days = vec![0; recordings.len()];
        for (day, indices) in
            by_day((0..recordings.len()).collect(), |&index| recordings[index].time).into_iter().enumerate()
        {
            indices.into_iter().for_each(|index| days[index] = day);
        }
        Self(days)
    }

    pub fn get_day(&self, index: usize) -> usize {
        self.0[index]
    }

    /// Finds the changes of each of `nodes`, and gives the series of their usual node.
    pub fn find_changes(&self, nodes: &mut [Series], threshold: Percent) -> Series {
        let mut fleet = self.build_median_series(nodes);
        fleet.find_changes(threshold.log());
        fleet.steps.retain(|step| {
            let (followers, measured_count) = self.find_followers(step, nodes);
            followers.len() > 1 && 2 * followers.len() > measured_count
        });
        fleet.trends.retain(|_| nodes.len() > 2);
        let changes = fleet.steps.iter_mut().chain(&mut fleet.trends).chain(&mut fleet.jump);
        changes.for_each(|change| change.is_fleet_wide = true);

        let noise = stats::median(
            nodes.iter().map(|node| stats::estimate_local_variance(&node.logs(), 0.0).0.sqrt()),
        );
        for node in nodes {
            node.find_changes(threshold.log().max(DEVIATIONS * noise));
            let is_near =
                |own: &Change, shared: &&Change| self.0[own.to].abs_diff(self.0[shared.to]) <= NEARBY_DAYS;
            for step in &mut node.steps {
                step.is_fleet_wide =
                    fleet.steps.iter().any(|shared| is_near(step, &shared) && is_similar(step, shared));
            }
            if let Some((own, shared)) = node.jump.as_mut().zip(fleet.jump.as_ref()) {
                own.is_fleet_wide = is_similar(own, shared);
            }
            for trend in &mut node.trends {
                trend.is_fleet_wide =
                    fleet.trends.iter().chain(&fleet.steps).any(|shared| is_similar(trend, shared));
            }
        }
        fleet
    }

    /// The series of the median node. Each node's own level is subtracted first, so that a node that joins or
    /// leaves makes no step.
    fn build_median_series(&self, nodes: &[Series]) -> Series {
        let levels: Vec<_> = nodes.iter().map(|node| stats::median(node.logs())).collect();
        let (center, mut days) = (stats::median(levels.iter().copied()), BTreeMap::<_, Vec<_>>::new());
        for (node, level) in nodes.iter().zip(levels) {
            node.points.iter().for_each(|point| {
                days.entry(self.0[point.index]).or_default().push((point, point.level.log - level))
            });
        }
        let point = |day: Vec<(&Point, f64)>| Point {
            index: day.iter().map(|(point, _)| point.index).min().unwrap_or(0),
            level: Level {
                log: center + stats::median(day.iter().map(|(_, offset)| *offset)),
                standard_error: stats::median(day.iter().map(|(point, _)| point.level.standard_error))
                    / (day.len() as f64).sqrt(),
                runs: day.len(),
            },
        };
        let points = days.into_values().map(point).collect();
        let has_stopped = nodes.iter().all(|node| node.has_stopped);
        Series { has_stopped, ..Series::new(nodes[0].info.clone(), points) }
    }

    /// The nodes that moved by half of the fleet's `step` or more, and how many were measured on both sides
    /// of it.
    pub fn find_followers<'a>(&self, step: &Change, nodes: &'a [Series]) -> (Vec<Follower<'a>>, usize) {
        let follows = |node: &'a Series| {
            let (before, after) = node
                .points
                .split_at(node.points.partition_point(|point| self.0[point.index] < self.0[step.to]));
            let sides = [before.last()?.index, after.first()?.index];
            let level = |side: &[Point]| stats::median(side.iter().map(|point| point.level.log));
            let change = level(&after[..after.len().min(LEVEL_WINDOW)])
                - level(&before[before.len().saturating_sub(LEVEL_WINDOW)..]);
            Some((change / step.change.log() >= 0.5).then_some((node, sides)))
        };
        let measured_count: Vec<_> = nodes.iter().filter_map(follows).collect();
        (measured_count.iter().flatten().copied().collect(), measured_count.len())
    }
}

fn is_similar(own: &Change, shared: &Change) -> bool {
    let [own, shared] = [own, shared].map(|change| change.change.log());
    own * shared > 0.0 && own.abs() - shared.abs() <= shared.abs().max(MIN_EXCESS.log())
}
