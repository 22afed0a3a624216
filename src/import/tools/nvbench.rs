//! nvbench's JSON: each state of a benchmark, by its mean time on the GPU.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{list, word};
use crate::import::formats::{JsonFormat, Layout};
use crate::import::log::{Document, figure};
use crate::import::names::Names;
use crate::import::sheet::{Sheet, described};
use crate::model::{Bytes, CaseId, CaseInfo, Clock, FailureKind, Outcome};

const TOOL: &str = "nvbench";
/// The tags of mean times. The first that a state has is its time. A state that runs only on the CPU has the
/// last.
const MEANS: [(&str, Clock); 3] = [
    ("nv/cold/time/gpu/mean", Clock::Device),
    ("nv/batch/time/gpu/mean", Clock::Device),
    ("nv/cpu_only/time/cpu/mean", Clock::Host),
];

pub const JSON: JsonFormat = JsonFormat { tool: TOOL, claims, layout: Layout::Whole, read };

pub fn claims(document: &Document) -> bool {
    document.has("benchmarks") && (document.has("devices") || document.has("meta"))
}

fn read(document: &Document, _: &mut Names, sheet: &mut Sheet) -> Result<()> {
    let document = document.value()?;
    sheet.models.extend(list(&document["devices"]).iter().filter_map(|device| word(&device["name"])));
    let version = word(&document["meta"]["version"][TOOL]["string"]);
    version.into_iter().for_each(|version| sheet.fact(TOOL, version));
    for benchmark in list(&document["benchmarks"]) {
        let name = benchmark["name"].as_str().unwrap_or("unnamed");
        for state in list(&benchmark["states"]) {
            let case = case(name, state);
            let id = case.id.clone();
            add(case, state, sheet).with_context(|| format!("in {id}"))?;
        }
    }
    Ok(())
}

/// An axis that counts bytes is the size, and comes last.
fn case(benchmark: &str, state: &Value) -> CaseInfo {
    let id = CaseId::new(TOOL).with("benchmark", benchmark);
    let mut id = word(&state["device"]).map_or(id.clone(), |device| id.with("device", device));
    let mut size = None;
    for axis in list(&state["axis_values"]) {
        let [name, value] = ["name", "value"].map(|key| word(&axis[key]).unwrap_or_default());
        match value.parse() {
            Ok(bytes) if size.is_none() && name.to_lowercase().contains("bytes") => size = Some(Bytes(bytes)),
            _ => id = id.with(&name, value),
        }
    }
    size.map_or_else(|| CaseInfo::named(id.clone()), |size| described(id.with("size", size)))
}

fn add(mut case: CaseInfo, state: &Value, sheet: &mut Sheet) -> Result<()> {
    if state["is_skipped"] == true {
        let reason = word(&state["skip_reason"]).unwrap_or_else(|| "no reason was given".to_owned());
        // nvbench skips a state whose benchmark threw.
        if reason.starts_with("Unexpected error") {
            return sheet.fail(case, FailureKind::DeviceError, reason);
        }
        return sheet.add(case, Outcome::Skipped(reason));
    }
    let mean = MEANS.into_iter().find_map(|(tag, clock)| {
        let summary = list(&state["summaries"]).iter().find(|summary| summary["tag"] == tag)?;
        let value = list(&summary["data"]).iter().find(|value| value["name"] == "value")?;
        Some((word(&value["value"])?, clock))
    });
    let Some((seconds, clock)) = mean else {
        return sheet.add(case, Outcome::Skipped("it has no mean time".to_owned()));
    };
    case.clock = Some(clock);
    figure(&seconds)?.map_or(Ok(()), |seconds| sheet.time(case, seconds * 1e9))
}
