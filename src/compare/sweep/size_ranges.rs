//! Cutting a series into bands of sizes that each have one winner, or none.

use std::ops::Range;

use super::swept_case::{SweepEntry, SweptCase};
use crate::compare::error_budget::MARGIN;
use crate::model::Percent;

/// Two combinations differ if they are this many standard errors apart, and more than the threshold.
const CLEAR_GAP: f64 = 2.0;

#[derive(Clone, Debug)]
pub struct SizeBand {
    /// Positions in the series.
    pub cases: Range<usize>,
    pub winner: Option<usize>,
    /// The other combinations that do as well as the winner throughout the band.
    pub equals: Vec<usize>,
    /// The most time that any combination could save at any of its sizes.
    pub max_saving: Percent,
    /// Whether there is no winner, and yet one could save more than an unchanged case may differ by.
    pub is_undecided: bool,
}

/// The combinations that beat the default, and that no other one clearly beats.
fn find_contenders(case: &SweptCase) -> Vec<usize> {
    let entries = case.entries.iter().enumerate().filter_map(|(index, entry)| Some((index, entry.as_ref()?)));
    let winners: Vec<_> = entries.filter(|(_, entry)| entry.beats_default).collect();
    let clearly_beats = |one: &SweepEntry, other: &SweepEntry| {
        let error = one.estimate.standard_error.hypot(other.estimate.standard_error);
        other.estimate.value - one.estimate.value > one.threshold.max(CLEAR_GAP * error)
    };
    let unbeaten =
        winners.iter().filter(|(_, entry)| !winners.iter().any(|(_, it)| clearly_beats(it, entry)));
    unbeaten.map(|(index, _)| *index).collect()
}

/// A band goes on for as long as one combination stays a contender. Among equals, chance would
/// otherwise name another winner at every size.
pub(super) fn split_into_ranges(cases: &[SweptCase]) -> Vec<SizeBand> {
    let contenders: Vec<_> = cases.iter().map(find_contenders).collect();
    let (mut bands, mut start) = (Vec::new(), 0);
    while start < cases.len() {
        let (mut lasting, mut end) = (contenders[start].clone(), start + 1);
        while let Some(next) = contenders.get(end) {
            let still: Vec<_> = lasting.iter().copied().filter(|it| next.contains(it)).collect();
            if still.is_empty() && !(lasting.is_empty() && next.is_empty()) {
                break;
            }
            (lasting, end) = (still, end + 1);
        }
        let total = |&index: &usize| -> f64 {
            cases[start..end]
                .iter()
                .filter_map(|case| Some(case.entries[index].as_ref()?.estimate.value))
                .sum()
        };
        lasting.sort_by(|a, b| total(a).total_cmp(&total(b)));
        let mut ranked = lasting.into_iter();
        let entries = || cases[start..end].iter().flat_map(SweptCase::measured);
        let winner = ranked.next();
        let may_hide_winner =
            |entry: &SweepEntry| -entry.interval[0].log() > MARGIN.log().max(entry.threshold);
        bands.push(SizeBand {
            cases: start..end,
            winner,
            equals: ranked.collect(),
            max_saving: Percent(entries().map(|entry| -entry.interval[0].0).fold(0.0, f64::max)),
            is_undecided: winner.is_none() && entries().any(may_hide_winner),
        });
        start = end;
    }
    bands
}
