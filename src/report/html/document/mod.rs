//! What every page is made of. Nothing here knows what a page is about.

mod listing;
mod table;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use anyhow::Result;
use askama::Template;
use askama::filters::HtmlSafe;
use regex::Regex;

pub use listing::{Entry, Group, Listing};
pub use table::{Cell, GridCell, Row, Table};

use super::chart::Chart;
use super::limits::LONGEST_COMMAND;
use crate::compare::{CaseComparison, CaseVerdict, Difference, ReproCommand, Verdict};
use crate::model::{Percent, Rate, capitalized, plain, three_digits};
use crate::report::code_spans;

/// These files share one scope, and each uses only those before it.
const SCRIPT: &str = concat!(
    include_str!("../../../../templates/report/query.js"),
    include_str!("../../../../templates/report/search.js"),
    include_str!("../../../../templates/report/controls.js"),
    include_str!("../../../../templates/report/navigation.js"),
);

// Each of these is a template, and so has escaped its own text.
impl HtmlSafe for Badge {}
impl HtmlSafe for Block {}
impl HtmlSafe for Cell {}
impl HtmlSafe for Chart {}
impl HtmlSafe for Listing {}
impl HtmlSafe for Prose {}
impl HtmlSafe for Table {}

#[derive(Template)]
#[template(path = "report/page.html")]
pub struct Page {
    pub heading: Heading,
    pub sections: Vec<Section>,
}

impl Page {
    /// The whole file. Sections with nothing in them are left out.
    pub fn finish(mut self) -> Result<String> {
        self.sections.retain(|section| !section.blocks.is_empty());
        Ok(self.render()?.lines().flat_map(|line| [plain(line), "\n".to_owned()]).collect())
    }
}

#[derive(Default)]
pub struct Heading {
    /// What kind of page it is.
    pub kind: &'static str,
    /// None where nothing was judged.
    pub verdict: Option<Verdict>,
    pub title: String,
    /// What the verdict ruled out, or what else must be read with it.
    pub conclusions: Vec<Prose>,
    /// How many of the listing's items have each verdict.
    pub counts: Vec<(Badge, usize)>,
    pub facts: Vec<(&'static str, String)>,
    pub disclaimer: Option<&'static str>,
}

pub struct Section {
    /// The fragment of its URL.
    pub anchor: &'static str,
    pub title: &'static str,
    pub blocks: Vec<Block>,
}

impl Section {
    pub fn new(anchor: &'static str, title: &'static str, blocks: impl IntoIterator<Item = Block>) -> Self {
        Self { anchor, title, blocks: blocks.into_iter().collect() }
    }

    /// Adds a caption before its blocks, if it has any.
    pub fn explained(mut self, caption: impl Into<String>) -> Self {
        if !self.blocks.is_empty() {
            self.blocks.insert(0, Block::caption(caption));
        }
        self
    }
}

#[derive(Template)]
#[template(path = "report/block.html")]
pub enum Block {
    Heading(String),
    Paragraph(Prose),
    Caption(Prose),
    /// A sentence that starts with a badge.
    Remark(Badge, Prose),
    Id {
        label: &'static str,
        id: String,
    },
    Command(String),
    /// The values of a timeline, each with the number of its recording. The script makes a table of them.
    Points {
        unit: String,
        /// What the values are of, if that is not each recording's own machine.
        machine: Option<&'static str>,
        points: Vec<(usize, f64)>,
    },
    Tiles(Vec<Tile>),
    /// Side by side, where there is room.
    Columns(Vec<Block>),
    /// One below the other, as one column.
    Stack(Vec<Block>),
    Fold {
        title: String,
        is_open: bool,
        blocks: Vec<Block>,
    },
    Finding(Finding),
    Table(Table),
    Chart(Chart),
    Listing(Listing),
}

impl Block {
    pub fn paragraph(text: impl Into<String>) -> Self {
        Self::Paragraph(Prose(text.into()))
    }

    pub fn caption(text: impl Into<String>) -> Self {
        Self::Caption(Prose(text.into()))
    }

    pub fn remark(badge: Badge, text: impl Into<String>) -> Self {
        Self::Remark(badge, Prose(text.into()))
    }

    pub fn fold(title: impl Into<String>, blocks: impl IntoIterator<Item = Self>) -> Self {
        Self::Fold { title: title.into(), is_open: false, blocks: blocks.into_iter().collect() }
    }

    /// A command, whole or not at all, and what its reader must do first.
    pub fn command(rerun: &ReproCommand) -> Vec<Self> {
        match plain(&rerun.to_string()) {
            line if line.len() <= LONGEST_COMMAND => {
                let note = rerun.note.iter().map(|note| Self::caption(format!("Note: {note}.")));
                [Self::Command(line)].into_iter().chain(note).collect()
            }
            _ => vec![Self::caption("The command is too long for this page; `--format json` has it.")],
        }
    }

    /// What differs between two environments. `sides` are their names.
    pub fn differences(differences: &[Difference], [base, head]: [&str; 2]) -> Option<Self> {
        let row = |difference: &Difference| {
            let values = [&difference.base, &difference.head];
            let [base, head] = values.map(|value| Cell::text(value.as_deref().unwrap_or("unset")));
            Row::new([Cell::text(&difference.name), base, head])
        };
        Table::new(["Changed", base, head], differences.iter().map(row)).into_block()
    }
}

/// A card for a finding, which expands to show its evidence.
pub struct Finding {
    pub badge: Badge,
    pub title: String,
    pub figures: Option<String>,
    /// The positions of its cases, by which a search for its title finds them.
    pub cases: Vec<usize>,
    pub is_open: bool,
    pub blocks: Vec<Block>,
}

/// A headline figure.
pub struct Tile {
    pub title: String,
    pub to: Anchor,
    /// "busbw ", or nothing.
    pub rate_label: &'static str,
    pub rate: Rate,
    /// The highest rate that it could reach, and what sets that.
    pub ceiling: Option<(Rate, &'static str)>,
}

/// hiplab's own sentences. Text between backticks is set as code, and no line breaks within a date.
#[derive(Template)]
#[template(path = "report/prose.html")]
pub struct Prose(pub String);

/// The parts of `text`, each with the date that follows it, if one does.
fn before_dates(text: &str) -> impl Iterator<Item = (&str, &str)> {
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)(.*?)([0-9]{4}-[0-9]{2}-[0-9]{2}|\z)").expect("the pattern is valid")
    });
    PART.captures_iter(text).map(|found| found.extract().1).map(|[text, date]| (text, date))
}

/// A verdict as a page shows it: always a word as well as a colour.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Template)]
#[template(source = r#"<span class="tag {{ verdict }}">{{ word }}</span>"#, ext = "html")]
pub struct Badge {
    /// The verdict chooses the colour.
    pub verdict: CaseVerdict,
    pub word: &'static str,
}

impl Badge {
    pub const NOTE: Self = Self { verdict: CaseVerdict::Unchanged, word: "note" };
    pub const WARNING: Self = Self { verdict: CaseVerdict::Inconclusive, word: "warning" };
    pub const LEFT_OUT: Self = Self { verdict: CaseVerdict::Inconclusive, word: "left out" };

    pub fn of(verdict: CaseVerdict) -> Self {
        Self { verdict, word: verdict.label() }
    }

    /// How many of `badges` have each verdict, worst first. The first word for a verdict stands for all.
    pub fn tally(badges: impl Iterator<Item = Self>) -> Vec<(Self, usize)> {
        let mut counts = BTreeMap::new();
        badges.for_each(|badge| counts.entry(badge.verdict).or_insert((badge, 0)).1 += 1);
        counts.into_values().collect()
    }

    pub fn of_case(case: &CaseComparison) -> Self {
        Self { verdict: case.overall_verdict(), word: case.overall_label() }
    }
}

/// What a link within a page leads to. Each is known by its position in its list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Anchor {
    Case(usize),
    Node(usize),
    Recording(usize),
    Timeline(usize),
}

impl fmt::Display for Anchor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Case(position) => write!(f, "c{position}"),
            Self::Node(position) => write!(f, "n{position}"),
            Self::Recording(position) => write!(f, "r{position}"),
            Self::Timeline(position) => write!(f, "t{position}"),
        }
    }
}
