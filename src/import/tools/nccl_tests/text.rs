//! What nccl-tests and rccl-tests print.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, bail};

use super::row::{self, Columns, Extent, before_message};
use super::{LIBRARY, Row, TOOL, Test};
use crate::import::formats::TextFormat;
use crate::import::log::Landmark::{Body, Closing, Opening};
use crate::import::log::{Line, Section, is_figure};
use crate::import::names::{Names, collective_of_program};
use crate::import::sheet::Sheet;
use crate::model::Setting;

pub const TEXT: TextFormat = TextFormat {
    tool: TOOL,
    landmarks: &[
        Opening(r"\b[nr]ccl-tests version \d"),
        Opening(r"\bCollective test starting: "),
        Opening(r"\bnThread \d+ nGpus \d"),
        Opening(r"\bUsing devices$"),
        Opening(r"\b(size count|bytes N) type .*algbw"),
        Body(row::START),
        Closing(r"\bOut of bounds values ?:"),
        Closing(r"\bAvg bus bandwidth ?:"),
        Closing(r"\bCollective test concluded: "),
    ],
    read,
};

/// The labels of versions, and the names that they get.
const VERSIONS: [(&str, &str); 7] = [
    ("ccl-library=", LIBRARY),
    ("rccl-tests: Version", "rccl-tests"),
    ("NCCL version", "NCCL"),
    ("RCCL version", "RCCL"),
    ("HIP version", "HIP runtime"),
    ("ROCm version", "ROCm"),
    ("cudaDriverVersion", "CUDA driver"),
];

#[derive(Default)]
struct Reading<'a> {
    test: Test,
    program: Option<&'a str>,
    has_header: bool,
    /// The hosts of the ranks.
    hosts: BTreeSet<&'a str>,
    /// The hosts of the ranks, and those whose libraries printed messages.
    all_hosts: BTreeSet<&'a str>,
    columns: Columns<'a>,
    rows: Vec<Row>,
    /// A row that other output interrupted, and its line.
    unfinished: Option<(usize, Vec<&'a str>)>,
    /// The rows that could not be read, which is to be expected only of a job that died.
    garbled: Vec<(usize, anyhow::Error)>,
}

fn read(section: &Section, names: &mut Names, sheet: &mut Sheet) -> Result<()> {
    let mut reading = Reading::default();
    section.each_line(|line, words| {
        reading.line(line, words, sheet);
        Ok(())
    })?;
    let ends_within_a_row = reading.unfinished.is_some();
    reading.give_up_row();
    let Reading { mut test, rows, garbled, .. } = reading;
    if let Some((line, error)) = garbled.first().filter(|_| section.is_closed()) {
        bail!("line {line}: {error}");
    }
    sheet.unread.extend(garbled.iter().map(|(line, _)| line));
    sheet.is_cut = !section.is_closed() && (reading.has_header || ends_within_a_row);
    sheet.hosts.extend(reading.hosts.iter().map(|&host| host.to_owned()));
    test.nodes = reading.hosts.len();
    for (&setting, value) in &section.surroundings.settings {
        test.settings.get_or_insert_default().entry(setting).or_insert_with(|| value.clone());
    }
    let own_name = reading.program.map(|program| collective_of_program(program).to_owned());
    test.collective = match own_name.or_else(|| names.take(&section.surroundings)) {
        Some(name) => name,
        None if rows.is_empty() => "unknown".to_owned(),
        None if reading.columns.names.is_empty() => bail!(
            "line {}: these look like nccl-tests rows without their header; --name reads them, like --name \
             all_reduce",
            sheet.first_line
        ),
        None => bail!(
            "line {}: the log does not name its collective; give it with --name, like --name all_reduce",
            sheet.first_line
        ),
    };
    test.record(rows, sheet).map_err(|error| anyhow!("in the test from line {}: {error}", sheet.first_line))
}

impl<'a> Reading<'a> {
    fn line(&mut self, line: &'a Line, words: &[&'a str], sheet: &mut Sheet) {
        for (label, name) in VERSIONS {
            let version =
                line.after(label).and_then(|rest| rest.trim_start_matches([':', ' ']).split(' ').next());
            version
                .into_iter()
                .filter(|version| !version.is_empty())
                .for_each(|version| sheet.fact(name, version));
        }
        if let Some(before) = before_message(&line.text, &self.all_hosts) {
            self.message(line);
            self.figures(line.number, &before.split_whitespace().collect::<Vec<_>>());
            return;
        }
        match words {
            ["Collective", "test", "starting:" | "concluded:", program, ..] => {
                self.has_header = true;
                self.program.get_or_insert(program);
            }
            ["nThread", ..] => self.settings(line),
            ["Rank", rank, ..] if line.text.contains(" Pid ") => {
                let ranks = rank.parse().map_or(0, |rank: u32| rank as usize + 1);
                self.test.ranks = self.test.ranks.max(ranks);
                self.hosts.extend(line.word_after(" on "));
                self.all_hosts.extend(line.word_after(" on "));
                sheet.models.extend(line.after("] ").map(str::to_owned));
            }
            ["in-place", ..] => self.columns.only_in_place = true,
            ["size", "count", ..] | ["bytes", "N", ..] => {
                self.columns.names = words.to_vec();
                if words.contains(&"cputime") {
                    self.test.set(Setting::Timer, Some("cputime"));
                }
            }
            ["Testing", _, "cycle.", ..] => sheet.repeats_are_samples = true,
            ["Out", "of", "bounds", ..] => self.test.is_out_of_bounds = line.text.contains("FAILED"),
            _ if self.figures(line.number, words) => {}
            _ => sheet.pass_over(line),
        }
    }

    fn settings(&mut self, line: &Line) {
        self.has_header = true;
        let settings = [
            (Setting::Graph, "graph:"),
            (Setting::Aggregation, "agg iters:"),
            (Setting::Misalignment, "unalign:"),
        ];
        for (setting, label) in settings {
            self.test.set(setting, line.word_after(label));
        }
    }

    /// Reads a line with a message of the library.
    fn message(&mut self, line: &'a Line) {
        self.all_hosts.extend(line.text.split(':').next().filter(|host| !host.contains(' ')));
        let Some((before, value)) = line.text.split_once(" set by environment to ") else { return };
        if let Some(setting) = before.rsplit(' ').next().and_then(Setting::of_variable) {
            self.test.set(setting, value.trim_end_matches('.').split(' ').next());
        }
    }

    /// Takes `words` if they are a row, or the rest of one.
    fn figures(&mut self, line: usize, words: &[&'a str]) -> bool {
        let is_count = |word: &&str| word.bytes().all(|byte| byte.is_ascii_digit());
        match (words, &mut self.unfinished) {
            ([size, count, dtype, ..], _)
                if is_count(size)
                    && is_count(count)
                    && dtype.starts_with(char::is_lowercase)
                    && words[3..]
                        .iter()
                        .skip(1)
                        .take(2)
                        .all(|word| !word.starts_with(char::is_lowercase)) =>
            {
                self.give_up_row();
                self.unfinished = Some((line, words.to_vec()));
            }
            ([_, ..], Some((_, start))) if words.iter().take(3).all(|word| is_figure(word)) => {
                start.extend(words)
            }
            _ => return false,
        }
        if let Some((line, words)) = self.unfinished.take() {
            match self.columns.read(&words) {
                Ok((halves, Extent::Whole)) => self.rows.extend(halves),
                Ok(_) => self.unfinished = Some((line, words)),
                Err(error) => self.garbled.push((line, error)),
            }
        }
        true
    }

    /// Keeps the whole half of a row whose rest never came. Some builds print only the first.
    fn give_up_row(&mut self) {
        let Some((line, words)) = self.unfinished.take() else { return };
        let Ok((halves, extent)) = self.columns.read(&words) else { return };
        self.rows.extend(halves);
        if extent == Extent::Broken {
            self.garbled.push((line, anyhow!("the row of size {} is cut short", words[0])));
        }
    }
}
