//! Ways to do the same job, side by side over sizes or over numbers of threads.

use std::collections::BTreeMap;

use super::View;
use super::grids::{ELSEWHERE, cell, ranked, title};
use crate::model::{Bytes, CaseInfo, count, grouped, three_digits};
use crate::report::html::chart::{Axis, MOST_LINES, sizes};
use crate::report::html::document::{Block, Cell, Row, Section, Table};
use crate::report::html::limits::{self, MOST_GRIDS};
use crate::report::{figures, layout};

/// A grid with more sizes than this has a row for each size, and is folded under its chart.
const MOST_COLUMNS: usize = 5;
/// A data sheet shows this many tables outside its folds...
const MOST_IN_SIGHT: usize = 4;
/// ...of which this many may be of one suite.
const MOST_OF_A_SUITE: usize = 2;

pub fn section(view: &View) -> Section {
    let cases = &view.comparison.cases;
    let by_size = ranked(view, layout::contests(cases, view.titles));
    let by_threads = ranked(view, layout::thread_scalings(cases, view.titles));
    let (by_size, more_sizes) = limits::first(&by_size, MOST_GRIDS, "tables of methods", ELSEWHERE);
    let (by_threads, more_threads) =
        limits::first(&by_threads, MOST_GRIDS, "tables of thread counts", ELSEWHERE);
    let by_size = by_size.iter().filter_map(|table| {
        let axis = Axis::sizes(table.columns().into_iter().flatten());
        let x = |case: &CaseInfo| Axis::place_of(case.axes.size.unwrap_or(Bytes(1)));
        let label = |size: Option<Bytes>| size.map_or("Time".to_owned(), Bytes::rounded);
        Some((view.titles.group(&table.name), contest(view, table, (axis, "size"), x, label)?))
    });
    let by_threads = by_threads.iter().filter_map(|table| {
        let x = |threads: usize| (threads.max(1) as f64).log2();
        let ticks = table.columns().into_iter().map(|threads| (x(threads), threads.to_string())).collect();
        let axis = (Axis::labelled(table.columns().into_iter().map(x), ticks), "threads");
        let block =
            contest(view, table, axis, |case| x(case.axes.threads.unwrap_or(1)), |it| count(it, "thread"))?;
        Some(("Scaling with threads".to_owned(), block))
    });

    let (mut groups, mut in_sight) = (grouped(by_size.chain(by_threads)), Vec::new());
    for (_, blocks) in groups.iter_mut().filter(|_| view.comparison.base.is_none()) {
        in_sight
            .extend(blocks.drain(..blocks.len().min(MOST_OF_A_SUITE).min(MOST_IN_SIGHT - in_sight.len())));
    }
    groups.retain(|(_, blocks)| !blocks.is_empty());
    let tables: usize = groups.iter().map(|(_, blocks)| blocks.len()).sum();
    let folds = groups.into_iter().map(|(title, blocks)| Block::fold(title, [Block::Columns(blocks)]));
    let noun = if in_sight.is_empty() { "table" } else { "more table" };
    let blocks = [
        (!in_sight.is_empty()).then_some(Block::Columns(in_sight)),
        (tables > 0).then(|| Block::fold(count(tables, noun), folds)),
        more_sizes,
        more_threads,
    ];
    Section::new("methods", "Methods side by side", blocks.into_iter().flatten())
        .explained("Ways to do the same job. In each table, ★ marks the method that took the least time.")
}

/// A grid of methods, with a chart if it is long. `x` places a case on `axis`, and `label` titles a column.
fn contest<C: Ord + Copy>(
    view: &View,
    table: &layout::Table<String, C>,
    axis: (Axis, &str),
    x: impl Fn(&CaseInfo) -> f64,
    label: impl Fn(C) -> String,
) -> Option<Block> {
    let (cases, columns, title) = (&view.comparison.cases, table.columns(), title(view, table));
    let fastest = table.fastest(cases);
    let entry = |column: &C, cells: &BTreeMap<C, usize>| {
        Cell::maybe(cells.get(column).copied(), |case| {
            let best = fastest.get(column).map(|&(_, winner)| winner);
            let star = if best == Some(case) { "★ " } else { "" };
            let words = |time| match figures::rate(&cases[case].info, time) {
                Some(rate) => {
                    let time = figures::real_time(&cases[case].info, Some(time));
                    (format!("{star}{}", three_digits(rate)), figures::time(time))
                }
                None => (format!("{star}{time}"), String::new()),
            };
            cell(view, case, best.and_then(|best| cases[best].head_time()), words)
        })
    };
    let first = &cases[table.cases().next()?].info;
    let corner = first.work.bytes.map_or("Method".to_owned(), |_| format!("{}GB/s", first.rate_label()));
    if columns.len() <= MOST_COLUMNS {
        let rows = table.rows.iter().map(|(method, cells)| {
            Row::new(
                [Cell::text(method)].into_iter().chain(columns.iter().map(|column| entry(column, cells))),
            )
        });
        let grid = Table::new([corner].into_iter().chain(columns.iter().map(|&column| label(column))), rows);
        return Some(Block::Stack(vec![Block::Heading(title.clone()), grid.into_grid(title).into_block()?]));
    }
    let rows = columns.iter().map(|column| {
        let cells = table.rows.iter().map(|(_, cells)| entry(column, cells));
        Row::new([Cell::Figure(label(*column))].into_iter().chain(cells))
    });
    let grid =
        Table::new([corner].into_iter().chain(table.rows.iter().map(|(method, _)| method.clone())), rows);
    let grid = Block::fold("Its figures", grid.into_grid(&title).into_block());
    let measured = |case: &usize| Some((&*cases[*case].info, cases[*case].head_time()?));
    let lines = table
        .rows
        .iter()
        .map(|(method, cells)| (method.as_str(), cells.values().filter_map(measured).collect()));
    let chart = sizes::rivals(title.clone(), &lines.collect::<Vec<_>>(), axis, x)
        .filter(|_| table.rows.len() <= MOST_LINES);
    Some(Block::Stack(vec![chart.map_or(Block::Heading(title), Block::Chart), grid]))
}
