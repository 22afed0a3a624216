//! The files that Criterion 0.3 to 0.8 leave in `target/criterion`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde_json::Value;

use crate::import::merge;
use crate::import::sheet::{Sheet, described};
use crate::model::{Bytes, CaseId, CaseInfo, Nanos, Recording};
use crate::store;

/// Criterion's own results lie four levels down at most.
const DEEPEST: usize = 8;

#[derive(Deserialize)]
#[serde(untagged)]
enum Samples {
    /// The form of Criterion up to 0.3.2.
    Pair(Vec<f64>, Vec<f64>),
    Named {
        iters: Vec<f64>,
        times: Vec<f64>,
    },
}

/// The latest results under `directory`, if there are any. They are one run, unless the same
/// benchmarks recur: then each subdirectory is a run.
pub fn read(directory: &Path, names: &[String]) -> Result<Option<Recording>> {
    let results = if directory.join("sample.json").exists() {
        vec![directory.to_owned()]
    } else {
        find(directory, DEEPEST)?
    };
    let cases = results.iter().map(|result| case(result, names)).collect::<Result<Vec<_>>>()?;
    let mut seen = HashSet::new();
    if cases.iter().all(|case| seen.insert(case.id.clone())) {
        let mut sheet = Sheet::new("Criterion", 0);
        for (case, result) in cases.into_iter().zip(&results) {
            let path = result.join("sample.json");
            sheet.times(case, samples(&path)?).with_context(|| path.display().to_string())?;
        }
        return (!results.is_empty()).then(|| merge::tests(vec![sheet])).transpose();
    }
    let mut runs = subdirectories(directory)?;
    // Sorting by length makes run10 follow run9.
    runs.sort_by_key(|run| run.as_os_str().len());
    let mut parts = Vec::new();
    for run in runs {
        parts.extend(read(&run, names)?.map(|part| (run.display().to_string(), part)));
    }
    (!parts.is_empty()).then(|| merge::runs(parts)).transpose()
}

/// Symbolic links are not followed, since they could form a loop.
fn subdirectories(directory: &Path) -> Result<Vec<PathBuf>> {
    Ok(store::entries(directory)?.into_iter().filter(|entry| entry.is_dir() && !entry.is_symlink()).collect())
}

fn find(directory: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for child in subdirectories(directory)?.into_iter().filter(|_| depth > 0) {
        if child.ends_with("new") && child.join("sample.json").exists() {
            found.push(child);
        } else {
            found.extend(find(&child, depth - 1)?);
        }
    }
    Ok(found)
}

fn json(path: &Path) -> Result<Value> {
    serde_json::from_str(&store::read_text(path)?)
        .map_err(|error| anyhow!("{}: {}", path.display(), store::json_problem(&error)))
}

/// Directory names are cut and can collide, so the id comes from the file.
fn case(result: &Path, names: &[String]) -> Result<CaseInfo> {
    let path = result.join("benchmark.json");
    if !path.exists() {
        let name = names.first().with_context(|| {
            format!("{} is absent, so the benchmark has no name; give one with --name", path.display())
        })?;
        return Ok(CaseInfo::named(CaseId::new(name)));
    }
    let about = json(&path)?;
    let id = about["full_id"].as_str().with_context(|| format!("{} has no full_id", path.display()))?;
    let throughput = &about["throughput"];
    let bytes = [&throughput["Bytes"], &throughput["BytesDecimal"], &throughput["ElementsAndBytes"]["bytes"]]
        .into_iter()
        .find_map(Value::as_u64);
    let mut case = described(CaseId::new(id));
    case.work.bytes =
        bytes.or(throughput["Bits"].as_u64().map(|bits| bits / 8)).filter(|&bytes| bytes > 0).map(Bytes);
    // A number at the end of an id is a size only if the throughput bears that out.
    case.axes.size =
        case.axes.size.filter(|&size| Some(size) == case.work.bytes || case.id.get("size").is_some());
    Ok(case)
}

fn samples(path: &Path) -> Result<Vec<f64>> {
    match serde_json::from_value(json(path)?) {
        Ok(Samples::Pair(iters, times) | Samples::Named { iters, times })
            if iters.len() == times.len() && !iters.is_empty() =>
        {
            Ok(times.iter().zip(iters).map(|(time, iters)| Nanos(time / iters).stored().0).collect())
        }
        _ => bail!("{}: it does not hold an iteration count and a time for each sample", path.display()),
    }
}
