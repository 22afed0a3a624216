//! How busy the machine is with work that is not ours.

use super::read;

/// Clock ticks, summed over all CPUs.
#[derive(Clone, Copy, Default)]
struct Ticks {
    all: u64,
    foreign: i64,
}

impl Ticks {
    fn now() -> Option<Self> {
        let numbers = |text: &str, skip, take| -> Option<Vec<u64>> {
            text.split_whitespace().skip(skip).take(take).map(|word| word.parse().ok()).collect()
        };
        // user, nice, system, idle, iowait, irq, softirq, steal
        let machine = numbers(read("/proc/stat")?.lines().next()?, 1, 8)?;
        // After the command's name: our user and system time, and that of children waited for.
        let ours: u64 = numbers(read("/proc/self/stat")?.rsplit_once(')')?.1, 11, 4)?.iter().sum();
        let all: u64 = machine.iter().sum();
        Some(Self { all, foreign: (all - machine.get(3)? - machine.get(4)?) as i64 - ours as i64 })
    }
}

/// Adds up the load over the stretches of time that it is given.
#[derive(Default)]
pub struct LoadMeter(Ticks);

impl LoadMeter {
    /// Measures the load while `work` runs. `work` must wait for the children that it starts.
    pub fn during<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let before = Ticks::now();
        let result = work();
        if let (Some(before), Some(after)) = (before, Ticks::now()) {
            self.0.all += after.all.saturating_sub(before.all);
            self.0.foreign += after.foreign - before.foreign;
        }
        result
    }

    /// The share of all CPU time that went to others, once there are enough ticks to say.
    pub fn foreign_share(&self) -> Option<f64> {
        let share = self.0.foreign.max(0) as f64 / self.0.all as f64;
        (self.0.all >= 20).then(|| (share * 100.0).round() / 100.0)
    }
}
