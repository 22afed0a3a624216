//! How long measuring may take, and whether that allows more rounds.

use std::collections::HashSet;
use std::time::Duration;

use super::costs::CostModel;
use crate::harness::{Cost, Focus};
use crate::model::CaseId;

/// No round is started that would end after the budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Budget {
    Unlimited,
    /// The user's budget, which can cut short any round but the first.
    Given(Duration),
    /// This time or twice the time to the first look, whichever is longer, so that it suits any profile. The
    /// brief cases' time comes on top, up to twice what they took until that look, so that they take none
    /// from the other cases.
    AtLeast(Duration),
}

/// A budget, and what has been spent of it.
pub struct BudgetTracker<'a> {
    budget: Budget,
    costs: CostModel,
    /// The limit on the time spent, or `None` while no round can be refused.
    limit: Option<Duration>,
    brief: &'a HashSet<CaseId>,
    spent_on_brief: Duration,
    /// How much further the brief cases' time may still raise the limit.
    spare_for_brief: Duration,
}

impl<'a> BudgetTracker<'a> {
    pub fn new(budget: Budget, brief: &'a HashSet<CaseId>) -> Self {
        Self {
            budget,
            costs: CostModel::default(),
            limit: if let Budget::Given(limit) = budget { Some(limit) } else { None },
            brief,
            spent_on_brief: Duration::ZERO,
            spare_for_brief: Duration::ZERO,
        }
    }

    pub fn costs(&self) -> &CostModel {
        &self.costs
    }

    /// Gives [`Budget::AtLeast`] its limit, by the time spent until the first call.
    pub fn fix_the_limit(&mut self) {
        if let (None, Budget::AtLeast(least)) = (self.limit, self.budget) {
            let brief = self.spent_on_brief;
            self.limit = Some(least.max(2 * (self.costs.spent - brief)) + brief);
            self.spare_for_brief = brief;
        }
    }

    pub fn allows(&self, focus: &Focus, rounds: usize) -> bool {
        self.limit.is_none_or(|limit| self.spent_after(focus, rounds) <= limit)
    }

    /// Whether one more round would end within the first half of the budget.
    pub fn first_half_allows(&self, focus: &Focus) -> bool {
        match self.budget {
            Budget::Unlimited => true,
            Budget::Given(time) => self.spent_after(focus, 1) <= time / 2,
            Budget::AtLeast(time) => self.spent_after(focus, 1) <= time / 2 + self.spent_on_brief,
        }
    }

    fn spent_after(&self, focus: &Focus, rounds: usize) -> Duration {
        self.costs.spent + self.costs.of_round(focus) * rounds as u32
    }

    pub fn charge(&mut self, cost: Cost) {
        let for_brief: Duration = self.brief.iter().filter_map(|id| Some(cost.cases.get(id)?.time)).sum();
        let on_top = for_brief.min(self.spare_for_brief);
        self.spent_on_brief += for_brief;
        self.spare_for_brief -= on_top;
        self.limit = self.limit.map(|limit| limit + on_top);
        self.costs.learn(cost);
    }
}
