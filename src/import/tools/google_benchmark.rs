//! Google Benchmark's JSON. Repetitions share a process, so they are samples of one run.

use std::collections::HashSet;

use anyhow::{Result, bail};
use serde_json::Value;

use super::{list, nvbench};
use crate::import::formats::{JsonFormat, Layout};
use crate::import::log::{Document, date_in};
use crate::import::names::Names;
use crate::import::sheet::Sheet;
use crate::model::{CaseId, CaseInfo, FailureKind, Outcome};

pub const JSON: JsonFormat = JsonFormat {
    tool: "Google Benchmark",
    claims: |document| document.has("benchmarks") && !nvbench::claims(document),
    layout: Layout::Whole,
    read,
};

fn read(document: &Document, _: &mut Names, sheet: &mut Sheet) -> Result<()> {
    let document = document.value()?;
    sheet.repeats_are_samples = true;
    sheet.hosts.extend(document["context"]["host_name"].as_str().map(str::to_owned));
    sheet.date = document["context"]["date"].as_str().and_then(date_in);
    let rows = list(&document["benchmarks"]);
    fn name(row: &Value) -> &str {
        row["run_name"].as_str().or(row["name"].as_str()).unwrap_or("unnamed")
    }
    // Old versions mark aggregates only by a suffix.
    let is_aggregate = |row: &Value| match row["run_type"].as_str() {
        Some(kind) => kind == "aggregate",
        None => ["_mean", "_median", "_stddev", "_cv", "_BigO", "_RMS"]
            .iter()
            .any(|suffix| name(row).ends_with(suffix)),
    };
    let repeated: HashSet<_> = rows.iter().filter(|row| !is_aggregate(row)).map(name).collect();
    // With --benchmark_report_aggregates_only, the median is all there is.
    let stands_in = |row: &Value| {
        row["run_type"].is_string()
            && !repeated.contains(name(row))
            && row["aggregate_name"].as_str().is_none_or(|kind| kind == "median")
    };
    for row in rows.iter().filter(|row| !is_aggregate(row) || stands_in(row)) {
        let case = CaseInfo::named(CaseId::new(name(row)));
        let message = |key: &str| row[key].as_str().unwrap_or("no reason was given").to_owned();
        let scale = match row["time_unit"].as_str().unwrap_or("ns") {
            "ns" => 1.0,
            "us" => 1e3,
            "ms" => 1e6,
            "s" => 1e9,
            unit => bail!("case {} has the unknown time unit `{unit}`", case.id),
        };
        if row["error_occurred"] == true {
            sheet.fail(case, FailureKind::DeviceError, message("error_message"))?;
        } else if row["skipped"] == true {
            sheet.add(case, Outcome::Skipped(message("skip_message")))?;
        } else if let Some(time) = row.get("real_time") {
            sheet.time(case, time.as_f64().unwrap_or(f64::NAN) * scale)?;
        }
    }
    Ok(())
}
