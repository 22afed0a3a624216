//! Prometheus' text format, in its base units. No sample has a time stamp, since node_exporter's textfile
//! collector refuses those. Dashboards rely on the names and the labels: add to them, never change one.

use std::collections::HashSet;
use std::fmt::Write;

use jiff::Timestamp;

use super::sheets::Sheet;
use crate::compare::CaseVerdict;
use crate::compare::fleet::NodeCaseResult;
use crate::model::{inert, plain, six_digits};

/// A metric's name, its help, and its value for a case.
type CaseMetric = (&'static str, &'static str, fn(&NodeCaseResult) -> Option<f64>);

const CASE_METRICS: [CaseMetric; 5] = [
    ("hiplab_case_duration_seconds", "The time of one operation.", |it| Some(it.time?.0 / 1e9)),
    ("hiplab_case_bytes_per_second", "The rate, which for a collective is busbw.", |it| {
        Some(it.info.rated_bytes()? / it.time?.0 * 1e9)
    }),
    ("hiplab_case_change_ratio", "The time over that of the base or of a healthy node, minus 1.", |it| {
        Some(it.change()?.0)
    }),
    ("hiplab_case_limit_seconds", "The most time that the strictest limit allows.", |it| {
        Some(it.limit?.most_time(&it.info)?.0 / 1e9)
    }),
    ("hiplab_case_failing", "1 if the case failed, is missing or is slower, and else 0.", |it| {
        (it.verdict != CaseVerdict::Skipped).then(|| it.verdict.fails_gate().into())
    }),
];

/// A CI runner's commands are escaped first, since the console would use an escape that this format lacks.
fn label(name: &str, foreign: &str) -> String {
    format!("{name}=\"{}\"", inert(&plain(foreign)).replace('\\', r"\\").replace('"', "\\\""))
}

pub fn machine_labels(machine: &str, hardware: &str) -> String {
    format!("{},{}", label("machine", machine), label("hardware", hardware))
}

pub fn case_labels(machine_labels: &str, id: &str) -> String {
    format!("{machine_labels},{}", label("case", id))
}

pub fn seconds(time: Timestamp) -> f64 {
    time.as_second() as f64
}

#[derive(Default)]
pub struct Metrics(pub String);

impl Metrics {
    /// Two samples with the same labels would make the whole file invalid, so only the first is written.
    pub fn gauge(&mut self, name: &str, help: &str, samples: impl Iterator<Item = (String, f64)>) {
        let mut seen = HashSet::new();
        for (labels, value) in samples.filter(|(_, value)| value.is_finite()) {
            if seen.is_empty() {
                self.0 += &format!("# HELP {name} {help}\n# TYPE {name} gauge\n");
            }
            if seen.insert(xxhash_rust::xxh3::xxh3_64(labels.as_bytes())) {
                let _ = writeln!(self.0, "{name}{{{labels}}} {value}");
            }
        }
    }
}

pub fn sheets(sheets: &[Sheet]) -> Metrics {
    let labels: Vec<_> = sheets.iter().map(|sheet| machine_labels(sheet.machine, &sheet.hardware)).collect();
    let (mut metrics, machines) = (Metrics::default(), || sheets.iter().zip(&labels));
    let verdicts = || machines().filter_map(|(sheet, labels)| Some((labels.clone(), sheet.verdict?)));
    metrics.gauge(
        "hiplab_machine_fine",
        "1 if the machine was judged and nothing is wrong with it, and else 0.",
        verdicts().map(|(labels, verdict)| (labels, verdict.is_passing().into())),
    );
    metrics.gauge(
        "hiplab_machine_failing",
        "1 if the machine is slower, broken or missing, and else 0.",
        verdicts().map(|(labels, verdict)| (labels, verdict.fails_gate().into())),
    );
    metrics.gauge(
        "hiplab_machine_measured_timestamp_seconds",
        "When the machine was measured.",
        machines().filter_map(|(sheet, labels)| Some((labels.clone(), seconds(sheet.time?)))),
    );
    for (name, help, value) in CASE_METRICS {
        let samples = machines().flat_map(|(sheet, labels)| {
            let sample = move |figure: &NodeCaseResult| {
                value(figure).map(|value| (case_labels(labels, figure.info.id.as_str()), six_digits(value)))
            };
            sheet.figures.iter().filter_map(sample)
        });
        metrics.gauge(name, help, samples);
    }
    metrics
}
