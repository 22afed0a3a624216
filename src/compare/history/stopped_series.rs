//! Whether the newest recordings show that a series has stopped.

use std::collections::HashMap;

use super::series::{Point, Series};
use crate::compare::machine_grouping::WEEK;
use crate::model::Recording;

/// The recordings of one kind of hardware, oldest first, and each machine's positions among them.
pub(super) struct RecordingIndex<'a> {
    all: &'a [Recording],
    indices: Vec<usize>,
    by_machine: HashMap<&'a str, Vec<usize>>,
}

impl<'a> RecordingIndex<'a> {
    pub fn new(all: &'a [Recording]) -> Self {
        let mut by_machine = HashMap::<_, Vec<_>>::new();
        for (index, recording) in all.iter().enumerate() {
            by_machine.entry(recording.machine.id.as_str()).or_default().push(index);
        }
        Self { all, indices: (0..all.len()).collect(), by_machine }
    }

    /// Whether the series has missed more of the recordings that asked for it than it ever did before, or has
    /// been silent for over a week and twice its longest pause. With no machine, all recordings count.
    pub fn has_stopped(&self, series: &Series, machine: Option<&str>) -> bool {
        series
            .points
            .last()
            .is_some_and(|last| self.is_missed(series, last, machine) || self.is_overdue(series, last))
    }

    fn is_missed(&self, series: &Series, last: &Point, machine: Option<&str>) -> bool {
        let (own, indices) =
            (&self.all[last.index], machine.map_or(&self.indices, |id| &self.by_machine[id]));
        let find_offset = |point: &Point| indices.partition_point(|&index| index < point.index);
        let misses = |absent: &[usize]| {
            absent
                .iter()
                .filter(|&&index| self.all[index].selection.covers(&series.info.id, &own.selection))
                .count()
        };
        let missed = misses(&indices[find_offset(last) + 1..]);
        let gaps =
            series.points.windows(2).map(|pair| &indices[find_offset(&pair[0]) + 1..find_offset(&pair[1])]);
        // Another tool's logs do not say what was asked for, so only their rhythm shows it.
        missed > 0 && gaps.map(misses).max().map_or(own.sampling.is_some(), |max_gap| missed > max_gap)
    }

    fn is_overdue(&self, series: &Series, last: &Point) -> bool {
        let between = |from: usize, to: usize| self.all[to].time.duration_since(self.all[from].time);
        let silence = between(last.index, self.all.len() - 1);
        silence > WEEK
            && series.points.windows(2).all(|pair| silence > 2 * between(pair[0].index, pair[1].index))
    }
}
