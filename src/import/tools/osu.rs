//! The OSU micro-benchmarks: a title, and a row for each size.

use anyhow::{Context, Result};

use crate::import::formats::TextFormat;
use crate::import::log::Landmark::Opening;
use crate::import::log::{Line, Section, figure, is_figure};
use crate::import::names::Names;
use crate::import::sheet::{Sheet, described};
use crate::model::{Bytes, CaseId, Clock, End, FailureKind, Route, Via};

const TOOL: &str = "OSU";

pub const TEXT: TextFormat =
    TextFormat { tool: TOOL, landmarks: &[Opening(r"\bOSU [A-Z][\w /()+.-]* Test\b")], read };

/// What the first column after the size holds.
#[derive(Clone, Copy)]
enum Unit {
    /// A megabyte here is a million bytes.
    MegabytesPerSecond,
    Microseconds,
}

#[derive(Default)]
struct Table<'a> {
    /// `D` for device memory, `H` for the host's, `M` for managed; the sender's first.
    buffers: Vec<&'a str>,
    /// Whether the title names no GPU runtime, as in `MPI` and not `MPI-ROCM`.
    is_host_only: bool,
    pairs: Option<&'a str>,
    dtype: Option<String>,
    /// The unit, and whether rows start with a size, as all but a barrier's do.
    columns: Option<(Unit, bool)>,
    /// The size and the number of words of the row above. Nothing marks the end of a table, so what
    /// does not continue it is another program's output.
    above: Option<(Option<Bytes>, usize)>,
}

fn read(section: &Section, _: &mut Names, sheet: &mut Sheet) -> Result<()> {
    let mut table = Table::default();
    section.each_line(|line, words| {
        match words {
            ["OSU", title @ ..] if line.number == section.first_line() => {
                table.is_host_only = title.first() == Some(&"MPI");
                name_test(title, sheet);
            }
            ["Send", "Buffer", ..] | ["Rank", "0", "Memory", ..] => {
                table.buffers =
                    words.iter().filter_map(|word| word.strip_prefix('(')?.strip_suffix(')')).collect();
            }
            ["[", "pairs:", pairs, ..] => table.pairs = Some(pairs),
            ["Datatype:", dtype, ..] => {
                table.dtype = Some(dtype.trim_end_matches('.').trim_start_matches("MPI_").to_lowercase());
            }
            ["Size", first, ..] => (table.columns, table.above) = (Some((unit(first), true)), None),
            ["Avg", "Latency(us)", ..] | ["Overall(us)", ..] => {
                (table.columns, table.above) = (Some((Unit::Microseconds, false)), None)
            }
            _ => table.row(line, words, sheet)?,
        }
        Ok(())
    })?;
    sheet.is_cut = sheet.cases.is_empty();
    Ok(())
}

fn unit(heading: &str) -> Unit {
    let is_rate = ["Bandwidth", "Bi-Bandwidth", "MB/s"].iter().any(|word| heading.starts_with(word));
    if is_rate { Unit::MegabytesPerSecond } else { Unit::Microseconds }
}

/// Names the test after a title like `MPI-CUDA Allreduce Latency Test v7.0`. What MPI was built for is no
/// part of the name.
fn name_test(title: &[&str], sheet: &mut Sheet) {
    let mut parts = title.split(|&word| word == "Test");
    let words =
        parts.next().unwrap_or_default().iter().filter(|word| !word.starts_with("MPI") && **word != "/");
    let words = words.chain(title.first().filter(|word| word.starts_with("MPI_")));
    let name: Vec<_> = words.map(|word| word.to_lowercase().replace(['-', '/'], "_")).collect();
    sheet.test = CaseId::new("osu").with("test", name.join("_"));
    if let Some(version) = parts.next().and_then(|rest| rest.first()?.strip_prefix('v')) {
        sheet.fact(TOOL, version);
    }
}

impl Table<'_> {
    fn row(&mut self, line: &Line, words: &[&str], sheet: &mut Sheet) -> Result<()> {
        let (unit, size, cell) = match (self.columns, words) {
            (Some((unit, true)), [size, cell, ..]) if size.parse::<u64>().is_ok() && is_figure(cell) => {
                (unit, size.parse().ok().map(Bytes), cell)
            }
            (Some((unit, false)), [cell, ..]) if cell.contains('.') && is_figure(cell) => (unit, None, cell),
            (Some((_, true)), [size, cell])
                if size.parse::<u64>().is_ok() && cell.starts_with(char::is_numeric) =>
            {
                return figure(cell).map(drop);
            }
            _ => {
                sheet.pass_over(line);
                return Ok(());
            }
        };
        let has_lost_its_decimals = cell.parse::<u64>().is_ok();
        if has_lost_its_decimals
            || self.above.is_some_and(|(above, width)| size <= above || words.len() != width)
        {
            sheet.unread.push(line.number);
            return Ok(());
        }
        self.above = Some((size, words.len()));
        let id = self.id(&sheet.test);
        let mut case = described(size.map_or(id.clone(), |size| id.with("size", size)));
        case.work.bytes = case.work.bytes.filter(|bytes| bytes.0 > 0);
        (case.route, case.clock) = (self.route(), Some(Clock::Host));
        if words.contains(&"Fail") {
            return sheet.fail(case, FailureKind::Corrupt, "the test's own validation failed");
        }
        match unit {
            Unit::Microseconds => sheet.microseconds_cell(case, cell),
            Unit::MegabytesPerSecond if case.work.bytes.is_none() => Ok(()),
            Unit::MegabytesPerSecond => sheet.rate(case, figure(cell)?.context("the rate is absent")? / 1e3),
        }
    }

    /// Older versions do not print the type, so the one that they used is left out.
    fn id(&self, test: &CaseId) -> CaseId {
        let usual = if test.as_str().contains("reduce") { "float" } else { "char" };
        let buffers = (!self.buffers.is_empty()).then(|| self.buffers.join("-").to_lowercase());
        let dtype = self.dtype.as_deref().filter(|&dtype| dtype != usual);
        let axes = [("buffers", buffers.as_deref()), ("pairs", self.pairs), ("dtype", dtype)];
        axes.into_iter()
            .fold(test.clone(), |id, (key, value)| value.map_or(id.clone(), |value| id.with(key, value)))
    }

    /// The log does not say whether two devices share a node, so their route is taken to be the network,
    /// which is slower.
    fn route(&self) -> Option<Route> {
        let end = |buffer| if buffer == "H" { End::PAGEABLE } else { End::DEVICES };
        match self.buffers[..] {
            ["D", "D"] => Some(Route::among_devices(Via::Network)),
            [from @ ("D" | "H"), to @ ("D" | "H")] => Some(Route::between(end(from), end(to))),
            _ => self.is_host_only.then(|| Route::between(End::PAGEABLE, End::PAGEABLE)),
        }
    }
}
