//! The first stage: pairs each case with what the baseline has of it, and gives the verdicts that need no test.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::baseline_lookup::{BaselineEntry, BaselineLookup, BaselineMatch};
use super::diagnostic::Mismatch;
use super::hardware_loss;
use super::log_times::LogTimes;
use super::noise_model::MIN_MACHINE_COUNT;
use super::reason::{IncomparableReason, Reason, RunAbsence};
use super::summary::{CaseSummary, Status, Summary};
use super::variant::Difference;
use super::verdict::CaseVerdict;
use crate::model::{CaseId, CaseInfo, Failure, FailureKind, Hardware, Policy, Recording};

/// The head's cases, its controls that failed, and then the cases that it has lost.
pub struct Matching<'a> {
    pub cases: Vec<MatchedCase<'a>>,
    /// How many cases the policy excludes.
    pub ignored_count: usize,
    /// Why no case can be compared, if none can.
    pub mismatch: Option<Mismatch>,
    /// The recording that most cases are compared with.
    pub source: Option<&'a Summary>,
    /// Whether the head's runs were interleaved with those of the newest recording of the base.
    pub is_paired: bool,
}

pub struct MatchedCase<'a> {
    pub info: &'a Arc<CaseInfo>,
    /// `None` if the head lacks the case.
    pub head: Option<&'a CaseSummary>,
    pub baseline: BaselineMatch<'a>,
    /// The base's runs or, with enough other machines, the mean of each machine.
    pub base_times: Option<Cow<'a, LogTimes>>,
    /// The verdict and its reason, if the case cannot be tested.
    pub untestable: Option<(CaseVerdict, Option<Reason>)>,
}

/// `recordings` are the base's, oldest first. If `is_same_software`, a failure of the base is one of the head too.
pub fn match_cases<'a>(
    recordings: &'a [Summary],
    head: &'a Summary,
    policy: &Policy,
    is_same_software: bool,
) -> Matching<'a> {
    let (comparable, mismatch) = select_comparable(recordings, head);
    let lookup = BaselineLookup::new(&comparable, head);
    let newest = comparable.last().copied();
    let partner = newest.filter(|base| head.metadata.interleaved_with.as_ref() == Some(&base.metadata.id));
    let identical_base =
        partner.filter(|base| is_same_software || has_same_software(&base.metadata, &head.metadata));
    let find_base_failure = |case: &CaseSummary| find_base_failure(&case.info.id, head, identical_base);
    let has_failed = |case: &CaseSummary| case.failure().or_else(|| find_base_failure(case)).is_some();
    let is_included = |case: &CaseSummary| has_failed(case) || !policy.ignores(&case.info.id);
    let failed_controls =
        head.controls.iter().map(|(_, control)| control).filter(|control| has_failed(control));
    let present = head.cases().iter().filter(|case| is_included(case)).chain(failed_controls);
    let present = present.map(|case| MatchedCase::new(&case.info, Some(case), lookup.find(&case.info.id)));
    let missing = if mismatch.is_none() { lookup.find_missing() } else { Vec::new() };
    let missing = missing.into_iter().filter_map(|baseline| {
        let case = baseline.newest()?.case;
        (is_included(case) && !head.has_control(&case.info.id))
            .then(|| MatchedCase::new(&case.info, None, baseline))
    });
    let head_copies: Vec<_> =
        comparable.iter().copied().filter(|base| base.is_same_recording(head)).collect();
    let classify = |case: MatchedCase<'a>| MatchedCase {
        untestable: match case.head.filter(|own| own.failure().is_none()).and_then(find_base_failure) {
            Some(failure) => {
                Some((CaseVerdict::Failed, Some(Reason::UnexplainedBaseFailure(failure.clone()))))
            }
            None => case.classify(head, mismatch.is_none(), &head_copies),
        },
        ..case
    };
    let cases: Vec<_> = present.chain(missing).map(classify).collect();
    Matching {
        ignored_count: head.cases().iter().filter(|case| !is_included(case)).count(),
        source: find_most_used(&cases).or(newest),
        is_paired: partner.is_some(),
        cases,
        mismatch,
    }
}

/// Whether two recordings of hiplab's own suites have the same libraries and settings. Those of a command do not
/// say which command it was.
fn has_same_software(base: &Recording, head: &Recording) -> bool {
    base.sampling.is_some() && Difference::between(&base.environment, &head.environment).is_empty()
}

/// A failure of the base in case `id` that another version of the software cannot explain: any failure of the
/// `identical_base` that has the head's software, or corruption in a replay of software that had none when it was saved.
fn find_base_failure<'a>(
    id: &CaseId,
    head: &'a Summary,
    identical_base: Option<&'a Summary>,
) -> Option<&'a Failure> {
    let mut replayed = head.replays.iter().filter_map(|replay| replay.sides[0].get(id)?.failure());
    let own = identical_base.and_then(|identical_base| {
        identical_base.get(id).or_else(|| identical_base.find_control(id))?.failure()
    });
    own.or_else(|| replayed.find(|failure| failure.kind == FailureKind::Corrupt))
}

/// The recordings that the head can be compared with. If there are none, this returns the newest one, whose
/// measurements are still shown, and the reason.
fn select_comparable<'a>(recordings: &'a [Summary], head: &Summary) -> (Vec<&'a Summary>, Option<Mismatch>) {
    let find_mismatch = |base: &Summary| find_mismatch(&base.metadata, &head.metadata);
    let comparable: Vec<_> = recordings.iter().filter(|base| find_mismatch(base).is_none()).collect();
    if !comparable.is_empty() {
        return (comparable, None);
    }
    let had_more_hardware =
        |base: &&Summary| hardware_loss::find_hardware_loss(&base.metadata, &head.metadata).is_some();
    let shown = recordings.iter().rfind(had_more_hardware).or(recordings.last());
    (shown.into_iter().collect(), shown.and_then(find_mismatch))
}

fn find_mismatch(base: &Recording, head: &Recording) -> Option<Mismatch> {
    let hardware = base.hardware.difference(&head.hardware).map(|difference| Mismatch::Hardware {
        difference,
        is_unnamed: [base, head].iter().any(|variant| variant.hardware == Hardware::unknown()),
        has_less: hardware_loss::find_deficit(base, head).is_some(),
        is_loss: hardware_loss::find_hardware_loss(base, head).is_some(),
    });
    let builds = base.build.zip(head.build).filter(|(base, head)| base != head);
    hardware.or(builds.map(|(base, head)| Mismatch::Build { base, head }))
}

fn find_most_used<'a>(cases: &[MatchedCase<'a>]) -> Option<&'a Summary> {
    let mut use_counts = BTreeMap::new();
    for BaselineEntry { source, .. } in cases.iter().filter_map(|case| case.baseline.newest()) {
        use_counts.entry((source.metadata.time, &source.metadata.id)).or_insert((0, *source)).0 += 1;
    }
    use_counts.into_values().max_by_key(|(count, _)| *count).map(|(_, source)| source)
}

/// One time for each other machine that measured the same work.
pub fn collect_machine_times(entries: &[BaselineEntry], info: &CaseInfo) -> Option<LogTimes> {
    let same_work = entries.iter().filter(|entry| entry.case.info.same_work(info));
    let logs: Vec<_> = same_work.filter_map(|entry| entry.case.log_times()).map(LogTimes::mean).collect();
    (!logs.is_empty()).then(|| LogTimes::from_logs(logs))
}

impl<'a> MatchedCase<'a> {
    fn new(info: &'a Arc<CaseInfo>, head: Option<&'a CaseSummary>, baseline: BaselineMatch<'a>) -> Self {
        let machines = match &baseline {
            BaselineMatch::OtherMachines(entries) => collect_machine_times(entries, info),
            _ => None,
        };
        let machines = machines.filter(|times| times.runs() >= MIN_MACHINE_COUNT).map(Cow::Owned);
        let base_times = machines.or_else(|| baseline.newest()?.case.log_times().map(Cow::Borrowed));
        Self { info, head, baseline, base_times, untestable: None }
    }

    pub fn base(&self) -> Option<&'a CaseSummary> {
        self.baseline.newest().map(|entry| entry.case)
    }

    /// The runs that lack the case, in the head or else in the base.
    pub fn absence(&self) -> Option<RunAbsence> {
        [(true, self.head), (false, self.base())]
            .into_iter()
            .find_map(|(is_in_head, case)| Some(RunAbsence { is_in_head, ..case?.absence.clone()? }))
    }

    /// The verdict and its reason, if they need no test. `head_copies` are the recordings of the baseline that
    /// are the head itself.
    fn classify(
        &self,
        head: &Summary,
        is_comparable: bool,
        head_copies: &[&Summary],
    ) -> Option<(CaseVerdict, Option<Reason>)> {
        use CaseVerdict::{Failed, Missing, New, NotComparable, Skipped};
        if let Some(failure) = self.find_replay_failure(head) {
            return Some((Failed, Some(Reason::Failed(failure.clone()))));
        }
        let has_base = self.base_times.is_some();
        Some(match (self.head.map(|case| &case.status), self.base().map(|case| &case.status)) {
            (None, _) if head.metadata.cut_runs.is_empty() => (Missing, Some(Reason::Removed)),
            (None, _) => (Missing, Some(Reason::LogTruncated)),
            (Some(Status::Failed(failure)), _) => (Failed, Some(Reason::Failed(failure.clone()))),
            (Some(Status::Skipped(reason)), _) if has_base && is_comparable => {
                (Missing, Some(Reason::NowSkipped(reason.clone())))
            }
            (Some(Status::Skipped(reason)), _) => (Skipped, Some(Reason::Skipped(reason.clone()))),
            _ if !is_comparable => (NotComparable, None),
            (_, Some(Status::Failed(failure))) if !has_base => {
                (NotComparable, Some(Reason::FailedInBase(failure.clone())))
            }
            _ if !has_base => (New, None),
            _ if self.is_mostly_absent() || self.is_truncated() => {
                (Missing, self.absence().map(Reason::AbsentInRuns))
            }
            _ => (NotComparable, Some(Reason::Incomparable(self.find_incomparable_reason(head_copies)?))),
        })
    }

    /// A failure of the head's side of a replay counts whichever baseline the replay was of.
    fn find_replay_failure<'h>(&self, head: &'h Summary) -> Option<&'h Failure> {
        head.replays.iter().find_map(|replay| replay.sides[1].get(&self.info.id)?.failure())
    }

    fn find_incomparable_reason(&self, head_copies: &[&Summary]) -> Option<IncomparableReason> {
        let base = self.base().filter(|base| base.log_times().is_some())?;
        match &self.baseline {
            BaselineMatch::SameMachine(entry)
                if head_copies.iter().any(|&it| std::ptr::eq(it, entry.source)) =>
            {
                Some(IncomparableReason::SameRecording)
            }
            _ if !base.info.same_work(self.info) => Some(match base.info.setting_differences(self.info) {
                settings if settings.is_empty() => IncomparableReason::OtherWork,
                settings => IncomparableReason::OtherSettings(settings),
            }),
            BaselineMatch::OtherMachines(_) if !matches!(self.base_times, Some(Cow::Owned(_))) => {
                Some(IncomparableReason::TooFewMachines)
            }
            _ => None,
        }
    }

    /// Whether most of the head's runs lack a case that most of the base's have. A head that joins the logs
    /// of several tests lacks each case in most runs too, but has no fewer runs of it.
    fn is_mostly_absent(&self) -> bool {
        let count_runs = |case: Option<&CaseSummary>| {
            let case = case?;
            Some((case.log_times()?.runs(), case.absence.as_ref().map_or(0, |absence| absence.absent_count)))
        };
        count_runs(self.base()).zip(count_runs(self.head)).is_some_and(
            |((base, base_absent), (head, head_absent))| {
                head_absent > head && base_absent < base && head < base
            },
        )
    }

    /// Whether a truncated log of the head lacks a case that every run of the base has.
    fn is_truncated(&self) -> bool {
        let absence = self.head.and_then(|case| case.absence.as_ref());
        absence.is_some_and(|absence| absence.is_truncated)
            && self.base().is_some_and(|base| base.absence.is_none())
    }
}
