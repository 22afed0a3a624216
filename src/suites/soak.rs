//! Soaks: thousands of small operations of one kind, in which rare stalls and slow leaks show.

use super::planner::{Case, Planner, Tiers};
use super::probe::Probe;
use super::timer::Timer;
use crate::model::{Bytes, CaseId, Clock};

const SAMPLES: u32 = 5;
/// A batch is short enough that one stall stands out in it.
const BATCH: u32 = 16;
const SIZES: Tiers<Bytes> = Tiers { quick: &[Bytes::kib(4)], standard: &[Bytes::mib(1)], full: &[] };
/// A soak of larger operations has fewer of them.
const MOST_BYTES: Bytes = Bytes::gib(4);

/// How many operations a run has. Either kind of soak takes about 0.1 s.
#[derive(Clone, Copy)]
pub enum Soak {
    /// For an operation of one call that only queues work.
    Light = 24_000,
    /// For an operation of a call that waits, or of several calls.
    Heavy = 12_000,
}

/// The start of a soak's id.
pub fn id(suite: &str) -> CaseId {
    CaseId::new(suite).with("scenario", "soak")
}

impl Planner<'_> {
    /// Adds the case that `case` makes for each size, or for the smallest that the user has chosen.
    /// The host backend has no metrics, and so no soaks.
    pub fn soak(&mut self, soak: Soak, case: impl Fn(&Self, Timer, Bytes) -> Case) {
        if self.platform.is_host() {
            return;
        }
        let mut sizes = self.sizes(&SIZES);
        sizes.truncate(if self.overrides.sizes.is_empty() { usize::MAX } else { 1 });
        for size in sizes {
            let batches = ((soak as u64).min(MOST_BYTES.0 / size.0) as u32 / (SAMPLES * BATCH)).max(1);
            self.add(
                case(self, Timer::new(Clock::Host, BATCH), size)
                    .with_probes(Probe::ALL)
                    .with_samples(SAMPLES, batches),
            );
        }
    }
}
