//! One case on one runner or, in lockstep, on two that take turns with the same numbers of batches on the
//! same CPU.
//!
//! A shared CPU changes speed within milliseconds, so the sides swap after every sample. Work that the GPUs
//! time among themselves is the exception. The CPU's speed does not affect it, and a context switch changes
//! its time, so there each side takes all its samples in one turn. So does whatever will be compared with
//! runs that were made alone: a control, or a baseline's first recording.

use std::time::Instant;

use super::active_runner::ActiveRunner;
use super::protocol::{Reply, Request};
use super::round::Task;
use super::runner::Halt;
use super::sampler::Sampler;
use crate::model::{
    Bytes, CaseInfo, Clock, Failure, FailureKind, Figures, FixedSamples, Nanos, Route, Sampling, Turn,
};
use crate::suites::{SetupInfo, Timing};
use crate::system::Cpu;

/// A shorter batch would be slowed by the caches and copy engines that the other side left cold, so an
/// untimed batch goes before it.
const SHORT_BATCH: Nanos = Nanos(300_000.0);
/// The samples are precise enough once their interquartile range over the square root of their number is
/// below this, which is a standard error of about 0.4%. Processes differ by more.
const PRECISE_ENOUGH: f64 = 0.005;

/// A scan's case has this many samples at most, of which the fastest and the slowest do not count.
const SCAN_SAMPLES: u64 = 4;
/// A scan's case has fewer samples if they would move more than this through the host.
const SCAN_BYTES: Bytes = Bytes::mib(16);

pub struct Measured {
    pub figures: Figures,
    pub setup_info: SetupInfo,
}

/// One side's progress in the case.
struct SideState {
    /// What the set-up found, or why the side has dropped out.
    setup_info: Result<SetupInfo, Halt>,
    /// The time of one operation in each sample, including the warm-up.
    samples: Vec<Timing>,
}

/// Returns a result for each of the task's sides, all of which have a runner. If one lacks memory, none is
/// measured. They set the case up at the same time only if `has_ample_memory`.
pub fn take_turns(
    task: &Task,
    runners: &mut [ActiveRunner],
    sampler: &mut dyn Sampler,
    has_ample_memory: bool,
) -> Vec<Result<Measured, Halt>> {
    runners
        .sort_by_key(|active| task.sides.iter().position(|&side| side == active.side).unwrap_or(usize::MAX));
    let states = prepare(&task.case, &mut runners[..task.sides.len()], has_ample_memory);
    let mut halts = states.iter().filter_map(|state| state.setup_info.as_ref().err());
    let no_room = halts.find(|halt| matches!(halt, Halt::NoRoom(_))).cloned();
    let mut turns = Turns { task, runners, states, batches: Vec::new(), cpu: None };
    if no_room.is_none() {
        turns.sample(sampler);
    }

    let (kept, sampling) = (turns.kept(sampler.sampling()), sampler.sampling());
    for side in turns.live() {
        turns.runners[side].runner.send(&Request::Release);
    }
    let finish = |(active, state): (&mut ActiveRunner, SideState)| {
        let setup_info = state.setup_info?;
        let Reply::Released(metrics) = active.runner.receive()? else { return Err(Halt::out_of_turn()) };
        no_room.clone().map_or(Ok(()), Err)?;
        let figures = figures(&state.samples[state.samples.len() - kept..], sampling)?;
        Ok(Measured { figures: Figures { metrics, ..figures }, setup_info })
    };
    turns.runners.iter_mut().zip(turns.states).map(finish).collect()
}

fn prepare(case: &CaseInfo, runners: &mut [ActiveRunner], at_once: bool) -> Vec<SideState> {
    let mut states = Vec::new();
    for group in runners.chunks_mut(if at_once { usize::MAX } else { 1 }) {
        group.iter_mut().for_each(|active| active.runner.send(&Request::Prepare(case.id.clone())));
        for active in group {
            let setup_info = active.runner.receive().and_then(|reply| match reply {
                Reply::Prepared(setup_info) => Ok(setup_info),
                _ => Err(Halt::out_of_turn()),
            });
            states.push(SideState { setup_info, samples: Vec::new() });
        }
    }
    states
}

/// `runners` and `states` are in the order of the sides' turns. The last runner has no state if its side does
/// not measure this case.
struct Turns<'a> {
    task: &'a Task,
    runners: &'a mut [ActiveRunner],
    states: Vec<SideState>,
    /// The number of batches in each sample.
    batches: Vec<u64>,
    cpu: Option<Cpu>,
}

impl Turns<'_> {
    fn live(&self) -> Vec<usize> {
        (0..self.states.len()).filter(|&side| self.states[side].setup_info.is_ok()).collect()
    }

    fn sample(&mut self, sampler: &mut dyn Sampler) {
        let Task { case, is_control, .. } = self.task;
        if let Some(fixed) = case.fixed_samples {
            return self.take_fixed_samples(fixed, sampler.sampling());
        }
        if case.is_scan && sampler.sampling().is_some() {
            return self.scan();
        }
        let is_timed_among_gpus =
            case.clock == Some(Clock::Device) && case.route.is_some_and(Route::stays_among_devices);
        let turn = sampler.sampling().map(|sampling| sampling.turn);
        if turn == Some(Turn::Sample) && !is_timed_among_gpus && !is_control {
            return self.follow_sampler(&self.live(), sampler);
        }
        let mut has_batch_counts = false;
        for side in self.live() {
            if has_batch_counts {
                self.batches.clone().into_iter().for_each(|batches| self.take(side, batches, false));
            } else {
                self.follow_sampler(&[side], sampler);
                has_batch_counts = self.states[side].setup_info.is_ok();
            }
        }
    }

    /// Each side takes all its samples in one turn, or only one where times do not matter.
    fn take_fixed_samples(
        &mut self,
        FixedSamples { samples, batches }: FixedSamples,
        sampling: Option<Sampling>,
    ) {
        self.batches = vec![batches.into(); sampling.map_or(1, |_| samples as usize)];
        for side in self.live() {
            self.batches.clone().into_iter().for_each(|batches| self.take(side, batches, false));
        }
    }

    /// Each side takes a few samples of one batch. Criterion's warm-up and its ten samples would make a
    /// scan cost more than all other cases together.
    fn scan(&mut self) {
        let case = &self.task.case;
        let affordable = match case.work.bytes {
            Some(bytes) if !case.route.is_some_and(Route::stays_among_devices) => {
                (SCAN_BYTES.0 as f64 / (bytes.0 as f64 * self.batch())) as u64
            }
            _ => SCAN_SAMPLES,
        };
        let samples = affordable.clamp(1, SCAN_SAMPLES);
        for side in self.live() {
            (0..samples).for_each(|sample| self.take(side, 1, sample == 0 && samples == SCAN_SAMPLES));
        }
        self.batches = vec![1; samples as usize];
    }

    /// Has each of `sides` take each sample that the sampler asks for, until there are enough.
    fn follow_sampler(&mut self, sides: &[usize], sampler: &mut dyn Sampler) {
        let (case, sampling, began) = (&self.task.case, sampler.sampling(), Instant::now());
        self.batches.clear();
        let mut take = |batches: u64| {
            let latest = |side: usize| Some(self.states[side].samples.last()?.total.0 * self.batch());
            let is_short = |&side: &usize| latest(side).is_some_and(|time| time < SHORT_BATCH.0);
            let needs_warming = sides.len() > 1 && sides.iter().all(is_short);
            sides.iter().for_each(|&side| self.take(side, batches, needs_warming));
            self.batches.push(batches);
            let live: Vec<_> = sides
                .iter()
                .map(|&side| &self.states[side])
                .filter(|state| state.setup_info.is_ok())
                .collect();
            let time = Nanos(live.first()?.samples.last()?.total.0 * batches as f64);
            let is_enough = sampling.is_some_and(|sampling| {
                let kept = self.kept(Some(sampling));
                let is_out_of_time = sampling.turn == Turn::Sample
                    && (self.task.is_control || began.elapsed().as_secs_f64() > sampling.measurement_seconds);
                sampling.least_samples.is_some_and(|least| kept >= least)
                    && (is_out_of_time || is_precise(&live, kept))
            });
            (!is_enough).then_some(time)
        };
        if let Some(Err(halt)) = (!sides.is_empty()).then(|| sampler.sample(case, &mut take)) {
            for &side in sides {
                let setup_info = &mut self.states[side].setup_info;
                *setup_info = setup_info.clone().and(Err(halt.clone()));
            }
        }
    }

    /// Takes one sample on one side, unless that side has dropped out.
    fn take(&mut self, side: usize, batches: u64, needs_warming: bool) {
        if self.states[side].setup_info.is_err() {
            return;
        }
        let operations = self.batch() * batches as f64;
        let (before, rest) = self.runners.split_at_mut(side);
        let (active, after) = rest.split_first_mut().expect("each side has a runner");
        let mut turn = || {
            active.runner.send(&Request::Sample { batches, cpu: self.cpu, needs_warming });
            active.runner.receive()
        };
        let reply = match before.iter_mut().chain(after).next() {
            Some(other) => other.wait_during(turn),
            None => turn(),
        };
        match reply {
            Ok(Reply::Sampled(sum, cpu)) => {
                let each = |time: Nanos| Nanos(time.0 / operations).stored();
                let timing = Timing {
                    total: each(sum.total),
                    slowest_thread: sum.slowest_thread.map(each),
                    queueing: None,
                };
                self.states[side].samples.push(timing);
                self.cpu = cpu;
            }
            other => self.states[side].setup_info = Err(other.err().unwrap_or_else(Halt::out_of_turn)),
        }
    }

    fn batch(&self) -> f64 {
        f64::from(self.task.case.work.batch.unwrap_or(1))
    }

    /// How many of the last samples count. Criterion warms up with 1, 2, 4, … batches, and then
    /// keeps to one number.
    fn kept(&self, sampling: Option<Sampling>) -> usize {
        let Some(sampling) = sampling.filter(|_| !self.task.case.is_brief()) else {
            return self.batches.len();
        };
        let after_the_first = self.batches.iter().skip(1);
        after_the_first
            .rev()
            .take_while(|&batches| Some(batches) == self.batches.last())
            .take(sampling.samples)
            .count()
    }
}

/// Whether the last `kept` samples are precise enough for the ratio of two sides, or the time of one. It goes
/// by their spread alone, so stopping favours neither side.
fn is_precise(states: &[&SideState], kept: usize) -> bool {
    let log = |state: &SideState, age: usize| state.samples[state.samples.len() - 1 - age].total.0.ln();
    let value = |age| log(states[0], age) - states.get(1).map_or(0.0, |other| log(other, age));
    let mut values: Vec<_> = (0..kept).map(value).collect();
    values.sort_unstable_by(f64::total_cmp);
    values[kept - 1 - kept / 4] - values[kept / 4] < PRECISE_ENOUGH * (kept as f64).sqrt()
}

/// The figures of one side's samples. Without `sampling` times do not matter, so implausible ones are no
/// failure.
fn figures(samples: &[Timing], sampling: Option<Sampling>) -> Result<Figures, Halt> {
    let plausible: Vec<_> = samples.iter().filter(|sample| sample.total.is_plausible()).collect();
    if sampling.is_some() && plausible.len() * 2 <= samples.len() {
        let message = "the clock gave no positive time for most samples";
        return Err(Halt::Failed(Failure::new(FailureKind::DeviceError, message)));
    }
    let slowest_thread = plausible.iter().filter_map(|sample| sample.slowest_thread);
    Ok(Figures {
        samples: plausible.iter().map(|sample| sample.total).collect(),
        slowest_thread: slowest_thread.filter(|time| time.is_plausible()).collect(),
        ..Figures::default()
    })
}
