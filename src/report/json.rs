//! `compare --format json`. Programs rely on these fields: add to them, never change one.

use serde::{Serialize, Serializer};

use super::diagnostics;
use super::figures::FindingFigures;
use super::reasons;
use super::summary;
use crate::compare::{AffectedSizes, Basis, CaseVerdict, Comparison, LogTimes, NoiseModel, Variant, Verdict};
use crate::model::{BackendKind, MetricKind, Nanos, six_digits};

/// The result of `hiplab compare`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Document<'a> {
    schema: u32,
    verdict: Verdict,
    /// The ids of the cases that are suspected regressions, the largest slowdown first.
    suspected: Vec<&'a str>,
    /// A shell command that decides those cases; null unless `verdict` is `suspected`.
    deciding_command: Option<String>,
    /// The verdict as a sentence.
    summary: String,
    /// Of the cases that were not skipped, the share (from 0 to 1) that is known to be slower or known not to
    /// be. Brief cases count only if there are no others.
    decided: f64,
    /// The cases that were measured briefly, where they are counted apart.
    brief: Option<Brief>,
    design: NoiseModel,
    /// Whether `check` had no baseline, and compared the code with itself.
    self_check: bool,
    /// Set when the figures are not a GPU's.
    disclaimer: Option<&'a str>,
    /// Null when there was no baseline.
    base: Option<Origin<'a>>,
    head: Origin<'a>,
    /// What differs between the two environments.
    environment: Vec<Difference<'a>>,
    /// How the machine itself has changed since the baseline was saved.
    drift: Vec<Drift>,
    notes: Vec<String>,
    warnings: Vec<String>,
    findings: Vec<Finding<'a>>,
    /// The cases. Each one's verdict is on its time alone.
    cases: Vec<Case<'a>>,
    /// Every other metric of every case that has one.
    metrics: Vec<Metric<'a>>,
}

/// One metric of one case. Its values are in `unit`, which is `ns`, `s/s` or `B`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Metric<'a> {
    /// The case's id.
    id: &'a str,
    metric: MetricKind,
    unit: &'a str,
    /// `slower` stands for worse, and `faster` for better.
    verdict: CaseVerdict,
    /// Null if the base lacks it.
    base: Option<f64>,
    head: f64,
    /// The 95% interval of `head`, given `base`; null if it was not tested.
    interval: Option<[f64; 2]>,
    /// The value above which `head` is worse.
    limit: Option<f64>,
    note: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Brief {
    /// How many brief cases were not skipped.
    cases: usize,
    decided: f64,
}

/// Sizes are in bytes.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Sizes {
    first: u64,
    last: u64,
    /// The nearest sizes of the same series that are unchanged, if any are.
    unchanged_below: Option<u64>,
    unchanged_above: Option<u64>,
}

impl From<AffectedSizes> for Sizes {
    fn from(band: AffectedSizes) -> Self {
        let [unchanged_below, unchanged_above] =
            [band.unchanged_below, band.unchanged_above].map(|it| it.map(|size| size.0));
        Self { first: band.first.0, last: band.last.0, unchanged_below, unchanged_above }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Origin<'a> {
    baseline: Option<&'a str>,
    recording: String,
    commit: Option<&'a str>,
    time: String,
    backend: BackendKind,
    hardware: String,
    machine: &'a str,
    runs: usize,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Difference<'a> {
    name: &'a str,
    base: Option<&'a str>,
    head: Option<&'a str>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Drift {
    summary: String,
    fails_the_gate: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Finding<'a> {
    summary: String,
    /// The finding's cases, in plain words.
    title: &'a str,
    verdict: CaseVerdict,
    /// Null if the finding is about the cases' times or their results, and not about a metric.
    metric: Option<MetricKind>,
    /// The case whose figures the summary gives.
    typical_case: &'a str,
    /// The sizes that it covers; null if its cases have none.
    band: Option<Sizes>,
    explanation: Option<String>,
    cases: Vec<&'a str>,
    /// A shell command that measures just these cases.
    rerun: String,
    /// What to do before running it, such as setting the variables that stand for a user's commands.
    rerun_note: Option<&'a str>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Case<'a> {
    id: &'a str,
    /// The id in plain words. A later release may word it differently.
    title: String,
    verdict: CaseVerdict,
    basis: Basis,
    /// Whether it is one of a scan's sizes.
    scan: bool,
    /// Whether it is a brief case, as a scan's sizes are.
    brief: bool,
    /// Nanoseconds for each operation; null if that side was not measured.
    base_ns: Option<Nanos>,
    head_ns: Option<Nanos>,
    /// Head time over base time, minus 1.
    change: Option<f64>,
    /// The 95% interval of `change`; null if the case was not tested.
    interval: Option<[f64; 2]>,
    threshold: f64,
    /// The slowdown that the test would detect with 80% power.
    detectable: Option<f64>,
    /// How many more runs on each side would decide an inconclusive case.
    more_runs: Option<usize>,
    /// Useful bytes for each operation.
    bytes: Option<u64>,
    note: Option<String>,
    /// How many runs of each side the verdict rests on.
    base_runs: usize,
    head_runs: usize,
    /// How many other runs were left out, because they took far longer than the rest.
    stalled_runs: usize,
}

fn origin(side: &Variant) -> Origin<'_> {
    let about = &side.metadata;
    Origin {
        baseline: side.baseline.as_deref(),
        recording: about.id.to_string(),
        commit: about.commit.as_deref(),
        time: about.time.to_string(),
        backend: about.hardware.backend,
        hardware: about.hardware.to_string(),
        machine: &about.machine.name,
        runs: side.runs,
    }
}

/// A list that is made as it is written, with an item on each line. A large fleet has a million figures.
pub struct Lines<F>(pub F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Lines<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let line = |item| serde_json::value::to_raw_value(&item).expect("reports have only string keys");
        serializer.collect_seq(self.0().map(line))
    }
}

/// Indented JSON. The control characters that JSON allows are escaped too, so that it is safe to print.
pub fn text(document: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(document).expect("reports have only string keys");
    let is_raw_control = |c: char| ('\u{7f}'..='\u{9f}').contains(&c);
    if !json.contains(is_raw_control) {
        return json + "\n";
    }
    json.chars()
        .map(|c| if is_raw_control(c) { format!("\\u{:04x}", c as u32) } else { c.into() })
        .chain(["\n".into()])
        .collect()
}

pub fn comparison(comparison: &Comparison) -> String {
    let id = |case: usize| comparison.cases[case].info.id.as_str();
    let findings = comparison.findings.iter().map(|finding| {
        let figures = FindingFigures::of(comparison, finding).map(|figures| figures.to_string());
        let explanation = finding.explanation.as_ref().map(ToString::to_string);
        let what = figures.as_deref().or(explanation.as_deref()).unwrap_or_default();
        Finding {
            // The summary of a single case starts with its id, which programs read from there.
            summary: match finding.members[..] {
                [only] => format!("{}: {what}", id(only)),
                _ => format!("{}: {what}; in {}", finding.title, id(finding.typical)),
            },
            title: &finding.title,
            verdict: finding.verdict,
            metric: finding.metric,
            typical_case: id(finding.typical),
            band: finding.band.map(Sizes::from),
            explanation: explanation.clone(),
            cases: finding.members.iter().copied().map(id).collect(),
            rerun: finding.repro_command.to_string(),
            rerun_note: finding.repro_command.note.as_deref(),
        }
    });
    let cases = comparison.cases.iter().map(|case| Case {
        id: case.info.id.as_str(),
        title: comparison.titles().case(&case.info),
        verdict: case.time.verdict,
        basis: case.time.basis,
        scan: case.info.is_scan,
        brief: case.info.is_brief(),
        base_ns: case.base_time().map(Nanos::stored),
        head_ns: case.head_time().map(Nanos::stored),
        change: case.change().map(|change| change.0),
        interval: case.time.interval.map(|ends| ends.map(|end| end.0.min(1e300))),
        threshold: case.time.threshold.0,
        detectable: case.time.detectable.map(|detectable| detectable.0),
        more_runs: case.time.more_runs,
        bytes: case.info.work.bytes.map(|bytes| bytes.0),
        note: reasons::format_note(case),
        base_runs: case.time.base.as_ref().map_or(0, LogTimes::runs),
        head_runs: case.time.head.as_ref().map_or(0, LogTimes::runs),
        stalled_runs: case.time.outlier_run_count,
    });
    let metrics = comparison.metrics().map(|(case, metric)| Metric {
        id: case.info.id.as_str(),
        metric: metric.kind,
        unit: metric.kind.unit(),
        verdict: metric.result.verdict,
        base: metric.base().map(six_digits),
        head: six_digits(metric.head()),
        interval: metric.interval().map(|ends| ends.map(six_digits)),
        limit: metric.limit().map(six_digits),
        note: metric.result.reason.as_ref().map(ToString::to_string),
    });
    let differences = comparison.differences.iter().map(|it| Difference {
        name: &it.name,
        base: it.base.as_deref(),
        head: it.head.as_deref(),
    });
    let brief = comparison.tallies().screening;
    text(&Document {
        schema: 1,
        verdict: comparison.verdict(),
        suspected: comparison.list_suspected().iter().map(|(case, _)| case.info.id.as_str()).collect(),
        deciding_command: (comparison.verdict() == Verdict::Suspected)
            .then(|| comparison.build_deciding_command().to_string()),
        summary: summary::format_summary(comparison),
        decided: comparison.decided().0,
        brief: (!brief.0.is_empty()).then(|| Brief { cases: brief.0.len(), decided: brief.decided().0 }),
        drift: comparison
            .drift
            .iter()
            .map(|drift| Drift { summary: drift.to_string(), fails_the_gate: drift.fails_gate() })
            .collect(),
        design: comparison.noise_model,
        self_check: comparison.is_self_check,
        disclaimer: comparison.head.metadata.hardware.disclaimer(),
        base: comparison.base.as_ref().map(origin),
        head: origin(&comparison.head),
        environment: differences.collect(),
        notes: comparison.notes.iter().map(ToString::to_string).collect(),
        warnings: diagnostics::format_warnings(comparison),
        findings: findings.collect(),
        cases: cases.collect(),
        metrics: metrics.collect(),
    })
}

#[cfg(test)]
mod tests {
    use schemars::generate::SchemaSettings;

    /// Run with `HIPLAB_UPDATE_SCHEMAS=1` to write the files.
    #[test]
    fn the_committed_schemas_are_current() {
        let generator = SchemaSettings::draft07().into_generator();
        let schemas = [
            ("comparison", generator.clone().into_root_schema_for::<super::Document>()),
            ("recording", generator.into_root_schema_for::<crate::model::Recording>()),
        ];
        for (name, schema) in schemas {
            let path = format!("{}/docs/schemas/{name}.schema.json", env!("CARGO_MANIFEST_DIR"));
            if std::env::var_os("HIPLAB_UPDATE_SCHEMAS").is_some() {
                std::fs::write(&path, super::text(&schema)).unwrap();
            }
            assert!(std::fs::read_to_string(&path).unwrap() == super::text(&schema), "{path} is out of date");
        }
    }
}
