//! SuperBench's summaries: a JSON line for each node, with keys like `benchmark/[run/]metric[:rank]`.
//! Only the benchmarks that move data are read.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use super::word;
use crate::import::formats::{JsonFormat, Layout};
use crate::import::log::{Document, figure};
use crate::import::names::{Names, known_collective};
use crate::import::sheet::{Sheet, described};
use crate::model::{Bytes, CaseId, CaseInfo, Clock, DeviceId, End, FailureKind, Route, Via};

pub const JSON: JsonFormat = JsonFormat {
    tool: "SuperBench",
    claims: |document| {
        let is_ours = |key: &String| key.contains("/return_code") || key.contains("-bw") && key.contains('/');
        !super::gpu_runs::claims(document) && document.keys.iter().any(is_ours)
    },
    layout: Layout::Runs,
    read,
};

struct Key<'a> {
    /// The benchmark's name with the user's annotation, as in `nccl-bw:default`.
    benchmark: &'a str,
    run: u32,
    metric: &'a str,
    rank: Option<usize>,
}

impl<'a> Key<'a> {
    fn new(text: &'a str) -> Option<Self> {
        let (benchmark, rest) = text.split_once('/')?;
        let numbered = rest.split_once('/').and_then(|(run, rest)| Some((run.parse().ok()?, rest)));
        let (run, rest) = numbered.unwrap_or((0, rest));
        let ranked =
            rest.rsplit_once(':').and_then(|(metric, rank)| Some((metric, Some(rank.parse().ok()?))));
        let (metric, rank) = ranked.unwrap_or((rest, None));
        Some(Self { benchmark, run, metric, rank })
    }

    fn kind(&self) -> &'a str {
        self.benchmark.split(':').next().unwrap_or_default()
    }
}

fn read(document: &Document, _: &mut Names, sheet: &mut Sheet) -> Result<()> {
    let document = document.value()?;
    sheet.hosts.extend(word(&document["node"]));
    let mut runs = BTreeMap::<u32, Vec<_>>::new();
    for (text, value) in document.as_object().into_iter().flatten() {
        let Some(key) = Key::new(text) else { continue };
        runs.entry(key.run).or_default().push((text, key, word(value)));
    }
    let mut left_out = BTreeSet::new();
    for metrics in runs.into_values() {
        for (text, key, value) in metrics {
            let cell = value.as_deref().unwrap_or("N/A");
            if !add(&key, cell, sheet).with_context(|| format!("in {text:.200}"))? {
                left_out.insert(key.kind());
            }
        }
        sheet.run += 1;
    }
    if !left_out.is_empty() {
        let names: Vec<_> = left_out.into_iter().collect();
        sheet.notes.push(format!("these benchmarks of SuperBench are not read: {}", names.join(", ")));
    }
    Ok(())
}

/// Adds one figure. Returns whether the key is of a benchmark that is read.
fn add(key: &Key, cell: &str, sheet: &mut Sheet) -> Result<bool> {
    let is_collective = ["nccl-bw", "rccl-bw"].contains(&key.kind());
    if !is_collective && !["mem-bw", "gpu-copy-bw", "nvbandwidth"].contains(&key.kind()) {
        return Ok(false);
    }
    sheet.test = CaseId::new("superbench").with("test", key.benchmark);
    let ranked = |id: CaseId, name| key.rank.map_or(id.clone(), |rank| id.with(name, rank));
    if key.metric == "return_code" {
        if figure(cell)?.is_some_and(|code| code != 0.0) {
            sheet.fail_job(FailureKind::Crashed, format!("its return code is {cell}"))?;
        }
    } else if is_collective {
        // Only the times are read, since the rates follow from them.
        let timed = key.metric.strip_suffix("_time").and_then(|metric| metric.rsplit_once('_'));
        if let Some((name, Ok(size @ 1..))) = timed.map(|(name, size)| (name, size.parse())) {
            let id = sheet.test.with("collective", known_collective(name).unwrap_or(name));
            let mut case = described(ranked(id, "rank").with("size", Bytes(size)));
            // A summary does not say whether the ranks share a node.
            (case.route, case.clock) = (Some(Route::among_devices(Via::Network)), Some(Clock::Host));
            sheet.microseconds_cell(case, cell)?;
        }
    } else if let Some(name) = key.metric.strip_suffix("_bw").filter(|name| !name.ends_with("_sum")) {
        let mut case = CaseInfo::named(ranked(sheet.test.with("copy", name), "device"));
        case.route = route(name, key.rank.map(DeviceId));
        sheet.rate_cell(case, cell)?;
    }
    Ok(true)
}

/// The route in `h2d`, or in a name like `cpu_to_gpu0_by_dma_under_numa0`.
fn route(name: &str, device: Option<DeviceId>) -> Option<Route> {
    let gpu = End::device(device);
    let end = |word: &str| match word {
        "cpu" => Some(End::PINNED),
        _ => Some(End::device(CaseId::gpu_in(word)?)),
    };
    match name.split('_').collect::<Vec<_>>()[..] {
        ["h2d"] | ["host", "to", ..] => Some(Route::between(End::PINNED, gpu)),
        ["d2h"] | [_, "to", "host", ..] => Some(Route::between(gpu, End::PINNED)),
        ["d2d"] => Some(Route { from: gpu, to: gpu, via: Via::Device }),
        [from, "to" | "and", to, ..] => Some(Route::between(end(from)?, end(to)?)),
        _ => None,
    }
}
