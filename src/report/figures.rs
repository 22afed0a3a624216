//! The wording of figures, which all formats share.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::reasons;
use crate::compare::{
    Basis, CaseComparison, CaseVerdict, Comparison, Finding, MetricComparison, NoiseModel, ReproCommand,
};
use crate::model::{CaseInfo, DeviceId, Nanos, Percent, count, three_digits};

/// Below this size the time says more than the rate.
const RATE_MATTERS_FROM: u64 = 1 << 20;

pub fn rate(case: &CaseInfo, time: Nanos) -> Option<f64> {
    case.rated_bytes().map(|bytes| bytes / time.0)
}

/// The cases of one series of a scan: "57 sizes: 3.10 µs at 4 KiB, and up to 54.1 GB/s at 64 MiB"
pub fn of_scan(series: &[&CaseComparison]) -> Option<String> {
    let points: Vec<_> = series.iter().filter_map(|case| Some((&case.info, case.head_time()?))).collect();
    let rates = points.iter().filter_map(|&(case, time)| Some((case, rate(case, time)?)));
    let (&(first, time), (best, rate)) = points.first().zip(rates.max_by(|a, b| a.1.total_cmp(&b.1)))?;
    Some(format!(
        "{}: {time} at {}, and up to {}{} GB/s at {}",
        count(points.len(), "size"),
        first.axes.size?.rounded(),
        best.rate_label(),
        three_digits(rate),
        best.axes.size?.rounded()
    ))
}

/// "54.1 GB/s", with what else the case has: busbw, moved bytes, each transfer's share.
pub fn rates(case: &CaseInfo, time: Nanos) -> String {
    let (Some(rate), work) = (case.work.bytes.map(|bytes| bytes.per(time)), &case.work) else {
        return String::new();
    };
    let rates = match work.bus_factor {
        Some(factor) => format!("busbw {}, algbw {} GB/s", three_digits(rate * factor), three_digits(rate)),
        None => format!("{} GB/s", three_digits(rate)),
    };
    [rates].into_iter().chain(shares(case, time)).collect::<Vec<_>>().join("; ")
}

/// How a case's rate divides among its transfers, and how much it moves besides the useful bytes.
pub fn shares(case: &CaseInfo, time: Nanos) -> impl Iterator<Item = String> {
    let work = &case.work;
    let each = work.bytes.zip(work.transfers).map(|(bytes, transfers)| {
        format!(
            "{} GB/s in each of {transfers} transfers",
            three_digits(bytes.per(time) / f64::from(transfers))
        )
    });
    let moved = work.moved.zip(work.bytes);
    each.into_iter()
        .chain(moved.map(|(moved, useful)| format!("{} useful, {} moved", useful.rounded(), moved.rounded())))
}

pub fn before_and_after(case: &CaseComparison) -> String {
    case.base_time().zip(case.head_time()).map_or_else(String::new, |times| from_to(&case.info, times.into()))
}

/// "54.1 → 47.6 GB/s", "busbw 178 → 110 GB/s", or "2.10 µs → 2.43 µs" where latency dominates.
pub fn from_to(case: &CaseInfo, [base, head]: [Nanos; 2]) -> String {
    match quoted_rate(case, base).zip(quoted_rate(case, head)) {
        Some((base, head)) => format!("{}{base} → {head} GB/s", case.rate_label()),
        None => format!("{base} → {head}"),
    }
}

/// "busbw 178 GB/s", or "2.10 µs" where latency dominates.
pub fn quoted(case: &CaseInfo, time: Nanos) -> String {
    quoted_rate(case, time)
        .map_or_else(|| time.to_string(), |rate| format!("{}{rate} GB/s", case.rate_label()))
}

/// "busbw 178 GB/s"
pub fn labelled_rate(case: &CaseInfo, rate: f64) -> String {
    format!("{}{} GB/s", case.rate_label(), three_digits(rate))
}

/// Whether people would quote the case's rate, and not its time.
pub fn is_quoted_as_a_rate(case: &CaseInfo) -> bool {
    case.work.bytes.is_some_and(|bytes| bytes.0 >= RATE_MATTERS_FROM)
}

fn quoted_rate(case: &CaseInfo, time: Nanos) -> Option<String> {
    rate(case, time).filter(|_| is_quoted_as_a_rate(case)).map(three_digits)
}

/// "14% more time (95% interval 12 to 15%)"
pub fn change(case: &CaseComparison) -> String {
    case.change().map_or_else(String::new, |change| change_with_interval(change, case.time.interval))
}

pub fn change_with_interval(change: Percent, ends: Option<[Percent; 2]>) -> String {
    change.in_time() + &ends.map_or(String::new(), |ends| format!(" ({})", interval(change, ends)))
}

/// "95% interval 12 to 15%", of the time that `change` adds or saves. Ends that would look equal get a decimal.
pub fn interval(change: Percent, [low, high]: [Percent; 2]) -> String {
    let ends = if change.0 < 0.0 { [Percent(-high.0), Percent(-low.0)] } else { [low, high] };
    let [near, far] = match ends.map(|end| end.to_string()) {
        [near, far] if near == far && ends[0].0 >= 0.1 => ends.map(|end| format!("{:.1}%", end.0 * 100.0)),
        rounded => rounded,
    };
    format!("95% interval {} to {far}", near.trim_end_matches('%'))
}

/// The time, unless it is only the nominal one of a case that has only a rate.
pub fn real_time(case: &CaseInfo, time: Option<Nanos>) -> Option<Nanos> {
    time.filter(|_| !case.has_only_a_rate())
}

/// The time, or the rate of a case that has only that.
pub fn measured(case: &CaseInfo, measured: Option<Nanos>) -> String {
    measured.filter(|_| case.has_only_a_rate()).map_or_else(|| time(measured), |time| quoted(case, time))
}

pub fn time(time: Option<Nanos>) -> String {
    time.map_or_else(String::new, |time| time.to_string())
}

/// The figures of a finding's typical case.
pub struct FindingFigures {
    /// "typical case, at 64 MiB", if the finding has several.
    pub place: Option<String>,
    /// "54.1 → 47.6 GB/s"
    pub values: String,
    /// "14% more time (95% interval 12 to 15%)"
    pub change: String,
    /// "its 9 cases take 5% to 40% more time", where one case's change does not speak for the rest.
    pub spread: Option<String>,
}

impl FindingFigures {
    /// None for cases that failed or are missing, whose figures would mislead.
    pub fn of(comparison: &Comparison, finding: &Finding) -> Option<Self> {
        let case = &comparison.cases[finding.typical];
        let size = case.info.axes.size.filter(|_| finding.band.is_some_and(|band| band.sizes > 1));
        let at = size.map_or(String::new(), |size| format!(", at {}", size.rounded()));
        let place = (finding.members.len() > 1).then(|| format!("typical case{at}"));
        match finding.metric.and_then(|kind| case.find_metric(kind)) {
            Some(metric) => {
                Some(Self { place, values: metric.format_values(), change: bounds(metric), spread: None })
            }
            None if finding.verdict <= CaseVerdict::Missing => None,
            None => {
                let spread = spread(comparison, finding);
                Some(Self { place, values: before_and_after(case), change: change(case), spread })
            }
        }
    }
}

impl fmt::Display for FindingFigures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place.iter().try_for_each(|place| write!(f, "{place}: "))?;
        f.write_str(&self.values)?;
        if !self.change.is_empty() {
            write!(f, ", {}", self.change)?;
        }
        self.spread.iter().try_for_each(|spread| write!(f, "; {spread}"))
    }
}

/// "95% interval 19.8 ms to 20.4 ms; up to 2.22 ms passes"
fn bounds(metric: &MetricComparison) -> String {
    let Some(([low, high], limit)) = metric.interval().zip(metric.limit()) else { return String::new() };
    let [low, high, limit] = [low, high, limit].map(|value| metric.kind.show(value));
    let passing = if metric.result.verdict == CaseVerdict::Slower {
        format!("; up to {limit} passes")
    } else {
        String::new()
    };
    format!("95% interval {low} to {high}{passing}")
}

/// "longest stall 110 µs → 20.1 ms (worse)", for each notable metric.
pub fn metrics(case: &CaseComparison) -> impl Iterator<Item = String> {
    case.metrics.iter().filter(|metric| metric.is_notable()).map(|metric| match metric.result.verdict {
        CaseVerdict::New | CaseVerdict::Unchanged => metric.format_values(),
        CaseVerdict::Accepted => {
            format!(
                "{} ({})",
                metric.format_values(),
                metric.result.reason.as_ref().map(ToString::to_string).unwrap_or_default()
            )
        }
        verdict => {
            let note = metric.result.reason.as_ref().map_or(String::new(), |note| format!(": {note}"));
            format!("{} ({}{note})", metric.format_values(), verdict.metric_label())
        }
    })
}

/// The case's remark, and then its metrics.
pub fn remarks(case: &CaseComparison) -> String {
    reasons::format_remark(case).into_iter().chain(metrics(case)).collect::<Vec<_>>().join("; ")
}

fn spread(comparison: &Comparison, finding: &Finding) -> Option<String> {
    let changes = || finding.members.iter().filter_map(|&case| comparison.cases[case].change());
    let by_size = |a: &Percent, b: &Percent| a.0.abs().total_cmp(&b.0.abs());
    let (least, most) = changes().min_by(by_size).zip(changes().max_by(by_size))?;
    (most.0.abs() > 1.5 * least.0.abs()).then(|| {
        format!("its {} cases take {} to {}", finding.members.len(), Percent(least.0.abs()), most.in_time())
    })
}

/// What the reader of these commands must know, each thing once.
pub fn rerun_notes<'a>(reruns: impl Iterator<Item = &'a ReproCommand>) -> BTreeSet<String> {
    let notes: BTreeSet<_> = reruns.filter_map(|rerun| rerun.note.as_ref()).collect();
    notes.into_iter().map(|note| format!("to measure again, {note}")).collect()
}

fn rank_map(map: &[DeviceId]) -> String {
    format!("[{}]", map.iter().map(DeviceId::to_string).collect::<Vec<_>>().join(","))
}

/// What else a reader should know of a measured case.
pub fn details(case: &CaseComparison) -> Vec<String> {
    let axes = &case.info.axes;
    let mut details = Vec::new();
    details.extend((!axes.rank_map.is_empty()).then(|| format!("ranks on {}", rank_map(&axes.rank_map))));
    details.extend(
        axes.effective_size
            .filter(|&size| Some(size) != axes.size)
            .map(|size| format!("really {} bytes", size.0)),
    );
    details.extend(
        case.time
            .head
            .as_ref()
            .and_then(|head| head.slowest_thread)
            .map(|time| format!("slowest thread {time}")),
    );
    details.extend(metrics(case));
    details.extend(case.info.facts.iter().map(|(name, value)| match name.as_str() {
        "fits_cache" => format!("fits the {value} cache"),
        // A setting that the case's worker was given.
        _ if name.starts_with(char::is_uppercase) => format!("{name}={value}"),
        _ => format!("{} {value}", name.replace('_', " ")),
    }));
    details
}

/// "main 3f2a91c → 8be07d4"
pub fn sides(comparison: &Comparison) -> String {
    comparison
        .base
        .iter()
        .map(|base| base.label())
        .chain([comparison.head.label()])
        .collect::<Vec<_>>()
        .join(" → ")
}

/// "8 × MI300X on node7, 10 runs a side, interleaved"
pub fn circumstances(comparison: &Comparison) -> String {
    let head = &comparison.head;
    let is_uneven = head.is_uneven || comparison.base.as_ref().is_some_and(|base| base.is_uneven);
    let runs = match &comparison.base {
        None => count(head.runs, "run"),
        Some(base) if base.runs == head.runs && is_uneven => {
            format!("up to {} a side", count(head.runs, "run"))
        }
        Some(base) if base.runs == head.runs => format!("{} a side", count(head.runs, "run")),
        Some(base) => format!("{} and {} runs", base.runs, head.runs),
    };
    let design = match comparison.noise_model {
        _ if comparison.base.is_none() => "",
        NoiseModel::Interleaved => ", interleaved",
        NoiseModel::Stored => ", against a stored recording",
        NoiseModel::OtherMachines => ", against other machines",
    };
    let replayed = comparison
        .cases
        .iter()
        .filter(|case| matches!(case.time.basis, Basis::Replayed | Basis::Machine))
        .count();
    let replayed =
        if replayed > 0 { format!(", with {} replayed", count(replayed, "case")) } else { String::new() };
    format!("{} on {}, {runs}{design}{replayed}", head.metadata.hardware, head.metadata.machine.name)
}

/// What ranks a case among those with its verdict: how far it has changed, or could have.
pub fn weight(case: &CaseComparison) -> f64 {
    match case.time.verdict {
        CaseVerdict::Inconclusive => {
            case.time.interval.map(|[_, high]| high.0).or(case.log_change()).unwrap_or(0.0)
        }
        verdict if verdict.is_change() => case.log_change().map_or(0.0, f64::abs),
        _ => 0.0,
    }
}

/// The cases, worst first.
pub fn worst_first(comparison: &Comparison) -> Vec<&CaseComparison> {
    let mut cases: Vec<_> = comparison.cases.iter().map(|case| (case, weight(case))).collect();
    cases.sort_by(|a, b| a.0.overall_verdict().cmp(&b.0.overall_verdict()).then(b.1.total_cmp(&a.1)));
    cases.into_iter().map(|(case, _)| case).collect()
}

/// The reasons for skipping, each with its number of cases.
pub fn skips(comparison: &Comparison) -> Vec<String> {
    let mut reasons = BTreeMap::<_, usize>::new();
    let skipped = comparison.cases.iter().filter(|case| case.time.verdict == CaseVerdict::Skipped);
    skipped
        .filter_map(|case| case.time.reason.as_ref())
        .for_each(|reason| *reasons.entry(reason.to_string()).or_default() += 1);
    reasons.into_iter().map(|(reason, cases)| format!("{}: {reason}", count(cases, "case"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_reads_as_its_change_does_and_keeps_its_ends_apart() {
        let words = |change, ends: [f64; 2]| interval(Percent(change), ends.map(Percent));
        assert_eq!(words(0.14, [0.12, 0.15]), "95% interval 12 to 15%");
        assert_eq!(words(-0.2, [-0.21, -0.19]), "95% interval 19 to 21%");
        assert_eq!(words(0.19, [0.187, 0.193]), "95% interval 18.7 to 19.3%");
    }
}
