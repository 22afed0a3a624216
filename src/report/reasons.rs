//! The text for why a case has its verdict, and for the machine's own change.

use std::fmt::{Display, Formatter, Result};

use crate::compare::{
    BROKEN_LINK_FACTOR, CaseComparison, Consequence, ControlledComponent, CostChange, Drift, DriftSource,
    Explanation, HardwareLoss, IncomparableReason, MIN_ADJACENT_SIZE_COUNT, Reason, RunAbsence, Suspicion,
    TestResult,
};
use crate::model::{Link, Percent, capitalized, count, three_digits};

const MAX_NAMED_LINKS: usize = 8;
const TRUNCATED_LOG: &str = "a log is cut short before it";

impl Display for Reason {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Failed(failure) => failure.fmt(f),
            Self::FailedInBase(failure) => write!(f, "failed in the base: {failure}"),
            Self::UnexplainedBaseFailure(failure) => write!(f, "{failure} (on the base's side)"),
            Self::SeparatedRuns => {
                f.write_str("the runs vary widely, but those of the two sides are far apart")
            }
            Self::AdjacentSizes => f.write_str("tested together with the sizes next to it"),
            Self::Skipped(reason) => f.write_str(reason),
            Self::NowSkipped(reason) => write!(f, "now skipped: {reason}"),
            Self::Removed => f.write_str("selected, but no longer there"),
            Self::LogTruncated => f.write_str(TRUNCATED_LOG),
            Self::AbsentInRuns(absence) => absence.fmt(f),
            Self::Incomparable(IncomparableReason::SameRecording) => f.write_str("compared with itself"),
            Self::Incomparable(IncomparableReason::OtherWork) => {
                f.write_str("the work under this id has changed")
            }
            Self::Incomparable(IncomparableReason::OtherSettings(settings)) => {
                write!(f, "different work ({})", settings.join(", "))
            }
            Self::Incomparable(IncomparableReason::TooFewMachines) => {
                f.write_str("no baseline from this machine")
            }
            Self::HardwareLoss(loss) => loss.fmt(f),
            Self::TooFewRuns => f.write_str("too few runs to judge"),
            Self::Confounded { change, source } => {
                write!(f, "{}, but {source} than in the baseline", change.in_time())
            }
            Self::MaskedByDrift(source) => {
                write!(f, "{source} than in the baseline, which could hide a slowdown")
            }
            Self::ForeignLoad => {
                f.write_str("other programs were using the CPUs; `hiplab check` settles it by replay")
            }
            Self::SameCpuTime => f.write_str("each operation uses as much CPU time as before"),
            Self::NotConfirmed(change) => {
                write!(f, "{} at first, but not slower when measured again", change.in_time())
            }
            Self::RefutedByReplay(change) => {
                write!(
                    f,
                    "{} than the stored runs, but not slower than the baseline's software is now",
                    change.in_time()
                )
            }
            Self::MachineChanged => {
                f.write_str("the machine has changed: the baseline's own software is as slow now")
            }
            Self::NoOtherSizes => f.write_str("a large change, with no other sizes to confirm it"),
            Self::NoAdjacentSizes => {
                write!(f, "a large change, but not at {MIN_ADJACENT_SIZE_COUNT} neighbouring sizes")
            }
            Self::BelowSingleRunLimit(limit) => write!(f, "these logs cannot show a change under {limit}"),
            Self::WorseMetric(kind) => {
                write!(f, "its {} is worse than the default's, so it wins nowhere", kind.title())
            }
            Self::SuspectedMetric(kind) => {
                write!(f, "its {} may be far worse than the default's", kind.title())
            }
            Self::Accepted(entry) => write!(f, "accepted {entry}"),
        }
    }
}

/// "measured in only 2 of the head's 10 runs (…)"
impl Display for RunAbsence {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let variant = if self.is_in_head { "head" } else { "base" };
        let default = if self.is_truncated { TRUNCATED_LOG } else { "the others do not have it" };
        let (measured, reason) = (self.measured_count, self.skip_reason.as_deref().unwrap_or(default));
        write!(
            f,
            "measured in only {measured} of the {variant}'s {} runs ({reason})",
            measured + self.absent_count
        )
    }
}

impl Display for HardwareLoss {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Gpus { base_count, head_count } => {
                write!(
                    f,
                    "lost {}: it has {head_count}, and had {base_count}",
                    count(base_count - head_count, "GPU")
                )
            }
            Self::Links(links) => {
                let describe = |(old, new): &(Link, Option<Link>)| {
                    let state = new.as_ref().map_or("gone".to_owned(), |new| new.words());
                    format!("link {} → {} is {state}, and was {}", old.source, old.destination, old.words())
                };
                let named: Vec<_> = links.iter().take(MAX_NAMED_LINKS).map(describe).collect();
                let more = if links.len() > MAX_NAMED_LINKS { "; and more" } else { "" };
                write!(f, "lost {}: {}{more}", count(links.len(), "link"), named.join("; "))
            }
        }
    }
}

/// "the CPU is 9% slower" or "other programs use more of the CPUs (1% → 93%)"
impl Display for DriftSource {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Control { component, change } => {
                match component {
                    ControlledComponent::Cpu => f.write_str("the CPU"),
                    ControlledComponent::HostMemory => f.write_str("host memory"),
                    ControlledComponent::LinkToGpu(gpu) => write!(f, "the host link to GPU {gpu}"),
                    ControlledComponent::LinkFromGpu(gpu) => write!(f, "the host link from GPU {gpu}"),
                    ControlledComponent::Other(id) => write!(f, "the control {id}"),
                }?;
                write!(
                    f,
                    " is {} {}",
                    Percent(change.exp_m1().abs()),
                    if *change > 0.0 { "slower" } else { "faster" }
                )
            }
            Self::Load(load) => {
                let [then, now] = load.map(Percent);
                write!(
                    f,
                    "other programs use {} of the CPUs ({then} → {now})",
                    if now > then { "more" } else { "less" }
                )
            }
        }
    }
}

/// Whole sentences.
impl Display for Drift {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let consequence = match self {
            Self::Measured { source, consequence } => {
                write!(f, "{} than when the baseline was saved", capitalized(&source.to_string()))?;
                consequence
            }
            Self::Replayed { case, titles, change, case_count, consequence } => {
                write!(
                    f,
                    "Replayed, the baseline's own software takes up to {} {} time than when it was saved, in {} ({}{})",
                    Percent(change.0.abs()),
                    if change.0 > 0.0 { "more" } else { "less" },
                    count(*case_count, "case"),
                    if *case_count > 1 { "most in " } else { "" },
                    titles.case(case)
                )?;
                consequence
            }
        };
        const FAILS: &str = ". This fails the gate:";
        match consequence {
            Consequence::None => f.write_str(". This does not fail the gate."),
            Consequence::SoftwareChanged(software) => {
                write!(f, ", but {software} has changed and may be the cause. It excuses no case.")
            }
            Consequence::OutlierLink => write!(f, "{FAILS} the other GPUs' links have not slowed alike."),
            Consequence::BrokenLink => write!(
                f,
                "{FAILS} copies over it take {BROKEN_LINK_FACTOR} times as long or more, and the CPUs are no busier."
            ),
            Consequence::SlowDevice => write!(f, "{FAILS} a GPU or a link has slowed by more than a host's drift explains."),
            Consequence::Suspected => f.write_str(
                ". That is no pass, since the CPUs are no busier. If it persists, repair the machine or save a new baseline.",
            ),
        }
    }
}

/// "55% more time"
pub fn format_suspicion(case: &CaseComparison, result: &TestResult) -> String {
    let metric = result.family.metric().and_then(|kind| case.find_metric(kind));
    match (result.suspicion, metric) {
        (Some(Suspicion::Intermittent { slow_count, run_count, change }), _) => {
            let subject =
                metric.map_or(change.in_time(), |metric| format!("a far worse {}", metric.kind.title()));
            format!("{subject} in {slow_count} of {run_count} runs")
        }
        (_, Some(metric)) => metric.format_values(),
        (Some(Suspicion::SlowMachine(change)), _) => {
            format!("{} with the baseline's own software too", change.in_time())
        }
        (Some(Suspicion::LargeSlowdown(change)), _) => change.in_time(),
        (None, None) => String::new(),
    }
}

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let CostChange { latency, rate, rate_label, largest_size } = match self {
            Self::Reason(reason) => return reason.fmt(f),
            Self::Cost(cost) => cost,
        };
        let latency = latency.map(|[base, head]| format!("{base} → {head}"));
        let size = largest_size
            .map(|size| format!(" at {}, the series' largest size", size.rounded()))
            .unwrap_or_default();
        let rate = rate.map(|[base, head]| {
            format!("{rate_label}{} → {} GB/s{size}", three_digits(base), three_digits(head))
        });
        match (latency, rate) {
            (Some(latency), Some(rate)) => {
                write!(f, "both the fixed latency ({latency}) and the per-byte cost ({rate}) moved")
            }
            (Some(latency), None) => write!(f, "the fixed latency moved ({latency}), not the per-byte cost"),
            (None, Some(rate)) => write!(f, "the per-byte cost moved ({rate}), not the fixed latency"),
            (None, None) => f.write_str(
                "the smallest and the largest size are unchanged, so look for a switch of engine or protocol at these sizes",
            ),
        }
    }
}

/// The reason for the verdict on a case's time, with a threshold that lets it pass and any runs that it lacks.
pub fn format_note(case: &CaseComparison) -> Option<String> {
    join_remarks(case, case.time.reason.as_ref().map(Reason::to_string), None)
}

/// Like [`format_note`], with any outlier runs. For an inconclusive case without a reason, it gives the upper
/// bound and what would decide the case.
pub fn format_remark(case: &CaseComparison) -> Option<String> {
    let time = &case.time;
    let uncertainty = time.max_undetected_slowdown().map(|bound| {
        let change = time.change().filter(|_| time.is_nominally_slower());
        let lead = change.map(|change| format!("seems {change} slower, and ")).unwrap_or_default();
        let remedy = time.more_runs.map_or("more runs would not".to_owned(), |runs| {
            format!("about {} would", count(runs, "more run"))
        });
        format!("{lead}could hide {}; {remedy} decide it", bound.capped())
    });
    let outliers = (time.outlier_run_count > 0)
        .then(|| format!("{} left out", count(time.outlier_run_count, "stalled run")));
    join_remarks(case, time.reason.as_ref().map(Reason::to_string).or(uncertainty), outliers)
}

fn join_remarks(case: &CaseComparison, main: Option<String>, last: Option<String>) -> Option<String> {
    let threshold =
        case.time.tolerated_change().map(|_| format!("within its threshold of {}", case.time.threshold));
    let absence = case.absence.as_ref().map(RunAbsence::to_string);
    let suspicion = case.find_suspected().map(|result| format_suspicion(case, result));
    // The reason of a confounded case already starts with its change.
    let (suspicion, main) = match (suspicion, main) {
        (Some(suspicion), Some(main)) if main.starts_with(&suspicion) => (Some(main), None),
        remarks => remarks,
    };
    let suspicion = suspicion.map(|text| format!("suspected regression: {text}"));
    [suspicion, threshold, main, absence, last]
        .into_iter()
        .flatten()
        .reduce(|first, next| format!("{first}; {next}"))
}
