//! Measuring the default in pairs with each of several combinations of settings.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::Result;

use super::ab::paired_recordings;
use super::{Experiment, Pairs, Schedule};
use crate::compare::Options;
use crate::compare::sweep::{Candidate, Combination, MIN_PAIRS_BEFORE_PRUNING};
use crate::harness::{Cost, Focus, Observer};
use crate::model::{FollowUp, Recording};

/// A round is one pair for each combination that is still open, so that all share the machine's drift.
pub struct SweepExperiment<'a, P> {
    swept_pairs: Vec<SweptPair<P>>,
    options: &'a Options,
    may_prune: bool,
    rounds: usize,
}

struct SweptPair<P> {
    combination: Combination,
    /// The pairs of runs, in which the default is the base.
    pairs: P,
    /// The cases that are still open, or `None` once there are none.
    focus: Option<Focus>,
}

impl<P: Pairs> SweptPair<P> {
    /// The default's and the combination's recordings. Their `follow_up` says that cases have different
    /// numbers of runs on purpose.
    fn recordings(&self) -> [Recording; 2] {
        paired_recordings(&self.pairs, Some(FollowUp::Looks(1)))
    }

    fn candidate(&self) -> Candidate {
        let [default, runs] = self.recordings().map(Into::into);
        Candidate { combination: self.combination.clone(), default, runs }
    }
}

impl<'a, P: Pairs> SweepExperiment<'a, P> {
    /// Unless `may_prune`, a combination is measured to the end even where it cannot win.
    pub fn new(swept_pairs: Vec<(Combination, P)>, options: &'a Options, may_prune: bool) -> Self {
        let swept_pair = |(combination, pairs)| SweptPair { combination, pairs, focus: Some(Focus::All) };
        Self { swept_pairs: swept_pairs.into_iter().map(swept_pair).collect(), options, may_prune, rounds: 0 }
    }

    /// A winner is tested once, at the end, so `schedule` should have one look.
    pub fn run(&mut self, schedule: &Schedule, observer: &mut dyn Observer) -> Result<Vec<Candidate>> {
        schedule.run_all(self, observer)?;
        Ok(self.swept_pairs.iter().map(SweptPair::candidate).collect())
    }

    /// The default's and the combination's recordings, for each combination that was measured at all.
    pub fn recordings(&self) -> impl Iterator<Item = [Recording; 2]> {
        let all = self.swept_pairs.iter().map(SweptPair::recordings);
        all.filter(|[default, _]| default.run_count() > 0)
    }
}

impl<P: Pairs> Experiment for SweepExperiment<'_, P> {
    fn steps(&self, _: &Focus) -> usize {
        self.swept_pairs.iter().filter_map(|swept| Some(swept.pairs.steps(swept.focus.as_ref()?))).sum()
    }

    fn round(&mut self, _: &Focus, observer: &mut dyn Observer) -> Result<Option<Cost>> {
        let began = Instant::now();
        self.rounds += 1;
        let may_prune = self.may_prune && self.rounds >= MIN_PAIRS_BEFORE_PRUNING;
        for swept_pair in &mut self.swept_pairs {
            let Some(focus) = &swept_pair.focus else { continue };
            if swept_pair.pairs.round(focus, observer)?.is_none() {
                return Ok(None);
            }
            let open = swept_pair.candidate().select_open_cases(self.options, may_prune);
            swept_pair.focus = (!open.is_empty()).then_some(Focus::Only(open));
        }
        Ok(Some(Cost { total: began.elapsed(), cases: HashMap::new() }))
    }
}
