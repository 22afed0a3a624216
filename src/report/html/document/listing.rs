//! The long list of a page: folded groups of folded entries, under a search box.

use askama::Template;

use super::table::{Column, used_columns};
use super::{Anchor, Badge, Block, Cell};
use crate::compare::CaseVerdict;
use crate::model::Bytes;

#[derive(Template)]
#[template(path = "report/listing.html")]
pub struct Listing {
    /// What a search counts, in the plural.
    pub items: &'static str,
    /// Examples of what to search for.
    pub examples: &'static str,
    /// A filter for each of these verdicts, with its number of items.
    pub counts: Vec<(Badge, usize)>,
    pub groups: Vec<Group>,
}

pub struct Group {
    title: String,
    counts: Vec<(Badge, usize)>,
    is_open: bool,
    columns: Vec<Column>,
    entries: Vec<Entry>,
}

impl Group {
    /// `columns` are the titles of the entries' cells.
    pub fn new(
        title: String,
        counts: Vec<(Badge, usize)>,
        columns: &[&str],
        mut entries: Vec<Entry>,
    ) -> Self {
        let columns = used_columns(columns.iter().copied(), entries.iter_mut().map(|entry| &mut entry.cells));
        Self { title, counts, is_open: false, columns, entries }
    }

    pub fn open_if(self, is_open: bool) -> Self {
        Self { is_open, ..self }
    }
}

/// A line of cells that expands to show its blocks.
pub struct Entry {
    pub anchor: Option<Anchor>,
    /// What a search finds it by, besides the words of its cells.
    pub keywords: String,
    /// Its verdict and size, if it is an item itself. Otherwise the rows of its table are the items.
    pub item: Option<(CaseVerdict, Option<Bytes>)>,
    pub cells: Vec<Cell>,
    pub is_open: bool,
    pub blocks: Vec<Block>,
}
