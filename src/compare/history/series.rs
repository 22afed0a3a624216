//! One case's time series on one machine, and its changes.

use std::sync::Arc;

use crate::compare::compact_summary::Level;
use crate::model::{CaseInfo, Percent};
use crate::stats;

/// A slowdown has ended if later changes have undone half of it, and have left less than this.
const RECOVERED_WITHIN: Percent = Percent(0.02);
/// A jump is measured from the median of at most this many points...
const MAX_POINTS: usize = 10;
/// ...and must be this many standard deviations of the series' noise.
const DEVIATIONS: f64 = 6.0;
/// Hosts have slow spells that a few quiet points do not show, so it must also be this large.
const MIN_JUMP: Percent = Percent(0.05);

#[derive(Clone, Copy, Debug)]
pub struct Point {
    /// The recording's position among those of its hardware.
    pub index: usize,
    pub level: Level,
}

#[derive(Clone, Debug)]
pub struct Change {
    /// The last recording before a step, or the first of a creep.
    pub from: usize,
    /// The first recording after a step, or the last of a creep.
    pub to: usize,
    pub change: Percent,
    /// Whether most nodes of a fleet changed like this.
    pub is_fleet_wide: bool,
}

/// One case on one machine.
#[derive(Clone, Debug)]
pub struct Series {
    pub info: Arc<CaseInfo>,
    /// None if the series spans machines that have few recordings each, or stands for a whole fleet.
    pub machine: Option<String>,
    pub points: Vec<Point>,
    pub steps: Vec<Change>,
    pub trends: Vec<Change>,
    /// Set if the newest point lies far from those before it. A step needs a second such point.
    pub jump: Option<Change>,
    /// Whether later recordings should have had the case, and lack it.
    pub has_stopped: bool,
    /// How many earlier points are left out, because the case then did other work.
    pub excluded_point_count: usize,
}

impl Series {
    pub(super) fn new(info: Arc<CaseInfo>, points: Vec<Point>) -> Self {
        Self {
            info,
            machine: None,
            points,
            steps: Vec::new(),
            trends: Vec::new(),
            jump: None,
            has_stopped: false,
            excluded_point_count: 0,
        }
    }

    /// Its steps, its creeps and its jump.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.lasting_changes().chain(&self.jump)
    }

    /// Its steps and its creeps.
    pub fn lasting_changes(&self) -> impl Iterator<Item = &Change> {
        self.steps.iter().chain(&self.trends)
    }

    /// Whether any slowdown among its lasting changes has not ended.
    pub fn is_still_slower(&self) -> bool {
        self.lasting_changes().filter(|slowdown| slowdown.change.0 > 0.0).any(|slowdown| {
            let since = self.lasting_changes().filter(|it| it.to >= slowdown.to);
            let left: f64 = since.map(|it| it.change.log()).sum();
            left >= RECOVERED_WITHIN.log().min(slowdown.change.log() / 2.0)
        })
    }

    /// Whether it has too few points to show a step, however large.
    pub fn is_too_short(&self) -> bool {
        self.points.len() < stats::MIN_POINT_COUNT
    }

    pub(super) fn logs(&self) -> Vec<f64> {
        self.points.iter().map(|point| point.level.log).collect()
    }

    /// `min_change` is a logarithm.
    pub(super) fn find_changes(&mut self, min_change: f64) {
        let points = &self.points;
        let min_deviation = stats::median(points.iter().map(|point| point.level.standard_error));
        let shape = stats::detect_changes(&self.logs(), min_change, min_deviation);
        let change = |from: usize, to: usize, log: f64| Change {
            from: points[from].index,
            to: points[to].index,
            change: Percent::from_log(log),
            is_fleet_wide: false,
        };
        self.steps = shape.steps.iter().map(|&(at, height)| change(at - 1, at, height)).collect();
        self.trends = shape
            .trends
            .iter()
            .map(|(stretch, total)| change(stretch.start, stretch.end - 1, *total))
            .collect();
        self.jump = find_jump(self, min_change, min_deviation);
    }
}

/// `min_change` and `min_deviation` are logarithms.
fn find_jump(series: &Series, min_change: f64, min_deviation: f64) -> Option<Change> {
    let (newest, earlier) =
        series.points.split_last().filter(|(_, it)| it.len() >= stats::MIN_POINT_COUNT)?;
    let logs: Vec<_> = earlier.iter().map(|point| point.level.log).collect();
    let since = series.steps.last().map_or(0, |step| earlier.partition_point(|point| point.index < step.to));
    let recent = &logs[since.max(logs.len().saturating_sub(MAX_POINTS))..];
    let previous = recent.last()?;
    let deviation = stats::estimate_local_variance(&logs, min_deviation.powi(2)).0.sqrt().max(min_deviation);
    let min_jump = min_change.max(MIN_JUMP.log()).max(DEVIATIONS * deviation);
    let change = newest.level.log - stats::median(recent.iter().copied());
    // A creep also moves away from the median, but stays close to the previous point.
    (change.abs() > min_jump && (newest.level.log - previous).abs() > min_jump).then(|| Change {
        from: earlier[earlier.len() - 1].index,
        to: newest.index,
        change: Percent::from_log(change),
        is_fleet_wide: false,
    })
}
