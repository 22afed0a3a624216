//! The JSON of nccl-tests. It holds the job's whole environment, of which only the variables that
//! choose an algorithm or a protocol are read, and none is quoted in an error.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{LIBRARY, Row, TOOL, Test};
use crate::import::formats::{JsonFormat, Layout};
use crate::import::log::{Document, Surroundings, date_in, figure};
use crate::import::names::{Names, collective_of_program};
use crate::import::sheet::Sheet;
use crate::import::tools::{list, whole_number, word};
use crate::model::{FailureKind, Setting};

pub const JSON: JsonFormat = JsonFormat {
    tool: TOOL,
    claims: |document| document.has("nccl_version") || document.has("start_time") && document.has("args"),
    layout: Layout::Growing,
    read,
};

fn read(document: &Document, names: &mut Names, sheet: &mut Sheet) -> Result<()> {
    let document = document.value()?;
    let devices = list(&document["config"]["devices"]);
    sheet.hosts.extend(devices.iter().filter_map(|device| word(&device["hostname"])));
    sheet.models.extend(devices.iter().filter_map(|device| word(&device["device_info"])));
    sheet.date = document["start_time"].as_str().and_then(date_in);
    word(&document["nccl_version"]).into_iter().for_each(|version| sheet.fact(LIBRARY, version));

    let mut rows = Vec::new();
    for (number, result) in (1..).zip(list(&document["results"])) {
        rows.extend(halves(result).with_context(|| format!("in result {number}"))?);
    }
    let program = word(&document["args"][0]).map(|program| collective_of_program(&program).to_owned());
    let collective = program.or_else(|| names.take(&Surroundings::default()));
    let mut test = Test {
        collective: collective
            .or_else(|| rows.is_empty().then(|| "unknown".to_owned()))
            .context("the JSON does not name its collective; give it with --name, like --name all_reduce")?,
        ranks: devices.len(),
        nodes: sheet.hosts.len(),
        is_out_of_bounds: document["out_of_bounds"]["count"].as_f64().is_some_and(|count| count > 0.0),
        settings: None,
    };
    settings(&document, &mut test);
    let has_errors = list(&document["errors"]).iter().filter_map(word).any(|error| !error.is_empty());
    let is_unfinished = document["out_of_bounds"].is_null();
    sheet.is_cut |= is_unfinished && rows.is_empty() && !has_errors;
    test.record(rows, sheet)?;
    if is_unfinished && has_errors {
        sheet.fail_job(FailureKind::Crashed, "the job ended with an error before the test did")?;
    }
    Ok(())
}

fn settings(document: &Value, test: &mut Test) {
    let in_config = [
        (Setting::Graph, "graph"),
        (Setting::Aggregation, "aggregated_iterations"),
        (Setting::Misalignment, "unalign"),
    ];
    for (setting, key) in in_config {
        test.set(setting, word(&document["config"][key]).as_deref());
    }
    for (name, value) in
        list(&document["env"]).iter().filter_map(|variable| variable.as_str()?.split_once('='))
    {
        Setting::of_variable(name).into_iter().for_each(|setting| test.set(setting, Some(value)));
    }
    if ["out_of_place", "in_place"].iter().any(|half| document["results"][0][half].get("cpu_time").is_some())
    {
        test.set(Setting::Timer, Some("cputime"));
    }
}

fn halves(result: &Value) -> Result<Vec<Row>> {
    let size = whole_number("size", &word(&result["size"]).context("it has no `size`")?)?;
    let mut rows = Vec::new();
    for (key, in_place) in [("out_of_place", false), ("in_place", true)] {
        let half = &result[key];
        let Some(time) = half.get("time").or(half.get("cpu_time")) else { continue };
        let wrong = word(&half["nwrong"]).filter(|wrong| wrong.parse() != Ok(0.0));
        rows.push(Row {
            size,
            dtype: word(&result["type"]).unwrap_or_default(),
            op: word(&result["redop"]).unwrap_or_default(),
            root: word(&result["root"]).unwrap_or_default(),
            microseconds: figure(&word(time).context("its time is not a number")?)?,
            wrong,
            in_place,
            ..Row::default()
        });
    }
    Ok(rows)
}
