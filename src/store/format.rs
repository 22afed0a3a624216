//! The recording file: its version, and what must hold of one before anything judges it.
//! docs/formats.md describes it; tests/data/recordings keeps one of every released version.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::migration::migrate;
use super::{json_problem, read_text, write_file};
use crate::model::{CaseResult, Recording};

/// How far in the future a recording's time may lie. Clocks differ, and a log's date may be in any time zone.
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_hours(24);

/// Why a file that is not damaged is still not read.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("it has format version {0}, and this hiplab reads up to {current}; upgrade hiplab", current = Recording::SCHEMA)]
    NewerFormat(u64),
    #[error("it is the result of a comparison, not a recording")]
    Comparison,
}

#[derive(Deserialize)]
struct Envelope {
    schema: Option<u64>,
    verdict: Option<serde::de::IgnoredAny>,
}

/// Whether `text` is meant as a recording, whole or not, rather than another tool's output.
pub fn is_recording(text: &str) -> bool {
    let start = text.trim_start().strip_prefix('{').map(str::trim_start);
    start.is_some_and(|start| {
        start.starts_with("\"schema\"") || text.contains("\"schema\"") && text.contains("\"cases\"")
    })
}

/// Whether a failure to read a recording means that its file is of no use to any release.
pub fn means_damage(error: &anyhow::Error) -> bool {
    !matches!(error.downcast_ref(), Some(Refusal::NewerFormat(_)))
}

/// Whether `time` lies too far in the future to be a recording's.
pub fn is_in_the_future(time: Timestamp) -> bool {
    time.duration_since(Timestamp::now()) > CLOCK_TOLERANCE
}

pub fn parse_recording(text: &str) -> Result<Recording> {
    if !text.trim_start().starts_with('{') {
        bail!("it is not a hiplab recording; `hiplab import` makes one of another tool's output");
    }
    let parsed = serde_json::from_str::<Recording>(text);
    let envelope = match &parsed {
        Ok(recording) => Some(Envelope { schema: Some(recording.schema.into()), verdict: None }),
        Err(_) => serde_json::from_str(text).ok(),
    };
    match envelope {
        Some(Envelope { schema: Some(schema), .. }) if schema > Recording::SCHEMA.into() => {
            bail!(Refusal::NewerFormat(schema))
        }
        Some(Envelope { verdict: Some(_), .. }) => bail!(Refusal::Comparison),
        Some(Envelope { schema: None | Some(0), .. }) => {
            bail!("it is not a hiplab recording: it has no `schema` version")
        }
        _ => {}
    }
    let mut recording =
        parsed.map_err(|error| anyhow!(json_problem(&error))).context("not a valid recording")?;
    validate(&recording).context("not a valid recording")?;
    migrate(&mut recording);
    Ok(recording)
}

fn validate(recording: &Recording) -> Result<()> {
    let mut seen = HashSet::with_capacity(recording.cases.len());
    for result in recording.results() {
        ensure!(seen.insert(&result.case.id), "case {} appears twice", result.case.id);
        validate_runs(result, recording)?;
    }
    let mut replayed = recording.replays.iter().flat_map(|replay| replay.base.iter().chain(&replay.head));
    replayed.try_for_each(|result| validate_runs(result, recording))
}

fn validate_runs(result: &CaseResult, recording: &Recording) -> Result<()> {
    let id = &result.case.id;
    for (_, figures) in result.measured() {
        ensure!(!figures.samples.is_empty(), "case {id} is marked as measured, but lacks samples");
        let mut times = figures.samples.iter().chain(&figures.slowest_thread);
        if let Some(time) = times.find(|time| !time.is_plausible()) {
            bail!("case {id} has a time of {:?} ns; times must be positive and finite", time.0);
        }
        if let Some(name) = figures.metrics.keys().find(|name| !recording.metrics.contains_key(name)) {
            bail!("case {id} has the metric `{name}`, which `metrics` does not define");
        }
    }
    Ok(())
}

/// Errors name the file.
pub fn read_recording(path: &Path) -> Result<Recording> {
    parse_recording(&read_text(path)?).with_context(|| path.display().to_string())
}

pub fn write_recording(path: &Path, recording: &Recording) -> Result<()> {
    write_file(path, (serde_json::to_string(recording)? + "\n").as_bytes())
}

/// Adds `recording` to a directory that many nodes write to, as `<machine>-<time>-<id>.json`.
pub fn add_to_shared(directory: &Path, recording: &Recording) -> Result<PathBuf> {
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let machine: String = recording.machine.name.chars().take(64).map(safe).collect();
    let path = directory.join(format!("{machine}-{}", file_name(recording)));
    write_recording(&path, recording).map(|()| path)
}

/// `<time>-<id>.json`. Such names sort by time.
pub(super) fn file_name(recording: &Recording) -> String {
    format!("{}-{}.json", recording.time.strftime("%Y%m%dT%H%M%S%.6fZ"), recording.id)
}

/// The time in a name that [`file_name`] or [`add_to_shared`] gave.
pub(super) fn time_in_name(path: &Path) -> Option<Timestamp> {
    path.file_stem()?.to_str()?.rsplit('-').nth(1)?.parse().ok()
}

/// The entries of `directory` that are not hidden, sorted. An absent directory has none.
pub fn entries(directory: &Path) -> Result<Vec<PathBuf>> {
    let listed = match std::fs::read_dir(directory) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
        listed => listed.and_then(|entries| entries.collect::<std::io::Result<Vec<_>>>()),
    };
    let listed = listed.with_context(|| format!("cannot list {}", directory.display()))?;
    let mut paths: Vec<_> = listed
        .iter()
        .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    Ok(paths)
}

/// Whether `path` has a recording's ending, and is no pipe, device or directory. A link to nothing
/// counts, as a file that cannot be read.
pub fn is_json_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "json") && (path.is_file() || !path.exists())
}

/// The JSON files in `directory`, sorted by name.
pub(super) fn json_files(directory: &Path) -> Result<Vec<PathBuf>> {
    Ok(entries(directory)?.into_iter().filter(|path| is_json_file(path)).collect())
}
