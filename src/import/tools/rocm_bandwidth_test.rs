//! rocm-bandwidth-test: its size sweeps and its matrices. Its device numbers count CPUs too.

use std::collections::HashMap;

use anyhow::Result;

use crate::import::formats::TextFormat;
use crate::import::log::Landmark::{Body, Opening};
use crate::import::log::{Line, Section};
use crate::import::names::Names;
use crate::import::sheet::{Sheet, described};
use crate::model::{Bytes, CaseId, CaseInfo, DeviceId, End, FailureKind, Route};

const TOOL: &str = "rocm-bandwidth-test";

pub const TEXT: TextFormat = TextFormat {
    tool: TOOL,
    landmarks: &[
        Opening(r"\bRocmBandwidthTest Version: "),
        Body(r"=+ ((Uni|Bi)directional )?Benchmark Result =|\b(Uni|Bi)directional Benchmark Result"),
        Body(r"\b(Uni|Bi?)directional (copy )?(peak|average) bandwidth GB/s$"),
    ],
    read,
};

/// The memory of each device whose kind the log gives: above a sweep, or in its list of devices.
/// The short list has only names, and a GPU's UUID and bus address.
fn device_ends(lines: &[Line]) -> HashMap<&str, End> {
    let (mut ends, mut listed) = (HashMap::new(), "");
    for line in lines {
        let words: Vec<_> =
            line.text.split([' ', ',']).filter(|word| !word.trim_matches('=').is_empty()).collect();
        let (number, is_gpu) = match words[..] {
            ["Device", "Index:", number] => {
                listed = number;
                continue;
            }
            ["Device", "Type:", kind] => (listed, kind.eq_ignore_ascii_case("gpu")),
            [_, "Device", "Id:", number, _, "Device", "Type:", kind] => {
                (number, kind.eq_ignore_ascii_case("gpu"))
            }
            ["Device:", number, ref name @ ..] => {
                let has =
                    |marks: &[&str]| name.iter().any(|word| marks.iter().any(|mark| word.contains(mark)));
                (
                    number,
                    has(&["GPU-", "gfx", ":"])
                        || !has(&["CPU", "Processor", "EPYC", "Xeon", "Ryzen", "RYZEN"]),
                )
            }
            _ => continue,
        };
        if let Ok(device) = number.parse() {
            ends.insert(number, if is_gpu { End::device(DeviceId(device)) } else { End::PINNED });
        }
    }
    ends
}

#[derive(Default)]
struct Reading<'a> {
    ends: HashMap<&'a str, End>,
    sweep: Option<CaseId>,
    /// The matrix whose title has been read, and whose columns are still to come.
    announced: Option<CaseId>,
    /// The current matrix, or `None` for the matrices of access and distance.
    matrix: Option<CaseId>,
    columns: Vec<&'a str>,
    /// The number of rows that the sweep or the matrix must still have.
    rows_due: usize,
}

fn read(section: &Section, _: &mut Names, sheet: &mut Sheet) -> Result<()> {
    let mut reading = Reading { ends: device_ends(&section.lines), ..Reading::default() };
    section.each_line(|line, words| {
        let words: Vec<_> = words.iter().copied().filter(|word| !word.starts_with("==")).collect();
        reading.line(line, &words, sheet)
    })?;
    sheet.is_cut = reading.rows_due > 0 || reading.announced.is_some();
    Ok(())
}

/// The direction that a title names. Version 1.0 spells bidirectional as `Bdirectional`.
fn way(word: &str) -> &'static str {
    if word.starts_with('B') { "bidirectional" } else { "unidirectional" }
}

impl<'a> Reading<'a> {
    fn line(&mut self, line: &Line, words: &[&'a str], sheet: &mut Sheet) -> Result<()> {
        let suite = CaseId::new(TOOL);
        match *words {
            ["RocmBandwidthTest", "Version:", version] => sheet.fact(TOOL, version),
            [ref named @ .., "Benchmark", "Result"] => {
                let test = suite.with("test", way(named.first().unwrap_or(&"")));
                (self.sweep, self.matrix, self.rows_due) = (Some(test), None, 1);
            }
            [end @ ("Src" | "Dst"), "Device", "Id:", number, ..] => {
                self.sweep = self.sweep.take().map(|id| id.with(&end.to_lowercase(), number));
            }
            [number, unit @ ("Bytes" | "KB" | "MB" | "GB"), time, _, ..] => {
                let (Some(id), Ok(size)) = (&self.sweep, format!("{number}{}", &unit[..1]).parse::<Bytes>())
                else {
                    sheet.pass_over(line);
                    return Ok(());
                };
                let mut case = self.routed(id.with("size", size));
                case.work.bytes =
                    Some(size.times(if id.get("test") == Some("bidirectional") { 2 } else { 1 }));
                self.rows_due = 0;
                sheet.microseconds_cell(case, time)?;
            }
            [first, .., kind @ ("peak" | "average"), "bandwidth", "GB/s"] => {
                self.announced = Some(suite.with("test", format!("{}_{kind}", way(first))));
            }
            ["Data", "Path", "Validation"] => self.announced = Some(suite.with("test", "validation")),
            ["D/D", ref devices @ ..] => {
                (self.matrix, self.columns, self.rows_due) =
                    (self.announced.take(), devices.to_vec(), devices.len());
            }
            [row, ref cells @ ..] if row.parse::<usize>().is_ok() && cells.len() == self.columns.len() => {
                self.rows_due = self.rows_due.saturating_sub(1);
                let Some(matrix) = &self.matrix else { return Ok(()) };
                for (column, &cell) in self.columns.iter().zip(cells) {
                    let case = self.routed(matrix.with("src", row).with("dst", column));
                    match cell {
                        "PASS" => {}
                        "FAIL" => {
                            sheet.fail(case, FailureKind::Corrupt, "the test's own validation failed")?
                        }
                        _ => sheet.rate_cell(case, cell)?,
                    }
                }
            }
            _ => sheet.pass_over(line),
        }
        Ok(())
    }

    fn routed(&self, id: CaseId) -> CaseInfo {
        let [from, to] = ["src", "dst"].map(|key| self.ends.get(id.get(key)?).copied());
        CaseInfo { route: from.zip(to).map(|(from, to)| Route::between(from, to)), ..described(id) }
    }
}
