//! The one scheduler: how many rounds to measure, on which cases, and when to stop.
//!
//! A case that has changed stops early only on overwhelming evidence. Every other stop is for a
//! case that is quiet, for lack of time, or at the last round. So the error rate holds whenever
//! the scheduler stops.

use std::collections::HashSet;

use anyhow::Result;

use super::budget::{Budget, BudgetTracker};
use super::costs::CostModel;
use crate::compare::PendingCases;
use crate::harness::{Cost, Focus, Measurement, Observer};
use crate::model::{CaseId, FollowUp, count};

/// A fault that strikes only some processes can miss the first few. So no case finishes before this
/// many rounds, as long as those take at most half of the budget.
const THOROUGH_ROUNDS: usize = 10;
/// Once the budget allows fewer rounds than this for all undecided cases, only the suspected regressions get any.
const RESERVED_ROUNDS: usize = 10;

/// Something that can be measured a round at a time: a run of one side, or a pair of two.
pub trait Experiment {
    /// How many steps of progress a round is.
    fn steps(&self, focus: &Focus) -> usize;
    /// Measures one round. Returns `None` once measuring has been cut short.
    fn round(&mut self, focus: &Focus, observer: &mut dyn Observer) -> Result<Option<Cost>>;

    /// The brief cases, which get only the first rounds, unless they look changed.
    fn brief_cases(&self) -> HashSet<CaseId> {
        HashSet::new()
    }
}

impl<const SIDES: usize> Experiment for Measurement<'_, SIDES> {
    fn steps(&self, focus: &Focus) -> usize {
        self.steps(focus)
    }

    fn round(&mut self, focus: &Focus, observer: &mut dyn Observer) -> Result<Option<Cost>> {
        Ok(self.round(focus, observer))
    }

    fn brief_cases(&self) -> HashSet<CaseId> {
        self.brief_cases()
    }
}

pub struct Ending {
    #[cfg(test)]
    pub spent: std::time::Duration,
    /// The number of rounds that were measured, if the budget allowed fewer than the first look or than
    /// [`THOROUGH_ROUNDS`].
    pub too_few_rounds: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// The number of rounds at each look.
    looks: Vec<usize>,
    /// Whether every case gets more than the first rounds where there is time.
    is_thorough: bool,
    /// How many of the first look's rounds the brief cases are in, if not all.
    brief_rounds: Option<usize>,
    budget: Budget,
}

impl Schedule {
    /// Every case gets `rounds`, whatever they show.
    pub fn fixed(rounds: usize) -> Self {
        Self::in_steps(rounds, rounds)
    }

    /// Like [`Self::fixed`], but brief cases are in only the first half of the rounds, which is plenty for
    /// their threshold.
    pub fn fixed_with_fewer_for_brief_cases(rounds: usize) -> Self {
        Self { brief_rounds: Some(rounds / 2), ..Self::fixed(rounds) }
    }

    /// Undecided cases get `step` more at a time, up to `most`.
    pub fn in_steps(step: usize, most: usize) -> Self {
        Self::with_looks(step, most, step)
    }

    /// After the `first` rounds, undecided cases get one more at a time, up to `most`.
    pub fn one_by_one(first: usize, most: usize) -> Self {
        Self { is_thorough: true, ..Self::with_looks(first, most, 1) }
    }

    fn with_looks(first: usize, most: usize, step: usize) -> Self {
        let looks = std::iter::successors(Some(first.min(most)), |&rounds| {
            (rounds < most).then(|| (rounds + step).min(most))
        });
        Self { looks: looks.collect(), is_thorough: false, brief_rounds: None, budget: Budget::Unlimited }
    }

    pub fn within(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }

    pub(super) fn most_rounds(&self) -> usize {
        self.looks.last().copied().unwrap_or_default()
    }

    /// What a recording that was made on this schedule has to say of it.
    pub fn follow_up(&self) -> Option<FollowUp> {
        (self.looks.len() > 1).then_some(FollowUp::UntilClear(self.looks.len() as u32))
    }

    /// Measures the cases of `focus` up to the first look, and from then on those of them that
    /// `undecided` names.
    pub fn run<E: Experiment>(
        &self,
        experiment: &mut E,
        focus: &Focus,
        mut undecided: impl FnMut(&E) -> PendingCases,
        observer: &mut dyn Observer,
    ) -> Result<Ending> {
        let brief = experiment.brief_cases();
        let all_but_the_brief = focus.without(&brief);
        let has_other_cases = |experiment: &E| experiment.steps(&all_but_the_brief) > 0;
        let mut tracker = BudgetTracker::new(self.budget, &brief);
        let (mut open, mut done, mut last_noted) = (focus.clone(), 0, 0);
        'looks: for &look in &self.looks {
            let is_for_all = self.is_thorough
                && done < THOROUGH_ROUNDS
                && (open == *focus || open == all_but_the_brief)
                && has_other_cases(experiment)
                && tracker.first_half_allows(&all_but_the_brief);
            if done > 0 && is_for_all {
                open = all_but_the_brief.clone();
            } else if done > 0 {
                let PendingCases { mut cases, mut candidates, suspected } = undecided(experiment);
                cases.retain(|id| focus.admits(id));
                candidates.retain(|id| focus.admits(id));
                if cases.is_empty() {
                    break;
                }
                tracker.fix_the_limit();
                let undecided = cases.len();
                let is_short = !tracker.allows(&Focus::Only(cases.clone()), self.most_rounds() - done);
                // No other case waits for the sake of a brief one.
                if is_short && !candidates.is_subset(&brief) {
                    cases = prioritize_candidates(cases, &candidates, tracker.costs());
                }
                let suspected = &suspected & &cases;
                let reserve = RESERVED_ROUNDS.min(self.most_rounds() - done);
                if !suspected.is_empty() && !tracker.allows(&Focus::Only(cases.clone()), reserve) {
                    cases = suspected;
                }
                if done >= 2 * last_noted {
                    observer.note(&progress_note(done, cases.len(), undecided - cases.len()));
                    last_noted = done;
                }
                open = Focus::Only(cases);
            }
            while done < look {
                if Some(done) == self.brief_rounds && has_other_cases(experiment) {
                    open = all_but_the_brief.clone();
                }
                if done > 0 && !tracker.allows(&open, 1) {
                    observer.note(&format!("the budget ran out after {}", count(done, "round")));
                    let too_few_rounds = (done < self.looks[0].max(THOROUGH_ROUNDS)).then_some(done);
                    return Ok(Ending {
                        #[cfg(test)]
                        spent: tracker.costs().spent,
                        too_few_rounds,
                    });
                }
                observer.expect((look - done) * experiment.steps(&open));
                let Some(cost) = experiment.round(&open, observer)? else { break 'looks };
                tracker.charge(cost);
                done += 1;
            }
        }
        Ok(Ending {
            #[cfg(test)]
            spent: tracker.costs().spent,
            too_few_rounds: None,
        })
    }

    /// Measures all cases. It is for a schedule with one look, at which nothing is left to decide.
    pub fn run_all(&self, experiment: &mut impl Experiment, observer: &mut dyn Observer) -> Result<()> {
        self.run(experiment, &Focus::All, |_| PendingCases::default(), observer).map(drop)
    }
}

/// The cases for a round when time is short. Communicators cost far more than the cases that use them,
/// so while there are suspects, only their groups get any.
fn prioritize_candidates(
    mut cases: HashSet<CaseId>,
    candidates: &HashSet<CaseId>,
    costs: &CostModel,
) -> HashSet<CaseId> {
    let needed: HashSet<_> = candidates.iter().filter_map(|id| costs.communicators_of(id)).collect();
    cases.retain(|id| costs.communicators_of(id).is_none_or(|group| needed.contains(group)));
    cases
}

fn progress_note(done: usize, cases: usize, waiting: usize) -> String {
    let note = format!("measuring {} further after {}", count(cases, "undecided case"), count(done, "round"));
    match waiting {
        0 => note,
        _ => format!("{note}; time is short, so {waiting} more must wait"),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::harness::{CaseCost, Silent};
    use crate::model::DeviceId;

    /// Ten cases of a second each, and a second to start a round. Cases 6 and 7 share communicators,
    /// and so do 8 and 9.
    #[derive(Default)]
    struct Scripted {
        runs: [usize; 10],
        interrupt_after: Option<usize>,
        brief: &'static [usize],
    }

    fn id(case: usize) -> CaseId {
        CaseId::new(case.to_string())
    }

    impl Experiment for Scripted {
        fn steps(&self, focus: &Focus) -> usize {
            (0..10).filter(|&case| focus.admits(&id(case))).count()
        }

        fn brief_cases(&self) -> HashSet<CaseId> {
            self.brief.iter().copied().map(id).collect()
        }

        fn round(&mut self, focus: &Focus, _: &mut dyn Observer) -> Result<Option<Cost>> {
            if self.interrupt_after == Some(self.runs[0]) {
                return Ok(None);
            }
            let wanted: Vec<_> = (0..10).filter(|&case| focus.admits(&id(case))).collect();
            wanted.iter().for_each(|&case| self.runs[case] += 1);
            let cost = |case| CaseCost {
                time: Duration::from_secs(1),
                group: (case >= 6).then(|| vec![DeviceId(case / 2)]),
            };
            let cases = wanted.iter().map(|&case| (id(case), cost(case))).collect();
            Ok(Some(Cost { total: Duration::from_secs(1 + wanted.len() as u64), cases }))
        }
    }

    /// The runs of each case and the seconds in all, if each of `needs` is a case that needs that many runs.
    fn run(
        schedule: &Schedule,
        mut experiment: Scripted,
        needs: &[(usize, usize)],
        candidates: &[usize],
    ) -> ([usize; 10], u64) {
        let undecided = |experiment: &Scripted| {
            let open = needs.iter().filter(|&&(case, runs)| experiment.runs[case] < runs).map(|need| need.0);
            PendingCases {
                cases: open.clone().map(id).collect(),
                candidates: open.filter(|case| candidates.contains(case)).map(id).collect(),
                suspected: HashSet::new(),
            }
        };
        let ending = schedule.run(&mut experiment, &Focus::All, undecided, &mut Silent).unwrap();
        (experiment.runs, ending.spent.as_secs())
    }

    /// The runs of cases 0 to 2 and the seconds in all, if case 0 needs 100 runs and case 1 needs 6.
    fn outcome(schedule: &Schedule, experiment: Scripted) -> ([usize; 3], u64) {
        let (runs, seconds) = run(schedule, experiment, &[(0, 100), (1, 6)], &[]);
        ([runs[0], runs[1], runs[2]], seconds)
    }

    #[test]
    fn only_undecided_cases_get_more_and_only_up_to_a_look() {
        let runs = |schedule| outcome(&schedule, Scripted::default()).0;
        assert_eq!(runs(Schedule::fixed(4)), [4, 4, 4]);
        assert_eq!(runs(Schedule::in_steps(4, 10)), [10, 8, 4]);
        assert_eq!(runs(Schedule::in_steps(4, 3)), [3, 3, 3]);
        assert_eq!(runs(Schedule::one_by_one(4, 20)), [20, 10, 10]);

        assert_eq!(Schedule::one_by_one(4, 20).follow_up(), Some(FollowUp::UntilClear(17)));
    }

    #[test]
    fn a_focused_round_is_priced_by_its_own_cases() {
        let within = |budget| outcome(&Schedule::one_by_one(4, 100).within(budget), Scripted::default());
        // Four whole rounds take 44 s. Two more of two cases take 3 s each, and the rest 2 s each.
        assert_eq!(within(Budget::Given(Duration::from_secs(54))), ([8, 6, 4], 54));
        assert_eq!(within(Budget::Given(Duration::from_secs(25))), ([2, 2, 2], 22));
        assert_eq!(within(Budget::Given(Duration::from_secs(1))), ([1, 1, 1], 11));
        assert_eq!(within(Budget::AtLeast(Duration::from_secs(1))), ([25, 6, 4], 88));
        assert_eq!(within(Budget::AtLeast(Duration::from_secs(100))), ([31, 6, 4], 100));
        // Half of this pays for seven whole rounds.
        assert_eq!(within(Budget::AtLeast(Duration::from_secs(160))), ([48, 7, 7], 159));
    }

    #[test]
    fn when_time_is_short_groups_without_a_suspect_wait() {
        let runs = |seconds, candidates: &[usize]| {
            let schedule = Schedule::in_steps(1, 30).within(Budget::Given(Duration::from_secs(seconds)));
            let needs = [(0, 100), (6, 9), (7, 100), (8, 100)];
            let (runs, spent) = run(&schedule, Scripted::default(), &needs, candidates);
            assert!(spent <= seconds);
            needs.map(|(case, _)| runs[case])
        };
        assert_eq!(runs(43, &[]), [7, 7, 7, 7]);
        assert_eq!(runs(43, &[0]), [17, 1, 1, 1]);
        assert_eq!(runs(43, &[6]), [9, 9, 9, 1]);
        // Once the suspect is settled, the other group has its turn again.
        assert_eq!(runs(55, &[6]), [12, 9, 12, 4]);
        assert_eq!(runs(200, &[0]), [30, 9, 30, 30]);
    }

    #[test]
    fn brief_cases_get_more_only_where_they_look_changed_and_take_no_time_from_the_rest() {
        let schedule = Schedule::one_by_one(4, 100).within(Budget::AtLeast(Duration::from_secs(160)));
        let with_brief = || Scripted { brief: &[2, 3, 4, 5], ..Scripted::default() };
        assert_eq!(run(&schedule, with_brief(), &[(2, 6)], &[]).0, [10, 10, 6, 4, 4, 4, 10, 10, 10, 10]);
        // The four rounds of the four cases come on top.
        assert_eq!(run(&schedule, with_brief(), &[(0, 100)], &[]).1, 160 + 16);
        let runs_of_8 = |needs: &[(usize, usize)]| run(&schedule, with_brief(), needs, &[2]).0[8];
        assert_eq!(runs_of_8(&[(8, 100), (2, 14)]), runs_of_8(&[(8, 100)]));
        assert_eq!(
            run(&Schedule::fixed_with_fewer_for_brief_cases(10), with_brief(), &[], &[]).0[1..3],
            [10, 5]
        );
        assert_eq!(run(&Schedule::fixed(10), with_brief(), &[], &[]).0, [10; 10]);
        let only_brief = Scripted { brief: &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9], ..Scripted::default() };
        assert_eq!(run(&schedule, only_brief, &[], &[]), ([4; 10], 44));
    }

    #[test]
    fn suspected_regressions_get_the_remaining_time_first() {
        let schedule = Schedule::in_steps(1, 30).within(Budget::Given(Duration::from_secs(41)));
        let mut experiment = Scripted::default();
        let select_pending = |experiment: &Scripted| {
            let suspected: HashSet<_> = (experiment.runs[0] < 13).then(|| id(0)).into_iter().collect();
            let cases = (1..5).map(id).chain(suspected.clone()).collect();
            PendingCases { cases, candidates: suspected.clone(), suspected }
        };
        schedule.run(&mut experiment, &Focus::All, select_pending, &mut Silent).unwrap();
        // The first round takes 11 s, twelve of case 0 take 24 s, and one of the other four takes 5 s.
        assert_eq!(experiment.runs[..2], [13, 2]);
    }

    #[test]
    fn an_interrupt_ends_the_schedule() {
        let interrupted = Scripted { interrupt_after: Some(5), ..Scripted::default() };
        assert_eq!(outcome(&Schedule::one_by_one(4, 20), interrupted).0, [5, 5, 5]);
    }
}
