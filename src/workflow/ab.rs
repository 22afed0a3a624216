//! Measuring two sides in pairs until their cases are decided.

use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::Result;

use super::{Budget, Experiment, Schedule};
use crate::compare::{self, Options, StoppingRule, Summary};
use crate::harness::{Focus, Lab, Measurement, Observer};
use crate::model::{FollowUp, Recording, Warning, choice, count};

/// Every case gets this many pairs in lockstep, which settles the quiet ones.
pub(super) const INITIAL_PAIR_COUNT: usize = 4;
pub(super) const MAX_PAIR_COUNT: usize = 60;
/// The default budget. With less time, a noisy host finds under 70% of 3% slowdowns in the default cases.
const USUAL_TIME: Duration = Duration::from_secs(80);

choice! {
    /// Whether a side is the base or the head.
    pub enum Role {
        Base = "base",
        Head = "head",
    }
}

/// An experiment whose rounds are pairs of a base and a head.
pub trait Pairs: Experiment {
    fn recordings(&self) -> [Recording; 2];
}

impl Pairs for Measurement<'_, 2> {
    fn recordings(&self) -> [Recording; 2] {
        self.recordings()
    }
}

/// The schedule for lockstep where the user has named no number of runs.
pub fn lockstep_schedule(max_runs: Option<usize>) -> Schedule {
    let budget = if max_runs.is_some() { Budget::Unlimited } else { Budget::AtLeast(USUAL_TIME) };
    Schedule::one_by_one(INITIAL_PAIR_COUNT, max_runs.unwrap_or(MAX_PAIR_COUNT)).within(budget)
}

/// The base's and the head's recordings so far, each of which names the other.
pub(super) fn paired_recordings(pairs: &impl Pairs, follow_up: Option<FollowUp>) -> [Recording; 2] {
    let [mut base, mut head] = pairs.recordings();
    (base.interleaved_with, head.interleaved_with) = (Some(head.id.clone()), Some(base.id.clone()));
    (base.follow_up, head.follow_up) = (follow_up, follow_up);
    [base, head]
}

/// Measures the cases of `focus`, and gives the recordings of the base and of the head.
pub fn measure_pairs<P: Pairs>(
    pairs: &mut P,
    focus: &Focus,
    schedule: &Schedule,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<[Recording; 2]> {
    let recordings = |pairs: &P| paired_recordings(pairs, schedule.follow_up());
    let undecided = |pairs: &P| {
        let [base, head] = recordings(pairs).map(Summary::from);
        StoppingRule::NextPair.select_pending(&compare::compare_cases(&base.into(), &head, options).cases)
    };
    let ending = schedule.run(pairs, focus, undecided, observer)?;
    let [base, mut head] = recordings(pairs);
    head.environment.warnings.extend(ending.too_few_rounds.map(|rounds| {
        Warning::new(
            format!("the budget allowed only {} a side", count(rounds, "run")),
            "a larger --budget finds smaller changes, and raises fewer false alarms",
        )
    }));
    Ok([base, head])
}

/// Whether the two labs' workers map at least one different file.
pub fn libraries_differ(base: &Lab, head: &Lab) -> bool {
    let files = |lab: &Lab| -> Vec<_> {
        let files = lab.libraries().iter().map(|library| std::fs::metadata(&library.path).ok());
        files.map(|file| file.map(|file| (file.dev(), file.ino()))).collect()
    };
    files(base) != files(head)
}
