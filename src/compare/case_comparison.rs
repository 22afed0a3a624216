//! The results for one case: its time, and its other metrics.

use std::sync::Arc;

use super::log_times::LogTimes;
use super::metric_scale::MetricScale;
use super::reason::RunAbsence;
use super::test_result::TestResult;
use super::verdict::CaseVerdict;
use crate::model::{CaseInfo, MetricKind, Nanos, Percent, RecordingId};

#[derive(Clone, Debug)]
pub struct CaseComparison {
    pub info: Arc<CaseInfo>,
    /// The recording of this machine that the case is compared with, if there is one.
    pub source: Option<RecordingId>,
    /// The runs of a variant that lack the case, if some do.
    pub absence: Option<RunAbsence>,
    pub time: TestResult,
    pub metrics: Vec<MetricComparison>,
}

impl CaseComparison {
    pub fn base_time(&self) -> Option<Nanos> {
        self.time.base.as_ref().map(LogTimes::time)
    }

    pub fn head_time(&self) -> Option<Nanos> {
        self.time.head.as_ref().map(LogTimes::time)
    }

    /// The logarithm of head time over base time.
    pub fn log_change(&self) -> Option<f64> {
        self.time.log_change()
    }

    /// Head time over base time, minus 1.
    pub fn change(&self) -> Option<Percent> {
        self.time.change()
    }

    /// The result for the time, and then those for the other metrics.
    pub fn results(&self) -> impl Iterator<Item = &TestResult> {
        std::iter::once(&self.time).chain(self.metrics.iter().map(|metric| &metric.result))
    }

    /// The first result that is a suspected regression, unless another fails the gate.
    pub fn find_suspected(&self) -> Option<&TestResult> {
        self.results()
            .find(|result| result.suspicion.is_some())
            .filter(|_| !self.overall_verdict().fails_gate())
    }

    pub fn find_metric(&self, kind: MetricKind) -> Option<&MetricComparison> {
        self.metrics.iter().find(|metric| metric.kind == kind)
    }

    /// The worst of the verdict on the time and those on the metrics that are worse, accepted or undecided
    /// candidates. A suspected case is at best inconclusive.
    pub fn overall_verdict(&self) -> CaseVerdict {
        let metrics = self.metrics.iter().map(|metric| &metric.result);
        metrics
            .filter(|result| result.verdict <= CaseVerdict::Accepted || result.is_undecided_candidate())
            .map(|result| result.verdict)
            .chain(self.time.suspicion.map(|_| CaseVerdict::Inconclusive))
            .fold(self.time.verdict, CaseVerdict::min)
    }

    pub fn overall_label(&self) -> &'static str {
        let overall = self.overall_verdict();
        if overall == self.time.verdict { overall.label() } else { overall.metric_label() }
    }

    /// Whether reports list the case if it is inconclusive. Many screening cases always are.
    pub fn should_report(&self) -> bool {
        !self.time.is_quiet_screening() || self.metrics.iter().any(MetricComparison::is_candidate)
    }

    /// The case with the result for `kind` as its time, so that it can be grouped with others as times are.
    pub(super) fn to_metric_view(&self, kind: MetricKind) -> Option<Self> {
        let time = self.find_metric(kind)?.result.clone();
        Some(Self { info: Arc::clone(&self.info), source: None, absence: None, time, metrics: Vec::new() })
    }
}

/// The result for a metric other than the time, with its values in the metric's own unit.
#[derive(Clone, Debug)]
pub struct MetricComparison {
    pub kind: MetricKind,
    pub result: TestResult,
}

impl MetricComparison {
    fn scale(&self) -> MetricScale {
        MetricScale::new(self.kind)
    }

    pub fn base(&self) -> Option<f64> {
        self.result.base.as_ref().map(|base| self.scale().to_value(base.mean()))
    }

    pub fn head(&self) -> f64 {
        self.result.head.as_ref().map_or(0.0, |head| self.scale().to_value(head.mean()))
    }

    /// The value of each run of the base, and of the head.
    pub fn runs(&self) -> [Vec<f64>; 2] {
        [&self.result.base, &self.result.head].map(|runs| {
            runs.iter().flat_map(|runs| &runs.logs).map(|&log| self.scale().to_value(log)).collect()
        })
    }

    /// The value above which the head is worse.
    pub fn limit(&self) -> Option<f64> {
        self.base().map(|base| self.scale().factor * base + self.scale().floor)
    }

    /// The 95% interval of the head's value, given the base's.
    pub fn interval(&self) -> Option<[f64; 2]> {
        let base = self.result.base.as_ref()?.mean();
        Some(self.result.estimate?.interval().map(|end| self.scale().to_value(base + end.min(100.0))))
    }

    /// Whether reports show the metric, even where it has not changed.
    pub fn is_notable(&self) -> bool {
        let is_informative = match self.kind {
            MetricKind::CpuTime => true,
            // Every call takes some time.
            MetricKind::Blocking => false,
            _ => self.head() > self.scale().floor,
        };
        is_informative || self.result.verdict.is_change() || self.result.is_undecided_candidate()
    }

    /// "longest stall 110 µs → 20.1 ms"
    pub fn format_values(&self) -> String {
        let values: Vec<_> =
            self.base().into_iter().chain([self.head()]).map(|value| self.kind.show(value)).collect();
        format!("{} {}", self.kind.title(), values.join(" → "))
    }

    /// Whether the metric is worse, or may be.
    pub fn is_candidate(&self) -> bool {
        self.result.verdict == CaseVerdict::Slower || self.result.is_undecided_candidate()
    }
}
