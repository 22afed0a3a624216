//! bandwidthTest of the CUDA samples, as tables or with `--csv`. Its time is too coarse, so a case
//! goes by its size and its rate.

use anyhow::{Context, Result};

use crate::import::formats::TextFormat;
use crate::import::log::Landmark::{Body, Opening, SharedClosing};
use crate::import::log::{Line, Section, figure};
use crate::import::names::Names;
use crate::import::sheet::{Sheet, described};
use crate::model::{Bytes, CaseId, DeviceId, End, FailureKind, Route, Via};

const TOOL: &str = "bandwidthTest";

pub const TEXT: TextFormat = TextFormat {
    tool: TOOL,
    landmarks: &[
        Opening(r"\[(CUDA|HIP) Bandwidth Test\]"),
        Body(r"\b(Host|Device) to (Host|Device) Bandwidth, \d"),
        Body(r"\bbandwidthTest-[HD]2[HD]"),
        SharedClosing(r"\bResult = (PASS|FAIL)"),
    ],
    read,
};

#[derive(Clone, Copy, Default, PartialEq)]
enum Direction {
    #[default]
    Upload,
    Download,
    OnDevice,
}

#[derive(Default)]
struct CopyKind {
    direction: Direction,
    is_pageable: bool,
    is_write_combined: bool,
    /// Older versions give MB/s, of 2^20 bytes.
    is_in_megabytes: bool,
}

fn read(section: &Section, _: &mut Names, sheet: &mut Sheet) -> Result<()> {
    let (mut devices, mut table) = (Vec::new(), None::<CopyKind>);
    section.each_line(|line, words| {
        match (words, &mut table) {
            ([from, "to", to, "Bandwidth,", ..], _) => {
                table = Some(CopyKind { direction: direction(from, to), ..CopyKind::default() });
            }
            (["Device", number, ..], _) if number.ends_with(':') => {
                devices.extend(number.trim_end_matches(':').parse().ok().map(DeviceId));
                sheet.models.extend(line.after(": ").map(str::to_owned));
            }
            (["PAGEABLE", ..], Some(copy)) => copy.is_pageable = true,
            (["Write-Combined", ..], Some(copy)) => copy.is_write_combined = true,
            (["Transfer", "Size", ..], Some(copy)) => copy.is_in_megabytes = line.text.contains("MB/s"),
            // A rate without decimals is what a cut left of one.
            ([size, rate], Some(copy)) if size.parse::<u64>().is_ok() && rate.parse::<u64>().is_err() => {
                copy.add(sheet, &devices, size, rate)?
            }
            ([name, ..], _) if name.starts_with("bandwidthTest-") => csv_row(line, name, &devices, sheet)?,
            (["Result", "=", "FAIL", ..], _) => {
                sheet.fail_job(FailureKind::DeviceError, "its result is FAIL")?
            }
            _ => sheet.pass_over(line),
        }
        Ok(())
    })?;
    let has_title = section.lines.first().is_some_and(|line| line.text.starts_with('['));
    sheet.is_cut |= has_title && !section.is_closed();
    Ok(())
}

fn direction(from: &str, to: &str) -> Direction {
    match (from.starts_with('H'), to.starts_with('H')) {
        (true, _) => Direction::Upload,
        (_, true) => Direction::Download,
        _ => Direction::OnDevice,
    }
}

/// `bandwidthTest-H2D-Pinned, Bandwidth = 24.1 GB/s, Time = 0.00133 s, Size = 32000000 bytes, …`
fn csv_row(line: &Line, name: &str, devices: &[DeviceId], sheet: &mut Sheet) -> Result<()> {
    let ends = name.trim_start_matches("bandwidthTest-").split_once('2');
    let is_whole = line.text.contains(" bytes");
    let (Some((from, to)), Some(rate), Some(size), true) =
        (ends, line.word_after("Bandwidth ="), line.word_after("Size ="), is_whole)
    else {
        sheet.is_cut = true;
        return Ok(());
    };
    let copy = CopyKind {
        direction: direction(from, to),
        is_pageable: name.contains("Paged"),
        is_write_combined: name.contains("WriteCombined"),
        is_in_megabytes: line.text.contains("MB/s"),
    };
    copy.add(sheet, devices, size, rate)
}

impl CopyKind {
    /// With several `devices`, the rate is the sum of theirs.
    fn add(&self, sheet: &mut Sheet, devices: &[DeviceId], size: &str, rate: &str) -> Result<()> {
        let size = Bytes(size.parse().ok().with_context(|| format!("`{size:.40}` is not a size"))?);
        let device = if let [only] = devices { Some(*only) } else { None };
        let (gpu, host) = (End::device(device), if self.is_pageable { End::PAGEABLE } else { End::PINNED });
        let (name, route) = match self.direction {
            Direction::Upload => ("h2d", Route::between(host, gpu)),
            Direction::Download => ("d2h", Route::between(gpu, host)),
            Direction::OnDevice => ("d2d", Route { from: gpu, to: gpu, via: Via::Device }),
        };
        let id = match self.direction {
            Direction::OnDevice => CaseId::new(TOOL).with("direction", name),
            _ => CaseId::new(TOOL)
                .with("direction", name)
                .with("memory", if self.is_write_combined { "write_combined" } else { host.memory.name() }),
        };
        let id = match devices {
            [] => id,
            [only] => id.with("device", only.0),
            _ => id.with("devices", devices.len()),
        };
        let mut case = described(id.with("size", size));
        case.route = Some(route);
        // Within a device, the rate counts each byte as read and as written.
        case.work.bytes = Some(if self.direction == Direction::OnDevice { size.times(2) } else { size });
        let scale = if self.is_in_megabytes { Bytes::mib(1).0 as f64 / 1e9 } else { 1.0 };
        figure(rate)?.map_or(Ok(()), |rate| sheet.rate(case, rate * scale))
    }
}
