//! Renderers: a file for each format. They arrange and word what was judged, and decide nothing.

mod bots;
mod csv;
mod diagnostics;
mod figures;
pub mod fleet;
pub mod history;
pub mod html;
mod json;
mod junit;
mod layout;
mod markdown;
mod prometheus;
pub mod reasons;
mod sheets;
pub mod summary;
pub mod sweep;
pub mod terminal;

use crate::compare::{Comparison, Verdict};
use crate::model::choice;

/// A longer command that re-runs cases is left out of text for people.
const LONGEST_COMMAND: usize = 2000;

choice! {
    pub enum Format {
        Table = "table",
        Json = "json",
        Markdown = "markdown",
        Junit = "junit",
        /// Bencher Metric Format.
        Bmf = "bmf",
        /// github-action-benchmark's `customSmallerIsBetter`.
        Gab = "gab",
        Csv = "csv",
        /// Prometheus' text format.
        Prometheus = "prometheus",
        /// The names of the hosts to drain.
        Hosts = "hosts",
    }
}

impl Format {
    /// Whether it has no place for a note.
    pub fn holds_only_figures(self) -> bool {
        matches!(self, Self::Csv | Self::Prometheus | Self::Hosts)
    }
}

/// The formats of verbs that judge nothing.
pub const LISTINGS: [Format; 4] = [Format::Table, Format::Json, Format::Csv, Format::Prometheus];

/// A table lists the cases that need no attention only if `every_case`.
pub fn render(comparison: &Comparison, format: Format, every_case: bool) -> String {
    match format {
        Format::Table => terminal::comparison(comparison, every_case),
        Format::Json => json::comparison(comparison),
        Format::Markdown => markdown::comparison(comparison),
        Format::Junit => junit::comparison(comparison),
        Format::Bmf => bots::bencher(comparison),
        Format::Gab => bots::github_action_benchmark(comparison),
        Format::Csv => csv::table([sheets::of_comparison(comparison)]),
        Format::Prometheus => prometheus::sheets(&[sheets::of_comparison(comparison)]).0,
        Format::Hosts => {
            let machine = &comparison.head.metadata.machine;
            let has_failed = matches!(comparison.verdict(), Verdict::Broken | Verdict::Regressed);
            hosts(machine.hosts().filter(|_| has_failed && !machine.is_unnamed()))
        }
    }
}

/// The parts of a sentence, each with whether it stood between backticks.
fn code_spans(sentence: &str) -> impl Iterator<Item = (&str, bool)> {
    let is_balanced = sentence.matches('`').count().is_multiple_of(2);
    sentence.splitn(if is_balanced { usize::MAX } else { 1 }, '`').zip([false, true].into_iter().cycle())
}

/// Whether `name` is safe as a word of a command, which is where a list of hosts goes.
pub fn is_a_host_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn hosts<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.filter(|name| is_a_host_name(name)).flat_map(|name| [name, "\n"]).collect()
}
