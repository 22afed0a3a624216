//! One round: every wanted case once, in a fresh runner for each side and for each kind of need.
//!
//! Runners that die are replaced. What two runners cannot do at once, because of memory or a GPU
//! that takes one process, they do afterwards one at a time.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Instant;

use super::active_runner::ActiveRunner;
use super::protocol::{Reply, Request};
use super::recorder::Group;
use super::runner::{Halt, Runner};
use super::sampler::Sampler;
use super::turns::{Measured, take_turns};
use crate::backend::WorkerNeeds;
use crate::model::{CaseId, CaseInfo, Failure, FailureKind, MetricName, Outcome, Warning, count};
use crate::suites::SetupInfo;

/// After this many failed starts in a row, a runner is given up.
const START_ATTEMPTS: usize = 3;

/// A case, and the sides that are to measure it in the order of their turns.
#[derive(Clone)]
pub struct Task {
    pub case: CaseInfo,
    pub is_control: bool,
    pub needs: WorkerNeeds,
    pub group: Group,
    pub sides: Vec<usize>,
}

/// What a round needs of its measurement.
pub trait Sides {
    fn start(&mut self, side: usize, needs: WorkerNeeds) -> Result<Box<dyn Runner>, Halt>;
    /// Whether there is surely host memory for two sides to set `case` up at the same moment.
    fn has_ample_memory(&self, case: &CaseInfo) -> bool;
    fn begin(&mut self, id: &CaseId);
    fn record(&mut self, side: usize, id: &CaseId, outcome: Outcome, setup_info: SetupInfo);
    fn warn(&mut self, side: usize, warning: Warning);
    fn add_mapped(&mut self, side: usize, libraries: Vec<PathBuf>);
}

/// What earlier rounds have found out about running two sides at once.
#[derive(Default)]
pub struct Coexistence {
    cannot_start_together: bool,
    too_large: HashSet<CaseId>,
    /// The sides whose threads keep a CPU busy while they wait for their turn.
    spinning: HashSet<usize>,
}

/// Why a side could not make a group's communicators. Trying again for each case could take an hour.
type Unconnected = HashMap<(usize, Group), Failure>;

/// The round was interrupted or a rank was lost, so no more can be measured.
#[derive(Debug, PartialEq, Eq)]
pub struct CutShort;

pub struct Round<'a> {
    pub sides: &'a mut dyn Sides,
    pub sampler: &'a mut dyn Sampler,
    pub coexistence: &'a mut Coexistence,
}

impl Round<'_> {
    /// Measures `tasks`. Those with the same needs must be adjacent.
    pub fn run(&mut self, tasks: &[Task]) -> Result<(), CutShort> {
        tasks.chunk_by(|one, next| one.needs == next.needs).try_for_each(|alike| self.run_alike(alike))
    }

    fn run_alike(&mut self, tasks: &[Task]) -> Result<(), CutShort> {
        let (mut later, together): (Vec<_>, Vec<_>) = tasks.iter().cloned().partition(|task| {
            self.coexistence.cannot_start_together || self.coexistence.too_large.contains(&task.case.id)
        });
        let obstacle = self.pass(&together, &mut later)?;
        let mut have_started = true;
        for side in sides_of(&later) {
            let own = later.iter().filter(|task| task.sides.contains(&side));
            let own: Vec<_> = own.map(|task| Task { sides: vec![side], ..task.clone() }).collect();
            have_started &= self.pass(&own, &mut Vec::new())?.is_none();
        }
        if let Some(failure) = obstacle.filter(|_| have_started && !later.is_empty()) {
            self.coexistence.cannot_start_together = true;
            let warning = Warning::new(
                format!("two workers cannot run at once ({failure}), so the sides alternated whole runs"),
                "lockstep finds smaller changes, and needs a GPU that is not in exclusive mode",
            );
            sides_of(&later).into_iter().for_each(|side| self.sides.warn(side, warning.clone()));
        }
        Ok(())
    }

    /// Measures `tasks` with all their sides alive, and adds to `later` what cannot be measured so.
    /// Gives the reason if a runner would not start.
    fn pass(&mut self, tasks: &[Task], later: &mut Vec<Task>) -> Result<Option<Failure>, CutShort> {
        let (mut runners, mut unconnected) = (Vec::new(), Unconnected::new());
        for (position, task) in tasks.iter().enumerate() {
            let (rest, task) = (&tasks[position..], self.fail_unconnected(task, &unconnected));
            if !task.sides.iter().all(|&side| has_runner(&runners, side))
                && let Some(failure) = self.start_missing(&mut runners, &sides_of(rest), task.needs)?
            {
                let rest = &[std::slice::from_ref(&task), &rest[1..]].concat();
                match sides_of(rest)[..] {
                    [side] if runners.is_empty() => rest.iter().for_each(|task| {
                        let outcome = Outcome::Failed(failure.clone());
                        self.sides.record(side, &task.case.id, outcome, SetupInfo::default());
                    }),
                    _ => later.extend_from_slice(rest),
                }
                return self.shut_down(runners).map(|()| Some(failure));
            }
            let began = Instant::now();
            self.sides.begin(&task.case.id);
            let connected = connect(&task, &mut runners, &mut unconnected);
            let task = self.fail_unconnected(&task, &unconnected);
            connected?;
            if !task.sides.is_empty() {
                self.measure(&task, began, &mut runners, later)?;
            }
        }
        self.shut_down(runners).map(|()| None)
    }

    /// Fails `task` on each side that could not make its communicators, and returns the task with the
    /// remaining sides.
    fn fail_unconnected(&mut self, task: &Task, unconnected: &Unconnected) -> Task {
        let mut rest = task.clone();
        rest.sides.retain(|&side| {
            let Some(failure) = unconnected.get(&(side, task.group.clone())) else { return true };
            self.sides.record(side, &task.case.id, Outcome::Failed(failure.clone()), SetupInfo::default());
            false
        });
        rest
    }

    /// Starts a runner for each of `sides` that has none, all at once.
    fn start_missing(
        &mut self,
        runners: &mut Vec<ActiveRunner>,
        sides: &[usize],
        needs: WorkerNeeds,
    ) -> Result<Option<Failure>, CutShort> {
        let mut failures = Vec::<(usize, Failure)>::new();
        for _ in 0..START_ATTEMPTS {
            let absent = sides.iter().copied().filter(|&side| !has_runner(runners, side));
            let starting: Vec<_> = absent.map(|side| (side, self.sides.start(side, needs))).collect();
            for (side, runner) in starting {
                match runner.and_then(|mut runner| runner.receive().map(|_| runner)) {
                    Ok(runner) => runners.push(ActiveRunner::new(
                        side,
                        runner,
                        self.coexistence.spinning.contains(&side),
                    )),
                    Err(Halt::Failed(failure)) => failures.push((side, failure)),
                    Err(Halt::Skipped(why) | Halt::NoRoom(why)) => {
                        failures.push((side, Failure::new(FailureKind::DeviceError, why)));
                    }
                    Err(Halt::RankLost(_) | Halt::Interrupted) => return Err(CutShort),
                }
            }
        }
        let (transient, mut persistent): (Vec<_>, Vec<_>) =
            failures.into_iter().partition(|(side, _)| has_runner(runners, *side));
        for (side, failure) in transient {
            let cause = format!("a worker failed to start ({failure}), and another took its place");
            self.sides
                .warn(side, Warning::new(cause, "no figure is affected, but applications may fail alike"));
        }
        Ok(persistent.pop().map(|(_, failure)| failure))
    }

    fn measure(
        &mut self,
        task: &Task,
        began: Instant,
        runners: &mut Vec<ActiveRunner>,
        later: &mut Vec<Task>,
    ) -> Result<(), CutShort> {
        let id = &task.case.id;
        let has_ample_memory = self.sides.has_ample_memory(&task.case);
        let results = take_turns(task, runners, self.sampler, has_ample_memory);
        self.note_spinning(runners);
        if runners.len() > 1 && results.iter().any(|result| matches!(result, Err(Halt::NoRoom(_)))) {
            self.coexistence.too_large.insert(id.clone());
        }
        let is_deferred = runners.len() > 1 && self.coexistence.too_large.contains(id);
        let (mut deferred, mut is_over) = (Vec::new(), false);
        for (&side, result) in task.sides.iter().zip(results) {
            is_over |= matches!(result, Err(Halt::RankLost(_) | Halt::Interrupted));
            let (outcome, setup_info) = match result {
                Ok(Measured { mut figures, setup_info }) => {
                    let seconds = (began.elapsed().as_secs_f64() * 1e4).round() / 1e4;
                    figures.metrics.insert(MetricName::WALL_TIME, seconds);
                    (Outcome::Measured(figures), setup_info)
                }
                Err(Halt::NoRoom(_)) if is_deferred => {
                    deferred.push(side);
                    continue;
                }
                Err(Halt::Skipped(why) | Halt::NoRoom(why)) => (Outcome::Skipped(why), SetupInfo::default()),
                Err(Halt::Failed(failure) | Halt::RankLost(failure)) => {
                    runners.retain(|active| active.side != side);
                    (Outcome::Failed(failure), SetupInfo::default())
                }
                Err(Halt::Interrupted) => continue,
            };
            if outcome.figures().is_some() && self.coexistence.too_large.contains(id) {
                let warning = Warning::new(
                    "some cases do not fit in memory twice, so for those the sides alternated whole runs",
                    "lockstep finds smaller changes, and smaller --sizes allow it",
                );
                self.sides.warn(side, warning);
            }
            self.sides.record(side, id, outcome, setup_info);
        }
        later.extend((!deferred.is_empty()).then(|| Task { sides: deferred, ..task.clone() }));
        if is_over { Err(CutShort) } else { Ok(()) }
    }

    fn note_spinning(&mut self, runners: &[ActiveRunner]) {
        for active in
            runners.iter().filter(|active| active.spins() && self.coexistence.spinning.insert(active.side))
        {
            let warning = Warning::new(
                "its threads kept a CPU busy while it had nothing to do, so it was suspended between turns",
                "no time is affected, but applications lose that CPU time",
            );
            self.sides.warn(active.side, warning);
        }
    }

    fn shut_down(&mut self, mut runners: Vec<ActiveRunner>) -> Result<(), CutShort> {
        runners.iter_mut().for_each(|active| active.runner.send(&Request::Exit));
        for active in &mut runners {
            match active.runner.receive() {
                Ok(Reply::Exiting(libraries)) => self.sides.add_mapped(active.side, libraries),
                Err(Halt::RankLost(_) | Halt::Interrupted) => return Err(CutShort),
                Err(Halt::Failed(failure)) => {
                    let cause = format!("a worker ended badly between cases ({failure})");
                    self.sides.warn(active.side, Warning::new(cause, "no figure is affected"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Has the sides of `task` make its communicators, if it has any. A runner that fails in that is dropped.
fn connect(
    task: &Task,
    runners: &mut Vec<ActiveRunner>,
    unconnected: &mut Unconnected,
) -> Result<(), CutShort> {
    let Some(ranks) = &task.group else { return Ok(()) };
    for active in runners.iter_mut().filter(|active| task.sides.contains(&active.side)) {
        active.runner.send(&Request::Connect(task.case.id.clone()));
    }
    let mut result = Ok(());
    runners.retain_mut(|active| {
        let halt = task.sides.contains(&active.side).then(|| active.runner.receive().err()).flatten();
        if matches!(halt, Some(Halt::RankLost(_) | Halt::Interrupted)) {
            result = Err(CutShort);
        }
        let Some(Halt::Failed(Failure { kind, message }) | Halt::RankLost(Failure { kind, message })) = halt
        else {
            return true;
        };
        let message = format!("making the communicators of {}: {message}", count(ranks.len(), "rank"));
        unconnected.insert((active.side, task.group.clone()), Failure::new(kind, message));
        false
    });
    result
}

fn has_runner(runners: &[ActiveRunner], side: usize) -> bool {
    runners.iter().any(|active| active.side == side)
}

/// The sides of `tasks`, in the order of their first turns.
fn sides_of(tasks: &[Task]) -> Vec<usize> {
    let mut seen = HashSet::new();
    tasks.iter().flat_map(|task| task.sides.iter().copied()).filter(|&side| seen.insert(side)).collect()
}
