//! What rounds have cost so far, and so what the next one will.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use crate::harness::{CaseCost, Cost, Focus, Group};
use crate::model::{CaseId, DeviceId};

#[derive(Default)]
pub struct CostModel {
    pub spent: Duration,
    /// The least time that each case has taken. Whichever case comes first in its group also pays for the
    /// communicators, and that is no cost of its own.
    cases: HashMap<CaseId, CaseCost>,
    /// What the cases of each group took beyond that, in the latest round that had any.
    groups: HashMap<Group, Duration>,
    /// The rest of the latest round: starting and ending processes, and the controls.
    overhead: Duration,
}

impl CostModel {
    pub fn learn(&mut self, cost: Cost) {
        self.spent += cost.total;
        self.overhead = cost.total.saturating_sub(cost.cases.values().map(|case| case.time).sum());
        let mut groups = HashMap::<Group, Duration>::new();
        for (id, case) in cost.cases {
            let least = &mut self.cases.entry(id).or_insert_with(|| case.clone()).time;
            *least = case.time.min(*least);
            *groups.entry(case.group).or_default() += case.time - *least;
        }
        self.groups.extend(groups);
    }

    /// The group whose communicators a round has to make for this case, if it needs any.
    pub fn communicators_of(&self, id: &CaseId) -> Option<&[DeviceId]> {
        self.cases.get(id)?.group.as_deref()
    }

    pub fn of_round(&self, focus: &Focus) -> Duration {
        let cases = self.cases.iter().filter(|(id, _)| focus.admits(id)).map(|(_, case)| case);
        let groups: HashSet<_> = cases.clone().map(|case| &case.group).collect();
        let shared = groups.into_iter().map(|group| self.groups[group]);
        self.overhead + cases.map(|case| case.time).chain(shared).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A round that takes a second beside its cases. Those whose ids start with `ccl` form a group.
    fn round(cases: &[(&str, u64)]) -> Cost {
        let cost = |&(id, seconds): &(&str, u64)| {
            let group = id.starts_with("ccl").then(|| vec![DeviceId(0); 2]);
            (CaseId::new(id), CaseCost { time: Duration::from_secs(seconds), group })
        };
        Cost {
            total: Duration::from_secs(1 + cases.iter().map(|(_, seconds)| seconds).sum::<u64>()),
            cases: cases.iter().map(cost).collect(),
        }
    }

    #[test]
    fn communicators_are_charged_once_and_only_to_rounds_that_need_them() {
        let mut costs = CostModel::default();
        costs.learn(round(&[("copy", 1), ("ccl-a", 12), ("ccl-b", 2)]));
        costs.learn(round(&[("copy", 1), ("ccl-a", 2), ("ccl-b", 12)]));
        costs.learn(round(&[("copy", 1)]));
        let cost_of = |ids: &[&str]| {
            costs.of_round(&Focus::Only(ids.iter().map(|&id| CaseId::new(id)).collect())).as_secs()
        };
        assert_eq!([cost_of(&["copy"]), cost_of(&["ccl-a"]), cost_of(&["ccl-a", "ccl-b"])], [2, 13, 15]);
        assert_eq!(costs.spent.as_secs(), 34);
    }
}
