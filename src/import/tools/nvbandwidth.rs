//! nvbandwidth, as text or JSON. It gives rates and not its buffer's size.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{list, word};
use crate::import::formats::{JsonFormat, Layout, TextFormat};
use crate::import::log::Landmark::{Body, Closing, Opening};
use crate::import::log::{Document, Line, Section, figure};
use crate::import::names::Names;
use crate::import::sheet::Sheet;
use crate::model::{CaseId, CaseInfo, Clock, DeviceId, End, FailureKind, Route};

const TOOL: &str = "nvbandwidth";

pub const TEXT: TextFormat = TextFormat {
    tool: TOOL,
    landmarks: &[
        Opening(r"\bnvbandwidth Version: "),
        Body(r"\b(Process \d+ \(\S+\): d|D)evice \d+: .* \([0-9a-fA-F]+:[0-9a-fA-F:]+\)$"),
        Body(r"\bRunning \w+_(ce|sm|copy)\.$"),
        Body(r"\b(memcpy|memory latency|Device to Device Latency) .*\(column\) .*\((GB/s|ns)\)$"),
        Closing(r"\bNOTE: The reported results may not reflect"),
    ],
    read: read_text,
};

pub const JSON: JsonFormat =
    JsonFormat { tool: TOOL, claims: |document| document.has(TOOL), layout: Layout::Whole, read: read_json };

/// One matrix of a test. A bidirectional test can print several.
#[derive(Default)]
struct Matrix<'a> {
    test: &'a str,
    number: usize,
    description: &'a str,
}

impl Matrix<'_> {
    fn add(&self, sheet: &mut Sheet, row: usize, column: usize, text: &str) -> Result<()> {
        let Some(value) = figure(text).with_context(|| format!("in {}", self.test))? else { return Ok(()) };
        let test = test_id(self.test);
        let test = if self.number > 1 { test.with("table", self.number) } else { test };
        let mut case = CaseInfo::named(test.with("row", row).with("column", column));
        let ends = [
            ("GPU(row) -> GPU(column)", (row, column)),
            ("GPU(row) <- GPU(column)", (column, row)),
            ("Bisect", (row, column)),
        ];
        if let Some((_, (from, to))) = ends.into_iter().find(|(arrow, _)| self.description.contains(arrow)) {
            (case.axes.source, case.axes.destination) = (Some(DeviceId(from)), Some(DeviceId(to)));
        }
        (case.route, case.clock) = (self.route(&case, DeviceId(column)), Some(Clock::Device));
        if self.description.contains("(ns)") { sheet.times(case, [value]) } else { sheet.rate(case, value) }
    }

    /// Where a matrix has no arrow between GPUs, its columns are the GPUs.
    fn route(&self, case: &CaseInfo, column: DeviceId) -> Option<Route> {
        let gpu = End::device(column);
        let (from, to) = match self.test {
            _ if case.axes.source.is_some() => {
                (End::device(case.axes.source), End::device(case.axes.destination))
            }
            test if test.contains("_to_host") => (gpu, End::PINNED),
            test if test.contains("host_") => (End::PINNED, gpu),
            test if test.contains("local") => (gpu, gpu),
            test if test.starts_with("one_to_all") => (gpu, End::DEVICES),
            test if test.starts_with("all_to_one") => (End::DEVICES, gpu),
            test if test.contains("device_to_device") => (End::DEVICES, End::DEVICES),
            _ => return None,
        };
        Some(Route::between(from, to))
    }
}

fn test_id(test: &str) -> CaseId {
    CaseId::new(TOOL).with("test", test)
}

/// The GPU's model in a line like `0: NVIDIA H100 80GB HBM3 (00000000:00:06)`.
fn model(device: &str) -> Option<String> {
    Some(device.split_once(": ")?.1.split(" (").next()?.to_owned())
}

/// The test that is being read from text.
#[derive(Default)]
struct Reading<'a> {
    matrix: Matrix<'a>,
    columns: Vec<usize>,
    /// A test is running until its sum is printed, or it is waived.
    is_running: bool,
    /// The line before, since the host's name has one to itself above the devices.
    previous: &'a str,
}

fn read_text(section: &Section, _: &mut Names, sheet: &mut Sheet) -> Result<()> {
    let mut reading = Reading::default();
    section.each_line(|line, words| {
        reading.line(section, line, words, sheet)?;
        reading.previous = &line.text;
        Ok(())
    })?;
    // Versions before 0.6 print nothing after the last test.
    let version = section.lines.first().and_then(|line| line.word_after("Version: v")?.split_once('.'));
    let has_closing = version.is_some_and(|(major, minor)| {
        major != "0" || minor.split('.').next().and_then(|minor| minor.parse().ok()) >= Some(6)
    });
    let has_failed = sheet.cases.iter().any(|result| result.failure().is_some());
    let is_unfinished = reading.is_running || reading.matrix.test.is_empty() || has_closing;
    sheet.is_cut = is_unfinished && !section.is_closed() && !has_failed;
    Ok(())
}

impl<'a> Reading<'a> {
    fn line(
        &mut self,
        section: &Section,
        line: &'a Line,
        words: &[&'a str],
        sheet: &mut Sheet,
    ) -> Result<()> {
        let indexes: Vec<usize> = words.iter().map_while(|word| word.parse().ok()).collect();
        let is_in_matrix = self.is_running && self.matrix.number > 0;
        match words {
            ["Driver", "Version:", version] => sheet.fact("driver", version),
            ["CUDA", "Runtime", "Version:", version] => sheet.fact("CUDA runtime", version),
            ["Device", number, ..] if number.ends_with(':') => {
                sheet.models.extend(model(&line.text));
                let is_host = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
                let host =
                    Some(self.previous).filter(|name| *number == "0:" && !name.is_empty()).filter(is_host);
                sheet.hosts.extend(host.map(str::to_owned));
            }
            ["Process", _, host, "device", ..] => {
                sheet.hosts.insert(host.trim_matches(['(', ')', ':']).to_owned());
                sheet.models.extend(line.after(" device ").and_then(model));
            }
            ["Running", test] if test.contains('_') => {
                let matrix = Matrix { test: test.trim_end_matches('.'), ..Matrix::default() };
                sheet.test = test_id(matrix.test);
                *self = Self { matrix, is_running: true, ..Self::default() };
            }
            ["SUM" | "Waived:" | "Waived" | "Waiving", ..] => {
                (self.is_running, sheet.test) = (false, CaseId::new(TOOL));
            }
            // Errors after the tool's closing line are another program's.
            _ if !section.ends_before(line)
                && ["ERROR:", "[CUDA_ERROR_", "NVML_ERROR", "ASSERT in"]
                    .iter()
                    .any(|mark| line.text.starts_with(mark)) =>
            {
                sheet.fail_job(FailureKind::DeviceError, line.quoted())?;
            }
            _ if is_description(&line.text) && !self.matrix.test.is_empty() => {
                (self.matrix.number, self.matrix.description) = (self.matrix.number + 1, &line.text);
                (self.columns, self.is_running) = (Vec::new(), true);
            }
            _ if is_in_matrix && self.columns.is_empty() && indexes.len() == words.len() => {
                self.columns = indexes
            }
            [_, cells @ ..] if is_in_matrix && !indexes.is_empty() && cells.len() == self.columns.len() => {
                for (&column, cell) in self.columns.iter().zip(cells) {
                    self.matrix.add(sheet, indexes[0], column, cell)?;
                }
            }
            // The bisection test has a row for each pair.
            [pair, cell] if is_in_matrix && pair.contains("->") => {
                let ends =
                    pair.split_once("->").and_then(|(from, to)| from.parse().ok().zip(to.parse().ok()));
                let (from, to) = ends.with_context(|| format!("`{pair:.40}` is not a pair of ranks"))?;
                self.matrix.add(sheet, from, to, cell)?;
            }
            _ => sheet.pass_over(line),
        }
        Ok(())
    }
}

fn is_description(text: &str) -> bool {
    text.starts_with("Bisect benchmarking") || text.ends_with("(GB/s)") || text.ends_with("(ns)")
}

fn read_json(document: &Document, _: &mut Names, sheet: &mut Sheet) -> Result<()> {
    let document = document.value()?;
    let root = &document[TOOL];
    let text = |value: &Value| word(value).unwrap_or_else(|| value.to_string());
    for (name, key) in [("driver", "Driver Version"), ("CUDA runtime", "CUDA Runtime Version")] {
        root.get(key).into_iter().for_each(|version| sheet.fact(name, text(version)));
    }
    sheet.models.extend(list(&root["GPU Device list"]).iter().filter_map(|device| model(device.as_str()?)));
    // Newer versions end each device with `: (host)`.
    let host = |device: &Value| Some(device.as_str()?.rsplit_once("): (")?.1.strip_suffix(')')?.to_owned());
    sheet.hosts.extend(list(&root["GPU Device list"]).iter().filter_map(host));
    if let Some(error) = root.get("error") {
        sheet.fail_job(FailureKind::Crashed, text(error))?;
    }
    for case in list(&root["testcases"]) {
        let test = case["name"].as_str().unwrap_or("unknown");
        let status = case["status"].as_str().unwrap_or_default();
        sheet.test = test_id(test);
        if case.get("error").is_some() || !["Passed", "Waived"].contains(&status) {
            let why = case.get("error").map_or_else(|| format!("its status is {status}"), text);
            sheet.fail_job(FailureKind::Crashed, why)?;
            continue;
        }
        let description = case["bandwidth_description"].as_str().unwrap_or_default();
        let matrix = Matrix { test, number: 1, description };
        let rows = list(&case["bandwidth_matrix"]);
        for (row, cells) in rows.iter().enumerate() {
            for (column, value) in list(cells).iter().enumerate() {
                // In the bisection test, each rank writes to the one half-way round.
                let column =
                    if description.contains("Bisect") { (row + rows.len() / 2) % rows.len() } else { column };
                matrix.add(sheet, row, column, &text(value))?;
            }
        }
    }
    sheet.test = CaseId::new(TOOL);
    Ok(())
}
