//! Every reader, tried on tests/data/imports. Those samples imitate each format, with invented figures.

mod fuzz;
mod properties;
mod snapshots;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;

use super::file;
use super::names::Names;
use crate::model::{CaseResult, End, Outcome, Recording};

struct Sample {
    name: String,
    text: String,
}

fn directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/imports")
}

static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(|| {
    let files = crate::store::entries(&directory()).unwrap().into_iter();
    let sample = |path: PathBuf| Sample {
        name: path.file_name().unwrap().to_str().unwrap().to_owned(),
        text: std::fs::read_to_string(path).unwrap(),
    };
    files.filter(|path| path.is_file() && !path.ends_with("expected.json")).map(sample).collect()
});

/// A test that does not name itself is a broadcast.
fn import(text: &str) -> Result<Recording> {
    let mut names = Names::new(&["broadcast".to_owned()], None);
    Ok(file::read(text, None, file::Division::None, &mut names)?.remove(0))
}

/// All that a recording says, but for its date.
fn described(recording: &Recording) -> String {
    let mut lines = vec![format!("{} on {}", recording.hardware.model, recording.machine.name)];
    lines.extend(recording.environment.system.iter().map(|(name, value)| format!("{name}: {value}")));
    lines.extend(recording.cut_runs.iter().map(|run| format!("run {run} is cut")));
    lines.extend(recording.notes.iter().map(|note| format!("note: {note}")));
    lines.extend(recording.cases.iter().map(case_line));
    lines.join("\n")
}

fn case_line(CaseResult { case, runs }: &CaseResult) -> String {
    let outcome = |outcome: &Outcome| match outcome {
        Outcome::Measured(figures) => {
            format!("{:?} ns", figures.samples.iter().map(|time| time.0).collect::<Vec<_>>())
        }
        Outcome::Failed(failure) => format!("{} ({})", failure.kind, failure.message),
        Outcome::Skipped(reason) => format!("skipped ({reason})"),
    };
    let end = |end: End| end.device.map_or(end.memory.to_string(), |device| format!("GPU {}", device.0));
    let mut parts: Vec<_> = runs.iter().map(|run| outcome(&run.outcome)).collect();
    parts.extend(case.work.bytes.map(|bytes| format!("{} bytes", bytes.0)));
    parts
        .extend(case.route.map(|route| format!("{} to {} by {}", end(route.from), end(route.to), route.via)));
    parts.extend(case.clock.map(|clock| format!("{clock} clock")));
    parts.extend(case.work.bus_factor.map(|factor| format!("bus factor {factor}")));
    parts.extend(case.work.settings.iter().flatten().map(|(setting, value)| format!("{setting} {value}")));
    parts.extend(case.facts.iter().map(|(name, value)| format!("chose {name} {value}")));
    format!("{}: {}", case.id, parts.join(", "))
}
