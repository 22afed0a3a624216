//! p2pBandwidthLatencyTest of the CUDA samples: matrices of rates, which have no size, and of latencies.

use anyhow::Result;

use crate::import::formats::TextFormat;
use crate::import::log::Landmark::{Body, Opening, SharedClosing};
use crate::import::log::Section;
use crate::import::names::Names;
use crate::import::sheet::{Sheet, described};
use crate::model::{CaseId, Clock, End, Route, Via};

const TOOL: &str = "p2pBandwidthLatencyTest";

pub const TEXT: TextFormat = TextFormat {
    tool: TOOL,
    landmarks: &[
        Opening(r"\[P2P \(Peer-to-Peer\) GPU Bandwidth Latency Test\]"),
        Body(r"\bDevice: \d+, .*pciBusID"),
        Body(r"\bP2P Connectivity Matrix"),
        Body(r"\b((Uni|Bi)directional )?P2P=(Dis|En)abled (Bandwidth|Latency) "),
        SharedClosing(r"\bNOTE: The CUDA Samples are not meant"),
    ],
    read,
};

struct Matrix {
    id: CaseId,
    is_latency: bool,
    /// Without peer access, a copy goes through the host.
    is_staged: bool,
    /// Whether the row's device reads from the column's.
    is_read: bool,
}

fn read(section: &Section, _: &mut Names, sheet: &mut Sheet) -> Result<()> {
    let (mut matrix, mut clock) = (None::<Matrix>, Clock::Device);
    let (mut columns, mut rows_due) = (Vec::new(), 0);
    section.each_line(|line, words| {
        match words {
            ["Device:", _, ..] => sheet.models.extend(line.text.split(", ").nth(1).map(str::to_owned)),
            ["P2P", "Connectivity", ..] => matrix = None,
            [first, ..] if line.text.contains("P2P=") && line.text.contains("Matrix") => {
                matrix = Some(Matrix::new(first, &line.text));
            }
            [corner @ ("D\\D" | "DD" | "GPU" | "CPU"), devices @ ..] => {
                clock = if *corner == "CPU" { Clock::Host } else { Clock::Device };
                (columns, rows_due) = (devices.to_vec(), devices.len());
            }
            [row, cells @ ..] if row.parse::<usize>().is_ok() && cells.len() == columns.len() => {
                rows_due -= usize::from(rows_due > 0);
                let Some(matrix) = &matrix else { return Ok(()) };
                for (column, cell) in columns.iter().zip(cells) {
                    matrix.add(sheet, clock, [row, column], cell)?;
                }
            }
            _ => sheet.pass_over(line),
        }
        Ok(())
    })?;
    let has_title = section.lines.first().is_some_and(|line| line.text.starts_with("[P2P"));
    sheet.is_cut = rows_due > 0 || has_title && !section.is_closed();
    Ok(())
}

impl Matrix {
    /// Reads a title like `Unidirectional P2P=Enabled Bandwidth (P2P Writes) Matrix (GB/s)`.
    fn new(first_word: &str, title: &str) -> Self {
        let [is_latency, is_staged, is_read] =
            ["Latency", "=Disabled", "Reads"].map(|word| title.contains(word));
        let id = CaseId::new(TOOL)
            .with("test", if is_latency { "latency".to_owned() } else { first_word.to_lowercase() })
            .with("p2p", if is_staged { "disabled" } else { "enabled" });
        Self { id: if is_read { id.with("drive", "pull") } else { id }, is_latency, is_staged, is_read }
    }

    fn add(&self, sheet: &mut Sheet, clock: Clock, [row, column]: [&str; 2], cell: &str) -> Result<()> {
        let id = if self.is_latency { self.id.with("clock", clock) } else { self.id.clone() };
        let (source, destination) = if self.is_read { (column, row) } else { (row, column) };
        let mut case = described(id.with("src", source).with("dst", destination));
        let mut route = Route::between(End::device(case.axes.source), End::device(case.axes.destination));
        route.via = match (clock, route.via) {
            // The CPU's table is the time of the call.
            (Clock::Host, _) => Via::Host,
            (_, Via::PeerLink) if self.is_staged => Via::HostLink,
            (_, via) => via,
        };
        (case.route, case.clock) = (Some(route), Some(clock));
        if self.is_latency { sheet.microseconds_cell(case, cell) } else { sheet.rate_cell(case, cell) }
    }
}
