//! A row of the table, whose columns have changed over the years and may have lost their header.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::Row;
use crate::import::log::{figure, is_figure, pattern};
use crate::model::Setting;

/// The start of a row: a size, a count and a type.
pub const START: &str =
    r"\b\d+ \d+ (u?int\d*|char|half|float\d*|double|bfloat16|bf16|fp?8\w*)( [a-z]+)?( -?\d|\b.*CCL |$)";
/// The number of fields in half a row: a time, two rates and a check.
const HALF: usize = 4;

/// How much of a row is there.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    FirstHalf,
    Broken,
}

/// The names in the header, or none if that was lost.
#[derive(Default)]
pub struct Columns<'a> {
    pub names: Vec<&'a str>,
    pub only_in_place: bool,
}

impl Columns<'_> {
    fn position(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|&known| known == name)
    }

    /// Where each half starts, among a row's fields after the root.
    fn starts(&self, figures: usize) -> Vec<usize> {
        let times = (0..self.names.len()).filter(|&at| ["time", "cputime"].contains(&self.names[at]));
        match times.collect::<Vec<_>>()[..] {
            [] if figures / HALF == 1 => vec![0],
            [] => vec![0, HALF],
            ref times => times.iter().map(|at| at - times[0]).collect(),
        }
    }

    /// The halves that `words` has.
    pub fn read(&self, words: &[&str]) -> Result<(Vec<Row>, Extent)> {
        let [size, _, dtype, rest @ ..] = words else { return Ok((Vec::new(), Extent::Broken)) };
        let size = size.parse().ok().with_context(|| format!("`{size:.40}` is not a size"))?;
        let (mut row, mut rest) = (Row { size, dtype: (*dtype).to_owned(), ..Row::default() }, rest);
        // Some versions leave the reduction's column blank.
        if let Some(op) = rest.first().filter(|op| op.starts_with(char::is_alphabetic) && !is_figure(op)) {
            (row.op, rest) = ((*op).to_owned(), &rest[1..]);
        }
        let figures = rest.iter().take_while(|word| is_figure(word.trim_end_matches('*'))).count();
        let may_have_root = match self.names[..] {
            [] => figures % HALF == 1 || rest.first() == Some(&"-1"),
            _ => self.position("root").is_some(),
        };
        if let Some(root) = rest.first().filter(|root| may_have_root && root.parse::<i32>().is_ok()) {
            (row.root, rest) = ((*root).to_owned(), &rest[1..]);
        }
        let starts = self.starts(figures - usize::from(!row.root.is_empty()));
        let later = rest.iter().filter(|word| word.starts_with(char::is_alphabetic) && !is_figure(word));
        if self.position("algo").is_some() || self.names.is_empty() {
            let names = [Setting::Algorithm, Setting::Protocol].map(|setting| setting.name().to_owned());
            row.choices.extend(names.into_iter().zip(later.map(|word| word.to_lowercase())));
        }
        let mut halves = Vec::new();
        for (half, &start) in starts.iter().enumerate() {
            let [time, rate, bus_rate, check, ..] = rest.get(start..).unwrap_or_default() else { break };
            [rate, bus_rate].into_iter().try_for_each(|cell| figure(cell).map(drop))?;
            // The first versions, whose first column is `bytes`, give milliseconds.
            let scale = if self.names.first() == Some(&"bytes") { 1e3 } else { 1.0 };
            halves.push(Row {
                in_place: half == 1 || self.only_in_place,
                microseconds: figure(time)?.map(|time| time * scale),
                wrong: self.is_wrong(check)?.then(|| (*check).to_owned()),
                ..row.clone()
            });
        }
        let extent = match rest.len() {
            _ if halves.len() == starts.len() => Extent::Whole,
            HALF => Extent::FirstHalf,
            _ => Extent::Broken,
        };
        let has_more = rest.get(2 * HALF).is_some_and(|word| word.parse::<f64>().is_ok());
        let expects_more = self.names.last().is_some_and(|last| !["#wrong", "error", "res"].contains(last));
        ensure!(
            !has_more || expects_more || starts.last() != Some(&HALF),
            "the row has more figures than the table has columns"
        );
        Ok((halves, extent))
    }

    /// The old `error` column is the largest rounding error, and marks a wrong one with a star.
    fn is_wrong(&self, check: &str) -> Result<bool> {
        let is_count = self.names.is_empty() || self.names.iter().any(|name| name.ends_with("wrong"));
        Ok(check.ends_with('*') || figure(check)?.is_some_and(|wrong| is_count && wrong >= 1.0))
    }
}

/// What stands before the library's own message, which it prints at any time, even within a row.
/// The message starts with its host's name, with no space before it.
pub fn before_message<'a>(text: &'a str, hosts: &BTreeSet<&str>) -> Option<&'a str> {
    static MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r":\d+:\d+ \[-?\d+\] (\S+ )?[NR]CCL (INFO|WARN|TRACE|CALL)|[NR]CCL version")
    });
    static OF_UCX: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\[\d+\.\d+\] \[[^\]]+\] \S+ UCX (INFO|WARN|ERROR)"));
    if let Some(message) = OF_UCX.find(text) {
        return Some(text[..message.start()].trim_end());
    }
    let before = &text[..MESSAGE.find(text)?.start()];
    let word = before.rsplit(' ').next().unwrap_or_default();
    let is_host = |&at: &usize| word.len() - at <= 255 && hosts.contains(&word[at..]);
    let known = word.char_indices().map(|(at, _)| at).find(is_host);
    let field =
        known.or_else(|| word.starts_with("N/A").then_some(3)).or_else(|| word.find(char::is_alphabetic));
    Some(before[..before.len() - word.len() + field.unwrap_or(0)].trim_end())
}
