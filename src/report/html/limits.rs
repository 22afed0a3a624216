//! How much one page holds, so that it opens at once however large the result is. docs/reports.md has these
//! numbers. Wherever one is reached, the page says what it leaves out, and how to get that.

use super::document::{Badge, Block};

/// The most findings in one section.
pub const MOST_FINDINGS: usize = 100;
/// The most cases in the table of one finding.
pub const MOST_CASES_OF_A_FINDING: usize = 50;
pub const MOST_CASES: usize = 20_000;
/// Past this many, a series has its table but no chart and no runs.
pub const MOST_DETAILED_SERIES: usize = 600;
/// The most grids of one kind: links, methods or thread counts.
pub const MOST_GRIDS: usize = 60;
/// The most rows in any other table or list.
pub const MOST_ROWS: usize = 200;
/// The most figures over all the nodes of a fleet.
pub const MOST_NODE_FIGURES: usize = 36_000;
pub const MOST_LIMIT_RESULTS: usize = 4000;
pub const MOST_TIMELINES: usize = 2000;
/// The most points over all timelines.
pub const MOST_POINTS: usize = 300_000;
/// The most cells over all the tables of a sweep.
pub const MOST_SWEEP_CELLS: usize = 100_000;
/// The length of the longest command, in bytes.
pub const LONGEST_COMMAND: usize = 10_000;

/// How to get what a page leaves out.
pub const AS_JSON: &str = "`--format json` has them all";
pub const AS_CSV: &str = "`--format csv` has them all";

/// Says that `number` of some `things` are not shown, if any are not.
pub fn left_out(number: usize, things: &str, remedy: &str) -> Option<Block> {
    (number > 0).then(|| {
        Block::remark(Badge::LEFT_OUT, format!("This page leaves out {number} of the {things}; {remedy}."))
    })
}

/// The first `most` of `all`, and a remark on the rest.
pub fn first<'a, T>(all: &'a [T], most: usize, things: &str, remedy: &str) -> (&'a [T], Option<Block>) {
    let (shown, rest) = all.split_at(all.len().min(most));
    (shown, left_out(rest.len(), things, remedy))
}

/// As many remarks as a page has room for.
pub fn remarks(all: impl IntoIterator<Item = (Badge, String)>) -> Vec<Block> {
    let mut all = all.into_iter();
    let mut blocks: Vec<_> =
        all.by_ref().take(MOST_ROWS).map(|(badge, text)| Block::remark(badge, text)).collect();
    blocks.extend(left_out(all.count(), "notes", AS_JSON));
    blocks
}
