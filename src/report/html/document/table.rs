//! Tables of typed cells. The script sorts them by what the cells show.

use askama::Template;
use jiff::Timestamp;

use super::{Anchor, Badge, Block};
use crate::compare::CaseVerdict;
use crate::model::{Bytes, CaseInfo, Nanos, Percent, Titles, three_digits};
use crate::report::figures;

#[derive(Template)]
#[template(path = "report/cell.html")]
pub enum Cell {
    Empty,
    /// Words that may take several lines.
    Text(String),
    /// A figure that is already worded, with its unit.
    Figure(String),
    Count(usize),
    Size(Bytes),
    Time(Nanos),
    /// A number in the unit that its column's title gives.
    Number(f64),
    /// A change in time, which its column's title must say.
    Change(Percent),
    Interval([Percent; 2]),
    Date(Timestamp),
    Verdict(Badge),
    /// A share of a ceiling, drawn as a bar.
    Share(Percent),
    /// A title, which may be a link, over an id.
    Name {
        title: String,
        to: Option<Anchor>,
        id: Option<String>,
    },
    Grid(GridCell),
}

/// A case in a grid of links or methods.
pub struct GridCell {
    pub to: Option<Anchor>,
    pub figure: String,
    pub aside: String,
    /// The verdict that colours the cell, if the case has changed or failed.
    pub verdict: Option<CaseVerdict>,
    /// How dark a cell without a verdict is, from 0 to `DARKEST`.
    pub shade: u8,
}

impl GridCell {
    pub const DARKEST: u8 = 5;
}

impl Cell {
    pub fn text(text: impl Into<String>) -> Self {
        Some(text.into()).filter(|text| !text.is_empty()).map_or(Self::Empty, Self::Text)
    }

    pub fn maybe<T>(value: Option<T>, cell: impl FnOnce(T) -> Self) -> Self {
        value.map_or(Self::Empty, cell)
    }

    /// The rate or the time, whichever people quote for the case.
    pub fn quoted(case: &CaseInfo, time: Option<Nanos>) -> Self {
        Self::maybe(time, |time| Self::Figure(figures::quoted(case, time)))
    }

    pub fn case(titles: Titles, case: &CaseInfo, to: Option<Anchor>) -> Self {
        Self::Name { title: titles.case(case), to, id: Some(case.id.to_string()) }
    }

    pub fn link(title: String, to: Option<Anchor>) -> Self {
        Self::Name { title, to, id: None }
    }

    /// Text is aligned left, and takes a line of its own on a narrow screen.
    pub(super) fn is_text(&self) -> bool {
        matches!(self, Self::Text(_) | Self::Name { .. })
    }
}

pub struct Row {
    pub anchor: Option<Anchor>,
    /// The verdict and the size by which a search finds it, if it is one of a listing's items.
    pub item: Option<(CaseVerdict, Option<Bytes>)>,
    pub cells: Vec<Cell>,
}

impl Row {
    pub fn new(cells: impl IntoIterator<Item = Cell>) -> Self {
        Self { anchor: None, item: None, cells: cells.into_iter().collect() }
    }
}

pub(super) struct Column {
    pub title: String,
    pub is_text: bool,
}

/// The columns in which some row has something. The cells of the other columns are removed from `rows`.
pub(super) fn used_columns<'a>(
    titles: impl IntoIterator<Item = impl Into<String>>,
    rows: impl Iterator<Item = &'a mut Vec<Cell>>,
) -> Vec<Column> {
    let mut rows: Vec<_> = rows.collect();
    let column = |(position, title): (usize, _)| {
        let mut cells = rows.iter().map(|cells| &cells[position]);
        let first = cells.find(|cell| !matches!(cell, Cell::Empty))?;
        Some(Column { title: Into::<String>::into(title), is_text: first.is_text() })
    };
    let columns: Vec<_> = titles.into_iter().enumerate().map(column).collect();
    for cells in &mut rows {
        let mut is_used = columns.iter().map(Option::is_some);
        cells.retain(|_| is_used.next() == Some(true));
    }
    columns.into_iter().flatten().collect()
}

#[derive(Template)]
#[template(path = "report/table.html")]
pub struct Table {
    columns: Vec<Column>,
    rows: Vec<Row>,
    /// The name of a grid, which keeps its shape on a narrow screen and scrolls if it must.
    grid: Option<String>,
}

impl Table {
    /// Each row has a cell for each title. Columns that are empty in every row are left out.
    pub fn new(
        titles: impl IntoIterator<Item = impl Into<String>>,
        rows: impl IntoIterator<Item = Row>,
    ) -> Self {
        let mut rows: Vec<_> = rows.into_iter().collect();
        Self { columns: used_columns(titles, rows.iter_mut().map(|row| &mut row.cells)), rows, grid: None }
    }

    pub fn into_grid(self, name: impl Into<String>) -> Self {
        Self { grid: Some(name.into()), ..self }
    }

    /// Whether its rows have to wrap on a narrow screen.
    fn is_wide(&self) -> bool {
        self.columns.iter().map(|column| 1 + usize::from(column.is_text)).sum::<usize>() > 4
    }

    /// None if it has no rows.
    pub fn into_block(self) -> Option<Block> {
        (!self.rows.is_empty()).then_some(Block::Table(self))
    }
}
