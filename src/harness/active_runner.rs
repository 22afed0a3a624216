//! A side's live runner, and keeping it off the CPU while the other side has its turn.

use std::time::{Duration, Instant};

use super::runner::Runner;

/// A waiting runner's CPU use is measured over a window of this length. Some kernels count it in 10 ms steps.
const SPIN_WINDOW: Duration = Duration::from_millis(100);
/// A waiting runner is spinning if it uses more than this share of one CPU. Idle NCCL communicators use 0.3%.
const SPIN_SHARE: f64 = 0.3;

pub struct ActiveRunner {
    pub side: usize,
    pub runner: Box<dyn Runner>,
    spins: bool,
    /// How long the runner has waited in the current window.
    waited: Duration,
    /// The CPU time that the runner used in the current window.
    used: Duration,
}

impl ActiveRunner {
    pub fn new(side: usize, runner: Box<dyn Runner>, spins: bool) -> Self {
        Self { side, runner, spins, waited: Duration::ZERO, used: Duration::ZERO }
    }

    pub fn spins(&self) -> bool {
        self.spins
    }

    /// Runs the other side's `turn` while this runner waits. Only a runner that has been seen to spin is
    /// suspended, since stopping wakes all its threads, and interrupts their system calls.
    pub fn wait_during<T>(&mut self, turn: impl FnOnce() -> T) -> T {
        if self.spins {
            self.runner.set_suspended(true);
            let result = turn();
            self.runner.set_suspended(false);
            return result;
        }
        let (began, before) = (Instant::now(), self.runner.cpu_time());
        let result = turn();
        let used = self.runner.cpu_time().zip(before).map(|(after, before)| after.saturating_sub(before));
        self.waited += began.elapsed();
        self.used += used.unwrap_or_default();
        if self.waited.max(self.used) >= SPIN_WINDOW {
            self.spins = self.used > self.waited.mul_f64(SPIN_SHARE);
            (self.waited, self.used) = Default::default();
        }
        result
    }
}
