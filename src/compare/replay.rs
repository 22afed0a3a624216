//! Chooses between a stored result and the later evidence about it: a replay of the baseline's own software,
//! or runs that were made to confirm a slowdown.

use super::baseline_lookup::BaselineEntry;
use super::controls::MachineChange;
use super::error_budget::MARGIN;
use super::noise_model::{self, ChangeEstimate};
use super::reason::{Reason, Suspicion};
use super::test_result::{MachineShift, ReplayState, TestResult};
use super::verdict::{Basis, CaseVerdict};
use crate::model::{CaseInfo, Clock, Percent, Via};

/// The replays' share of the error rate. They test the noisiest cases, where the threshold helps least.
pub const RATE_SHARE: f64 = 0.5;
/// Even latency-bound work fails the gate if a link between GPUs has slowed by this factor.
const SLOW_PEER_LINK_FACTOR: f64 = 1.4;
/// A replayed base that takes this much more time than the stored one is a suspected fault of the machine.
const SUSPECTED_MACHINE_SLOWDOWN: Percent = Percent(0.5);

/// The confirming runs decide.
pub fn resolve_confirmation(initial: &TestResult, confirmed: TestResult) -> TestResult {
    let is_refuted = initial.verdict == CaseVerdict::Slower && confirmed.verdict != CaseVerdict::Slower;
    let reason = initial.change().filter(|_| is_refuted).map(Reason::NotConfirmed);
    TestResult { reason: confirmed.reason.or(reason), ..confirmed }
}

fn is_slowdown(stored: &TestResult) -> bool {
    stored.verdict == CaseVerdict::Slower || stored.basis == Basis::Confounded || stored.suspicion.is_some()
}

/// The replay decides, unless it is too noisy to refute a slowdown.
pub fn resolve_replay(stored: &TestResult, replayed: TestResult) -> TestResult {
    let is_consistent = replayed.log_change() > stored.log_change().map(|change| change / 2.0)
        && replayed.interval.map(|[_, high]| high) >= stored.change();
    // A single size is cleared against a higher threshold than the one that its window exceeded.
    let is_undecided = replayed.verdict == CaseVerdict::Inconclusive
        || replayed.verdict.is_cleared() && matches!(stored.reason, Some(Reason::AdjacentSizes));
    if is_slowdown(stored) && is_undecided && is_consistent {
        let suspicion =
            stored.suspicion.or(replayed.suspicion).filter(|_| stored.verdict != CaseVerdict::Slower);
        return TestResult { replay_state: Some(ReplayState::TooNoisy), suspicion, ..stored.clone() };
    }
    let is_refuted = is_slowdown(stored) && replayed.verdict.is_cleared() && stored.family.metric().is_none();
    TestResult {
        basis: Basis::Replayed,
        reason: stored.change().filter(|_| is_refuted).map(Reason::RefutedByReplay).or(replayed.reason),
        replay_state: stored.has_outlier_runs().then_some(ReplayState::AfterOutliers),
        ..replayed
    }
}

/// Adds to the `resolved` result for a time what the replayed base shows of the machine. The stored result and
/// the replayed base must both show a change for it to be the machine's.
pub fn attribute_to_machine(
    stored: &TestResult,
    resolved: TestResult,
    entry: &BaselineEntry,
    machine: &MachineChange,
) -> TestResult {
    let bases =
        entry.case.log_times().zip(resolved.base.as_ref()).filter(|_| resolved.basis == Basis::Replayed);
    let Some(shift) = bases.and_then(|(then, now)| noise_model::estimate_stored(then, now, &entry.history))
    else {
        return resolved;
    };
    let ([low, high], threshold) = (shift.estimate.interval(), resolved.threshold.log());
    let is_slower = is_slowdown(stored) && low > threshold;
    let is_faster = stored.verdict == CaseVerdict::Faster && high < -threshold;
    let is_fault = is_slower && is_machine_fault(&entry.case.info, &shift, machine);
    let machine_change = (is_slower || is_faster)
        .then_some(MachineShift { change: Percent::from_log(shift.estimate.value), is_fault });
    if is_fault && resolved.verdict != CaseVerdict::Slower {
        let (verdict, reason) = (CaseVerdict::Slower, Some(Reason::MachineChanged));
        return TestResult { verdict, reason, basis: Basis::Machine, machine_change, ..stored.clone() };
    }
    // A screening case's own limit is higher, since its few samples vary more.
    let limit = resolved.family.select_suspicion_limits(resolved.threshold, false).estimate;
    let is_suspected = is_slower
        && shift.estimate.value >= SUSPECTED_MACHINE_SLOWDOWN.log().max(limit)
        && resolved.verdict != CaseVerdict::Slower
        && machine.involves_gpu(&entry.case.info)
        && !machine.has_more_load();
    let suspicion = machine_change.filter(|_| is_suspected).map(|shift| Suspicion::SlowMachine(shift.change));
    TestResult { machine_change, suspicion: resolved.suspicion.or(suspicion), ..resolved }
}

fn is_machine_fault(case: &CaseInfo, shift: &ChangeEstimate, machine: &MachineChange) -> bool {
    let ([low, _], is_device_timed) = (shift.estimate.interval(), case.clock == Some(Clock::Device));
    let crosses_peer_link = case.route.is_some_and(|route| route.via == Via::PeerLink);
    // By the host clock, even bandwidth-bound work has a few percent of the CPU's time in it.
    machine.is_fault(case, shift.base.time(), shift.estimate.value) && (is_device_timed || low > MARGIN.log())
        || is_device_timed && crosses_peer_link && low > SLOW_PEER_LINK_FACTOR.ln()
}
