//! Rounds and turns, on workers that follow a script.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use super::protocol::{Reply, Request};
use super::round::{Coexistence, CutShort, Round, Sides, Task};
use super::runner::{Halt, Runner};
use super::sampler::{Sampler, TakeSample};
use crate::backend::WorkerNeeds;
use crate::model::{
    CaseId, CaseInfo, Clock, Failure, FailureKind, Nanos, Outcome, Route, Sampling, Turn, Via, Warning,
};
use crate::suites::{SetupInfo, Timing};
use crate::system::Cpu;

/// The machine that the workers share. Sides are `A` and `B`, and each case is one letter.
#[derive(Default)]
struct Machine {
    /// What the workers did: `A+` started, `Ax` prepared, `A2@7` took 2 batches on CPU 7, `A-` ended.
    log: Vec<String>,
    alive: usize,
    holding: usize,
    failing_starts: usize,
    is_exclusive: bool,
    fits_once: Option<char>,
    /// A side, a case, and the halt that this side's samples of that case end in.
    sample_halt: Option<(char, char, Halt)>,
    spinner: Option<char>,
    /// The source of the noise in the samples of case `n`.
    noise: Option<fastrand::Rng>,
}

struct ScriptedWorker {
    machine: Rc<RefCell<Machine>>,
    side: char,
    case: Option<char>,
    replies: VecDeque<Result<Reply, Halt>>,
    cpu_time: std::cell::Cell<Duration>,
}

fn crash() -> Halt {
    Halt::Failed(Failure::new(FailureKind::Crashed, "it crashed"))
}

impl Runner for ScriptedWorker {
    fn send(&mut self, request: &Request) {
        let (mut machine, side) = (self.machine.borrow_mut(), self.side);
        let reply = match request {
            Request::Prepare(id) => {
                let case = id.as_str().chars().next().unwrap();
                if machine.fits_once == Some(case) && machine.holding > 0 {
                    return self.replies.push_back(Err(Halt::NoRoom("no room".into())));
                }
                machine.log.push(format!("{side}{case}"));
                (machine.holding, self.case) = (machine.holding + 1, Some(case));
                Ok(Reply::Prepared(SetupInfo::default()))
            }
            Request::Sample { batches, cpu, .. } => {
                let cpu = cpu.unwrap_or(Cpu(if side == 'A' { 7 } else { 9 }));
                machine.log.push(format!("{side}{batches}@{}", cpu.0));
                let scatter =
                    machine.noise.as_mut().filter(|_| self.case == Some('n')).map_or(0.0, fastrand::Rng::f64);
                match machine
                    .sample_halt
                    .clone()
                    .filter(|(who, case, _)| (*who, Some(*case)) == (side, self.case))
                {
                    Some((.., halt)) => Err(halt),
                    None => Ok(Reply::Sampled(
                        Timing::of(Nanos(*batches as f64 * (100.0 + 50.0 * scatter))),
                        Some(cpu),
                    )),
                }
            }
            Request::Connect(_) => Ok(Reply::Connected),
            Request::Release => {
                (machine.holding, self.case) = (machine.holding - 1, None);
                Ok(Reply::Released(Default::default()))
            }
            Request::Exit | Request::Gathered(_) => Ok(Reply::Exiting(Vec::new())),
        };
        self.replies.push_back(reply);
    }

    fn receive(&mut self) -> Result<Reply, Halt> {
        self.replies.pop_front().expect("nothing was asked")
    }

    fn cpu_time(&self) -> Option<Duration> {
        let spins = self.machine.borrow().spinner == Some(self.side);
        self.cpu_time.set(self.cpu_time.get() + Duration::from_secs(if spins { 3600 } else { 0 }));
        Some(self.cpu_time.get())
    }

    fn set_suspended(&mut self, is_suspended: bool) {
        self.machine.borrow_mut().log.push(format!("{}{}", self.side, if is_suspended { "(" } else { ")" }));
    }
}

impl Drop for ScriptedWorker {
    fn drop(&mut self) {
        let mut machine = self.machine.borrow_mut();
        machine.alive -= 1;
        machine.holding -= usize::from(self.case.is_some());
        machine.log.push(format!("{}-", self.side));
    }
}

/// Asks for one warm-up sample of one batch, and then for samples of two.
struct ScriptedSampler(Sampling);

const ONE_SAMPLE: Sampling = Sampling {
    seed: 0,
    samples: 1,
    warm_up_seconds: 0.0,
    measurement_seconds: 3600.0,
    least_samples: None,
    turn: Turn::Sample,
};

impl Sampler for ScriptedSampler {
    fn sample(&mut self, _: &CaseInfo, take: &mut TakeSample) -> Result<(), Halt> {
        [1].into_iter().chain(std::iter::repeat_n(2, self.0.samples)).map_while(take).for_each(drop);
        Ok(())
    }

    fn sampling(&self) -> Option<Sampling> {
        Some(self.0)
    }
}

#[derive(Default)]
struct Script {
    machine: Rc<RefCell<Machine>>,
    outcomes: Vec<String>,
    warnings: Vec<String>,
}

impl Sides for Script {
    fn start(&mut self, side: usize, _: WorkerNeeds) -> Result<Box<dyn Runner>, Halt> {
        let (mut machine, side) = (self.machine.borrow_mut(), ['A', 'B'][side]);
        if machine.failing_starts > 0 || machine.is_exclusive && machine.alive > 0 {
            machine.failing_starts = machine.failing_starts.saturating_sub(1);
            return Err(crash());
        }
        machine.alive += 1;
        machine.log.push(format!("{side}+"));
        let (machine, replies) = (Rc::clone(&self.machine), [Ok(Reply::Started)].into());
        Ok(Box::new(ScriptedWorker { machine, side, case: None, replies, cpu_time: Default::default() }))
    }

    fn has_ample_memory(&self, _: &CaseInfo) -> bool {
        true
    }

    fn add_mapped(&mut self, _: usize, _: Vec<std::path::PathBuf>) {}

    fn begin(&mut self, _: &CaseId) {}

    fn record(&mut self, side: usize, id: &CaseId, outcome: Outcome, _: SetupInfo) {
        let result = match outcome {
            Outcome::Measured(figures) => {
                format!("{}×{:.0}", figures.samples.len(), figures.samples[0].0.min(100.0))
            }
            Outcome::Skipped(_) => "skipped".into(),
            Outcome::Failed(_) => "failed".into(),
        };
        self.outcomes.push(format!("{}{id}={result}", ['A', 'B'][side]));
    }

    fn warn(&mut self, _: usize, warning: Warning) {
        self.warnings.push(warning.cause);
    }
}

/// The last round's log and outcomes, and all warnings.
struct RoundResult {
    log: String,
    outcomes: String,
    warnings: String,
    ended: Result<(), CutShort>,
}

/// Each task is a case and its sides in order: `xAB yBA`. Case `d` is timed on the device.
fn run_rounds(machine: Machine, tasks: &str, rounds: usize) -> RoundResult {
    run_rounds_with(ONE_SAMPLE, machine, tasks, rounds)
}

fn run_rounds_with(sampling: Sampling, machine: Machine, tasks: &str, rounds: usize) -> RoundResult {
    let task = |text: &str| Task {
        case: CaseInfo {
            clock: Some(if text.starts_with('d') { Clock::Device } else { Clock::Host }),
            route: Some(Route::among_devices(Via::Device)),
            ..CaseInfo::named(CaseId::new(&text[..1]))
        },
        is_control: false,
        needs: WorkerNeeds::default(),
        group: None,
        sides: text[1..].chars().map(|side| usize::from(side == 'B')).collect(),
    };
    let tasks: Vec<_> = tasks.split(' ').map(task).collect();
    let mut script = Script { machine: Rc::new(RefCell::new(machine)), ..Script::default() };
    let (mut coexistence, mut ended) = (Coexistence::default(), Ok(()));
    for _ in 0..rounds {
        script.machine.borrow_mut().log.clear();
        script.outcomes.clear();
        let mut round = Round {
            sides: &mut script,
            sampler: &mut ScriptedSampler(sampling),
            coexistence: &mut coexistence,
        };
        ended = round.run(&tasks);
    }
    assert_eq!(script.machine.borrow().alive, 0, "a worker outlives its round");
    let log = script.machine.borrow().log.join(" ");
    RoundResult { log, outcomes: script.outcomes.join(" "), warnings: script.warnings.join("; "), ended }
}

const ALL_MEASURED: &str = "Ax=1×100 Bx=1×100 By=1×100 Ay=1×100";

#[test]
fn sides_take_turns_with_the_same_batches_on_the_same_cpu() {
    let result = run_rounds(Machine::default(), "xAB yBA", 1);
    assert_eq!(result.log, "A+ B+ Ax Bx A1@7 B1@7 A2@7 B2@7 By Ay B1@9 A1@9 B2@9 A2@9 B- A-");
    assert_eq!((result.outcomes.as_str(), result.warnings.as_str()), (ALL_MEASURED, ""));
}

#[test]
fn work_that_the_device_times_and_a_baseline_have_one_turn_a_side() {
    let baseline = Sampling { turn: Turn::Case, ..ONE_SAMPLE };
    assert_eq!(
        run_rounds_with(baseline, Machine::default(), "bAB", 1).log,
        "A+ B+ Ab Bb A1@7 A2@7 B1@7 B2@7 A- B-"
    );
    assert_eq!(run_rounds(Machine::default(), "dBA", 1).log, "B+ A+ Bd Ad B1@9 B2@9 A1@9 A2@9 B- A-");
    let result =
        run_rounds(Machine { sample_halt: Some(('B', 'd', crash())), ..Machine::default() }, "dBA", 1);
    assert_eq!(result.outcomes, "Bd=failed Ad=1×100");
}

#[test]
fn only_a_noisy_case_takes_all_its_samples() {
    let sampling = Sampling { samples: 25, least_samples: Some(6), ..ONE_SAMPLE };
    let machine = Machine { noise: Some(fastrand::Rng::with_seed(1)), ..Machine::default() };
    let outcomes = run_rounds_with(sampling, machine, "xAB nAB dAB", 1).outcomes;
    assert_eq!(outcomes, "Ax=6×100 Bx=6×100 An=25×100 Bn=25×100 Ad=6×100 Bd=6×100");
}

#[test]
fn alone_a_noisy_case_takes_all_its_samples_however_long_they_last() {
    let sampling = Sampling { samples: 10, least_samples: Some(6), measurement_seconds: 0.0, ..ONE_SAMPLE };
    let outcomes = |turn| {
        let machine = Machine { noise: Some(fastrand::Rng::with_seed(1)), ..Machine::default() };
        run_rounds_with(Sampling { turn, ..sampling }, machine, "xA nA", 1).outcomes
    };
    assert_eq!(outcomes(Turn::Case), "Ax=6×100 An=10×100");
    assert_eq!(outcomes(Turn::Sample), "Ax=6×100 An=6×100");
}

#[test]
fn a_failure_costs_one_side_one_case() {
    let result =
        run_rounds(Machine { sample_halt: Some(('A', 'x', crash())), ..Machine::default() }, "xAB yBA", 1);
    assert!(result.log.starts_with("A+ B+ Ax Bx A1@7 B1@9 B2@9 A- A+ By Ay"), "{}", result.log);
    assert_eq!(result.outcomes, "Ax=failed Bx=1×100 By=1×100 Ay=1×100");
}

#[test]
fn a_worker_that_fails_to_start_is_started_again() {
    let result = run_rounds(Machine { failing_starts: 2, ..Machine::default() }, "xA yA", 1);
    assert_eq!(result.outcomes, "Ax=1×100 Ay=1×100");
    assert!(result.warnings.contains("failed to start (crashed: it crashed)"));
    assert_eq!(
        run_rounds(Machine { failing_starts: 3, ..Machine::default() }, "xA yA", 1).outcomes,
        "Ax=failed Ay=failed"
    );
}

#[test]
fn a_gpu_that_takes_one_process_gets_whole_runs_in_turn() {
    let result = run_rounds(Machine { is_exclusive: true, ..Machine::default() }, "xAB yBA", 2);
    assert_eq!(result.log, "A+ Ax A1@7 A2@7 Ay A1@7 A2@7 A- B+ Bx B1@9 B2@9 By B1@9 B2@9 B-");
    assert!(result.warnings.contains("so the sides alternated whole runs"));
}

#[test]
fn a_case_that_fits_only_once_gets_whole_runs_in_turn() {
    for rounds in 1..=2 {
        let result = run_rounds(Machine { fits_once: Some('x'), ..Machine::default() }, "xAB yBA", rounds);
        assert!(result.log.ends_with("B- A- A+ Ax A1@7 A2@7 A- B+ Bx B1@9 B2@9 B-"), "{}", result.log);
        assert_eq!(result.outcomes, "By=1×100 Ay=1×100 Ax=1×100 Bx=1×100");
        assert!(result.warnings.contains("do not fit in memory twice"));
    }
}

#[test]
fn a_side_that_spins_is_suspended_while_it_waits() {
    let result = run_rounds(Machine { spinner: Some('B'), ..Machine::default() }, "xAB yBA", 2);
    assert!(
        result.log.contains("B( A1@7 B) B1@7 B( A2@7 B) B2@7 By Ay B1@9 B( A1@9 B) B2@9"),
        "{}",
        result.log
    );
    assert_eq!(result.outcomes, ALL_MEASURED);
    assert!(result.warnings.contains("kept a CPU busy"));
}

#[test]
fn an_interrupt_keeps_what_was_measured_and_fails_nothing() {
    let result = run_rounds(
        Machine { sample_halt: Some(('A', 'y', Halt::Interrupted)), ..Machine::default() },
        "xA yA zA",
        1,
    );
    assert_eq!((result.outcomes.as_str(), result.ended), ("Ax=1×100", Err(CutShort)));
}
