//! Matrices of the links between devices, shaded by speed.

use super::View;
use super::grids::{ELSEWHERE, cell, ranked, title};
use crate::compare::CaseComparison;
use crate::model::{CaseInfo, DeviceId, count, grouped, three_digits};
use crate::report::html::chart::Scale;
use crate::report::html::document::{Block, Cell, Row, Section, Table};
use crate::report::html::limits::{self, MOST_GRIDS, MOST_ROWS};
use crate::report::layout;

/// A matrix is drawn if it has up to this many rows and columns...
const LONGEST_SIDE: usize = 64;
/// ...and at least this share of its cells has a case. Otherwise its pairs are listed.
const LEAST_FILLED: f64 = 0.25;

pub fn section(view: &View) -> Section {
    let matrices = ranked(view, layout::pair_matrices(&view.comparison.cases));
    let (shown, left_out) = limits::first(&matrices, MOST_GRIDS, "matrices", ELSEWHERE);
    let mut folds: Vec<_> =
        shown.iter().enumerate().filter_map(|(rank, it)| matrix(view, it, rank == 0)).collect();
    if folds.len() > 4 {
        let rest = folds.split_off(3);
        folds.push(Block::fold(format!("{} more matrices", rest.len()), rest));
    }
    let changes =
        if view.comparison.base.is_some() { " A changed case shows its change in time." } else { "" };
    Section::new("links", "Links", folds.into_iter().chain(left_out)).explained(format!(
        "Each row is a source, and each column a destination. The faster a link is, the deeper its colour.{changes}"
    ))
}

fn matrix(view: &View, matrix: &layout::Table<DeviceId, DeviceId>, is_open: bool) -> Option<Block> {
    let (cases, columns) = (&view.comparison.cases, matrix.columns());
    let link = |case: usize| {
        cases[case].info.facts.get(CaseInfo::LINK).map(|link| link.replace("same_device", "same"))
    };
    let crosses = |case: &&CaseComparison| case.info.axes.source != case.info.axes.destination;
    let best = matrix.cases().map(|case| &cases[case]).filter(crosses).filter_map(CaseComparison::head_time);
    let best = best.min_by(|a, b| a.0.total_cmp(&b.0));
    let usual = best.or_else(|| matrix.cases().find_map(|case| cases[case].head_time()))?;
    let scale = Scale::quoted(&cases[matrix.cases().next()?].info, usual);
    let kinds = grouped(matrix.cases().filter_map(|case| Some((link(case)?, ()))));
    let entry = |case: usize| {
        let aside = link(case).filter(|_| kinds.len() > 1).unwrap_or_default();
        let figure = |time| (three_digits(scale.value(&cases[case].info, time)), aside);
        cell(view, case, best.filter(|_| crosses(&&cases[case])), figure)
    };
    let only_kind = if let [(kind, _)] = &kinds[..] { format!(", over {kind}") } else { String::new() };
    let (title, cells) =
        (format!("{}{only_kind}, in {}", title(view, matrix), scale.unit()), matrix.cases().count());
    let is_dense = matrix.rows.len().max(columns.len()) <= LONGEST_SIDE
        && cells as f64 >= LEAST_FILLED * (matrix.rows.len() * columns.len()) as f64;
    let blocks = if is_dense {
        let rows = matrix.rows.iter().map(|(source, cells)| {
            let cells = columns.iter().map(|column| Cell::maybe(cells.get(column).copied(), entry));
            Row::new([Cell::Count(source.0)].into_iter().chain(cells))
        });
        let titles = ["From".to_owned()].into_iter().chain(columns.iter().map(DeviceId::to_string));
        Table::new(titles, rows).into_grid(&title).into_block().into_iter().collect()
    } else {
        let mut pairs: Vec<_> = matrix.cases().collect();
        let time = |case: usize| cases[case].head_time().map_or(f64::MAX, |time| time.0);
        pairs.sort_by(|&a, &b| time(b).total_cmp(&time(a)));
        let (shown, left_out) = limits::first(&pairs, MOST_ROWS, "pairs", ELSEWHERE);
        let row = |&case: &usize| {
            let ends = [cases[case].info.axes.source, cases[case].info.axes.destination];
            Row::new(
                ends.map(|end| Cell::maybe(end, |end| Cell::Count(end.0))).into_iter().chain([entry(case)]),
            )
        };
        let table = Table::new(["From".to_owned(), "To".to_owned(), scale.unit()], shown.iter().map(row));
        let caption = Block::caption(format!(
            "Only {} were measured, which are listed slowest first.",
            count(cells, "pair")
        ));
        [caption].into_iter().chain(table.into_grid(&title).into_block()).chain(left_out).collect()
    };
    Some(Block::Fold { title, is_open: is_open && (is_dense || cells <= 16), blocks })
}
