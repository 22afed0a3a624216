//! How each combination did in one case.

use std::sync::Arc;

use crate::model::{CaseInfo, Nanos, Percent};
use crate::stats::Estimate;

/// How one combination did in one case.
#[derive(Clone, Debug)]
pub struct SweepEntry {
    /// The default's time in the same pairs, and its own.
    pub times: [Nanos; 2],
    pub change: Percent,
    /// A 95% interval that holds simultaneously for all the case's combinations, and so for the best of them.
    pub interval: [Percent; 2],
    pub pairs: usize,
    pub beats_default: bool,
    pub(super) estimate: Estimate,
    pub(super) threshold: f64,
}

#[derive(Clone, Debug)]
pub struct SweptCase {
    pub info: Arc<CaseInfo>,
    /// One for each combination, where that could be compared.
    pub entries: Vec<Option<SweepEntry>>,
}

impl SweptCase {
    pub fn measured(&self) -> impl Iterator<Item = &SweepEntry> {
        self.entries.iter().flatten()
    }

    /// The geometric mean over all the default's runs.
    pub fn default_time(&self) -> Nanos {
        let logs: Vec<_> = self.measured().map(|entry| entry.times[0].0.ln()).collect();
        Nanos(crate::stats::mean(&logs).exp())
    }
}
