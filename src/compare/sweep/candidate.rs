//! A combination of settings, and its runs beside the default's.

use std::collections::HashSet;
use std::fmt;

use crate::compare::comparison::Comparison;
use crate::compare::error_budget::find_threshold;
use crate::compare::pipeline::{Options, compare_cases};
use crate::compare::summary::Summary;
use crate::model::{CaseId, CaseInfo};

/// Fewer pairs than this say too little to give a combination up.
pub const MIN_PAIRS_BEFORE_PRUNING: usize = 4;

/// A value for each of the swept variables, in the user's order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Combination(pub Vec<(String, String)>);

/// "NCCL_PROTO=LL NCCL_ALGO=Ring"
impl fmt::Display for Combination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings: Vec<_> = self.0.iter().map(|(name, value)| format!("{name}={value}")).collect();
        f.write_str(&settings.join(" "))
    }
}

/// A combination's runs, and the default's that alternated with them.
pub struct Candidate {
    pub combination: Combination,
    pub default: Summary,
    pub runs: Summary,
}

impl Candidate {
    pub(super) fn compare_with_default(&self, options: &Options) -> Comparison {
        compare_cases(&self.default.clone().into(), &self.runs, options)
    }

    /// The cases in which the combination may yet beat the default. Giving up the others can only lower the
    /// error rate.
    pub fn select_open_cases(&self, options: &Options, may_prune: bool) -> HashSet<CaseId> {
        let cases =
            self.compare_with_default(options).cases.into_iter().filter(|case| case.log_change().is_some());
        let open = cases.filter(|case| match case.time.estimate {
            _ if case.metrics.iter().any(|metric| metric.is_candidate()) => true,
            Some(estimate) if may_prune => {
                estimate.interval()[0] < -self.find_log_threshold(&case.info, options)
            }
            _ => true,
        });
        open.map(|case| case.info.id.clone()).collect()
    }

    /// The case's threshold as a logarithm. A scan's wide threshold does not apply: it allows for few pairs,
    /// and in a sweep a scan gets as many as any case.
    pub(super) fn find_log_threshold(&self, case: &CaseInfo, options: &Options) -> f64 {
        find_threshold(&options.policy, &case.id, self.runs.is_host()).log()
    }
}
