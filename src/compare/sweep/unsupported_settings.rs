//! What the combinations did not run, and whether that is a refusal or a failure.

use std::collections::{BTreeMap, HashSet};

use super::candidate::Candidate;
use crate::compare::comparison::Comparison;
use crate::compare::reason::Reason;
use crate::compare::summary::{Status, Summary};
use crate::compare::verdict::CaseVerdict;
use crate::model::{CaseId, Failure, FailureKind};

/// The messages with which RCCL and NCCL refuse a call.
const UNSUPPORTED_MESSAGES: [&str; 3] = ["invalid usage", "invalid argument", "no algorithm/protocol"];
/// From here on, a shell's exit status stands for a signal, or for a program that could not be run.
const FIRST_SPECIAL_STATUS: u32 = 126;

/// Ends the message of a command's failure, in place of the command's own words, which must not be recorded.
pub const CRASH_SUFFIX: &str = ", and reported a crash";

pub fn is_unsupported_message(line: &str) -> bool {
    line.contains("NCCL failure") && UNSUPPORTED_MESSAGES.iter().any(|words| line.contains(words))
}

/// hiplab's workers skip what the library refuses, but another tool just exits. That is a refusal if the tool
/// quotes the library's refusal, or if it exits before its first figure with no sign of a crash.
fn is_unsupported(failure: &Failure, runs: &Summary) -> bool {
    let Failure { kind, message } = failure;
    let status =
        message.split_once("exit status: ").and_then(|(_, rest)| rest.split(';').next()?.parse().ok());
    let only_exited = runs.runs() == 0
        && !message.contains(CRASH_SUFFIX)
        && status.is_some_and(|status: u32| status < FIRST_SPECIAL_STATUS);
    runs.metadata.sampling.is_none()
        && *kind != FailureKind::Corrupt
        && (is_unsupported_message(message) || only_exited)
}

/// Cases in which a combination cannot win, for one reason.
pub struct Exclusion {
    /// None for the default.
    pub combination: Option<usize>,
    /// Failed, skipped, or slower for a combination that makes a metric worse.
    pub verdict: CaseVerdict,
    pub cases: Vec<CaseId>,
    pub reason: Reason,
}

/// Cases by verdict, combination and kind of reason.
#[derive(Default)]
struct ExclusionSet<'a> {
    all: BTreeMap<(CaseVerdict, Option<usize>, String), Exclusion>,
    seen: HashSet<(Option<usize>, CaseVerdict, &'a CaseId)>,
}

impl<'a> ExclusionSet<'a> {
    fn add(&mut self, verdict: CaseVerdict, combination: Option<usize>, id: &'a CaseId, reason: Reason) {
        if self.seen.insert((combination, verdict, id)) {
            // The rest of a failure's message tells where in its case it was.
            let kind = match &reason {
                Reason::Failed(failure) => failure.kind.to_string(),
                _ if verdict == CaseVerdict::Failed => String::new(),
                other => format!("{other:?}"),
            };
            let key = (verdict, combination, kind);
            let new = || Exclusion { combination, verdict, cases: Vec::new(), reason };
            self.all.entry(key).or_insert_with(new).cases.push(id.clone());
        }
    }
}

/// The cases that each combination did not run, failures first. What goes wrong with the default too is
/// reported once, for the default.
pub(super) fn find_exclusions(candidates: &[Candidate], comparisons: &[Comparison]) -> Vec<Exclusion> {
    let mut exclusions = ExclusionSet::default();
    for (index, (Candidate { default, runs, .. }, comparison)) in
        candidates.iter().zip(comparisons).enumerate()
    {
        for case in default.cases() {
            match &case.status {
                Status::Failed(failure) => {
                    exclusions.add(CaseVerdict::Failed, None, &case.info.id, Reason::Failed(failure.clone()))
                }
                Status::Skipped(why) => {
                    exclusions.add(CaseVerdict::Skipped, None, &case.info.id, Reason::Skipped(why.clone()))
                }
                Status::Measured(_) => {}
            }
        }
        // A command that ended early has a failure of its own, which explains the cases that it lacks.
        let has_failed = runs.cases().iter().any(|case| case.failure().is_some());
        let has_no_output = !has_failed && runs.runs() == 0 && runs.metadata.sampling.is_none();
        let has_ended_early = has_failed || has_no_output;
        for case in &comparison.cases {
            let id = &case.info.id;
            let is_job_without_output = has_no_output && id.segments().next_back() == Some("job");
            if let Some(metric) = case.metrics.iter().find(|it| it.result.verdict == CaseVerdict::Slower) {
                exclusions.add(CaseVerdict::Slower, Some(index), id, Reason::WorseMetric(metric.kind));
            } else if let Some(metric) = case.metrics.iter().find(|it| it.result.suspicion.is_some()) {
                exclusions.add(CaseVerdict::Skipped, Some(index), id, Reason::SuspectedMetric(metric.kind));
            }
            if default.get(id).is_some_and(|default_case| default_case.log_times().is_none()) {
                continue;
            }
            let (verdict, reason) = match (runs.get(id).map(|own| &own.status), case.time.verdict) {
                (Some(Status::Failed(failure)), _) if is_unsupported(failure, runs) => {
                    (CaseVerdict::Skipped, Reason::Skipped(failure.message.clone()))
                }
                (Some(Status::Failed(failure)), _) => (CaseVerdict::Failed, Reason::Failed(failure.clone())),
                (Some(Status::Skipped(_)), _)
                    if has_ended_early && runs.metadata.sampling.is_none() && !is_job_without_output =>
                {
                    continue;
                }
                (Some(Status::Skipped(why)), _) => (CaseVerdict::Skipped, Reason::Skipped(why.clone())),
                (Some(Status::Measured(_)), _)
                    if let Some(absence) = case.absence.clone().filter(|it| it.is_in_head) =>
                {
                    (CaseVerdict::Skipped, Reason::AbsentInRuns(absence))
                }
                _ if has_ended_early || runs.metadata.interrupted => continue,
                (_, CaseVerdict::Missing) if let Some(reason) = &case.time.reason => {
                    (CaseVerdict::Failed, reason.clone())
                }
                (_, CaseVerdict::NotComparable) if let Some(reason) = &case.time.reason => {
                    (CaseVerdict::Skipped, reason.clone())
                }
                _ => continue,
            };
            exclusions.add(verdict, Some(index), id, reason);
        }
    }
    exclusions.all.into_values().collect()
}
