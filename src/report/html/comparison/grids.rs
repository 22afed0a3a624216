//! What the grids of links and of methods share: their order, their titles and their shaded cells.

use std::cmp::Reverse;

use super::View;
use crate::compare::{Basis, CaseVerdict};
use crate::model::Nanos;
use crate::report::html::document::{Cell, GridCell};
use crate::report::layout::Table;

pub const ELSEWHERE: &str = "the list of all cases has their figures";
/// The lightest shade is for a case that reaches this share of the best speed, or less.
const LIGHTEST: f64 = 0.5;

pub fn title<R, C>(view: &View, table: &Table<R, C>) -> String {
    view.titles.series(&table.name)
        + &table.size.map_or(String::new(), |size| format!(", {}", size.rounded()))
}

/// Worst first, and then those of the largest size and with the most cases.
pub fn ranked<R, C: Ord + Copy>(view: &View, mut tables: Vec<Table<R, C>>) -> Vec<Table<R, C>> {
    let urgency = |case: usize| view.comparison.cases[case].overall_verdict().min(CaseVerdict::Inconclusive);
    tables.sort_by_cached_key(|it| {
        (it.cases().map(urgency).min(), Reverse(it.size), Reverse(it.cases().count()))
    });
    tables
}

/// `words` gives the figure and the aside for the head's time. `best` is the time of the deepest shade.
pub fn cell(
    view: &View,
    position: usize,
    best: Option<Nanos>,
    words: impl FnOnce(Nanos) -> (String, String),
) -> Cell {
    let case = &view.comparison.cases[position];
    let badge = view.badge(case);
    let (figure, aside) = case.head_time().map_or((badge.word.to_owned(), String::new()), words);
    let speed =
        best.zip(case.head_time()).map(|(best, time)| (best.0 / time.0 - LIGHTEST) / (1.0 - LIGHTEST));
    let has_changed = case.time.verdict.is_change() || case.time.basis == Basis::Unconfirmed;
    let change = case.change().filter(|_| has_changed).map(|change| format!("{change:+}"));
    let is_odd = view.odd.contains(&case.info.id);
    Cell::Grid(GridCell {
        to: view.anchor(position),
        figure,
        aside: change.or(is_odd.then(|| "odd".to_owned())).unwrap_or(aside),
        verdict: Some(if is_odd { CaseVerdict::Slower } else { badge.verdict })
            .filter(|&verdict| verdict <= CaseVerdict::Faster),
        shade: speed
            .map_or(0, |speed| 1 + (speed.clamp(0.0, 1.0) * f64::from(GridCell::DARKEST - 1)).round() as u8),
    })
}
