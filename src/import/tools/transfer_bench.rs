//! TransferBench: the matrices of its `p2p` and `a2a` presets, and the `Transfer` rows of any test.

use anyhow::{Context, Result};

use crate::import::formats::TextFormat;
use crate::import::log::Landmark::{Body, Opening};
use crate::import::log::{Line, Section, figure};
use crate::import::names::Names;
use crate::import::sheet::{Sheet, described};
use crate::model::{Bytes, CaseId, DeviceId, End, FailureKind, Route};

const TOOL: &str = "TransferBench";
const SUITE: &str = "transferbench";

pub const TEXT: TextFormat = TextFormat {
    tool: TOOL,
    landmarks: &[
        Opening(r"\bTransferBench v\d"),
        Body(r"\bBytes Per Direction[ ,]"),
        Body(r"\b(Uni|Bi)directional copy peak bandwidth GB/s ?\["),
        Body(r"\b(GPU-\w+ )?All-To-All benchmark"),
        Body(r"\bSummary: \[\d+ bytes per Transfer"),
        Body(r"\b(Executor: \w+|Transfer) \d+[ ,]+[\d.]+[ ,]+GB/s"),
        Body(r"\bSRC\\*DST[ ,].*STotal"),
        Body(r"\bAggregate \(CPU\)"),
    ],
    read,
};

/// `CPU 01` is `cpu1`, and `GPU 03` is `3`, as in our own ids.
fn device(kind: &str, number: &str) -> Option<String> {
    let number: usize = number.parse().ok()?;
    match kind {
        "GPU" => Some(number.to_string()),
        "CPU" => Some(format!("cpu{number}")),
        _ => None,
    }
}

/// The memory of a device as [`device`] names it.
fn end(device: &str) -> End {
    device.parse().map_or(End::PINNED, |number| End::device(DeviceId(number)))
}

/// The route of a transfer like `G0-G0:4-C1`: its source, its executor and its destination.
fn transfer_route(transfer: &str) -> Option<Route> {
    let end = |memory: &str| {
        let (kind, number) = memory.split_at_checked(1)?;
        match (kind, number.parse().ok()?) {
            ("G" | "F" | "U", number) => Some(End::device(DeviceId(number))),
            ("C" | "B" | "P", _) => Some(End::PINNED),
            _ => None,
        }
    };
    Some(Route::between(end(transfer.split('-').next()?)?, end(transfer.rsplit('-').next()?)?))
}

struct Transfer {
    line: usize,
    route: String,
    rate: Option<f64>,
    milliseconds: Option<f64>,
    bytes: Bytes,
}

#[derive(Default)]
struct Reading {
    size: Option<Bytes>,
    /// The matrix that has been announced and has not ended, and its columns.
    table: Option<CaseId>,
    columns: Vec<String>,
    /// The transfers of the test that has not ended.
    transfers: Vec<Transfer>,
    /// Whether the all-to-all's summary would only repeat its `Transfer` rows.
    has_listed_transfers: bool,
    /// Whether `p2p` has said that a matrix of both directions will follow.
    expects_both_ways: bool,
}

fn read(section: &Section, _: &mut Names, sheet: &mut Sheet) -> Result<()> {
    let mut reading = Reading::default();
    sheet.test = CaseId::new(SUITE);
    section.each_line(|line, _| reading.line(line, sheet))?;
    // The transfers of an unfinished test are not read, since their ids depend on all the transfers of that
    // test.
    sheet.unread.extend(reading.transfers.iter().map(|transfer| transfer.line));
    sheet.is_cut = reading.table.is_some()
        || !reading.transfers.is_empty()
        || reading.expects_both_ways
        || sheet.cases.is_empty();
    Ok(())
}

impl Reading {
    fn line(&mut self, line: &Line, sheet: &mut Sheet) -> Result<()> {
        let words: Vec<_> = line.text.split([' ', ',']).filter(|word| !word.is_empty()).collect();
        let suite = CaseId::new(SUITE);
        let is_all_to_all = self.table.as_ref().is_some_and(|table| table.get("test") == Some("a2a"));
        match words[..] {
            ["TransferBench", version, ..] if version.starts_with('v') => sheet.fact(TOOL, &version[1..]),
            ["P2P_MODE", "=", mode, ..] => self.expects_both_ways = mode != "1",
            ["Bytes", "Per", "Direction", bytes] | ["-", "Copying", bytes, "bytes", ..] => {
                self.size = bytes.parse().ok().map(Bytes);
            }
            [way @ ("Unidirectional" | "Bidirectional"), "copy", ..] => {
                let executor =
                    line.after("GPU-Executor:").unwrap_or("gfx").trim_end_matches(')').to_lowercase();
                let drive = if line.text.contains("Remote read") { "pull" } else { "push" };
                self.table = Some(
                    suite.with("test", way.to_lowercase()).with("executor", executor).with("drive", drive),
                );
                self.expects_both_ways &= way == "Unidirectional";
            }
            [executor, "All-To-All", ..] => {
                let executor = executor.trim_start_matches("GPU-").to_lowercase();
                self.table = Some(suite.with("test", "a2a").with("executor", executor));
                self.has_listed_transfers = false;
            }
            ["Summary:", bytes, "bytes", ..] => {
                self.size = bytes.trim_start_matches('[').parse().ok().map(Bytes);
            }
            [corner, ref names @ ..] if corner.starts_with("SRC") && corner.ends_with("DST") => {
                if names.contains(&"STotal") {
                    self.table.get_or_insert_with(|| suite.with("test", "a2a"));
                }
                self.columns = names.windows(2).filter_map(|name| device(name[0], name[1])).collect();
            }
            ["Averages" | "RTotal", ..] => self.table = None,
            [kind, number, arrow @ ("->" | "<-" | "<->"), ref cells @ ..]
                if cells.len() == self.columns.len() =>
            {
                self.row(device(kind, number), arrow, cells, line, sheet)?;
            }
            // After the links come the row's total, and what it is worth at the slowest one's pace.
            ["GPU", number, ref cells @ ..] if is_all_to_all && cells.len() > self.columns.len() => {
                if !self.has_listed_transfers {
                    self.row(device("GPU", number), "->", cells, line, sheet)?;
                }
            }
            ["Transfer", _, rate, "GB/s", time, "ms", bytes, "bytes", ref route @ ..] => {
                self.transfers.push(Transfer {
                    line: line.number,
                    route: route.concat().replace("->", "-"),
                    rate: figure(rate)?,
                    milliseconds: figure(time)?,
                    bytes: Bytes(bytes.parse().ok().with_context(|| format!("`{bytes:.40}` is not a size"))?),
                });
            }
            ["Aggregate", "(CPU)", ..] => self.end_test(sheet)?,
            ["[ERROR]", ..] => sheet.fail_job(FailureKind::Crashed, line.quoted())?,
            _ => sheet.pass_over(line),
        }
        Ok(())
    }

    fn row(
        &self,
        row: Option<String>,
        arrow: &str,
        cells: &[&str],
        line: &Line,
        sheet: &mut Sheet,
    ) -> Result<()> {
        let (Some(table), Some(row)) = (&self.table, row) else {
            sheet.pass_over(line);
            return Ok(());
        };
        let part = match arrow {
            "->" => "forward",
            "<-" => "back",
            _ => "sum",
        };
        let table =
            if table.get("test") == Some("bidirectional") { table.with("part", part) } else { table.clone() };
        for (column, cell) in self.columns.iter().zip(cells) {
            let id = table.with("src", &row).with("dst", column);
            let mut case = described(self.size.map_or(id.clone(), |size| id.with("size", size)));
            let (from, to) = if part == "back" { (column, &row) } else { (&row, column) };
            case.route = Some(Route::between(end(from), end(to)));
            sheet.rate_cell(case, cell)?;
        }
        Ok(())
    }

    /// A transfer's time depends on what runs beside it, so the id says how many did.
    fn end_test(&mut self, sheet: &mut Sheet) -> Result<()> {
        let beside = self.transfers.len();
        self.has_listed_transfers |= beside > 0;
        for Transfer { route, rate, milliseconds, bytes, .. } in self.transfers.drain(..) {
            let id = CaseId::new(SUITE).with("route", &route).with("transfers", beside).with("size", bytes);
            let mut case = described(id);
            case.route = transfer_route(&route);
            match (milliseconds, rate) {
                // Three decimals of a millisecond say less of a short transfer than its rate does.
                (Some(time), rate) if rate.is_none_or(|rate| time >= 0.1 || time >= rate) => {
                    sheet.time(case, time * 1e6)?
                }
                (_, Some(rate)) => sheet.rate(case, rate)?,
                _ => {}
            }
        }
        Ok(())
    }
}
