//! The text of diagnostics, for a comparison and for a fleet's node.

use std::fmt::{Display, Formatter, Result};

use serde::{Serialize, Serializer};

use super::summary;
use crate::compare::fleet::NodeDiagnostic;
use crate::compare::{
    Comparison, Diagnostic, IncomparableReason, MIN_ADJACENT_SIZE_COUNT, MIN_MACHINE_COUNT, MIN_RUN_COUNT,
    MIN_SINGLE_RUN_CHANGE, Mismatch, Verdict,
};
use crate::model::{Allowed, count};

/// Each variant's warnings about its machine, and those about the configuration.
pub fn format_warnings(comparison: &Comparison) -> Vec<String> {
    let head_label = if comparison.base.is_some() { "head: " } else { "" };
    let variants =
        comparison.base.iter().map(|base| ("base: ", base)).chain([(head_label, &comparison.head)]);
    variants
        .flat_map(|(label, variant)| {
            variant.metadata.environment.warnings.iter().map(move |it| format!("{label}{it}"))
        })
        .chain(comparison.policy_warnings.iter().map(Diagnostic::to_string))
        .collect()
}

impl Display for Diagnostic {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Message(message) => f.write_str(message),
            Self::MachineWarning(warning) => warning.fmt(f),
            Self::Mismatch(mismatch) => mismatch.fmt(f),
            Self::Incomparable(reason) => write_remedy(f, reason),
            Self::InsufficientWaiver(entry) => {
                let problem = match entry.up_to {
                    _ if entry.has_ended => "that has ended",
                    Allowed::MoreTime(_) => "some of them are slower than that",
                    Allowed::Metric(..) => "some of them exceed that",
                };
                write!(f, "`{}` is accepted {entry}; but {problem}", entry.cases.as_str())
            }
            Self::UnmatchedGlob { key, glob } => {
                write!(f, "`{}` under {key} in the configuration matches no case here", glob.as_str())
            }
            Self::ToleratedSlowdown { id, change, threshold } => {
                write!(f, "{id} takes {change} more time, within its threshold of {threshold}")
            }
            Self::MoreToleratedSlowdowns { case_count, max_change } => {
                write!(f, "thresholds also allow up to {max_change} more time in {}", count(*case_count, "more case"))
            }
            Self::SingleRunLimits => write!(
                f,
                "one log a side can show only a change of over {MIN_SINGLE_RUN_CHANGE} at {MIN_ADJACENT_SIZE_COUNT} \
                 neighbouring sizes, and cannot tell a change of software from a busy machine; three logs a side \
                 from the same nodes can show more"
            ),
            Self::SingleRunOnOtherNodes { base, head } => write!(
                f,
                "the head ran on other nodes ({head}) than the base ({base}), so a change may be theirs. Copies to \
                 and from the host are not judged between machines"
            ),
            Self::TooFewRuns => write!(
                f,
                "with fewer than {MIN_RUN_COUNT} runs a side and no history, changes are shown but nothing gates; \
                 measure more runs"
            ),
            Self::UnnamedMachine => f.write_str(
                "neither side names its machine, so they are taken to be one; `hiplab import --machine` names it",
            ),
            Self::AbsentInRuns { case_count, id, absence } => {
                write!(f, "some runs lack {}, such as {id}: {absence}", count(*case_count, "case"))
            }
            Self::HeadIsOlder => f.write_str("the head was measured before the base; the sides may be swapped"),
            Self::FailuresInBase { case_count, id, failure } => write!(
                f,
                "{} failed in the base, such as {id} ({failure}). What the base did not measure is not judged",
                count(*case_count, "case")
            ),
            Self::OutlierRuns { case_count, tested_count, id, run_count } => write!(
                f,
                "outlier runs, which took far longer than the others of their side, are left out of {case_count} of \
                 {}, such as {} of {id}. If that recurs, it is a fault that strikes only some runs",
                count(*tested_count, "tested case"),
                count(*run_count, "run")
            ),
            Self::NoCommonCases { base, head } => {
                write!(f, "the sides have no case in common: the base's are like {base}, and the head's like {head}")
            }
            Self::NoMetricsInBase => f.write_str(
                "the base has no figures for stalls, blocking, CPU use or memory growth, so those were not judged; \
                 a baseline that is saved now will have them",
            ),
            Self::Interrupted => f.write_str("measuring the head was interrupted"),
            Self::IgnoredCases(case_count) => {
                write!(f, "{} left out by `ignore` in the configuration", count(*case_count, "case"))
            }
            Self::UnequalControls => f.write_str(
                "some cases are controls on one side only, and excuse nothing; import both sides with the same \
                 `--controls`",
            ),
            Self::LapsedCases { case_count, id, recording, time } => write!(
                f,
                "the baseline has stopped measuring {}, such as {id}, which recording {recording} of {} still had. \
                 Such a case counts as new, and is not judged until a recording that has it is saved",
                count(*case_count, "case"),
                time.strftime("%F")
            ),
            Self::IneffectiveSweep => f.write_str(
                "no combination is clearly faster or slower anywhere; check the names, and that nothing overrides them",
            ),
        }
    }
}

fn write_remedy(f: &mut Formatter<'_>, reason: &IncomparableReason) -> Result {
    match reason {
        IncomparableReason::SameRecording => f.write_str(
            "this compares a recording with itself, which shows nothing; measure again, then compare",
        ),
        IncomparableReason::OtherWork => {
            f.write_str("some cases now do different work under the same id; save a new baseline, since nothing gates them until then")
        }
        IncomparableReason::OtherSettings(settings) => write!(
            f,
            "the base and the head did different work ({}), so their times are shown and not judged; run both \
             with the same settings",
            settings.join(", ")
        ),
        IncomparableReason::TooFewMachines => write!(
            f,
            "the baseline has some cases only from fewer than {MIN_MACHINE_COUNT} other machines, and healthy ones \
             differ by up to 60%. Save a baseline on this machine (`hiplab baseline save NAME`), add machines, or \
             use `hiplab ab`"
        ),
    }
}

impl Display for Mismatch {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Build { base, head } => write!(f, "a {base} build cannot be compared with a {head} build"),
            Self::Hardware { difference, is_unnamed, has_less, is_loss } => {
                let remedy = match (is_unnamed, is_loss, has_less) {
                    (true, ..) => "one side does not name its own, which `hiplab import --hardware` does",
                    (_, true, _) => "no case can be compared until the machine is repaired",
                    (_, _, true) => "this machine has less than the base's, so first see that it is healthy",
                    _ => "save a baseline on this hardware",
                };
                write!(f, "the hardware differs ({difference}); {remedy}")
            }
        }
    }
}

impl Display for NodeDiagnostic {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Diagnostic(diagnostic) => diagnostic.fmt(f),
            Self::Explanation(explanation) => explanation.fmt(f),
            Self::Drift(drift) => drift.fmt(f),
            Self::Confounding(confounding) => {
                f.write_str(&summary::format_confounding(confounding).to_string())
            }
            Self::Undecided(comparison) => {
                let cause = summary::format_assurance(comparison)
                    .or(comparison.notes.first().map(Diagnostic::to_string));
                let cause = cause
                    .filter(|_| comparison.decided().0 == 0.0 && comparison.verdict() != Verdict::Suspected);
                f.write_str(&cause.unwrap_or_else(|| summary::format_summary(comparison)))
            }
            Self::Accepted { subject, is_metric, explanation } => {
                write!(f, "{subject} is {}, and {explanation}", if *is_metric { "worse" } else { "slower" })
            }
            Self::InJob(job, diagnostic) => write!(f, "in {job}, {diagnostic}"),
            Self::List(all) => f.write_str(&all.iter().map(Self::to_string).collect::<Vec<_>>().join("; ")),
        }
    }
}

impl Serialize for Diagnostic {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for NodeDiagnostic {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
